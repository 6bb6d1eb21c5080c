"""ADMM for sums of trace norms, in Douglas-Rachford form.

Each unfolding has one state V = Z + U. Shrinking V's singular values splits it into a low-rank
part Z and a scaled multiplier U; one entry-wise pass then ties the unfoldings to each other and to
the data. The states are the only tensors that last from one step to the next.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tensorkit._devices import dtype_of, namespace
from tensorkit._types import Array
from tensorkit.solvers.trace_norm.coupling import Coupling, Sums, couple
from tensorkit.solvers.trace_norm.forms import Form
from tensorkit.solvers.trace_norm.unfolding import LowRank, Unfolding

_RELAXATION = 1.25
_STEPS_IN_A_ROUND = 5
# The step changes by at most this factor in a round. The limit decays, so that ADMM converges.
_LARGEST_CHANGE, _DECAY = 10.0, 0.98
_BALANCE = 3.0


@dataclass
class Round:
    """Where a round of steps ended. The tensors are the receiver's to keep or overwrite."""

    estimate: Array
    multiplier: Array
    """Empty for the overlapped norm, whose states hold the multiplier's parts."""
    shrunk_norm: float
    """Σ weight · ‖Z‖*."""
    sums: Sums


class Admm:
    def __init__(
        self, x: Array, norm: float, unfoldings: Sequence[Unfolding], form: Form, latent: bool
    ) -> None:
        """`x` is C-contiguous with NaN where unknown; `norm` is a guess at its norm when whole."""
        self.x, self._unfoldings, self._form, self._latent = x, unfoldings, form, latent
        self._weights = [unfolding.weight for unfolding in unfoldings]
        self._step = self._next_step = form.first_step(norm, float(np.mean(self._weights)))
        self._largest_change = _LARGEST_CHANGE
        self._norm, self._relative_threshold = norm, 1.0
        self._xp = xp = namespace(x)
        first = xp.where(xp.isnan(x), 0.0, x / len(unfoldings) if latent else x)
        self.states = xp.stack([first] * len(unfoldings))

    def secure_precision(self, tol: float) -> None:
        """Go over to double precision if rounding would hide a gap of `tol`.

        The multipliers are as large as the threshold, and ride on states as large as the data.
        """
        if np.finfo(dtype_of(self.x)).eps > tol / 4 * self._relative_threshold:
            self.x = self._xp.astype(self.x, self._xp.float64, copy=False)
            self.states = self._xp.astype(self.states, self._xp.float64, copy=False)

    def advance(self) -> Round:
        """Take a round of steps, then adapt the step size.

        All steps but the last may follow the singular vectors instead of computing them afresh.
        """
        nothing = self._xp.empty(0, dtype=self.x.dtype)
        for _ in range(_STEPS_IN_A_ROUND - 1):
            self._couple(self._shrink(exactly=False), nothing, nothing)
        shrunk = self._shrink(exactly=True)
        estimate = self._xp.empty_like(self.x)
        multiplier = self._xp.empty_like(self.x) if self._latent else nothing
        sums = self._couple(shrunk, estimate, multiplier)
        self._adapt(sums)
        return Round(
            estimate, multiplier, sum(z.unfolding.weight * z.trace_norm for z in shrunk), sums
        )

    def _shrink(self, exactly: bool) -> list[LowRank]:
        pairs = [(u, self.states[i, ...]) for i, u in enumerate(self._unfoldings)]
        values, found = zip(*(u.decompose(state, exactly) for u, state in pairs), strict=True)
        threshold = self._form.threshold(self._step, values, self._weights)
        self._relative_threshold = threshold * min(self._weights) / self._norm
        return [
            u.shrink(state, f, threshold * u.weight)
            for (u, state), f in zip(pairs, found, strict=True)
        ]

    def _couple(self, low_ranks: list[LowRank], estimate: Array, multiplier: Array) -> Sums:
        rescale, self._step = float(self._step / self._next_step), self._next_step
        coupling = Coupling(self._latent, float(self._pull), rescale, _RELAXATION)
        return couple(self.x, self.states, low_ranks, coupling, estimate, multiplier)

    @property
    def _pull(self) -> float:
        """How far the data pulls a known entry: the proximal step of the misfit."""
        n = len(self._unfoldings)
        return 1.0 if self._form.exact else 1 / (1 + self._step * (1 / n if self._latent else n))

    def _adapt(self, sums: Sums) -> None:
        """Balance the primal and dual residuals, each relative to its variable (Wohlberg, 2017)."""
        spread = max(sums.residuals - sums.shared, 0.0)
        primal = self._pull * sums.shared_known + (0.0 if self._latent else spread)
        dual = sums.residuals - primal
        if sums.residuals > 0 and (sums.dual > 0 or sums.primal > 0):
            above, below = _BALANCE * primal * sums.dual, dual * sums.primal
            change = (above / below) ** 0.25 if below > 0 else math.inf if above > 0 else 1.0
            limit = self._largest_change
            self._next_step = self._step * min(max(change, 1 / limit), limit)
        self._largest_change **= _DECAY
