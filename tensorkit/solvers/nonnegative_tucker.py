"""A Tucker model with no negative number in it."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any, Literal

import numpy as np

from tensorkit._arrays.norms import divide, unit_columns
from tensorkit._arrays.quadratics import Quadratics
from tensorkit._checks import as_ranks
from tensorkit._types import Array, DType, RngLike, Shape
from tensorkit.data import Data, Estimate, as_real_data
from tensorkit.fit import Callback, Controls, Decomposition, ErrorGauge, State, run
from tensorkit.models import TuckerModel
from tensorkit.solvers.degeneracy import runaway
from tensorkit.solvers.momentum import BestSweep, Momentum
from tensorkit.solvers.restarts import Search
from tensorkit.solvers.starts import as_init, positive_bases

_CORE_STEPS, _RESTARTS = 12, 2
_EXACT = 1e-4


def nonnegative_tucker(
    x: Any,
    ranks: int | Sequence[int],
    *,
    init: Literal["svd", "random"] | TuckerModel = "svd",
    tol: float = 1e-7,
    max_iter: int = 2000,
    max_time: float | None = None,
    rng: RngLike = None,
    callback: Callback | None = None,
    progress: bool | None = None,
) -> Decomposition[TuckerModel]:
    """Fit a Tucker model whose core and factors are nonnegative, by least squares.

    Each sweep improves the factors by coordinate descent and the core by projected gradients, with
    extrapolation (Xu, 2015).

    Parameters
    ----------
    x : array, SparseTensor or ObservedTensor
        A real tensor of order 2 or more. Only its known entries count.
    ranks : int or sequence of int
        The size of the core in each mode.
    init : "svd", "random" or TuckerModel
        The first start: the positive parts of the HOSVD's factors, random factors, or a model.
        Unless it is a model, up to two random starts follow.
    tol, max_iter, max_time, rng, callback, progress
        As in `cp_als`.

    Returns
    -------
    Decomposition
        Its `model` is a `TuckerModel` whose factors have unit columns.

    Examples
    --------
    >>> import tensorkit as tk
    >>> tk.nonnegative_tucker([[3, 4], [0, -1]], 1).to_dense().round(3)
    array([[3., 4.],
           [0., 0.]])
    """
    controls = Controls(tol, max_iter, max_time, rng, callback, progress)
    data = as_real_data(x, "nonnegative_tucker")
    ranks = as_ranks(ranks, data.shape)
    start = as_init(init, ("svd", "random"), TuckerModel, data, ranks)
    options = {"ranks": ranks, "init": start, **controls.options}
    starts = [start] if isinstance(start, TuckerModel) else [start, *["random"] * _RESTARTS]
    runs = (_sweeps(data, ranks, each, controls) for each in starts)
    search = Search(controls.tol, controls.deadline(0.7))
    states = search.states(runs, lambda state: state.relative_error < _EXACT)
    return run(
        "nonnegative_tucker",
        data,
        states,
        controls,
        options,
        lambda data, model, *_: runaway(data, model),
    )


def _sweeps(
    data: Data, ranks: Shape, init: str | TuckerModel, controls: Controls
) -> Iterator[State[TuckerModel]]:
    core, factors = _start(data, ranks, init, controls)
    equations, gauge = data.tucker_equations(ranks), ErrorGauge(data, controls.tol)
    core = _better_core(*equations.of_core(factors), core)[0]
    solved, momentum = list(factors), Momentum(True)
    best: BestSweep[tuple[Array, list[Array]]] = BestSweep(momentum, gauge.change)
    while True:
        for mode in range(len(factors)):
            problem = Quadratics.of(equations.of_factor(factors, mode, core))
            factor = problem.descend(factors[mode], 0.0, nonnegative=True)
            # A column that has fallen to zero hands that to the core, so that it can come back.
            unit, lengths = unit_columns(factor)
            unit = np.where(lengths > 0, unit, solved[mode]).astype(data.dtype)
            core = np.moveaxis(np.moveaxis(core, mode, -1) * lengths, -1, mode)
            factors[mode], solved[mode] = np.maximum(momentum.push(unit, solved[mode]), 0), unit
        core, explained = _better_core(*equations.of_core(factors), core)
        build = partial(_model, core, list(factors), data.dtype)
        noise = 64 * float(np.finfo(data.dtype).eps) * data.squared_norm
        error = gauge.read(Estimate(data.squared_norm - explained, noise), build)
        state = State(build, error, math.inf, gauge.is_final)
        if not best.accepts(state, error, (core, list(factors))):
            core, factors, solved = best.point[0], list(best.point[1]), list(best.point[1])
        yield best.state


def _better_core(times: Callable[[Array], Array], right: Array, core: Array) -> tuple[Array, float]:
    """Accelerated projected gradients, and the squared norm that the result explains.

    The Hessian has no negative entry, so the diagonal matrix of its row sums bounds it.
    """
    steps, ahead = 1 / np.maximum(times(np.ones(core.shape)), 1e-100), core
    for n in range(_CORE_STEPS):
        core, last = np.maximum(ahead + steps * (right - times(ahead)), 0), core
        ahead = core + n / (n + 3) * (core - last)
    return core, float(np.vdot(core, 2 * right - times(core)))


def _model(core: Array, factors: list[Array], dtype: DType) -> TuckerModel:
    units, lengths = zip(*map(unit_columns, factors), strict=True)
    return TuckerModel(core * reduce(np.multiply.outer, lengths), units).astype(dtype)


def _start(
    data: Data, ranks: Shape, init: str | TuckerModel, controls: Controls
) -> tuple[Array, list[Array]]:
    core = np.zeros(ranks)
    if isinstance(init, TuckerModel):
        core, factors = _model(init.core, [np.abs(f) + 0.0 for f in init.factors], np.dtype(float))
        core = divide(np.abs(core), data.scale)
    elif init == "svd":
        factors = positive_bases(data.tucker_start(ranks).factors)
    else:
        factors = [controls.rng.random(shape) for shape in zip(data.shape, ranks, strict=True)]
    return core, [unit_columns(np.abs(f))[0].astype(data.dtype, order="C") for f in factors]
