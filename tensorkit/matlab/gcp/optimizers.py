"""The optimizers of `gcp_opt`."""

import math
import time
from dataclasses import KW_ONLY, dataclass, replace
from itertools import islice
from typing import Any, ClassVar, NamedTuple

import numpy as np

from tensorkit._checks import as_integer, as_positive
from tensorkit._types import Array
from tensorkit.data import Data
from tensorkit.losses import Loss
from tensorkit.matlab.algorithms.optimization import EPSILON, optimize
from tensorkit.matlab.algorithms.shared import Printer
from tensorkit.matlab.gcp.samplers import GCPSampler
from tensorkit.solvers.gradient.objectives import summed_loss
from tensorkit.solvers.gradient.stochastic import Schedule, epochs


class Problem(NamedTuple):
    data: Data
    loss: Loss
    start: Array
    lower: float


@dataclass
class LBFGSB:
    """Left out, `m` is 5 and `pgtol` is 1e-4 times the number of entries.

    `iprint` takes the place of `printitn`.
    """

    m: int | None = None
    factr: float = 1e7
    pgtol: float | None = None
    _: KW_ONLY
    iprint: int | None = None
    maxfun: int | None = None
    maxiter: int = 1000
    callback: Any = None
    maxls: int | None = None

    def _solve(self, problem: Problem, printer: Printer) -> tuple[Array, dict[str, Any]]:
        if self.iprint is not None:
            printer.every = as_integer(self.iprint, "iprint", -math.inf)
        result = optimize(
            summed_loss(problem.data, problem.loss),
            problem.start,
            (problem.lower, math.inf),
            printer,
            callback=self.callback,
            maxcor=self.m or 5,
            ftol=self.factr * EPSILON,
            gtol=1e-4 * math.prod(problem.data.shape) if self.pgtol is None else self.pgtol,
            maxiter=as_integer(self.maxiter, "maxiters"),
            maxfun=self.maxfun or 10 * self.maxiter + 100,
            maxls=self.maxls or 20,
        )
        info = {
            "nit": result.nit,
            "funcalls": result.nfev,
            "warnflag": result.status,
            "task": result.message,
        }
        return result.x, info | {"finalf": result.fun, "final_f": result.fun}


@dataclass
class SGD:
    """An epoch that raises the estimated loss is undone, and the rate multiplied by `decay`."""

    _rule: ClassVar[str] = "sgd"
    rate: float = 1e-3
    decay: float = 0.1
    max_fails: int = 1
    epoch_iters: int = 1000
    f_est_tol: float = -math.inf
    max_iters: int = 1000
    printitn: int = 1

    def _schedule(self) -> Schedule:
        rates = as_positive(self.rate, "rate"), as_positive(self.decay, "decay")
        return Schedule(
            self._rule,
            *rates,
            as_integer(self.max_fails, "maxfails", 0),
            as_integer(self.epoch_iters, "epciters"),
        )

    def _solve(
        self, problem: Problem, printer: Printer, sampler: GCPSampler, rng: np.random.Generator
    ) -> tuple[Array, dict[str, Any]]:
        run, began = (
            epochs(*problem, sampler.for_data(problem.data), self._schedule(), rng),
            time.perf_counter(),
        )
        trace, printer.every = [], printer.every and printer.every * self.printitn
        for number, epoch in enumerate(islice(run, as_integer(self.max_iters, "maxiters") + 1)):
            trace.append((epoch.estimate, epoch.rate, time.perf_counter() - began))
            printer.iteration(number, estimate=epoch.estimate, rate=epoch.rate)
            if epoch.estimate < self.f_est_tol:
                break
        estimates, rates, times = np.transpose(trace)
        info = {
            "fest_trace": estimates,
            "f_est_trace": estimates,
            "step_trace": rates,
            "time_trace": times,
        }
        return epoch.table, info | {"n_epoch": number}


@dataclass
class Adagrad(SGD):
    _rule = "adagrad"


@dataclass
class Adam(SGD):
    _rule = "adam"
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8

    def _schedule(self) -> Schedule:
        if not (0 <= self.beta_1 < 1 and 0 <= self.beta_2 < 1):
            raise ValueError("beta1 and beta2 must be at least 0 and below 1.")
        return replace(
            super()._schedule(),
            betas=(self.beta_1, self.beta_2),
            epsilon=as_positive(self.epsilon, "epsilon"),
        )
