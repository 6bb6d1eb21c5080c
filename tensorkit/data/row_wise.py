"""Least squares where entries are unknown, so that each row of a factor has equations of its own.

Filling the holes in turn solves the same problem, but crawls when they are many.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from tensorkit._arrays import conjugate
from tensorkit._arrays.eigen import adjoint, orthonormalize
from tensorkit._arrays.norms import unit_columns
from tensorkit._arrays.products import contract_mode
from tensorkit._arrays.systems import Systems, solve_each
from tensorkit._entries.equations import Sample
from tensorkit._types import Array
from tensorkit.data.protocol import Data, Estimate
from tensorkit.models import TuckerModel

type Equations = Callable[[Sequence[Array], int], Iterable[Systems]]
"""A mode's equations given the other factors, in the chunks that `solve_each` takes."""

_CORE_TOLERANCE = 1e-6
_FIRST_CORE_STEPS, _CORE_STEPS = 10, 3


class RowWiseCP:
    def __init__(self, data: Data, equations: Equations) -> None:
        self._data, self._equations = data, equations
        self._known_share = 1 - data.n_unknown / np.prod(data.shape, dtype=float)

    def best_factor(self, factors: Sequence[Array], mode: int) -> tuple[Array, Array]:
        solution, self._explained = solve_each(self._equations(factors, mode))
        factor, weights = unit_columns(solution)
        self._weights = weights
        return factor.astype(self._data.dtype, copy=False), weights

    def equations(self, factors: Sequence[Array], mode: int) -> Iterable[Systems]:
        return self._equations(factors, mode)

    def estimate(self) -> Estimate:
        parts = self._known_share * float(self._weights @ self._weights)
        noise = 16 * float(np.finfo(self._data.dtype).eps) * (self._data.squared_norm + parts)
        return Estimate(self._data.squared_norm - self._explained, noise)


class RowWiseTucker:
    """Each factor is solved for with the core held, and then the core by conjugate gradients."""

    def __init__(self, data: Data, known: Sample, start: TuckerModel) -> None:
        self._data, self._known = data, known
        core = start.core.astype(known.dtype)
        self._core = self._improve(core, start.factors, _FIRST_CORE_STEPS)[0]

    def best_factor(self, factors: Sequence[Array], mode: int) -> Array:
        solution = solve_each(self._known.equations(factors, mode, self._core))[0]
        basis = orthonormalize(solution).astype(self._data.dtype, copy=False)
        self._core = contract_mode(self._core, (adjoint(basis) @ solution).T, mode)
        return basis

    def core(self, factors: Sequence[Array]) -> tuple[Array, Estimate]:
        self._core, squares = self._improve(self._core, factors, _CORE_STEPS)
        noise = (
            16 * float(np.finfo(self._data.dtype).eps) * (squares * self._data.squared_norm) ** 0.5
        )
        return self._core.astype(self._data.dtype), Estimate(squares, noise)

    def _improve(self, core: Array, factors: Sequence[Array], steps: int) -> tuple[Array, float]:
        """A better core, and its squared residual. Orthonormal factors make few steps enough."""
        known = self._known

        def times(direction: Array) -> Array:
            return known.project(known.fitted(factors, direction), factors)

        slope = known.project(known.residuals(factors, core), factors)
        core = core + conjugate.solve(times, slope, _CORE_TOLERANCE, steps)
        return core, known.residuals(factors, core).squared_norm()
