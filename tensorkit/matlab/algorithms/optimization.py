"""CP by L-BFGS-B on all factors at once: plain, with missing entries, and symmetric."""

import math
import time
from collections.abc import Mapping
from itertools import count
from typing import Any

import numpy as np

import tensorkit.matlab as ttb
from tensorkit._checks import as_choice, as_integer, as_nonnegative, as_positive
from tensorkit._threads import serial_blas
from tensorkit._types import Array
from tensorkit.data import Data, as_complete_data, as_real_data, require_real
from tensorkit.losses import Gaussian
from tensorkit.matlab import streams
from tensorkit.matlab.algorithms.shared import Printer, arranged, as_input, cp_start
from tensorkit.matlab.arguments import as_integers, options, with_defaults
from tensorkit.matlab.classes.base import Multiway, is_number
from tensorkit.matlab.classes.symmetric_kruskal import implicit_objective
from tensorkit.solvers.gradient.objectives import Objective, factors_of, squared_error, summed_loss
from tensorkit.solvers.gradient.quasi_newton import minimize
from tensorkit.tensors import ObservedTensor

EPSILON = float(np.finfo(float).eps)
_METHODS = "lbfgsb", "lbfgs"


def optimize(
    objective: Objective,
    start: Array,
    bounds: tuple[float, float],
    printer: Printer,
    **settings: Any,
) -> Any:
    """SciPy's result, with the `seconds` that it took. `settings` are SciPy's."""
    numbers, began, callback = count(1), time.perf_counter(), settings.pop("callback", None)

    def report(table: Array, value: float) -> bool:
        printer.iteration(next(numbers), f=value)
        if callback:
            callback(table.ravel())
        return True

    if not bounds[0] <= bounds[1]:
        raise ValueError(f"lower={bounds[0]} is above upper={bounds[1]}.")
    with serial_blas:
        result = minimize(objective, np.clip(start, *bounds), bounds, report, **settings)
    result.seconds = time.perf_counter() - began
    printer.say(f" Final f = {result.fun:.6e} after {result.nit} iterations: {result.message}")
    return result


def table_of(model: ttb.ktensor) -> Array:
    return np.concatenate(model.tolist(), dtype=float)


def known_entries(X: Multiway, W: Any, method: str) -> Data:
    """X where W is 1. Nothing else of X is read."""
    X._require_same_shape(W := as_input(W), method)
    marks = W.vals if isinstance(W, ttb.sptensor) else W.__tensorkit__()
    if not ((marks == 0) | (marks == 1)).all():
        raise ValueError(
            f"{method} takes a mask of 0 and 1. For weights, use tk.cp's entry_weights."
        )
    if isinstance(W, ttb.sptensor):
        values = X._at(W.subs)
        known: Any = ObservedTensor(W.subs, values, X.shape)
    else:
        known = np.where(marks == 1, X.to_tensor().data, np.nan)
    data = as_real_data(known, method)
    if data.n_unknown != math.prod(X.shape) - np.count_nonzero(marks):
        raise ValueError(f"{method} was given NaN at an entry that the mask marks as known.")
    return data


def _named_starts(source: Any) -> dict[str, Any]:
    return {"randn": source.standard_normal, "rand": source.random_sample}


def _bounds(method: str, name: str, lower: float, upper: float) -> tuple[float, float]:
    for label, bound in ("lower", lower), ("upper", upper):
        if not is_number(bound):
            raise TypeError(f"{label} must be one number for all entries, but is {bound!r}.")
    if as_choice(method, name, _METHODS) == "lbfgs" and (lower, upper) != (-math.inf, math.inf):
        raise TypeError(f"lower and upper need {name}='lbfgsb'.")
    return float(lower), float(upper)


def _times(factor: float, objective: Objective, offset: float = 0.0) -> Objective:
    def evaluate(table: Array) -> tuple[float, Array]:
        value, gradient = objective(table)
        return factor * (value + offset), factor * gradient

    return evaluate


