import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression

import tensorkit as tk
import tensorkit.matlab as ttb
from tests.helpers import assert_close, cp_dense, shared_file, tucker_dense, with_holes

RNG = np.random.default_rng(0)
PEAKS = [np.exp(-(((np.arange(n)[:, None] - [2, n - 3]) / 2) ** 2)) for n in (9, 10, 11)]
CLEAN = cp_dense([3, 2], PEAKS)
NOISY = CLEAN + 0.01 * RNG.standard_normal(CLEAN.shape)
HOLEY = np.where(RNG.random(CLEAN.shape) < 0.2, np.nan, NOISY)


def test_amino_acids():
    X = ttb.load(shared_file("amino.mat"))["X"]
    errors, consistencies, _, _ = ttb.pftest(2, X, 4)
    assert 100 * (1 - errors[:3, 0] / np.sum(X**2)) == pytest.approx(
        [64.39, 86.77, 99.937], abs=0.005
    )
    assert consistencies[2, 0] > 99.8 > 95 > consistencies[3].max()


@pytest.mark.parametrize("const", [[], [2, 2, 2], [0, 3, 3], [1, 0, 0], [5, 5, 5]])
@pytest.mark.parametrize("start", [0, 1, 2, 10])
def test_parafac(const, start):
    factors, _, error, consistency = ttb.parafac(HOLEY, 2, [0, start, 0, 0, np.nan], const)
    assert error == pytest.approx(np.nansum((HOLEY - ttb.nmodel(factors)) ** 2))
    assert ttb.ktensor(factors).score(ttb.ktensor(PEAKS, [3, 2]))[0] > 0.97
    assert consistency > 99
    assert np.linalg.norm(np.hstack([np.linalg.norm(f, axis=0) - 1 for f in factors[1:]])) < 1e-12
    assert all(f.min() >= 0 for f, code in zip(factors, const, strict=False) if code > 1)


def test_parafac_scores_new_samples_and_heeds_weights_and_l1():
    factors = ttb.parafac(CLEAN[:3], 2, [], [], [[], -2 * PEAKS[1], PEAKS[2]], [0, 1, 1])[0]
    assert_close(factors[0], PEAKS[0][:3] * [-1.5, -1], 1e-9)
    assert np.array_equal(factors[1], -2 * PEAKS[1])
    spoiled, quiet = CLEAN.copy(), [0, 0, 0, 0, np.nan]
    spoiled[2, 2, 2] += 2
    assert_close(
        ttb.nmodel(ttb.parafac(spoiled, 2, quiet, Weights=spoiled == CLEAN)[0]), CLEAN, 1e-4
    )
    assert_close(ttb.nmodel(ttb.parafac(spoiled, 2, quiet, [4, 4, 4])[0]), CLEAN, 1e-3)


def test_corcond_is_a_least_squares_core():
    factors = [RNG.random((n, 2)) for n in CLEAN.shape]
    value, core, _, target = ttb.corcond(HOLEY, factors)
    sizes = np.prod([np.linalg.norm(f, axis=0) for f in factors], axis=0) ** (1 / 3)
    a, b, c = (f / np.linalg.norm(f, axis=0) * sizes for f in factors)
    known = ~np.isnan(HOLEY.ravel())
    expected = np.linalg.lstsq(np.kron(np.kron(a, b), c)[known], HOLEY.ravel()[known])[0]
    assert_close(core.ravel(), expected, 1e-7)
    assert value == pytest.approx(100 * (1 - np.sum((core - target) ** 2) / np.sum(core**2)))


def test_direct_methods_are_exact_without_noise():
    *factors, error = ttb.dtld(CLEAN, 2)
    assert_close(ttb.nmodel(factors), CLEAN, 1e-9)
    assert error < 1e-15
    A, B, C = ttb.gram(CLEAN[..., 4], CLEAN[..., 6], 2)
    assert_close(A * C[1] @ B.T, CLEAN[..., 6], 1e-9)


@pytest.mark.parametrize("codes", [[], [1, 1, 1], [0, 2, 4]])
@pytest.mark.parametrize("ranks", [[2, 2, 2], [-1, 2, 2]])
def test_tucker(codes, ranks):
    factors, core, explained, model = ttb.tucker(HOLEY, ranks, [0, 0, 0, 0, np.nan], codes)
    assert_close(tucker_dense(core, factors), model)
    assert explained == pytest.approx(
        100 * (1 - np.nansum((HOLEY - model) ** 2) / np.nansum(HOLEY**2))
    )
    assert np.nansum((HOLEY - model) ** 2) < np.nansum((HOLEY - CLEAN) ** 2) * 1.01
    assert all(f.min() >= 0 for f, code in zip(factors, codes, strict=False) if code in (1, 4))


