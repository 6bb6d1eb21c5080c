"""Relative errors: the cheap estimate while it will do, the residual itself when it will not."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorkit.data import Data, Estimate
from tensorkit.models import Model

# An error is final if it is right to this many units of rounding.
_FINAL = 256
# An error of so many units of rounding is as good as none.
_EXACT = 8
_SMALL, _MOST_MAGNIFIED = 1e-3, 1e-5


def relative(data: Data, squared_residual: float) -> float:
    return math.sqrt(max(squared_residual, 0.0) / data.squared_norm) if data.squared_norm else 0.0


class ErrorGauge:
    """Reads the error after each sweep. ‖X‖² − 2⟨X, M⟩ + ‖M‖² alone is blind below 1e-8."""

    def __init__(self, data: Data, tol: float, memory: Sequence[Any] = (False, math.inf)) -> None:
        self._data, self._tol = data, tol
        self._eps = float(np.finfo(data.dtype).eps)
        self._exact, self._previous = memory
        self.is_final = False
        """Whether the last reading is good enough to report as the result's error."""

    @property
    def memory(self) -> tuple[bool, float]:
        return self._exact, self._previous

    def read(self, estimate: Estimate, build: Callable[[], Model]) -> float:
        error = relative(self._data, estimate.squared_residual)
        doubt = relative(self._data, max(estimate.squared_residual, 0) + estimate.noise) - error
        hides_progress = 0 < self._tol < doubt and abs(error - self._previous) < 2 * doubt
        self._exact = self._exact or hides_progress or doubt > 0.01 * error
        if self._exact:
            error = relative(self._data, self._data.squared_residual(build()))
        self.is_final = self._exact or doubt < _FINAL * self._eps
        self._previous = error
        return error

    def change(self, before: float, after: float) -> float:
        """How much an error moved, counting a move within rounding as none."""
        change = abs(before - after)
        return change if change > self._eps else 0.0

    def progress(self, before: float, after: float) -> float:
        """`change`, magnified for errors so small that any usual tolerance would hide it."""
        if max(before, after) < _EXACT * self._eps:
            return 0.0
        return self.change(before, after) / min(max(after / _SMALL, _MOST_MAGNIFIED), 1.0)
