"""Variational Bayes with an independent Gaussian for each row (Lim and Teh, 2007)."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from tensorkit._arrays.norms import squared_norm
from tensorkit._entries.rows import Prior, packing
from tensorkit._types import Array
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
    fitter, modes, n = problem.fitter(), range(problem.order), problem.count
    i, j, _ = packing(problem.columns.width)
    before: list[Array] = []
    if controls.memory:
        precisions, floor, first_noise, noise, before, moments = controls.memory["sweep"]
        given, rows, moments = Precisions(*precisions), list(before), list(moments)
    else:
        given, floor = guarded(problem, given, controls, may_interpolate=False)
        rows, first_noise = warm_start(problem, fitter, controls)
        noise, moments = first_noise, [matrix[:, i] * matrix[:, j] for matrix in rows]
    learners = [ModePrior(problem, fitter, mode, given.prior) for mode in modes]
    total = problem.entries.squared_norm()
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
        (squares, movement), before = problem.entries.total(_squares, rows, before), list(rows)
        distance = movement / (squares + n * LEAST_NOISE)
        memory = {"sweep": (tuple(given), floor, first_noise, noise, before, list(moments))}
        yield State(build, problem.relative_error(squares), distance, memory=memory)


def _squares(indices: Array, values: Array, rows: list[Array], before: list[Array]) -> Array:
    """Of the residual, and of how far the fitted values have moved."""
    fitted = plain_values(indices, rows)
    moved = squared_norm(fitted - plain_values(indices, before) if before else fitted)
    return np.array([squared_norm(np.subtract(fitted, values, out=fitted)), moved])
