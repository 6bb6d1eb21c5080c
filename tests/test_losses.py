"""Losses other than the square."""

import numpy as np
import pytest
import scipy.stats

import tensorkit as tk
from tensorkit import losses
from tests.helpers import assert_close, cp_dense, peak_bytes, skewed_entries, with_holes


class LogCosh(losses.Loss):
    def value(self, x, m):
        return np.logaddexp(m - x, x - m)

    def gradient(self, x, m):
        return np.tanh(m - x)


# The distribution of an entry, given the model's value.
DISTRIBUTIONS = {
    losses.Poisson(): scipy.stats.poisson,
    losses.NegativeBinomial(3): lambda m: scipy.stats.nbinom(3, 1 / (1 + m)),
    losses.BernoulliOdds(): lambda m: scipy.stats.bernoulli(m / (1 + m)),
    losses.BernoulliLogit(): lambda m: scipy.stats.bernoulli(1 / (1 + np.exp(-m))),
    losses.Gamma(): lambda m: scipy.stats.gamma(1, scale=m),
    losses.Rayleigh(): lambda m: scipy.stats.rayleigh(scale=m * (2 / np.pi) ** 0.5),
}
SOURCES = DISTRIBUTIONS | {
    losses.Gaussian(): scipy.stats.norm,
    losses.Huber(0.3): lambda m: scipy.stats.t(1.5, m, 0.3),
    losses.Beta(0.5): scipy.stats.poisson,
    losses.Beta(1.5): scipy.stats.poisson,
    losses.Beta(3): scipy.stats.poisson,
    LogCosh(): scipy.stats.laplace,
}
every_loss = pytest.mark.parametrize("loss", SOURCES, ids=lambda loss: type(loss).__name__)


def planted(loss, shape=(20, 21, 22)):
    rng = np.random.default_rng(0)
    m = cp_dense(np.array([9.0, 6.0]), [0.1 + rng.random((size, 2)) ** 2 for size in shape])
    if loss == losses.BernoulliLogit():
        m = cp_dense(np.ones(2), [rng.uniform(-1.7, 1.7, (size, 2)) for size in shape])
    return SOURCES[loss](m).rvs(random_state=rng).astype(float), m


@every_loss
def test_gradients_by_finite_differences(loss):
    x, m = planted(loss, (4, 5, 6))
    differences = (loss.value(x, m + 1e-7) - loss.value(x, m - 1e-7)) / 2e-7
    assert_close(loss.gradient(x, m), differences, 1e-6)
    assert loss.curvature(x, m).min() >= 0


@pytest.mark.parametrize("loss", [loss for loss in SOURCES if loss.degree is not None], ids=str)
def test_a_change_of_units_follows_the_degree(loss):
    x, m = planted(loss, (4, 5, 6))
    logs = loss.log_coefficient(x.sum(), x.size) * np.log(7)
    expected = 7**loss.degree * (loss.value(x, m).sum() + logs)
    assert loss.value(7 * x, 7 * m).sum() == pytest.approx(expected)
    # The value that suits an entry best need not be the entry: Rayleigh's is √π / 2 of it.
    ratios = np.linspace(0.5, 2, 1501)
    best = m * ratios[loss.value(np.ones(1), ratios).argmin()]
    assert_close(tk.cp_opt(1e-20 * m, 2, loss, rng=0).to_dense() * 1e20, best, 1e-2)


def with_outliers(size, seed=0, known=1.0):
    """Noise of 0.01, and 3 % of the entries off by `size`."""
    rng = np.random.default_rng(seed)
    truth = cp_dense(np.ones(3), [rng.random((length, 3)) for length in (20, 14, 12)])
    x = truth + 0.01 * rng.standard_normal(truth.shape) + size * (rng.random(truth.shape) < 0.03)
    return with_holes(rng, x, known), truth


both_solvers = pytest.mark.parametrize("solve", [tk.cp, tk.cp_opt])


@both_solvers
@pytest.mark.parametrize("size", [0, 30, 1e30])
def test_huber_resists_outliers_of_any_size_and_finds_the_noise(solve, size):
    x, truth = with_outliers(size)
    result = solve(x, 3, "huber", rng=0)
    assert tk.norm(result.to_dense() - truth) < 0.006 * tk.norm(truth)
    assert result.info["threshold"] == pytest.approx(1.345 * 0.01, rel=0.15)


