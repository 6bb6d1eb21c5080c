"""Telling when a CP fit has no optimum to converge to (de Silva and Lim, 2008).

Some tensors are the limit of rank-r models without having rank r. ALS then improves for ever, with
components that grow while they cancel each other.
"""

import math

import numpy as np

from tensorkit._types import Array
from tensorkit.models import CPModel

# Components cancel when their sum keeps less than this part of their squared weights: the first
# figure if the weights are still growing, the second in any case.
_CANCELLING, _CANCELLED = 0.25, 0.02
# Growing means by this factor over the second half of the run.
_GROWTH = 1.05


class DivergenceWatch:
    def __init__(self) -> None:
        self.weights: list[Array] = []
        """Those of each sweep so far, for the solver to append to."""

    def diagnose(self, model: CPModel, relative_error: float) -> str | None:
        """A message if components of the normalized model diverge. In an exact fit none do."""
        exact = relative_error < 30 * math.sqrt(np.finfo(model.dtype).eps)
        if model.ndim < 3 or exact or not model.weights[0]:
            return None
        growing = self.weights[-1].max() > _GROWTH * self.weights[len(self.weights) // 2].max()
        culprits = _cancelling(model, _CANCELLING if growing else _CANCELLED)
        return culprits and (
            f"found that {culprits} diverge: they grow large and cancel each other, so a best fit "
            f"of rank {model.rank} may not exist. The fitted values are usable; the factors are "
            "not. Try a lower rank or another start."
        )


def _cancelling(model: CPModel, limit: float) -> str | None:
    weights = model.weights / model.weights[0]
    overlaps = math.prod(factor.conj().T @ factor for factor in model.factors)
    products = np.real(overlaps) * np.outer(weights, weights)
    pair_squares = weights**2 + weights[:, None] ** 2
    # Pairs that are small beside the whole model may cancel without harming it.
    pairs = (pair_squares + 2 * products < limit * pair_squares) & (pair_squares > products.sum())
    if pairs.any():
        return f"components {np.flatnonzero(pairs.any(axis=0)).tolist()}"
    return "its components" if products.sum() < limit * (weights @ weights) else None
