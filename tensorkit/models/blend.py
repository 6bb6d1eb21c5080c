"""The model of `complete`: a weighted sum of other models."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tensorkit._arrays.norms import divide, unit_scale
from tensorkit._types import Array, DType, Shape
from tensorkit.models.predictor import Predictor


@dataclass(frozen=True, eq=False, repr=False)
class GridModel(Predictor):
    """Every entry, held as an array."""

    values: Array

    @property
    def shape(self) -> Shape:
        return self.values.shape

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    def to_dense(self) -> Array:
        return self.values.copy()

    def scaled(self, scale: float) -> Self:
        return replace(self, values=self.values * scale)

    def _entries(self, indices: Array) -> Array:
        return self.values[tuple(indices.T)]

    def _similarities(self, mode: int, index: int) -> Array:
        slices = np.moveaxis(divide(self.values, unit_scale(self.values)), mode, 0)
        slices = slices.reshape(len(slices), -1) - slices.mean()
        products = (lengths := np.linalg.norm(slices, axis=1)) * lengths[index]
        return slices @ slices[index] / np.where(products > 0, products, np.inf)


@dataclass(frozen=True, eq=False, repr=False)
class SquaredModel(Predictor):
    """The square of a model of the entries' square roots, plus the variance of its misses."""

    roots: Predictor
    variance: float

    @property
    def shape(self) -> Shape:
        return self.roots.shape

    @property
    def dtype(self) -> DType:
        return self.roots.dtype

    def to_dense(self) -> Array:
        return np.maximum(self.roots.to_dense(), 0) ** 2 + self.variance

    def scaled(self, scale: float) -> Self:
        return replace(self, roots=self.roots.scaled(scale**0.5), variance=self.variance * scale)

    def _entries(self, indices: Array) -> Array:
        return np.maximum(self.roots._entries(indices), 0) ** 2 + self.variance

    def _similarities(self, mode: int, index: int) -> Array:
        return self.roots._similarities(mode, index)


@dataclass(frozen=True, eq=False, repr=False)
class BlendModel(Predictor):
    """Σ weights[k] · members[k]. The members are held in double precision."""

    members: list[Predictor]
    weights: list[float]
    precision: str
    """The name of `dtype`."""

    def __repr__(self) -> str:
        return f"BlendModel(shape={self.shape}, {len(self.members)} members, dtype={self.dtype})"

    @property
    def shape(self) -> Shape:
        return self.members[0].shape

    @property
    def dtype(self) -> DType:
        return np.dtype(self.precision)

    def to_dense(self) -> Array:
        parts = (
            w * member.to_dense() for w, member in zip(self.weights, self.members, strict=True)
        )
        return np.asarray(sum(parts), self.dtype)

    def scaled(self, scale: float) -> Self:
        return replace(self, weights=[weight * scale for weight in self.weights])

    def _entries(self, indices: Array) -> Array:
        pairs = zip(self.weights, self.members, strict=True)
        return np.asarray(sum(w * member._entries(indices) for w, member in pairs), self.dtype)

    def _similarities(self, mode: int, index: int) -> Array:
        return self.members[int(np.argmax(self.weights))]._similarities(mode, index)
