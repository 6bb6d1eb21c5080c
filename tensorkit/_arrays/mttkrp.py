"""Dense MTTKRP through a multi-sweep dimension tree (Ma and Solomonik, 2022).

One pass over the tensor contracts a group of modes. The small result serves every other mode until
a factor in the group changes, across the end of a sweep too. At order 3 that makes 1.5 passes for
a sweep instead of 3.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from operator import is_
from typing import NamedTuple

import numpy as np

from tensorkit import _kernels
from tensorkit._arrays.layout import as_matrix, fibres, in_memory_order, slabs
from tensorkit._arrays.products import (
    MEMORY_BOUND_COLUMNS,
    khatri_rao,
    multiply_stack,
    product_tasks,
)
from tensorkit._types import Array, Shape

# What one number costs to write, to read, and to form in a Khatri-Rao product, in multiply-adds.
_WRITE, _READ, _FORM = 30, 15, 150
# Passes that read memory in several streams take longer, by these factors.
_FIRST, _MIDDLE = 1.1, 1.4
# Work space may take this part of the tensor's size, or this many numbers if that is more.
_SHARE, _ALWAYS_FITS = 0.35, 1 << 19
# Below this many multiply-adds, planning takes longer than the plain product.
_TREE_WORK = 1 << 16


class _Group(NamedTuple):
    """Axes start to stop, in memory order, to be contracted in one pass."""

    start: int
    stop: int
    fits: bool


@lru_cache(maxsize=256)
def _plan(shape: Shape, order: Shape, rank: int, sweeping: bool) -> tuple[_Group, ...]:
    """For each mode, the group that costs least for each MTTKRP that it serves from there on."""
    size, n = math.prod(shape), len(shape)

    def rate(mode: int, start: int, stop: int) -> tuple[bool, float, _Group]:
        depth = math.prod(shape[start:stop])
        rows = size // depth
        served = min((other - mode) % n for other in order[start:stop]) if sweeping else 1
        formed = depth if stop - start > 1 else 0
        # A pass with few rows leaves lanes and threads idle.
        cost = float(max(rows, 16) * depth * max(rank, MEMORY_BOUND_COLUMNS))
        cost *= 1.0 if stop == n else _FIRST if start == 0 else _MIDDLE
        cost += rank * (rows * (_WRITE + _READ * served) + formed * _FORM)
        fits = (rows + formed) * rank <= max(_SHARE * size, _ALWAYS_FITS, 2 * max(shape) * rank)
        return not fits, cost / served, _Group(start, stop, fits)

    spans = [(start, stop) for stop in range(n, 0, -1) for start in range(stop)]
    return tuple(
        min(
            (rate(mode, *span) for span in spans if mode not in order[slice(*span)]),
            key=lambda rated: rated[:2],
        )[2]
        for mode in range(n)
    )


def single_mttkrp(x: Array, factors: Sequence[Array], mode: int) -> Array:
    """One MTTKRP, with nothing kept. `factors[mode]` gives only the rank."""
    rank = factors[mode].shape[1]
    if x.size * rank < _TREE_WORK:
        others = tuple(other for other in range(x.ndim) if other != mode)
        return as_matrix(x, (mode,), others) @ khatri_rao([factors[other] for other in others])
    tree = DimensionTree(x, rank, sweeping=False)
    return tree.mttkrp([np.ascontiguousarray(factor) for factor in factors], mode)


class DimensionTree:
    """MTTKRPs of one tensor. A factor must be replaced, never changed in place, between calls."""

    def __init__(self, x: Array, rank: int, *, sweeping: bool = True) -> None:
        self._block, self._order = in_memory_order(x)
        self._rank = rank
        self._groups = _plan(self._block.shape, self._order, rank, sweeping)
        self._ones = np.ones((1, rank), x.dtype)
        self._space = np.empty((0, rank), x.dtype)
        self._passes: dict[_Group, _Pass] = {}
        self._last: _Pass | None = None

    def mttkrp(self, factors: Sequence[Array], mode: int) -> Array:
        """X(n) times the Khatri-Rao product of the other factors, which are C-contiguous."""
        last = self._last
        if last is None or not last.serves(factors, mode):
            group = self._groups[mode]
            if not group.fits and len(self._block) > 1:
                return self._by_slabs(factors, mode)
            last = self._last = self._passes.get(group) or self._prepare(group)
            last.run(factors)
        before, after, size, n_tasks = last.reductions[mode]
        out = np.empty((size, self._rank), self._ones.dtype)
        _kernels.cp.reduce_to_mode(
            last.partial,
            khatri_rao([factors[other] for other in before]) if before else self._ones,
            khatri_rao([factors[other] for other in after]) if after else self._ones,
            out,
            n_tasks,
        )
        return out

    def _prepare(self, group: _Group) -> _Pass:
        # All passes share one buffer, since only the latest result is ever used.
        rows = self._block.size // math.prod(self._block.shape[group.start : group.stop])
        if rows > len(self._space):
            self._passes.clear()
            self._last, self._space = None, self._ones
            self._space = np.empty((rows, self._rank), self._ones.dtype)
        self._passes[group] = _Pass(self._block, self._order, group, self._space[:rows])
        return self._passes[group]

    def _by_slabs(self, factors: Sequence[Array], mode: int) -> Array:
        """No group leaves a small enough result, so work through the slowest mode in pieces."""
        axis = self._order.index(mode)
        first, *rest = (factors[other] for other in self._order)
        pieces = (
            DimensionTree(self._block[rows], self._rank, sweeping=False).mttkrp(
                [first[rows], *rest], axis
            )
            for rows in slabs(len(self._block), max(self._block.size, 4 * _ALWAYS_FITS))
        )
        return np.concatenate(list(pieces)) if axis == 0 else sum(pieces, next(pieces))


class _Pass:
    """The contraction of one group, with the views and task counts that each sweep would redo."""

    def __init__(self, block: Array, order: Shape, group: _Group, partial: Array) -> None:
        self.partial = partial
        self._modes = order[group.start : group.stop]
        self._used: list[Array] = []
        self._stack = fibres(block, group.start, group.stop)
        batches, rows, depth = self._stack.shape
        self._results = partial.reshape(batches, rows, -1)
        self._n_tasks = product_tasks(batches * rows, depth, partial.shape[1])
        rest = order[: group.start] + order[group.stop :]
        n_tasks = _kernels.tasks.task_count(partial.size * _READ, 8)
        self.reductions = {
            mode: (rest[:i], rest[i + 1 :], block.shape[order.index(mode)], n_tasks)
            for i, mode in enumerate(rest)
        }

    def serves(self, factors: Sequence[Array], mode: int) -> bool:
        current = map(factors.__getitem__, self._modes)
        return mode in self.reductions and all(map(is_, self._used, current, strict=False))

    def run(self, factors: Sequence[Array]) -> None:
        self._used = [factors[mode] for mode in self._modes]
        multiply_stack(self._stack, khatri_rao(self._used), self._results, self._n_tasks)
