"""SciPy's L-BFGS-B, on a table of factors."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorkit._types import Array
from tensorkit.fit import State
from tensorkit.solvers.gradient.objectives import Objective


def minimize(
    objective: Objective,
    start: Array,
    bounds: tuple[float, float],
    report: Callable[[Array, float], bool],
    **options: Any,
) -> Any:
    """SciPy's result. `report` is given each iteration's table and value, and says to go on."""
    from scipy import optimize

    def flat(point: Array) -> tuple[float, Array]:
        value, gradient = objective(point.reshape(start.shape))
        return value, gradient.reshape(-1)

    def callback(intermediate_result: Any) -> None:
        if not report(intermediate_result.x.reshape(start.shape).copy(), intermediate_result.fun):
            raise StopIteration

    limits = optimize.Bounds(*bounds) if np.isfinite(bounds).any() else None
    # A line search may try a step so long that the loss overflows.
    with np.errstate(all="ignore"):
        result = optimize.minimize(
            flat,
            start.reshape(-1),
            jac=True,
            method="L-BFGS-B",
            bounds=limits,
            callback=callback,
            options=options,
        )
    result.x = result.x.reshape(start.shape)
    return result


def minimize_within_run(
    objective: Objective,
    start: Array,
    lower: float,
    state: Callable[[Array, float, float], State[Any]],
    add: Callable[[State[Any]], bool],
) -> None:
    """With all stopping left to `fit.run`. `state` takes a table, its value and its distance."""
    previous, is_wanted = math.inf, True

    def report(table: Array, value: float) -> bool:
        nonlocal previous, is_wanted
        distance, previous = abs(previous - value) / (abs(value) or 1.0), value
        is_wanted = add(state(table, value, distance))
        return is_wanted

    endless = {"maxiter": 2**31 - 1, "maxfun": 2**31 - 1, "ftol": 0.0, "gtol": 0.0}
    result = minimize(objective, start, (lower, math.inf), report, **endless)
    while is_wanted:  # No step is a descent any more.
        report(result.x, result.fun)
