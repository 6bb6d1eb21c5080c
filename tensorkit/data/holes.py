"""Data held as one array that is NaN where unknown."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from tensorkit._arrays.norms import squared_norm
from tensorkit._arrays.products import double
from tensorkit._entries.equations import Sample
from tensorkit._entries.sorting import ENTRY_WORK, cells_where
from tensorkit._types import Array, Shape
from tensorkit.data.dense import DenseData, filled_array
from tensorkit.data.hole_equations import AllButHoles, OverAllCells, mttkrps_of
from tensorkit.data.protocol import CPProblem, Data, Estimate, TuckerEquations, TuckerProblem
from tensorkit.data.row_wise import RowWiseCP, RowWiseTucker
from tensorkit.data.sample_starts import BalancedSample
from tensorkit.data.tucker_equations import OverSample
from tensorkit.models import Model, TuckerModel

# Up to this share of holes, refilling them converges about as fast as if there were none.
_FEW_HOLES = 0.3
# Visiting one cell of an array takes about as long as this many multiply-adds.
_CELL_WORK = 30
# With this many known entries for each parameter, plain singular vectors are a safe start.
_PLENTY = 100


class DataWithHoles(Data):
    """Each problem works from the holes, the known cells or all cells, whichever is least work."""

    def __init__(self, values: Array, unknown: Array, squared_norm: float, scale: float) -> None:
        self._values, self.shape, self.dtype = values, values.shape, values.dtype
        self.squared_norm, self.scale = squared_norm, scale
        self._unknown, self.n_unknown = unknown, int(np.count_nonzero(unknown))
        self._hole_share = self.n_unknown / values.size

    def unobserved(self, mode: int) -> Array:
        return np.flatnonzero(self._slice_shares[mode] == 1)

    def entries(self) -> tuple[Array, Array]:
        known = ~self._unknown
        return cells_where(known), self._values[known]

    def listed(self) -> Array:
        return ~self._unknown

    def cp_problem(self, rank: int) -> CPProblem:
        ranks = (rank,) * len(self.shape)
        per_entry, per_cell = len(ranks) * (ENTRY_WORK + rank**2), _CELL_WORK + rank**2
        if (1 - self._hole_share) * per_entry < per_cell and not self._has_few_holes():
            return RowWiseCP(self, Sample(self.listing(), ranks).equations)
        zeroed = np.where(self._unknown, 0, self._values).astype(double(self.dtype), copy=False)
        if self._hole_share * per_entry < per_cell and self._has_few_holes():
            empty = [shares == 1 for shares in self._slice_shares]
            return RowWiseCP(self, AllButHoles(zeroed, rank, cells_where(self._unknown), empty))
        known = mttkrps_of((~self._unknown).astype(zeroed.dtype))
        return RowWiseCP(self, OverAllCells(mttkrps_of(zeroed), known, rank, zeroed.dtype))

    def tucker_problem(self, start: TuckerModel) -> TuckerProblem:
        if self._has_few_holes():
            # A slice that is never observed would keep its first filling.
            pairs = zip(start.factors, self._slice_shares, strict=True)
            start = start.with_factors([factor * (shares < 1)[:, None] for factor, shares in pairs])
            return _Refilling(self._values.copy("K"), self._unknown, start)
        return RowWiseTucker(self, Sample(self.listing(), start.ranks), start)

    def tucker_equations(self, ranks: Shape) -> TuckerEquations:
        return OverSample(Sample(self.listing(), ranks))

    def cp_start(self, rank: int, deadline: float) -> list[Array]:
        return self._starter(rank * sum(self.shape)).cp_start(rank, deadline)

    def random_start(self, rank: int, deadline: float, rng: Any) -> list[Array] | None:
        if self._hole_share <= 0.5:
            return None
        return BalancedSample(self.listing()).cp_start(rank, deadline, rng)

    def filled(self, model: Model) -> DenseData:
        return filled_array(self._values, model)

    def tucker_start(self, ranks: Shape) -> TuckerModel:
        return self._starter(int(np.dot(ranks, self.shape))).tucker_start(ranks)

    def squared_residual(self, model: Model) -> float:
        return DenseData(self._values, self.squared_norm).squared_residual(model)

    def to_dense(self) -> Array:
        return self._values

    def _starter(self, n_parameters: int) -> DenseData | BalancedSample:
        plenty = self._values.size - self.n_unknown > _PLENTY * n_parameters
        return self._guess() if plenty or self._has_few_holes() else BalancedSample(self.listing())

    def _guess(self) -> DenseData:
        """An unbiased estimate of the whole tensor, if the holes fall at random."""
        guess = np.where(self._unknown, 0, self._values)
        mean = guess.mean() / (1 - self._hole_share)
        guess -= mean * self._hole_share
        guess /= 1 - self._hole_share
        np.copyto(guess, mean, where=self._unknown)
        return DenseData(guess, squared_norm(guess), self.scale)

    @cached_property
    def _slice_shares(self) -> list[Array]:
        """For each mode, the share of each slice that is unknown."""
        modes = set(range(len(self.shape)))
        return [self._unknown.mean(axis=tuple(modes - {mode})) for mode in sorted(modes)]

    def _has_few_holes(self) -> bool:
        """Whether that holds for each slice too, the wholly unknown ones aside."""
        worst = max(shares[shares < 1].max() for shares in self._slice_shares)
        return self._hole_share <= _FEW_HOLES and worst <= 2 * _FEW_HOLES


class _Refilling:
    """Orthogonal iteration on a copy whose holes take the model's values after each sweep."""

    def __init__(self, filled: Array, unknown: Array, start: TuckerModel) -> None:
        self._filled, self._unknown = filled, unknown
        n_holes = np.count_nonzero(unknown)
        by_entry = n_holes * (ENTRY_WORK + start.core.size) < filled.size * _CELL_WORK
        self._holes = cells_where(unknown) if by_entry else None
        self._refill(start)

    def best_factor(self, factors: Sequence[Array], mode: int) -> Array:
        return self._problem.best_factor(factors, mode)

    def core(self, factors: Sequence[Array]) -> tuple[Array, Estimate]:
        core, (squares, noise) = self._problem.core(factors)
        before = self._fill
        self._refill(TuckerModel(core, factors))
        return core, Estimate(squares - squared_norm(self._fill - before), noise)

    def _refill(self, model: TuckerModel) -> None:
        if self._holes is None:
            self._filled[self._unknown] = self._fill = model.to_dense()[self._unknown]
        else:
            self._filled[tuple(self._holes.T)] = self._fill = model.predict(self._holes)
        self._problem = DenseData(self._filled, squared_norm(self._filled)).tucker_problem(model)
