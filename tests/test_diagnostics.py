import numpy as np
import pandas as pd
import pytest
import scipy.optimize
import xarray
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import tensorkit as tk
from tensorkit.estimators import CP, NPLS, Tucker
from tests.helpers import shared_file


def planted(shape=(14, 12, 10), rank=3, noise=0.05, seed=0):
    rng = np.random.default_rng(seed)
    x = tk.CPModel(None, [rng.random((size, rank)) ** 2 for size in shape]).to_dense()
    return x + noise * x.std() * rng.standard_normal(shape)


def with_holes(x, share=0.3):
    return np.where(np.random.default_rng(1).random(x.shape) < share, np.nan, x)


def test_the_amino_acids_have_three_components():
    amino = np.load(shared_file("amino.npz"))
    selection = tk.select_rank(amino["X"], range(1, 7), rng=0)
    assert selection.rank == 3
    assert selection.core_consistency[2] == pytest.approx(99.86, abs=0.02)
    assert selection.core_consistency[3] < 0
    correlations = np.corrcoef(selection.best.model.factors[0].T, amino["concentrations"].T)
    assert correlations[:3, 3:].max(axis=1).min() > 0.998


@pytest.mark.parametrize(
    "x",
    [
        planted(),
        planted(noise=0),
        planted() * 1e-200,
        planted((40, 30)),
        with_holes(planted()),
        tk.ObservedTensor.from_dense(with_holes(planted().astype(np.float32))),
    ],
)
def test_the_planted_rank_is_found(x):
    selection = tk.select_rank(x, 5, rng=0)
    assert selection.rank == selection.best.model.rank == 3
    assert "chosen" in repr(selection).splitlines()[3]


def test_a_large_sparse_tensor_has_as_many_components_as_blocks():
    rng = np.random.default_rng(0)
    cells = np.concatenate([rng.integers(0, 12, (1500, 3)) + 100 * block for block in range(3)])
    assert tk.select_rank(tk.SparseTensor(cells, np.ones(4500), (5000,) * 3), 5, rng=0).rank == 3


@pytest.mark.parametrize("solver", [tk.cp, tk.hooi])
@pytest.mark.parametrize(
    "form", [np.asarray, tk.SparseTensor.from_dense, tk.ObservedTensor.from_dense]
)
def test_slice_figures_match_their_definitions(solver, form):
    x = planted()
    x = with_holes(x) if form == tk.ObservedTensor.from_dense else x * (x > 0.1)
    result = solver(x, 2, tol=1e-4)
    found, factor = tk.slice_diagnostics(form(x), result, 1), result.model.factors[1]
    np.testing.assert_allclose(found.leverage, np.diag(factor @ np.linalg.pinv(factor)))
    np.testing.assert_allclose(found.residual**2, np.nanmean((x - result.to_dense()) ** 2, (0, 2)))


def test_both_kinds_of_outlier_are_found():
    x = planted((40, 12, 10))
    x[3] += 0.05 * np.random.default_rng(2).standard_normal(x[3].shape)
    x[9] *= 12
    assert set(tk.slice_diagnostics(x, tk.cp(x, 3)).outliers) == {3, 9}


@pytest.mark.parametrize(
    "options",
    [{}, {"nonnegative": True}, {"loss": "poisson"}, {"constraints": tk.constraints.Ridge(0.3)}],
)
@pytest.mark.parametrize("mode", [0, -1])
@pytest.mark.parametrize("share", [0, 0.2])
def test_the_training_samples_get_their_own_scores(options, mode, share):
    x = with_holes(np.round(20 * np.abs(planted())), share)
    result = tk.cp(x, 3, tol=1e-13, rng=0, **options)
    own = result.model.factors[mode] * result.model.weights
    np.testing.assert_allclose(tk.project(result, x, mode), own, atol=1e-4 * own.max())


@pytest.mark.parametrize(
    "x", [planted(), planted() * 1e200, with_holes(planted()), planted() * (1 + 2j)]
)
def test_tucker_samples_get_their_own_rows(x):
    result = tk.hooi(x, 3, tol=1e-14)
    np.testing.assert_allclose(tk.project(result, x), result.model.factors[0], atol=1e-5)


def test_new_samples_get_least_squares_scores():
    result, new = tk.cp(planted(), 3, nonnegative=True), planted((4, 12, 10), seed=5) - 0.1
    design, rows = tk.khatri_rao(*result.model.factors[1:]), new.reshape(4, -1)
    bounded = [scipy.optimize.nnls(design, row)[0] for row in rows]
    np.testing.assert_allclose(tk.project(result, new), bounded, atol=1e-8)
    free = np.linalg.lstsq(design, rows.T)[0].T
    np.testing.assert_allclose(tk.project(result.model, tk.SparseTensor.from_dense(new)), free)
    with pytest.raises(ValueError, match=r"\(4, 10, 12\)"):
        tk.project(result, new.mT)


def test_new_samples_are_matched_by_label():
    x = xarray.DataArray(planted((5, 3, 4), 2), {"s": range(5), "a": [*"xyz"], "b": range(4)})
    result = tk.cp(x, 2)
    shuffled = x.isel(a=[2, 0, 1]).transpose("b", "s", "a")
    np.testing.assert_allclose(tk.project(result, shuffled, "s"), tk.project(result, x.data))


def test_labels_in_a_notebook_stay_text():
    x = tk.from_table(pd.DataFrame({"<b>": [1, 2], "c": [1, 2]}), ["<b>", "c"], absent="zero")
    result = tk.cp(x, 1)
    for page in (result._repr_html_(), tk.slice_diagnostics(x, result)._repr_html_()):
        assert "&lt;b&gt;" in page
        assert "<b>" not in page


@pytest.mark.filterwarnings("ignore::tensorkit.ConvergenceWarning")
@parametrize_with_checks([CP(1), Tucker(1), NPLS(2)])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("step", "name"), [(CP, "cp__rank"), (Tucker, "tucker__ranks")])
def test_a_grid_search_finds_the_component_that_tells_the_classes_apart(step, name):
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    scores = np.stack([5 * rng.standard_normal(60), y - 0.5], 1)
    x = tk.CPModel(None, [scores, *rng.standard_normal((2, 6, 2))]).to_dense()
    flat = x.reshape(60, -1) + 0.01 * rng.standard_normal((60, 36))
    steps = StandardScaler(with_std=False), step(sample_shape=(6, 6)), LogisticRegression()
    search = GridSearchCV(make_pipeline(*steps), {name: [1, 2]}, cv=3).fit(flat, y)
    assert (search.best_params_, search.best_score_) == ({name: 2}, 1)


def test_an_estimator_rebuilds_samples_on_the_scale_of_the_data():
    from tensorkit.estimators import CP

    x = np.exp(tk.outer([1, 2, 3], [1, 0.5], [1, 0.7]))
    estimator = CP(1, loss="poisson_log").fit(tk.ObservedTensor.from_dense(x))
    assert estimator.score(x) > 0.999
    with pytest.raises(ValueError, match="needs 1 columns"):
        estimator.inverse_transform(np.ones((3, 2)))
