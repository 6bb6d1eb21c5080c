"""Using a fit: recommendations, similar items, new users and metrics."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import tensorkit as tk
from tests.helpers import assert_close, unfolding
from tests.test_ratings import FACTOR_FITS, FITS, ratings, rms

MATRIX_FITS = FITS | {
    "cp_als": tk.cp_als,
    "hooi": tk.hooi,
    "em_svd": tk.em_svd,
    "trace_norm": lambda x, rank: tk.trace_norm_completion(x, 2),
}


@pytest.mark.parametrize("fit", MATRIX_FITS.values(), ids=MATRIX_FITS)
def test_recommendations_are_the_best_unrated_items(fit):
    x, truth = ratings()
    x[1] = [np.nan] * 3 + list(truth[1, 3:])
    result = fit(x, 3)
    dense = result.to_dense()
    for row, mode in (0, 1), (1, 1), (5, 0):
        known, predictions = (array.take(row, 1 - mode) for array in (x, dense))
        expected = [j for j in np.argsort(-predictions) if np.isnan(known[j])][:10]
        items, scores = result.recommend(row, mode=mode)
        assert items.tolist() == expected
        assert_close(scores, predictions[expected])
    assert result.recommend(1, 1, exclude_known=False)[0] == dense[1].argmax()


@pytest.mark.parametrize("mode", range(3))
@pytest.mark.parametrize(
    "kind", [np.array, tk.ObservedTensor.from_dense, tk.SparseTensor.from_dense]
)
def test_recommending_in_a_tensor(mode, kind):
    x = ratings((20, 21, 22), known=0.07 if kind is not np.array else 0.5)[0]
    data = kind(np.nan_to_num(x) if kind == tk.SparseTensor.from_dense else x)
    result = tk.pmf(data, 2, rng=0)
    known, predictions = (np.moveaxis(array, mode, -1)[4, 7] for array in (x, result.to_dense()))
    expected = [j for j in np.argsort(-predictions) if np.isnan(known[j])]
    assert result.recommend((4, 7), 99, mode=mode)[0].tolist() == expected


@pytest.mark.parametrize("fit", [tk.cp_als, tk.hooi, tk.pmf])
def test_similar_slices_have_the_largest_cosines(fit):
    result = fit(ratings((9, 10, 11), known=1)[0] - 3, 2, tol=1e-3, rng=0)
    model = tk.CPModel(None, result.model.factors) if fit is tk.pmf else result.model
    slices = unfolding(model.to_dense(), 1)
    slices /= np.linalg.norm(slices, axis=1, keepdims=True)
    items, scores = result.similar(4, 3, mode=1)
    assert items.tolist() == np.argsort(-slices @ slices[4])[1:4].tolist()
    assert_close(scores, slices[items] @ slices[4], 1e-9)


@pytest.mark.parametrize("name", [*FACTOR_FITS, "cp_als", "hooi", "em_svd", "trace_norm"])
def test_folded_in_users_are_predicted_about_as_well_as_the_others(name):
    x, truth = ratings((200, 70))
    result = MATRIX_FITS[name](x[:150], 5)
    folded = result.fold_in(x[150:])
    assert rms(folded.to_dense() - truth[150:]) < 1.3 * rms(result.to_dense() - truth[:150])
    assert np.isnan(x[150, folded.recommend(0)[0]]).all()


@pytest.mark.parametrize("name", ["als", "variational"])
def test_folding_in_a_fitted_user_gives_the_same_predictions(name):
    x = ratings()[0]
    result = FITS[name](x, 3, tol=1e-13, max_iter=5000)
    assert_close(result.fold_in(x[:4]).to_dense(), result.to_dense()[:4], 1e-3)
    assert_close(result.fold_in(x[:, :4], mode=1).to_dense(), result.to_dense()[:, :4], 1e-5)


def labelled_fit():
    x = ratings((30, 20))[0]
    user, item = np.nonzero(~np.isnan(x))
    table = pd.DataFrame(
        {"user": 100 - user, "item": [f"i{j:02}" for j in item], "y": x[user, item]}
    )
    return table, tk.pmf(tk.from_table(table, ["user", "item"], "y", absent="missing"), 2, rng=0)


def test_labels_go_in_and_come_out():
    table, result = labelled_fit()
    items, scores = result.recommend(90, 50)
    assert set(items) == set(table.item) - set(table.item[table.user == 90])
    assert_close(result.predict(pd.DataFrame({"user": 90, "item": items})), scores)
    assert result.similar("i03", 2)[0][0] in set(table.item)
    own = table[table.user == 90].assign(user="new")
    folded = result.fold_in(tk.from_table(own, ["item", "user"], "y", absent="missing"))
    assert set(folded.recommend("new", 50)[0]) == set(items)
    assert_close(folded.predict(pd.DataFrame({"user": "new", "item": items})), scores, 0.02)
    part = tk.from_table(table[:9], ["item", "user"], "y", absent="missing")
    assert tk.metrics.rmse(result, part) == pytest.approx(
        rms(result.predict(table[:9]) - table.y[:9])
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: labelled_fit()[1].recommend(0), "'user' has no label 0"),
        (lambda: labelled_fit()[1].recommend("90"), "'user' has no label '90'"),
        (lambda: tk.pmf(ratings()[0]).recommend(90), "0 to 89"),
        (lambda: tk.pmf(ratings()[0]).recommend(-1), "at least 0"),
        (lambda: tk.pmf(ratings()[0]).recommend((1, 2)), "one slice in each"),
        (lambda: tk.pmf(ratings()[0]).fold_in(np.ones((1, 3))), "must have 2 modes and match"),
        (lambda: tk.svd(np.eye(3), 1).recommend(0), "exclude_known=False"),
    ],
)
def test_bad_questions_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_metrics_by_hand():
    """Both users are recommended items 4, 3, 2, 1, in that order."""
    result = tk.cp_als([[1, np.nan, np.nan, np.nan, np.nan]] * 2 + [[1, 2, 3, 4, 5]], 1, tol=1e-14)
    test = tk.ObservedTensor([[0, 3], [0, 1], [0, 4], [1, 4]], [5, 5, 1, 5], (3, 5))
    assert tk.metrics.rmse(result, test) == pytest.approx((26 / 4) ** 0.5)
    assert tk.metrics.mae(result, test) == pytest.approx(2)
    at_two = result, test, 2, 4
    assert tk.metrics.precision(*at_two) == pytest.approx(0.5)
    assert tk.metrics.recall(*at_two) == pytest.approx(0.75)
    second = 1 / np.log2(3)
    assert tk.metrics.ndcg(*at_two) == pytest.approx((second / (1 + second) + 1) / 2)
    assert tk.metrics.precision(result, test, 2) == pytest.approx(0.75)


@pytest.mark.parametrize("fit", [tk.pmf, lambda x: tk.trace_norm_completion(x, 1, biases=True)])
def test_opposite_and_unrated_items_are_not_similar(fit):
    x = ratings(noise=0.1, known=1)[0]
    x -= x.mean(axis=1, keepdims=True) - 3
    x[:, 1], x[:, 5] = 6 - x[:, 0], np.nan
    result = fit(x)
    items, scores = result.similar(0, 99)
    assert (items[-1], 5 in items, len(result.similar(5)[0])) == (1, False, 0)
    assert scores[-1] < -0.9


@pytest.mark.parametrize("labels", [pd.to_timedelta([0, 1], "D"), [(1, 2), (3, 4)], [b"ab", b"cd"]])
def test_any_label_can_be_asked_about(labels):
    table = pd.DataFrame({"user": [labels[0], labels[0], labels[1]], "item": [1, 2, 1]})
    result = tk.grouplens(tk.from_table(table, ["user", "item"], absent="missing"))
    assert result.recommend(labels[1])[0].tolist() == [2]


def test_data_that_cannot_be_matched_is_refused():
    table, labelled = labelled_fit()
    plain = tk.pmf(ratings((30, 20))[0], 2)
    with pytest.raises(TypeError, match="ambiguous"):
        plain.fold_in(scipy.sparse.csr_array(np.eye(1, 20)))
    with pytest.raises(ValueError, match="has labels"):
        tk.metrics.rmse(plain, tk.from_table(table, ["user", "item"], "y", absent="missing"))
    with pytest.raises(TypeError, match="solver returned"):
        tk.metrics.rmse(labelled.model, np.ones((30, 20)))
