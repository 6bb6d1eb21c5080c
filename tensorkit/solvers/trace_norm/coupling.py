"""The entry-wise half of a step of ADMM, which ties the unfoldings together and to the data."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tensorkit import _kernels
from tensorkit._arrays.layout import slabs
from tensorkit._types import Array
from tensorkit.solvers.trace_norm.unfolding import LowRank


class Coupling(NamedTuple):
    """See `_kernels.admm.couple`."""

    latent: bool
    pull: float
    rescale: float
    relaxation: float


class Sums(NamedTuple):
    """Squared norms over all unfoldings, and two sums for the multiplier G."""

    residuals: float
    shared_known: float
    shared: float
    """The part of the residuals that all unfoldings have in common."""
    primal: float
    dual: float
    alignment: float
    """⟨G, x⟩."""
    multiplier: float


def couple(
    x: Array,
    states: Array,
    low_ranks: Sequence[LowRank],
    coupling: Coupling,
    estimate: Array,
    multiplier: Array,
) -> Sums:
    """Form each Z one slab at a time, so that no Z is ever held whole."""
    n = len(states)
    pieces = list(slabs(len(x), x.size, most=n))
    room = np.empty((n, max(x[rows].size for rows in pieces)), x.dtype)
    totals = np.zeros(len(Sums._fields))
    for rows in pieces:
        shrunk = room[:, : x[rows].size]
        for z, out in zip(low_ranks, shrunk, strict=True):
            z.write_slab(rows, out.reshape(x[rows].shape))
        n_tasks = _kernels.tasks.task_count(3 * shrunk.size * _kernels.tasks.MEMORY_WORK, 16)
        sums = np.zeros((n_tasks, len(totals)))
        _kernels.admm.couple(
            x.reshape(-1),
            states.reshape(n, -1),
            rows.start * x[0].size,
            shrunk,
            *coupling,
            estimate.reshape(-1),
            multiplier.reshape(-1),
            sums,
            n_tasks,
        )
        totals += sums.sum(axis=0)
    return Sums(*totals.tolist())
