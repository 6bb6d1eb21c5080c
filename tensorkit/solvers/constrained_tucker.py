"""A Tucker model with constraints on its factors, or zeros in its core."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from tensorkit._arrays import conjugate
from tensorkit._arrays.eigen import orthonormalize
from tensorkit._arrays.norms import unit_columns
from tensorkit._arrays.quadratics import Quadratics
from tensorkit._checks import as_numbers, as_ranks
from tensorkit._types import Array, RngLike, Shape
from tensorkit.constraints import Constraint, Penalty
from tensorkit.data import Data, Estimate, as_real_data
from tensorkit.fit import Callback, Controls, Decomposition, ErrorGauge, State, run
from tensorkit.losses import Gaussian
from tensorkit.models import TuckerModel
from tensorkit.solvers.cp.arguments import as_constraints
from tensorkit.solvers.cp.rules import ModeRule
from tensorkit.solvers.degeneracy import runaway
from tensorkit.solvers.starts import as_init, positive_bases

_CORE_STEPS, _CORE_TOLERANCE = 50, 1e-4


def constrained_tucker(
    x: Any,
    ranks: int | Sequence[int],
    constraints: Mapping[Any, Constraint] | Constraint | None = None,
    *,
    core_pattern: Any = None,
    init: Literal["svd", "random"] | TuckerModel = "svd",
    tol: float = 1e-7,
    max_iter: int = 2000,
    max_time: float | None = None,
    rng: RngLike = None,
    callback: Callback | None = None,
    progress: bool | None = None,
) -> Decomposition[TuckerModel]:
    """Fit a Tucker model by alternating least squares, under constraints.

    Parameters
    ----------
    x : array, SparseTensor or ObservedTensor
        A real tensor. Only its known entries count.
    ranks : int or sequence of int
    constraints : dict, optional
        For any mode, `Nonnegative`, `Unimodal`, `Orthogonal` or `Fixed`, as in `cp`.
    core_pattern : array of shape `ranks`, optional
        The core is zero wherever this is.
    init, tol, max_iter, max_time, rng, callback, progress
        As in `hooi`.

    Examples
    --------
    >>> import numpy as np, tensorkit as tk
    >>> x = np.random.default_rng(0).random((4, 5, 6))
    >>> result = tk.constrained_tucker(x, 2, {0: tk.constraints.Nonnegative()})
    >>> bool(result.model.factors[0].min() >= 0)
    True
    """
    controls = Controls(tol, max_iter, max_time, rng, callback, progress)
    data = as_real_data(x, "constrained_tucker")
    ranks = as_ranks(ranks, data.shape)
    start = as_init(init, ("svd", "random"), TuckerModel, data, ranks)
    by_mode = as_constraints(constraints, False, Gaussian(), data, ranks)
    if any(isinstance(constraint, Penalty) for chosen in by_mode for constraint in chosen):
        raise ValueError("constrained_tucker takes no penalty: the core could undo it.")
    allowed = np.ones(ranks) if core_pattern is None else as_numbers(core_pattern, "core_pattern")
    if allowed.shape != ranks:
        raise ValueError(f"core_pattern has shape {allowed.shape}, but ranks is {ranks}.")
    options = {
        "ranks": ranks,
        "constraints": dict(enumerate(by_mode)),
        "core_pattern": allowed,
        "init": start,
    }
    rules = [ModeRule(chosen, data.scale) for chosen in by_mode]
    sweeps = _sweeps(data, start, rules, allowed != 0, controls)
    return run(
        "constrained_tucker",
        data,
        sweeps,
        controls,
        options | controls.options,
        lambda data, model, *_: runaway(data, model),
    )


def least_squares_core(data: Data, factors: Sequence[Array]) -> Array:
    """The core that fits the known entries best; where several do, the least one."""
    # In orthonormal bases the equations are well conditioned, and exact at once without holes.
    bases = [orthonormalize(f) if len(f) > f.shape[1] else np.eye(len(f)) for f in factors]
    equations = data.tucker_equations(tuple(basis.shape[1] for basis in bases))
    core = conjugate.solve(*equations.of_core([b.astype(data.dtype) for b in bases]), 1e-10, 500)
    inverses = [np.linalg.pinv(basis.T @ f) for basis, f in zip(bases, factors, strict=True)]
    return TuckerModel(core, inverses).to_dense()


def _sweeps(
    data: Data,
    init: str | TuckerModel,
    rules: Sequence[ModeRule],
    allowed: Array,
    controls: Controls,
) -> Iterator[State[TuckerModel]]:
    factors = [
        unit_columns(rule.allowed(factor))[0].astype(data.dtype, order="C")
        for factor, rule in zip(
            _start(data, allowed.shape, init, rules, controls), rules, strict=True
        )
    ]
    equations, gauge = data.tucker_equations(allowed.shape), ErrorGauge(data, controls.tol)
    noise = 64 * float(np.finfo(data.dtype).eps) * data.squared_norm
    # Without it, a part of the core that the known entries do not determine grows on rounding.
    cells = math.prod(data.shape)
    damping = float(np.finfo(data.dtype).eps) ** 0.75 * ((cells - data.n_unknown) / cells)
    core, error = np.zeros(allowed.shape), math.inf
    while True:
        times, right = equations.of_core(factors)
        damped, slope = partial(_damped, times, allowed, damping), (right - times(core)) * allowed
        core = core + conjugate.solve(damped, slope, _CORE_TOLERANCE, _CORE_STEPS)
        build = partial(TuckerModel(core, factors).astype, data.dtype)
        explained = float(np.vdot(core, 2 * right - times(core)))
        previous, error = error, gauge.read(Estimate(data.squared_norm - explained, noise), build)
        yield State(build, error, gauge.change(previous, error), gauge.is_final)
        for mode, rule in enumerate(rules):
            if rule.fixed is None:
                problem = Quadratics.of(equations.of_factor(factors, mode, core))
                unit, lengths = unit_columns(
                    rule.improve(problem, factors[mode], np.ones(core.shape[mode]))
                )
                factors[mode] = np.where(lengths > 0, unit, factors[mode]).astype(data.dtype)
                core = np.moveaxis(np.moveaxis(core, mode, -1) * lengths, -1, mode)


def _damped(times: conjugate.Operator, allowed: Array, damping: float, core: Array) -> Array:
    return (times(core) + damping * core) * allowed


def _start(
    data: Data, ranks: Shape, init: str | TuckerModel, rules: Sequence[ModeRule], controls: Controls
) -> list[Array]:
    if isinstance(init, TuckerModel):
        return init.astype(np.dtype(float)).factors
    if init == "random":
        return [controls.rng.random(shape) for shape in zip(data.shape, ranks, strict=True)]
    bases = data.tucker_start(ranks).astype(np.dtype(float)).factors
    triples = zip(bases, positive_bases(bases), rules, strict=True)
    return [positive if rule.shape else basis for basis, positive, rule in triples]
