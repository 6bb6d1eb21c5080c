"""Choosing the ridge penalty on held-out entries."""

import math
import time
from itertools import islice
from typing import NamedTuple

import numpy as np

from tensorkit._entries.holdout import hold_out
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
    fits: list[list[Array]]
    """The rows that were fitted to each split."""


def usual_penalty(problem: RatingProblem) -> float:
    """About where the penalty starts to silence components that hold only noise."""
    counts = (len(problem.values) / size for size in problem.data.shape)
    weight = problem.factor_variance ** (problem.order / 2 - 1)
    return 2 * weight * sum(map(math.sqrt, counts)) / problem.order


def choose_penalty(problem: RatingProblem, controls: Controls) -> Choice:
    """Walk down from the usual penalty, each fit starting from the last; or else up."""
    splits = [_Split(problem, controls)]
    usual, n_held = usual_penalty(problem), len(splits[0].held.values)
    if not n_held:
        return Choice(usual / 2, 1.0, [splits[0].start])
    splits += [
        _Split(problem, controls) for _ in range(min(_ENOUGH_HELD // n_held, _MOST_SPLITS - 1))
    ]

    def tried(penalty: float, fits: list[list[Array]], n_sweeps: int) -> Choice:
        pairs = zip(splits, fits, strict=True)
        errors, new = zip(*(s.refit(rows, penalty, n_sweeps) for s, rows in pairs), strict=True)
        return Choice(penalty, float(np.mean(errors)), list(new))

    best = first = tried(_FIRST * usual, [split.start for split in splits], _FIRST_SWEEPS)
    for downwards in True, False:
        last, misses = first, 0
        while misses < _PATIENCE and time.perf_counter() < controls.deadline(0.6):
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
    def __init__(self, problem: RatingProblem, controls: Controls) -> None:
        kept, self.held = hold_out(problem.indices, problem.values, controls.rng)
        self._problem, self._fitter = problem, problem.fitter(kept)
        self.start = problem.start(self._fitter, controls)

    def refit(self, rows: list[Array], penalty: float, n_sweeps: int) -> tuple[float, list[Array]]:
        """The held-out error, and the rows."""
        problem, rows = self._problem, [matrix.copy() for matrix in rows]
        # A component that a higher penalty silenced could not come back from zero.
        faint = _SILENT * min(penalty / usual_penalty(problem), 1) ** 2
        silent = np.flatnonzero(_variances(rows, problem.columns.rank) < faint)
        for matrix, fresh in zip(rows, self.start, strict=True):
            matrix[:, silent] = fresh[:, silent]
        *_, rows = islice(ridge_sweeps(self._fitter, rows, problem.ridge_priors(penalty)), n_sweeps)
        return squared_residual(*self.held, rows) / len(self.held.values), rows


def _variances(rows: list[Array], rank: int) -> Array:
    """The part of the data's variance that each component holds."""
    return np.prod([np.mean(matrix[:, :rank] ** 2, axis=0) for matrix in rows], axis=0)
