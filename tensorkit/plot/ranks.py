"""The evidence for a choice of rank."""

import textwrap

import numpy as np

from tensorkit._types import Array
from tensorkit.diagnostics import RankSelection
from tensorkit.plot.canvas import (
    BLUE,
    GREY,
    NORMAL,
    ORANGE,
    SMALL,
    Axes,
    Figure,
    canvas,
    error_scale,
    footnote,
    heading,
    level_lines,
    panel,
    whole_ticks,
)


def rank_evidence(selection: RankSelection, *, figure: Figure | None = None) -> Figure:
    """Draw the errors, core consistency and stability from `select_rank`, and mark its choice."""
    if not isinstance(selection, RankSelection):
        raise TypeError(
            f"selection must be what select_rank returned, but is a {type(selection).__name__}."
        )
    measures = {
        "core consistency (%)": (selection.core_consistency, 100),
        "stability over starts": (selection.stability, 1),
    }
    measures = {title: pair for title, pair in measures.items() if not np.isnan(pair[0]).all()}
    figure = canvas(figure, max(3.1 * (1 + len(measures)), 5), 3.2)
    panels = [
        panel(figure, 1, 1 + len(measures), 1 + i, x="rank") for i in range(1 + len(measures))
    ]
    _draw_errors(panels[0], selection)
    for axes, (title, (values, best)) in zip(panels[1:], measures.items(), strict=True):
        heading(axes, title)
        _draw_score(axes, selection.ranks, values, best)
    for axes in panels:
        axes.axvline(selection.rank, color=ORANGE, lw=14, alpha=0.18, zorder=0)
        axes.set_xlim(selection.ranks.min() - 0.5, selection.ranks.max() + 0.5)
        whole_ticks(axes.xaxis)
    footnote(figure, textwrap.fill(selection.reason, int(14 * figure.get_figwidth())))
    return figure


def _draw_errors(axes: Axes, selection: RankSelection) -> None:
    heading(axes, "relative error")
    axes.plot(selection.ranks, selection.relative_error, "o--", color=GREY, ms=4, label="fitted")
    axes.plot(selection.ranks, selection.held_out_error, "o-", color=BLUE, ms=4, label="held out")
    error_scale(axes, np.concatenate([selection.relative_error, selection.held_out_error]))
    axes.legend(frameon=False, fontsize=NORMAL - 1)


def _draw_score(axes: Axes, ranks: Array, values: Array, best: float) -> None:
    """Core consistency can be minus millions, which would flatten all that matters."""
    axes.plot(ranks, np.maximum(values, 0), "o-", color=BLUE, ms=4)
    for rank in ranks[values < 0]:
        axes.annotate(
            "< 0",
            (rank, 0),
            (0, -11),
            textcoords="offset points",
            ha="center",
            size=SMALL - 1,
            color=GREY,
        )
    level_lines(axes)
    axes.set_ylim(-0.11 * best, 1.05 * best)
