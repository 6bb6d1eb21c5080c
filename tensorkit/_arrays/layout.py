"""Where a tensor's entries lie in memory, and how to view or move them.

An array is *compact* if it is C-contiguous after some permutation of its modes. Kernels read such
arrays in place, so Fortran order and transposed views cost nothing.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from tensorkit import _kernels
from tensorkit._types import Array, Shape

# Below this size an array fits in cache, and NumPy's own copy is as fast as a tiled one.
_TILED_COPY_SIZE = 1 << 14
_SLABS = 16
_SLAB_SIZE = 1 << 18


def memory_order(x: Array) -> Shape:
    """The modes, from the slowest in memory to the fastest."""
    if x.flags.c_contiguous:
        return tuple(range(x.ndim))
    strides = x.strides
    return tuple(sorted(range(x.ndim), key=lambda mode: -abs(strides[mode])))


def inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def in_memory_order(x: Array) -> tuple[Array, Shape]:
    """A C-contiguous transpose of x, copied only if x is not compact, and its modes."""
    order = memory_order(x)
    return np.asarray(x.transpose(order), order="C"), order


def compact(x: Array) -> Array:
    block, order = in_memory_order(x)
    return block.transpose(inverse(order))


def fibres(block: Array, start: int, stop: int) -> Array:
    """View a C-contiguous array as a stack of matrices whose rows run over axes start to stop."""
    shape = block.shape
    before, after = math.prod(shape[:start]), math.prod(shape[stop:])
    if after == 1:
        return block.reshape(1, before, math.prod(shape[start:stop]))
    return block.reshape(before, math.prod(shape[start:stop]), after).transpose(0, 2, 1)


def slabs(size: int, entries: int, most: int = _SLABS) -> Iterator[slice]:
    """Cut a mode of `size` so that temporary copies stay a small part of a large tensor."""
    count = max(1, min(size, most, entries // _SLAB_SIZE))
    return (slice(size * i // count, size * (i + 1) // count) for i in range(count))


def slab_axis(shape: Shape) -> int:
    """The slowest axis that is long enough to cut into slabs."""
    return max(range(len(shape)), key=lambda axis: min(shape[axis], _SLABS))


def as_matrix(x: Array, rows: Shape, columns: Shape) -> Array:
    """x with the given modes as rows and columns, each slowest first. A view where one exists."""
    shape = (
        math.prod(map(x.shape.__getitem__, rows)),
        math.prod(map(x.shape.__getitem__, columns)),
    )
    if x.size < _TILED_COPY_SIZE or _is_matrix(x.shape, x.strides, rows, columns):
        return x.transpose(rows + columns).reshape(shape)
    # Keep the fastest mode fastest where the matrix allows it: runs copy faster than tiles.
    if memory_order(x)[-1] in rows:
        return contiguous_copy(x.transpose(columns + rows)).reshape(shape[::-1]).T
    return contiguous_copy(x.transpose(rows + columns)).reshape(shape)


@lru_cache(maxsize=256)
def _is_matrix(shape: Shape, strides: Shape, rows: Shape, columns: Shape) -> bool:
    return all(len(_runs(shape, strides, modes)) <= 1 for modes in (rows, columns))


def _runs(shape: Shape, strides: Shape, modes: Iterable[int]) -> list[tuple[int, int]]:
    """The size and stride of each run of neighbouring modes that steps evenly through memory."""
    runs: list[tuple[int, int]] = []
    for mode in modes:
        if runs and runs[-1][1] == strides[mode] * shape[mode]:
            runs[-1] = (runs[-1][0] * shape[mode], strides[mode])
        elif shape[mode] > 1:
            runs.append((shape[mode], strides[mode]))
    return runs


def contiguous_copy(x: Array) -> Array:
    """A C-contiguous copy, moved in planes that hold the fastest mode of each side."""
    out = np.empty(x.size, x.dtype)
    shape, corner, sources, targets, step = _planes(x.shape, x.strides, x.itemsize)
    n_tasks = _kernels.tasks.task_count(x.size * _kernels.tasks.MEMORY_WORK, 32)
    _kernels.copy.copy_planes(x.reshape(shape)[corner], sources, out, targets, step, n_tasks)
    return out.reshape(x.shape)


@lru_cache(maxsize=16)
def _planes(shape: Shape, strides: Shape, itemsize: int) -> tuple[Shape, Any, Array, Array, int]:
    """A shape of few modes, the index of its first plane, where all planes start in the source and
    in the copy, and the step between a plane's rows in the copy."""
    runs = _runs(shape, strides, range(len(shape)))
    sizes, steps = zip(*[(1, 0)] * (2 - len(runs)), *runs, strict=True)
    across = min(range(len(sizes) - 1), key=lambda mode: abs(steps[mode]))
    outer = [mode for mode in range(len(sizes) - 1) if mode != across]
    sources = targets = np.zeros(1, np.int64)
    for mode in outer:
        positions = np.arange(sizes[mode])
        sources = np.add.outer(sources, positions * (steps[mode] // itemsize)).reshape(-1)
        targets = np.add.outer(targets, positions * math.prod(sizes[mode + 1 :])).reshape(-1)
    corner = tuple(0 if mode in outer else slice(None) for mode in range(len(sizes)))
    return sizes, corner, sources, targets, math.prod(sizes[across + 1 :])
