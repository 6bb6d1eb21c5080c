"""The step of orthogonal iteration where every entry is known."""

from collections.abc import Callable, Sequence

import numpy as np

from tensorkit._arrays.norms import squared_norm
from tensorkit._arrays.products import contract_mode
from tensorkit._arrays.subspace import leading_subspace
from tensorkit._types import Array
from tensorkit.data.protocol import Data, Estimate


class ProjectedProblem:
    """A `TuckerProblem` for any data that can be projected on all modes but one."""

    def __init__(self, data: Data, project: Callable[[Sequence[Array], int], Array]) -> None:
        self._data, self._project = data, project

    def best_factor(self, factors: Sequence[Array], mode: int) -> Array:
        self._mode, self._projected = mode, self._project(factors, mode)
        rank = factors[mode].shape[1]
        return leading_subspace(self._projected, mode, rank=rank, guess=factors[mode]).basis

    def core(self, factors: Sequence[Array]) -> tuple[Array, Estimate]:
        core = contract_mode(self._projected, factors[self._mode].conj(), self._mode)
        return core, residual_outside(self._data, core)


def residual_outside(data: Data, core: Array) -> Estimate:
    """What an orthogonal projection with this core leaves of the data, by Pythagoras."""
    noise = 16 * float(np.finfo(data.dtype).eps) * data.squared_norm
    return Estimate(data.squared_norm - squared_norm(core), noise)
