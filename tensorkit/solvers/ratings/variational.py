"""Variational Bayes with an independent Gaussian for each row (Lim and Teh, 2007)."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np

from tensorkit._arrays.norms import squared_norm
from tensorkit._entries.rows import Prior, RowFitter, packing
from tensorkit._types import Array
from tensorkit.fit import Controls, State
from tensorkit.models import GaussianModel
from tensorkit.models.factor import plain_values
from tensorkit.solvers.ratings.penalty import usual_penalty
from tensorkit.solvers.ratings.priors import LEAST_NOISE, ModePrior, Precisions
from tensorkit.solvers.ratings.problem import RatingProblem, squared_residual
from tensorkit.solvers.ratings.ridge import ridge_sweeps

_WARM_SWEEPS, _WARM_PENALTY = 4, 0.5


def warm_start(
    problem: RatingProblem, fitter: RowFitter, controls: Controls
) -> tuple[list[Array], float]:
    """Rows that fit a little too well, and their mean squared residual.

    From random rows all of the data would pass for noise, and the model would collapse to zero.
    """
    start = problem.start(fitter, controls)
    sweeps = ridge_sweeps(
        fitter, start, problem.ridge_priors(_WARM_PENALTY * usual_penalty(problem))
    )
    *_, rows = islice(sweeps, _WARM_SWEEPS)
    squares = squared_residual(problem.indices, problem.values, rows)
    return rows, max(squares / len(problem.values), LEAST_NOISE)


def variational_states(
    problem: RatingProblem, given: Precisions, controls: Controls
) -> Iterator[State[GaussianModel]]:
    fitter, modes, n = problem.fitter(), range(problem.order), len(problem.values)
    learners = [ModePrior(problem, fitter, mode, given.prior) for mode in modes]
    rows, noise = warm_start(problem, fitter, controls)
    i, j, _ = packing(problem.columns.width)
    moments = [matrix[:, i] * matrix[:, j] for matrix in rows]
    total, fitted = squared_norm(problem.values), np.zeros(n)
    while True:
        noise = 1 / given.noise if given.noise else noise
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
        noise = max((total - explained) / n, LEAST_NOISE)
        before, fitted = fitted, plain_values(problem.indices, rows)
        movement = squared_norm(np.subtract(fitted, before, out=before))
        squares = squared_norm(np.subtract(fitted, problem.values, out=before))
        del before
        distance = movement / (squares + n * LEAST_NOISE)
        yield State(build, problem.relative_error(squares), distance)
