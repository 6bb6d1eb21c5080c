"""Sparse data gives what its dense copy gives."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorkit as tk
from tests.helpers import (
    assert_close,
    cp_dense,
    dtypes,
    normal,
    peak_bytes,
    random_cp,
    random_tucker,
    seeds,
    shapes,
    skewed_entries,
    summed,
)

counts = st.sampled_from([1, 40, 30_000])
# Too empty for the solvers to treat as an array, with modes on both sides of the Krylov threshold.
SHAPES = [(60, 50, 70), (700, 30, 20), (900, 800), (20, 25, 30, 18)]


def sparse_and_dense(rng, shape, n_entries, dtype=np.float64):
    indices, values = skewed_entries(rng, shape, n_entries, dtype)
    x = tk.SparseTensor(indices, values, shape)
    return x, summed(x.indices, x.values, shape)


def dense(x):
    return x.to_dense() if isinstance(x, tk.SparseTensor) else x


@given(shapes, counts, st.integers(1, 70), dtypes, seeds)
def test_mttkrp(shape, n_entries, rank, dtype, seed):
    rng = np.random.default_rng(seed)
    x, array = sparse_and_dense(rng, shape, n_entries, dtype)
    factors, mode = random_cp(rng, shape, rank, dtype)[1], seed % len(shape)
    assert_close(tk.mttkrp(x, factors, mode), tk.mttkrp(array, factors, mode))


@given(shapes, counts, dtypes, seeds)
def test_mode_products(shape, n_entries, dtype, seed):
    rng = np.random.default_rng(seed)
    x, array = sparse_and_dense(rng, shape, n_entries, dtype)
    modes = rng.permutation(len(shape))[: rng.integers(1, len(shape) + 1)].tolist()
    matrices = [normal(rng, (rng.integers(1, 5), shape[mode]), dtype) for mode in modes]
    matrices = [matrix[0] if rng.random() < 0.3 else matrix for matrix in matrices]
    for call in (
        lambda x: tk.multi_mode_product(x, matrices, modes),
        lambda x: tk.mode_product(x, matrices[0].T, modes[0], transpose=True),
    ):
        assert_close(dense(call(x)), call(array), 5000 * np.finfo(dtype).eps)


@given(shapes, counts, st.sampled_from("FC"), seeds)
def test_unfold_and_fold(shape, n_entries, order, seed):
    x, array = sparse_and_dense(np.random.default_rng(seed), shape, n_entries)
    mode = seed % len(shape)
    matrix = tk.unfold(x, mode, order)
    assert np.array_equal(matrix.toarray(), tk.unfold(array, mode, order))
    assert np.array_equal(tk.fold(matrix, mode, shape, order).to_dense(), array)


@given(shapes, counts, st.sampled_from([np.float64, np.complex128]), seeds)
def test_norm_and_inner(shape, n_entries, dtype, seed):
    rng = np.random.default_rng(seed)
    (x, array), (y, other) = (sparse_and_dense(rng, shape, n_entries, dtype) for _ in range(2))
    assert tk.norm(x) == pytest.approx(np.linalg.norm(array))
    cp = tk.CPModel(*random_cp(rng, shape, 3, dtype))
    tucker = tk.TuckerModel(*random_tucker(rng, shape, np.minimum(shape, 2), dtype))
    for b, whole in (y, other), (other, other), (cp, cp.to_dense()), (tucker, tucker.to_dense()):
        assert tk.inner(x, b) == pytest.approx(np.vdot(array, whole))
        assert tk.inner(b, x) == pytest.approx(np.vdot(whole, array))


def test_outer_and_khatri_rao():
    rng = np.random.default_rng(0)
    (x, array), b = sparse_and_dense(rng, (9, 4), 12), normal(rng, (3, 4))
    assert_close(tk.outer(b, x).to_dense(), np.multiply.outer(b, array))
    expected = np.einsum("ir,jr,kr->ijkr", array, b, array).reshape(-1, 4)
    assert_close(tk.khatri_rao(x, b, x).toarray(), expected)


def test_operations_do_not_read_unknown_entries_as_zero():
    x = tk.ObservedTensor([[0, 1]], [2], (2, 2))
    with pytest.raises(TypeError, match="ObservedTensor"):
        tk.mode_product(x, np.ones(2), 0)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize(
    "fit",
    [
        lambda x: tk.cp_als(x, 5, tol=0, max_iter=4),
        lambda x: tk.cp_als(x, 9, init="random", rng=0, tol=0, max_iter=4, accelerate=False),
        lambda x: tk.hosvd(x, 4),
        lambda x: tk.hosvd(x, 4, sequential=False),
        lambda x: tk.hosvd(x, max_error=0.9),
        lambda x: tk.hooi(x, 3, tol=0, max_iter=3),
    ],
)
def test_solvers_give_the_dense_iterates(fit, dtype, shape):
    x, array = sparse_and_dense(np.random.default_rng(1), shape, 20_000, dtype)
    ours, expected = fit(x), fit(array)
    assert_close(ours.history, expected.history, 1e-9)
    assert_close(ours.to_dense(), expected.to_dense(), 1e-7)


@settings(max_examples=10)
@given(st.sampled_from(SHAPES), seeds)
def test_single_precision_stays_single(shape, seed):
    x, array = sparse_and_dense(np.random.default_rng(seed), shape, 5000, np.float32)
    for result in tk.cp_als(x, 3, tol=0, max_iter=3), tk.hooi(x, 3, tol=0, max_iter=2):
        assert result.model.dtype == np.float32
        error = np.linalg.norm((array - result.to_dense()).astype(float)) / tk.norm(array)
        assert result.relative_error == pytest.approx(error, abs=1e-5)


def test_repeated_singular_values_are_all_found():
    diagonal = np.repeat([3.0, 2.0, 1.0], [6, 50, 944])
    x = tk.SparseTensor(np.arange(1000).repeat(2).reshape(-1, 2), diagonal, (1000, 1000))
    assert tk.norm(tk.hosvd(x, 8).model) ** 2 == pytest.approx(6 * 9 + 2 * 4)


@pytest.mark.parametrize("scale", [1e-200, 1.0, 1e200])
def test_an_exact_fit_of_sparse_components(scale):
    rng = np.random.default_rng(0)
    factors = [normal(rng, (200, 2)) * (rng.random((200, 2)) < 0.1) for _ in range(3)]
    array = cp_dense(np.ones(2), factors)
    for fit in tk.cp_als, tk.hooi:
        result = fit(tk.SparseTensor.from_dense(array * scale), 2)
        assert result.converged
        assert result.relative_error < 1e-7
        assert_close(result.to_dense() / scale, array, 1e-7)


@pytest.mark.parametrize("shape", [(3, 4, 5), (300, 400, 500)])
@pytest.mark.parametrize("fit", [tk.cp_als, tk.hosvd, tk.hooi])
def test_no_entry_a_stored_zero_and_one_entry(fit, shape):
    for x in tk.SparseTensor([], [], shape), tk.SparseTensor([[0, 0, 0]], [0], shape):
        result = fit(x, 2)
        assert result.relative_error == tk.norm(result.model) == 0
        assert np.linalg.norm(result.model.factors[1], axis=0) == pytest.approx(1)
    model = fit(tk.SparseTensor([[1, 2, 3]], [-7], shape), 1).model
    assert model.shape == shape
    assert model.predict([[1, 2, 3]]) == pytest.approx(-7)
    assert [np.flatnonzero(factor).tolist() for factor in model.factors] == [[1], [2], [3]]


def test_more_cells_than_a_64_bit_index_can_count():
    rng, shape = np.random.default_rng(0), (100_000,) * 4
    indices, values = rng.integers(0, 100_000, (1000, 4), np.int32), normal(rng, 1000)
    x, factors = tk.SparseTensor(indices, values, shape), random_cp(rng, shape, 2)[1]
    assert tk.inner(x, x) == pytest.approx(values @ values)
    expected = np.zeros((100_000, 2))
    rows = np.prod([factors[mode][indices[:, mode]] for mode in (1, 2, 3)], axis=0)
    np.add.at(expected, indices[:, 0], values[:, None] * rows)
    assert_close(tk.mttkrp(x, factors, 0), expected)
    # No two entries share a fibre, so the best components are the largest entries.
    assert tk.cp_als(x, 2).model.weights == pytest.approx(np.sort(np.abs(values))[:-3:-1])
    assert peak_bytes(lambda: (tk.cp_als(x, 2), tk.hooi(x, 2))) < 1e8
    with pytest.raises(ValueError, match="2⁶³"):
        tk.unfold(tk.SparseTensor([[0] * 5], [1], (100_000,) * 5), 0)


def test_the_svd_start_gives_the_same_bits_whatever_the_global_seed():
    x = sparse_and_dense(np.random.default_rng(0), (900, 800, 5), 20_000)[0]
    first = tk.cp_als(x, 8, tol=0, max_iter=3, rng=3)
    np.random.seed(1)  # noqa: NPY002
    assert tk.cp_als(x, 8, tol=0, max_iter=3, rng=3).history == first.history
