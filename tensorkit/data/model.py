"""Data that is itself a CP or Tucker model, such as a compressed form of something larger."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from tensorkit._arrays.eigen import triangular_factor
from tensorkit._arrays.products import double
from tensorkit._arrays.subspace import Subspace, leading_subspace
from tensorkit._types import Array, Shape
from tensorkit.data.complete import CompleteData
from tensorkit.data.dense import DenseData
from tensorkit.models import Model

# Two models are compared entry by entry if their joint core has at most this many cells.
_LARGEST_CORE = 1 << 22


class ModelData(CompleteData):
    """No answer forms the model's entries."""

    def __init__(self, model: Model, scale: float = 1.0) -> None:
        self._model, self.shape, self.dtype = model, model.shape, model.dtype
        self.squared_norm, self.scale = model.norm() ** 2, scale

    def mttkrps(self, rank: int) -> Callable[[Sequence[Array], int], Array]:
        return self._model.mttkrp

    def _projector(self, ranks: Shape) -> Callable[[Sequence[Array], int], Array]:
        def project(factors: Sequence[Array], mode: int) -> Array:
            others = {other: factor for other, factor in enumerate(factors) if other != mode}
            return self._model.projected(others).to_dense()

        return project

    def leading_subspace(self, mode: int, rank: int | None, budget: float = 0.0) -> Subspace:
        slices = self._model.factors[mode] @ self._model.slice_root(mode)
        return leading_subspace(slices, 0, rank=rank, budget=budget)

    def project(self, mode: int, basis: Array) -> CompleteData:
        return ModelData(self._model.projected({mode: basis}), self.scale)

    def squared_residual(self, model: Model) -> float:
        ours, theirs = (each.astype(double(self.dtype)) for each in (self._model, model))
        pairs = list(zip(ours.factors, theirs.factors, strict=True))
        joint = [np.hsplit(triangular_factor(np.hstack(p)), [p[0].shape[1]]) for p in pairs]
        if math.prod(len(left) for left, _ in joint) > _LARGEST_CORE:
            return self.squared_norm - 2 * ours.inner(theirs).real + theirs.norm() ** 2
        core = ours.with_factors([left for left, _ in joint]).to_dense()
        fitted = theirs.with_factors([right for _, right in joint])
        return DenseData(core, self.squared_norm).squared_residual(fitted)

    def to_dense(self) -> Array:
        return self._model.to_dense()
