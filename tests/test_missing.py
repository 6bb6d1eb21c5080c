"""CP and Tucker fits to the known entries alone."""

import numpy as np
import pytest
from tensorly.datasets import load_kinetic

import tensorkit as tk
from tests.helpers import (
    LOW,
    NOISE,
    assert_close,
    cp_dense,
    error_on_known,
    laid_out,
    normal,
    random_cp,
    random_tucker,
    tucker_dense,
    unfolding,
    with_holes,
)

# Each share of known entries takes another route to the same equations.
shares = pytest.mark.parametrize("known", [0.996, 0.8, 0.4, 0.11, 0.05])
solvers = pytest.mark.parametrize("fit", [tk.cp_als, tk.hooi])


def plain_sweep(x, factors):
    for mode in range(x.ndim):
        design = tk.khatri_rao(*factors[:mode], *factors[mode + 1 :])
        rows = [(row, ~np.isnan(row)) for row in unfolding(x, mode)]
        factors[mode] = np.array([np.linalg.lstsq(design[at], row[at])[0] for row, at in rows])


@shares
@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize(
    ("shape", "rank"), [((31, 40, 37), 3), ((9, 12, 11, 14), 10), ((400, 500), 2)]
)
def test_cp_solves_each_rows_least_squares(shape, rank, dtype, known):
    rng = np.random.default_rng(0)
    x, factors = (
        with_holes(rng, normal(rng, shape, dtype), known),
        random_cp(rng, shape, rank, dtype)[1],
    )
    init = tk.CPModel(None, list(factors))
    result = tk.cp_als(laid_out(x, "F"), rank, init=init, accelerate=False, tol=0, max_iter=2)
    for _ in range(2):
        plain_sweep(x, factors)
    assert_close(result.to_dense(), cp_dense(np.ones(rank), factors), 1e-8)


@shares
@solvers
def test_nan_masked_and_observed_forms_agree(fit, known):
    rng = np.random.default_rng(0)
    x = with_holes(rng, normal(rng, (20, 25, 30)), known)
    masked = np.ma.masked_array(np.nan_to_num(x, nan=np.inf), np.isnan(x))
    forms = x, masked, tk.ObservedTensor.from_dense(x)
    histories = {fit(form, 2, tol=0, max_iter=5, rng=0).history for form in forms}
    assert len(histories) == 1


@shares
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.complex128])
def test_low_rank_tensors_are_recovered(dtype, known):
    rng, shape = np.random.default_rng(2), (40, 45, 50)
    cp = cp_dense(*random_cp(rng, shape, 3, dtype)).astype(dtype)
    tucker = tucker_dense(*random_tucker(rng, shape, (2, 3, 4), dtype)).astype(dtype)
    for fit, truth, rank in (tk.cp_als, cp, 3), (tk.hooi, tucker, (2, 3, 4)):
        result = fit(with_holes(rng, truth, known), rank, rng=0)
        assert result.converged
        assert result.model.dtype == dtype
        assert_close(result.to_dense(), truth, 1e-4)


@pytest.mark.parametrize("known", [0.9, 0.3])
@pytest.mark.parametrize("max_iter", [1, 2, 50])
def test_the_error_is_over_known_entries_and_never_rises(max_iter, known):
    x = with_holes(np.random.default_rng(0), LOW + 10, known)
    options = {"tol": 0, "max_iter": max_iter}
    for result in tk.cp_als(x, 2, accelerate=False, **options), tk.hooi(x, 2, **options):
        assert result.relative_error == pytest.approx(
            error_on_known(x, result.to_dense()), abs=1e-13
        )
        assert (np.diff(result.history) <= 1e-10).all()


@pytest.mark.parametrize("known", [0.9, 0.5])
def test_tucker_ends_where_the_gradient_vanishes(known):
    x = with_holes(np.random.default_rng(0), LOW + 0.1 * NOISE, known)
    result = tk.hooi(x, 2, tol=1e-15, max_iter=5000)
    residual, factors = np.nan_to_num(x - result.to_dense()), result.model.factors
    assert tk.norm(tk.multi_mode_product(residual, factors, transpose=True)) < 1e-6
    slices = tk.multi_mode_product(residual, factors[1:], [1, 2], transpose=True)
    assert tk.norm(unfolding(slices, 0) @ unfolding(result.model.core, 0).T) < 1e-6
    resumed = tk.hooi(x, 2, init=result.model, tol=0, max_iter=1)
    assert resumed.relative_error == pytest.approx(result.relative_error, abs=1e-12)


