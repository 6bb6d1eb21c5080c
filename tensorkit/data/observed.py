"""Data that is known at a small share of its cells, held as a list of them."""

import math

import numpy as np

from tensorkit._arrays import norms
from tensorkit._arrays.products import double
from tensorkit._entries.equations import Sample
from tensorkit._memory import require_memory
from tensorkit._types import Array, Shape
from tensorkit.data.protocol import CPProblem, Data, TuckerEquations, TuckerProblem
from tensorkit.data.row_wise import RowWiseCP, RowWiseTucker
from tensorkit.data.sample_starts import BalancedSample
from tensorkit.data.tucker_equations import OverSample
from tensorkit.models import Model, TuckerModel


class ObservedData(Data):
    def __init__(
        self, indices: Array, values: Array, shape: Shape, squared_norm: float, scale: float = 1.0
    ) -> None:
        self._entries = self._indices, self._values, self.shape = indices, values, shape
        self.dtype, self.squared_norm, self.scale = values.dtype, squared_norm, scale
        self.n_unknown = math.prod(shape) - len(values)

    def unobserved(self, mode: int) -> Array:
        seen = np.zeros(self.shape[mode], bool)
        seen[self._indices[:, mode]] = True
        return np.flatnonzero(~seen)

    def entries(self) -> tuple[Array, Array]:
        return self._indices, self._values

    def listed(self) -> Array:
        return self._indices

    def cp_problem(self, rank: int) -> CPProblem:
        return RowWiseCP(self, Sample(*self._entries, [rank] * len(self.shape)).equations)

    def tucker_problem(self, start: TuckerModel) -> TuckerProblem:
        return RowWiseTucker(self, Sample(*self._entries, start.ranks), start)

    def tucker_equations(self, ranks: Shape) -> TuckerEquations:
        return OverSample(Sample(*self._entries, ranks))

    def cp_start(self, rank: int, deadline: float) -> list[Array]:
        return BalancedSample(*self._entries).cp_start(rank, deadline)

    def tucker_start(self, ranks: Shape) -> TuckerModel:
        return BalancedSample(*self._entries).tucker_start(ranks)

    def squared_residual(self, model: Model) -> float:
        fitted = model.astype(double(self.dtype)).predict(self._indices)
        return norms.squared_norm(np.subtract(fitted, self._values, out=fitted))

    def to_dense(self) -> Array:
        require_memory(
            self.shape, self.dtype, "A dense form of x", "Use cp, or a penalty on a matrix."
        )
        dense = np.full(self.shape, np.nan, self.dtype)
        dense[tuple(self._indices.T)] = self._values
        return dense
