"""Factors laid out for the kernels that look up one row for each entry."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from tensorkit._types import Array, DType

_CACHE_LINE = 64


def padded_zeros(shape: tuple[int, ...], dtype: DType) -> Array:
    """Zeros whose rows are lengthened to whole cache lines, and start on one."""
    per_line = _CACHE_LINE // dtype.itemsize
    shape = (*shape[:-1], -(-shape[-1] // per_line) * per_line)
    n_bytes = math.prod(shape) * dtype.itemsize
    buffer = np.zeros(n_bytes + _CACHE_LINE, np.uint8)
    return buffer[-buffer.ctypes.data % _CACHE_LINE :][:n_bytes].view(dtype).reshape(shape)


def padded(matrix: Array, dtype: DType) -> Array:
    copy = padded_zeros(matrix.shape, dtype)
    copy[:, : matrix.shape[1]] = matrix
    return copy


class FactorTable:
    """All factors in one buffer. A factor is copied again only when it has been replaced."""

    def __init__(self, sizes: Sequence[int], ranks: Sequence[int], dtype: DType) -> None:
        self._rows = padded_zeros((sum(sizes), max(ranks, default=1)), dtype)
        self._layout = np.array([np.cumsum(sizes) - sizes, ranks], np.int64).T
        self._held: list[Array | None] = [None] * len(sizes)

    def select(self, factors: Sequence[Array], modes: Iterable[int]) -> tuple[Array, Array]:
        """The table and layout of `_kernels.groups`, for index columns that stand for `modes`."""
        modes = list(modes)
        for mode in modes:
            if (factor := factors[mode]) is not self._held[mode]:
                first, rank = self._layout[mode]
                self._rows[first : first + len(factor), :rank] = self._held[mode] = factor
        return self._rows, np.ascontiguousarray(self._layout[modes])

    def without(self, factors: Sequence[Array], mode: int) -> tuple[Array, Array]:
        return self.select(factors, (other for other in range(len(factors)) if other != mode))


def pack(factors: Sequence[Array], dtype: DType) -> tuple[Array, Array]:
    """The table and layout of factors that are used once."""
    table = FactorTable([len(f) for f in factors], [f.shape[1] for f in factors], dtype)
    return table.select(factors, range(len(factors)))
