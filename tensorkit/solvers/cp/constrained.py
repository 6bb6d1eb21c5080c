"""Starts for the fits that `alternating` runs."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from tensorkit._arrays.norms import unit_columns
from tensorkit._types import Array
from tensorkit.constraints import Constraint
from tensorkit.data import Data
from tensorkit.fit import Controls, State
from tensorkit.models import CPModel
from tensorkit.solvers.cp.alternating import SquaredMisfit, alternating_states
from tensorkit.solvers.cp.counts import counts_start
from tensorkit.solvers.cp.likelihood import LikelihoodMisfit
from tensorkit.solvers.cp.rules import ModeRule
from tensorkit.solvers.cp.unconstrained import is_exact, least_squares_fit
from tensorkit.solvers.cp.weighted import WeightedLoss
from tensorkit.solvers.restarts import Search, headroom

# An entry that starts at zero, in all components, would make some losses infinite.
_LIFT = 0.02
# The unconstrained fit is run to this tolerance, or for so many iterations.
_ROUGH, _FREE_ITERATIONS = 1e-4, 12
_AS_GOOD = 0.01


class ConstrainedRuns:
    """Runs from the unconstrained least-squares fit, where it is a guide, then from random ones."""

    def __init__(
        self,
        data: Data,
        rank: int,
        init: CPModel | None,
        constraints: Sequence[Sequence[Constraint]],
        total: WeightedLoss | None,
        controls: Controls,
    ) -> None:
        """With no `total`, the loss is the plain squared error."""
        self._data, self._rank, self._init = data, rank, init
        self._total, self._controls = total, controls
        self._unit = 1.0 if total else data.scale
        """What the model has been divided by, while it is fitted."""
        self._rules = [ModeRule(chosen, self._unit) for chosen in constraints]
        self._free_error = 0.0
        self._has_counts = bool(
            total
            and total.loss.has_multiplicative_updates
            and total.cells[0].weights is None
            and not data.n_unknown
        )

    def __iter__(self) -> Iterator[Iterator[State[CPModel]]]:
        data, total = self._data, self._total
        for model in self._starts():
            misfit = (
                LikelihoodMisfit(total)
                if total
                else SquaredMisfit(data, self._rank, self._controls.tol)
            )
            start = _made_allowed(
                model, self._rules, data, lift=model is not self._init and not self._has_counts
            )
            yield alternating_states(misfit, start, self._rules)

    def is_good_enough(self, state: State[CPModel]) -> bool:
        """No constrained fit can beat the unconstrained one."""
        bound = self._free_error + _AS_GOOD * headroom(self._free_error)
        return is_exact(self._data, state) or state.relative_error < bound

    def _starts(self) -> Iterator[CPModel]:
        data, rank, controls, total = self._data, self._rank, self._controls, self._total
        # A model of zeros is no start for a loss that is infinite there.
        if self._init and self._init.norm():
            self._init = self._init if self._unit == 1 else self._init.scaled(1 / self._unit)
            yield self._init
        if not total or (total.loss.is_squared_error and total.is_even):
            search = Search(_ROUGH, controls.deadline(0.3))
            free = least_squares_fit(data, rank, controls, search, (1, _FREE_ITERATIONS))
            if not total and not any(rule.is_penalised for rule in self._rules):
                self._free_error = free.relative_error
            yield free.build().scaled(data.scale / self._unit)
        while total and self._has_counts:
            yield counts_start(total, rank, controls)
        n_known = math.prod(data.shape) - data.n_unknown
        size = (
            total.loss.typical_value(total.mean)
            if total
            else math.sqrt(data.squared_norm / n_known)
        )
        while True:
            factors = [
                2 * controls.rng.random(shape)
                if rule.shape
                else controls.rng.standard_normal(shape)
                for rule, length in zip(self._rules, data.shape, strict=True)
                for shape in [(length, rank)]
            ]
            yield CPModel(np.full(rank, size / rank), factors)


def _made_allowed(model: CPModel, rules: Sequence[ModeRule], data: Data, lift: bool) -> CPModel:
    """A start near `model` that meets the constraints, with unit columns."""
    weights, factors = model.astype(np.dtype(float)).normalized()
    for mode, rule in enumerate(rules):
        if rule.fixed is not None:
            weights, factors = _matched(weights, factors, mode, rule.fixed)
            break
    signs = [_better_signs(f, rule) for f, rule in zip(factors, rules, strict=True)]
    for mode, rule in enumerate(rules):
        if rule.takes_either_sign:
            signs[mode] = signs[mode] * np.prod(signs, axis=0)
            break
    allowed = []
    for factor, sign, rule in zip(factors, signs, rules, strict=True):
        factor = factor * sign
        if rule.shape and lift:
            factor = np.maximum(factor, _LIFT / math.sqrt(len(factor)))
        allowed.append(unit_columns(rule.allowed(factor))[0].astype(data.dtype, order="C"))
    return CPModel(weights.astype(data.dtype), allowed)


def _better_signs(factor: Array, rule: ModeRule) -> Array:
    leaning = factor * np.abs(factor) if rule.fixed is None else factor * rule.fixed
    return np.where(leaning.sum(axis=0) < 0, -1.0, 1.0)


def _matched(
    weights: Array, factors: list[Array], mode: int, fixed: Array
) -> tuple[Array, list[Array]]:
    from scipy.optimize import linear_sum_assignment

    order = linear_sum_assignment(-np.abs(fixed.T @ factors[mode]))[1]
    return weights[order], [factor[:, order] for factor in factors]
