"""The entry-wise half of a step of ADMM, which ties the unfoldings together and to the data."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorkit import _kernels
from tensorkit._arrays.layout import slabs
from tensorkit._devices import namespace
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
    if not isinstance(x, np.ndarray):
        return _couple_on_device(x, states, low_ranks, coupling, estimate, multiplier)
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


def _couple_on_device(
    x: Any,
    states: Any,
    low_ranks: Sequence[LowRank],
    coupling: Coupling,
    estimate: Any,
    multiplier: Any,
) -> Sums:
    """The kernel's step, in whole arrays. It takes the sums only along with an estimate."""
    xp, n, (latent, pull, rescale, relaxation) = namespace(x), states.shape[0], coupling
    z = xp.empty_like(states)
    for i, low_rank in enumerate(low_ranks):
        low_rank.write_slab(slice(None), z[i, ...])
    u = states
    u -= z
    if rescale != 1:
        u *= rescale
    mean_z, mean_u, unknown = xp.mean(z, axis=0), xp.mean(u, axis=0), xp.isnan(x)
    move = xp.where(unknown, 0.0, pull * ((x / n if latent else x) - mean_z + mean_u))
    common = move - mean_u
    residual = move - u if latent else (common + mean_z) - z
    sums = [0.0] * len(Sums._fields)
    if estimate.shape[0]:
        estimate[...] = n * mean_z if latent else mean_z + (relaxation - 1) * common
        parts = residual, xp.where(unknown, 0.0, common), common, z, u, move
        a, b, c, d, e, moves = (float(xp.linalg.vector_norm(part)) ** 2 for part in parts)
        sums = [a, n * b, n * c, d, e, float(xp.sum(xp.where(unknown, 0.0, move * x))), moves]
    if multiplier.shape[0]:
        multiplier[...] = move
    residual *= relaxation
    states += z
    states += residual
    return Sums(*sums)
