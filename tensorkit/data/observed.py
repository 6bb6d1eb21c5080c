"""Data that is known at a small share of its cells, held as a list of them."""

import math

import numpy as np

from tensorkit._arrays import norms
from tensorkit._arrays.products import double
from tensorkit._arrays.subspace import Subspace
from tensorkit._entries.equations import Sample
from tensorkit._entries.subspace import SparseGram
from tensorkit._memory import require_memory
from tensorkit._types import Array, Shape
from tensorkit.data.protocol import CPProblem, Data, TuckerProblem
from tensorkit.data.row_wise import RowWiseCP, RowWiseTucker
from tensorkit.data.sparse import SparseData
from tensorkit.models import Model, TuckerModel
from tensorkit.tensors import Labels


class ObservedData:
    labels: Labels | None = None

    def __init__(
        self, indices: Array, values: Array, shape: Shape, squared_norm: float, scale: float = 1.0
    ) -> None:
        self._entries = self._indices, self._values, self.shape = indices, values, shape
        self.dtype, self.squared_norm, self.scale = values.dtype, squared_norm, scale
        self.n_unknown = math.prod(shape) - len(values)
        self._share = len(values) / math.prod(shape)

    def unobserved(self, mode: int) -> Array:
        seen = np.zeros(self.shape[mode], bool)
        seen[self._indices[:, mode]] = True
        return np.flatnonzero(~seen)

    def cp_problem(self, rank: int) -> CPProblem:
        return RowWiseCP(self, Sample(*self._entries, [rank] * len(self.shape)).equations)

    def tucker_problem(self, start: TuckerModel) -> TuckerProblem:
        return RowWiseTucker(self, Sample(*self._entries, start.ranks), start)

    def leading_subspace(self, mode: int, rank: int | None, budget: float = 0.0) -> Subspace:
        gram = SparseGram(*self._entries, mode, {}, own_weight=self._share)
        return gram.leading_subspace(rank, budget, self.squared_norm * self._share)

    def project(self, mode: int, basis: Array) -> Data:
        return SparseData(*self._entries, self.squared_norm, self.scale).project(mode, basis)

    def squared_residual(self, model: Model) -> float:
        fitted = model.astype(double(self.dtype)).predict(self._indices)
        return norms.squared_norm(np.subtract(fitted, self._values, out=fitted))

    def to_dense(self) -> Array:
        require_memory(self.shape, self.dtype, "A dense form of x", "Use cp_als or hooi.")
        dense = np.full(self.shape, np.nan, self.dtype)
        dense[tuple(self._indices.T)] = self._values
        return dense
