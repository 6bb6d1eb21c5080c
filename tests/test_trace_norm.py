import cvxpy as cp
import numpy as np
import pytest

import tensorkit as tk
from tests.helpers import (
    LOW,
    X,
    assert_close,
    error_on_known,
    normal,
    random_tucker,
    tucker_dense,
    unfolding,
    with_holes,
)


def convex_optimum(x, norm, weights, penalty=None, radius=None):
    """The optimal value and the solution, by CVXPY."""
    positions, known = np.arange(x.size).reshape(x.shape), np.flatnonzero(~np.isnan(x))
    modes = [0] if x.ndim == 2 else [mode for mode in range(x.ndim) if weights[mode]]
    y = cp.Variable(x.size)
    parts = [cp.Variable(x.size) if norm == "latent" else y for _ in modes]
    constraints = [y == sum(parts)] if norm == "latent" else []
    trace_norm = sum(
        weights[mode] * cp.normNuc(part[unfolding(positions, mode)])
        for mode, part in zip(modes, parts, strict=True)
    )
    residual = y[known] - x.ravel()[known]
    if penalty is not None:
        objective = cp.sum_squares(residual) / 2 + penalty * trace_norm
    elif radius is not None:
        objective, constraints = cp.sum_squares(residual) / 2, [*constraints, trace_norm <= radius]
    else:
        objective, constraints = trace_norm, [*constraints, residual == 0]
    value = cp.Problem(cp.Minimize(objective), constraints).solve(cp.SCS, eps=1e-9)
    return value, y.value.reshape(x.shape)


def noisy_problem(shape):
    rng = np.random.default_rng(3)
    x = tucker_dense(*random_tucker(rng, shape, (2,) * len(shape)))
    return with_holes(rng, x / x.std() + 0.1 * normal(rng, shape), 0.7)


FORMS = [{}, {"penalty": 0.4}, {"radius": 2.0}]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("norm", ["overlapped", "latent"])
@pytest.mark.parametrize(
    ("shape", "weights"),
    [
        ((4, 5, 3), (1, 1, 1)),
        ((2, 13, 3), (0.5, 1, 2)),
        ((3, 2, 3, 2), (1, 1, 1, 1)),
        ((5, 9), (1, 1)),
    ],
)
def test_optimum_is_cvxpys(shape, weights, norm, form):
    x = noisy_problem(shape)
    value, solution = convex_optimum(x, norm, weights, **form)
    result = tk.trace_norm_completion(
        x, weights=weights, norm=norm, tol=1e-7, max_iter=3000, **form
    )
    assert result.info["objective"] == pytest.approx(value, rel=1e-6)
    assert result.info["duality_gap"] < 1e-7
    assert_close(result.to_dense(), solution, 2e-3)
    assert result.relative_error == pytest.approx(error_on_known(x, result.to_dense()), abs=1e-13)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("norm", ["overlapped", "latent"])
def test_the_gap_brackets_the_optimum_long_before_convergence(norm, form):
    x = noisy_problem((4, 5, 3))
    value, _ = convex_optimum(x, norm, (1, 1, 1), **form)
    for max_iter in (1, 2, 5):
        info = tk.trace_norm_completion(x, norm=norm, tol=0, max_iter=max_iter, **form).info
        assert 0 < info["lower_bound"] <= value * (1 + 1e-7)
        assert value <= info["objective"] * (1 + 1e-7)


def test_the_objective_is_that_of_the_model_returned():
    x = noisy_problem((9, 10, 11))

    def overlapped(y):
        return sum(np.linalg.norm(unfolding(y, mode), "nuc") for mode in range(3))

    result = tk.trace_norm_completion(x, penalty=0.5)
    y = result.to_dense()
    assert result.info["objective"] == pytest.approx(
        np.nansum((x - y) ** 2) / 2 + overlapped(y) / 2
    )
    assert overlapped(tk.trace_norm_completion(x, radius=30).to_dense()) <= 30 * (1 + 1e-12)
    result = tk.trace_norm_completion(x)
    assert result.info["lower_bound"] <= overlapped(result.impute(x)) <= result.info["objective"]


def test_a_zero_weight_leaves_a_mode_out():
    x = noisy_problem((4, 5, 3))
    value, _ = convex_optimum(x, "overlapped", (0, 1, 0), penalty=0.4)
    result = tk.trace_norm_completion(x, 0.4, weights=(0, 1, 0))
    assert result.info["objective"] == pytest.approx(value, rel=1e-4)