@options()
def cp_opt(
    X: Any,
    R: int,
    *,
    method: str = "lbfgsb",
    init: Any = "randn",
    scale: float | None = None,
    Xnormsqr: float | None = None,
    state: Any = None,
    lower: float = -math.inf,
    upper: float = math.inf,
    maxiters: int = 1000,
    subiters: int = 10,
    m: int = 5,
    ftol: float = 1e-10,
    gtol: float = 1e-5,
    printitn: int = 1,
) -> tuple[ttb.ktensor, ttb.ktensor, dict[str, Any]]:
    """Minimize ‖X − M‖² / `scale`, by default ‖X‖². Gives the model, the start and a dict."""
    params = {name: value for name, value in locals().items() if name not in ("X", "R")}
    X, source, began = as_input(X), streams.stream(state), time.perf_counter()
    data, bounds = (
        as_complete_data(X, "cp_opt", "Use cp_wopt."),
        _bounds(method, "method", lower, upper),
    )
    require_real(data, "cp_opt")
    params["state"], start = source.get_state(), cp_start(X, R, init, _named_starts(source))
    own = data.squared_norm * data.scale**2
    squares = own if Xnormsqr is None else as_nonnegative(Xnormsqr, "Xnormsqr")
    params["scale"] = (squares or 1.0) if scale is None else as_positive(scale, "scale")
    objective = _times(1 / params["scale"], squared_error(data, R), squares - own)
    settings = {"maxiter": as_integer(maxiters, "maxiters"), "maxcor": as_integer(m, "m")}
    settings["maxfun"] = maxiters * as_integer(subiters, "subiters")
    result = optimize(
        objective,
        table_of(start),
        bounds,
        Printer("CP_OPT", printitn),
        ftol=as_nonnegative(ftol, "ftol"),
        gtol=as_nonnegative(gtol, "gtol"),
        **settings,
    )
    info = {"f": result.fun, "optout": result, "params": params, "opttime": result.seconds}
    info["setuptime"] = time.perf_counter() - began - result.seconds
    return arranged(None, factors_of(result.x, X.shape)), start, info


def _lbfgsb_settings(
    given: Mapping[str, Any] | None, name: str, **defaults: float
) -> dict[str, Any]:
    defaults = {"maxIts": 10_000, "m": 5, **defaults}
    names = {key.lower(): key for key in defaults}
    spelled = {names.get(key.lower(), key): value for key, value in (given or {}).items()}
    chosen = with_defaults(spelled, defaults, name)
    most = as_integer(as_integers(chosen["maxIts"], "maxIts")[0], "maxIts")
    return {
        "maxiter": most,
        "maxfun": 50 * most,
        "maxcor": chosen["m"],
        "ftol": chosen["factr"] * EPSILON,
        "gtol": chosen["pgtol"],
    }


@options()
def cp_wopt(
    X: Any,
    W: Any,
    R: int,
    *,
    opt: str = "lbfgsb",
    init: Any = "randn",
    lower: float = -math.inf,
    upper: float = math.inf,
    opt_options: Mapping[str, Any] | None = None,
    skip_zeroing: bool = False,
    fun: str = "auto",
    verbosity: int = 10,
) -> tuple[ttb.ktensor, ttb.ktensor, dict[str, Any]]:
    """Minimize ½‖W ∘ (X − M)‖², where W is 1 if X is known and 0 if not.

    `opt_options` may hold `maxIts`, `m`, `factr` and `pgtol`. `skip_zeroing` and `fun` tune the
    Toolbox's speed, and change no result there or here.
    """
    X, bounds = as_input(X), _bounds(opt, "opt", lower, upper)
    as_choice(fun, "fun", ("auto", "sparse", "sparse_lowmem"))
    data, settings = (
        known_entries(X, W, "cp_wopt"),
        _lbfgsb_settings(opt_options, "opt_options", factr=1e7, pgtol=1e-5),
    )
    if isinstance(init, str) and init.lower() == "nvecs":
        indices, values = data.entries()
        X = ttb.sptensor(indices, values, X.shape)
    start = cp_start(X, R, init, _named_starts(streams.stream()))
    objective = _times(0.5, summed_loss(data, Gaussian()))
    result = optimize(objective, table_of(start), bounds, Printer("CP_WOPT", verbosity), **settings)
    out = {"f": result.fun, "ExitMsg": result.message, "OptOut": result}
    return arranged(None, factors_of(result.x, X.shape)), start, out


