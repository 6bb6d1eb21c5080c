"""Hiding a tenth of a tensor, to see how well a fit to the rest predicts it."""

import math
from typing import NamedTuple

import numpy as np

from tensorkit._arrays.norms import divide, unit_scale
from tensorkit._entries.holdout import Entries, folds
from tensorkit._types import Array
from tensorkit.losses import Huber, Loss
from tensorkit.models import CPModel
from tensorkit.tensors import EntryTensor, ObservedTensor, SparseTensor

# Up to this many cells, a sparse tensor's zeros are hidden one by one, like any other entry.
_FEW_CELLS = 1 << 21


class Trial(NamedTuple):
    """What to fit, and the entries to judge on."""

    kept: Array | EntryTensor
    held: Entries
    hidden_zeros: float = 0.0
    """The share of a sparse tensor's zeros that count as hidden too."""

    def squared_misses(self, model: CPModel, loss: Loss) -> Array:
        """For each held entry. They add up to the squared relative error."""
        unit = unit_scale(self.held.values)
        values = divide(self.held.values, unit)
        fitted = divide(loss.mean(model.predict(self.held.indices)), unit)
        misses = np.abs(fitted - values).astype(float) ** 2
        if self.hidden_zeros:
            assert isinstance(self.kept, SparseTensor)
            listed = np.abs(divide(model.predict(self.kept.indices), unit)) ** 2
            at_zeros = (model.norm() / unit) ** 2 - listed.sum() - np.sum(np.abs(fitted) ** 2)
            misses += self.hidden_zeros * max(at_zeros, 0) / len(misses)
        if isinstance(loss, Huber) and values.any():
            # Outliers would set the scale.
            values = np.minimum(np.abs(values), np.quantile(np.abs(values[values != 0]), 0.75))
        return misses / (np.sum(np.abs(values) ** 2, dtype=float) or 1)


def trials(x: Array | EntryTensor, rng: np.random.Generator, enough: int) -> list[Trial]:
    """Each hides another tenth, until `enough` entries have been hidden or there are five."""
    if isinstance(x, SparseTensor) and math.prod(x.shape) <= _FEW_CELLS:
        x = x.to_dense()
    if isinstance(x, np.ndarray):
        places = np.flatnonzero(~np.isnan(x))
        return [_blanked(x, held.indices) for _, held in folds(places, places, rng, enough, 5)]
    splits = folds(x.indices, x.values, rng, enough, 5)
    if isinstance(x, ObservedTensor):
        return [Trial(ObservedTensor(*kept, x.shape), held) for kept, held in splits]
    # Hidden cells stand as zeros, and the rest is scaled up to make good for them.
    share = len(splits[0].held.values) / len(x.values) if splits else 0
    return [
        Trial(SparseTensor(kept.indices, kept.values / (1 - share), x.shape), held, share)
        for kept, held in splits
    ]


def _blanked(x: Array, places: Array) -> Trial:
    cells, kept = np.unravel_index(places, x.shape), x.copy()
    kept[cells] = np.nan
    return Trial(kept, Entries(np.transpose(cells), x[cells]))
