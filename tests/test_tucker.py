import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tensorly import tucker_to_tensor
from tensorly.datasets import load_indian_pines
from tensorly.decomposition import tucker

import tensorkit as tk
from tests.helpers import (
    LOW,
    NOISE,
    X,
    assert_close,
    dtypes,
    error_on_known,
    laid_out,
    layouts,
    normal,
    random_tucker,
    seeds,
    shapes,
    tucker_dense,
    unfolding,
)


def assert_orthonormal(model):
    for factor in model.factors:
        assert_close(factor.conj().T @ factor, np.eye(factor.shape[1]))


def graded(rng, shape, dtype=np.float64):
    """Singular values that fall evenly through fifteen decades, in every mode."""
    ranks = [min(size, 20) for size in shape]
    core, factors = random_tucker(rng, shape, ranks, dtype)
    return tucker_dense(core, [f * np.logspace(0, -15, f.shape[1]) for f in factors]).astype(dtype)


@given(shapes, dtypes, layouts, seeds)
def test_classic_hosvd_projects_on_the_leading_singular_vectors(shape, dtype, layout, seed):
    rng = np.random.default_rng(seed)
    x = normal(rng, shape, dtype)
    ranks = [int(rng.integers(1, min(size, 9) + 1)) for size in shape]
    result = tk.hosvd(laid_out(x, layout), ranks, sequential=False)
    assert result.model.ranks == tuple(ranks)
    assert result.model.dtype == dtype
    assert_orthonormal(result.model)
    for mode, factor in enumerate(result.model.factors):
        leading = np.linalg.svd(unfolding(x, mode), compute_uv=False)[: ranks[mode]]
        assert_close(np.linalg.norm(factor.conj().T @ unfolding(x, mode)), np.linalg.norm(leading))
    rounding = 500 * np.finfo(dtype).eps
    assert abs(result.relative_error - error_on_known(x, tucker_dense(*result.model))) < rounding


@given(
    shapes, st.sampled_from([np.float64, np.complex128]), st.integers(1, 12), st.booleans(), seeds
)
def test_max_error_holds_without_needless_columns(shape, dtype, digits, sequential, seed):
    x, bound = graded(np.random.default_rng(seed), shape, dtype), 10.0**-digits
    result = tk.hosvd(x, max_error=bound, sequential=sequential)
    assert error_on_known(x, tucker_dense(*result.model)) <= bound
    assert_orthonormal(result.model)
    for mode, rank in enumerate(result.model.ranks):
        tails = np.cumsum(np.linalg.svd(unfolding(x, mode), compute_uv=False)[::-1] ** 2)
        equal_share = 0.99 * (bound * np.linalg.norm(x)) ** 2 / x.ndim
        assert rank <= max(1, np.count_nonzero(tails > equal_share))


@pytest.mark.parametrize("bound", [1e-2, 1e-4, 1e-6])
def test_max_error_holds_in_single_precision(bound):
    x = graded(np.random.default_rng(0), (40, 50, 60), np.float32)
    assert error_on_known(x, tk.hosvd(x, max_error=bound).to_dense()) <= bound


def test_noise_below_max_error_adds_no_columns():
    result = tk.hosvd(LOW + 1e-10 * NOISE, max_error=1e-9)
    assert result.model.ranks == (2, 2, 2)
    assert 5e-11 < result.relative_error < 1e-10


@pytest.mark.parametrize("solver", [tk.hosvd, tk.hooi])
def test_given_ranks_resolve_singular_values_that_a_gram_matrix_loses(solver):
    rng = np.random.default_rng(0)
    core, factors = random_tucker(rng, (70, 80, 90), (6, 6, 6))
    x = tucker_dense(core, [factor * np.logspace(0, -10, 6) for factor in factors])
    assert solver(x, 6).relative_error < 1e-13


def test_indian_pines():
    result = tk.hosvd(load_indian_pines().tensor, max_error=0.02)
    assert result.relative_error <= 0.02
    assert result.model.ranks == pytest.approx((117, 105, 27), abs=2)


def test_hosvd_with_nothing_cut_is_exact_and_all_orthogonal():
    core, _ = model = tk.hosvd(X).model
    assert_close(model.to_dense(), X)
    for mode in range(3):
        values = np.linalg.svd(unfolding(X, mode), compute_uv=False)
        assert_close(unfolding(core, mode) @ unfolding(core, mode).T, np.diag(values**2))


@pytest.mark.parametrize("noise", [0.001, 10])
@pytest.mark.parametrize("layout", ["C", "F"])
@pytest.mark.parametrize(
    ("shape", "ranks"),
    [((7, 8, 9), (2, 3, 4)), ((70, 81, 66), (9, 10, 11)), ((15, 16, 17, 18), (3, 4, 2, 5))],
)
def test_hooi_iterates_are_tensorlys(shape, ranks, layout, noise):
    rng = np.random.default_rng(0)
    x = tucker_dense(*random_tucker(rng, shape, ranks)) + noise * normal(rng, shape)
    start = tk.TuckerModel(*random_tucker(rng, shape, ranks))
    ours = tk.hooi(laid_out(x, layout), ranks, init=start, tol=0, max_iter=4)
    theirs = tucker(x, ranks, init=start.to_tensorly(), n_iter_max=4, tol=0)
    assert_close(ours.to_dense(), tucker_to_tensor(theirs), 1e-9)


@given(shapes, dtypes, seeds)
def test_hooi_improves_on_hosvd_and_reports_its_true_error(shape, dtype, seed):
    x = normal(np.random.default_rng(seed), shape, dtype)
    ranks, rounding = [min(size, 3) for size in shape], 500 * np.finfo(dtype).eps
    result = tk.hooi(x, ranks, tol=0, max_iter=4)
    assert np.all(np.diff([tk.hosvd(x, ranks).relative_error, *result.history]) < rounding)
    assert abs(result.relative_error - error_on_known(x, tucker_dense(*result.model))) < rounding
    assert_orthonormal(result.model)


def test_equal_singular_values():
    x = np.zeros((70,) * 3)
    x[np.diag_indices(70, 3)] = 1
    result = tk.hosvd(x, 5)
    assert_orthonormal(result.model)
    assert result.relative_error == pytest.approx(error_on_known(x, result.to_dense()))


@pytest.mark.parametrize("solver", [tk.hosvd, tk.hooi])
def test_a_rank_above_the_product_of_the_others(solver):
    model = solver(X, (4, 1, 2)).model
    assert model.ranks == (4, 1, 2)
    assert_orthonormal(model)


@pytest.mark.parametrize("solver", [tk.hosvd, tk.hooi])
@pytest.mark.parametrize(
    ("ranks", "message"),
    [
        ((2, 2), "3 modes"),
        ((5, 2, 2), "mode 0, which is 4"),
        ((2, 0, 2), r"ranks\[1\]"),
        (2.5, "integer"),
    ],
)
def test_bad_ranks_are_refused(solver, ranks, message):
    with pytest.raises((ValueError, TypeError), match=message):
        solver(X, ranks)


def test_hosvd_refuses_what_it_cannot_honour():
    with pytest.raises(ValueError, match="not both"):
        tk.hosvd(X, 2, max_error=0.1)
    with pytest.raises(ValueError, match="float32 can guarantee"):
        tk.hosvd(X.astype(np.float32), max_error=1e-9)
    with pytest.raises(ValueError, match=r"unknown.*complet"):
        tk.hosvd(np.where(X > 1, np.nan, X), 2)
