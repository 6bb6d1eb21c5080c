"""CP by alternating least squares, and its nonnegative, orthogonalized and sampled kin."""

import math
from collections.abc import Iterator, Sequence
from itertools import count, islice
from types import SimpleNamespace
from typing import Any, cast

import numpy as np

import tensorkit.matlab as ttb
from tensorkit._arrays.eigen import orthonormalize
from tensorkit._arrays.norms import unit_columns
from tensorkit._checks import as_choice, as_integer, as_nonnegative
from tensorkit._threads import serial_blas
from tensorkit._types import Array
from tensorkit.data import Data, as_complete_data, require_real
from tensorkit.data.normal_equations import SharedGramProblem
from tensorkit.matlab import streams
from tensorkit.matlab.algorithms.shared import (
    Printer,
    arranged,
    as_input,
    cp_start,
    fit_of,
    until_fit_settles,
)
from tensorkit.matlab.arguments import as_permutation, options, selected_modes
from tensorkit.matlab.classes.base import Multiway
from tensorkit.models import CPModel
from tensorkit.solvers.classic import randomized
from tensorkit.solvers.classic.multiplicative import multiplicative_sweeps
from tensorkit.solvers.starts import positive_start

type Outputs = tuple[ttb.ktensor, ttb.ktensor, dict[str, Any]]
_HOLES = "Use cp_wopt."


@options(tol="stoptol")
def cp_als(
    input_tensor: Any,
    rank: int,
    stoptol: float = 1e-4,
    maxiters: int = 50,
    dimorder: Any = None,
    optdims: Any = None,
    init: Any = "random",
    printitn: int = 1,
    fixsigns: bool = True,
) -> Outputs:
    """CP of any kind of tensor. Gives the model, the start, and a dict that tells of the run.

    It stops when a sweep changes the fit, 1 − ‖X − M‖ / ‖X‖, by less than `stoptol`. Only the modes
    in `optdims` are updated.
    """
    params = {"stoptol": stoptol, "maxiters": maxiters, "printitn": printitn, "fixsigns": fixsigns}
    return _als("cp_als", as_input(input_tensor), rank, init, dimorder, optdims, 0, params)


@options(stoptol="tol")
def cp_orth_als(
    X: Any,
    R: int,
    tol: float = 1e-4,
    maxiters: int = 50,
    dimorder: Any = None,
    init: Any = "random",
    printitn: int = 1,
    fixsigns: bool = True,
    stop_orth: float = math.inf,
) -> Outputs:
    """`cp_als`, with the factors orthogonalized before each of the first `stop_orth` sweeps."""
    params = {"stoptol": tol, "maxiters": maxiters, "printitn": printitn, "fixsigns": fixsigns}
    return _als("cp_orth_als", as_input(X), R, init, dimorder, None, stop_orth, params)


def _als(
    name: str,
    X: Multiway,
    rank: int,
    init: Any,
    dimorder: Any,
    optdims: Any,
    stop_orth: float,
    params: dict[str, Any],
) -> Outputs:
    order, free = as_permutation(dimorder, X.ndims, "dimorder"), selected_modes(X.ndims, optdims)
    if not (modes := [mode for mode in order if mode in free]):
        raise ValueError("optdims must name at least one mode.")
    data = _sum_as_data(X) if isinstance(X, ttb.sumtensor) else as_complete_data(X, name, _HOLES)
    start = cp_start(X, rank, init, {"random": streams.stream().random_sample}, modes[0])
    if data.dtype.kind != "c" and any(map(np.iscomplexobj, start.U)):
        raise TypeError("init is complex, but the tensor is real.")
    sweeps = _sweeps(data, start.U, modes, stop_orth)
    printer = Printer(name.upper(), params["printitn"])
    model, fit, n_sweeps = until_fit_settles(sweeps, params["stoptol"], params["maxiters"], printer)
    residual = (1 - fit) * math.sqrt(data.squared_norm) * data.scale if data.squared_norm else fit
    params |= {"dimorder": np.array(order), "optdims": np.array(free)}
    out = {"params": params, "iters": n_sweeps, "normresidual": residual, "fit": fit}
    return arranged(model[0] * data.scale, model[1], params["fixsigns"]), start, out


def _sum_as_data(X: ttb.sumtensor) -> Data:
    """All that ALS asks of it. The Toolbox takes its norm to be 0."""
    data = SimpleNamespace(shape=X.shape, dtype=np.dtype(float), squared_norm=0.0, scale=1.0)
    parts = [as_complete_data(part, "cp_als", _HOLES) for part in X.parts]
    for part in parts:
        require_real(part, "cp_als of a sumtensor")
    data.cp_problem = lambda rank: SharedGramProblem(cast(Data, data), rank, X._mttkrp)
    return cast(Data, data)


def _sweeps(
    data: Data, start: Sequence[Array], modes: list[int], stop_orth: float
) -> Iterator[tuple[tuple[Array, list[Array]], float]]:
    factors = [np.ascontiguousarray(unit_columns(factor)[0], data.dtype) for factor in start]
    problem = data.cp_problem(factors[0].shape[1])
    for number in count(1):
        for mode in modes[1:] if number <= stop_orth else ():
            if len(factors[mode]) >= factors[mode].shape[1]:
                factors[mode] = np.ascontiguousarray(orthonormalize(factors[mode]))
        for mode in modes:
            factors[mode], weights = problem.best_factor(factors, mode)
        squares = problem.estimate().squared_residual
        yield (weights, factors), fit_of(data, squares) if data.squared_norm else squares


