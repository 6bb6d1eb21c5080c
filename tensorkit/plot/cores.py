"""A Tucker core, slice by slice."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorkit._checks import as_integer
from tensorkit._extras import require
from tensorkit._types import Array
from tensorkit.models import TuckerModel
from tensorkit.plot.canvas import (
    GREY,
    NORMAL,
    PLAIN,
    SMALL,
    Axes,
    Figure,
    canvas,
    footnote,
    heading,
    panel,
    whole_ticks,
)
from tensorkit.plot.factors import mode_names, model_and_labels

_ACROSS, _MOST_NUMBERS = 3, 6


def core(
    result: Any, *, names: Sequence[str] | None = None, n: int = 6, figure: Figure | None = None
) -> Figure:
    """Draw a Tucker core as heat maps of its first two modes, as a part of its largest entry.

    The colours are logarithmic down to a hundredth, since one entry usually dwarfs the others.

    Parameters
    ----------
    result : Decomposition or TuckerModel
    names : one str for each mode, optional
    n : int
        The most slices to draw. Those with the largest entries are chosen.
    figure : an empty Matplotlib Figure, optional
    """
    model, labels = model_and_labels(result)
    if not isinstance(model, TuckerModel):
        raise TypeError(
            f"core draws a Tucker core, and a {type(model).__name__} has none. Pass the result of "
            "a solver such as hosvd or hooi, or its model."
        )
    names, n = mode_names(names, labels, model.ndim), as_integer(n, "n")
    is_complex = model.dtype.kind == "c"
    slices = (np.abs(model.core) if is_complex else model.core).reshape(*model.ranks[:2], -1)
    peaks = np.abs(slices).max(axis=(0, 1))
    chosen = np.sort(np.argsort(-peaks, kind="stable")[:n])

    down = math.ceil(len(chosen) / _ACROSS)
    across = math.ceil(len(chosen) / down)
    figure = canvas(figure, max(1.1 + 2.7 * across, 5), 0.4 + 2.6 * down)
    for place, index in enumerate(chosen, 1):
        axes = panel(figure, down, across, place)
        image = _heat_map(axes, slices[:, :, index] / (peaks.max() or 1))
        axes.set_ylabel(f"{names[0]} component", size=NORMAL - 1, **PLAIN)
        axes.set_xlabel(f"{names[1]} component", size=NORMAL - 1, **PLAIN)
        rest = np.unravel_index(index, model.ranks[2:])
        heading(axes, "\n".join(map("{} component {}".format, names[2:], rest, strict=False)))
    bar = figure.colorbar(
        image, ax=figure.axes, ticks=[-1, -0.1, 0, 0.1, 1], format="{x:g}", aspect=20 * down
    )
    bar.outline.set_visible(False)
    bar.ax.tick_params(which="both", length=0, labelsize=SMALL, labelcolor=GREY)
    bar.set_label(
        f"{'magnitude' if is_complex else 'entry'} / {peaks.max() or 1:.3g}", size=NORMAL - 1
    )
    footnote(figure, f"The {n} strongest of {len(peaks):,} slices." * (n < len(peaks)))
    return figure


def _heat_map(axes: Axes, parts: Array) -> Any:
    scale = require("matplotlib.colors", "plot").AsinhNorm(0.02, vmin=-1, vmax=1)
    image = axes.imshow(
        parts, "RdBu", scale, aspect="auto", interpolation="nearest", origin="upper"
    )
    axes.spines[:].set_visible(False)
    whole_ticks(axes.xaxis)
    whole_ticks(axes.yaxis)
    if max(parts.shape) <= _MOST_NUMBERS:
        for (row, column), part in np.ndenumerate(parts):
            text, colour = (
                f"{part:z.2f}".replace("-", "−"),
                "white" if abs(part) > 0.15 else "black",
            )
            axes.text(column, row, text, color=colour, size=SMALL - 1, ha="center", va="center")
    return image
