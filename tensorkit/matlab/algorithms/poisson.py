"""`cp_apr`."""

import time
from collections import defaultdict
from itertools import islice
from typing import Any

import numpy as np

import tensorkit.matlab as ttb
from tensorkit._checks import as_choice, as_integer, as_nonnegative, as_positive
from tensorkit._threads import serial_blas
from tensorkit.data import as_complete_data
from tensorkit.matlab import streams
from tensorkit.matlab.algorithms.shared import Printer, as_input, cp_start
from tensorkit.matlab.arguments import options, with_defaults
from tensorkit.solvers.classic.poisson import METHODS, Counts, Settings
from tensorkit.solvers.starts import positive_start

_BY_ROWS = {"epsActive": 1e-8, "precompinds": True}
_DEFAULTS: dict[str, dict[str, Any]] = {
    "mu": {"kappa": 0.01, "kappatol": 1e-10},
    "pdnr": {**_BY_ROWS, "mu0": 1e-5, "inexact": True},
    "pqnr": {**_BY_ROWS, "lbfgsMem": 3},
}
_ALL = _DEFAULTS["mu"] | _DEFAULTS["pdnr"] | _DEFAULTS["pqnr"]


@options(*_ALL, alg="algorithm")
def cp_apr(
    input_tensor: Any,
    rank: int,
    algorithm: str = "pqnr",
    stoptol: float = 1e-4,
    stoptime: float = 1e6,
    maxiters: int = 1000,
    init: Any = "random",
    maxinneriters: int = 10,
    epsDivZero: float = 1e-10,
    printitn: int = 1,
    printinneritn: int = 0,
    **own: Any,
) -> tuple[ttb.ktensor, ttb.ktensor, dict[str, Any]]:
    """Poisson CP of counts. Gives the model, whose columns add up to 1, the start, and a dict.

    It stops when a whole sweep violates the optimality conditions by less than `stoptol`. "mu"
    also takes `kappa` and `kappatol`; "pdnr" `epsActive`, `precompinds`, `mu0` and `inexact`; and
    "pqnr" `epsActive`, `precompinds` and `lbfgsMem`.
    """
    algorithm = as_choice(str(algorithm).lower(), "algorithm", METHODS)
    own = with_defaults(own, _DEFAULTS[algorithm], f"algorithm={algorithm!r}")
    params = {
        name: value
        for name, value in locals().items()
        if name not in ("input_tensor", "rank", "own")
    } | own
    X, tol, began = as_input(input_tensor), as_nonnegative(stoptol, "stoptol"), time.perf_counter()
    counts = Counts(as_complete_data(X, "cp_apr", "Use gcp_opt with a mask."))
    start = cp_start(X, rank, init, {"random": streams.stream().random_sample})
    sweeps = counts.sweeps(positive_start(start._model()), _settings(_ALL | params), tol)
    printer, traces = Printer(f"CP_APR ({algorithm})", printitn), defaultdict(list)
    with serial_blas, np.errstate(under="ignore"):
        for number, sweep in enumerate(islice(sweeps, as_integer(maxiters, "maxiters")), 1):
            figures = {"kktViolations": sweep.violations.max(), "nInnerIters": sweep.n_steps.sum()}
            if algorithm == "mu":
                figures["nViolations"] = sweep.n_lifted_modes
            else:
                figures["fnVals"], figures["fnEvals"] = (
                    -counts.log_likelihood(sweep.model),
                    sweep.n_evaluations,
                )
                figures["nZeros"] = sum(np.count_nonzero(f == 0) for f in sweep.model.factors)
            for name, figure in (figures | {"times": time.perf_counter() - began}).items():
                traces[name].append(figure)
            for mode in range(X.ndims) if printinneritn > 0 else ():
                print(
                    f"    Mode {mode}: {sweep.n_steps[mode]} inner steps, "
                    f"violation = {sweep.violations[mode]:.6e}"
                )
            is_done = sweep.distance(tol) < tol or traces["times"][-1] > stoptime
            printer.iteration(number, is_done, violation=figures["kktViolations"])
            if is_done:
                break
    out: dict[str, Any] = {name: np.array(trace) for name, trace in traces.items()}
    out |= {"params": params, "algorithm": algorithm, "obj": counts.log_likelihood(sweep.model)}
    out |= dict.fromkeys(["ttlTime", "totalTime"], time.perf_counter() - began)
    out["nTotalIters"] = int(out["nInnerIters"].sum())
    printer.say(f" Final log-likelihood = {out['obj']:.6e}")
    return ttb.ktensor(sweep.model).normalize(sort=True, normtype=1), start, out


def _settings(params: dict[str, Any]) -> Settings:
    return Settings(
        params["algorithm"],
        as_integer(params["maxinneriters"], "maxinneriters"),
        as_positive(params["epsDivZero"], "epsDivZero"),
        as_nonnegative(params["kappa"], "kappa"),
        as_nonnegative(params["kappatol"], "kappatol"),
        as_nonnegative(params["epsActive"], "epsActive"),
        damping=as_positive(params["mu0"], "mu0"),
        memory=as_integer(params["lbfgsMem"], "lbfgsMem"),
        hasty_start=bool(params["inexact"]),
    )
