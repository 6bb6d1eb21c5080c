"""Constraints, penalties and entry weights, judged by convex solvers and optimality conditions."""

import cvxpy
import numpy as np
import pytest
from scipy.optimize import isotonic_regression

import tensorkit as tk
from tensorkit.constraints import Fixed, Nonnegative, Orthogonal, Ridge, Smooth, Sparse, Unimodal
from tests.helpers import (
    LOW,
    NOISE,
    X,
    assert_close,
    cp_dense,
    error_on_known,
    normal,
    tucker_dense,
    unfolding,
    with_holes,
)

FORMS = ["dense", "few holes", "many holes", "sparse", "weighted"]


def in_form(x, form):
    """The argument for x, further options, and the weight of each entry."""
    rng = np.random.default_rng(1)
    if form == "weighted":
        weights = rng.random(x.shape) + 0.2
        return x, {"entry_weights": weights}, weights
    if form == "sparse":
        return tk.SparseTensor.from_dense(x), {}, np.ones(x.shape)
    holey = with_holes(rng, x, {"dense": 1, "few holes": 0.95, "many holes": 0.4}[form])
    return holey, {}, 1.0 * ~np.isnan(holey)


def peaks(shape, rank):
    rng = np.random.default_rng(0)
    centres = np.linspace(0.25, 0.75, rank)
    bumps = np.exp(-(((np.linspace(0, 1, shape[0])[:, None] - centres) / 0.15) ** 2))
    return [bumps, *(rng.random((size, rank)) for size in shape[1:])]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "rule",
    [
        [Nonnegative()],
        [Ridge(0.3)],
        [Sparse(0.3)],
        [Smooth(2.0)],
        [Nonnegative(), Sparse(0.2), Ridge(0.1)],
        [Nonnegative(), Smooth(2.0)],
        [Sparse(0.2), Smooth(0.5)],
    ],
    ids=str,
)
def test_one_free_mode_reaches_the_convex_optimum(rule, form):
    factors = peaks((20, 6, 5), 3)
    x = cp_dense(np.ones(3), factors) + 0.2 * normal(np.random.default_rng(0), (20, 6, 5))
    data, options, weights = in_form(x, form)
    held = {1: Fixed(factors[1]), 2: Fixed(factors[2])}
    result = tk.cp(data, 3, constraints={0: rule, **held}, tol=1e-12, rng=0, **options)
    u, design = cvxpy.Variable((20, 3), nonneg=Nonnegative() in rule), tk.khatri_rao(*factors[1:])
    misses = u @ (design / np.linalg.norm(design, axis=0)).T - unfolding(x, 0)
    terms = {Ridge: cvxpy.sum_squares(u), Sparse: cvxpy.sum(cvxpy.abs(u))}
    terms[Smooth] = cvxpy.sum_squares(cvxpy.diff(u, 2, axis=0))
    objective = cvxpy.sum_squares(cvxpy.multiply(unfolding(weights, 0) ** 0.5, misses))
    objective += sum(c.strength * terms[type(c)] for c in rule if type(c) in terms)
    best = cvxpy.Problem(cvxpy.Minimize(objective)).solve(cvxpy.CLARABEL)
    assert result.info["objective"] == pytest.approx(best, rel=1e-6)
    assert_close(result.model.factors[0] * result.model.weights, u.value, 2e-3)


@pytest.mark.parametrize("scale", [1, 1e-120])
def test_penalties_on_several_modes_end_at_a_minimum_of_the_stated_objective(scale):
    x = LOW + 0.3 * NOISE
    rules = {0: Sparse(0.2 * scale), 1: Smooth(0.3), 2: Ridge(0.05)}
    result = tk.cp(x * scale, 2, constraints=rules, tol=1e-13, rng=0)

    def objective(factors):
        weights, (a, b, c) = tk.CPModel(result.model.weights / scale, factors).normalized()
        squares = 0.3 * np.sum(np.diff(b * weights, 2, axis=0) ** 2) + 0.05 * np.sum(
            (c * weights) ** 2
        )
        return (
            np.sum((x - cp_dense(weights, [a, b, c])) ** 2)
            + 0.2 * np.abs(a * weights).sum()
            + squares
        )

    best, rng = objective(result.model.factors), np.random.default_rng(0)
    assert result.info["objective"] / scale**2 == pytest.approx(best)
    for _ in range(50):
        nudged = [f + 1e-4 * normal(rng, f.shape) * (f != 0) for f in result.model.factors]
        assert objective(nudged) > best


def test_unimodal_regression_is_the_best_over_all_peaks():
    rng = np.random.default_rng(0)
    for size in 1, 2, 9, 30, 30, 30:
        target, weights = normal(rng, size) + 0.3, rng.random(size) + 0.1
        fits = [
            np.concatenate(
                [
                    isotonic_regression(target[part], weights=weights[part], increasing=rising).x
                    for part, rising in ((slice(cut), True), (slice(cut, None), False))
                    if len(target[part])
                ]
            ).clip(0)
            for cut in range(size + 1)
        ]
        expected = min(fits, key=lambda fit: weights @ (fit - target) ** 2)
        assert Unimodal().nearest(target, weights) == pytest.approx(expected)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", ["nonnegative", "unimodal", "orthogonal", "fixed"])
