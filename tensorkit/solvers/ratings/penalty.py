"""Choosing the ridge penalty on held-out entries."""

import math
import time
from itertools import islice
from typing import NamedTuple

import numpy as np

from tensorkit._entries.holdout import Entries, listed_folds
from tensorkit._entries.listing import Listing, LocalListing
from tensorkit._entries.rows import RowFitter
from tensorkit._types import Array
from tensorkit.fit import Controls
from tensorkit.solvers.ratings.problem import RatingProblem, squared_residual
from tensorkit.solvers.ratings.ridge import ridge_sweeps

_FIRST, _RATIO = 0.75, 1.3
_FIRST_SWEEPS, _SWEEPS = 6, 3
# The search ends after so many penalties in a row that do no better.
_PATIENCE = 2
_LEAST_PENALTY = 1e-9
# Small data is split several times, until so many entries have been held out.
_ENOUGH_HELD, _MOST_SPLITS = 1000, 6
# Parts of the variance: a component below the first is gone, and a model below the second.
_SILENT, _COLLAPSED = 1e-7, 1e-4


class Choice(NamedTuple):
    penalty: float
    held_out_error: float
    """The mean square."""
    unexplained: float
    """The same, as a part of the held-out entries' own."""
    fits: list[list[Array]]
    """The rows that were fitted to each split."""


def usual_penalty(problem: RatingProblem) -> float:
    """About where the penalty starts to silence components that hold only noise."""
    counts = (problem.count / size for size in problem.data.shape)
    weight = problem.factor_variance ** (problem.order / 2 - 1)
    return 2 * weight * sum(map(math.sqrt, counts)) / problem.order


def choose_penalty(problem: RatingProblem, controls: Controls, enough: float = 0.0) -> Choice:
    """Walk down from the usual penalty, each fit starting from the last; or else up.

    The walk ends early once less than `enough` is unexplained.
    """
    usual = usual_penalty(problem)
    parts = listed_folds(problem.entries, controls.rng, _ENOUGH_HELD, _MOST_SPLITS)
    if not parts:
        return Choice(usual / 2, 1.0, 1.0, [problem.start(problem.fitter(), controls)])
    splits = [_Split(problem, part, controls) for part in parts]
    size = float(np.mean([split.held.values**2 for split in splits])) or 1.0

    def tried(penalty: float, fits: list[list[Array]], n_sweeps: int) -> Choice:
        pairs = zip(splits, fits, strict=True)
        errors, new = zip(*(s.refit(rows, penalty, n_sweeps) for s, rows in pairs), strict=True)
        error = float(np.mean(errors))
        return Choice(penalty, error, error / size, list(new))

    best = first = tried(_FIRST * usual, [split.start for split in splits], _FIRST_SWEEPS)
    for downwards in True, False:
        last, misses = first, 0
        while misses < _PATIENCE and time.perf_counter() < controls.deadline(0.6):
            if best.unexplained < enough:
                return best
            # The best penalty falls with the noise, which lets exact data get there in few steps.
            lower = min(last.penalty / _RATIO, 2 * usual * math.sqrt(last.held_out_error))
            penalty = max(lower, _LEAST_PENALTY) if downwards else last.penalty * _RATIO
            last = tried(penalty, last.fits, _SWEEPS)
            if not downwards and _variances(last.fits[0], problem.columns.rank).sum() < _COLLAPSED:
                break
            misses = 0 if last.held_out_error < (1 - 1e-4) * best.held_out_error else misses + 1
            best = best if misses else last
        if best is not first:
            break
    return best


class _Split:
    def __init__(
        self, problem: RatingProblem, split: tuple[Listing, Entries], controls: Controls
    ) -> None:
        kept, self.held = split
        self._problem, self._fitter = problem, problem.fitter(kept)
        self.start = problem.start(self._fitter, controls)

    def refit(self, rows: list[Array], penalty: float, n_sweeps: int) -> tuple[float, list[Array]]:
        """The held-out error, and the rows."""
        rows = refitted(self._problem, self._fitter, rows, self.start, penalty, n_sweeps)
        held = LocalListing(*self.held, self._problem.data.shape)
        return squared_residual(held, rows) / held.count, rows


def refitted(
    problem: RatingProblem,
    fitter: RowFitter,
    rows: list[Array],
    start: list[Array],
    penalty: float,
    n_sweeps: int,
) -> list[Array]:
    """After some sweeps at a new penalty. Components that an earlier one silenced start again."""
    faint = _SILENT * min(penalty / usual_penalty(problem), 1) ** 2
    silent = np.flatnonzero(_variances(rows, problem.columns.rank) < faint)
    rows = [matrix.copy() for matrix in rows]
    for matrix, fresh in zip(rows, start, strict=True):
        matrix[:, silent] = fresh[:, silent]
    return next(
        islice(ridge_sweeps(fitter, rows, problem.ridge_priors(penalty)), n_sweeps - 1, None)
    )


def _variances(rows: list[Array], rank: int) -> Array:
    """The part of the data's variance that each component holds."""
    return np.prod([np.mean(matrix[:, :rank] ** 2, axis=0) for matrix in rows], axis=0)
