import numpy as np
import pytest
import tensorly
from hypothesis import given

import tensorkit as tk
from tests.helpers import (
    assert_close,
    cp_dense,
    dtypes,
    random_cp,
    random_tucker,
    seeds,
    shapes,
    tucker_dense,
)


@given(shapes, dtypes, seeds)
def test_entries_match_einsum(shape, dtype, seed):
    rng = np.random.default_rng(seed)
    weights, factors = random_cp(rng, shape, 4, dtype)
    cp = weights.astype(dtype), factors
    tucker = random_tucker(rng, shape, [min(size, 3) for size in shape], dtype)
    indices = rng.integers(0, shape, (9000, len(shape)))
    for model, dense in (
        (tk.CPModel(*cp), cp_dense(*cp)),
        (tk.TuckerModel(*tucker), tucker_dense(*tucker)),
    ):
        assert model.to_dense().dtype == model.dtype == dtype
        assert_close(model.to_dense(), dense)
        assert_close(model.predict(indices), dense[tuple(indices.T)])


def test_constructors_keep_what_they_are_given():
    weights, factors = random_cp(np.random.default_rng(0), (3, 4, 5), 2)
    kept_weights, kept_factors = tk.CPModel(weights, factors)
    assert kept_weights is weights
    assert all(kept is factor for kept, factor in zip(kept_factors, factors, strict=True))


def test_integer_models_do_not_wrap_round():
    factor = np.full((2, 1), 200, np.uint8)
    assert tk.CPModel(None, [factor, factor]).to_dense().max() == 40_000


@given(shapes, dtypes, seeds)
def test_normalized_keeps_the_tensor_and_fixes_scale_order_and_sign(shape, dtype, seed):
    weights, factors = random_cp(np.random.default_rng(seed), shape, 4, dtype)
    model = tk.CPModel((weights * [1, -1, 0, 1]).astype(dtype), factors)
    normal = model.normalized()
    assert_close(normal.to_dense(), model.to_dense())
    assert normal.weights.dtype == np.finfo(dtype).dtype
    assert np.all(np.diff(normal.weights) <= 0)
    assert normal.weights[-1] == 0
    for factor in normal.factors:
        assert_close(np.linalg.norm(factor, axis=0), np.ones(4))
    for factor in normal.factors[:-1]:
        assert_close(factor.real.max(axis=0), np.abs(factor).max(axis=0))


def test_tensorly_round_trip():
    rng = np.random.default_rng(0)
    cp = tk.CPModel(*random_cp(rng, (3, 4, 5), 2))
    tucker = tk.TuckerModel(*random_tucker(rng, (3, 4, 5), (2, 3, 2)))
    assert_close(tensorly.cp_to_tensor(cp.to_tensorly()), cp.to_dense())
    assert_close(tensorly.tucker_to_tensor(tucker.to_tensorly()), tucker.to_dense())
    for model in cp, tucker:
        assert np.array_equal(model.from_tensorly(model.to_tensorly()).to_dense(), model.to_dense())
    assert tk.CPModel.from_tensorly((None, cp.factors)).weights.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("indices", "message"),
    [
        ([[0, 0], [0, -1]], r"indices\[1\] has -1 in mode 1"),
        ([[2, 0]], "0 to 1"),
        ([[0, 1.5]], "1.5"),
        ([[0, np.nan]], "nan"),
        ([0, 1], r"shape \(n_entries, 2\)"),
        ([[True, False]], "integers"),
    ],
)
def test_bad_indices_are_refused(indices, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tk.CPModel(None, [np.ones((2, 1)), np.ones((3, 1))]).predict(indices)


def test_parts_that_do_not_fit_together_are_refused():
    with pytest.raises(ValueError, match="one column for each weight"):
        tk.CPModel([1, 2], [np.ones((3, 2)), np.ones((3, 1))])
    with pytest.raises(ValueError, match="core has shape"):
        tk.TuckerModel(np.ones((2, 2)), [np.ones((3, 2)), np.ones((3, 1))])
    with pytest.raises(ValueError, match="matrices"):
        tk.CPModel([1], [np.ones(3), np.ones(3)])
