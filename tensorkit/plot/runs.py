"""How the error fell during a run."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from tensorkit._checks import as_choice
from tensorkit.fit import Decomposition
from tensorkit.plot.canvas import (
    BLUE,
    GREY,
    NORMAL,
    ORANGE,
    PLAIN,
    Figure,
    canvas,
    error_scale,
    panel,
    shortened,
    whole_ticks,
)

_COLOURS = [BLUE, ORANGE, "#3a9970", "#8e5bb5", "#c9a227", GREY]


def convergence(
    result: Decomposition[Any] | Mapping[Any, Decomposition[Any]],
    *,
    against: Literal["iteration", "seconds"] = "iteration",
    figure: Figure | None = None,
) -> Figure:
    """Draw the relative error after each iteration.

    Parameters
    ----------
    result : Decomposition, or a dict of them by name, to compare runs
    against : "iteration" or "seconds"
    figure : an empty Matplotlib Figure, optional
    """
    as_choice(against, "against", ("iteration", "seconds"))
    runs = {result.method: result} if isinstance(result, Decomposition) else result
    if not isinstance(runs, Mapping) or set(map(type, runs.values())) != {Decomposition}:
        raise TypeError(
            "result must be what a solver returned, or a dict of one or more such results, but is "
            f"a {type(result).__name__}."
        )
    figure = canvas(figure, 6.4, 3.4)
    axes = panel(figure, x=against, y="relative error")
    axes.set_prop_cycle(color=_COLOURS)
    for run in runs.values():
        steps = run.history.seconds if against == "seconds" else np.arange(1, run.n_iter + 1)
        axes.plot(steps, run.history, "o-", ms=3.5, markevery=1 if run.n_iter <= 40 else [-1])
    error_scale(axes, np.concatenate([run.history for run in runs.values()]))
    if against == "iteration":
        whole_ticks(axes.xaxis)
    # The names come afterwards, or a leading underscore would hide one.
    legend = axes.legend(axes.lines, ["run"] * len(runs), frameon=False, fontsize=NORMAL - 1)
    for text, (name, run) in zip(legend.get_texts(), runs.items(), strict=True):
        text.set(text=f"{shortened(name, 30)}: {run.relative_error:.4g}, {run.status}", **PLAIN)
    return figure