@pytest.mark.parametrize("size", [30, 1e30])
def test_huber_at_a_given_threshold_resists_outliers_too(size):
    x, truth = with_outliers(size)
    result = tk.cp(x, 3, losses.Huber(0.02), rng=0)
    assert tk.norm(result.to_dense() - truth) < 0.006 * tk.norm(truth)


@pytest.mark.parametrize("seed", range(4))
def test_huber_resists_outliers_among_holes(seed):
    x, truth = with_outliers(30, seed, known=0.4)
    assert tk.norm(tk.cp(x, 3, "huber", rng=0).to_dense() - truth) < 0.02 * tk.norm(truth)


@both_solvers
def test_huber_scales_with_the_data(solve):
    x = with_outliers(30)[0]
    plain = solve(x, 3, "huber", rng=0)
    for scale in 1e-30, 1e30:
        scaled = solve(scale * x, 3, "huber", rng=0)
        assert_close(scaled.to_dense() / scale, plain.to_dense(), 1e-4)
        assert scaled.info["threshold"] / scale == pytest.approx(plain.info["threshold"])


@both_solvers
def test_a_saved_huber_fit_repeats_and_projects(solve, tmp_path):
    x, truth = with_outliers(1e6)
    result = solve(x, 3, "huber", rng=0)
    tk.save(tmp_path / "fit.npz", result)
    loaded = tk.load(tmp_path / "fit.npz")
    assert loaded.loss == losses.Huber(result.info["threshold"])
    assert np.array_equal(solve(x, **loaded.options).to_dense(), result.to_dense())
    scores = tk.project(loaded, x[:1])
    assert_close(cp_dense(np.ones(3), [scores, *loaded.model.factors[1:]]), truth[:1], 0.02)


@pytest.mark.parametrize("size", [30, 1e30])
def test_outliers_do_not_hide_the_rank(size):
    selection = tk.select_rank(with_outliers(size)[0], [2, 3, 4], loss="huber", rng=0)
    assert selection.rank == 3


def test_a_subclass_with_its_own_formula_is_fitted_by_that_formula():
    class Doubled(losses.Gaussian):
        def value(self, x, m):
            return (m - 2 * x) ** 2

        def gradient(self, x, m):
            return 2 * (m - 2 * x)

    x = tk.outer([1, 2], [3, 4])
    assert_close(tk.cp(x, 1, Doubled(), rng=0).to_dense(), 2 * x, 1e-5)


@pytest.mark.parametrize("loss", DISTRIBUTIONS, ids=str)
def test_losses_are_negative_log_likelihoods(loss):
    x, m = planted(loss, (4, 5, 6))

    def excess(m):
        distribution = DISTRIBUTIONS[loss](m)
        is_discrete = hasattr(distribution.dist, "pmf")
        return loss.value(x, m) + (distribution.logpmf if is_discrete else distribution.logpdf)(x)

    assert excess(m) == pytest.approx(excess(m / 2), abs=1e-8)
    assert loss.mean(m) == pytest.approx(DISTRIBUTIONS[loss](m).mean())


@every_loss
@pytest.mark.parametrize("known", [1, 0.8, 0.4])
def test_fits_beat_the_truth_and_are_stationary(loss, known):
    x, m = planted(loss)
    x = with_holes(np.random.default_rng(1), x, known)
    result = tk.cp(x, 2, loss, tol=1e-10, rng=0)
    fitted, seen, x = (
        result.to_dense() + 1e-10 * loss.needs_positive_model,
        x == x,
        np.nan_to_num(x, nan=1),
    )
    assert np.sum(loss.value(x, fitted)[seen]) == pytest.approx(result.info["objective"], rel=1e-4)
    assert result.info["objective"] < np.sum(loss.value(x, m)[seen])
    gradient, (weights, factors) = loss.gradient(x, fitted) * seen, result.model
    for mode, factor in enumerate(factors):
        net, gross = (
            tk.mttkrp(*pair, mode) * factor * weights
            for pair in ((gradient, factors), (abs(gradient), list(map(abs, factors))))
        )
        assert np.abs(net).max() < 2e-3 * np.abs(gross).max()


@pytest.mark.parametrize("loss", ["poisson", "bernoulli_odds"])
def test_sparse_data_gives_the_iterates_of_its_dense_copy(loss):
    x = planted(losses.BY_NAME[loss]())[0]
    x[3] = 0
    dense, sparse = (
        tk.cp(f, 2, loss, tol=0, max_iter=8, rng=0) for f in (x, tk.SparseTensor.from_dense(x))
    )
    assert_close(sparse.to_dense(), dense.to_dense(), 1e-6)
    assert sparse.info["objective"] == pytest.approx(dense.info["objective"])


