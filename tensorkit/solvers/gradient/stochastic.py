"""Stochastic gradient descent on a table of factors (Kolda and Hong, 2020)."""

import math
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tensorkit import _kernels
from tensorkit._types import Array
from tensorkit.data import Data
from tensorkit.losses import Loss
from tensorkit.solvers.gradient import objectives
from tensorkit.solvers.gradient.samples import Cells, Sampler

RULES = "adam", "sgd", "adagrad"


@dataclass(frozen=True)
class Schedule:
    rule: str = "adam"
    rate: float = 1e-3
    decay: float = 0.1
    """Multiplies the rate after an epoch that raises the loss. That epoch is undone."""
    most_failures: int = 1
    epoch: int = 1000
    betas: tuple[float, float] = 0.9, 0.999
    epsilon: float = 1e-8


class Epoch(NamedTuple):
    table: Array
    estimate: float
    """Of the loss at `table`."""
    rate: float
    n_failures: int


def epochs(
    data: Data,
    loss: Loss,
    start: Array,
    lower: float,
    samplers: tuple[Sampler, Sampler],
    schedule: Schedule,
    rng: np.random.Generator,
) -> Iterator[Epoch]:
    """The start, and then each epoch. The samplers are for the loss and for its gradient."""

    def draw(sampler: Sampler) -> Cells:
        indices, values, weights, count = sampler.draw(rng)
        rows = objectives.table_rows(indices, data.shape)
        return Cells(rows, values * data.scale, weights, count)

    def estimate(table: Array) -> float:
        fitted = objectives.fitted_values(table, judged, loss)
        return objectives.weighted_total(judged, loss.value(judged.values, fitted))

    judged, gradient = draw(samplers[0]), np.zeros_like(start)
    best, best_rule = Epoch(start, estimate(start), schedule.rate, 0), _Rule(start, schedule)
    while True:
        yield best
        if best.n_failures > schedule.most_failures:
            return
        table, rule = best.table.copy(), deepcopy(best_rule)
        # A rate that is too high overflows, and is then lowered like any other that fails.
        with np.errstate(all="ignore"):
            for _ in range(schedule.epoch):
                objectives.add_gradient(table, draw(samplers[1]), loss, gradient)
                rule.step(table.reshape(-1), gradient.reshape(-1), best.rate, lower)
            value = estimate(table)
        if value <= best.estimate:
            best, best_rule = best._replace(table=table, estimate=value), rule
        else:
            best = best._replace(rate=best.rate * schedule.decay, n_failures=best.n_failures + 1)


class _Rule:
    """What an update rule remembers."""

    def __init__(self, table: Array, schedule: Schedule) -> None:
        self._name, self._betas = schedule.rule, np.array([*schedule.betas, schedule.epsilon])
        self._moments = np.zeros((2, table.size * (schedule.rule == "adam")))
        self._n_steps, self._squares = 0, 0.0

    def step(self, point: Array, gradient: Array, rate: float, lower: float) -> None:
        """Move `point`, and clear `gradient`."""
        self._n_steps += 1
        if self._name == "adam":
            _kernels.sampled.adam_step(
                point, gradient, *self._moments, self._betas, self._n_steps, rate, lower
            )
            return
        if self._name == "adagrad":
            self._squares += gradient @ gradient
            rate = rate / (math.sqrt(self._squares) or 1.0)
        gradient *= rate
        np.maximum(np.subtract(point, gradient, out=point), lower, out=point)
        gradient.fill(0)
