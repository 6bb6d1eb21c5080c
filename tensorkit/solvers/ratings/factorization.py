"""Regularised factorization of the known entries."""

import math
from collections.abc import Iterator
from functools import partial
from os import PathLike
from typing import Any, Literal

from tensorkit._checks import as_choice, as_integer, as_nonnegative, require_matrix
from tensorkit._entries.rows import Prior
from tensorkit._types import Array, RngLike
from tensorkit.data import as_ratings
from tensorkit.fit import Callback, Controls, Decomposition, State, run
from tensorkit.io.checkpoint import as_checkpoint
from tensorkit.models import FactorModel
from tensorkit.solvers.ratings.arguments import require_listable
from tensorkit.solvers.ratings.penalty import choose_penalty
from tensorkit.solvers.ratings.problem import RatingProblem
from tensorkit.solvers.ratings.ridge import als_steps, canonical
from tensorkit.solvers.ratings.sgd import sgd_steps


def matrix_factorization(
    x: Any,
    rank: int = 10,
    method: Literal["als", "sgd"] = "als",
    penalty: float | None = None,
    biases: bool = True,
    *,
    tol: float = 1e-4,
    max_iter: int = 500,
    max_time: float | None = None,
    rng: RngLike = None,
    callback: Callback | None = None,
    progress: bool | None = None,
    checkpoint: str | PathLike[str] | None = None,
) -> Decomposition[FactorModel]:
    """Factorize the known entries, with a penalty that keeps the model from fitting their noise.

    It minimises ``squared_error + penalty * (‖U‖² + ‖V‖²)`` (Koren, Bell and Volinsky, 2009).
    Biases are shrunk as random effects are, but no harder than the factors.

    Parameters
    ----------
    x : ObservedTensor, or an array that is NaN or masked where unknown
        A real matrix. "als" takes higher orders too.
    rank : int
        The number of components, biases aside.
    method : "als" or "sgd"
        Alternating least squares, or stochastic gradient descent with a step that adapts.
    penalty : float, optional
        Left out, it is chosen by alternating least squares on held-out entries.
    biases : bool
        Add the mean of the entries, and a number for each row and for each column.
    tol : float
        Stop once an iteration changes the objective by less than this part of it.
    max_iter, max_time, rng, callback, progress, checkpoint
        As in `cp_als`. An iteration is a sweep of "als" or an epoch of "sgd".

    Returns
    -------
    Decomposition
        Its `model` is a `FactorModel`. `info` holds the ``"penalty"`` and, if that was chosen, the
        ``"held_out_rmse"``.

    Examples
    --------
    >>> import numpy as np, tensorkit as tk
    >>> result = tk.matrix_factorization(np.diag([5.0, 3.0]), 2, penalty=1, biases=False, tol=1e-12)
    >>> result.to_dense().diagonal().round(4)  # The penalty comes off each singular value.
    array([4., 2.])
    """
    rank, by_sgd = as_integer(rank, "rank"), as_choice(method, "method", ("als", "sgd")) == "sgd"
    penalty = None if penalty is None else as_nonnegative(penalty, "penalty")
    controls = Controls(tol, max_iter, max_time, rng, callback, progress, as_checkpoint(checkpoint))
    data = as_ratings(x, "matrix_factorization" + " by SGD" * by_sgd, not by_sgd)
    require_listable(data, "matrix_factorization")
    if by_sgd and checkpoint:
        raise ValueError("method='sgd' keeps no checkpoint. Use method='als'.")
    if by_sgd:
        require_matrix(data.shape, "method='sgd'", "method='als'")
    options = {"rank": rank, "method": method, "penalty": penalty, "biases": bool(biases)}
    states = penalised_states(RatingProblem(data, rank, biases), penalty, by_sgd, controls)
    options |= controls.options
    return run("matrix_factorization", data, states, controls, options, predicts_empty_slices=True)


def penalised_states(
    problem: RatingProblem, penalty: float | None, by_sgd: bool, controls: Controls
) -> Iterator[State[FactorModel]]:
    power = 2 - 2 / problem.order
    objective, last_change, past = math.inf, 0.0, controls.memory
    if past:
        (ridge, rows, info, objective), fitter = past["step"], problem.fitter()
    elif penalty is None:
        ridge, error, _, (rows, *_) = choose_penalty(problem, controls)
        fitter = problem.fitter()
        info = {
            "penalty": problem.converted(ridge, power),
            "held_out_rmse": math.sqrt(error) * problem.unit * problem.data.scale,
        }
    else:
        ridge, fitter = problem.converted(penalty, -power), problem.fitter()
        rows, info = problem.start(fitter, controls), {"penalty": penalty}
    priors = problem.ridge_priors(ridge)
    steps = (
        sgd_steps(fitter, rows, priors, controls)
        if by_sgd
        else als_steps(fitter, rows, priors, bool(past))
    )
    for step in steps:
        build = partial(_model, problem, step.rows, priors)
        error = problem.relative_error(step.squared_residual)
        change = abs(objective - step.objective) / step.objective
        # At one step size SGD settles short of the optimum, so the next size must agree.
        distance = max(change, last_change) if by_sgd else change
        memory = {"step": (ridge, step.rows, info, step.objective)}
        yield State(build, error, distance, info=info, memory=memory)
        objective, last_change = step.objective, change


def _model(problem: RatingProblem, rows: list[Array], priors: list[Prior]) -> FactorModel:
    return problem.model(FactorModel, canonical(rows, problem.columns.rank), priors)