@options("unique", "fast", "nolambda", "l1weight", "l1param", "l2weight", "weights")
def cp_sym(
    A: Any,
    R: int,
    *,
    alg: str = "lbfgs",
    alg_options: Mapping[str, Any] | None = None,
    init: Any = None,
    nonneg: bool = False,
    printitn: int = 0,
    **objective_options: Any,
) -> tuple[ttb.symktensor, dict[str, Any]]:
    """Symmetric CP of a symmetric tensor. Gives a `symktensor` and a dict.

    `unique` counts each distinct entry once, or `weights` times. `l1weight` penalises the weights
    and `l2weight` columns that are not of length 1. With `nolambda` the weights stay 1.
    """
    A = as_input(A)
    as_choice(alg, "alg", _METHODS)
    start = _symmetric_start(A, R, init)
    setup = start.fg_setup(A, **objective_options)
    settings = _lbfgsb_settings(alg_options, "alg_options", factr=0.0, pgtol=1e-7)
    objective, table = setup.objective, start._table()
    if setup.nolambda:
        table[0] = 1

        def objective(table: Array) -> tuple[float, Array]:
            value, gradient = setup.objective(table)
            gradient[0] = 0
            return value, gradient

    result = optimize(
        objective,
        table,
        (0 if nonneg else -math.inf, math.inf),
        Printer("CP_SYM", printitn),
        **settings,
    )
    model = ttb.symktensor(result.x[0], result.x[1:], A.ndims)
    return model, {"model0": start, "f": result.fun, "optout": result, "runtime": result.seconds}


@options()
def cp_isym(
    X: ttb.symktensor,
    R: int,
    *,
    method: str = "lbfgsb",
    init: Any = "rrf",
    Xnormsqr: float = 0,
    state: Any = None,
    printitn: int = 0,
) -> tuple[ttb.symktensor, dict[str, Any], ttb.symktensor]:
    """`cp_sym` of a `symktensor`, which is never formed. Gives the model, a dict and the start."""
    if not isinstance(X, ttb.symktensor):
        raise TypeError(f"cp_isym takes a symktensor, not a {type(X).__name__}. Use cp_sym.")
    as_choice(method, "method", ("lbfgsb",))
    if isinstance(init, str) and as_choice(init, "init", ("rrf",)):
        mixed = X.u @ streams.stream(state).standard_normal((X.ncomponents, as_integer(R, "R")))
        init = ttb.symktensor(np.full(R, 1 / R), ttb.matrandnorm(mixed), X.m)
    start, settings = _symmetric_start(X, R, init), _lbfgsb_settings({}, "", factr=10.0, pgtol=1e-7)
    result = optimize(
        implicit_objective(X, Xnormsqr),
        start._table(),
        (-math.inf, math.inf),
        Printer("CP_ISYM", printitn),
        **settings,
    )
    return (
        ttb.symktensor(result.x[0], result.x[1:], X.m),
        {"f": result.fun, "optout": result},
        start,
    )


def _symmetric_start(A: Multiway, rank: int, init: Any) -> ttb.symktensor:
    start = ttb.symktensor(rank, A) if init is None else ttb.symktensor(init)
    if (start.shape, start.ncomponents) != (A.shape, rank):
        raise ValueError(f"init must have shape {A.shape} and {rank} components.")
    return start
