import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tensorly import cp_to_tensor
from tensorly.decomposition import parafac

import tensorkit as tk
from tests.helpers import (
    LOW,
    NOISE,
    ONE,
    X,
    assert_close,
    cp_dense,
    dtypes,
    error_on_known,
    laid_out,
    layouts,
    normal,
    random_cp,
    seeds,
    shapes,
    shared_file,
)


@pytest.mark.parametrize("layout", ["C", "F", "permuted"])
@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize(
    "shape", [(9, 11), (7, 8, 9), (71, 60, 83), (8, 9000, 7), (21, 19, 23, 17), (4, 3, 5, 2, 4, 3)]
)
def test_textbook_iterates_are_tensorlys(shape, dtype, layout):
    rng = np.random.default_rng(0)
    x = normal(rng, shape, dtype)
    start = tk.CPModel(None, random_cp(rng, shape, 7, dtype)[1])
    ours = tk.cp_als(laid_out(x, layout), 7, init=start, accelerate=False, tol=0, max_iter=5)
    theirs = parafac(x, 7, init=start.to_tensorly(), n_iter_max=5, tol=0)
    assert_close(ours.to_dense(), cp_to_tensor(theirs), 1e-10)


def test_svd_start_is_tensorlys():
    ours = tk.cp_als(X, 3, accelerate=False, tol=0, max_iter=4)
    assert_close(ours.to_dense(), cp_to_tensor(parafac(X, 3, n_iter_max=4, tol=0)), 1e-10)


@given(shapes, dtypes, layouts, st.integers(1, 12), st.booleans(), seeds)
def test_error_is_true_and_never_rises(shape, dtype, layout, rank, accelerate, seed):
    x = normal(np.random.default_rng(seed), shape, dtype)
    result = tk.cp_als(
        laid_out(x, layout), rank, accelerate=accelerate, tol=0, max_iter=8, rng=seed
    )
    weights, factors = result.model
    # Components that cancel magnify rounding.
    rounding = 300 * np.finfo(dtype).eps * max(1, np.linalg.norm(weights) / np.linalg.norm(x)) ** 2
    assert abs(result.relative_error - error_on_known(x, cp_dense(weights, factors))) < rounding
    assert np.all(np.diff(np.square(result.history)) < 10 * rounding)
    assert weights.dtype == np.finfo(dtype).dtype
    assert np.all(np.diff(weights) <= 0)
    for factor in factors:
        assert factor.dtype == dtype
        assert_close(np.linalg.norm(factor, axis=0), np.ones(rank))


@pytest.mark.parametrize(
    ("rank", "explained", "digits"), [(1, 64.39, 2), (2, 86.77, 2), (3, 99.937, 3)]
)
def test_amino_acids(rank, explained, digits):
    result = tk.cp_als(np.load(shared_file("amino.npz"))["X"], rank)
    assert round(100 * (1 - result.relative_error**2), digits) == explained


def test_acceleration_needs_fewer_sweeps_on_collinear_factors():
    rng = np.random.default_rng(0)
    x = cp_dense(np.ones(4), [normal(rng, (20, 4)) + 3 * normal(rng, (20, 1)) for _ in range(3)])
    plain, fast = (tk.cp_als(x, 4, accelerate=on, max_iter=9999) for on in (False, True))
    assert fast.relative_error < 1e-6
    assert fast.n_iter < plain.n_iter / 2


def test_a_matrix_gets_its_svd():
    result = tk.cp_als(np.diag([4.0, 3.0]), 1)
    assert result.model.weights == pytest.approx([4])
    assert result.relative_error == pytest.approx(0.6)


@pytest.mark.parametrize("init", ["svd", "random"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_singular_gram_matrices(init, dtype):
    for x, rank in (np.ones((3, 4, 5), dtype), 3), (ONE.astype(dtype), 4):
        for controls in {}, {"tol": 0, "max_iter": 200}:
            result = tk.cp_als(x, rank, init=init, rng=0, **controls)
            assert result.relative_error < 1e4 * np.finfo(dtype).eps


def test_rank_above_every_size_pads_the_start_from_rng():
    a, b = (tk.cp_als(X, 9, tol=0, max_iter=3, rng=seed) for seed in (0, 1))
    assert a.model.rank == 9
    assert a.model.weights.all()
    assert a.relative_error != b.relative_error


def test_a_zero_slice_gets_a_zero_row():
    x = LOW.copy()
    x[:, 3] = 0
    assert not tk.cp_als(x, 2).model.factors[1][3].any()


@pytest.mark.parametrize("accelerate", [False, True])
@pytest.mark.parametrize("tol", [1e-4, 1e-8])
@pytest.mark.parametrize("init", ["svd", "random"])
def test_diverging_components_are_reported(accelerate, tol, init):
    w = np.zeros((2, 2, 2))
    w[0, 0, 1] = w[0, 1, 0] = w[1, 0, 0] = 1
    with pytest.warns(tk.ConvergenceWarning, match="diverge"):
        result = tk.cp_als(w, 2, init=init, accelerate=accelerate, tol=tol, rng=0)
    assert result.status == "degenerate"
    assert not result.converged


def test_components_that_cancel_at_a_true_optimum_are_not_reported():
    rng = np.random.default_rng(0)
    angle = np.array([[1, 0.95], [0, np.sqrt(1 - 0.95**2)]])
    factors = [np.linalg.qr(normal(rng, (10, 2)))[0] @ angle for _ in range(3)]
    x = cp_dense(np.array([1.0, -1.0]), factors) + 1e-4 * normal(rng, (10, 10, 10))
    assert tk.cp_als(x, 2).converged


def test_tiny_errors_are_resolved():
    x = LOW + 1e-10 * NOISE
    result = tk.cp_als(x, 2, tol=1e-15, max_iter=5000)
    assert 5e-11 < result.relative_error < 1e-10
    assert result.relative_error == pytest.approx(error_on_known(x, result.to_dense()), abs=1e-13)


def test_a_start_is_left_alone_and_can_be_used_twice():
    weights, factors = random_cp(np.random.default_rng(0), X.shape, 3)
    start = tk.CPModel(laid_out(weights, "read-only"), [laid_out(f, "read-only") for f in factors])
    given_factors = list(start.factors)
    a, b = (tk.cp_als(X, 3, init=start, tol=0, max_iter=5) for _ in range(2))
    assert np.array_equal(a.to_dense(), b.to_dense())
    assert all(now is before for now, before in zip(start.factors, given_factors, strict=True))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rank": 0}, "rank must be at least 1"),
        ({"rank": -1}, "rank must be at least 1"),
        ({"rank": 2.5}, "rank must be an integer"),
        ({"rank": True}, "rank must be an integer"),
        ({"init": "nvecs"}, "init must be one of"),
        ({"init": [np.ones((4, 2))]}, "CPModel"),
        ({"init": tk.CPModel(None, [np.ones((n, 3)) for n in X.shape])}, "Pass the rank of init"),
        ({"init": tk.CPModel(None, [np.ones((4, 2))] * 3)}, r"\(4, 4, 4\).*\(4, 5, 6\)"),
        ({"init": tk.CPModel([1, np.nan], [np.ones((n, 2)) for n in X.shape])}, "NaN"),
        ({"init": tk.CPModel([1, 1j], [np.ones((n, 2)) for n in X.shape])}, "complex"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tk.cp_als(X, **{"rank": np.int64(2)} | arguments)