@options(stoptol="tol")
def cp_nmu(
    X: Any,
    R: int,
    tol: float = 1e-4,
    maxiters: int = 500,
    dimorder: Any = None,
    init: Any = "random",
    printitn: int = 1,
) -> tuple[ttb.ktensor, ttb.ktensor]:
    """Nonnegative CP by multiplicative updates. Gives the model and the start."""
    X, source = as_input(X), streams.stream()
    modes, data = (
        as_permutation(dimorder, X.ndims, "dimorder"),
        as_complete_data(X, "cp_nmu", _HOLES),
    )
    require_real(data, "cp_nmu")
    start = cp_start(X, R, init, {"random": lambda shape: source.random_sample(shape) + 0.1})
    if isinstance(init, str):
        start.factor_matrices = [np.abs(factor) for factor in start.U]
    states = multiplicative_sweeps(data, positive_start(start._model()), modes, 0.0)
    sweeps = ((state, 1 - state.relative_error) for state in states)
    last = until_fit_settles(sweeps, tol, maxiters, Printer("CP_NMU", printitn))[0]
    weights, factors = last.build()
    # With no negative entry, the engine's choice of signs changes nothing.
    return arranged(weights * data.scale, factors, fixsigns=False), start


@options()
def cp_arls(
    X: Any,
    R: int,
    *,
    mix: bool = True,
    nsamplsq: int | None = None,
    epoch: int = 5,
    maxepochs: int = 1000,
    newitol: int = 5,
    tol: float = 0,
    fitthresh: float = 1,
    nsampfit: int = 2**14,
    truefit: bool = False,
    init: Any = "random",
    dimorder: Any = None,
    printitn: int = 10,
    state: Any = None,
) -> Outputs:
    """CP of a dense tensor by least squares on sampled fibres. Gives the best model seen.

    It stops after `newitol` epochs in a row that gain no more than `tol`, or above `fitthresh`.
    """
    params = dict(locals())
    if not isinstance(X := as_input(X), ttb.tensor):
        raise TypeError(f"cp_arls takes a dense tensor, not a {type(X).__name__}. Use cp_arls_lev.")
    usual = math.ceil(10 * as_integer(R, "R") * max(math.log2(R), 1))
    if isinstance(truefit, str):
        raise TypeError(f"truefit must be True or False in cp_arls, but is {truefit!r}.")
    params["nsamplsq"] = usual if nsamplsq is None else nsamplsq
    return _sampled(
        "cp_arls", "mixed" if mix else "uniform", "iter" if truefit else "never", params
    )


@options()
def cp_arls_lev(
    X: Any,
    R: int,
    *,
    nsamplsq: int = 2**17,
    epoch: int = 5,
    maxepochs: int = 50,
    newitol: int = 3,
    tol: float = 1e-4,
    nsampfit: int = 2**17,
    truefit: str = "never",
    init: Any = "random",
    dimorder: Any = None,
    printitn: int = 1,
    state: Any = None,
) -> Outputs:
    """`cp_arls` with fibres drawn by their leverage scores. It takes sparse tensors too."""
    return _sampled("cp_arls_lev", "leverage", truefit, dict(locals()))


def _sampled(name: str, sampling: str, truefit: str, params: dict[str, Any]) -> Outputs:
    X, rank, init = as_input(params.pop("X")), params.pop("R"), params["init"]
    data, source = as_complete_data(X, name, _HOLES), streams.stream(params["state"])
    params["state"], modes = (
        source.get_state(),
        as_permutation(params["dimorder"], X.ndims, "dimorder"),
    )
    if isinstance(init, str) and init.upper() == "RRF":
        init = [ttb.sptensor(X)._random_range(mode, rank, source) for mode in range(X.ndims)]
    start, rng = (
        cp_start(X, rank, init, {"random": source.random_sample}, modes[0]),
        streams.generator(source),
    )
    n_samples, epoch, most, patience, n_judged = (
        as_integer(params[key], key)
        for key in ("nsamplsq", "epoch", "maxepochs", "newitol", "nsampfit")
    )
    as_choice(truefit, "truefit", ("never", "final", "iter"))

    def true_error(model: CPModel) -> float:
        return 1 - fit_of(data, data.squared_residual(model))

    error_of = true_error if truefit == "iter" else randomized.error_estimator(data, n_judged, rng)
    models = randomized.sampled_epochs(data, start.U, modes, sampling, n_samples, epoch, rng)
    printer, tol = Printer(name.upper(), params["printitn"]), as_nonnegative(params["tol"], "tol")
    with serial_blas:
        for number, best in enumerate(
            islice(randomized.best_so_far(models, error_of, patience), most), 1
        ):
            is_done = best.distance <= tol or 1 - best.relative_error > params.get("fitthresh", 1)
            printer.iteration(number, is_done, fit=1 - best.relative_error)
            if is_done:
                break
        model = best.build()
        fit = math.nan if truefit == "never" else 1 - true_error(model)
    return (
        arranged(*model.scaled(data.scale)),
        start,
        {"params": params, "iters": number, "fit": fit},
    )
