"""Changes to the input that must change the answer in a known way, or not at all."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorkit as tk
from tests.helpers import (
    LAYOUTS,
    assert_close,
    cp_dense,
    laid_out,
    normal,
    seeds,
    small_shapes,
    with_holes,
)

BRIEF = {"tol": 0, "max_iter": 4, "rng": 0}
# A few iterations from the same start. What holds for the optimum holds for each iterate.
TAKE_SPARSE = {
    "cp_als": partial(tk.cp_als, rank=2, **BRIEF),
    "cp": partial(tk.cp, rank=2, rng=0),
    "nonnegative cp": partial(tk.cp, rank=2, nonnegative=True, tol=1e-12, rng=0),
    "poisson cp": partial(tk.cp, rank=1, loss="poisson", rng=0),
    "cp_nmu": partial(tk.cp_nmu, rank=2, **BRIEF),
    "cp_apr": partial(tk.cp_apr, rank=2, **BRIEF),
    "cp_opt": partial(tk.cp_opt, rank=1, tol=1e-13, rng=0),
    "dtld": partial(tk.dtld, rank=2),
    "hosvd": partial(tk.hosvd, ranks=2, sequential=False),
    "hooi": partial(tk.hooi, ranks=2, tol=1e-14),
    "nonnegative_tucker": partial(tk.nonnegative_tucker, ranks=1, tol=1e-12, rng=0),
    "constrained_tucker": partial(tk.constrained_tucker, ranks=2, tol=1e-14),
    "svd": partial(tk.svd, rank=2),
}
TAKE_HOLES = {
    "trace_norm_completion": partial(tk.trace_norm_completion, **BRIEF),
    "complete": partial(tk.complete, tol=0, max_iter=1, rng=0),
    "em_svd": partial(tk.em_svd, rank=1, tol=0, max_iter=60, rng=0),
    "matrix_factorization": partial(tk.matrix_factorization, rank=2, **BRIEF),
    "pmf": partial(tk.pmf, rank=2, **BRIEF),
    "grouplens": partial(tk.grouplens, k=3),
}
SOLVERS = TAKE_SPARSE | TAKE_HOLES | {"cp_arls": partial(tk.cp_arls, rank=2, **BRIEF)}
OF_MATRICES = "svd", "em_svd", "matrix_factorization", "grouplens"
# These stop early from a start that depends on the order of the modes, or treat modes differently.
ORDERED = "cp_als", "cp_nmu", "cp_apr", "cp_arls", "complete", "pmf", "matrix_factorization"


def sample(name, seed):
    """Two distinct nonnegative components and some noise, with a slice of zeros or with holes."""
    rng, shape = np.random.default_rng(seed), (9, 8) if name in OF_MATRICES else (5, 6, 7)
    x = cp_dense([3, 2], [np.eye(size, 2) + 0.5 * rng.random((size, 2)) for size in shape])
    x += 0.02 * rng.random(shape)
    if name in TAKE_HOLES:
        return with_holes(rng, x, 0.85)
    x[-1] = 0
    return x


@pytest.fixture(scope="module", params=SOLVERS)
def case(request):
    x = sample(name := request.param, 0)
    return name, x, SOLVERS[name](x)


def test_scaling_the_data_scales_the_fit(case):
    name, x, result = case
    for scale in 3e-7, 7e40:
        scaled = SOLVERS[name](x * scale)
        assert_close(scaled.to_dense() / scale, result.to_dense(), 1e-5)
        assert scaled.relative_error == pytest.approx(result.relative_error, abs=1e-6)


@pytest.mark.parametrize("name", [name for name in SOLVERS if name not in (*ORDERED, "grouplens")])
def test_permuting_modes_permutes_the_fit(name):
    x = sample(name, 2)
    fitted = SOLVERS[name](x).to_dense()
    for order in np.roll(range(x.ndim), 1), np.arange(x.ndim)[::-1]:
        assert_close(SOLVERS[name](x.transpose(order)).to_dense(), fitted.transpose(order), 1e-5)


def test_memory_layout_changes_nothing(case):
    name, x, result = case
    for layout in LAYOUTS[1:]:
        moved = laid_out(x, layout)
        assert_close(SOLVERS[name](moved).to_dense(), result.to_dense(), 1e-6)
        assert np.array_equal(moved, x, equal_nan=True)


@pytest.mark.parametrize("name", [*TAKE_SPARSE, *TAKE_HOLES])
def test_entries_in_any_order_give_the_fit_of_the_array(name):
    x = sample(name, 3)
    cells = np.random.default_rng(0).permutation(np.argwhere(x > 0))
    kind = tk.ObservedTensor if name in TAKE_HOLES else tk.SparseTensor
    listed = kind(cells, x[tuple(cells.T)], x.shape)
    assert_close(SOLVERS[name](listed).to_dense(), SOLVERS[name](x).to_dense(), 1e-5)


def test_saving_and_loading_changes_nothing(case, tmp_path):
    _, _, result = case
    tk.save(tmp_path / "result.npz", result)
    loaded = tk.load(tmp_path / "result.npz")
    assert np.array_equal(loaded.to_dense(), result.to_dense())
    assert (repr(loaded), repr(loaded.options)) == (repr(result), repr(result.options))


@settings(max_examples=30)
@given(shape=small_shapes, power=st.integers(-200, 200), seed=seeds)
def test_operations_commute_with_scaling_and_permuting(shape, power, seed):
    rng, scale = np.random.default_rng(seed), 10.0**power
    x, factors = normal(rng, shape), [normal(rng, (size, 3)) for size in shape]
    order = rng.permutation(len(shape))
    mode, turned = order[0], (x * scale).transpose(order)
    for y in turned, tk.SparseTensor.from_dense(turned):
        assert tk.norm(y) / scale == pytest.approx(tk.norm(x))
        assert tk.inner(y, x.transpose(order)) / scale == pytest.approx(tk.norm(x) ** 2)
        moved = [factors[m] for m in order]
        assert_close(tk.mttkrp(y, moved, 0) / scale, tk.mttkrp(x, factors, mode), 1e-10)
    product = tk.multi_mode_product(turned, moved, transpose=True) / scale
    assert_close(product, tk.multi_mode_product(x, factors, transpose=True).transpose(order), 1e-10)
