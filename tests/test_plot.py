"""What is drawn, against the numbers."""

import io
import pickle
import re
import subprocess
import sys
from base64 import b64decode
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pytest
import xarray as xr
from matplotlib import pyplot

import tensorkit as tk
import tensorkit.matlab as ttb
from tensorkit import plot
from tests.helpers import ROOT

RNG = np.random.default_rng(0)
FACTORS = [RNG.random((size, 2)) for size in (30, 12, 4)]
X = tk.CPModel([3.0, 2.0], FACTORS).to_dense() + 0.01 * RNG.normal(size=(30, 12, 4))
X[7] += 0.5 * RNG.normal(size=(12, 4))
HOLES = np.where(RNG.random(X.shape) < 0.8, X, np.nan)
AWKWARD = ["$\\nope{$", "_hidden", "<script>&", "東京\0हिंदी"]


@pytest.fixture(autouse=True)
def headless():
    pyplot.switch_backend("agg")
    before = dict(mpl.rcParams)
    yield
    pyplot.close("all")
    assert dict(mpl.rcParams) == before


def drawn(labels, column):
    """The panel of one column over these labels."""
    model = tk.CPModel(None, [np.reshape(column, (-1, 1)), [[1.0]]])
    figure = plot.components(model, labels=tk.Labels(["a", "b"], [labels, [0]]))
    figure.draw_without_rendering()
    return figure.axes[0]


def texts(artists):
    return [text.get_text() for text in artists]


