"""Penalised and Bayesian factorization, and what all rating methods promise alike."""

import pickle
from functools import partial

import numpy as np
import pytest
import scipy.sparse

import tensorkit as tk
from tests.helpers import (
    assert_close,
    cp_dense,
    error_on_known,
    normal,
    peak_bytes,
    random_cp,
    with_holes,
)

FACTOR_FITS = {
    "als": partial(tk.matrix_factorization, rng=0),
    "sgd": partial(tk.matrix_factorization, method="sgd", rng=0),
    "map": partial(tk.pmf, inference="map", rng=0),
    "variational": partial(tk.pmf, rng=0),
    "gibbs": partial(tk.pmf, inference="gibbs", rng=0),
}
FITS = FACTOR_FITS | {
    "by user": lambda x, rank: tk.grouplens(x),
    "by item": lambda x, rank: tk.grouplens(x, "item"),
}
factor_methods = pytest.mark.parametrize("fit", FACTOR_FITS.values(), ids=FACTOR_FITS)
every_method = pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
inferences = pytest.mark.parametrize("inference", ["map", "variational", "gibbs"])


def ratings(shape=(90, 70), rank=3, noise=0.5, known=0.4, seed=0):
    """Known entries, and the whole tensor without noise."""
    rng = np.random.default_rng(seed)
    biases = sum(np.ix_(*(normal(rng, size) for size in shape)))
    truth = 3 + biases + cp_dense(*random_cp(rng, shape, rank)) / 2
    return with_holes(rng, truth + noise * normal(rng, shape), known), truth


def rms(x):
    return np.sqrt(np.mean(np.square(x)))


@pytest.mark.parametrize(("method", "tolerance"), [("als", 1e-4), ("sgd", 0.02)])
@pytest.mark.parametrize("shape", [(90, 70), (400, 400)])
def test_the_penalised_optimum_of_a_whole_matrix_is_its_shrunk_svd(method, tolerance, shape):
    x = ratings(shape, known=1)[0] - 3
    u, s, vt = np.linalg.svd(x)
    options = {"penalty": 20, "biases": False, "tol": 1e-10 if method == "als" else 1e-6, "rng": 0}
    result = tk.matrix_factorization(x, 5, method, **options)
    assert_close(result.to_dense(), u[:, :5] * (s[:5] - 20) @ vt[:5], tolerance)
    for factor in result.model.factors:
        assert_close(factor.T @ factor, np.diag(s[:5] - 20), tolerance)


def test_als_ends_where_the_gradient_vanishes():
    x = 100 * ratings((12, 13, 14))[0]
    model = tk.matrix_factorization(x, 2, penalty=900, tol=1e-15, max_iter=5000, rng=0).model
    additive = model.offset + sum(np.ix_(*model.biases))
    residual = np.nan_to_num(x - additive - cp_dense(np.ones(2), model.factors))
    for mode, factor in enumerate(model.factors):
        assert_close(tk.mttkrp(residual, model.factors, mode), 900 * factor, 1e-4)
    assert_close(cp_dense(*model), model.to_dense())


def test_map_with_unit_noise_is_matrix_factorization():
    x = ratings()[0]
    plain = tk.matrix_factorization(x, 3, penalty=4, biases=False, tol=1e-14, rng=1)
    probable = tk.pmf(x, 3, "map", 1, 4, biases=False, tol=1e-14, rng=2)
    for a, b in zip(plain.model.factors, probable.model.factors, strict=True):
        assert_close(a, b, 1e-4)