def test_a_diagonal_core_is_parafac_and_tucktest_skips_senseless_ranks():
    pattern = ttb.tendiag([1, 1], (2, 2, 2)).data
    _, core, explained, _ = ttb.tucker(NOISY, 2, [0, 0, 0, 0, np.nan], [2, 2, 2], pattern)
    assert not core[pattern == 0].any()
    assert explained == pytest.approx(100 * (1 - tk.cp(NOISY, 2).relative_error ** 2), abs=1e-4)
    fits, ranks = ttb.tucktest(NOISY, 2)
    assert ranks.tolist() == [[1, 1, 1], [1, 2, 2], [2, 1, 2], [2, 2, 1], [2, 2, 2]]
    assert fits.argmax() == 4


def test_nprocess_scales_then_centres_and_can_be_undone():
    new, means, reciprocals = ttb.nprocess(HOLEY, [1, 0, 0], [0, 1, 0])
    scaled = HOLEY / np.nanstd(HOLEY, axis=(0, 2), ddof=1, keepdims=True)
    np.testing.assert_allclose(new, scaled - np.nanmean(scaled, axis=0), atol=1e-12)
    assert_close(means[0], np.nanmean(scaled, axis=0).ravel("F"))
    np.testing.assert_allclose(
        ttb.nprocess(HOLEY[:2], [1, 0, 0], [0, 1, 0], means, reciprocals)[0], new[:2]
    )
    np.testing.assert_allclose(
        ttb.nprocess(new, [1, 0, 0], [0, 1, 0], means, reciprocals, -1)[0], HOLEY, atol=1e-12
    )


def test_npls_of_a_matrix_is_ordinary_pls():
    x, y = (a - a.mean(axis=0) for a in (RNG.random((20, 6)), RNG.random(20)))
    predicted = ttb.npls(x, y, 3)[4]
    assert_close(predicted[:, 2], PLSRegression(3, scale=False).fit(x, y).predict(x), 1e-9)


@pytest.mark.parametrize("known", [1, 0.9])
def test_npls_predicts_new_samples(known):
    rng = np.random.default_rng(0)
    amounts = rng.random((80, 2))
    x, y = (
        with_holes(rng, cp_dense([3, 2], [amounts, *PEAKS[1:]]), known),
        amounts @ [[1, 2], [-1, 0.5]],
    )
    *model, predicted, ssx, ssy, coefficients = ttb.npls(x[::2], y[::2], 2)
    assert min(ssx[2, 1], ssy[2, 1]) > 95
    assert_close(ttb.npred(x[::2], 2, *model)[0], predicted[..., 1])
    assert_close(ttb.npred(x[1::2], 2, *model)[0], y[1::2], 0.2)
    assert_close(ttb.nshape(NOISY) @ coefficients[1], ttb.npred(NOISY, 2, *model)[0])


def test_zero_stands_for_an_array_that_is_left_out():
    assert ttb.parafac(NOISY, 2, 0, 0, 0, 0, 0)[2] == pytest.approx(ttb.parafac(NOISY, 2)[2])
    assert ttb.tucker(NOISY, 2, 0, 0, 0, 0, 0)[2] == pytest.approx(ttb.tucker(NOISY, 2)[2])


def test_tucker_reads_an_unfolded_core_by_columns():
    pattern = np.zeros((2, 2, 2))
    pattern[0, 1, 0] = pattern[1, 0, 1] = 1
    core = ttb.tucker(NOISY, 2, [], [], ttb.nshape(pattern, 0))[1]
    assert np.array_equal(core != 0, pattern)


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda: ttb.tucker(NOISY, 2, [], [], 1), "ConstrG"),
        (lambda: ttb.tucker(NOISY, 2, G=np.ones((2, 2, 2))), "Factors"),
        (lambda: ttb.tucker(NOISY, 2, [0, 10]), "Options"),
        (lambda: ttb.nprocess(NOISY, [1, 0, 0], 0, reverse=2), "reverse"),
    ],
)
def test_arguments_with_no_effect_are_refused(call, named):
    with pytest.raises(ValueError, match=named):
        call()
