"""Data that is known at a small share of its cells, held as a list of them."""

import math
from typing import Any

import numpy as np

from tensorkit._arrays.products import double
from tensorkit._entries.equations import Sample
from tensorkit._entries.listing import Listing, residuals
from tensorkit._memory import require_memory
from tensorkit._types import Array, Shape
from tensorkit.data.dense import filled_array
from tensorkit.data.protocol import CPProblem, Data, TuckerEquations, TuckerProblem
from tensorkit.data.row_wise import RowWiseCP, RowWiseTucker
from tensorkit.data.sample_starts import BalancedSample
from tensorkit.data.tucker_equations import OverSample
from tensorkit.models import Model, TuckerModel

# With at least this share of the cells known, filling in the rest is a help.
_FILLABLE_SHARE = 0.02


class ObservedData(Data):
    def __init__(self, listing: Listing, squared_norm: float, scale: float = 1.0) -> None:
        self._listing, self.shape, self.dtype = listing, listing.shape, listing.dtype
        self.squared_norm, self.scale = squared_norm, scale
        self.n_unknown = math.prod(self.shape) - listing.count

    def unobserved(self, mode: int) -> Array:
        return np.flatnonzero(self._listing.counts(mode) == 0)

    def entries(self) -> tuple[Array, Array]:
        return self._listing.whole()

    def listing(self) -> Listing:
        return self._listing

    def listed(self) -> Array | None:
        return self.entries()[0] if self._listing.is_local else None

    def cp_problem(self, rank: int) -> CPProblem:
        return RowWiseCP(self, Sample(self._listing, [rank] * len(self.shape)).equations)

    def tucker_problem(self, start: TuckerModel) -> TuckerProblem:
        return RowWiseTucker(self, Sample(self._listing, start.ranks), start)

    def tucker_equations(self, ranks: Shape) -> TuckerEquations:
        return OverSample(Sample(self._listing, ranks))

    def cp_start(self, rank: int, deadline: float) -> list[Array]:
        return BalancedSample(self._listing).cp_start(rank, deadline)

    def random_start(self, rank: int, deadline: float, rng: Any) -> list[Array]:
        return BalancedSample(self._listing).cp_start(rank, deadline, rng)

    def filled(self, model: Model) -> Data | None:
        is_thin = self._listing.count <= _FILLABLE_SHARE * math.prod(self.shape)
        return (
            None if is_thin or not self._listing.is_local else filled_array(self.to_dense(), model)
        )

    def tucker_start(self, ranks: Shape) -> TuckerModel:
        return BalancedSample(self._listing).tucker_start(ranks)

    def squared_residual(self, model: Model) -> float:
        coefficients, factors = model.astype(dtype := double(self.dtype))
        return self._listing.mapped(residuals, factors, coefficients, dtype).squared_norm()

    def to_dense(self) -> Array:
        require_memory(
            self.shape, self.dtype, "A dense form of x", "Use cp, or a penalty on a matrix."
        )
        dense, (indices, values) = np.full(self.shape, np.nan, self.dtype), self.entries()
        dense[tuple(indices.T)] = values
        return dense
