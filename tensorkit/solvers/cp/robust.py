"""Huber's threshold, from the residuals of a fit that outliers do not sway.

As in MM-estimation, the start and the scale come from a loss that gives up on large misses. Huber's
does not: from a poor start, it would rather spend a component on one entry that is large enough.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, islice
from typing import NamedTuple

import numpy as np

from tensorkit._types import Array
from tensorkit.constraints import Constraint, Fixed
from tensorkit.fit import Controls
from tensorkit.losses import Loss
from tensorkit.models import CPModel
from tensorkit.solvers.cp.constrained import ConstrainedRuns
from tensorkit.solvers.cp.weighted import WeightedLoss

# 1.345 standard deviations keep 95 % of the efficiency of least squares on Gaussian noise, whose
# median miss is 0.6745 of one.
_MEDIANS = 1.345 / 0.6745
# The width of Cauchy's loss, in thresholds, that is about as efficient.
_WIDTH = 2
# Exact data would take the threshold to zero. It stays above this part of the typical entry.
_LEAST = 1e-6
_SWEEPS, _MOST_STAGES = 6, 40
# A fit has settled once a stage moves the fitted values by this part of the threshold.
_SETTLED = 0.01
# Starts are compared by their squared misses, each cut off at so many thresholds.
_CUT_OFF, _AGREEMENT = 3, 0.02


class RobustFit(NamedTuple):
    model: CPModel
    """In the data's own units."""
    threshold: float
    size: float
    """Of a typical entry."""
    n_starts: int = 1


@dataclass(frozen=True)
class _Cauchy(Loss):
    """Like a square up to a miss of about `width`. The pull of a larger one fades to nothing."""

    width: float
    is_distance = True

    def value(self, x: Array, m: Array) -> Array:
        return self.width**2 * np.log1p(((m - x) / self.width) ** 2)

    def gradient(self, x: Array, m: Array) -> Array:
        return (m - x) * self.curvature(x, m)

    def curvature(self, x: Array, m: Array) -> Array:
        return 2 / (1 + ((m - x) / self.width) ** 2)


def threshold_for(misses: Array, n_parameters: int = 0) -> float:
    """A fit can make as many misses vanish as it has parameters, so those are left out."""
    share = min(n_parameters / max(misses.size, 1), 0.9)
    return _MEDIANS * float(np.quantile(np.abs(misses), (1 + share) / 2)) if misses.size else 0.0


def typical_size(values: Array) -> float:
    return threshold_for(values) / _MEDIANS or 1.0


def robust_fit(
    total: WeightedLoss,
    rank: int,
    constraints: Sequence[Sequence[Constraint]],
    init: CPModel | None,
    most_starts: int,
    controls: Controls,
) -> RobustFit:
    """Starts are tried until two agree. In each, the threshold follows the residuals down."""
    data, cells, deadline = total.data, total.cells[0], controls.deadline(0.6)
    # A background of zeros, which any model matches, says nothing of the noise.
    counted = (cells.values != 0) & (True if cells.weights is None else cells.weights > 0)
    is_free = [not any(isinstance(c, Fixed) for c in chosen) for chosen in constraints]
    n_parameters = rank * (1 + sum(length - 1 for length in compress(data.shape, is_free)))
    values = cells.values[counted]
    size = typical_size(values)

    def misses_of(model: CPModel) -> Array:
        weights, (first, *rest) = model.astype(np.dtype(float))
        return cells.fitted([first * weights, *rest])[counted] - values

    def settled(model: CPModel | None) -> tuple[RobustFit, Array]:
        misses = misses_of(model) if model else values
        threshold = max(threshold_for(misses, n_parameters * bool(model)), _LEAST * size)
        for _ in range(_MOST_STAGES):
            stage = total.under(_Cauchy(_WIDTH * threshold), size)
            run = next(iter(ConstrainedRuns(data, rank, model, constraints, stage, controls)))
            model = next(islice(run, _SWEEPS - 1, None)).build().scaled(data.scale)
            before, misses = misses, misses_of(model)
            threshold = max(threshold_for(misses, n_parameters), _LEAST * size)
            moved = np.abs(misses - before).sum() / (misses.size or 1)
            if moved < _SETTLED * threshold or time.perf_counter() > deadline:
                break
        assert model is not None
        return RobustFit(model, threshold, size), misses

    (best, best_misses), n_starts = settled(init), 1
    while n_starts < most_starts and time.perf_counter() < deadline:
        (fit, misses), n_starts = settled(None), n_starts + 1
        limit = _CUT_OFF * min(fit.threshold, best.threshold)
        old, new = (np.sum(np.minimum(np.abs(m) / limit, 1) ** 2) for m in (best_misses, misses))
        if new < old:
            best, best_misses = fit, misses
        if abs(new - old) <= _AGREEMENT * max(old, 1):
            break
    return best._replace(n_starts=n_starts)
