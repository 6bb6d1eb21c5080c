"""Any loss, by a damped Newton step for each row (after Hansen, Plantenga and Kolda, 2015)."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from tensorkit._arrays.quadratics import Quadratics
from tensorkit._arrays.systems import Systems
from tensorkit._entries.rows import packing
from tensorkit._types import Array
from tensorkit.data.cells import Cells
from tensorkit.fit import State
from tensorkit.fit.gauge import relative
from tensorkit.models import CPModel
from tensorkit.solvers.cp.rules import ModeRule
from tensorkit.solvers.cp.weighted import WeightedLoss

_FIRST_DAMPING, _LEAST_DAMPING, _MOST_DAMPING = 1.0, 1e-6, 1e12


class LikelihoodMisfit:
    """A row whose step fails stays where it is, and is damped more the next time."""

    def __init__(self, total: WeightedLoss) -> None:
        self._total, self._loss, self._scale = total, total.loss, total.data.scale
        self._damping = [np.full(size, _FIRST_DAMPING) for size in total.data.shape]
        self._value = math.nan

    def improve(
        self, factors: Sequence[Array], weights: Array, mode: int, rule: ModeRule, ridge: Array
    ) -> Array:
        cells, loss, damping = self._total.cells[mode], self._loss, self._damping[mode]
        factors = [factor.astype(float, copy=False) for factor in factors]
        factor, block = factors[mode], factors[mode] * weights
        # What the cells that are skipped add to the loss, for each unit of each component.
        others = (f.sum(axis=0) for m, f in enumerate(factors) if m != mode)
        everywhere = math.prod(others) if self._total.skips_zeros else 0.0

        def assess(rows: Array) -> tuple[Array, Array, Array]:
            factors[mode] = rows
            fitted = cells.fitted(factors)
            fitted += self._total.floor
            losses = cells.row_sums(self._weighted(cells, loss.value(cells.values, fitted), fitted))
            losses += np.sum(rows * everywhere, axis=1)
            return fitted, losses, losses + rule.row_penalties(rows) + rows**2 @ ridge

        fitted, losses, costs = assess(block)
        slopes = self._weighted(cells, loss.gradient(cells.values, fitted), 1.0)
        gradient = cells.mttkrp(slopes, factors) + everywhere
        i, j, _ = packing(len(weights))
        curvatures = self._weighted(cells, loss.curvature(cells.values, fitted), 0.0)
        packed = cells.mttkrp(curvatures, [f.take(i, axis=1) * f.take(j, axis=1) for f in factors])
        del fitted, slopes, curvatures
        problem = Quadratics(Systems(packed / 2, gradient).whole_grams(), gradient)
        # Where the loss has no curvature, the damping allows a step as long as the row itself.
        lengths = np.abs(block).sum(axis=1, keepdims=True) + 1e-6 * np.abs(block).mean() + 1e-300
        problem = problem.with_ridge(
            damping[:, None] * (problem.diagonals + 1e-2 * np.abs(gradient) / lengths)
        )
        problem = problem._replace(right=problem.times(block) - gradient / 2)
        moved = rule.improve(problem.with_ridge(ridge) if ridge.any() else problem, factor, weights)

        _, new_losses, new_costs = assess(moved)
        slack = 1e-13 * np.abs(costs)
        better = (
            np.full(len(block), new_costs.sum() <= (costs + slack).sum())
            if rule.couples_rows
            else new_costs <= costs + slack
        )
        self._damping[mode] = np.where(better, damping / 3, 10 * damping + 0.1).clip(
            _LEAST_DAMPING, _MOST_DAMPING
        )
        self._value = float(np.where(better, new_losses, losses).sum())
        return np.where(better[:, None], moved, block)

    def state(self, build: partial[CPModel], penalty: float) -> State[CPModel]:
        data, objective = self._total.data, self._value + penalty
        model = build().scaled(1 / self._scale)
        info = {"score": self._total.score(objective), "objective": objective}
        return State(
            lambda: model, relative(data, data.squared_residual(model)), math.inf, True, info
        )

    def progress(self, before: float, after: float) -> float:
        return abs(before - after)

    def _weighted(self, cells: Cells, numbers: Array, at_zero: Any) -> Array:
        """`at_zero` is what the numbers would be if the cells held zeros."""
        if self._total.skips_zeros:
            return np.subtract(numbers, at_zero, out=numbers)
        return np.ascontiguousarray(
            numbers if cells.weights is None else numbers * cells.weights, float
        )
