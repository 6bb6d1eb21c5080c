"""Nonnegative CP by multiplicative updates."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from tensorkit._arrays.quadratics import Quadratics
from tensorkit._checks import as_integer
from tensorkit._types import Array, RngLike
from tensorkit.data import Data, Estimate, as_real_data
from tensorkit.fit import Callback, Controls, Decomposition, ErrorGauge, State, run
from tensorkit.models import CPModel
from tensorkit.solvers.degeneracy import divergence
from tensorkit.solvers.starts import as_init, positive_start, random_positive

_EPSILON = 1e-12


def cp_nmu(
    x: Any,
    rank: int,
    *,
    init: Literal["random"] | CPModel = "random",
    tol: float = 1e-6,
    max_iter: int = 2000,
    max_time: float | None = None,
    rng: RngLike = None,
    callback: Callback | None = None,
    progress: bool | None = None,
) -> Decomposition[CPModel]:
    """Nonnegative least-squares CP by multiplicative updates (Welling and Weber, 2001).

    ``cp(x, rank, nonnegative=True)`` reaches the same optimum sooner. The arguments are those of
    `cp_als`.

    Examples
    --------
    >>> import tensorkit as tk
    >>> tk.cp_nmu(tk.outer([3, 4], [1, 0], [0, 2]), 1).model.weights.round(6)
    array([10.])
    """
    rank = as_integer(rank, "rank")
    controls = Controls(tol, max_iter, max_time, rng, callback, progress)
    data = as_real_data(x, "cp_nmu")
    start = as_init(init, ("random",), CPModel, data, (rank,) * len(data.shape))
    factors = positive_start(
        random_positive(data.shape, rank, controls.rng) if isinstance(start, str) else start
    )
    sweeps = multiplicative_sweeps(data, factors, range(len(factors)), controls.tol, epsilon=0.0)
    options = {"rank": rank, "init": start, **controls.options}
    return run("cp_nmu", data, sweeps, controls, options, divergence)


def multiplicative_sweeps(
    data: Data, start: Sequence[Array], modes: Sequence[int], tol: float, epsilon: float = _EPSILON
) -> Iterator[State[CPModel]]:
    """`epsilon` is added above and below each ratio."""
    factors = [np.ascontiguousarray(factor, data.dtype) for factor in start]
    rank, error = factors[0].shape[1], math.inf
    problem, gauge = data.cp_problem(rank), ErrorGauge(data, tol)
    noise = 16 * float(np.finfo(data.dtype).eps) * data.squared_norm
    while True:
        for mode in modes:
            rows = Quadratics.of(problem.equations(factors, mode))
            pull = np.maximum(rows.right, 0) + epsilon
            moved = factors[mode] * pull / (rows.times(factors[mode]) + (epsilon or 1e-300))
            factors[mode] = moved.astype(data.dtype, copy=False)
        build = partial(CPModel.from_sweep, np.ones(rank), list(factors))
        estimate = Estimate(data.squared_norm - rows.explained(moved), noise)
        previous, error = error, gauge.read(estimate, build)
        yield State(build, error, gauge.change(previous, error), gauge.is_final)
