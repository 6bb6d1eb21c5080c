"""The objective of `ridge`, for a matrix, by stochastic gradient descent.

Rows and columns are dealt into classes. Threads work on blocks that share no class (Gemulla,
Nijkamp, Haas and Sismanis, 2011), so the result does not depend on their timing.
"""

import math
from collections.abc import Iterator

import numpy as np

from tensorkit import _kernels
from tensorkit._entries.rows import Prior, RowFitter
from tensorkit._entries.sorting import Groups, group_by_mode
from tensorkit._entries.table import padded_zeros
from tensorkit._types import Array
from tensorkit.fit import Controls
from tensorkit.solvers.ratings.ridge import Step, measured

# A row's step is the rate over the root of its number of entries.
_FIRST_RATE = 0.5
# The rate falls by this factor after a slow epoch: one that lowers the objective by less than so
# many times the tolerance, and by less than this part.
_COOLING, _SLOW, _SLOWEST = 0.5, 20, 2e-3
_ENTRIES_IN_A_BLOCK = 15_000


def sgd_steps(
    fitter: RowFitter, rows: list[Array], priors: list[Prior], controls: Controls
) -> Iterator[Step]:
    columns, n_users = fitter.columns, len(rows[0])
    width, counts = columns.width, np.maximum(np.concatenate(fitter.counts), 1)
    n_classes = int(np.clip(math.sqrt(fitter.count / _ENTRIES_IN_A_BLOCK), 1, 8))
    values, indices, starts = _shuffled_blocks(fitter, n_classes, controls.rng)
    table = padded_zeros((len(counts), width + 2), np.dtype(float))
    table[:, :width], table[:, width + 1] = np.concatenate(rows), 1 / counts
    masks, penalty = padded_zeros((5, width), np.dtype(float)), priors[0].ridge[0, 0]
    masks[0, :width] = masks[1, columns.free(0)] = masks[2, columns.free(1)] = 1
    masks[3:, :width] = [prior.ridge.diagonal() for prior in priors]
    rate, objective = _FIRST_RATE, math.inf
    while True:
        table[:, width] = 1 / (np.sqrt(counts) / rate + penalty / counts)
        for first in range(0, n_classes**2, n_classes):
            blocks = starts[first : first + n_classes + 1]
            _kernels.sgd.descend(values, indices, blocks, masks, width, table, n_classes)
        step = measured(fitter, np.split(table[:, :width].copy(), [n_users]), priors)
        if step.objective > (1 - min(_SLOW * controls.tol, _SLOWEST)) * objective:
            rate *= _COOLING
        objective = step.objective
        yield step


def _shuffled_blocks(fitter: RowFitter, n_classes: int, rng: np.random.Generator) -> Groups:
    """Entries in random order within blocks. Each run of `n_classes` blocks shares no class."""
    (indices, values), sizes = (
        fitter.sample.listing.whole(),
        [len(counts) for counts in fitter.counts],
    )
    order = rng.permutation(np.arange(len(values), dtype=np.int32))
    keyed = np.empty((len(order), 3), np.int32)
    keyed[:, :2] = indices.take(order, axis=0)
    # Dealing in order of popularity gives the classes about equal shares of the entries.
    user, item = (
        (np.argsort(np.argsort(counts)) % n_classes).astype(np.int8)[keyed[:, mode]]
        for mode, counts in enumerate(fitter.counts)
    )
    keyed[:, 2] = (item - user) % n_classes * n_classes + user
    keyed[:, 1] += sizes[0]
    return group_by_mode(keyed, values[order], 2, n_classes**2, [0, 1])