def heights(axes):
    return [bar.get_height() for bar in axes.patches]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], []
        self.feed(html := path.read_text("utf-8"))
        self.headings = re.findall("<h2>(.*?)</h2>", html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text.append(data)

    def text_in_pictures(self):
        images = (b64decode(s.removeprefix("data:image/svg+xml;base64,")) for s in self.sources)
        return {text for image in images for text in ElementTree.fromstring(image).itertext()}


def test_importing_tensorkit_leaves_matplotlib_out():
    code = "import sys, tensorkit.plot; sys.exit('matplotlib' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


def test_cp_is_a_grid_of_components_by_modes():
    figure = plot.components(tk.CPModel([3.0, 2.0], FACTORS), names=["who", "when", "what"])
    grid = np.reshape(figure.axes, (2, 3))
    assert [axes.get_title() for axes in grid[0]] == ["who", "when", "what"]
    for r, row in enumerate(grid):
        assert row[0].get_ylabel() == f"component {r}\nweight {3 - r}"
        assert np.array_equal(row[0].lines[0].get_ydata(), FACTORS[0][:, r])
        assert np.array_equal(row[1].lines[0].get_ydata(), FACTORS[1][:, r])
        assert np.array_equal(heights(row[2]), FACTORS[2][:, r])


def test_the_matlab_face_gets_the_grid():
    _, grid = ttb.ktensor(FACTORS).viz(mode_titles=["a", "b", "c"], show_figure=False)
    assert grid.shape == (2, 3)


def test_tucker_has_a_panel_for_each_column():
    result = tk.hosvd(X, (1, 3, 2))
    figure = plot.components(result)
    assert len(figure.axes) == 6
    assert np.array_equal(figure.axes[-1].lines[0].get_ydata(), result.model.factors[1][:, 2])


def test_rating_models_show_their_biases_first():
    result = tk.pmf(HOLES, 2, rng=0, tol=0, max_iter=5)
    grid = np.reshape(plot.components(result).axes, (3, 3))
    assert np.array_equal(heights(grid[0, 2]), result.model.biases[2])
    assert np.array_equal(heights(grid[2, 2]), result.model.factors[2][:, 1])


def test_what_is_left_out_is_said():
    figure = plot.components(tk.CPModel(None, [[[3 + 4j, 1]], [[1, 1]]]), n=1)
    assert heights(figure.axes[0]) == [5]
    assert figure.get_supxlabel() == "The first 1 of 2 components. Magnitudes of complex entries."


@pytest.mark.parametrize("dtype", [int, float, "M8[D]", "M8[M]", "M8[s]", "M8[ns]"])
def test_numbers_and_dates_give_a_line_in_their_order(dtype):
    labels = (np.array([40, 10, 30, 20]) * (10**9 if dtype == "M8[ns]" else 1)).astype(dtype)
    line = drawn(labels, [4.0, 1, 3, 2]).lines[0]
    assert np.array_equal(line.get_xdata(), np.sort(labels))
    assert line.get_ydata().tolist() == [1, 2, 3, 4]


def test_durations_come_in_a_readable_unit():
    axes = drawn(np.array([0, 60, 120, 240], "m8[m]"), np.ones(4))
    assert axes.get_title() == "a (hours)"
    assert axes.lines[0].get_xdata().tolist() == [0, 1, 2, 4]


@pytest.mark.parametrize("labels", [["x"], [True, False], [1, 2, np.nan, 4], AWKWARD[:3]])
def test_a_few_names_give_bars(labels):
    axes = drawn(labels, column := np.arange(len(labels)) - 1.0)
    assert heights(axes) == column.tolist()
    assert texts(axes.get_xticklabels()) == np.array(labels).astype(str).tolist()


@pytest.mark.parametrize("size", [3, 12, 20, 50])
def test_long_names_leave_room_for_the_bars(size):
    axes = drawn([f"{'W' * 60}{i}" for i in range(size)], np.ones(size))
    assert min(axes.bbox.size / axes.figure.dpi) > 0.3


def test_the_last_date_there_is_can_be_drawn():
    drawn(np.array(["2000", "2001", "2002", "9999-12-31"], "M8[D]"), np.ones(4))


def test_many_names_give_the_largest_entries():
    column = np.arange(100.0) * (-1) ** np.arange(100)
    axes = drawn([f"${i}^$" for i in range(100)], column)
    assert [bar.get_width() for bar in axes.patches] == [-99, 98, -97, 96, -95, 94]
    assert texts(axes.get_yticklabels()) == [f"${i}^$" for i in range(99, 93, -1)]


def test_repeated_names_give_groups_with_their_medians():
    axes = drawn(["ill", "well"] * 15, np.arange(30.0))
    assert texts(axes.get_xticklabels()) == ["ill", "well"]
    assert axes.lines[1].get_ydata().tolist() == list(range(1, 30, 2))
    assert [lines.get_segments()[0][0, 1] for lines in axes.collections] == [14, 15]


def test_a_long_mode_is_thinned_but_keeps_its_spikes():
    column = np.random.default_rng(0).random(1_000_003)
    column[[123_457, -1]] = -5, 7
    places, values = drawn(np.arange(len(column)), column).lines[0].get_data()
    assert len(places) <= 2000
    assert np.array_equal(values, column[places])
    assert {123_457, 1_000_002} <= set(places)


@pytest.mark.parametrize("ranks", [(1, 1), (3, 2), (2, 3, 4), (2, 2, 3, 3)])
def test_core_shows_its_strongest_slices(ranks):
    core = np.random.default_rng(0).normal(size=ranks)
    figure = plot.core(tk.TuckerModel(core, [np.eye(rank) for rank in ranks]))
    slices = [core[:, :, *index] for index in np.ndindex(ranks[2:])]
    least = sorted(np.abs(part).max() for part in slices)[-6:][0]
    strongest = [part for part in slices if np.abs(part).max() >= least]
    images = [axes.images[0].get_array() for axes in figure.axes[:-1]]
    assert np.allclose(np.multiply(images, np.abs(core).max()), strongest)


def test_convergence_draws_each_history_under_its_name():
    runs = {name: tk.cp_als(X, 2, tol=0, max_iter=3 + i) for i, name in enumerate(AWKWARD[:2])}
    figure = plot.convergence(runs)
    figure.draw_without_rendering()
    axes = figure.axes[0]
    for line, text, (name, run) in zip(
        axes.lines, axes.get_legend().texts, runs.items(), strict=True
    ):
        assert line.get_xydata().tolist() == [[i, e] for i, e in enumerate(run.history, 1)]
        assert text.get_text().startswith(name)
    line = plot.convergence(run, against="seconds").axes[0].lines[0]
    assert np.array_equal(line.get_xdata(), run.history.seconds)


def test_rank_evidence_draws_the_table_and_marks_the_choice():
    selection = tk.select_rank(X, [1, 2, 3], rng=0)
    errors, consistency, stability = plot.rank_evidence(selection).axes
    assert np.array_equal(errors.lines[0].get_ydata(), selection.relative_error)
    assert np.array_equal(errors.lines[1].get_ydata(), selection.held_out_error)
    assert np.array_equal(consistency.lines[0].get_ydata(), selection.core_consistency.clip(0))
    assert np.array_equal(stability.lines[0].get_ydata(), selection.stability)
    assert errors.lines[-1].get_xdata()[0] == selection.rank


def test_outliers_are_set_apart_and_named():
    found = tk.slice_diagnostics(X, tk.cp(X, 2, rng=0))
    axes = plot.outliers(found).axes[0]
    usual, unusual, upright, level = axes.lines
    assert np.array_equal(unusual.get_xdata(), found.leverage[found.outliers])
    assert np.array_equal(usual.get_ydata(), np.delete(found.residual, found.outliers))
    assert upright.get_xdata()[0] == found.leverage_limit
    assert level.get_ydata()[0] == found.residual_limit
    assert texts(axes.texts)[0] == "7"


@pytest.mark.parametrize(("backend", "left_open"), [("agg", 1), ("inline", 0)])
def test_a_notebook_shows_a_figure_once(monkeypatch, backend, left_open):
    figure = plot.components(tk.CPModel(None, FACTORS), n=1)
    monkeypatch.setattr(pyplot, "get_backend", lambda: backend)
    assert pyplot.get_fignums() == [figure.number]
    assert figure._repr_mimebundle_(include=None, exclude=None) is None
    assert len(pyplot.get_fignums()) == left_open
    pickle.loads(pickle.dumps(figure)).savefig(io.BytesIO())


MATRIX, BRIEFLY = HOLES[:, :, 0], {"tol": 0, "max_iter": 3, "rng": 0}
REPORTS = {
    "cp": (X, lambda x: tk.cp(x, 1, rng=0), "Components Outliers"),
    "holes": (HOLES, lambda x: tk.cp_als(x, 1, **BRIEFLY), "Components Outliers"),
    "sparse": (tk.SparseTensor.from_dense(X), lambda x: tk.hosvd(x, 1), "Components Core Outliers"),
    "zeros": (0 * X, lambda x: tk.hooi(x, 1), "Components Core Outliers"),
    "complex": (X * 1j, lambda x: tk.hosvd(x, 1), "Components Core"),
    "svd": (X[0], lambda x: tk.svd(x, 1), "Components Outliers"),
    "complete": (HOLES[:6, :5], lambda x: tk.complete(x, rng=0), ""),
    "pmf": (MATRIX, lambda x: tk.pmf(x, 1, "gibbs", **BRIEFLY), "Components Outliers"),
    "grouplens": (MATRIX, tk.grouplens, ""),
}


@pytest.mark.parametrize(("x", "fit", "sections"), REPORTS.values(), ids=REPORTS)
def test_a_report_shows_what_applies_to_each_solver(tmp_path, x, fit, sections):
    plot.report(result := fit(x), path := tmp_path / "report.html", x=x)
    page = Page(path)
    assert [h for h in page.headings if h in ("Components", "Core", "Outliers")] == sections.split()
    assert ("Convergence" in page.headings) == (result.n_iter > 1)
    assert f"{result.relative_error:.4g}" in page.text
    assert not pyplot.get_fignums()


def test_a_report_stands_alone_and_keeps_labels_as_text(tmp_path):
    x = xr.DataArray(X, {AWKWARD[2]: AWKWARD}, [AWKWARD[0], AWKWARD[1], AWKWARD[2]])
    selection = tk.select_rank(x, [1, 2], rng=0)
    plot.report(selection.best, path := tmp_path / "a.html", x=x, selection=selection, mode=2)
    page = Page(path)
    assert not page.tags & {"script", "link", "iframe", "object"}
    assert all(source.startswith("data:") for source in page.sources)
    assert {*AWKWARD[:3], "東京 हिंदी"} <= page.text_in_pictures()
    assert {*AWKWARD[:3], f"{tk.core_consistency(x, selection.best):.4g} %"} <= set(page.text)


def test_core_consistency_is_left_out_under_another_loss(tmp_path):
    result = tk.cp(counts := np.round(np.abs(X)), 1, "poisson", **BRIEFLY)
    plot.report(result, path := tmp_path / "report.html", x=counts)
    assert "core consistency" not in Page(path).text


def test_a_failed_report_leaves_the_old_one(tmp_path):
    (path := tmp_path / "report.html").write_text("old")
    with pytest.raises(ValueError, match="mode"):
        plot.report(tk.cp_als(X, 1), path, x=X, mode=5)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: plot.components(X), "ndarray has none"),
        (lambda fit: plot.components(fit, names="abc"), "one name for each of 3 modes"),
        (lambda fit: plot.components(fit, labels={}), "must be a tk.Labels"),
        (lambda fit: plot.components(fit, labels=tk.Labels("a", [[1]])), "labels has shape"),
        (lambda fit: plot.components(fit, n=0), "n must"),
        (lambda fit: plot.components(fit, figure="big"), "empty Matplotlib Figure"),
        (lambda fit: plot.core(fit), "CPModel has none"),
        (lambda fit: plot.convergence(fit.model), "what a solver returned"),
        (lambda fit: plot.convergence(np.ones(3)), "what a solver returned"),
        (lambda fit: plot.convergence(fit, against="time"), "seconds"),
        (lambda fit: plot.rank_evidence(fit), "select_rank"),
        (lambda fit: plot.outliers(fit), "slice_diagnostics"),
        (lambda fit: plot.report(fit.model, "unwritten.html"), "what a solver returned"),
        (lambda fit: plot.report(fit, "unwritten.html", x=X[1:]), "x has shape"),
    ],
)
def test_bad_input_is_named_and_leaves_no_figure(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(tk.cp_als(X, 1))
    assert not pyplot.get_fignums()
