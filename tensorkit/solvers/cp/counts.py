"""A start for counts: multiplicative updates with spare components, which are then merged.

With no spare ones, a random start often leaves one component covering two clusters.
"""

import time
from collections.abc import Sequence

import numpy as np

from tensorkit._types import Array
from tensorkit.fit import Controls
from tensorkit.models import CPModel
from tensorkit.solvers.cp.weighted import WeightedLoss

_SPARE_SHARE = 1.0
_SWEEPS_WITH_SPARES, _SWEEPS_AFTER = 14, 4


def counts_start(total: WeightedLoss, rank: int, controls: Controls) -> CPModel:
    """For the Poisson loss on all cells. Columns add up to 1, so weights are numbers of events."""
    width = rank + int(_SPARE_SHARE * rank)
    factors = [controls.rng.random((size, width)) + 0.1 for size in total.data.shape]
    factors = [factor / factor.sum(axis=0) for factor in factors]
    weights = _update(total, np.ones(width), factors, _SWEEPS_WITH_SPARES, controls)
    while len(weights) > rank:
        weights, factors = _merged(weights, factors)
    return CPModel(_update(total, weights, factors, _SWEEPS_AFTER, controls), factors)


def _update(
    total: WeightedLoss, weights: Array, factors: list[Array], n_sweeps: int, controls: Controls
) -> Array:
    """Expectation maximisation (Chi and Kolda, 2012). Replaces the factors; gives the weights."""
    for _ in range(n_sweeps):
        for mode, cells in enumerate(total.cells):
            factors[mode] = factors[mode] * weights
            fitted = cells.fitted(factors)
            ratios = np.divide(cells.values, np.maximum(fitted, 1e-200, out=fitted), out=fitted)
            factors[mode] *= cells.mttkrp(ratios, factors)
            weights = factors[mode].sum(axis=0) + 1e-200
            factors[mode] /= weights
        if time.perf_counter() > controls.deadline(0.7):
            break
    return weights


def _merged(weights: Array, factors: Sequence[Array]) -> tuple[Array, list[Array]]:
    """With the pair joined that costs the least likelihood, judged by Bhattacharyya's distance."""
    roots = [np.sqrt(factor) for factor in factors]
    distances = -np.log([root.T @ root + 1e-3 for root in roots]).sum(axis=0)
    costs = (distances + 0.01) * np.outer(weights, weights) / np.add.outer(weights, weights)
    np.fill_diagonal(costs, np.inf)
    pair = list(np.unravel_index(costs.argmin(), costs.shape))
    joint = weights[pair].sum()
    joined = [
        np.column_stack([np.delete(f, pair, 1), f[:, pair] @ weights[pair] / joint])
        for f in factors
    ]
    return np.append(np.delete(weights, pair), joint), joined
