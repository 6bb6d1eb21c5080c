"""The questions that solvers put to data. No solver asks what kind of data it has.

A *problem* lives for one run, and remembers whatever one step can reuse from the steps before. It
knows that a factor stands by its identity, so solvers replace factors and never write into them.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol

from tensorkit._arrays.systems import Systems
from tensorkit._entries.listing import Listing, LocalListing
from tensorkit._types import Array, DType, Shape
from tensorkit.data.home import Home
from tensorkit.models import Model, TuckerModel
from tensorkit.tensors.labels import Labels, mode_number


class Estimate(NamedTuple):
    """A squared residual norm that came cheaply, and how far rounding may have moved it."""

    squared_residual: float
    noise: float


class CPProblem(Protocol):
    def best_factor(self, factors: Sequence[Array], mode: int) -> tuple[Array, Array]:
        """The least-squares factor of one mode, given the others: unit columns, and weights."""

    def equations(self, factors: Sequence[Array], mode: int) -> Iterable[Systems]:
        """What `best_factor` solves, a chunk of rows at a time."""

    def estimate(self) -> Estimate:
        """The residual of the model that `best_factor` completed last."""


class TuckerProblem(Protocol):
    def best_factor(self, factors: Sequence[Array], mode: int) -> Array:
        """The best orthonormal factor of one mode, given orthonormal factors of the others."""

    def core(self, factors: Sequence[Array]) -> tuple[Array, Estimate]:
        """The core that goes with the factors at the end of a sweep, and the residual."""


class TuckerEquations(Protocol):
    def of_factor(self, factors: Sequence[Array], mode: int, core: Array) -> Iterable[Systems]:
        """The normal equations of one mode's rows, given any core and any other factors."""

    def of_core(self, factors: Sequence[Array]) -> tuple[Callable[[Array], Array], Array]:
        """Those of the core: the product with their matrix, and their right side."""


class Data(Protocol):
    """A tensor, divided by `scale` so that its squares are safe to compute with."""

    shape: Shape
    dtype: DType
    scale: float
    squared_norm: float
    """Of the known entries."""
    n_unknown: int
    labels: Labels | None = None
    is_sparse: bool = False
    """Whether the zeros are implied, so that they may be far too many to visit."""

    home: Home | None = None

    def mode(self, mode: int | str) -> int:
        return mode_number(mode, self.shape, self.labels)

    def unobserved(self, mode: int) -> Array:
        """The indices of the slices that have no known entry."""

    def entries(self) -> tuple[Array, Array]:
        """The indices of all known cells, in dictionary order, and their values."""

    def listing(self) -> Listing:
        """`entries`, wherever they lie."""
        return LocalListing(*self.entries(), self.shape)

    def nonzeros(self) -> tuple[Array, Array]:
        """As `entries`, but where every entry is known, zeros may be left out."""
        return self.entries()

    def listed(self) -> Array | None:
        """The cells not to recommend: sorted indices or a mask. None for a complete array."""

    def cp_problem(self, rank: int) -> CPProblem: ...

    def tucker_problem(self, start: TuckerModel) -> TuckerProblem:
        """`start` has orthonormal factors. Its core matters only where entries are unknown."""

    def tucker_equations(self, ranks: Shape) -> TuckerEquations: ...

    def cp_start(self, rank: int, deadline: float) -> list[Array]:
        """Factors of modes 1, 2, …, with at most `rank` unit columns, found by `deadline`."""

    def random_start(self, rank: int, deadline: float, rng: Any) -> list[Array] | None:
        """As `cp_start`, where so few entries are known that random factors would run away."""
        return None

    def filled(self, model: Model) -> Data | None:
        """Complete data with the model's entries in the holes, unless that is far larger."""
        return None

    def tucker_start(self, ranks: Shape) -> TuckerModel:
        """A rough model with orthonormal factors."""

    def squared_residual(self, model: Model) -> float:
        """Σ |x − model|² over the known entries, from the differences themselves."""

    def to_dense(self) -> Array:
        """A compact array, NaN where unknown. It may be the user's own, and is not for writing."""
