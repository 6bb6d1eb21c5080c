"""A loss and its gradient, as functions of one table that holds all factors, one under another."""

import math
from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from tensorkit import _kernels
from tensorkit._arrays.layout import in_memory_order
from tensorkit._arrays.products import balanced_split, khatri_rao
from tensorkit._arrays.quadratics import Quadratics
from tensorkit._threads import in_threads
from tensorkit._types import Array, Shape
from tensorkit.data import Data
from tensorkit.losses import Loss
from tensorkit.solvers.gradient.samples import Cells

type Objective = Callable[[Array], tuple[float, Array]]
# It keeps a model that has to be positive from reaching zero.
_SHIFT = 1e-10
# A block of this many cells stays in cache while the loss goes over it.
_BLOCK, _MOST_TASKS = 1 << 15, 8
# Below this share of known cells, it is quicker to list them.
_LISTED_SHARE = 0.3


def shift_of(loss: Loss) -> float:
    return _SHIFT * loss.needs_positive_model


def factors_of(table: Array, shape: Shape) -> list[Array]:
    return np.split(table, np.cumsum(shape[:-1]))


def table_rows(indices: Array, shape: Shape) -> Array:
    return indices + np.cumsum((0, *shape[:-1]), dtype=np.int32)


def squared_error(data: Data, rank: int) -> Objective:
    """From the normal equations, so that the model's entries are never formed."""
    problem, scale = data.cp_problem(rank), data.scale

    def evaluate(table: Array) -> tuple[float, Array]:
        factors = factors_of(table, data.shape)
        factors[0] = factors[0] / scale
        working = [factor.astype(data.dtype) for factor in factors]
        slopes = []
        for mode, factor in enumerate(factors):
            rows = Quadratics.of(problem.equations(working, mode))
            slopes.append(rows.slope(factor))
        slopes[0] /= scale
        value = data.squared_norm - rows.explained(factor)
        return value * scale * scale, -2 * scale * scale * np.concatenate(slopes)

    return evaluate


def summed_loss(data: Data, loss: Loss) -> Objective:
    """Over every known cell, in the data's own units."""
    if math.prod(data.shape) - data.n_unknown < _LISTED_SHARE * math.prod(data.shape):
        indices, values = data.entries()
        cells = Cells(table_rows(indices, data.shape), values * data.scale, np.ones(1))
        return over_cells(cells, loss)
    values = data.to_dense()
    return over_array(values if data.scale == 1 else values * data.scale, loss)


def over_array(x: Array, loss: Loss) -> Objective:
    """NaN marks a cell that does not count."""
    block, order = in_memory_order(x)
    cut, shift = balanced_split(block.shape), shift_of(loss)
    matrix = block.reshape(math.prod(block.shape[:cut]), -1)
    known = ~np.isnan(matrix) if np.isnan(matrix).any() else None
    if known is not None:
        matrix = np.where(known, matrix, matrix.flat[known.argmax()])
    # Square blocks make the least of the three products with thin matrices.
    width = min(matrix.shape[1], max(math.isqrt(_BLOCK), _BLOCK // len(matrix)))
    blocks = [
        (slice(i, i + _BLOCK // width), slice(j, j + width))
        for i in range(0, len(matrix), _BLOCK // width)
        for j in range(0, matrix.shape[1], width)
    ]
    n_tasks = min(len(blocks), _MOST_TASKS, max(2, x.size >> 21))

    def evaluate(table: Array) -> tuple[float, Array]:
        factors = [factors_of(table, x.shape)[mode] for mode in order]
        left, right = khatri_rao(factors[:cut]), khatri_rao(factors[cut:])

        def share(task: int) -> tuple[float, Array, Array]:
            total, by_left, by_right = 0.0, np.zeros_like(left), np.zeros_like(right)
            for rows, columns in blocks[task::n_tasks]:
                entries, fitted = matrix[rows, columns], left[rows] @ right[columns].T
                if shift:
                    fitted += shift
                losses, slopes = loss.value(entries, fitted), loss.gradient(entries, fitted)
                if known is not None:
                    losses, slopes = losses * known[rows, columns], slopes * known[rows, columns]
                total += float(losses.sum())
                by_left[rows] += slopes @ right[columns]
                by_right[columns] += slopes.T @ left[rows]
            return total, by_left, by_right

        shares = zip(*in_threads(share, range(n_tasks)), strict=True)
        total, by_left, by_right = (reduce(np.add, parts) for parts in shares)
        slopes = _through_product(by_left, factors[:cut]) + _through_product(
            by_right, factors[cut:]
        )
        return total, np.concatenate([slopes[order.index(mode)] for mode in range(x.ndim)])

    return evaluate


def _through_product(gradient: Array, factors: Sequence[Array]) -> list[Array]:
    """The gradient by each factor, given that by their Khatri-Rao product."""
    if len(factors) == 1:
        return [gradient]
    rank = gradient.shape[1]
    ones, slopes = np.ones((1, rank)), [np.empty_like(factor) for factor in factors]
    for mode, out in enumerate(slopes):
        sides = (khatri_rao(side or [ones]) for side in (factors[:mode], factors[mode + 1 :]))
        _kernels.cp.reduce_to_mode(gradient, *sides, out, 1)
    return slopes


def over_cells(cells: Cells, loss: Loss) -> Objective:
    """The cells' indices are rows of the table."""

    def evaluate(table: Array) -> tuple[float, Array]:
        gradient = np.zeros_like(table)
        fitted = add_gradient(table, cells, loss, gradient)
        return weighted_total(cells, loss.value(cells.values, fitted)), gradient

    return evaluate


def fitted_values(table: Array, cells: Cells, loss: Loss) -> Array:
    fitted = np.empty(len(cells.values))
    _kernels.sampled.values(table, cells.indices, fitted)
    fitted += shift_of(loss)
    return fitted


def add_gradient(table: Array, cells: Cells, loss: Loss, out: Array) -> Array:
    """Gives the fitted values."""
    fitted = fitted_values(table, cells, loss)
    slopes = loss.gradient(cells.values, fitted) * cells.weights
    if n := cells.n_overlapping:
        slopes[:n] -= loss.gradient(np.zeros(n), fitted[:n]) * cells.weights[:n]
    _kernels.sampled.add_gradient(table, cells.indices, slopes, out)
    return fitted


def weighted_total(cells: Cells, losses: Array) -> float:
    return float(np.sum(losses * cells.weights))