@solvers
@pytest.mark.parametrize("known", [1.0, 0.6, 0.09])
def test_a_slice_that_was_never_observed(fit, known):
    rng = np.random.default_rng(0)
    x = with_holes(rng, cp_dense(*random_cp(rng, (30, 31, 32), 2)), known)
    x[2] = np.nan
    with pytest.warns(UserWarning, match="mode 0, index 2"):
        result = fit(x, 2)
    assert np.abs(result.to_dense()[2]).max() < 1e-9
    assert result.relative_error < 1e-6


@pytest.mark.parametrize("seed", [3, 9])
@pytest.mark.filterwarnings("ignore:x has no known entry")
def test_a_model_that_too_few_entries_hold_down_is_degenerate(seed):
    rng = np.random.default_rng(seed)
    x = with_holes(rng, normal(rng, (12, 13, 14)), 0.02)
    with pytest.warns(tk.ConvergenceWarning, match="too few are known"):
        result = tk.hooi(x, 3)
    assert result.status == "degenerate"
    assert np.isfinite(result.model.core).all()
    assert (np.diff(result.history) <= 1e-10).all()


@solvers
@shares
def test_the_error_of_complex_data_leaves_out_the_holes(fit, known):
    rng = np.random.default_rng(0)
    x = with_holes(rng, cp_dense(*random_cp(rng, (30, 31, 32), 2, np.complex128)), known)
    result = fit(x, 2, tol=0, max_iter=20)
    assert result.relative_error == pytest.approx(error_on_known(x, result.to_dense()), abs=1e-12)


def test_masks_inside_lists_count():
    x = with_holes(np.random.default_rng(0), LOW, 0.8)
    masked = np.ma.masked_array(np.nan_to_num(x, nan=999), np.isnan(x))
    for form in list(masked), [list(matrix) for matrix in masked]:
        assert tk.cp_als(form, 2).history == tk.cp_als(x, 2).history


def test_a_slice_with_one_entry_gets_its_least_norm_row():
    rng = np.random.default_rng(0)
    x, factors = normal(rng, (5, 6, 7)), random_cp(rng, (5, 6, 7), 3)[1]
    x[..., 4].flat[1:] = np.nan
    weights, (a, b, c) = tk.cp_als(x, 3, init=tk.CPModel(None, factors), tol=0, max_iter=1).model
    design = a[0] * b[0]
    assert_close(weights * c[4], x[0, 0, 4] * design / (design @ design), 1e-4)


@solvers
@pytest.mark.parametrize("scale", [0.0, 1e-200, 1e200])
@pytest.mark.parametrize("known", [0.9, 0.5, 0.09])
def test_extreme_scales(fit, scale, known):
    rng = np.random.default_rng(0)
    truth = cp_dense(*random_cp(rng, (30, 31, 32), 1)) * scale
    assert_close(fit(with_holes(rng, truth, known), 1).to_dense(), truth, 1e-6)


def test_a_stored_zero_is_observed():
    x = tk.ObservedTensor([[0, 0], [0, 1], [1, 0], [1, 1]], [1, 1, 1, 0], (2, 2))
    assert tk.cp_als(x, 1).relative_error == pytest.approx((5**0.5 - 1) / 2 / 3**0.5)


def test_observed_data_in_the_other_solvers():
    x = with_holes(np.random.default_rng(0), LOW, 0.8)
    observed = tk.ObservedTensor.from_dense(x)
    assert np.array_equal(
        tk.trace_norm_completion(observed).impute(observed), tk.trace_norm_completion(x).impute(x)
    )
    with pytest.raises(ValueError, match="unknown"):
        tk.hosvd(observed, 2)
    with pytest.raises(ValueError, match="no known entries"):
        tk.cp_als(tk.ObservedTensor([], [], (2, 2)), 1)


@pytest.mark.parametrize(
    ("rank", "explained"), [(1, 98.475), (2, 99.800), (3, 99.884), (4, 99.922)]
)
@pytest.mark.filterwarnings("ignore::tensorkit.ConvergenceWarning")
def test_kinetic_data_without_its_outliers(rank, explained):
    kinetic = load_kinetic()
    x = np.where(kinetic.missing_values_position, np.nan, kinetic.tensor)
    x = np.delete(x, kinetic.outlier_measurements_idx, axis=0)
    assert 100 * (1 - tk.cp_als(x, rank).relative_error ** 2) == pytest.approx(explained, abs=1e-3)
