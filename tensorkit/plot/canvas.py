"""Figures, axes and text in one look, which leaves Matplotlib's global style alone."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from tensorkit._extras import is_instance, require
from tensorkit._types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
    from matplotlib.figure import Figure as Figure
else:
    Axes = Figure = Any

BLUE, ORANGE, GREY, PALE = "#2a6fb0", "#d9622b", "#666c73", "#c9ced4"
# For users' text, in which dollar signs and backslashes mean themselves.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
SMALL, NORMAL = 8, 10


def canvas(figure: Figure | None, width: float, height: float) -> Figure:
    """An empty figure of this size in inches."""
    if figure is None:
        figure = require("matplotlib.pyplot", "plot").figure(figsize=(width, height))
        figure._repr_mimebundle_ = partial(_leave_pyplot, figure)
    elif not is_instance(figure, "matplotlib.figure", "Figure") or figure.axes:
        raise TypeError(f"figure must be an empty Matplotlib Figure, but is {figure!r}.")
    figure.set_size_inches(width, height)
    figure.set_layout_engine("constrained", w_pad=0.07, h_pad=0.06)
    return figure


def _leave_pyplot(figure: Figure, **_: Any) -> None:
    """A notebook calls this as it shows a cell's value, which pyplot would then show again."""
    pyplot = require("matplotlib.pyplot", "plot")
    if "inline" in pyplot.get_backend():
        pyplot.close(figure)


def panel(figure: Figure, *place: Any, x: str = "", y: str = "") -> Axes:
    """New axes at a place that `add_subplot` takes, with these axis titles."""
    axes = figure.add_subplot(*place)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(PALE)
    axes.tick_params(which="both", color=PALE, labelcolor=GREY, labelsize=SMALL)
    axes.set_xlabel(x, size=NORMAL - 1)
    axes.set_ylabel(y, size=NORMAL - 1)
    return axes


def heading(axes: Axes, text: str) -> None:
    axes.set_title(text, size=NORMAL, weight="bold", **PLAIN)


def footnote(figure: Figure, text: str) -> None:
    if text:
        figure.supxlabel(text, size=NORMAL - 1, color=GREY, **PLAIN)


def whole_ticks(axis: Any, most: int = 8) -> None:
    ticker = require("matplotlib.ticker", "plot")
    axis.set_major_locator(
        ticker.MaxNLocator(most, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])
    )


def error_scale(axes: Axes, errors: Array) -> None:
    """Logarithmic, where that shows more."""
    positive = errors[errors > 0]
    if len(positive) and positive.max() > 20 * positive.min():
        axes.set_yscale("log")
        if positive.max() < 1000 * positive.min():
            axes.locator_params(axis="y", subs=(1, 2, 5))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.tick_params(axis="y", which="minor", labelleft=False)
    else:
        axes.ticklabel_format(axis="y", useOffset=False)
        # Rounding in a flat curve should not look like progress.
        low, high = axes.get_ylim()
        axes.set_ylim(min(low, 0.99 * high), max(high, 1.01 * low))
    level_lines(axes)


def level_lines(axes: Axes) -> None:
    axes.grid(axis="y", color=PALE, alpha=0.4, linewidth=0.6)


def shortened(label: Any, most: int = 22) -> str:
    """A label on one line. Both ends stay, since either may tell it from its neighbours."""
    if isinstance(label, np.datetime64):
        label = np.datetime_as_string(label, "auto")
    text = "".join(letter if letter.isprintable() else " " for letter in str(label))
    return text if len(text) <= most else f"{text[: most - most // 3 - 1]}…{text[-(most // 3) :]}"
