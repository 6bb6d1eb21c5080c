"""`cp`: its arguments, and which route they call for."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from os import PathLike
from typing import Any

import numpy as np

from tensorkit._checks import as_integer, unwrapped
from tensorkit._types import RngLike
from tensorkit.constraints import Constraint
from tensorkit.data import Data, as_data, as_data_in_memory
from tensorkit.fit import Callback, Controls, Decomposition, State, run
from tensorkit.io.checkpoint import as_checkpoint
from tensorkit.losses import Huber, Loss
from tensorkit.models import CPModel
from tensorkit.solvers.cp.arguments import as_constraints, as_entry_weights, as_loss
from tensorkit.solvers.cp.constrained import ConstrainedRuns
from tensorkit.solvers.cp.robust import robust_fit
from tensorkit.solvers.cp.unconstrained import UnconstrainedRuns
from tensorkit.solvers.cp.weighted import WeightedLoss
from tensorkit.solvers.degeneracy import divergence_under
from tensorkit.solvers.restarts import Search
from tensorkit.solvers.starts import as_init


def cp(
    x: Any,
    rank: int,
    loss: str | Loss = "gaussian",
    nonnegative: bool | Sequence[int | str] = False,
    *,
    constraints: Mapping[Any, Constraint | Sequence[Constraint]] | Constraint | None = None,
    entry_weights: Any = None,
    init: CPModel | None = None,
    max_starts: int = 8,
    tol: float = 1e-8,
    max_iter: int = 2000,
    max_time: float | None = None,
    rng: RngLike = None,
    callback: Callback | None = None,
    progress: bool | None = None,
    checkpoint: str | PathLike[str] | None = None,
) -> Decomposition[CPModel]:
    """Find the best CP fit, with nothing to tune.

    Least squares compresses x, starts algebraically, and refines by damped Gauss-Newton. Under
    constraints or another loss, it updates one mode at a time. More starts are tried until the
    residual is seen to be noise or two starts agree. A warning says so if components diverge.

    Parameters
    ----------
    x : array, SparseTensor or ObservedTensor
        A tensor of order 2 or more; complex only for plain least squares. Only known entries count.
    rank : int
        The number of components.
    loss : str or Loss
        An object from `tensorkit.losses`, or one's name: "gaussian", "huber", "poisson",
        "poisson_log", "negative_binomial", "bernoulli_odds", "bernoulli_logit", "gamma",
        "rayleigh" or "beta".
    nonnegative : bool or list of modes
        The modes whose factors have no negative entry; True for all.
    constraints : dict, optional
        For any mode, an object from `tensorkit.constraints` or a list of them. One object alone
        applies to every mode.
    entry_weights : array or ObservedTensor, optional
        What each entry's loss is multiplied by, such as 1 / its variance. An array has the shape of
        x, or broadcasts to it; an `ObservedTensor` has the entries of x.
    init : CPModel, optional
        Continue from this model, and try no other start.
    max_starts : int
        The most starts to try on the whole of x.
    tol : float
        Stop once an iteration changes the relative error by less than this. Under a penalty or
        another loss, it is the relative change in the objective. 0 runs `max_iter` iterations.
    max_iter : int
        The most iterations, over all starts.
    max_time, rng, callback, progress, checkpoint
        As in `cp_als`.

    Returns
    -------
    Decomposition
        Its `model` is a `CPModel`. `info` holds ``"n_starts"`` and the ``"objective"``: the sum
        of the losses and the penalties; and Huber's ``"threshold"``, if that was chosen. Where the
        loss's m is odds or their logarithm, so are the model's entries; `impute` alone turns them
        into expected entries.

    Examples
    --------
    >>> import tensorkit as tk
    >>> x = tk.outer([3, 4], [1, 0], [0, 2]) + tk.outer([1, 0], [0, 1], [2, 0])
    >>> tk.cp(x, 2, nonnegative=True).model.weights.round(6)
    array([10.,  2.])
    """
    rank, max_starts = as_integer(rank, "rank"), as_integer(max_starts, "max_starts")
    loss, controls = (
        as_loss(loss),
        Controls(tol, max_iter, max_time, rng, callback, progress, as_checkpoint(checkpoint)),
    )
    has_equations = loss.is_squared_error and entry_weights is None
    data = as_data(x) if has_equations else as_data_in_memory(x, "cp with another loss or weights")
    init = unwrapped(init)
    if init is not None and not isinstance(init, CPModel):
        raise TypeError(
            f"init must be a CPModel, not {init!r}. Left out, cp chooses its own starts."
        )
    ranks = (rank,) * len(data.shape)
    as_init(init or "svd", ("svd",), CPModel, data, ranks)
    by_mode = as_constraints(constraints, nonnegative, loss, data, ranks)
    weights, zero = as_entry_weights(entry_weights, data), np.zeros(1)
    # Zeros are fitted by the zero model, under any loss that can expect them.
    is_trivial = not data.squared_norm and loss.accepts(zero).all() and not loss.mean(zero).any()
    is_least_squares = is_trivial or has_equations
    search = Search(controls.tol, controls.deadline(0.7))
    n_starts = 1 if init else max_starts
    if is_least_squares and not any(by_mode):
        free = partial(UnconstrainedRuns, data, rank, controls=controls, search=search)
        states = _states(data, free, init, n_starts, search, controls)
    elif data.dtype.kind == "c":
        raise TypeError("x is complex, but constraints, weights and other losses need real data.")
    else:
        total = None if is_least_squares else WeightedLoss(data, loss, weights)
        if total and (loss.needs_threshold or (loss.resists_outliers and not init)):
            states = _robust_states(total, rank, by_mode, init, n_starts, search, controls)
        else:
            runs_from = partial(
                ConstrainedRuns, data, rank, constraints=by_mode, total=total, controls=controls
            )
            states = _states(data, runs_from, init, n_starts, search, controls)
    options = {
        "rank": rank,
        "loss": loss.as_option(),
        "constraints": {mode: chosen for mode, chosen in enumerate(by_mode) if chosen},
        "entry_weights": entry_weights,
        "init": init,
        "max_starts": max_starts,
    }
    return run(
        "cp",
        data,
        states,
        controls,
        options | controls.options,
        partial(divergence_under, loss),
    )


def _states(
    data: Data,
    runs_from: Callable[[CPModel | None], UnconstrainedRuns | ConstrainedRuns],
    init: CPModel | None,
    n_starts: int,
    search: Search,
    controls: Controls,
) -> Iterator[State[CPModel]]:
    if past := controls.memory:
        # The best model so far is the first start, and the only one if the search had ended.
        init = past["model"].scaled(data.scale)
        n_starts = 1 if past["has_chosen"] else n_starts + (n_starts > 1)
    runs = runs_from(init)
    for state in search.states(islice(runs, n_starts), runs.is_good_enough):
        squares = state.relative_error**2 * data.squared_norm * data.scale * data.scale
        objective = state.info["objective"] if state.info else squares
        state = replace(state, info={"n_starts": search.n_starts, "objective": objective})
        if controls.checkpoint:
            state.memory = {"model": state.build(), "has_chosen": math.isfinite(state.distance)}
        yield state


def _robust_states(
    total: WeightedLoss,
    rank: int,
    by_mode: Sequence[Sequence[Constraint]],
    init: CPModel | None,
    n_starts: int,
    search: Search,
    controls: Controls,
) -> Iterator[State[CPModel]]:
    """One run, from a fit that outliers do not sway, which may also choose the threshold."""
    if controls.memory:
        threshold, size, n_starts = controls.memory["robust"]
    else:
        init, threshold, size, n_starts = robust_fit(total, rank, by_mode, init, n_starts, controls)
    chosen = {"threshold": threshold} if total.loss.needs_threshold else {}
    data, total = total.data, total.under(Huber(threshold) if chosen else total.loss, size)
    runs_from = partial(
        ConstrainedRuns, data, rank, constraints=by_mode, total=total, controls=controls
    )
    for state in _states(data, runs_from, init, 1, search, controls):
        state.info = {**(state.info or {}), "n_starts": n_starts, **chosen}
        if state.memory:
            state.memory["robust"] = threshold, size, n_starts
        yield state
