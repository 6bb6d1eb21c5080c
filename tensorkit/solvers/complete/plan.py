"""Which methods `complete` tries, each sized to the data and to a budget.

Budgets are in nominal seconds, worked out from operation counts. So without `max_time` the result
does not depend on the speed of the machine.
"""

import math

import numpy as np

from tensorkit._memory import PHYSICAL_BYTES
from tensorkit._types import Array, Shape
from tensorkit.solvers.complete.bayesian import FEWEST_SWEEPS, BayesianCP
from tensorkit.solvers.complete.least_squares import LeastSquaresCP
from tensorkit.solvers.complete.method import Method, OnRoots
from tensorkit.solvers.complete.shrinkage import Shrinkage

_OPERATIONS_A_SECOND = 2e10
# Dense methods hold about so many copies. They are used up to so many cells, and for thin samples
# up to so many.
_COPIES, _MOST_CELLS, _MOST_CELLS_IF_THIN, _THIN = 16, 3e7, 2e6, 0.02
_MOST_RANK, _ENTRIES_FOR_A_PARAMETER = 30, 3
_MOST_SWEEPS, _MOST_CHAINS = 160, 3
# On noisy data the threshold has to fall by about this many powers of e.
_USUAL_FALL, _SLOWEST_RATE, _FASTEST_RATE = 6.0, 0.98, 0.8
_SKEWED = 1.0
# What a search over plain CP fits costs, in sweeps that do nothing but visit the entries.
_PLAIN_SWEEPS = 20_000


def methods_for(
    shape: Shape, values: Array, budget: float, rng: np.random.Generator
) -> list[Method]:
    """The most promising first."""
    cells, centred = math.prod(shape), values - values.mean()
    most = _MOST_CELLS if len(values) > _THIN * cells else _MOST_CELLS_IF_THIN
    is_dense = cells <= min(most, PHYSICAL_BYTES / 8 / _COPIES)
    # Counts and other skewed magnitudes have noise that grows with them. Their roots do not.
    is_skewed = bool(
        values.min() >= 0 and np.mean(centred**3) > _SKEWED * np.mean(centred**2) ** 1.5
    )
    rank = int(np.clip(len(values) / _ENTRIES_FOR_A_PARAMETER / sum(shape), 5, _MOST_RANK))
    while rank > 10 and _sweep_seconds(shape, len(values), rank) * FEWEST_SWEEPS > 4 * budget:
        rank -= 1

    def bayesian(rank: int, share: float) -> Method:
        affordable = share * budget / _sweep_seconds(shape, len(values), rank)
        n_sweeps = int(np.clip(affordable, FEWEST_SWEEPS, share * _MOST_SWEEPS))
        n_chains = int(np.clip(affordable // n_sweeps, 1, _MOST_CHAINS))
        return BayesianCP(shape, rank, n_sweeps, n_chains, is_dense, rng)

    def fitting(method: Method) -> Method:
        return OnRoots(method) if is_skewed else method

    methods: list[Method] = []
    rate = min(math.exp(-_USUAL_FALL * _step_seconds(shape) / budget), _SLOWEST_RATE)
    if is_dense and rate >= _FASTEST_RATE:
        methods.append(Shrinkage(shape, rate))
    methods.append(fitting(bayesian(rank, 1.0)))
    if is_dense:
        # A coarse model leaves residuals that are smooth enough for kriging to add much.
        methods.append(fitting(bayesian(max(rank // 5, 2), 0.25)))
    if is_skewed:
        methods.append(bayesian(rank, 0.5))
    if (
        _sweep_seconds(shape, len(values), 0) * _PLAIN_SWEEPS < budget
        and cells <= _MOST_CELLS_IF_THIN
    ):
        methods.append(LeastSquaresCP(shape, rng))
    return methods


def _sweep_seconds(shape: Shape, n_known: int, rank: int) -> float:
    work = len(shape) * n_known * ((rank + len(shape)) ** 2 + 100) + sum(shape) * rank**3
    return work / _OPERATIONS_A_SECOND


def _step_seconds(shape: Shape) -> float:
    cells = math.prod(shape)
    sides = [min(size, cells // size) for size in shape[len(shape) == 2 :]]
    return sum(cells * (side + 40) + 4 * side**3 for side in sides) / _OPERATIONS_A_SECOND
