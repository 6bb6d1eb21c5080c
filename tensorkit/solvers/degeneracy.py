"""Telling when a fit has no optimum to converge to.

Some tensors are the limit of rank-r models without having rank r (de Silva and Lim, 2008). ALS then
improves for ever, with components that grow while they cancel each other. With too few known
entries, any model can improve for ever by growing where they are not.
"""

import math
from collections.abc import Callable

import numpy as np

from tensorkit.data import Data
from tensorkit.losses import Loss
from tensorkit.models import CPModel, Model

# Components cancel when their sum keeps less than this part of their squared weights: the first
# figure if the weights are still growing, the second in any case.
_CANCELLING, _CANCELLED = 0.25, 0.02
# Growing means by this factor over the second half of the run.
_GROWTH = 1.05
# No component of a sound exact fit is this many times as large as the whole.
_OUTGROWN = 30
# A model has run away when its typical entry is this many times the typical known one.
_RUNAWAY = 100


def runaway(data: Data, model: Model) -> str | None:
    """A message if the model is far larger where entries are unknown than where they are known."""
    if not data.n_unknown:
        return None
    cells = math.prod(data.shape)
    if model.norm() <= _RUNAWAY * math.sqrt(data.squared_norm * cells / (cells - data.n_unknown)):
        return None
    return (
        "found that the model diverges where entries are unknown: too few are known for this rank, "
        "and its predictions are not usable. Try a lower rank, or pmf, whose prior holds it down."
    )


def divergence(
    data: Data, model: CPModel, relative_error: float, halfway: Callable[[], CPModel]
) -> str | None:
    return runaway(data, model) or cancellation(model, relative_error, halfway)


def divergence_under(
    loss: Loss, data: Data, model: CPModel, error: float, halfway: Callable[[], CPModel]
) -> str | None:
    """`divergence`, for a fit under any loss."""
    largest_norm = loss.largest_sound_value * math.sqrt(math.prod(data.shape))
    if math.isfinite(largest_norm) and model.norm() * data.scale > largest_norm:
        return (
            "found that the model diverges: it can tell some zeros from the rest for certain, so "
            "no best fit exists. Add a penalty, such as constraints=tk.constraints.Ridge(0.01)."
        )
    # Odds cannot be compared with the entries.
    if not loss.is_mean:
        return cancellation(model, error, halfway)
    return divergence(data, model, error, halfway)


def cancellation(
    model: CPModel, relative_error: float, halfway: Callable[[], CPModel]
) -> str | None:
    """A message if components with unit columns diverge. `halfway` builds an earlier model."""
    largest = float(model.weights.max())
    if model.ndim < 3 or not largest:
        return None
    # The spare components of an exact fit may cancel, but do not grow.
    exact = relative_error < 30 * math.sqrt(np.finfo(model.dtype).eps)
    if exact and largest < _OUTGROWN * model.norm():
        return None
    growing = largest > _GROWTH * halfway().weights.max()
    culprits = _cancelling(model, _CANCELLING if growing else _CANCELLED)
    return culprits and (
        f"found that {culprits} diverge: they grow large and cancel each other, so a best fit "
        f"of rank {model.rank} may not exist. The fitted values are usable; the factors are "
        "not. Try a lower rank, or a constraint."
    )


def _cancelling(model: CPModel, limit: float) -> str | None:
    weights = model.weights / model.weights.max()
    overlaps = math.prod(factor.conj().T @ factor for factor in model.factors)
    products = np.real(overlaps) * np.outer(weights, weights)
    pair_squares = weights**2 + weights[:, None] ** 2
    # Pairs that are small beside the whole model may cancel without harming it.
    pairs = (pair_squares + 2 * products < limit * pair_squares) & (pair_squares > products.sum())
    if pairs.any():
        return f"components {np.flatnonzero(pairs.any(axis=0)).tolist()}"
    return "its components" if products.sum() < limit * (weights @ weights) else None
