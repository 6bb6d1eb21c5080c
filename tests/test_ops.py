import numpy as np
import pytest
import tensorly
from hypothesis import given
from hypothesis import strategies as st

import tensorkit as tk
from tests.helpers import (
    DTYPES,
    LETTERS,
    ONE,
    X,
    assert_close,
    cp_dense,
    dtypes,
    laid_out,
    layouts,
    normal,
    random_cp,
    seeds,
    shapes,
    tucker_dense,
)

ranks = st.integers(1, 35)


def test_unfold_matches_kolda_and_bader():
    x = np.arange(1, 25).reshape((3, 4, 2), order="F")
    assert tk.unfold(x, 1)[0].tolist() == [1, 2, 3, 13, 14, 15]


@given(shapes, dtypes, layouts, seeds)
def test_unfold_in_both_orders_and_back(shape, dtype, layout, seed):
    x = normal(np.random.default_rng(seed), shape, dtype)
    for mode in range(-x.ndim, x.ndim):
        for order in "FC":
            matrix = tk.unfold(laid_out(x, layout), mode, order)
            expected = np.moveaxis(x, mode, 0).reshape((shape[mode], -1), order=order)
            assert matrix.dtype == dtype
            assert np.array_equal(matrix, expected)
            assert np.array_equal(tk.fold(matrix, mode, shape, order), x)
    assert np.array_equal(tk.unfold(x, 1, "C"), tensorly.unfold(x, 1))


@pytest.mark.parametrize("size", [4, 40])
def test_unfold_is_a_view_where_one_exists(size):
    x = np.zeros((size,) * 3)
    assert np.shares_memory(tk.unfold(x, 0, "C"), x)
    assert np.shares_memory(tk.unfold(x.T, 2), x)


def test_unfold_of_a_broadcast_array():
    x = np.broadcast_to(np.arange(50.0)[:, None], (40, 50, 60))
    for mode in range(3):
        assert np.array_equal(tk.unfold(x, mode), tk.unfold(x.copy(), mode))


@given(shapes, dtypes, layouts, ranks, st.booleans(), seeds)
def test_mode_product_matches_einsum(shape, dtype, layout, rows, transpose, seed):
    rng = np.random.default_rng(seed)
    x, modes = normal(rng, shape, dtype), LETTERS[: len(shape)]
    for mode, letter in enumerate(modes):
        matrix = normal(rng, (rows, shape[mode]), dtype)
        expected = np.einsum(
            f"{modes},z{letter}->{modes.replace(letter, 'z')}", x, matrix, optimize=True
        )
        given_matrix = laid_out(matrix.conj().T if transpose else matrix, layout)
        actual = tk.mode_product(laid_out(x, layout), given_matrix, mode - x.ndim, transpose)
        assert actual.dtype == dtype
        assert_close(actual, expected)
        assert_close(tk.mode_product(x, matrix[0], mode), expected.take(0, axis=mode))


@given(shapes, dtypes, layouts, seeds)
def test_multi_mode_product_matches_einsum(shape, dtype, layout, seed):
    rng = np.random.default_rng(seed)
    x = normal(rng, shape, dtype)
    matrices = [normal(rng, (rng.integers(2, 8), size), dtype) for size in shape]
    expected = tucker_dense(x, matrices)
    assert_close(tk.multi_mode_product(laid_out(x, layout), matrices), expected)
    order = rng.permutation(x.ndim)
    adjoints = [matrices[mode].conj().T for mode in order]
    assert_close(tk.multi_mode_product(x, adjoints, order, transpose=True), expected)


def test_vectors_leave_the_numbering_of_modes_alone():
    v4, v5, v6 = (np.arange(float(n)) for n in X.shape)
    assert_close(tk.multi_mode_product(X, [v6, v4], modes=[2, 0]), np.einsum("ijk,i,k", X, v4, v6))
    assert_close(tk.multi_mode_product(X, [v4, v5, v6]), np.einsum("ijk,i,j,k", X, v4, v5, v6))


@given(shapes, dtypes, layouts, ranks, seeds)
def test_mttkrp_matches_einsum(shape, dtype, layout, rank, seed):
    rng = np.random.default_rng(seed)
    x, modes = normal(rng, shape, dtype), LETTERS[: len(shape)]
    factors = [laid_out(normal(rng, (size, rank), dtype), layout) for size in shape]
    for mode, letter in enumerate(modes):
        inputs = ",".join(f"{other}r" for other in modes if other != letter)
        others = factors[:mode] + factors[mode + 1 :]
        expected = np.einsum(f"{modes},{inputs}->{letter}r", x, *others, optimize=True)
        actual = tk.mttkrp(laid_out(x, layout), factors, mode)
        assert actual.dtype == dtype
        assert_close(actual, expected)


def test_mttkrp_of_a_long_middle_mode_goes_by_slabs():
    rng = np.random.default_rng(0)
    x = normal(rng, (7, 9000, 6))
    a, b, c = random_cp(rng, x.shape, 12)[1]
    assert_close(tk.mttkrp(x, [a, b, c], 1), np.einsum("ijk,ir,kr->jr", x, a, c, optimize=True))


@given(shapes, dtypes, layouts, seeds)
def test_outer_and_khatri_rao_match_einsum(shape, dtype, layout, seed):
    rng = np.random.default_rng(seed)
    rank = int(rng.integers(1, 20))
    factors = [laid_out(normal(rng, (size, rank), dtype), layout) for size in shape]
    modes = LETTERS[: len(shape)]
    expected = np.einsum(",".join(f"{mode}r" for mode in modes) + f"->{modes}r", *factors)
    assert_close(tk.khatri_rao(*factors), expected.reshape(-1, rank))
    assert_close(tk.outer(*(factor[:, 0] for factor in factors)), expected[..., 0])


