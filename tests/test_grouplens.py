"""GroupLens against its formula, written out with pandas' correlations."""

import numpy as np
import pandas as pd
import pytest

import tensorkit as tk
from tests.helpers import assert_close, normal, with_holes


def by_the_formula(x, k, shrinkage):
    known, means = ~np.isnan(x), np.nanmean(x, axis=1)
    shared = known.astype(int) @ known.T
    weights = pd.DataFrame(x.T).corr().fillna(0).to_numpy() * shared / (shared + shrinkage + 1e-300)
    predictions = np.empty(x.shape)
    for i, j in np.ndindex(x.shape):
        raters = [u for u in np.flatnonzero(known[:, j]) if u != i and abs(weights[i, u]) > 1e-12]
        raters = sorted(raters, key=lambda u: -weights[i, u])[:k]
        rho = weights[i, raters]
        predictions[i, j] = means[i] + rho @ (x[raters, j] - means[raters]) / (abs(rho).sum() or 1)
    return predictions


@pytest.mark.parametrize(("k", "shrinkage"), [(None, 0), (10**12, 5), (1, 5), (7, 25)])
def test_real_ratings(k, shrinkage):
    rng = np.random.default_rng(0)
    x = with_holes(rng, normal(rng, (80, 50)), 0.5)
    assert_close(
        tk.grouplens(x, k=k, shrinkage=shrinkage).to_dense(), by_the_formula(x, k, shrinkage), 1e-9
    )
    by_item = tk.grouplens(x, "item", k, shrinkage=shrinkage)
    assert_close(by_item.to_dense().T, by_the_formula(x.T, k, shrinkage), 1e-9)


def test_undefined_correlations_count_as_zero():
    rng = np.random.default_rng(0)
    x = with_holes(rng, rng.integers(1, 6, (40, 30)).astype(float), 0.25)
    x[0], x[1] = x[0] * 0 + 4, [2] + [np.nan] * 29
    dense = tk.grouplens(x, k=None, shrinkage=0).to_dense()
    assert_close(dense, by_the_formula(x, None, 0), 1e-9)
    assert dense[:2] == pytest.approx(np.outer([4, 2], np.ones(30)))


def test_equal_correlations_do_not_enlarge_the_neighbourhood():
    x = [[1, 2, np.nan], [1, 2, 3], [1, 2, 6], [1, 2, 9]]
    assert tk.grouplens(x, k=2).predict([[0, 2]]) == pytest.approx(1.5 + (1 + 3) / 2)


@pytest.mark.parametrize("by", ["user", "item"])
def test_a_new_user_is_treated_as_any_other(by):
    rng = np.random.default_rng(0)
    x = with_holes(rng, normal(rng, (40, 30)), 0.5)
    folded = tk.grouplens(x[:-2], by).fold_in(x[-2:])
    assert_close(folded.to_dense(), tk.grouplens(x, by).to_dense()[-2:], 1e-9)


def test_similar_items_are_the_best_correlated():
    rng = np.random.default_rng(0)
    x = with_holes(rng, normal(rng, (40, 30)), 0.6)
    expected = pd.DataFrame(x).corr()[3].drop(3).nlargest(4)
    items, scores = tk.grouplens(x, shrinkage=0).similar(3, 4)
    assert items.tolist() == expected.index.tolist()
    assert_close(scores, expected)


def test_a_tensor_is_refused():
    with pytest.raises(ValueError, match="takes a matrix"):
        tk.grouplens(np.ones((2, 2, 2)))
