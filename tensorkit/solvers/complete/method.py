"""What `complete` asks of a method."""

import time
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from tensorkit._entries.holdout import Entries, Split
from tensorkit._types import Array, Shape
from tensorkit.models import Predictor, SquaredModel


class Trial(NamedTuple):
    name: str
    model: Predictor
    """Fitted to the first split."""
    misses: Array
    """On the held-out entries of all splits."""
    is_risky: bool = False
    """Whether it may be wild where no held-out entry can show it, and so has to win clearly."""


class Method(Protocol):
    def trial(self, splits: Sequence[Split], deadline: float) -> Trial:
        """Fit each split, and choose the method's own settings."""

    def refit(self, entries: Entries, deadline: float) -> Predictor | None:
        """With those settings, on all entries. None if the deadline came first."""


class OnRoots:
    """A method applied to the square roots of the entries."""

    def __init__(self, method: Method) -> None:
        self._method, self._variance = method, 0.0

    def trial(self, splits: Sequence[Split], deadline: float) -> Trial:
        rooted = [Split(*map(_roots, split)) for split in splits]
        name, model, misses, _ = self._method.trial(rooted, deadline)
        self._variance = float(np.mean(misses**2))
        roots = np.concatenate([split.held.values for split in rooted])
        misses = np.maximum(roots + misses, 0) ** 2 + self._variance - roots**2
        return Trial(f"{name}, on square roots", SquaredModel(model, self._variance), misses)

    def refit(self, entries: Entries, deadline: float) -> Predictor | None:
        model = self._method.refit(_roots(entries), deadline)
        return model and SquaredModel(model, self._variance)


def _roots(entries: Entries) -> Entries:
    return entries._replace(values=np.sqrt(entries.values))


def as_grid(entries: Entries, shape: Shape) -> Array:
    grid = np.full(shape, np.nan)
    grid[tuple(entries.indices.T)] = entries.values
    return grid


def part_of(deadline: float, n_parts: int) -> float:
    """When the first of so many equal parts of the time that is left will end."""
    now = time.perf_counter()
    return now + (deadline - now) / n_parts
