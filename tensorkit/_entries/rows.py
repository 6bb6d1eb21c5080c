"""Fitting one mode's rows to known entries under a Gaussian prior, with the other modes held.

Biases are components too. After the `rank` ordinary columns comes one for each mode: it holds that
mode's biases, and is pinned to 1 in every other mode. So a model with biases is a CP model, and the
kernels for CP serve it.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from tensorkit import _kernels
from tensorkit._arrays.systems import Systems
from tensorkit._entries.equations import Sample
from tensorkit._types import Array

_NOTHING = np.empty((0, 0))


class Columns(NamedTuple):
    rank: int
    n_biases: int
    """The number of modes, or 0."""

    @property
    def width(self) -> int:
        return self.rank + self.n_biases

    def free(self, mode: int) -> list[int]:
        return [*range(self.rank), self.rank + mode][: self.width]

    def pinned(self, mode: int) -> Array:
        return np.array([self.rank + m for m in range(self.n_biases) if m != mode], np.int64)


class Prior(NamedTuple):
    """A Gaussian on one mode's rows. Its arrays are zero in the pinned columns."""

    ridge: Array
    """The precision matrix, times the variance of the noise."""
    trend: Array
    """A row's mean is ``[1, log(1 + its number of entries)] @ trend``.

    Much-rated items, for one, tend to be better rated.
    """
    span: tuple[float, float] = (0.0, 0.0)
    """The logarithm is held to the range that the trend was learned on."""


@cache
def packing(width: int) -> tuple[Array, Array, Array]:
    """The row and column of each number in a packed symmetric matrix, and how often it occurs."""
    i, j = np.triu_indices(width)
    return i, j, 2.0 - (i == j)


class Posterior(NamedTuple):
    rows: Array
    moments: Array
    """E[x xᵀ] of each row, packed; empty unless asked for."""
    explained: float
    """Σ values² less the expected squared residual, if the other modes' moments were given."""


class RowFitter:
    def __init__(self, sample: Sample, columns: Columns) -> None:
        self.sample, self.columns = sample, columns
        self.counts = [sample.listing.counts(mode) for mode in range(len(sample.listing.shape))]
        self.count = int(self.counts[0].sum())
        self.log_counts = [np.log1p(counts) for counts in self.counts]

    def solve(self, rows: Sequence[Array], mode: int, prior: Prior) -> Array:
        """The most probable rows."""
        return self.condition(self.sample.equations(rows, mode), mode, prior).rows

    def condition(
        self,
        chunks: Iterable[Systems],
        mode: int,
        prior: Prior,
        noise_variance: float | None = None,
        draws: Array | None = None,
    ) -> Posterior:
        """With a noise variance, also the moments; with standard normal draws, a sample instead."""
        size, width = len(self.counts[mode]), len(prior.ridge)
        multiplicity = packing(width)[2]
        with_moments = noise_variance is not None and draws is None
        rows = np.empty((size, width))
        moments = np.empty((size, len(multiplicity))) if with_moments else _NOTHING
        features = np.stack([np.ones(size), self.log_counts[mode].clip(*prior.span)], axis=1)
        pull = features @ (prior.trend @ prior.ridge)
        bordered = np.zeros((width, width + 1))
        bordered[:, :-1] = prior.ridge
        part, explained = slice(0), 0.0
        for systems in chunks:
            part = slice(part.stop, part.stop + len(systems.right))
            grams, slots, right = systems.for_kernel()
            _kernels.posterior.condition(
                grams,
                slots,
                right + pull[part],
                bordered,
                self.columns.pinned(mode),
                (noise_variance or 0.0) ** 0.5,
                _NOTHING if draws is None else draws[part],
                rows[part],
                moments[part],
                systems.task_count(),
            )
            if with_moments and systems.grams.ndim == 2:
                squares = np.einsum("ip,ip->p", grams, moments[part]) @ multiplicity
                explained += 2 * np.vdot(rows[part], right) - squares
        return Posterior(rows, moments, explained)
