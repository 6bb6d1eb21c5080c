"""The prior on each mode's rows, and the noise: given by the user, or learned from the rows.

A learned prior has a full covariance (Salakhutdinov and Mnih, 2008), and a mean that is linear in
the logarithm of the row's number of entries. Its own prior is normal-inverse-Wishart.
"""

from typing import NamedTuple

import numpy as np

from tensorkit._entries.rows import Prior, RowFitter, packing
from tensorkit._types import Array
from tensorkit.solvers.ratings.problem import RatingProblem

# What the biases' variance is taken to be before any row is seen, in standard units.
_BIAS_VARIANCE = 0.05
# The guesses at the covariance and at the mean count as much as so many rows. The first keeps any
# variance from reaching zero, where the model would have collapsed for good.
_ROWS_OF_SPREAD, _ROWS_OF_MEAN = 2.0, 2.0
LEAST_NOISE = 1e-13


class Precisions(NamedTuple):
    """In standard units. None is to be learned."""

    noise: float | None
    prior: float | None


class ModePrior:
    """Draws the prior if given a generator, and otherwise takes its expected precision."""

    def __init__(
        self, problem: RatingProblem, fitter: RowFitter, mode: int, precision: float | None
    ) -> None:
        self._width, rank = problem.columns.width, problem.columns.rank
        free = np.array(problem.columns.free(mode))
        self._learned = free if precision is None else free[rank:]
        self._given = np.diag((np.arange(self._width) < rank) * (precision or 0.0))
        variances = np.where(self._learned < rank, problem.factor_variance, _BIAS_VARIANCE)
        self._guess = np.diag(variances)
        # A row with no entry is a draw from the prior, and has nothing to say about it.
        self._seen = (fitter.counts[mode] > 0).astype(float)
        logarithms = fitter.log_counts[mode]
        seen = logarithms[logarithms > 0]
        self._span = float(seen.min()), float(seen.max())
        self._centring = np.array([[1, -seen.mean()], [0, 1]])
        self._features = np.stack([self._seen, self._seen * (logarithms - seen.mean())], axis=1)
        self._weights = 1 / (np.sum(self._features**2, axis=0) + _ROWS_OF_MEAN)[:, None]

    def expected(self, rows: Array, moments: Array, noise_variance: float) -> Prior:
        i, j, _ = packing(self._width)
        squares = np.empty((self._width, self._width))
        squares[i, j] = squares[j, i] = self._seen @ moments
        trend, scatter, degrees = self._posterior(rows, squares)
        return self._prior(trend, degrees * np.linalg.inv(scatter), noise_variance)

    def drawn(self, rows: Array, noise_variance: float, rng: np.random.Generator) -> Prior:
        if not self._learned.size:
            return Prior(self._given * noise_variance, np.zeros((2, self._width)), self._span)
        trend, scatter, degrees = self._posterior(rows, (rows.T * self._seen) @ rows)
        # Bartlett's construction of a Wishart matrix.
        size = len(scatter)
        lower = np.tril(rng.standard_normal((size, size)), -1)
        lower += np.diag(np.sqrt(rng.chisquare(degrees - np.arange(size))))
        root = np.linalg.solve(np.linalg.cholesky(scatter).T, lower)
        trend += np.sqrt(self._weights) * np.linalg.solve(root.T, rng.standard_normal((size, 2))).T
        return self._prior(trend, root @ root.T, noise_variance)

    def _posterior(self, rows: Array, squares: Array) -> tuple[Array, Array, float]:
        """The trend, the scatter matrix about it and its degrees of freedom."""
        sums = (self._features.T @ rows)[:, self._learned]
        trend, pseudo_rows = self._weights * sums, len(self._learned) + _ROWS_OF_SPREAD
        scatter = squares[self._learned][:, self._learned] - sums.T @ trend
        return trend, scatter + pseudo_rows * self._guess, self._seen.sum() + pseudo_rows

    def _prior(self, trend: Array, precision: Array, noise_variance: float) -> Prior:
        whole, means = self._given.copy(), np.zeros((2, self._width))
        whole[self._learned[:, None], self._learned] = precision
        means[:, self._learned] = self._centring @ trend
        return Prior(whole * noise_variance, means, self._span)
