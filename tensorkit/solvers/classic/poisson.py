"""Poisson CP by alternating Poisson regression."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from tensorkit import _kernels
from tensorkit._checks import as_choice, as_integer
from tensorkit._entries import products
from tensorkit._entries.sorting import ENTRY_WORK, Groups, ModeGroups
from tensorkit._entries.table import FactorTable, padded
from tensorkit._types import Array, RngLike
from tensorkit.data import CompleteData, as_complete_data, require_real
from tensorkit.fit import Callback, Controls, Decomposition, State, run
from tensorkit.models import CPModel
from tensorkit.solvers.starts import as_init, positive_start, random_positive

METHODS = "pqnr", "pdnr", "mu"
_FLOAT = np.dtype(float)


def cp_apr(
    x: Any,
    rank: int,
    *,
    method: Literal["pqnr", "pdnr", "mu"] = "pdnr",
    init: Literal["random"] | CPModel = "random",
    tol: float = 1e-4,
    max_iter: int = 1000,
    max_time: float | None = None,
    rng: RngLike = None,
    callback: Callback | None = None,
    progress: bool | None = None,
) -> Decomposition[CPModel]:
    """Fit counts by alternating Poisson regression, from one start.

    ``cp(x, rank, "poisson")`` fits the same model, and chooses its starts.

    Parameters
    ----------
    x : array or SparseTensor
        Counts, none of them unknown.
    rank : int
    method : "pdnr", "pqnr" or "mu"
        Damped Newton or quasi-Newton steps on each row (Hansen, Plantenga and Kolda, 2015), or
        multiplicative updates (Chi and Kolda, 2012).
    tol : float
        Stop once a whole sweep violates the optimality conditions by less than this, with x in
        units of its mean nonzero entry.
    init, max_iter, max_time, rng, callback, progress
        As in `cp_als`.

    Examples
    --------
    >>> import tensorkit as tk
    >>> tk.cp_apr([[1, 2], [3, 4]], 1).to_dense().round(3)  # Independent rows and columns.
    array([[1.2, 1.8],
           [2.8, 4.2]])
    """
    rank, settings = as_integer(rank, "rank"), Settings(as_choice(method, "method", METHODS))
    controls = Controls(tol, max_iter, max_time, rng, callback, progress)
    data = as_complete_data(x, "cp_apr", "cp(x, rank, 'poisson') fits the known ones.")
    start = as_init(init, ("random",), CPModel, data, (rank,) * len(data.shape))
    # The floors and `tol` are absolute, and suit entries of about 1.
    counts = Counts(data, unit_mean=True)
    if isinstance(start, str):
        model = random_positive(data.shape, rank, controls.rng)
    else:
        model = start.astype(_FLOAT).scaled(1 / counts.unit / data.scale)
    sweeps = counts.sweeps(positive_start(model), settings, tol)
    states = (
        State.measured(
            data,
            sweep.model.scaled(counts.unit).astype(data.dtype).normalized(),
            sweep.distance(tol),
        )
        for sweep in sweeps
    )
    options = {"rank": rank, "method": method, "init": start, **controls.options}
    return run("cp_apr", data, states, controls, options)


@dataclass(frozen=True)
class Settings:
    method: str
    most_steps: int = 10
    """For each mode in each sweep."""
    floor: float = 1e-10
    """No divisor is smaller."""
    lift: float = 0.01
    """What "mu" adds to an entry below `stuck` that ought to grow."""
    stuck: float = 1e-10
    near_zero: float = 1e-8
    damping: float = 1e-5
    memory: int = 3
    hasty_start: bool = True
    """Whether Newton's first sweep takes only two steps on each row."""


class Sweep(NamedTuple):
    model: CPModel
    """Its columns add up to 1."""
    violations: Array
    """Of the optimality conditions, in each mode."""
    n_steps: Array
    n_evaluations: int
    n_lifted_modes: int
    has_moved: bool

    def distance(self, tol: float) -> float:
        """Below `tol` only if the sweep found nothing to improve."""
        return max(float(self.violations.max()), tol * self.has_moved)


