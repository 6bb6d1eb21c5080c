"""One small least-squares problem for each row of a factor."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from tensorkit import _kernels
from tensorkit._types import Array


class Systems(NamedTuple):
    """Normal equations. Only the upper triangles of their matrices are read."""

    grams: Array
    """Of shape (n, rank, rank) with contiguous rows, or packed in `numpy.triu_indices` order."""
    right: Array

    def for_kernel(self) -> tuple[Array, Array, Array]:
        """The matrices with one row each, where their rows start in it, and the right sides."""
        grams, rank = self.grams, self.right.shape[1]
        i = np.arange(rank)
        if grams.ndim == 2:
            return grams, i * rank - i * (i + 1) // 2, self.right
        slots = i * (grams.strides[1] // grams.itemsize)
        flat = as_strided(grams, (len(grams), slots[-1] + rank), (grams.strides[0], grams.itemsize))
        return flat, slots, self.right

    def whole_grams(self) -> Array:
        """With both triangles. A matrix that all rows share, by a row step of 0, is given once."""
        if self.grams.ndim == 3 and not self.grams.strides[0]:
            return self.grams[:1]
        (flat, slots, _), (i, j) = self.for_kernel(), np.indices(self.right.shape[1:] * 2)
        grams = flat.take(slots[np.minimum(i, j)] + np.maximum(i, j), axis=1)
        return np.where(i > j, grams.conj(), grams) if grams.dtype.kind == "c" else grams

    def task_count(self) -> int:
        size, rank = self.right.shape
        return _kernels.tasks.task_count(size * rank**2 * (rank + 50), 16)


def solve_each(chunks: Iterable[Systems], ridge: float | Array = 0.0) -> tuple[Array, float]:
    """The rows that solve their equations, and the squared norm that they explain.

    `ridge` is added to each diagonal. With it, what is explained is net of the penalty.
    """
    rows, total = [], 0.0
    for systems in chunks:
        size, rank = systems.right.shape
        rows.append(np.empty((size, rank), systems.right.dtype))
        prior = np.eye(rank, rank + 1, dtype=rows[-1].dtype) * np.reshape(ridge, (-1, 1))
        explained = np.empty(systems.task_count())
        _kernels.systems.solve_each(
            *systems.for_kernel(), prior, rows[-1], explained, len(explained)
        )
        total += sum(explained.tolist())
    return np.concatenate(rows), total