@pytest.mark.parametrize("known", [0.37, 0.4])
@pytest.mark.parametrize("seed", range(3))
def test_tomioka_hayashi_and_kashimas_experiment(seed, known):
    rng = np.random.default_rng(seed)
    x = tucker_dense(*random_tucker(rng, (50, 50, 20), (7, 8, 9)))
    assert error_on_known(x, tk.trace_norm_completion(with_holes(rng, x, known)).to_dense()) < 1e-3


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("shape", [(90, 100, 95), (12, 3000, 20), (1500, 400)])
def test_large_tensors_come_back_with_their_ranks(shape, dtype):
    rng = np.random.default_rng(0)
    x = tucker_dense(*random_tucker(rng, shape, (3,) * len(shape))).astype(dtype)
    result = tk.trace_norm_completion(with_holes(rng, x, 0.5))
    assert result.model.ranks == (3,) * len(shape)
    assert result.model.dtype == dtype
    assert error_on_known(x, result.to_dense()) < 1e-3


def test_the_latent_norm_finds_the_one_mode_of_low_rank():
    rng = np.random.default_rng(0)
    x = tucker_dense(*random_tucker(rng, (20, 20, 20), (20, 2, 20)))
    holey = with_holes(rng, x, 0.7)
    latent, overlapped = (tk.trace_norm_completion(holey, norm=n) for n in ("latent", "overlapped"))
    assert error_on_known(x, latent.to_dense()) < error_on_known(x, overlapped.to_dense()) / 3


@pytest.mark.parametrize("scale", [1e-200, 1e-7, 1e9, 1e200])
@pytest.mark.parametrize("form", FORMS)
def test_no_step_size_depends_on_the_scale(scale, form):
    x = noisy_problem((6, 7, 8))
    plain = tk.trace_norm_completion(x, **form)
    scaled = tk.trace_norm_completion(x * scale, **{k: v * scale for k, v in form.items()})
    assert scaled.n_iter == plain.n_iter
    assert_close(scaled.to_dense() / scale, plain.to_dense(), 1e-9)


@pytest.mark.parametrize("norm", ["overlapped", "latent"])
@pytest.mark.parametrize("form", [{"penalty": 1e6}, {"penalty": 1e300}, {"radius": 0}])
def test_too_strong_a_constraint_gives_the_zero_model(form, norm):
    for x in X, noisy_problem((4, 5, 3)):
        result = tk.trace_norm_completion(x, norm=norm, **form)
        assert not result.model.core.any()
        assert result.relative_error == pytest.approx(1, abs=1e-15)


@pytest.mark.parametrize("norm", ["overlapped", "latent"])
@pytest.mark.parametrize(
    "form", [{"penalty": 0}, {"penalty": 1e-6}, {"penalty": 1e-30}, {"radius": 1e6}]
)
def test_a_slack_constraint_matches_the_known_entries(form, norm):
    assert (
        tk.trace_norm_completion(noisy_problem((6, 7, 8)), norm=norm, **form).relative_error < 1e-4
    )


@pytest.mark.parametrize("hidden", [999, np.inf])
def test_masked_values_are_never_looked_at(hidden):
    x = with_holes(np.random.default_rng(0), LOW, 0.6)
    masked = np.ma.masked_array(np.nan_to_num(x, nan=hidden), np.isnan(x))
    result = tk.trace_norm_completion(masked)
    assert np.array_equal(result.impute(masked), tk.trace_norm_completion(x).impute(x))


def test_impute_changes_only_the_holes():
    x = with_holes(np.random.default_rng(0), LOW, 0.6)
    result, known = tk.trace_norm_completion(x, penalty=0.01), ~np.isnan(x)
    filled = result.impute(x)
    assert np.array_equal(filled[known], x[known])
    assert np.array_equal(filled[~known], result.to_dense()[~known])
    assert np.array_equal(result.impute(LOW), LOW)
    assert not np.shares_memory(result.impute(LOW), LOW)


def test_a_slice_never_observed_is_named():
    x = LOW.copy()
    x[2] = np.nan
    with pytest.warns(UserWarning, match="mode 0, index 2"):
        result = tk.trace_norm_completion(x)
    assert result.relative_error < 1e-4
    assert np.isfinite(result.to_dense()).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"penalty": 1, "radius": 1}, "not both"),
        ({"penalty": -1}, "penalty"),
        ({"radius": np.nan}, "radius"),
        ({"norm": "nuclear"}, "norm must be one of"),
        ({"weights": (1, 1)}, "one number for each mode"),
        ({"weights": (1, -1, 1)}, r"weights\[1\]"),
        ({"weights": (0, 0, 0)}, "not all be zero"),
        ({"weights": (1, 0, 1), "norm": "latent"}, "positive"),
        ({"x": X * 1j}, "complex"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tk.trace_norm_completion(**{"x": X} | arguments)
