"""Starts from a thin sample of a tensor's cells.

The singular vectors of the zero-filled tensor fail there: they settle on a few large entries.
"""

import math
import time

import numpy as np

from tensorkit._arrays.eigen import adjoint, orthonormalize
from tensorkit._arrays.norms import unit_columns
from tensorkit._arrays.products import double
from tensorkit._arrays.systems import solve_each
from tensorkit._entries.equations import Sample
from tensorkit._entries.listing import Listing
from tensorkit._types import Array, Shape
from tensorkit.models import TuckerModel

# The most numbers that projecting other modes may turn an entry into.
_PROJECTED_LENGTH = 64
_MOST_SWEEPS = 30
# The warm-up ends when a sweep takes off less than this part of the squared residual, or when
# this part of the squared norm is left.
_STALLED, _FITTED = 0.002, 1e-4
# No component's prior is narrower than this part of an equal share of the data.
_LEAST_SHARE = 0.3


class BalancedSample:
    """Known entries with each slice scaled to about equal norm, which changes no rank."""

    def __init__(self, entries: Listing) -> None:
        self._shape, self._dtype, self._count = entries.shape, entries.dtype, entries.count
        self._share = self._count / math.prod(self._shape)
        self._entries, self._scales = entries.astype(double(entries.dtype)), []
        for mode, size in enumerate(self._shape):
            energies = self._entries.total(_energies, mode, size)
            scale = np.sqrt(energies / (energies.mean() or 1) + 0.1)
            self._entries = self._entries.mapped(_divided, mode, scale)
            self._scales.append(scale[:, None])

    def tucker_start(self, ranks: Shape) -> TuckerModel:
        pairs = zip(self._subspaces(ranks), self._scales, strict=True)
        bases = [orthonormalize(basis * scale).astype(self._dtype) for basis, scale in pairs]
        return TuckerModel(np.zeros(ranks, self._dtype), bases)

    def cp_start(
        self, rank: int, deadline: float, rng: np.random.Generator | None = None
    ) -> list[Array]:
        """Fit spare components under a shrinking penalty, and keep the `rank` that matter most.

        They start from singular vectors or, given a generator, at random.
        """
        width = rank + max(2, rank // 2)
        widths, factors = tuple(min(width, size) for size in self._shape), []
        bases = [np.empty((size, 0)) for size in self._shape] if rng else self._subspaces(widths)
        rng = rng or np.random.default_rng(0)
        for basis in bases:
            extra = rng.standard_normal((len(basis), width - basis.shape[1]))
            # Rounding decides a singular vector's sign, and must not decide the start.
            basis = basis * np.where(basis.sum(axis=0).real < 0, -1, 1)
            # The constant finds factors with a mean from far fewer entries than any spectrum does.
            columns = np.hstack([basis, extra / len(basis) ** 0.5]) + len(basis) ** -0.5
            factors.append(unit_columns(columns)[0])
        kept = _essential(factors, self._warm_up(factors, deadline), rank)
        pairs = zip(factors[1:], self._scales[1:], strict=True)
        return [unit_columns(factor[:, kept] * scale)[0] for factor, scale in pairs]

    def _subspaces(self, ranks: Shape) -> list[Array]:
        """Each mode's in turn. Projecting earlier modes lets many more entries meet in a fibre."""
        bases: dict[int, Array] = {}
        for mode in sorted(range(len(ranks)), key=self._shape.__getitem__):
            used: dict[int, Array] = {}
            for other in list(reversed(bases))[: len(ranks) - 2]:
                if (
                    not used
                    or ranks[other] * math.prod(ranks[m] for m in used) <= _PROJECTED_LENGTH
                ):
                    used[other] = bases[other]
            gram = self._entries.gram(mode, used, self._share)
            bases[mode] = gram.leading_subspace(ranks[mode], rough=True).basis
            del gram  # Two at once would double the peak.
        return [bases[mode] for mode in sorted(bases)]

    def _warm_up(self, factors: list[Array], deadline: float) -> Array:
        """Improve the factors by ridge regression, and return the weights.

        Each ridge is the noise that is left over the variance of that component's entries.
        """
        width, total = factors[0].shape[1], self._entries.squared_norm()
        sample = Sample(self._entries, [width] * len(factors))
        least = _LEAST_SHARE * (total or 1) / self._share / width
        ridge, residual = np.full(width, self._share), total
        for _ in range(_MOST_SWEEPS):
            before = residual
            for mode, next_size in enumerate(np.roll(self._shape, -1)):
                solution, explained = solve_each(sample.equations(factors, mode), ridge)
                factors[mode], weights = unit_columns(solution)
                residual = max(total - explained - ridge @ weights**2, 0.0)
                ridge = residual / self._count * next_size / np.maximum(weights**2, least)
            stalled = abs(before - residual) < _STALLED * residual
            if stalled or residual <= _FITTED * total or time.perf_counter() > deadline:
                break
        return weights


def _energies(indices: Array, values: Array, mode: int, size: int) -> Array:
    return np.bincount(indices[:, mode], np.abs(values) ** 2, size)


def _divided(indices: Array, values: Array, mode: int, scale: Array) -> tuple[Array, Array]:
    return indices, values / scale.take(indices[:, mode])


def _essential(factors: list[Array], weights: Array, rank: int) -> list[int]:
    """Drop components one by one, each time the one that the others can best stand in for."""
    overlaps = np.prod([adjoint(factor) @ factor for factor in factors], axis=0)
    targets, kept = overlaps @ weights, list(range(len(weights)))
    while len(kept) > rank:
        inverse = np.linalg.inv(overlaps[np.ix_(kept, kept)] + 1e-9 * np.eye(len(kept)))
        del kept[np.argmin(np.abs(inverse @ targets[kept]) ** 2 / inverse.diagonal().real)]
    return kept
