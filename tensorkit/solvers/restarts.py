"""Running several starts as one sequence of states."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from tensorkit.fit import State

# A run is judged once it is this close to convergence, or has taken so many iterations.
_SETTLED, _MOST_ITERATIONS = 1e-6, 150
# A later run is given up after this many times the iterations of the best one, and a few more.
_PATIENCE, _GRACE = 2, 30
_AGREEMENT = 3e-4


@dataclass
class Attempt:
    states: Iterator[State[Any]]
    last: State[Any]
    n_iter: int


def badness(state: State[Any]) -> float:
    """The objective, in the units of `distance`."""
    return state.info["score"] if state.info else state.relative_error


def headroom(error: float) -> float:
    """What a difference between relative errors is judged by: near 1, what is explained."""
    return max(min(error, 1 - error), 0.0)


class Search:
    """Tries starts until one is proved good enough or two agree on the best, then finishes that.

    Its states are always those of the best run so far.
    """

    def __init__(self, tol: float, deadline: float) -> None:
        self._tol, self._deadline = tol, deadline
        self.best: Attempt | None = None
        self.n_starts = 0

    def states(
        self,
        runs: Iterable[Iterator[State[Any]]],
        is_good_enough: Callable[[State[Any]], bool],
    ) -> Iterator[State[Any]]:
        yield from self.explore(runs, is_good_enough)
        assert self.best is not None
        yield from self.best.states

    def settle(
        self,
        runs: Iterable[Iterator[State[Any]]],
        is_good_enough: Callable[[State[Any]], bool],
        most_iterations: int | None = None,
    ) -> State[Any]:
        """The best state of `explore`, for a solver that needs it as a step of its own."""
        for state in islice(self.explore(runs, is_good_enough), most_iterations):  # noqa: B007
            if time.perf_counter() > self._deadline:
                break
        return state

    def explore(
        self,
        runs: Iterable[Iterator[State[Any]]],
        is_good_enough: Callable[[State[Any]], bool],
    ) -> Iterator[State[Any]]:
        for states in runs:
            self.n_starts += 1
            rival, n_allowed = self.best, _MOST_ITERATIONS
            if rival:
                n_allowed = min(_PATIENCE * rival.n_iter + _GRACE, n_allowed)
            for n_iter, state in enumerate(states, 1):
                if not rival or badness(state) < badness(rival.last):
                    self.best, n_allowed = Attempt(states, state, n_iter), _MOST_ITERATIONS
                assert self.best is not None
                yield replace(self.best.last, distance=math.inf)
                if state.distance < max(_SETTLED, self._tol) or n_iter >= n_allowed:
                    break
            assert self.best is not None
            margin = _AGREEMENT * headroom(state.relative_error) + 3 * _SETTLED
            agreed = rival and abs(badness(state) - badness(rival.last)) < margin
            if agreed or is_good_enough(self.best.last) or time.perf_counter() > self._deadline:
                return
