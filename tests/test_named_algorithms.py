"""The algorithms that `tensorkit.matlab` shares with `tk`, through their `tk` names."""

from functools import partial

import numpy as np
import pytest

import tensorkit as tk
from tests.helpers import (
    LOW,
    NOISE,
    assert_close,
    cp_dense,
    error_on_known,
    random_cp,
    random_tucker,
    with_holes,
)

COUNTS = np.random.default_rng(0).poisson(60 * LOW)


@pytest.mark.parametrize(
    "solver",
    [
        tk.cp_nmu,
        tk.cp_opt,
        tk.cp_arls,
        partial(tk.cp_arls, sampling="mixed"),
        tk.constrained_tucker,
    ],
)
@pytest.mark.parametrize("form", [np.asarray, np.float32, tk.SparseTensor.from_dense])
def test_least_squares_reaches_the_noise_floor(solver, form):
    x = np.abs(LOW + 0.05 * NOISE)
    result = solver(form(x), 2, rng=0)
    assert result.relative_error == pytest.approx(error_on_known(x, result.to_dense()), rel=1e-4)
    assert result.relative_error < 1.05 * tk.cp(x, 2, rng=0).relative_error
    assert result.model.dtype == form(x).dtype


@pytest.mark.parametrize("solver", [tk.cp_nmu, tk.cp_opt, tk.constrained_tucker])
def test_holes_are_filled(solver):
    x = with_holes(np.random.default_rng(0), LOW, 0.7)
    assert_close(solver(x, 2, rng=0, max_iter=20_000).to_dense(), LOW, 0.01)


@pytest.mark.parametrize(
    "solver",
    [
        *(partial(tk.cp_apr, method=method) for method in ("mu", "pdnr", "pqnr")),
        partial(tk.cp_opt, loss="poisson"),
        partial(tk.cp_opt, loss="poisson", method="adam", rate=0.01),
    ],
)
def test_poisson_methods_agree_with_cp(solver):
    fitted = solver(tk.SparseTensor.from_dense(COUNTS), 2, rng=0).to_dense()
    assert_close(fitted, tk.cp(COUNTS, 2, "poisson", rng=0).to_dense(), 0.05)


def test_a_component_that_falls_to_zero_comes_back():
    truth = 60 * LOW
    # From one of these starts, the first sweep has no use for the second component.
    for seed in range(8, 12):
        fitted = tk.cp_apr(COUNTS, 2, method="pqnr", rng=seed).to_dense()
        assert np.sum(fitted - COUNTS * np.log(fitted)) < np.sum(truth - COUNTS * np.log(truth))


def test_a_log_link_fits_counts():
    truth = np.exp(5 * cp_dense([1], [np.linspace(0.3, 1, n)[:, None] for n in (6, 7, 8)]))
    for solver in tk.cp, tk.cp_opt:
        assert_close(np.exp(solver(truth, 1, "poisson_log", rng=0).to_dense()), truth, 1e-3)


def test_an_optimizer_with_its_own_loop_obeys_the_controls():
    assert tk.cp_opt(LOW, 2, tol=0, max_iter=400, rng=0).n_iter == 400

    def stop(iteration):
        if iteration.n_iter == 3:
            raise StopIteration

    result = tk.cp_opt(LOW, 2, callback=stop)
    assert (result.status, result.n_iter) == ("stopped", 3)


@pytest.mark.parametrize("order", [3, 4])
def test_symmetric_tensors(order):
    factor = np.linalg.qr(np.random.default_rng(0).standard_normal((5, 2)))[0]
    x = cp_dense([3, -2], [factor] * order)
    model = tk.symmetric_cp(x, 2, rng=0).model
    assert_close(model.to_dense(), x, 1e-6)
    assert np.array_equal(model.factors[0], model.factors[-1])
    value, vector = tk.eigenpair(x, rng=0)
    assert_close(
        tk.multi_mode_product(x, [vector] * (order - 1), range(1, order)), value * vector, 1e-9
    )
    with pytest.raises(ValueError, match="symmetric"):
        tk.eigenpair(LOW[:, :6, :6])


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("scale", [1, 1e-170])
def test_a_model_is_data_too(dtype, scale):
    rng, shape = np.random.default_rng(0), (6, 7, 8)
    for model in (
        tk.CPModel(*random_cp(rng, shape, 4, dtype)),
        tk.TuckerModel(*random_tucker(rng, shape, (3, 4, 2), dtype)),
    ):
        for solve in (
            partial(tk.hooi, ranks=2),
            partial(tk.cp_als, rank=2, tol=0, max_iter=3, rng=0),
            partial(tk.hosvd, max_error=1e-12),
        ):
            ours, theirs = solve(model.scaled(scale)), solve(model.to_dense())
            assert_close(ours.to_dense() / scale, theirs.to_dense(), 1e-7)
            assert ours.relative_error == pytest.approx(theirs.relative_error, abs=1e-10)


def test_a_model_too_large_to_form_is_fitted():
    model = tk.CPModel(*random_cp(np.random.default_rng(0), (20_000,) * 3, 3))
    assert tk.factor_match_score(tk.cp(tk.hosvd(model, 3).model, 3, rng=0), model) > 1 - 1e-9


def test_eigenpair_finds_the_largest_of_many_local_maxima():
    """With orthonormal components, each is a local maximum, and its weight is the value."""
    basis = np.linalg.qr(np.random.default_rng(0).standard_normal((12, 12)))[0]
    x = np.einsum("r,ir,jr,kr->ijk", np.linspace(1.8, 2, 12), basis, basis, basis)
    assert [tk.eigenpair(x, rng=seed).value for seed in range(8)] == pytest.approx([2] * 8)
