"""Building sparse and observed tensors."""

import copy
import pickle

import numpy as np
import pytest
import scipy.sparse
import sparse
from hypothesis import given
from hypothesis import strategies as st

import tensorkit as tk
from tests.helpers import LOW, assert_close, seeds, shapes, skewed_entries, summed, with_holes

REPEATED = [[0, 1], [1, 1], [0, 1]], [1, 4, 2], (2, 2)
both_kinds = pytest.mark.parametrize("kind", [tk.SparseTensor, tk.ObservedTensor])


@given(shapes, st.sampled_from([0, 1, 50, 30_000]), seeds)
def test_entries_are_sorted_and_summed(shape, n_entries, seed):
    indices, values = skewed_entries(np.random.default_rng(seed), shape, n_entries)
    x = tk.SparseTensor(indices, values, shape)
    assert np.array_equal(x.indices, np.unique(indices, axis=0))
    assert_close(x.to_dense(), summed(indices, values, shape))


def test_duplicates_add_up_in_floating_point():
    assert tk.norm(tk.SparseTensor(*REPEATED)) == 5
    assert tk.SparseTensor([[0, 0]] * 2, np.uint8([200, 200]), (1, 1)).values == 400
    assert tk.norm(tk.SparseTensor([[0, 0]] * 2, [3, -3], (1, 1))) == 0


def test_observed_duplicates_need_a_rule():
    with pytest.raises(ValueError, match=r"duplicate index \(0, 1\).*duplicates="):
        tk.ObservedTensor(*REPEATED)
    for how, value in ("mean", 1.5), ("sum", 3), ("last", 2):
        assert tk.ObservedTensor(*REPEATED, duplicates=how).to_dense()[0, 1] == value


def test_the_last_duplicate_is_the_last_among_many():
    indices = np.random.default_rng(0).integers(0, 30, (100_000, 2))
    expected = np.zeros((30, 30))
    np.maximum.at(expected, tuple(indices.T), np.arange(len(indices)))
    x = tk.ObservedTensor(indices, np.arange(len(indices)), (30, 30), duplicates="last")
    assert np.array_equal(x.to_dense(), expected)


@both_kinds
@pytest.mark.parametrize(
    ("indices", "values", "message"),
    [
        ([[0, 0], [0, -1]], [1, 2], r"indices\[1\] has -1 in mode 1"),
        ([[1.5, 0]], [1], r"indices\[0\] has 1.5 in mode 0"),
        ([[np.nan, 0]], [1], r"indices\[0\] has nan"),
        ([[2, 0]], [1], "has 2 in mode 0"),
        ([[2**32, 0]], [1], "has 4294967296 in mode 0"),
        ([[0, 1, 1], [0, 0, 1]], [1, 2, 3], r"shape \(n_entries, 2\).*\(2, 3\)"),
        ([[0, 0]], [1, 2], r"shape \(1,\).*\(2,\)"),
        ([[0, 0], [1, 0]], [1, -np.inf], r"\(1, 0\) is infinite"),
    ],
)
def test_bad_entries_are_refused(kind, indices, values, message):
    with pytest.raises(ValueError, match=message):
        kind(indices, values, (2, 2))


def test_nan_is_unknown_or_refused():
    entries = [[0, 0], [1, 1]], [np.nan, 0.0], (2, 2)
    with pytest.raises(ValueError, match="ObservedTensor"):
        tk.SparseTensor(*entries)
    assert tk.ObservedTensor(*entries).indices.tolist() == [[1, 1]]


@both_kinds
def test_checked_entries_cannot_be_changed(kind):
    indices, values = np.array([[0, 0], [1, 1]], np.int32), np.ones(2)
    x = kind(indices, values, (2, 2))
    indices[0], values[0] = 99, np.inf
    for same in x, pickle.loads(pickle.dumps(x)), copy.deepcopy(x):
        assert same.to_dense()[0, 0] == 1
        with pytest.raises(ValueError, match="read-only"):
            same.indices[0] = 99
        with pytest.raises(AttributeError):
            same.shape = (1, 1)


@pytest.mark.parametrize("kind", [scipy.sparse.coo_array, scipy.sparse.coo_matrix])
def test_a_scipy_array_is_read_as_its_toarray_and_left_alone(kind):
    matrix = kind(([1, 4, 2], ([1, 0, 1], [1, 1, 1])), shape=(2, 3))
    unsorted = scipy.sparse.csr_array(([1.0, 2, 3], [2, 0, 2], [0, 3, 3]), shape=(2, 3))
    for x in matrix, unsorted:
        stored = x.data.tolist()
        assert_close(tk.cp_als(x, 2).to_dense(), x.toarray(), 1e-9)
        assert x.data.tolist() == stored


def test_the_fill_value_of_a_pydata_array_says_what_is_absent():
    holey = with_holes(np.random.default_rng(0), LOW, 0.7)
    assert_close(
        tk.cp_als(sparse.COO.from_numpy(holey, fill_value=np.nan), 2).to_dense(), LOW, 1e-5
    )
    zeroed = np.nan_to_num(holey)
    assert np.array_equal(tk.SparseTensor.from_sparse(sparse.GCXS(zeroed)).to_dense(), zeroed)
    with pytest.raises(ValueError, match="fill_value of 1"):
        tk.norm(sparse.COO.from_numpy(LOW, fill_value=1))


def test_a_split_partitions_the_known_entries():
    x = with_holes(np.random.default_rng(0), np.round(LOW), 0.5)
    train, test = tk.train_test_split(x, 0.25, rng=1)
    assert len(test.values) == round(0.25 * np.count_nonzero(~np.isnan(x)))
    assert (np.isnan(train.to_dense()) | np.isnan(test.to_dense())).all()
    assert np.array_equal(np.fmax(train.to_dense(), test.to_dense()), x, equal_nan=True)
    again = tk.train_test_split(tk.ObservedTensor.from_dense(x), 0.25, rng=1)[1]
    assert np.array_equal(again.indices, test.indices)
    with pytest.raises(ValueError, match="each side"):
        tk.train_test_split(x, 1.0)
    with pytest.raises(TypeError, match="ObservedTensor"):
        tk.train_test_split(tk.SparseTensor(*REPEATED))


def test_what_cannot_fit_is_refused_with_its_size():
    shape, ones = (10_000,) * 3, np.ones((10_000, 1))
    known = tk.ObservedTensor([[0, 0, 0]], [1], shape)
    for call in (
        known.to_dense,
        tk.SparseTensor([[0, 0, 0]], [1], shape).to_dense,
        tk.CPModel(None, [ones] * 3).to_dense,
        tk.TuckerModel(np.ones((1, 1, 1)), [ones] * 3).to_dense,
        lambda: tk.outer(*[ones[:, 0]] * 3),
        lambda: tk.khatri_rao(ones, ones, ones),
    ):
        with pytest.raises(MemoryError, match="8 TB"):
            call()
    with pytest.raises(MemoryError, match="TB"):
        tk.trace_norm_completion(known)
    with pytest.raises(MemoryError, match="TB"):
        tk.cp_als(tk.SparseTensor([[0, 0]], [1], (2**30, 2)), 1000)