def test_the_variational_posterior_is_a_fixed_point_of_its_textbook_update():
    x = ratings((30, 20))[0] - 3
    model = tk.pmf(x, 2, "variational", 3, 0.7, biases=False, tol=1e-20, max_iter=9000, rng=0).model
    means = model.factors
    covariances = [np.zeros((len(mean), 2, 2)) for mean in means]
    for mode in [0, 1] * 50:
        known = ~np.isnan(np.moveaxis(x, mode, 0))
        other = means[1 - mode]
        squares = np.einsum("jr,js->jrs", other, other) + covariances[1 - mode]
        covariances[mode] = np.linalg.inv(0.7 * np.eye(2) + 3 * np.tensordot(known, squares, 1))
    updated = np.einsum("irs,is->ir", covariances[0], 3 * np.nan_to_num(x) @ means[1])
    assert_close(updated, means[0], 1e-6)
    (u, v), (su, sv) = (mean[4] for mean in means), (c[4] for c in covariances)
    variance = u @ sv @ u + v @ su @ v + np.trace(su @ sv) + 1 / 3
    low, high = model.interval([[4, 4]], 0.9)
    assert (high - low) / 2 == pytest.approx(1.644854 * variance**0.5)


def test_gibbs_samples_the_true_posterior():
    """One observation of u · v, whose posterior is an integral over a plane."""
    u, v = np.ix_(*[np.linspace(-7, 7, 401)] * 2)
    density = np.exp(-(u**2 + v**2 + (u * v - 2) ** 2) / 2)
    mean, square = (np.sum(density * (u * v) ** power) / density.sum() for power in (1, 2))
    result = tk.pmf([[2.0]], 1, "gibbs", 1, 1, biases=False, max_iter=4000, rng=0)
    low, high = result.interval([[0, 0]], 0.6827)
    assert (low + high) / 2 == pytest.approx(mean, abs=0.06)
    assert (high - low) / 2 == pytest.approx((square - mean**2 + 1) ** 0.5, abs=0.04)


def small_experiment(seed):
    rng = np.random.default_rng(seed)
    x = normal(rng, (30, 5)) @ normal(rng, (40, 5)).T + normal(rng, (30, 40))
    cells = np.transpose(np.divmod(rng.choice(900, 300, replace=False), 30))
    return tk.train_test_split(tk.ObservedTensor(cells, x[tuple(cells.T)], x.shape), 30, rng)


@pytest.mark.parametrize(("inference", "most"), [("variational", 0.83), ("gibbs", 0.79)])
@pytest.mark.filterwarnings("ignore::tensorkit.ConvergenceWarning")
def test_the_small_experiment(inference, most):
    ours, zero = [], []
    for train, test in map(small_experiment, range(200)):
        result = tk.pmf(train, 5, inference, 1, 1, biases=False, rng=0)
        ours.append(tk.metrics.rmse(result, test) ** 2)
        zero.append(np.mean(test.values**2))
    assert np.mean(zero) == pytest.approx(5.9, abs=0.2)
    assert np.mean(ours) < most * np.mean(zero)


@inferences
@pytest.mark.filterwarnings("ignore::tensorkit.ConvergenceWarning")
def test_learned_precisions_do_not_collapse_the_model(inference):
    for train, _ in map(small_experiment, range(10)):
        assert rms(tk.pmf(train, 5, inference, biases=False, rng=0).predict(train.indices)) > 0.3


@inferences
@pytest.mark.parametrize("shape", [(300, 200), (40, 30, 20), (12, 11, 10, 13)])
def test_the_noise_is_learned_and_intervals_cover(inference, shape):
    x, truth = ratings(shape, known=0.3)
    result = tk.pmf(x, 6, inference, rng=0)
    assert rms(result.to_dense() - truth) < 0.3
    assert result.model.noise_precision == pytest.approx(4, rel=0.2)
    low, high = result.interval(np.argwhere(np.isnan(x)), 0.8)
    fresh = (truth + 0.5 * normal(np.random.default_rng(9), shape))[np.isnan(x)]
    assert np.mean((low < fresh) & (fresh < high)) == pytest.approx(0.8, abs=0.04)


@pytest.mark.parametrize("name", ["als", "map", "variational", "gibbs"])
@pytest.mark.parametrize("shape", [(90, 70), (20, 21, 22)])
def test_data_without_noise_is_recovered(name, shape):
    x, truth = ratings(shape, noise=0)
    assert_close(FITS[name](x, 3).to_dense(), truth, 1e-3)


