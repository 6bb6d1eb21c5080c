"""Data held as one array in memory."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from tensorkit._arrays import norms
from tensorkit._arrays.layout import in_memory_order, slab_axis, slabs
from tensorkit._arrays.mttkrp import DimensionTree
from tensorkit._arrays.products import contract_mode
from tensorkit._arrays.projections import ProjectionChain
from tensorkit._arrays.subspace import Subspace, leading_subspace
from tensorkit._types import Array, Shape
from tensorkit.data.complete import CompleteData
from tensorkit.models import Model


class DenseData(CompleteData):
    """A compact array, read in place."""

    def __init__(self, values: Array, squared_norm: float, scale: float = 1.0) -> None:
        self._values = values
        self.shape, self.dtype = values.shape, values.dtype
        self.squared_norm, self.scale = squared_norm, scale

    def mttkrps(self, rank: int) -> Callable[[Sequence[Array], int], Array]:
        return DimensionTree(self._values, rank).mttkrp

    def _projector(self, ranks: Shape) -> Callable[[Sequence[Array], int], Array]:
        return ProjectionChain(self._values).project

    def leading_subspace(self, mode: int, rank: int | None, budget: float = 0.0) -> Subspace:
        return leading_subspace(self._values, mode, rank=rank, budget=budget)

    def project(self, mode: int, basis: Array) -> CompleteData:
        values = contract_mode(self._values, basis.conj(), mode)
        return DenseData(values, norms.squared_norm(values), self.scale)

    def squared_residual(self, model: Model) -> float:
        block, order = in_memory_order(self._values)
        model, axis = model.transposed(order).astype(self.dtype), slab_axis(block.shape)
        stack = block.reshape(math.prod(block.shape[:axis]), block.shape[axis], -1)
        total = 0.0
        for rows in slabs(block.shape[axis], block.size):
            known = stack[:, rows].reshape(len(stack), -1)
            fitted = model.sliced(axis, rows).to_dense()
            total += norms.squared_distance(known, fitted.reshape(known.shape))
        return total

    def to_dense(self) -> Array:
        return self._values


def filled_array(x: Array, model: Model) -> DenseData:
    filled = np.where(np.isnan(x), model.to_dense(), x)
    return DenseData(filled, norms.squared_norm(filled))
