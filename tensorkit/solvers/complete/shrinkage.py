"""Completion by a reweighted trace norm, along a falling threshold.

It is the ADMM of `trace_norm`, but large singular values are shrunk less. That is not convex, so
the threshold falls slowly and each step starts from the last. Held-out entries say where to stop.
"""

import math
import time
from collections.abc import Iterator, Sequence

import numpy as np

from tensorkit._arrays.layout import inverse
from tensorkit._arrays.norms import norm
from tensorkit._entries.holdout import Entries, Split
from tensorkit._types import Array, Shape
from tensorkit.models import GridModel
from tensorkit.solvers.complete.method import Trial, as_grid
from tensorkit.solvers.trace_norm.coupling import Coupling, couple
from tensorkit.solvers.trace_norm.unfolding import Unfolding, working_order

# The first and the last threshold, as parts of the norm. Exact data has then
# been matched to about the square of the last.
_FIRST, _LAST = 0.5, 3e-5
# The held-out error has turned once the threshold is this part of the best one.
_PATIENCE = 0.6
# The multipliers fade, so that those of a higher threshold do not linger.
_COUPLING = Coupling(latent=False, pull=1.0, rescale=0.8, relaxation=1.0)


class Shrinkage:
    def __init__(self, shape: Shape, rate: float) -> None:
        """`rate` is what each step multiplies the threshold by."""
        self._shape, self._rate, self._n_steps = shape, rate, 0

    def trial(self, splits: Sequence[Split], deadline: float) -> Trial:
        paths = [_path(as_grid(split.kept, self._shape), self._rate) for split in splits]
        least = math.inf
        for n_steps, estimates in enumerate(zip(*paths, strict=True), 1):
            misses = np.concatenate(
                [*map(_misses, estimates, (split.held for split in splits), strict=True)]
            )
            if (error := float(np.mean(misses**2))) < least:
                least, self._n_steps = error, n_steps
                best = Trial("reweighted trace norm", GridModel(estimates[0].copy()), misses)
            has_turned = self._rate ** (n_steps - self._n_steps) < _PATIENCE
            # While the model still underfits, a lower threshold may yet find more structure.
            if has_turned and np.mean(_misses(estimates[0], splits[0].kept) ** 2) <= least / 4:
                break
            if time.perf_counter() > deadline:
                break
        return best

    def refit(self, entries: Entries, deadline: float) -> GridModel | None:
        for n_steps, estimate in enumerate(_path(as_grid(entries, self._shape), self._rate), 1):
            if n_steps == self._n_steps:
                return GridModel(estimate.copy())
            if time.perf_counter() > deadline:
                break
        return None


def _misses(estimate: Array, entries: Entries) -> Array:
    return estimate[tuple(entries.indices.T)] - entries.values


def _path(x: Array, rate: float) -> Iterator[Array]:
    """The estimate after each step, in one array that the next step overwrites."""
    order = working_order(x)
    x = np.ascontiguousarray(x.transpose(order))
    unfoldings = [Unfolding(x.shape, mode, 1.0) for mode in range(x.ndim)[x.ndim == 2 :]]
    # A mean that dwarfs the rest would use up the digits of the Gram matrices.
    offset = float(np.nanmean(x)) * bool(abs(np.nanmean(x)) > 100 * np.nanstd(x))
    x = x - offset
    gaps = (
        np.isnan(np.moveaxis(x, mode, 0)).reshape(size, -1) for mode, size in enumerate(x.shape)
    )
    empties = [(mode, empty) for mode, gap in enumerate(gaps) if (empty := gap.all(axis=1)).any()]
    estimate = np.where(np.isnan(x), np.nanmean(x), x)
    states, threshold = np.stack([estimate] * len(unfoldings)), _FIRST * (norm(estimate) or 1.0)
    for _ in range(int(np.log(_LAST / _FIRST) / np.log(rate))):
        shrunk = [
            u.shrink(state, u.decompose(state, exactly=True)[1], threshold, gently=True)
            for u, state in zip(unfoldings, states, strict=True)
        ]
        couple(x, states, shrunk, _COUPLING, estimate, np.empty(0))
        estimate += offset
        # Shrinking would leave a slice with no known entry at zero.
        for mode, empty in empties:
            slices = np.moveaxis(estimate, mode, 0)
            slices[empty] = slices[~empty].mean(axis=0)
        yield estimate.transpose(inverse(order))
        threshold *= rate
