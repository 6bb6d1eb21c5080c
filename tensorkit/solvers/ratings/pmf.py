"""Probabilistic factorization."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any, Literal

from tensorkit._checks import as_choice, as_integer, as_nonnegative
from tensorkit._entries.rows import packing
from tensorkit._types import RngLike
from tensorkit.data import as_ratings
from tensorkit.fit import Callback, Controls, Decomposition, State, run
from tensorkit.io.checkpoint import as_checkpoint
from tensorkit.models import FactorModel, GaussianModel
from tensorkit.solvers.ratings.arguments import require_listable
from tensorkit.solvers.ratings.factorization import penalised_states
from tensorkit.solvers.ratings.gibbs import gibbs_states
from tensorkit.solvers.ratings.priors import LEAST_NOISE, Precisions
from tensorkit.solvers.ratings.problem import RatingProblem, squared_residual
from tensorkit.solvers.ratings.variational import variational_states

_MAX_ITER = {"variational": 500, "map": 500, "gibbs": 200}


def pmf(
    x: Any,
    rank: int = 10,
    inference: Literal["variational", "map", "gibbs"] = "variational",
    noise_precision: float | None = None,
    prior_precision: float | None = None,
    biases: bool = True,
    *,
    tol: float = 1e-4,
    max_iter: int | None = None,
    max_time: float | None = None,
    rng: RngLike = None,
    callback: Callback | None = None,
    progress: bool | None = None,
    checkpoint: str | PathLike[str] | None = None,
) -> Decomposition[FactorModel]:
    """Fit a CP model with Gaussian priors on its factors and Gaussian noise on the known entries.

    The result's `interval` gives predictive intervals.

    Parameters
    ----------
    x : ObservedTensor, or an array that is NaN or masked where unknown
        A real tensor of order 2 or more.
    rank : int
        The number of components, biases aside. Spare ones cost time, and little accuracy.
    inference : "variational", "map" or "gibbs"
        An independent Gaussian for each row; the most probable factors, which are those of
        `matrix_factorization` with ``penalty=prior_precision / noise_precision``; or samples.
    noise_precision : float, optional
        1 / variance of the noise. Left out, it is learned.
    prior_precision : float, optional
        1 / variance of each number in the factors, about a mean of zero. Left out, each mode's mean
        and covariance are learned. Unless both precisions are given, "map" chooses their ratio on
        held-out entries.
    biases : bool
        Add the mean of the entries, and a number for each slice of each mode.
    tol : float
        "variational" stops once a sweep moves the fitted values by less than this part of the
        residual, in squared norm; "map" once it changes the objective by less than this part.
    max_iter : int, optional
        The most sweeps: 500 if left out. "gibbs" always runs this many, 200 if left out, and has
        converged if its misfit has stopped falling.
    max_time, rng, callback, progress, checkpoint
        As in `cp_als`.

    Returns
    -------
    Decomposition
        Its `model` is a `FactorModel` that also has a `noise_precision`.

    Examples
    --------
    >>> import numpy as np, tensorkit as tk
    >>> rng = np.random.default_rng(0)
    >>> x = rng.normal(size=(200, 2)) @ rng.normal(size=(2, 100)) + rng.normal(size=(200, 100))
    >>> train, test = tk.train_test_split(x, 0.5, rng=0)
    >>> low, high = tk.pmf(train, rank=4, rng=0).interval(test.indices, 0.9)
    >>> print(np.mean((low < test.values) & (test.values < high)).round(1))
    0.9
    """
    rank, inference = as_integer(rank, "rank"), as_choice(inference, "inference", _MAX_ITER)  # type: ignore[assignment]
    noise = _as_precision(noise_precision, "noise_precision")
    prior = _as_precision(prior_precision, "prior_precision")
    max_iter = _MAX_ITER[inference] if max_iter is None else max_iter
    controls = Controls(tol, max_iter, max_time, rng, callback, progress, as_checkpoint(checkpoint))
    is_sampled = inference == "gibbs"
    if is_sampled and checkpoint:
        raise ValueError("inference='gibbs' keeps no checkpoint. Use 'variational'.")
    data = as_ratings(x, "pmf" + " by Gibbs sampling" * is_sampled, not is_sampled)
    require_listable(data, "pmf")
    problem = RatingProblem(data, rank, biases, with_moments=not is_sampled)
    given = Precisions(
        noise and _in_range(problem.converted(noise, 2)),
        prior and _in_range(problem.converted(prior, 2 / problem.order)),
    )
    states: Any
    if inference == "map":
        states = _map_states(
            problem, noise and prior and min(prior / noise, 1e300), given.noise, controls
        )
    elif is_sampled:
        states = gibbs_states(problem, given, controls)
    else:
        states = variational_states(problem, given, controls)
    options = {
        "rank": rank,
        "inference": inference,
        "noise_precision": noise,
        "prior_precision": prior,
        "biases": bool(biases),
    }
    return run(
        "pmf", data, states, controls, options | controls.options, predicts_empty_slices=True
    )


def _as_precision(value: Any, name: str) -> float | None:
    if value is not None and not as_nonnegative(value, name):
        raise ValueError(f"{name} must be positive, but is 0. Leave it out to have it learned.")
    return value and float(value)


def _in_range(precision: float) -> float:
    """Beyond this range a precision is as good as 0 or infinite, and products could overflow."""
    return min(max(precision, 1e-40), 1e40)


def _map_states(
    problem: RatingProblem, penalty: float | None, precision: float | None, controls: Controls
) -> Iterator[State[FactorModel]]:
    for state in penalised_states(problem, penalty, False, controls):
        yield replace(state, build=partial(_laplace, problem, state, precision))


def _laplace(
    problem: RatingProblem, state: State[FactorModel], precision: float | None
) -> GaussianModel:
    """The most probable rows, each with the covariance that it has given the other modes."""
    model, fitter = state.build(), problem.fitter()
    i, j, multiplicity = packing(problem.columns.width)
    covariances, fitted = [], 0.0
    for mode, prior in enumerate(model.priors):
        rows, moments, _ = fitter.condition(
            fitter.sample.equations(model.rows, mode), mode, prior, 1.0
        )
        covariances.append(moments - rows[:, i] * rows[:, j])
        # The parameters that the data decides, and not the prior, use up degrees of freedom.
        fitted += len(rows) * len(problem.columns.free(mode))
        fitted -= covariances[-1].sum(axis=0) @ (prior.ridge[i, j] * multiplicity)
    n = problem.count
    squares = squared_residual(problem.entries, model.rows)
    noise = 1 / precision if precision else max(squares / max(n - fitted, n / 10), LEAST_NOISE)
    pairs = zip(model.rows, covariances, strict=True)
    moments_by_mode = [rows[:, i] * rows[:, j] + noise * covariance for rows, covariance in pairs]
    return problem.model(GaussianModel, model.rows, model.priors, noise, moments_by_mode, False)
