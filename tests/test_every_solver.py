"""What all solvers promise alike, on awkward input."""

import numpy as np
import pytest

import tensorkit as tk
from tests.helpers import (
    LAYOUTS,
    LOW,
    NOISE,
    ONE,
    X,
    assert_close,
    laid_out,
    normal,
    peak_bytes,
    with_holes,
)

FITS = {
    "cp_als": lambda x, rank=1: tk.cp_als(x, rank, rng=0),
    "cp": lambda x, rank=1: tk.cp(x, rank, rng=0),
    "nonnegative cp": lambda x, rank=1: tk.cp(x, rank, nonnegative=True, rng=0),
    "nonnegative_tucker": lambda x, rank=1: tk.nonnegative_tucker(
        x, rank, tol=1e-12 if rank == 1 else 1e-7, rng=0
    ),
    "hosvd": lambda x, rank=1: tk.hosvd(x, rank),
    "hooi": lambda x, rank=1: tk.hooi(x, rank),
    "trace_norm": lambda x, rank=1: tk.trace_norm_completion(x),
}
every_solver = pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
rank_solvers = pytest.mark.parametrize("name", ["cp_als", "cp", "hosvd", "hooi"])


@every_solver
def test_zeros_give_the_zero_model(fit):
    result = fit(np.zeros((3, 4, 5)), 2)
    coefficients, factors = result.model
    assert result.relative_error == 0
    assert not coefficients.any()
    for factor in factors:
        assert np.linalg.norm(factor, axis=0) == pytest.approx(1)


@every_solver
@pytest.mark.parametrize(
    ("scale", "dtype"),
    [(10.0**power, np.float64) for power in (-310, -200, -150, -9, 45, 150, 200)]
    + [(10.0**power, np.float32) for power in (-25, -8, 7, 25)],
)
def test_extreme_scales(fit, scale, dtype):
    result = fit((ONE * scale).astype(dtype))
    coefficients, factors = result.model
    tolerance = (
        1e-4 if result.method == "trace_norm_completion" else 1000 * float(np.finfo(dtype).eps)
    )
    assert tk.norm(coefficients) / scale == pytest.approx(30, rel=tolerance)
    assert result.relative_error < tolerance
    assert {array.dtype for array in (coefficients, *factors)} == {np.dtype(dtype)}


@every_solver
def test_single_precision_meets_the_default_tolerance(fit):
    for x in LOW, LOW + 0.001 * NOISE, LOW + 0.2 * NOISE:
        single, double = fit(x.astype(np.float32), 2), fit(x, 2)
        assert single.converged
        assert single.relative_error == pytest.approx(double.relative_error, abs=1e-4)


@rank_solvers
def test_complex_data_is_fitted_exactly(name):
    result = FITS[name](ONE * (3 + 4j))
    assert result.relative_error < 1e-14
    assert_close(result.to_dense(), ONE * (3 + 4j))


@every_solver
def test_lists_integers_and_booleans_become_float64(fit):
    for x in ONE.astype(np.uint8) * 15, ONE > 0, ONE.tolist():
        assert fit(x).model.dtype == np.float64
        assert_close(fit(x).to_dense(), np.asarray(x, float), 1e-4)


@every_solver
@pytest.mark.parametrize("shape", [(1, 5, 6), (4, 1, 1), (1, 1, 1), (1, 3)])
def test_modes_of_size_one_stay(fit, shape):
    x = tk.outer(*(np.arange(1.0, size + 1) for size in shape))
    assert_close(fit(x).to_dense(), x, 1e-4)


@every_solver
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_changes_nothing_and_input_is_not_modified(fit, layout):
    x = LOW + 0.01 * NOISE
    given = laid_out(x, layout)
    for ours, plain in zip(fit(given, 2).model.factors, fit(x, 2).model.factors, strict=True):
        assert_close(ours, plain, 1e-6)
    assert np.array_equal(given, x)


@every_solver
def test_a_read_only_memory_map(fit, tmp_path):
    np.save(tmp_path / "x.npy", LOW)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    assert_close(fit(mapped, 2).to_dense(), fit(LOW, 2).to_dense())


def infinite_at_one_entry():
    x = X.copy()
    x[1, 2, 3] = -np.inf
    return np.asfortranarray(x)


@every_solver
@pytest.mark.parametrize(
    ("x", "message"),
    [
        (infinite_at_one_entry(), r"infinite at \(1, 2, 3\)"),
        (np.full((3, 3, 3), np.nan), "no known entries"),
        ([["a", "b"]], "numbers"),
        ([[1, None]], "numbers"),
        ([[1, 2], [3]], "ragged"),
        (3.0, "at least 2 modes"),
        ([1.0, 2.0], "at least 2 modes"),
        (np.ones((3, 0, 2)), "mode 1 .* has size 0"),
    ],
)
def test_bad_data_is_refused(fit, x, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit(x)


@pytest.mark.parametrize("shape", [(400, 3, 3, 400), (2, 200_000, 2)])
def test_no_square_matrix_on_the_long_side(shape):
    rng = np.random.default_rng(0)
    x = normal(rng, shape)
    holey = with_holes(rng, x, 0.999)
    for call in (
        lambda: tk.hosvd(x, 2),
        lambda: tk.cp_als(x, 2, tol=0, max_iter=2),
        lambda: tk.trace_norm_completion(holey, tol=0, max_iter=1),
    ):
        assert peak_bytes(call) < 16 * x.nbytes
