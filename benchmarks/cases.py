"""What a benchmark is made of."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

OURS = "tensorkit"


class Entry(NamedTuple):
    """One library's try. Whatever went before `call`, such as conversion, is not timed."""

    call: Callable[[], Any]
    error: Callable[[Any], float] | None = None
    owner: Any = None
    """A context manager, such as a cluster, that is closed after the last call."""


@dataclass(frozen=True)
class Case:
    job: str
    label: str
    goal: float
    make: Callable[[np.random.Generator], tuple[Any, ...]]
    """The arguments for each contender. The first is the data, which memory is compared with."""
    contenders: Mapping[str, Callable[..., Entry]]


class Sizes:
    """Draws shapes and ranks from a seed, so that none is one that the code was tuned to."""

    def __init__(self, seed: int, smoke: bool) -> None:
        self._rng, self.smoke = np.random.default_rng(seed), smoke

    def near(self, *sizes: int) -> tuple[int, ...]:
        return self.exactly(*(round(size * self._rng.uniform(0.88, 1.12)) for size in sizes))

    def exactly(self, *sizes: int) -> tuple[int, ...]:
        return tuple(min(size, 16) if self.smoke else size for size in sizes)

    def rank(self, low: int, high: int) -> int:
        return 2 if self.smoke else int(self._rng.integers(low, high + 1))

    def count(self, number: int) -> int:
        return min(number, 1500) if self.smoke else number


def times(shape: tuple[int, ...]) -> str:
    return "×".join(map(str, shape))


def relative_error(x: np.ndarray, fitted: np.ndarray) -> float:
    return float(np.linalg.norm(x - fitted) / np.linalg.norm(x))


def planted_tucker(
    rng: np.random.Generator, shape: tuple[int, ...], ranks: tuple[int, ...], noise: float
) -> np.ndarray:
    x = rng.standard_normal(ranks)
    for size, rank in zip(shape, ranks, strict=True):
        x = np.tensordot(x, np.linalg.qr(rng.standard_normal((size, rank)))[0], (0, 1))
    return x / x.std() + noise * rng.standard_normal(shape)