class Counts:
    """The nonzero entries, in the data's own units or with a mean of 1."""

    def __init__(self, data: CompleteData, unit_mean: bool = False) -> None:
        require_real(data, "cp_apr")
        indices, values = data.nonzeros()
        if (values < 0).any():
            where = tuple(indices[values.argmin()].tolist())
            raise ValueError(f"cp_apr takes counts, but x is negative at {where}.")
        if not values.all():
            indices, values = indices[values > 0], values[values > 0]
        self._indices, self._shape = indices, data.shape
        gain = 1 / float(values.mean(dtype=float)) if unit_mean and len(values) else data.scale
        self.unit = 1 / gain
        """What a count of 1 here is in `data`."""
        self._values = np.multiply(values, gain, dtype=float)
        self._groups = ModeGroups(indices, self._values, data.shape)

    def log_likelihood(self, model: CPModel) -> float:
        """Σ x log m − Σ m, for columns that add up to 1."""
        fitted = products.model_values(self._indices, model.factors, model.weights, _FLOAT)
        with np.errstate(divide="ignore"):
            return float(self._values @ np.log(fitted) - model.weights.sum())

    def sweeps(self, start: Sequence[Array], settings: Settings, tol: float) -> Iterator[Sweep]:
        factors, sums = map(list, zip(*map(_unit_sums, start), strict=True))
        weights, order = np.prod(sums, axis=0), len(factors)
        table = FactorTable(self._shape, [len(weights)] * order, _FLOAT)
        ratios, is_first = [np.zeros(1)] * order, True
        while True:
            violations, n_steps = np.zeros(order), np.zeros(order, int)
            n_evaluations = n_lifted = 0
            for mode in range(order):
                problem = self._groups[mode], table.without(factors, mode)
                if settings.method == "mu":
                    stuck = (factors[mode] < settings.stuck) & (ratios[mode] > 1)
                    n_lifted += bool(stuck.any())
                    rows = (factors[mode] + settings.lift * stuck) * weights
                    ratios[mode], violations[mode], n_steps[mode] = _multiply(
                        *problem, rows, settings, tol
                    )
                else:
                    rows, report = _by_rows(
                        *problem, factors[mode] * weights, settings, tol, is_first
                    )
                    violations[mode] = report[:, _kernels.poisson.VIOLATION].max()
                    n_steps[mode] = report[:, _kernels.poisson.STEPS].sum()
                    n_evaluations += int(report[:, _kernels.poisson.EVALUATIONS].sum())
                factor, weights = _unit_sums(rows)
                # A component that has fallen to zero keeps its direction, so that it can come back.
                factors[mode] = (
                    factor if weights.all() else np.where(weights > 0, factor, factors[mode])
                )
            # The last step of "mu" only checks.
            is_first, has_moved = False, bool(n_steps.max() > (settings.method == "mu"))
            yield Sweep(
                CPModel(weights, factors), violations, n_steps, n_evaluations, n_lifted, has_moved
            )


def _unit_sums(factor: Array) -> tuple[Array, Array]:
    sums = np.einsum("ir->r", factor)
    return factor / (sums + (sums == 0)), sums


def _multiply(
    groups: Groups, others: products.Packed, rows: Array, settings: Settings, tol: float
) -> tuple[Array, float, int]:
    """Update `rows` in place. Gives the last ratios, their violation, and the number of steps."""
    for n_steps in range(1, settings.most_steps + 1):  # noqa: B007
        ratios = products.poisson_ratios(groups, others, rows, settings.floor)
        violation = float(np.abs(np.minimum(rows, 1 - ratios)).max())
        if violation < tol:
            break
        rows *= ratios
    return ratios, violation, n_steps


def _by_rows(
    groups: Groups,
    others: products.Packed,
    rows: Array,
    settings: Settings,
    tol: float,
    is_first: bool,
) -> tuple[Array, Array]:
    lengths, rank = np.diff(groups.starts), rows.shape[1]
    wide, report = padded(rows * (lengths > 0)[:, None], _FLOAT), np.zeros((len(rows), 3))
    is_newton = settings.method == "pdnr"
    _kernels.poisson.improve_rows(
        *groups,
        *others,
        int(lengths.max()),
        min(2, settings.most_steps)
        if is_newton and is_first and settings.hasty_start
        else settings.most_steps,
        0 if is_newton else settings.memory,
        tol,
        settings.floor,
        settings.near_zero,
        settings.damping,
        wide,
        report,
        _kernels.tasks.task_count(len(groups.values) * ENTRY_WORK * 20, min(32, len(rows))),
    )
    return wide[:, :rank], report
