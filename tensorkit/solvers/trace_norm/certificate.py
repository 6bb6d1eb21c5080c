"""From a round of ADMM to a model, and to bounds that hold however far ADMM has come."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tensorkit._arrays.arithmetic import arithmetic_for
from tensorkit._arrays.norms import squared_norm
from tensorkit._devices import in_c_order, namespace
from tensorkit._pieces.on_device import OnDevice
from tensorkit._types import Array, DType
from tensorkit.data.chunked import ChunkedData
from tensorkit.data.dense import DenseData
from tensorkit.models import TuckerModel
from tensorkit.solvers.trace_norm.admm import Round
from tensorkit.solvers.trace_norm.forms import DualPoint
from tensorkit.solvers.trace_norm.unfolding import Unfolding, singular_values


@dataclass
class Candidate:
    """A tensor that is compressed in some modes, and a bound on its trace norm."""

    core: Array
    bases: dict[int, Array]
    trace_norm: float

    def to_dense(self) -> Array:
        """A new array, in C order."""
        dense, own, xp = self.core, arithmetic_for(self.core), namespace(self.core)
        for mode, basis in self.bases.items():
            dense = own.contract_mode(dense, basis.T, mode)
        return in_c_order(dense if self.bases else xp.asarray(dense, copy=True))

    def to_model(self, dtype: DType) -> TuckerModel:
        """In HOSVD form, without the columns that hold only rounding."""
        is_here = isinstance(self.core, np.ndarray)
        data = (
            DenseData(self.core, squared_norm(self.core))
            if is_here
            else ChunkedData(OnDevice(self.core))
        )
        core, factors = data.truncate(None, 16 * float(np.finfo(dtype).eps))
        for mode, basis in self.bases.items():
            factors[mode] = basis @ factors[mode]
        return TuckerModel(core, factors).astype(dtype)

    def shrink_to(self, radius: float) -> None:
        if self.trace_norm > radius:
            self.core *= float(radius / self.trace_norm)
            self.trace_norm = radius


class Overlapped:
    """N(Y) = Σ weight · ‖Y(n)‖*. Its dual norm is the least, over splits G = Σ Gₙ, of the largest
    ‖Gₙ(n)‖ / weight, so any split gives a bound."""

    latent = False

    def __init__(self, unfoldings: Sequence[Unfolding]) -> None:
        self.unfoldings = unfoldings

    def dual_point(self, last: Round, states: Array) -> DualPoint:
        dual_norm, n = 0.0, len(self.unfoldings)
        for i, unfolding in enumerate(self.unfoldings):
            largest = float(singular_values(states[i, ...] - last.estimate, unfolding.mode)[0])
            dual_norm = max(dual_norm, largest / unfolding.weight)
        return DualPoint(n * last.sums.alignment, n * n * last.sums.multiplier, dual_norm)

    def candidate(self, last: Round) -> Candidate:
        """The estimate, projected on the singular vectors that survived shrinking."""
        core, bases = last.estimate, {}
        last.estimate = np.empty(0)
        if not last.shrunk_norm:
            core[...] = 0
        for unfolding in self.unfoldings:
            basis = unfolding.basis
            if unfolding.is_tall:
                unfolding.expand(unfolding.coordinates(core, basis), basis, core)
            elif basis.shape[1] < unfolding.size:
                core, bases[unfolding.mode] = (
                    arithmetic_for(core).contract_mode(core, basis, unfolding.mode),
                    basis,
                )
        return Candidate(core, bases, sum(trace_norms(core, self.unfoldings)))


class Latent:
    """N(Y) = the least, over splits Y = Σ Yₙ, of Σ weight · ‖Yₙ(n)‖*. Its dual norm is the largest
    ‖G(n)‖ / weight."""

    latent = True

    def __init__(self, unfoldings: Sequence[Unfolding]) -> None:
        self.unfoldings = unfoldings

    def dual_point(self, last: Round, states: Array) -> DualPoint:
        largest = (singular_values(last.multiplier, u.mode)[0] / u.weight for u in self.unfoldings)
        return DualPoint(last.sums.alignment, last.sums.multiplier, float(max(largest)))

    def candidate(self, last: Round) -> Candidate:
        return Candidate(last.estimate, {}, last.shrunk_norm)


def trace_norms(x: Array, unfoldings: Sequence[Unfolding]) -> list[float]:
    return [u.weight * float(singular_values(x, u.mode).sum()) for u in unfoldings]


def misfit(
    x: Array, candidate: Candidate, norm: Overlapped | Latent, tight_below: float
) -> tuple[float, float]:
    """The squared misfit, and a bound on what mending it would add to the trace norm.

    The bound comes from the Frobenius norm alone unless the squared misfit is below `tight_below`.
    """
    dense, xp = candidate.to_dense(), namespace(x)
    squares = arithmetic_for(x).squared_distance(*(xp.reshape(a, (1, -1)) for a in (x, dense)))
    if squares < tight_below:
        dense -= x
        dense[xp.isnan(x)] = 0
        norms = trace_norms(dense, norm.unfoldings)
    else:
        norms = [u.weight * math.sqrt(u.size * squares) for u in norm.unfoldings]
    return squares, min(norms) if norm.latent else sum(norms)