def test_the_chosen_penalty_is_about_the_best():
    x, truth = ratings((200, 150), noise=1.5, known=0.15)
    fits = [tk.matrix_factorization(x, 8, penalty=p, rng=0) for p in (None, 2, 4, 8, 12, 16, 32)]
    chosen, *others = (rms(fit.to_dense() - truth) for fit in fits)
    assert chosen < 1.05 * min(others) < 0.8 * max(others)


@every_method
def test_error_saving_and_repeating(fit, tmp_path):
    x = ratings()[0]
    result = fit(x, 3)
    assert result.converged
    assert result.relative_error == pytest.approx(error_on_known(x, result.to_dense()), abs=1e-13)
    tk.save(tmp_path / "fit.npz", result)
    again = getattr(tk, result.method)(tk.ObservedTensor.from_dense(x), **result.options)
    for copy in tk.load(tmp_path / "fit.npz"), pickle.loads(pickle.dumps(result)), again:
        assert np.array_equal(copy.to_dense(), result.to_dense())
        assert np.array_equal(copy.recommend(3), result.recommend(3))
        assert np.array_equal(copy.fold_in(x[:2]).to_dense(), result.fold_in(x[:2]).to_dense())


@every_method
@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e200, 0), (1, 1e9)])
def test_scale_and_shift_change_nothing_else(fit, scale, shift):
    x = ratings()[0].round()
    assert_close((fit(x * scale + shift, 2).to_dense() - shift) / scale, fit(x, 2).to_dense(), 1e-5)


@every_method
def test_single_precision_stays(fit):
    x = ratings()[0]
    single = fit(x.astype(np.float32), 3)
    assert single.to_dense().dtype == single.predict([[0, 0]]).dtype == np.float32
    assert rms(single.to_dense() - fit(x, 3).to_dense()) < 0.05


@every_method
def test_new_users_and_items_get_the_same_finite_predictions(fit):
    x = ratings()[0]
    x[:2], x[:, :2] = np.nan, np.nan
    result = fit(x, 3)
    dense, slack = result.to_dense(), 0.5 * (result.options.get("inference") == "gibbs") + 1e-9
    assert max(rms(dense[0] - dense[1]), rms(dense[:, 0] - dense[:, 1])) < slack
    assert abs(dense[0, 0] - np.nanmean(x)) < 1


@every_method
@pytest.mark.parametrize("rating", [0.0, 3.0, 3.1])
def test_constant_ratings(fit, rating):
    result = fit(ratings()[0] * 0 + rating, 3)
    assert result.to_dense() == pytest.approx(rating, abs=1e-6)
    if result.method == "pmf":
        assert np.array(result.interval([[0, 0]])) == pytest.approx(rating, abs=1e-4)


@factor_methods
@pytest.mark.filterwarnings("ignore::tensorkit.ConvergenceWarning")
def test_wild_counts_and_tiny_tables(fit):
    rng = np.random.default_rng(0)
    plays = with_holes(rng, np.where(rng.random((300, 200)) < 0.002, 50_000.0, 1.0), 0.2)
    for x, rank in (plays, 10), (ratings((5, 4), known=0.7)[0], 20), (np.ones((1, 1)), 1):
        result = fit(x, rank)
        assert np.isfinite(result.to_dense()).all()
        assert result.relative_error <= 1


@pytest.mark.parametrize("method", ["als", "sgd"])
@pytest.mark.filterwarnings("ignore::tensorkit.ConvergenceWarning")
def test_no_penalty_at_too_high_a_rank(method):
    result = tk.matrix_factorization(ratings((5, 4), known=0.7)[0], 20, method, 0, rng=0)
    assert np.abs(result.to_dense()).max() < 100
    assert result.relative_error < 1e-3


