"""The least-squares problems of all rows of a factor, held whole so that they can be changed."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tensorkit import _kernels
from tensorkit._arrays.systems import Systems, solve_each
from tensorkit._types import Array


class Quadratics(NamedTuple):
    """xᴴGx − 2 Re(xᴴ right) for each row x."""

    grams: Array
    """Of shape (n, rank, rank), or (1, rank, rank) if all rows share one."""
    right: Array

    @classmethod
    def of(cls, chunks: Iterable[Systems]) -> Quadratics:
        grams, rights = zip(*((chunk.whole_grams(), chunk.right) for chunk in chunks), strict=True)
        if len(grams) == 1:
            return cls(grams[0], rights[0].astype(grams[0].dtype, copy=False))
        return cls(np.concatenate(grams), np.concatenate(rights))

    @property
    def diagonals(self) -> Array:
        return self.grams.diagonal(axis1=1, axis2=2)

    def times(self, rows: Array) -> Array:
        if len(self.grams) == 1:
            return rows @ self.grams[0].T
        return np.einsum("irs,is->ir", self.grams, rows)

    def slope(self, rows: Array) -> Array:
        """Half the negative gradient."""
        return self.right - self.times(rows)

    def explained(self, rows: Array) -> float:
        """How far the rows lower the squared residual."""
        return float(np.vdot(rows, 2 * self.right - self.times(rows)).real)

    def with_ridge(self, ridge: Array) -> Quadratics:
        """`ridge` is added to the diagonals. It has a number for each column, or for each entry."""
        return self._replace(grams=self.grams + ridge[..., None] * np.eye(self.right.shape[1]))

    def solve(self) -> Array:
        return solve_each([Systems(self._each(), self.right)])[0]

    def descend(self, rows: Array, threshold: float, nonnegative: bool) -> Array:
        """Better rows, once 2 · threshold · ‖x‖₁ is added."""
        (size, rank), rows = rows.shape, np.array(rows, float, order="C")
        n_tasks = _kernels.tasks.task_count(size * rank**2 * 60, 16)
        _kernels.descent.coordinate_descent(
            self._each().reshape(size, -1), self.right, threshold, nonnegative, rows, n_tasks
        )
        return rows

    def _each(self) -> Array:
        grams = np.ascontiguousarray(self.grams)
        return np.broadcast_to(grams, (len(self.right), *grams.shape[1:]))
