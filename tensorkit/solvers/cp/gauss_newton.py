"""Damped Gauss-Newton steps on all factors at once, each followed by a sweep of ALS.

The steps cross the swamps where ALS crawls, and the sweeps bring them back to the valley's floor.
Where entries are unknown, the Hessian is that of the whole tensor times the share that is known.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from tensorkit._arrays import conjugate
from tensorkit._arrays.eigen import adjoint, orthonormalize
from tensorkit._arrays.norms import unit_columns
from tensorkit._arrays.products import double, matmul
from tensorkit._arrays.quadratics import Quadratics
from tensorkit._types import Array
from tensorkit.data import CPProblem, Data
from tensorkit.fit import Controls, ErrorGauge, State
from tensorkit.models import CPModel
from tensorkit.solvers.starts import revived

_FIRST_DAMPING, _LEAST_DAMPING = 1e-3, 1e-13
_MOST_CG_STEPS, _CG_TOLERANCE = 60, 1e-4


def gauss_newton_states(
    data: Data, factors: list[Array], controls: Controls
) -> Iterator[State[CPModel]]:
    """`factors` has unit columns. Mode 0's is not looked at."""
    rank, modes = factors[-1].shape[1], range(len(factors))
    problem, gauge = data.cp_problem(rank), ErrorGauge(data, controls.tol)
    share = 1 - data.n_unknown / math.prod(data.shape)
    best: State[CPModel] | None = None
    damping, hoped, last_change = _FIRST_DAMPING, 0.0, 0.0
    factors = list(factors)
    while True:
        for mode in modes:
            factors[mode], weights = problem.best_factor(factors, mode)
        build = partial(CPModel.from_sweep, weights, list(factors))
        error = gauge.read(problem.estimate(), build)
        before = best.relative_error if best else math.inf
        change = gauge.progress(before, error)
        distance, last_change = max(change, last_change), change
        if best:
            gain = (before**2 - error**2) * data.squared_norm
            damping = _adapted(damping, gain, hoped)
        if best and not (error <= before or damping > 1e6):
            yield State(best.build, before, distance, best.error_is_final)
        else:
            best = State(build, error, distance, gauge.is_final)
            yield best
            if not weights.all():
                factors = revived(factors, weights == 0, controls.rng)
            system = _System(problem, factors, weights, share)
        factors, hoped = system.step(damping)


def _adapted(damping: float, gain: float, hoped: float) -> float:
    """Less damping after a step that gained about what was hoped, and more after a poor one."""
    if gain > 0.5 * hoped:
        damping *= 0.2
    elif not gain > 0.2 * hoped:
        damping *= 3.0 if gain > 0 else 10.0
    return min(max(damping, _LEAST_DAMPING), 1 / _LEAST_DAMPING)


class _System:
    """The Gauss-Newton equations at one model, with each component equally long in all modes.

    Outside the span of its own factor, a mode's step does not couple to the others. So conjugate
    gradients work on rank × rank blocks, whatever the size of the data.
    """

    def __init__(
        self, problem: CPProblem, factors: list[Array], weights: Array, share: float
    ) -> None:
        self._dtype, self._share, dtype = factors[0].dtype, share, double(factors[0].dtype)
        order, rank = len(factors), len(weights)
        lengths = np.maximum(weights, 1e-12 * weights.max() or 1e-100) ** (1 / order)
        self._factors = [factor.astype(dtype) * lengths for factor in factors]
        self._bases = [
            orthonormalize(f) if len(f) > rank else np.eye(len(f), rank) for f in self._factors
        ]
        # The last mode has just been solved for.
        self._slopes = [
            Quadratics.of(problem.equations(factors, mode)).slope(factors[mode] * weights)
            for mode in range(order - 1)
        ]
        self._slopes = [slope * (lengths ** (order - 1) / share) for slope in self._slopes]
        self._slopes.append(np.zeros_like(self._factors[-1]))
        self._blocks = np.array(
            [adjoint(q) @ f for q, f in zip(self._bases, self._factors, strict=True)]
        )
        self._inside = np.array(
            [adjoint(q) @ s for q, s in zip(self._bases, self._slopes, strict=True)]
        )
        grams = self._blocks.conj().mT @ self._blocks
        skipped = np.eye(order, dtype=bool)
        # Entry (n, m) is the product of all Gram matrices but those of modes n and m.
        left_out = (skipped[:, None] | skipped[None])[..., None, None]
        self._couplings = np.where(left_out, 1, grams).prod(axis=2)
        self._own = self._couplings[skipped]
        self._couplings[skipped] = 0

    def step(self, damping: float) -> tuple[list[Array], float]:
        """The moved factors, with unit columns, and the hoped-for fall in squared residual."""
        ridge = damping * float(self._own[0].diagonal().real.mean())
        own = (self._own + ridge * np.eye(self._own.shape[1])).mT
        inverse = np.linalg.inv(own)
        correction = self._solve(own, inverse) - self._inside @ inverse
        moved, hoped = [], 0.0
        for mode, slope in enumerate(self._slopes):
            step = matmul(slope, inverse[mode]) + matmul(
                self._bases[mode].astype(slope.dtype), correction[mode]
            )
            hoped += np.vdot(step, slope + ridge * step).real
            moved.append(unit_columns(self._factors[mode] + step)[0].astype(self._dtype, order="C"))
        return moved, hoped * self._share

    def _solve(self, own: Array, inverse: Array) -> Array:
        """Conjugate gradients, preconditioned by each mode's own block."""
        blocks, adjoints = self._blocks, np.ascontiguousarray(self._blocks.conj().mT)

        def times(direction: Array) -> Array:
            mixed = np.einsum("nmrs,mrs->nsr", self._couplings, adjoints @ direction)
            return direction @ own + blocks @ mixed

        return conjugate.solve(
            times, self._inside, _CG_TOLERANCE, _MOST_CG_STEPS, lambda r: r @ inverse
        )
