"""Tensors that do not change when their modes are exchanged."""

import math
from collections.abc import Sequence
from itertools import combinations_with_replacement, pairwise

import numpy as np

from tensorkit._memory import require_memory
from tensorkit._types import Array, Shape


def is_symmetric(x: Array, modes: Sequence[int]) -> bool:
    return all(np.array_equal(x, x.swapaxes(*pair), equal_nan=True) for pair in pairwise(modes))


def symmetrized(x: Array, modes: Sequence[int]) -> Array:
    """The mean over all orders of `modes`. It is symmetric to the last bit."""
    for count, mode in enumerate(modes[1:], 1):
        x = sum((x.swapaxes(earlier, mode) for earlier in modes[:count]), x) / (count + 1)
    return x[sorted_grid(x.shape, modes)]


def sorted_grid(shape: Shape, modes: Sequence[int]) -> tuple[Array, ...]:
    """An index that gives each cell's twin whose subscripts in `modes` do not fall."""
    grid = list(np.indices(shape, np.min_scalar_type(max(shape)), sparse=True))
    for last in range(1, len(modes)):
        for a, b in reversed(list(pairwise(modes[: last + 1]))):
            grid[a], grid[b] = np.minimum(grid[a], grid[b]), np.maximum(grid[a], grid[b])
    return tuple(grid)


def distinct_subscripts(order: int, size: int) -> Array:
    """Those that do not fall, in dictionary order."""
    count = math.comb(size + order - 1, order)
    require_memory((count, order), np.dtype(np.int64), "The distinct subscripts", "")
    rows = combinations_with_replacement(range(size), order)
    return np.fromiter(rows, np.dtype((np.int64, (order,))), count)


def multiplicities(subscripts: Array) -> Array:
    """In how many orders each row of `distinct_subscripts` can be written."""
    counts, run = np.ones(len(subscripts)), 1
    for place, (before, here) in enumerate(pairwise(subscripts.T), 2):
        run = np.where(before == here, run + 1, 1)  # type: ignore[assignment]
        counts = counts * place / run
    return counts


def contracted(x: Array, vector: Array, kept: int) -> Array:
    """x times the same vector in every mode after the first `kept`."""
    if x.flags.f_contiguous and not x.flags.c_contiguous:
        flat = x.T
        for _ in range(x.ndim - kept):
            flat = vector @ flat.reshape(len(vector), -1)
        return flat.reshape(x.shape[:kept], order="F")
    flat = x
    for _ in range(x.ndim - kept):
        flat = flat.reshape(-1, len(vector)) @ vector
    return flat.reshape(x.shape[:kept])
