"""Matrices that are sparse plus low rank, worked with through products alone."""

from typing import NamedTuple

import numpy as np

from tensorkit._arrays.eigen import leading_eigenvectors
from tensorkit._arrays.krylov import Effort, block_width, dominant_eigenvectors
from tensorkit._arrays.products import matmul, overlaps
from tensorkit._entries import products
from tensorkit._entries.sorting import Groups, ModeGroups
from tensorkit._entries.table import pack
from tensorkit._types import Array, Shape

_FLOAT = np.dtype(float)


class Pattern:
    """The cells of a real sparse matrix whose values keep changing."""

    def __init__(self, indices: Array, shape: Shape) -> None:
        self.indices, self.shape = indices, shape
        self._groups = ModeGroups(indices, np.arange(len(indices), dtype=float), shape)
        self._by_column = self._groups[1].values.astype(np.intp)
        self.counts = [np.diff(self._groups[mode].starts) for mode in (0, 1)]

    def sample(self, left: Array, right: Array) -> Array:
        """left @ right.T at the cells."""
        if not left.shape[1]:
            return np.zeros(len(self.indices))
        return products.model_values(self.indices, [left, right], np.ones(left.shape[1]), _FLOAT)

    def filled(self, values: Array) -> SparseMatrix:
        by_row, by_column = self._groups[0], self._groups[1]
        return SparseMatrix(
            by_row._replace(values=values), by_column._replace(values=values.take(self._by_column))
        )


class SparseMatrix(NamedTuple):
    by_row: Groups
    by_column: Groups

    def __matmul__(self, block: Array) -> Array:
        return products.mttkrp(self.by_row, pack([block], _FLOAT))

    @property
    def T(self) -> SparseMatrix:
        return SparseMatrix(self.by_column, self.by_row)


class Triplets(NamedTuple):
    """The matrix ``left * values @ right.T``, with orthonormal columns and falling values."""

    left: Array
    values: Array
    right: Array


class SparsePlusLowRank(NamedTuple):
    """The matrix ``sparse + left @ right.T``."""

    sparse: SparseMatrix
    left: Array
    right: Array

    def __matmul__(self, block: Array) -> Array:
        product = self.sparse @ block
        if self.left.shape[1]:
            product += matmul(self.left, overlaps(self.right, block))
        return product

    @property
    def T(self) -> SparsePlusLowRank:
        return SparsePlusLowRank(self.sparse.T, self.right, self.left)

    def leading(self, rank: int, effort: Effort, guess: Triplets | None = None) -> Triplets:
        """The truncated SVD."""
        size = len(self.right)
        if size > len(self.left):
            turned = self.T.leading(rank, effort, guess and Triplets(*guess[::-1]))
            return Triplets(*turned[::-1])
        if size <= 5 * block_width(rank):
            basis = leading_eigenvectors(self.T @ (self @ np.eye(size)), rank)[1]
        else:
            basis = dominant_eigenvectors(
                lambda block: self.T @ (self @ block),
                size,
                rank,
                _FLOAT,
                effort,
                guess and guess.right,
            )[1]
        left, values, turn = np.linalg.svd(self @ basis, full_matrices=False)
        return Triplets(left, values, basis @ turn.T)