@factor_methods
def test_the_controls(fit):
    x = ratings()[0]
    assert fit(x, 3, tol=0, max_iter=7).n_iter == 7
    for limit in {"max_iter": 1}, {"max_time": 1e-9}:
        with pytest.warns(tk.ConvergenceWarning):
            result = fit(x, 3, **limit)
        assert result.relative_error == pytest.approx(error_on_known(x, result.to_dense()))
    seen = []
    fit(x, 3, tol=0, max_iter=12, callback=seen.append)
    for step in seen:
        assert step.relative_error == pytest.approx(error_on_known(x, step.model.to_dense()))


@every_method
def test_ambiguous_and_complex_input_is_refused(fit):
    matrix = scipy.sparse.csr_array(np.eye(4))
    with pytest.raises(TypeError, match=r"ObservedTensor.from_sparse.*SparseTensor.from_sparse"):
        fit(matrix, 1)
    with pytest.raises(TypeError, match="complex"):
        fit(np.eye(4) * 1j, 1)


def test_a_sparse_tensors_zeros_are_known():
    x = np.nan_to_num(ratings()[0])
    assert np.array_equal(
        *(tk.pmf(f, 2, rng=0).to_dense() for f in (x, tk.SparseTensor.from_dense(x)))
    )
    with pytest.raises(MemoryError, match="svd or cp_als"):
        tk.pmf(tk.SparseTensor([[0, 0]], [1], (10**6, 10**6)), 1)


@pytest.mark.parametrize("name", ["pmf", "matrix_factorization", "em_svd", "grouplens", "complete"])
def test_the_zeros_of_a_large_sparse_tensor_are_never_listed(name):
    x = tk.SparseTensor([[0, 0], [5, 7]], [1, 2], (3000, 3000))
    rank = [1] * (name not in ("grouplens", "complete"))

    def refused():
        with pytest.raises(MemoryError, match=rf"{name} would list .*ObservedTensor"):
            getattr(tk, name)(x, *rank)

    assert peak_bytes(refused) < 3000 * 3000


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: tk.pmf(x, 0), "rank"),
        (lambda x: tk.pmf(x, 2, "mcmc"), "inference"),
        (lambda x: tk.pmf(x, 2, noise_precision=0), "noise_precision must be positive"),
        (lambda x: tk.pmf(x, 2).interval([[0, 0]], 90), "level"),
        (lambda x: tk.matrix_factorization(x, 2, penalty=-1), "penalty"),
        (lambda x: tk.matrix_factorization(x[None], 2, "sgd"), "takes a matrix"),
        (lambda x: tk.matrix_factorization(x, 2).interval([[0, 0]]), "pmf"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(ratings()[0])


@pytest.mark.parametrize("inference", ["variational", "gibbs"])
@pytest.mark.filterwarnings("ignore::tensorkit.ConvergenceWarning")
def test_wild_counts_are_predicted_no_worse_than_by_a_constant(inference):
    rng = np.random.default_rng(0)
    plays = np.where(rng.random((300, 200)) < 0.01, 50_000.0, 1.0)
    result = tk.pmf(with_holes(rng, plays, 0.1), inference=inference, rng=0)
    assert rms(result.to_dense() - plays) < 1.1 * plays.std()


@inferences
def test_a_toy_table_is_neither_ignored_nor_taken_as_exact(inference):
    n = np.nan
    x = [[5, 3, n, 1], [4, n, n, 1], [1, 1, n, 5], [1, n, n, 4], [n, 1, 5, 4]]
    result = tk.pmf(x, 2, inference, rng=0)
    assert result.predict([[0, 0]]) > result.predict([[0, 3]]) + 1
    assert np.ptp(result.interval([[0, 2]])) > 0.1


@inferences
@pytest.mark.parametrize("power", [-300, 300])
@pytest.mark.filterwarnings("ignore::tensorkit.ConvergenceWarning")
def test_extreme_precisions_stay_finite(inference, power):
    result = tk.pmf(ratings()[0], 2, inference, 10.0**power, 10.0**-power, max_iter=20, rng=0)
    assert np.isfinite(result.interval([[0, 0]])).all()
