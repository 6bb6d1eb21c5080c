"""Where a tensor's entries lie in memory, and how to view or move them.

An array is *compact* if it is C-contiguous after some permutation of its modes. Kernels read such
arrays in place, so Fortran order and transposed views cost nothing.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from tensorkit import _kernels
from tensorkit._types import Array, Shape

# Below this size an array fits in cache, and NumPy's own copy is as fast as a tiled one.
_TILED_COPY_SIZE = 1 << 15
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


def as_matrix(x: Array, rows: Sequence[int], columns: Sequence[int]) -> Array:
    """x with the given modes as rows and columns, each slowest first. A view where one exists."""
    moved = x.transpose(*rows, *columns)
    n_rows = math.prod(moved.shape[: len(rows)])
    shape = (n_rows, math.prod(moved.shape[len(rows) :]))
    if x.size < _TILED_COPY_SIZE or (_merges(x, rows) and _merges(x, columns)):
        return moved.reshape(shape)
    # Keep the fastest mode fastest where the matrix allows it: runs copy faster than tiles.
    if memory_order(x)[-1] in rows:
        return contiguous_copy(x.transpose(*columns, *rows)).reshape(shape[::-1]).T
    return contiguous_copy(moved).reshape(shape)


def _merges(x: Array, modes: Sequence[int]) -> bool:
    long = [mode for mode in modes if x.shape[mode] > 1]
    return all(
        x.strides[slow] == x.strides[fast] * x.shape[fast]
        for slow, fast in zip(long, long[1:], strict=False)  # noqa: RUF007
    )


def contiguous_copy(x: Array) -> Array:
    """A C-contiguous copy of an array of at least two modes, moved in cache-sized planes."""
    out = np.empty(x.shape, x.dtype)
    source, target = _merge_neighbours(x), _merge_neighbours(x, out)
    last = source.ndim - 1
    # A plane holds the fastest mode of the source and that of the target.
    across = min(range(last), key=lambda mode: abs(source.strides[mode]))
    outer = [mode for mode in range(last) if mode != across]
    plane = source[tuple(0 if mode in outer else slice(None) for mode in range(source.ndim))]
    _kernels.copy.copy_planes(
        plane,
        _offsets(source, outer),
        out.reshape(-1),
        _offsets(target, outer),
        target.strides[across] // out.itemsize,
        _kernels.tasks.task_count(x.size * _kernels.tasks.MEMORY_WORK, 32),
    )
    return out


def _merge_neighbours(x: Array, out: Array | None = None) -> Array:
    """View x, or `out` in its place, with one mode for each run of modes that is even in x."""
    shape = [1]
    long = [mode for mode in range(x.ndim) if x.shape[mode] > 1]
    for position, mode in enumerate(long):
        if position and _merges(x, long[position - 1 : position + 1]):
            shape[-1] *= x.shape[mode]
        else:
            shape.append(x.shape[mode])
    return (x if out is None else out).reshape(shape[1:] if len(shape) > 2 else shape)


def _offsets(x: Array, modes: Sequence[int]) -> Array:
    offsets = np.zeros(1, np.int64)
    for mode in modes:
        step = x.strides[mode] // x.itemsize
        offsets = (offsets[:, None] + np.arange(x.shape[mode]) * step).reshape(-1)
    return offsets
