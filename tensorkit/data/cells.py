"""The known cells one by one, for losses that have no normal equations.

An array "over the cells" of a mode lines up with that mode's `values`.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from tensorkit._arrays.mttkrp import single_mttkrp
from tensorkit._entries import products
from tensorkit._entries.sorting import Groups, group_by_mode
from tensorkit._entries.table import pack
from tensorkit._types import Array, Shape
from tensorkit.models import CPModel

_FLOAT = np.dtype(float)


class Cells(Protocol):
    values: Array
    weights: Array | None
    """Of each cell's loss."""

    def fitted(self, factors: Sequence[Array]) -> Array:
        """The CP model with unit weights, over the cells."""

    def mttkrp(self, numbers: Array, factors: Sequence[Array]) -> Array:
        """Of the tensor that holds `numbers` over the cells, for this mode."""

    def row_sums(self, numbers: Array) -> Array: ...


class GridCells:
    """Every cell of an array. Unknown ones have weight 0."""

    def __init__(self, values: Array, weights: Array | None, mode: int) -> None:
        self.values, self.weights, self._mode = values, weights, mode

    def fitted(self, factors: Sequence[Array]) -> Array:
        return CPModel(None, factors).to_dense()

    def mttkrp(self, numbers: Array, factors: Sequence[Array]) -> Array:
        return single_mttkrp(numbers, factors, self._mode)

    def row_sums(self, numbers: Array) -> Array:
        return np.einsum(numbers, range(numbers.ndim), [self._mode])


class ListedCells:
    """Some cells, sorted by this mode."""

    def __init__(
        self, indices: Array, values: Array, weights: Array | None, shape: Shape, mode: int
    ) -> None:
        self._others = [other for other in range(len(shape)) if other != mode]
        self._columns = [mode, *self._others]
        places, self._indices, self._starts = group_by_mode(
            indices, np.arange(len(values), dtype=float), mode, shape[mode], self._columns
        )
        order = places.astype(np.intp)
        self.values, self.weights = values[order], None if weights is None else weights[order]
        self._occupied = np.flatnonzero(np.diff(self._starts))

    def fitted(self, factors: Sequence[Array]) -> Array:
        ordered = [factors[mode] for mode in self._columns]
        return products.model_values(self._indices, ordered, np.ones(factors[0].shape[1]), _FLOAT)

    def mttkrp(self, numbers: Array, factors: Sequence[Array]) -> Array:
        table = pack([factors[other] for other in self._others], _FLOAT)
        return products.mttkrp(Groups(numbers, self._indices[:, 1:], self._starts), table)

    def row_sums(self, numbers: Array) -> Array:
        sums = np.zeros(len(self._starts) - 1)
        sums[self._occupied] = np.add.reduceat(numbers, self._starts[self._occupied])
        return sums
