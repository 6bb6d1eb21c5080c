"""Tucker approximation by higher-order orthogonal iteration."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any, Literal

import numpy as np

from tensorkit._arrays.eigen import adjoint, orthonormalize
from tensorkit._arrays.norms import divide
from tensorkit._arrays.products import contract_modes
from tensorkit._checks import as_ranks
from tensorkit._types import Array, RngLike, Shape
from tensorkit.data import Data, as_data
from tensorkit.fit import Callback, Controls, Decomposition, ErrorGauge, State, run
from tensorkit.io.checkpoint import as_checkpoint
from tensorkit.models import TuckerModel
from tensorkit.solvers.degeneracy import runaway
from tensorkit.solvers.starts import as_init, random_matrix

# No sweep can raise the error, until a model that too few entries hold down outgrows its digits.
_BREAKDOWN, _ROUNDING = 1.01, 1e-5


def hooi(
    x: Any,
    ranks: int | Sequence[int],
    *,
    init: Literal["svd", "random"] | TuckerModel = "svd",
    tol: float = 1e-8,
    max_iter: int = 500,
    max_time: float | None = None,
    rng: RngLike = None,
    callback: Callback | None = None,
    progress: bool | None = None,
    checkpoint: str | PathLike[str] | None = None,
) -> Decomposition[TuckerModel]:
    """Fit a Tucker model of given ranks by higher-order orthogonal iteration.

    Each sweep replaces the factors of modes 0, 1, 2, … in turn by the best one given the others, to
    lower ``norm(x - model)`` (Kolda and Bader, 2009, section 4.2).

    Parameters
    ----------
    x : array, SparseTensor or ObservedTensor
        A real or complex tensor of order 2 or more. Only its known entries count.
    ranks : int or sequence of int
        The size of the core in each mode.
    init : "svd", "random" or TuckerModel
        The start: the HOSVD, random factors, or the factors of a model.
    tol : float
        Stop once a sweep changes the relative error by less than this. 0 runs `max_iter` sweeps.
    max_iter, max_time, rng, callback, progress, checkpoint
        As in `cp_als`.

    Returns
    -------
    Decomposition
        Its `model` is a `TuckerModel` with orthonormal factors.

    Examples
    --------
    >>> import numpy as np, tensorkit as tk
    >>> x = np.random.default_rng(0).standard_normal((6, 7, 8))
    >>> tk.hooi(x, (2, 3, 4)).relative_error < tk.hosvd(x, (2, 3, 4)).relative_error
    True
    """
    controls = Controls(tol, max_iter, max_time, rng, callback, progress, as_checkpoint(checkpoint))
    data = as_data(x)
    ranks = as_ranks(ranks, data.shape)
    start = as_init(init, ("svd", "random"), TuckerModel, data, ranks)
    options = {"ranks": ranks, "init": start, **controls.options}
    sweeps = _sweeps(data, ranks, start, controls)
    return run(
        "hooi", data, sweeps, controls, options, lambda data, model, *_: runaway(data, model)
    )


def _sweeps(
    data: Data, ranks: Shape, init: str | TuckerModel, controls: Controls
) -> Iterator[State[TuckerModel]]:
    past = controls.memory
    start = TuckerModel(*past["point"]) if past else _start(data, ranks, init, controls)
    factors = list(start.factors)
    problem, gauge = (
        data.tucker_problem(start),
        ErrorGauge(data, controls.tol, past.get("gauge", (False, math.inf))),
    )
    best: State[TuckerModel] | None = None
    error = gauge.memory[1]
    while True:
        for mode in range(len(factors)):
            factors[mode] = problem.best_factor(factors, mode)
        core, estimate = problem.core(factors)
        build = partial(_model, core, list(factors))
        previous, error = error, gauge.read(estimate, build)
        if best and not error < _BREAKDOWN * best.relative_error + _ROUNDING:
            yield from itertools.repeat(replace(best, distance=0.0))
        if not best or error <= best.relative_error or not best.error_is_final:
            best = State(build, error, 0.0, gauge.is_final)
        memory = {"point": (core, list(factors)), "gauge": gauge.memory}
        yield State(
            best.build,
            best.relative_error,
            gauge.change(previous, error),
            best.error_is_final,
            None,
            memory,
        )


def _model(core: Array, factors: list[Array]) -> TuckerModel:
    return TuckerModel(core, factors).with_fixed_signs()


def _start(data: Data, ranks: Shape, init: str | TuckerModel, controls: Controls) -> TuckerModel:
    if isinstance(init, TuckerModel):
        core, factors = init.astype(data.dtype)
        bases = [orthonormalize(factor) for factor in factors]
        changes = (adjoint(basis) @ factor for basis, factor in zip(bases, factors, strict=True))
        core = contract_modes(core, {mode: change.T for mode, change in enumerate(changes)})
        return TuckerModel(divide(core, data.scale), bases)
    if init == "svd":
        return data.tucker_start(ranks)
    shapes = zip(data.shape, ranks, strict=True)
    bases = [orthonormalize(random_matrix(controls.rng, shape, data.dtype)) for shape in shapes]
    return TuckerModel(np.zeros(ranks, data.dtype), bases)
