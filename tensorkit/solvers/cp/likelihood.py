"""Any loss, by a damped Newton step for each row (after Hansen, Plantenga and Kolda, 2015)."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from tensorkit._arrays.quadratics import Quadratics
from tensorkit._arrays.systems import Systems
from tensorkit._entries.rows import packing
from tensorkit._memory import require_memory
from tensorkit._types import Array
from tensorkit.data import Data
from tensorkit.data.cells import Cells, GridCells, ListedCells
from tensorkit.fit import State
from tensorkit.fit.gauge import relative
from tensorkit.losses import Loss
from tensorkit.models import CPModel
from tensorkit.solvers.cp.rules import ModeRule

# A model that has to be positive is taken to be at least this part of the mean entry.
_FLOOR = 1e-10
_FIRST_DAMPING, _LEAST_DAMPING, _MOST_DAMPING = 1.0, 1e-6, 1e12
# The work arrays of one step.
_COPIES = 8
_WIDEST_SCALE, _EVEN = 1e70, 0.03


class WeightedLoss:
    """A loss summed over the known cells, in the data's own units."""

    def __init__(self, data: Data, loss: Loss, entry_weights: Array | None) -> None:
        """`entry_weights` lines up with ``data.entries()``."""
        self.data, self.loss, modes = data, loss, range(len(data.shape))
        n_cells = math.prod(data.shape)
        # The sum of m over all cells needs no cell.
        self.skips_zeros = data.is_sparse and loss.is_linear_at_zero and entry_weights is None
        self.cells: list[Cells]
        if self.skips_zeros:
            indices, values = data.nonzeros()
        elif 2 * data.n_unknown > n_cells:
            indices, values = data.entries()
        else:
            advice = "Only the Gaussian and Poisson losses can skip the zeros of sparse data."
            require_memory((_COPIES, *data.shape), np.dtype(float), "Fitting every cell", advice)
            indices, values = None, data.to_dense()
        values = np.multiply(values, data.scale, dtype=float, order="C")
        known = ~np.isnan(values)
        require_domain(loss, data, values, indices)
        seen = values[known]
        shares = 1.0 if entry_weights is None else entry_weights / entry_weights.mean()
        self.mean = float(np.sum(np.abs(seen) * shares / (n_cells - data.n_unknown))) or 1.0
        if not 1 / _WIDEST_SCALE < self.mean < _WIDEST_SCALE:
            raise ValueError(
                f"x has entries of about {self.mean:.0e}, but weights and losses other than the "
                f"Gaussian take sizes from {1 / _WIDEST_SCALE:.0e} to {_WIDEST_SCALE:.0e}. "
                "Rescale x."
            )
        self.is_even = bool(np.min(shares) > _EVEN)
        """Whether a fit that ignores the weights is a guide to this one."""
        if indices is not None:
            self.cells = [ListedCells(indices, values, entry_weights, data.shape, m) for m in modes]
        else:
            weights = None if entry_weights is None and not data.n_unknown else known.astype(float)
            if weights is not None:
                weights[known] = 1 if entry_weights is None else entry_weights
                values[~known] = seen[0]
            self.cells = [GridCells(values, weights, mode) for mode in modes]
        self.floor = _FLOOR * self.mean * loss.needs_positive_model
        self._unit = self._worth(seen, 1.0 if entry_weights is None else entry_weights)

    def score(self, objective: float) -> float:
        """The objective as `tol` sees it. Where a perfect fit costs 0, it is a relative error."""
        if self.loss.is_distance:
            return math.sqrt(max(objective, 0) / self._unit)
        return objective / self._unit

    def _worth(self, x: Array, weights: Array | float) -> float:
        """About what it would cost a model to be twice too large everywhere."""
        m = np.abs(x) + self.mean
        m *= self.loss.typical_value(float(m.max(initial=1))) / m.max(initial=1)
        with np.errstate(all="ignore"):
            worth = float(np.sum(np.abs(self.loss.gradient(x, 2 * m)) * m * weights))
        if not math.isfinite(worth):
            raise ValueError(f"The {type(self.loss).__name__} loss is not finite on x. Rescale x.")
        return worth or 1.0


def require_domain(loss: Loss, data: Data, values: Array, indices: Array | None = None) -> None:
    """`values` are those at `indices` or, with none, all cells. NaN is unknown."""
    bad = ~(np.isnan(values) | loss.accepts(values))
    if bad.any():
        at = int(bad.argmax())
        cell = tuple(map(int, np.unravel_index(at, bad.shape) if indices is None else indices[at]))
        where = data.labels.of(cell) if data.labels else cell
        raise ValueError(
            f"The {type(loss).__name__} loss takes {loss.domain}, but x is {values.flat[at]:g} at "
            f"{where}. Choose another loss, or mark such entries as unknown."
        )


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

    def state(self, build: "partial[CPModel]", penalty: float) -> State[CPModel]:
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
