"""Where the Bayesian methods begin."""

import time

from tensorkit._arrays.norms import squared_norm
from tensorkit._entries.rows import RowFitter
from tensorkit._types import Array
from tensorkit.fit import Controls
from tensorkit.solvers.ratings.penalty import choose_penalty, refitted, usual_penalty
from tensorkit.solvers.ratings.priors import LEAST_NOISE, Precisions
from tensorkit.solvers.ratings.problem import RatingProblem, squared_residual

_SWEEPS, _PENALTY, _MOST_STAGES = 4, 0.5, 6
# Past this kurtosis, a few entries hold most of the variance.
_WILD = 20
_FEW, _MOSTLY = 200, 0.5
# The noise is taken to be at least this part of the error on held-out entries.
_LEAST_OF_HELD_OUT = 0.5


def warm_start(
    problem: RatingProblem, fitter: RowFitter, controls: Controls
) -> tuple[list[Array], float]:
    """Rows that fit a little too well, and their mean squared residual.

    From random rows all of the data would pass for noise, and the model would collapse to zero.
    """
    n, expected = problem.count, 1.0
    # Fitted parameters make the residual look smaller than the noise.
    optimism = max(1 - sum(problem.data.shape) * problem.columns.width / n, 0.1) ** 2
    rows = start = problem.start(fitter, controls)
    # The less noise there is, the fainter the components that the penalty has to let through.
    for _ in range(_MOST_STAGES):
        penalty = _PENALTY * usual_penalty(problem) * expected ** (1 - 1 / problem.order)
        rows = refitted(problem, fitter, rows, start, penalty, _SWEEPS)
        noise = max(squared_residual(problem.entries, rows) / n, LEAST_NOISE)
        before, expected = expected, noise / optimism
        if expected > before / 2 or time.perf_counter() > controls.deadline(0.5):
            break
    return rows, noise


def guarded(
    problem: RatingProblem, given: Precisions, controls: Controls, may_interpolate: bool
) -> tuple[Precisions, float]:
    """The precisions to hold fixed, and the least noise to learn.

    Where a model can fit all entries that matter exactly, because they are few or a few are huge,
    only held-out entries can tell noise from structure.
    """
    n_parameters = sum(problem.data.shape) * problem.columns.width
    is_few = may_interpolate and problem.count < min(_FEW, n_parameters)
    is_wild = (
        problem.entries.total(lambda _, values: squared_norm(values**2)) > _WILD * problem.count
    )
    if given.noise or not (is_few or is_wild):
        return given, LEAST_NOISE
    choice = choose_penalty(problem, controls, enough=0.0 if is_few else _MOSTLY)
    if is_wild and choice.unexplained > _MOSTLY and not given.prior:
        noise = min(choice.unexplained, 1.0)
        return Precisions(1 / noise, choice.penalty / noise), LEAST_NOISE
    return given, max(_LEAST_OF_HELD_OUT * min(choice.unexplained, 1.0) * is_few, LEAST_NOISE)
