"""Gibbs sampling of the rows, their priors and the noise (Salakhutdinov and Mnih, 2008)."""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from tensorkit._arrays.norms import squared_norm
from tensorkit._entries.rows import Prior
from tensorkit._types import Array
from tensorkit.fit import Controls, State
from tensorkit.models import SampledModel
from tensorkit.models.factor import plain_values
from tensorkit.solvers.ratings.priors import LEAST_NOISE, ModePrior, Precisions
from tensorkit.solvers.ratings.problem import RatingProblem
from tensorkit.solvers.ratings.start import guarded, warm_start

_BURN_IN = 0.1
# Samples are thinned to take about this many bytes, but never to fewer than so many.
_SAMPLE_BYTES, _FEWEST_SAMPLES = 300e6, 16


def gibbs_states(
    problem: RatingProblem, given: Precisions, controls: Controls
) -> Iterator[State[SampledModel]]:
    given, floor = guarded(problem, given, controls, may_interpolate=True)
    yield from chain_states(problem, given, floor, controls)


def chain_states(
    problem: RatingProblem, given: Precisions, floor: float, controls: Controls
) -> Iterator[State[SampledModel]]:
    """`floor` is the least noise variance."""
    fitter, rng, n = problem.fitter(), controls.rng, problem.count
    learners = [ModePrior(problem, fitter, mode, given.prior) for mode in range(problem.order)]
    rows, noise = warm_start(problem, fitter, controls)
    kept = _kept_sweeps(controls.max_iter, sum(matrix.nbytes for matrix in rows))
    chain, (indices, values) = _Chain(problem, len(kept)), problem.entries.whole()
    for sweep in itertools.count(1):
        noise = 1 / given.noise if given.noise else max(noise, floor)
        priors = []
        for mode, learner in enumerate(learners):
            priors.append(learner.drawn(rows[mode], noise, rng))
            equations = fitter.sample.equations(rows, mode)
            draws = rng.standard_normal((len(rows[mode]), problem.columns.width))
            rows[mode] = fitter.condition(equations, mode, priors[mode], noise, draws).rows
        residual = plain_values(indices, rows)
        squares = squared_norm(np.subtract(residual, values, out=residual))
        if sweep in kept:
            chain.add(rows, priors, noise, residual, squares)
        del residual
        if chain.noises:
            build, error = partial(chain.model, len(chain.noises)), chain.error
        else:
            alone = [matrix[None] for matrix in rows]
            build = partial(problem.model, SampledModel, list(rows), priors, noise, alone)
            error = problem.relative_error(squares)
        settled = sweep == controls.max_iter and chain.has_settled()
        yield State(build, error, 0.0 if settled else math.inf)
        noise = squares / rng.chisquare(n + 2)


def _kept_sweeps(n_sweeps: int, sample_bytes: int) -> range:
    burn_in = int(_BURN_IN * n_sweeps)
    most = max(_SAMPLE_BYTES // sample_bytes, _FEWEST_SAMPLES)
    return range(n_sweeps, burn_in, -math.ceil((n_sweeps - burn_in) / most))


class _Chain:
    """The samples that are kept. Adding one leaves the model of the earlier ones as it was."""

    def __init__(self, problem: RatingProblem, capacity: int) -> None:
        self._problem, width = problem, problem.columns.width
        self._samples = [np.empty((capacity, size, width)) for size in problem.data.shape]
        self._priors: list[list[Prior]] = []
        self._residuals = np.zeros(problem.count)
        self._misfits: list[float] = []
        self.noises: list[float] = []
        self.error = math.inf

    def add(
        self, rows: list[Array], priors: list[Prior], noise: float, residual: Array, squares: float
    ) -> None:
        for samples, matrix in zip(self._samples, rows, strict=True):
            samples[len(self.noises)] = matrix
        self._priors.append(priors)
        self.noises.append(noise)
        self._misfits.append(squares)
        self._residuals += residual
        self.error = self._problem.relative_error(squared_norm(self._residuals)) / len(self.noises)

    def has_settled(self) -> bool:
        """Whether the samples' misfit has stopped falling, to within its own scatter or 2 %."""
        if len(self._misfits) < _FEWEST_SAMPLES // 2:
            return False
        early, late = np.array_split(np.array(self._misfits), 2)
        floor = LEAST_NOISE * len(self._residuals)
        return bool(early.mean() < 1.02 * late.mean() + 3 * late.std() + floor)

    def model(self, n: int) -> SampledModel:
        samples = [samples[:n] for samples in self._samples]
        priors = [_average(history) for history in zip(*self._priors[:n], strict=True)]
        rows, noise = [s.mean(axis=0) for s in samples], float(np.mean(self.noises[:n]))
        return self._problem.model(SampledModel, rows, priors, noise, samples)


def _average(priors: Sequence[Prior]) -> Prior:
    ridges, trends, spans = zip(*priors, strict=True)
    return Prior(np.mean(ridges, axis=0), np.mean(trends, axis=0), spans[0])
