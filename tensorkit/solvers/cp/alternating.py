"""CP under constraints, or under any loss: one mode at a time, with extrapolation."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Protocol

import numpy as np

from tensorkit._arrays.norms import unit_columns
from tensorkit._arrays.quadratics import Quadratics
from tensorkit._types import Array
from tensorkit.data import Data, Estimate
from tensorkit.fit import ErrorGauge, State
from tensorkit.models import CPModel
from tensorkit.models.base import phases
from tensorkit.solvers.cp.rules import ModeRule
from tensorkit.solvers.momentum import BestSweep, Momentum
from tensorkit.solvers.restarts import badness

# Extrapolation leaves at least this part of a nonnegative entry: some losses are infinite at 0.
_KEPT = 0.25


class Misfit(Protocol):
    """A loss on some data. Factors have unit columns."""

    def improve(
        self, factors: Sequence[Array], weights: Array, mode: int, rule: ModeRule, ridge: Array
    ) -> Array:
        """A better factor of one mode, times the weights."""

    def state(self, build: partial[CPModel], penalty: float) -> State[CPModel]:
        """Of the model that `improve` completed last. `info` has "score" and "objective"."""

    def progress(self, before: float, after: float) -> float:
        """A change in the score, as `tol` judges it."""


class SquaredMisfit:
    def __init__(self, data: Data, rank: int, tol: float) -> None:
        self._data, self._problem, self._gauge = data, data.cp_problem(rank), ErrorGauge(data, tol)

    def progress(self, before: float, after: float) -> float:
        return self._gauge.progress(before, after)

    def improve(
        self, factors: Sequence[Array], weights: Array, mode: int, rule: ModeRule, ridge: Array
    ) -> Array:
        self._last = Quadratics.of(self._problem.equations(factors, mode))
        problem = self._last.with_ridge(ridge) if ridge.any() else self._last
        self._block = rule.improve(problem, factors[mode], weights)
        return self._block

    def state(self, build: partial[CPModel], penalty: float) -> State[CPModel]:
        total, explained = self._data.squared_norm, self._last.explained(self._block)
        parts = float(np.sum(self._last.diagonals * self._block**2))
        noise = 16 * float(np.finfo(self._data.dtype).eps) * (total + parts)
        error = self._gauge.read(Estimate(total - explained, noise), build)
        score = math.sqrt(error**2 + penalty / (total or 1))
        info = {"score": score, "objective": score**2 * total * self._data.scale * self._data.scale}
        return State(build, error, math.inf, self._gauge.is_final, info)


def alternating_states(
    misfit: Misfit, start: CPModel, rules: Sequence[ModeRule]
) -> Iterator[State[CPModel]]:
    """`start` meets the constraints, and has unit columns in the data's dtype."""
    modes = [mode for mode, rule in enumerate(rules) if rule.fixed is None]
    penalised = [mode for mode, rule in enumerate(rules) if rule.is_penalised]
    weights, factors = start.weights.astype(float), list(start.factors)
    solved, momentum = list(factors), Momentum(len(modes) > 1)
    best: BestSweep[tuple[Array, list[Array]]] = BestSweep(momentum, misfit.progress)
    while True:
        for mode in modes:
            ridges = (rules[m].ridge_on_others(factors[m], weights) for m in penalised if m != mode)
            ridge = sum(ridges, np.zeros(len(weights)))
            factor, weights = unit_columns(
                misfit.improve(factors, weights, mode, rules[mode], ridge)
            )
            # A component that has fallen to zero keeps its direction, so that it can come back.
            factor = (
                factor if weights.all() else _refilled(factor, factors[mode], weights, rules[mode])
            )
            factor = factor.astype(start.dtype, copy=False)
            factors[mode] = _pushed(momentum, factor, solved[mode], rules[mode])
            solved[mode] = factor
        fitted = [solved[m] if m == modes[-1] else factors[m] for m in range(len(rules))]
        penalty = sum(rules[m].penalty(fitted[m], weights) for m in penalised)
        state = misfit.state(partial(_model, weights, fitted, rules), penalty)
        if not best.accepts(state, badness(state), (weights, fitted)):
            weights, factors, solved = best.point[0], list(best.point[1]), list(best.point[1])
        yield best.state


def _pushed(momentum: Momentum, factor: Array, previous: Array, rule: ModeRule) -> Array:
    if not momentum.step:
        return factor
    pushed = momentum.push(factor, previous)
    pushed = np.maximum(pushed, _KEPT * factor) if rule.shape else pushed
    if rule.couples_rows:
        pushed = rule.allowed(pushed.astype(float)).astype(factor.dtype)
    # Zeros stay exact, for the sake of an L1 penalty.
    return unit_columns(pushed * (factor != 0) if rule.is_sparse else pushed)[0]


def _refilled(factor: Array, previous: Array, weights: Array, rule: ModeRule) -> Array:
    if rule.is_orthogonal:
        return rule.allowed(np.where(weights > 0, factor, 1e-9 * previous))
    return np.where(weights > 0, factor, previous)


def _model(weights: Array, factors: list[Array], rules: Sequence[ModeRule]) -> CPModel:
    """Signs move only between modes that can take them, and a fixed factor keeps its order."""
    factors, signed = list(factors), [m for m, rule in enumerate(rules) if rule.takes_either_sign]
    for mode in signed[:-1]:
        signs = phases(factors[mode])
        factors[mode], factors[signed[-1]] = factors[mode] * signs, factors[signed[-1]] * signs
    is_free = all(rule.fixed is None for rule in rules)
    order = np.argsort(-weights, kind="stable") if is_free else np.arange(len(weights))
    return CPModel(
        weights[order].astype(factors[0].dtype), [f.take(order, axis=1) for f in factors]
    )
