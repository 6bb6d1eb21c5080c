"""The options that every iterative solver takes."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from tensorkit._checks import as_integer, as_nonnegative, as_seed
from tensorkit._types import RngLike
from tensorkit.models import Predictor


@dataclass(frozen=True)
class Iteration:
    """What a callback is given after each iteration. It may raise StopIteration to end the run."""

    n_iter: int
    model: Predictor
    relative_error: float
    seconds: float


type Callback = Callable[[Iteration], object]


class Checkpoint(Protocol):
    def read(self, method: str, data: Any, options: dict[str, Any]) -> Any:
        """The result so far, if there is one."""

    def write(self, build: Callable[[], Any], is_last: bool) -> None: ...


class Controls:
    def __init__(
        self,
        tol: float,
        max_iter: int,
        max_time: float | None = None,
        rng: RngLike = 0,
        callback: Callback | None = None,
        progress: bool | None = False,
        checkpoint: Checkpoint | None = None,
    ) -> None:
        self.tol = as_nonnegative(tol, "tol")
        self.max_iter = as_integer(max_iter, "max_iter")
        self.max_time = None if max_time in (None, np.inf) else as_nonnegative(max_time, "max_time")
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be a function of one argument, but is {callback!r}.")
        self.callback, self.progress = callback, progress
        self.checkpoint = checkpoint
        self.memory: dict[str, Any] = {}
        """What the solver left in the checkpoint that this run resumes."""
        self.seed, self._began = as_seed(rng), time.perf_counter()

    def deadline(self, share: float = 1.0) -> float:
        """The `time.perf_counter` reading at which a share of `max_time` has gone."""
        return math.inf if self.max_time is None else self._began + share * self.max_time

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    @property
    def options(self) -> dict[str, Any]:
        """The part that it takes to repeat a run."""
        return {
            "tol": self.tol,
            "max_iter": self.max_iter,
            "max_time": self.max_time,
            "rng": self.seed,
        }