def test_constrained_fits_are_allowed_and_beat_the_truth(kind, form):
    rng, factors = np.random.default_rng(0), peaks((25, 12, 10), 3)
    if kind == "orthogonal":
        factors[0] = np.linalg.qr(factors[0])[0]
    rule = {"nonnegative": Nonnegative(), "unimodal": Unimodal(), "orthogonal": Orthogonal()}
    rule["fixed"] = Fixed(-factors[0])
    truth = cp_dense(np.array([1.0, 3.0, 2.0]), factors)
    x = truth + 0.05 * normal(rng, truth.shape)
    data, options, entry_weights = in_form(x, form)
    result = tk.cp(data, 3, constraints={0: rule[kind]}, rng=0, **options)
    assert np.sum(entry_weights * (x - result.to_dense()) ** 2) == pytest.approx(
        result.info["objective"]
    )
    assert result.info["objective"] < np.sum(entry_weights * (x - truth) ** 2)
    found = result.model.factors[0]
    if kind == "orthogonal":
        assert_close(found.T @ found, np.eye(3))
    elif kind == "fixed":
        assert_close(found, -factors[0] / np.linalg.norm(factors[0], axis=0))
    else:
        assert found.min() >= 0
    if kind == "unimodal":
        has_fallen = np.logical_or.accumulate(np.diff(found, axis=0) < 0)
        assert not (has_fallen & (np.diff(found, axis=0) > 0)).any()


def test_nonnegative_edge_cases():
    holey = with_holes(np.random.default_rng(0), LOW, 0.6)
    assert_close(tk.cp(holey, 2, nonnegative=True, rng=0).to_dense(), LOW, 1e-5)
    nothing = tk.cp(-LOW, 2, nonnegative=True, rng=0)
    assert (nothing.relative_error, nothing.model.weights.tolist()) == (1, [0, 0])
    assert np.linalg.norm(nothing.model.factors[0], axis=0) == pytest.approx(1)
    weights, factors = (result := tk.cp(-LOW, 2, nonnegative=[0, 1], rng=0)).model
    assert result.relative_error < 1e-8
    assert min(weights.min(), factors[0].min(), factors[1].min()) >= 0


def test_zero_weights_are_holes_and_weights_broadcast():
    x = LOW + 0.1 * NOISE
    holey = with_holes(np.random.default_rng(0), x, 0.7)
    weighted = tk.cp(x, 2, entry_weights=~np.isnan(holey), tol=1e-13, rng=0)
    assert_close(weighted.to_dense(), tk.cp(holey, 2, tol=1e-13, rng=0).to_dense(), 1e-4)
    by_slice = np.arange(1.0, 7.0)[:, None, None]
    expected = tk.cp(x * by_slice, 2, tol=1e-13, rng=0).to_dense() / by_slice
    assert_close(
        tk.cp(x, 2, entry_weights=by_slice**2, tol=1e-13, rng=0).to_dense(), expected, 1e-4
    )
    listed = (tk.ObservedTensor.from_dense(array) for array in (holey, holey * 0 + 7))
    assert_close(
        tk.cp(next(listed), 2, entry_weights=next(listed), rng=0).to_dense(),
        weighted.to_dense(),
        1e-2,
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nonnegative": 1}, "list of modes"),
        ({"nonnegative": [3]}, "out of range"),
        ({"constraints": {0: "unimodal"}}, "not a constraint"),
        ({"constraints": [Smooth(1)]}, "must be a dict"),
        (
            {"constraints": {0: Orthogonal()}, "nonnegative": True},
            "both Orthogonal and Nonnegative",
        ),
        ({"constraints": {0: Orthogonal()}, "rank": 5}, "too few"),
        ({"constraints": {0: Fixed(np.ones((4, 3)))}}, r"shape \(4, 2\)"),
        ({"entry_weights": np.ones(5)}, "entry_weights has shape"),
        ({"entry_weights": -np.ones(X.shape)}, "not negative"),
        ({"x": X * 1j, "nonnegative": True}, "complex"),
        ({"init": "random"}, "init"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tk.cp(**{"x": X, "rank": 2} | options)


@pytest.mark.parametrize("form", FORMS[:4])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_nonnegative_tucker_beats_the_truth(form, dtype):
    rng = np.random.default_rng(0)
    truth = tucker_dense(
        rng.random((2, 3, 4)) ** 2, [rng.random(s) ** 3 for s in ((20, 2), (21, 3), (22, 4))]
    )
    x = (truth + 0.02 * normal(rng, truth.shape)).astype(dtype)
    data, _, known = in_form(x, form)
    result = tk.nonnegative_tucker(data, (2, 3, 4), rng=0)
    x = np.where(known, x, np.nan)
    assert result.relative_error == pytest.approx(error_on_known(x, result.to_dense()), rel=1e-5)
    assert result.relative_error < error_on_known(x, truth)
    assert result.model.dtype == dtype
    assert min(array.min() for array in (result.model.core, *result.model.factors)) >= 0


def test_entries_that_hardly_count_do_not_end_the_run_early():
    wild = np.random.default_rng(2).random(LOW.shape) < 0.2
    for entry, weight in (999, 0), (-1e10, 0), (30, 1e-12):
        result = tk.cp(
            np.where(wild, entry, LOW), 2, entry_weights=np.where(wild, weight, 1), rng=0
        )
        assert_close(result.to_dense(), LOW, 1e-4)


def test_nonnegative_tucker_leaves_the_saddle_of_balanced_blocks():
    x = np.kron([[3.0, 1.0], [1.0, 3.0]], np.ones((5, 5)))
    assert tk.nonnegative_tucker(x, 2, rng=0).relative_error < 1e-5
