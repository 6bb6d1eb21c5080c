"""Variational Bayes with an independent Gaussian for each row (Lim and Teh, 2007)."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from tensorkit._arrays.norms import squared_norm
from tensorkit._entries.rows import Prior, packing
from tensorkit.fit import Controls, State
from tensorkit.models import GaussianModel
from tensorkit.models.factor import plain_values
from tensorkit.solvers.ratings.priors import LEAST_NOISE, ModePrior, Precisions
from tensorkit.solvers.ratings.problem import RatingProblem
from tensorkit.solvers.ratings.start import guarded, warm_start

# Counting the start's residual as so many entries keeps tiny data from passing for pure noise.
_START_ENTRIES = 30


def variational_states(
    problem: RatingProblem, given: Precisions, controls: Controls
) -> Iterator[State[GaussianModel]]:
    fitter, modes, n = problem.fitter(), range(problem.order), len(problem.values)
    given, floor = guarded(problem, given, controls, may_interpolate=False)
    learners = [ModePrior(problem, fitter, mode, given.prior) for mode in modes]
    rows, noise = warm_start(problem, fitter, controls)
    first_noise = noise
    i, j, _ = packing(problem.columns.width)
    moments = [matrix[:, i] * matrix[:, j] for matrix in rows]
    total, fitted = squared_norm(problem.values), np.zeros(n)
    while True:
        noise = 1 / given.noise if given.noise else max(noise, floor)
        priors: list[Prior] = []
        for mode in modes:
            priors.append(learners[mode].expected(rows[mode], moments[mode], noise))
            equations = fitter.sample.expected_equations(rows, moments, mode)
            rows[mode], moments[mode], explained = fitter.condition(
                equations, mode, priors[mode], noise
            )
        build = partial(
            problem.model, GaussianModel, list(rows), priors, noise, list(moments), True
        )
        noise = (total - explained) / n
        noise -= max(noise - first_noise, 0) / (1 + n / _START_ENTRIES)
        before, fitted = fitted, plain_values(problem.indices, rows)
        movement = squared_norm(np.subtract(fitted, before, out=before))
        squares = squared_norm(np.subtract(fitted, problem.values, out=before))
        del before
        distance = movement / (squares + n * LEAST_NOISE)
        yield State(build, problem.relative_error(squares), distance)
