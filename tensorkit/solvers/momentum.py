"""Extrapolation for alternating updates (Ang, Cohen, Gillis and Hien, 2021)."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tensorkit._types import Array
from tensorkit.fit import State


class Momentum:
    """How far to carry on past each update. The first sweep, and one after a rise, are plain."""

    def __init__(self, enabled: bool) -> None:
        self.step = 0.0
        self._next, self._ceiling = (0.5, 1.0) if enabled else (0.0, 0.0)

    def push(self, factor: Array, previous: Array) -> Array:
        return factor + self.step * (factor - previous) if self.step else factor

    def speed_up(self) -> None:
        self.step = self._next
        self._next = min(1.05 * self._next, self._ceiling)
        self._ceiling = min(1.01 * self._ceiling, 1.0)

    def back_off(self) -> None:
        self.step, self._next, self._ceiling = 0.0, self.step / 1.5, self.step


class BestSweep[PointT]:
    """Keeps a sweep or, if extrapolating raised the score, the one before; and sets the pace."""

    point: PointT
    """What the solver needs in order to go back to it."""
    state: State[Any]

    def __init__(self, momentum: Momentum, progress: Callable[[float, float], float]) -> None:
        """`progress` is a change in the score, as `tol` judges it."""
        self._momentum, self._progress = momentum, progress
        self._score, self._last_change = math.inf, 0.0

    def accepts(self, state: State[Any], score: float, point: PointT) -> bool:
        change = self._progress(self._score, score)
        # One extrapolated sweep can land at the same height by chance; two do not.
        distance, self._last_change = max(change, self._last_change), change
        is_kept = score <= self._score or not self._momentum.step
        if is_kept:
            self._momentum.speed_up()
            self._score, self.point = score, point
        else:
            self._momentum.back_off()
        self.state = replace(state if is_kept else self.state, distance=distance)
        return is_kept