def test_outer_of_large_matrices():
    a, b = normal(np.random.default_rng(0), (2, 31, 37))
    assert_close(tk.outer(a, b), np.einsum("ij,kl->ijkl", a, b))


@given(shapes, dtypes, layouts, layouts, seeds)
def test_norm_and_inner_of_arrays(shape, dtype, first, second, seed):
    rng = np.random.default_rng(seed)
    a = normal(rng, shape, dtype)
    b = a + normal(rng, shape, dtype) / 4
    tolerance = 500 * float(np.finfo(dtype).eps)
    wide = a.astype(np.complex128)
    assert tk.norm(laid_out(a, first)) == pytest.approx(np.linalg.norm(wide), rel=tolerance)
    product = tk.inner(laid_out(a, first), laid_out(b, second))
    assert product == pytest.approx(np.sum(wide.conj() * b), rel=tolerance)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_norm_and_inner_of_models_match_their_dense_forms(dtype):
    rng, shape = np.random.default_rng(1), (4, 5, 3)
    cp = normal(rng, 3, dtype), random_cp(rng, shape, 3, dtype)[1]
    tucker = (
        normal(rng, (2, 6, 2), dtype),
        [normal(rng, s, dtype) for s in [(4, 2), (5, 6), (3, 2)]],
    )
    x = normal(rng, shape, dtype)
    pairs = [
        (tk.CPModel(*cp), cp_dense(*cp)),
        (tk.TuckerModel(*tucker), tucker_dense(*tucker)),
        (x, x),
    ]
    for a, dense_a in pairs:
        assert tk.norm(a) == pytest.approx(np.linalg.norm(dense_a), rel=1e-13)
        for b, dense_b in pairs:
            assert tk.inner(a, b) == pytest.approx(np.vdot(dense_a, dense_b), rel=1e-12)


def test_models_are_never_made_dense():
    ones = tk.CPModel([2.0], [np.ones((10**4, 1))] * 4)
    assert tk.norm(ones) == pytest.approx(2e8)
    assert tk.inner(ones, tk.TuckerModel(np.ones((1,) * 4), ones.factors)) == pytest.approx(2e16)


@pytest.mark.parametrize("scale", [1e-310, 1e-200, 1e-150, 1e150, 1e200])
def test_norm_at_extreme_scales(scale):
    assert tk.norm(ONE * scale) / scale == pytest.approx(30)
    assert tk.norm(np.full((50, 50, 100), scale)) / scale == pytest.approx(500)
    assert tk.norm(
        tk.CPModel([1.0], [[[3 * scale], [4 * scale]], [[1.0]]])
    ) / scale == pytest.approx(5)


def test_single_precision_norms_neither_overflow_nor_drift():
    assert tk.norm((ONE * 1e25).astype(np.float32)) == pytest.approx(30e25, rel=1e-6)
    assert tk.norm(np.full(4_000_000, 0.1, np.float32)) == pytest.approx(200, rel=1e-7)


def test_integers_become_float64_before_any_arithmetic():
    x = np.full((2, 2, 4), 200, np.uint8)
    assert tk.norm(x) == 800
    assert tk.inner(x, x) == 800**2
    assert tk.mode_product(x, x[0], 2).max() == 160_000
    assert tk.outer(x[0, 0], x[0, 0]).max() == tk.khatri_rao(x[0], x[0]).max() == 40_000
    assert tk.unfold(X > 0, 0).dtype == np.float64


def test_inner_conjugates_its_first_argument():
    assert tk.norm(ONE * (3 + 4j)) == pytest.approx(150)
    assert tk.inner(ONE * 1j, ONE) == pytest.approx(-900j)


@pytest.mark.parametrize("dtype", DTYPES)
def test_mixed_dtypes_promote_as_in_numpy(dtype):
    rng = np.random.default_rng(0)
    x, matrix = normal(rng, (50, 60, 70), np.float32), normal(rng, (9, 60), dtype)
    actual = tk.mode_product(x, matrix, 1)
    assert actual.dtype == dtype
    assert_close(actual, np.einsum("ijk,rj->irk", x, matrix))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tk.unfold(X, 3), r"mode=3.*\(4, 5, 6\)"),
        (lambda: tk.mode_product(X, np.ones(4), -4), "mode=-4"),
        (lambda: tk.unfold(X, 1.0), "mode must be an integer"),
        (lambda: tk.unfold(X, 0, order="K"), "order"),
        (lambda: tk.fold(np.ones((5, 24)), 0, X.shape), r"\(5, 24\).*\(4, 30\)"),
        (lambda: tk.mode_product(X, np.ones((2, 4)), 1), r"\(4, 5, 6\).*\(2, 4\)"),
        (lambda: tk.multi_mode_product(X, [np.ones(4)]), "modes="),
        (lambda: tk.multi_mode_product(X, [np.ones(4)] * 2, [0, -3]), "twice"),
        (lambda: tk.khatri_rao(np.ones((2, 3)), np.ones((2, 4))), "columns"),
        (lambda: tk.khatri_rao([np.ones((2, 3)), np.ones((2, 3))]), "separate arguments"),
        (lambda: tk.mttkrp(X, [None, np.ones((5, 2)), np.ones((6, 3))], 0), r"factors\[2\]"),
        (lambda: tk.mttkrp(X, [np.ones((4, 2))], 0), "a factor for each"),
        (lambda: tk.inner(X, X.T), r"\(4, 5, 6\).*\(6, 5, 4\)"),
        (lambda: tk.norm(["a", "b"]), "numbers"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
