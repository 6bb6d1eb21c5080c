"""CP by alternating least squares."""

import math
from collections.abc import Iterator
from functools import partial
from os import PathLike
from typing import Any, Literal

from tensorkit._checks import as_integer
from tensorkit._types import RngLike
from tensorkit.data import Data, as_data
from tensorkit.fit import Callback, Controls, Decomposition, ErrorGauge, State, run
from tensorkit.io.checkpoint import as_checkpoint
from tensorkit.models import CPModel
from tensorkit.solvers.degeneracy import divergence
from tensorkit.solvers.momentum import Momentum
from tensorkit.solvers.starts import as_init, revived, start_factors


def cp_als(
    x: Any,
    rank: int,
    *,
    init: Literal["svd", "random"] | CPModel = "svd",
    accelerate: bool = True,
    tol: float = 1e-8,
    max_iter: int = 1000,
    max_time: float | None = None,
    rng: RngLike = None,
    callback: Callback | None = None,
    progress: bool | None = None,
    checkpoint: str | PathLike[str] | None = None,
) -> Decomposition[CPModel]:
    """Approximate a tensor by a sum of `rank` outer products, by alternating least squares.

    Each sweep solves for the factors of modes 0, 1, 2, … in turn, to lower ``norm(x - model)``
    (Kolda and Bader, 2009, section 3.4).

    Parameters
    ----------
    x : array, SparseTensor, ObservedTensor or PartitionedTensor
        Real or complex, of order 2 or more, and wherever it lies. Only its known entries count.
    rank : int
        The number of components.
    init : "svd", "random" or CPModel
        The start: each unfolding's leading singular vectors, with random columns where a mode has
        too few; random factors; or a model to continue from. Where few entries are known, "svd"
        also runs a short regularised fit with spare components.
    accelerate : bool
        Extrapolate each update, and back off when the error rises (Ang, Cohen, Gillis and Hien,
        2021). False gives the textbook iterates.
    tol : float
        Stop once a sweep changes the relative error by less than this. 0 runs `max_iter` sweeps.
    max_iter : int
        The most sweeps to run.
    max_time : float, optional
        Stop after the sweep that passes this many seconds.
    rng : int or numpy.random.Generator, optional
        The source of random starts.
    callback : function, optional
        Called with an `Iteration` after each sweep. It may raise StopIteration to end the run.
    progress : bool, optional
        Whether to show a progress bar. Left out, one appears when a run in a terminal gets long.
    checkpoint : path, optional
        A file that holds the run's state as it goes. If it exists, the run resumes from it.

    Returns
    -------
    Decomposition
        Its `model` is a `CPModel` with unit columns and falling weights.

    Examples
    --------
    >>> import tensorkit as tk
    >>> x = tk.outer([3.0, 4.0], [1.0, 0.0], [0.0, 2.0])  # norms 5, 1 and 2
    >>> tk.cp_als(x, rank=1).model.weights.round(6)
    array([10.])
    """
    rank = as_integer(rank, "rank")
    controls = Controls(tol, max_iter, max_time, rng, callback, progress, as_checkpoint(checkpoint))
    data = as_data(x)
    start = as_init(init, ("svd", "random"), CPModel, data, (rank,) * len(data.shape))
    options = {"rank": rank, "init": start, "accelerate": bool(accelerate), **controls.options}
    return run(
        "cp_als",
        data,
        _sweeps(data, rank, start, accelerate, controls),
        controls,
        options,
        divergence,
    )


def _sweeps(
    data: Data,
    rank: int,
    init: str | CPModel,
    accelerate: bool,
    controls: Controls,
) -> Iterator[State[CPModel]]:
    past, momentum = controls.memory, Momentum(accelerate)
    problem, gauge = data.cp_problem(rank), ErrorGauge(data, controls.tol)
    best: State[CPModel] | None = None
    if past:
        factors, solved, best_point, last_change, reading = past["sweep"]
        best = State(partial(CPModel.from_sweep, *best_point), *reading)
        vars(momentum).update(past["momentum"])
        gauge = ErrorGauge(data, controls.tol, past["gauge"])
    else:
        factors, last_change = start_factors(data, rank, init, controls), 0.0
        solved = factors
    while True:
        factors, solved = list(factors), list(solved)
        for mode in range(len(factors)):
            factor, weights = problem.best_factor(factors, mode)
            factors[mode] = momentum.push(factor, solved[mode])
            solved[mode] = factor
        # The last mode's own solution is the one whose error is known.
        point = weights, [*factors[:-1], factor]
        build = partial(CPModel.from_sweep, *point)
        error = gauge.read(problem.estimate(), build)
        change = gauge.change(best.relative_error if best else math.inf, error)
        # One extrapolated sweep can land at the same height by chance; two do not.
        distance, last_change = max(change, last_change) if accelerate else change, change

        if best and momentum.step and error > best.relative_error:
            momentum.back_off()
            factors = solved = best_point[1]
            best = State(best.build, best.relative_error, distance, best.error_is_final)
        else:
            if best is None and not weights.all():
                factors = revived(factors, weights == 0, controls.rng)
            momentum.speed_up()
            best, best_point = State(build, error, distance, gauge.is_final), point
        if controls.checkpoint:
            reading = best.relative_error, distance, best.error_is_final
            sweep = factors, solved, best_point, last_change, reading
            best.memory = {"sweep": sweep, "momentum": {**vars(momentum)}, "gauge": gauge.memory}
        yield best
