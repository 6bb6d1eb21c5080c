"""`gcp_opt`."""

import math
import time
from typing import Any

import tensorkit.matlab as ttb
from tensorkit._checks import as_choice
from tensorkit._threads import serial_blas
from tensorkit.data import as_complete_data, require_real
from tensorkit.losses import Loss
from tensorkit.matlab import streams
from tensorkit.matlab.algorithms.optimization import known_entries, table_of
from tensorkit.matlab.algorithms.shared import Printer, arranged, as_input, cp_start
from tensorkit.matlab.arguments import options, with_defaults
from tensorkit.matlab.gcp.handles import Handles, as_loss, lower_bound
from tensorkit.matlab.gcp.optimizers import LBFGSB, SGD, Adagrad, Adam, Problem
from tensorkit.matlab.gcp.samplers import GCPSampler
from tensorkit.solvers.cp.weighted import require_loss_applies
from tensorkit.solvers.gradient.front import random_start
from tensorkit.solvers.gradient.objectives import factors_of

# The Toolbox's options, and the fields that they set.
_STOCHASTIC = {
    **{"rate": "rate", "decay": "decay", "maxfails": "max_fails", "epciters": "epoch_iters"},
    **{"festtol": "f_est_tol", "maxiters": "max_iters"},
}
_OPTIMIZERS: dict[str, tuple[type, dict[str, str]]] = {
    "lbfgsb": (LBFGSB, {"factr": "factr", "pgtol": "pgtol", "maxiters": "maxiter"}),
    "sgd": (SGD, _STOCHASTIC),
    "adagrad": (Adagrad, _STOCHASTIC),
    "adam": (Adam, _STOCHASTIC | {"beta1": "beta_1", "beta2": "beta_2", "epsilon": "epsilon"}),
}
_SAMPLING = {
    "fsampler": "function_sampler",
    "fsamp": "function_samples",
    "gsamp": "gradient_samples",
    "oversample": "over_sample_rate",
}


@options(*_OPTIMIZERS["adam"][1], "factr", "pgtol", *_SAMPLING, type="objective", opt="optimizer")
def gcp_opt(
    data: Any,
    rank: int,
    objective: Any = None,
    optimizer: Any = None,
    init: Any = "random",
    mask: Any = None,
    sampler: Any = None,
    printitn: int = 1,
    *,
    func: Any = None,
    grad: Any = None,
    lower: float | None = None,
    state: Any = None,
    **settings: Any,
) -> tuple[ttb.ktensor, ttb.ktensor, dict[str, Any]]:
    """CP under any loss. Gives the model, the start and a dict.

    The loss, optimizer and sampler are pyttb's objects, as in ``gcp_opt(X, R, Objectives.POISSON,
    LBFGSB())``, or the Toolbox's options, as in ``gcp_opt(X, R, type="count", opt="adam")``.
    """
    X, source, began = as_input(data), streams.stream(state), time.perf_counter()
    loss, bound = _loss(objective, func, grad, lower)
    sampling = {_SAMPLING[name]: settings.pop(name) for name in _SAMPLING if name in settings}
    optimizer = _optimizer(
        optimizer or ("adam" if isinstance(X, ttb.sptensor) else "lbfgsb"), settings
    )
    if isinstance(optimizer, LBFGSB) and (
        isinstance(X, ttb.sptensor) or sampling or sampler is not None
    ):
        raise ValueError(
            "A sparse tensor, and the options for sampling, need a stochastic optimizer."
        )
    if mask is not None and not isinstance(optimizer, LBFGSB):
        raise ValueError("mask needs a dense tensor and the lbfgsb optimizer.")
    if isinstance(sampler, GCPSampler) and sampling:
        raise TypeError("With a GCPSampler, set the options for sampling on it.")
    known = (
        as_complete_data(X, "gcp_opt", "Pass a mask.")
        if mask is None
        else known_entries(X, mask, "gcp_opt")
    )
    require_real(known, "gcp_opt")
    require_loss_applies(loss, known)
    info = {"state": source.get_state(), "optimizer": optimizer}
    if isinstance(init, str) and as_choice(init, "init", ("rand", "random")):
        init = ttb.ktensor(random_start(known, rank, loss, source.random_sample)).normalize("all")
    start, printer = cp_start(X, rank, init, {}), Printer("GCP_OPT", printitn)
    problem = Problem(known, loss, table_of(start).clip(bound), bound)
    if isinstance(optimizer, LBFGSB):
        table, outcome = optimizer._solve(problem, printer)
    else:
        if not isinstance(sampler, GCPSampler):
            sampler = GCPSampler(
                gradient_sampler=sampler, max_iters=settings.get("maxiters", 1000), **sampling
            )
        with serial_blas:
            table, outcome = optimizer._solve(problem, printer, sampler, streams.generator(source))
    info |= outcome | dict.fromkeys(["main_time", "mainTime"], time.perf_counter() - began)
    return arranged(None, factors_of(table, X.shape)), start, info


def _loss(objective: Any, func: Any, grad: Any, lower: float | None) -> tuple[Loss, float]:
    if isinstance(objective, tuple) and func is grad is lower is None:
        objective, (func, grad, lower) = None, objective
    if objective is None and callable(func) and callable(grad):
        return Handles(func, grad), -math.inf if lower is None else float(lower)
    if objective is None or func or grad:
        raise TypeError("Give the loss either by its type, or by both func and grad.")
    loss = as_loss(objective)
    if lower is not None and lower < lower_bound(loss):
        raise ValueError(f"lower={lower}, but this loss is defined from {lower_bound(loss)} up.")
    return loss, lower_bound(loss) if lower is None else float(lower)


def _optimizer(given: Any, settings: dict[str, Any]) -> LBFGSB | SGD:
    if isinstance(given, LBFGSB | SGD):
        with_defaults(settings, {}, "an optimizer that is given as an object")
        return given
    kind, fields = _OPTIMIZERS[as_choice(given, "opt", _OPTIMIZERS)]
    with_defaults(settings, fields, f"opt={given!r}")
    return kind(**{fields[name]: value for name, value in settings.items()})
