"""A model's factors, as a grid of components by modes."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorkit._checks import as_integer, unwrapped
from tensorkit._types import Array
from tensorkit.fit import Decomposition
from tensorkit.models import CPModel, FactorModel, Model
from tensorkit.plot.canvas import NORMAL, Figure, canvas, footnote, heading, panel, shortened
from tensorkit.plot.columns import chart_for
from tensorkit.tensors import Labels

# Rows between repeats of the labels, so that one set is always on the screen.
_LABEL_EVERY = 6


def components(
    result: Any,
    *,
    names: Sequence[str] | None = None,
    labels: Labels | None = None,
    n: int = 30,
    figure: Figure | None = None,
) -> Figure:
    """Draw the factors, with a row for each component and a column for each mode.

    Numbers and dates as labels give lines, a few names give bars, and many give the largest
    entries. Names that repeat, such as the classes of samples, give dots with each one's median.

    Parameters
    ----------
    result : Decomposition, CPModel, TuckerModel or FactorModel
    names : one str for each mode, optional
    labels : Labels, optional
        In place of the result's own.
    n : int
        The most components to draw.
    figure : an empty Matplotlib Figure, optional
    """
    model, own_labels = model_and_labels(result)
    if not isinstance(model, Model | FactorModel):
        raise TypeError(
            f"components draws factors, and a {type(model).__name__} has none. Pass the result of "
            "a solver such as cp, hooi or pmf, or its model."
        )
    labels = own_labels if labels is None else _as_labels(labels, model)
    names, n = mode_names(names, labels, model.ndim), as_integer(n, "n")
    charts = [chart_for(labels[m] if labels else None, size) for m, size in enumerate(model.shape)]
    titles, factors = _rows(model, n)

    height = len(titles) * max(chart.height for chart in charts)
    height += math.ceil(len(titles) / _LABEL_EVERY) * max(chart.label_height for chart in charts)
    figure = canvas(figure, 0.5 + sum(chart.width for chart in charts), 0.7 + height)
    grid = figure.add_gridspec(len(titles), model.ndim)
    for row, title in enumerate(titles):
        present = [mode for mode, factor in enumerate(factors) if row < factor.shape[1]]
        for mode in present:
            axes, chart = panel(figure, grid[row, mode]), charts[mode]
            chart.draw(axes, factors[mode][:, row])
            ends_block = row + 1 == factors[mode].shape[1] or (row + 1) % _LABEL_EVERY == 0
            if chart.shares_labels and not ends_block:
                axes.tick_params(labelbottom=False)
            if row == 0:
                heading(axes, textwrap.fill(names[mode] + chart.remark, 30))
            if mode == present[0]:
                axes.set_ylabel(title, size=NORMAL - 1, labelpad=8)
    figure.align_ylabels()
    footnote(figure, _omissions(model, n))
    return figure


def model_and_labels(result: Any) -> tuple[Any, Labels | None]:
    if isinstance(result, Decomposition):
        return unwrapped(result.model), result.labels
    return unwrapped(result), None


def mode_names(names: Sequence[str] | None, labels: Labels | None, ndim: int) -> list[str]:
    if names is None:
        names = labels.names if labels else [f"mode {mode}" for mode in range(ndim)]
    if isinstance(names, str) or not np.iterable(names) or len(names) != ndim:
        raise ValueError(f"names must hold one name for each of {ndim} modes, but is {names!r}.")
    return [shortened(name) for name in names]


def _as_labels(labels: Any, model: Model | FactorModel) -> Labels:
    if not isinstance(labels, Labels):
        raise TypeError(f"labels must be a tk.Labels, but is a {type(labels).__name__}.")
    if labels.shape != model.shape:
        raise ValueError(f"labels has shape {labels.shape}, but the model has {model.shape}.")
    return labels


def _rows(model: Model | FactorModel, n: int) -> tuple[list[str], list[Array]]:
    """A title for each row of the grid, and each mode's real columns to draw in them."""
    factors = [factor[:, :n] for factor in model.factors]
    titles = [f"component {r}" for r in range(max(factor.shape[1] for factor in factors))]
    if isinstance(model, CPModel):
        weights = (float(f"{abs(w) if w.imag else w.real:.3g}") for w in model.weights[:n])
        titles = [f"{title}\nweight {w:,g}" for title, w in zip(titles, weights, strict=True)]
    if isinstance(model, FactorModel) and any(map(np.any, model.biases)):
        titles = ["bias", *titles]
        factors = list(map(np.column_stack, zip(model.biases, factors, strict=True)))
    return titles, [np.abs(f) if model.dtype.kind == "c" else f for f in factors]


def _omissions(model: Model | FactorModel, n: int) -> str:
    rank = max(factor.shape[1] for factor in model.factors)
    first = f"The first {n} of {rank} components. " * (n < rank)
    return (first + "Magnitudes of complex entries." * (model.dtype.kind == "c")).strip()
