"""`complete`: accurate on data of several kinds, and honest about its error."""

import numpy as np
import pytest
import scipy.sparse

import tensorkit as tk
from tensorkit.solvers.complete.kriging import krige
from tests.helpers import (
    LOW,
    X,
    assert_close,
    cp_dense,
    error_on_known,
    normal,
    peak_bytes,
    random_cp,
    random_tucker,
    skewed_entries,
    tucker_dense,
    with_holes,
)


def rms(x):
    return np.sqrt(np.mean(np.square(x)))


def test_exact_data_is_recovered_from_a_tenth():
    rng = np.random.default_rng(0)
    truth = tucker_dense(*random_tucker(rng, (50, 50, 20), (7, 8, 9)))
    x = with_holes(rng, truth, 0.1)
    assert tk.norm(tk.complete(x, rng=0).impute(x) - truth) < 1e-3 * tk.norm(truth)


def signed(rng):
    mean = cp_dense(*random_cp(rng, (14, 15, 16, 9), 4)) - 5
    return mean + normal(rng, mean.shape), mean


def counts(rng):
    mean = cp_dense(np.full(3, 30.0), [rng.random((size, 3)) ** 2 for size in (30, 31, 32)])
    return rng.poisson(mean).astype(float), mean


def matrix(rng):
    mean = 1e6 + normal(rng, (200, 3)) @ normal(rng, (3, 150))
    return mean + normal(rng, mean.shape), mean


@pytest.mark.parametrize("make", [signed, counts, matrix])
def test_noisy_data_is_predicted_to_near_its_noise_and_says_so(make):
    rng = np.random.default_rng(0)
    whole, mean = make(rng)
    x = with_holes(rng, whole, 0.4)
    result, holes = tk.complete(x, rng=0), np.isnan(x)
    error = rms((result.to_dense() - whole)[holes])
    assert error < 1.08 * rms(whole - mean)
    assert result.info["expected_rmse"] == pytest.approx(error, rel=0.1)
    assert sum(result.info["weights"].values()) == pytest.approx(1)
    assert result.relative_error == pytest.approx(error_on_known(x, result.to_dense()), abs=1e-13)


def test_smooth_data_of_high_rank_gains_from_its_neighbours():
    from scipy.ndimage import gaussian_filter

    rng = np.random.default_rng(0)
    truth = gaussian_filter(normal(rng, (90, 80)), 1.5)
    x = with_holes(rng, truth, 0.3)
    convex = rms(tk.trace_norm_completion(x).impute(x) - truth)
    assert rms(tk.complete(x, rng=0).impute(x) - truth) < 0.7 * convex


def test_kriging_a_chain_uses_the_two_neighbours():
    """In a first-order autoregression, a hole's expectation is ρ / (1 + ρ²) times their sum."""
    rng = np.random.default_rng(0)
    x = normal(rng, (40, 2600))
    for t in range(1, 40):
        x[t] = 0.8 * x[t - 1] + 0.6 * x[t]
    expected = 0.8 / 1.64 * (x[19] + x[21])[::2]
    x[20, ::2] = np.nan
    assert_close(krige(x, np.inf)[20, ::2], expected, 0.03)


@pytest.mark.filterwarnings("ignore:x has no known entry")
def test_a_huge_thin_sample_is_never_made_dense():
    rng, shape = np.random.default_rng(0), (3000, 2000, 1000)
    indices = skewed_entries(rng, shape, 60_000)[0]
    truth = tk.CPModel(None, [1 + normal(rng, (size, 2)) / 3 for size in shape])
    train, test = tk.train_test_split(
        tk.ObservedTensor(indices, truth.predict(indices), shape, "last"), rng=0
    )
    results = []
    assert peak_bytes(lambda: results.append(tk.complete(train, rng=0))) < 3e8
    assert tk.metrics.rmse(results[0], test) < 0.3 * test.values.std()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_impute_saving_and_repeating(dtype, tmp_path):
    x = with_holes(np.random.default_rng(0), (LOW**3).astype(dtype), 0.7)
    result = tk.complete(x, rng=1)
    filled = result.impute(x)
    assert filled.dtype == result.to_dense().dtype == dtype
    assert np.array_equal(filled[x == x], x[x == x])
    tk.save(tmp_path / "fit.npz", result)
    for copy in tk.load(tmp_path / "fit.npz"), tk.complete(x, **result.options):
        assert np.array_equal(copy.impute(x), filled)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_extreme_scales(scale):
    x = with_holes(np.random.default_rng(0), LOW, 0.8) * scale
    assert_close(tk.complete(x, rng=0).impute(x) / scale, LOW, 1e-3)


def test_trivial_cases():
    assert np.array_equal(tk.complete(X).impute(X), X)
    assert tk.complete([[3, np.nan], [np.nan, 3]]).to_dense().tolist() == [[3, 3], [3, 3]]
    assert np.isfinite(tk.complete([[1, np.nan], [np.nan, 3]]).to_dense()).all()
    x = LOW + 10
    x[2] = np.nan
    with pytest.warns(UserWarning, match="mode 0, index 2"):
        assert_close(tk.complete(x, rng=0).to_dense(), LOW + 10, 0.1)


def test_thin_clean_data_is_completed_as_well_as_by_its_own_rank():
    rng = np.random.default_rng(0)
    truth = cp_dense(*random_cp(rng, (8,) * 4, 3))
    x = with_holes(rng, truth + 0.1 * normal(rng, truth.shape), 0.12)
    assert rms(tk.complete(x, rng=0).to_dense() - truth) < 0.15


def test_with_no_time_there_is_still_a_model():
    x = with_holes(np.random.default_rng(0), X, 0.8)
    with pytest.warns(tk.ConvergenceWarning, match="max_time"):
        result = tk.complete(x, max_time=1e-9)
    assert result.relative_error == pytest.approx(error_on_known(x, result.to_dense()))


@pytest.mark.parametrize(
    ("x", "message"), [(X * 1j, "complex"), (scipy.sparse.csr_array(np.eye(3)), "ambiguous")]
)
def test_refusals(x, message):
    with pytest.raises(TypeError, match=message):
        tk.complete(x)