def test_poisson_never_visits_the_zeros():
    shape = 20_000, 10_000, 10_000
    indices = skewed_entries(np.random.default_rng(0), shape, 5000)[0]
    x = tk.SparseTensor(indices, np.ones(5000), shape)
    assert peak_bytes(lambda: tk.cp(x, 3, "poisson", tol=0, max_iter=3)) < 3e7
    with pytest.raises(MemoryError, match="Poisson"):
        tk.cp(x, 3, "bernoulli_odds")


def test_rank_one_poisson_is_the_product_of_the_margins():
    x = planted(losses.Poisson())[0]
    margins = tk.outer(x.sum((1, 2)), x.sum((0, 2)), x.sum((0, 1))) / x.sum() ** 2
    for scale in 1, 1e-60, 1e60:
        assert_close(tk.cp(x * scale, 1, "poisson", tol=1e-12).to_dense() / scale, margins, 1e-6)


def test_losses_take_constraints():
    x = planted(losses.Poisson())[0]
    plain = tk.cp(x, 2, "poisson", rng=0)
    smooth = tk.cp(x, 2, "poisson", constraints={0: tk.constraints.Smooth(0.1)}, rng=0)
    plain_bends, bends = (
        np.sum(np.diff(r.model.factors[0], 2, axis=0) ** 2) for r in (plain, smooth)
    )
    assert bends < plain_bends / 4
    assert smooth.model.factors[0].min() >= 0


def test_a_result_with_a_loss_of_ones_own_is_saved(tmp_path):
    result = tk.cp(planted(losses.Gaussian(), (5, 6, 7))[1], 1, LogCosh())
    tk.save(tmp_path / "fit.npz", result)
    assert np.array_equal(tk.load(tmp_path / "fit.npz").to_dense(), result.to_dense())


@pytest.mark.parametrize(
    ("loss", "entry", "message"),
    [
        (
            "poisson",
            -1,
            r"Poisson loss takes numbers that are not negative, but x is -1 at \(1, 0\)",
        ),
        ("gamma", 0, "Gamma loss takes positive"),
        ("rayleigh", -2, "Rayleigh"),
        ("bernoulli_logit", 0.5, "takes 0 and 1"),
        ("bernoulli_odds", 2, "takes 0 and 1"),
        ("negative_binomial", -1, "NegativeBinomial"),
        ("beta", -1, "Beta"),
        ("poison", 1, "loss must be one of"),
        (losses.Poisson, 1, r"Poisson\(\)"),
    ],
)
def test_data_outside_the_domain_is_refused(loss, entry, message):
    x = np.array([[1.0, 1.0], [entry, 1.0]])
    for form in x, tk.SparseTensor.from_dense(x):
        with pytest.raises((TypeError, ValueError), match=message):
            tk.cp(form, 1, loss)


@pytest.mark.parametrize("loss", list(DISTRIBUTIONS)[1:4], ids=str)
def test_impute_gives_expected_entries(loss):
    whole = planted(loss)[0]
    x = with_holes(np.random.default_rng(1), whole, 0.8)
    filled = tk.cp(x, 2, loss, rng=0).impute(x)
    assert filled[np.isnan(x)].mean() == pytest.approx(whole.mean(), rel=0.1)


def test_separable_binary_data_is_said_to_diverge():
    x = tk.outer(*[[1, -1, 1, -1]] * 3) > 0
    x[0, 0, 0] = False
    with pytest.warns(tk.ConvergenceWarning, match="Ridge"):
        tk.cp(x, 1, "bernoulli_logit", rng=0, max_iter=300)
    assert tk.cp(x, 1, "bernoulli_logit", constraints=tk.constraints.Ridge(0.01), rng=0).converged


@pytest.mark.parametrize("loss", ["poisson", "huber", "bernoulli_odds"])
def test_zeros(loss):
    for x in np.zeros((3, 4, 5)), tk.SparseTensor([], [], (3, 4, 5)):
        assert not tk.cp(x, 2, loss).model.weights.any()
    x, nothing = np.ones((3, 4)), tk.CPModel([0.0], [np.ones((3, 1)), np.ones((4, 1))])
    x[0, 0] = x[1, 1] = x[2, 2] = x[0, 3] = 0
    assert tk.cp(x, 1, loss, init=nothing, rng=0).model.weights > 1


def test_extreme_scales_are_refused():
    with pytest.raises(ValueError, match="Rescale x"):
        tk.cp(np.full((2, 2), 1e200), 1, "poisson")
