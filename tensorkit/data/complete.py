"""Data with no unknown entry, which has singular vectors and can be projected."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from tensorkit._arrays.products import contract_mode
from tensorkit._arrays.subspace import Subspace
from tensorkit._entries.sorting import cells_where
from tensorkit._memory import require_memory
from tensorkit._types import Array, DType, Shape
from tensorkit.data.normal_equations import SharedGramProblem
from tensorkit.data.projected import ProjectedProblem
from tensorkit.data.protocol import CPProblem, Data, TuckerEquations, TuckerProblem
from tensorkit.data.tucker_equations import OverWholeTensor
from tensorkit.models import TuckerModel

# Rounding alone leaves an error of up to this many units.
ROUNDING = 8
type Probes = Callable[[Shape, DType], list[Array]]
"""Draws a factor for each mode."""


class CompleteData(Data, ABC):
    n_unknown = 0

    @abstractmethod
    def leading_subspace(self, mode: int, rank: int | None, budget: float = 0.0) -> Subspace:
        """`rank` leading left singular vectors, or the fewest that discard at most `budget`."""

    @abstractmethod
    def project(self, mode: int, basis: Array) -> CompleteData:
        """The coordinates in an orthonormal basis of one mode."""

    @abstractmethod
    def mttkrps(self, rank: int) -> Callable[[Sequence[Array], int], Array]:
        """A function that gives one mode's MTTKRP, and reuses what it can of the last."""

    @abstractmethod
    def _projector(self, ranks: Shape) -> Callable[[Sequence[Array], int], Array]:
        """A function that projects on the factors of all modes but one."""

    def core(self, bases: Sequence[Array]) -> Array:
        """The coordinates in an orthonormal basis of every mode."""
        projected = self._projector(tuple(basis.shape[1] for basis in bases))(bases, 0)
        return contract_mode(projected, bases[0].conj(), 0)

    def sketches(self, probes: Probes) -> list[Array]:
        """Each mode's MTTKRP with the same factors."""
        factors = probes(self.shape, self.dtype)
        mttkrp = self.mttkrps(factors[0].shape[1])
        return [mttkrp(factors, mode) for mode in range(len(factors))]

    def cp_problem(self, rank: int) -> CPProblem:
        return SharedGramProblem(self, rank, self.mttkrps(rank))

    def tucker_problem(self, start: TuckerModel) -> TuckerProblem:
        return ProjectedProblem(self, self._projector(start.ranks))

    def tucker_equations(self, ranks: Shape) -> TuckerEquations:
        return OverWholeTensor(self._projector(ranks))

    def unobserved(self, mode: int) -> Array:
        return np.empty(0, int)

    def entries(self) -> tuple[Array, Array]:
        # Each entry's indices and value, and their sorted copies.
        n_bytes = np.dtype((np.void, len(self.shape) * 8 * (len(self.shape) + 1)))
        require_memory(self.shape, n_bytes, "Listing every cell of x", "Use svd or cp_als.")
        return cells_where(np.ones(self.shape, bool)), self.to_dense().ravel()

    def nonzeros(self) -> tuple[Array, Array]:
        values = self.to_dense()
        return cells_where(stored := values != 0), values[stored]

    def listed(self) -> Array | None:
        return None

    def cp_start(self, rank: int, deadline: float) -> list[Array]:
        cells = math.prod(self.shape)
        widths = (min(rank, size, cells // size) for size in self.shape[1:])
        return [self.leading_subspace(mode, width).basis for mode, width in enumerate(widths, 1)]

    def tucker_start(self, ranks: Shape) -> TuckerModel:
        return self.truncate(ranks)

    def truncate(
        self, ranks: Shape | None, max_error: float = 0.0, sequential: bool = True
    ) -> TuckerModel:
        """The HOSVD to `ranks`, or else to `max_error`."""
        rounding = ROUNDING * float(np.finfo(self.dtype).eps)
        # The squared error is at most the sum of what the modes discard.
        budget = max(max_error - rounding, 0.0) ** 2 * self.squared_norm
        factors: dict[int, Array] = {}
        core = self
        for mode in sorted(range(len(self.shape)), key=self.shape.__getitem__):
            share = budget / (len(self.shape) - len(factors))
            source = core if sequential else self
            rank = ranks[mode] if ranks else None
            factors[mode], discarded = source.leading_subspace(mode, rank, share)
            budget -= discarded
            core = core.project(mode, factors[mode])
        return TuckerModel(core.to_dense(), [factors[mode] for mode in sorted(factors)])
