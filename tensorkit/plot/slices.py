"""Which slices stand apart from the others."""

from collections.abc import Iterable
from itertools import islice

import numpy as np

from tensorkit._types import Array
from tensorkit.diagnostics import SliceDiagnostics
from tensorkit.plot.canvas import (
    BLUE,
    GREY,
    ORANGE,
    PLAIN,
    SMALL,
    Axes,
    Figure,
    canvas,
    heading,
    panel,
    shortened,
)

_MOST_NAMES, _MANY = 12, 2000
# About the room that a name takes, as a part of the axes' width and height.
_NAME_SIZE = (0.15, 0.045)


def outliers(diagnostics: SliceDiagnostics, *, figure: Figure | None = None) -> Figure:
    """Draw each slice's residual against its leverage, with the limits, and name the worst."""
    if not isinstance(diagnostics, SliceDiagnostics):
        raise TypeError(
            "diagnostics must be what slice_diagnostics returned, but is a "
            f"{type(diagnostics).__name__}."
        )
    points = np.column_stack([diagnostics.leverage, diagnostics.residual])
    worst, many = diagnostics.outliers, len(points) > _MANY
    figure = canvas(figure, 6.4, 4.2)
    axes = panel(figure, x="leverage: pull on the model", y="residual: root mean square")
    for group, colour in (np.delete(points, worst, axis=0), BLUE), (points[worst], ORANGE):
        axes.plot(
            *group.T, "o", color=colour, ms=2 if many else 5, mew=0, alpha=0.7, rasterized=many
        )
    axes.axvline(diagnostics.leverage_limit, color=GREY, lw=0.8, ls="--")
    axes.axhline(diagnostics.residual_limit, color=GREY, lw=0.8, ls="--")
    axes.update_datalim([(0, 0)])
    axes.autoscale()
    heading(
        axes, f"{shortened(diagnostics.name)}: {len(worst):,} of {len(points):,} beyond a limit"
    )
    candidates = worst if len(points) > _MOST_NAMES else [*worst, *range(len(points))]
    for position in _with_room(axes, points, candidates):
        side = 1 if points[position, 0] < 0.8 * axes.get_xlim()[1] else -1
        axes.annotate(
            shortened(diagnostics.labels[position]),
            points[position],
            (5 * side, 0),
            textcoords="offset points",
            ha="left" if side > 0 else "right",
            va="center",
            size=SMALL,
            **PLAIN,
        )
    return figure


def _with_room(axes: Axes, points: Array, candidates: Iterable[int]) -> list[int]:
    """The first few candidates whose names would not cover an earlier one's."""
    size = np.ptp([axes.get_xlim(), axes.get_ylim()], axis=1) * _NAME_SIZE
    named: list[int] = []
    for position in islice(candidates, _MOST_NAMES):
        if (np.abs(points[named] - points[position]) > size).any(axis=1).all():
            named.append(position)
    return named
