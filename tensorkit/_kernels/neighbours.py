"""GroupLens. A row's correlations are worked out when it is asked about, and never stored.

The ratings come twice: grouped by row as (values, columns, starts), and as "theirs" by column.
"""

import math

import numpy as np

from tensorkit._kernels.groups import claim_groups
from tensorkit._kernels.jit import Counts, Indices, Kernel, Out1, Rows1, helper
from tensorkit._kernels.pointers import Pointer, address, release, scratch
from tensorkit._kernels.tasks import SharedKernel, first_task, next_task

# A variance below this part of the mean square is rounding: the ratings were all the same.
_CONSTANT = 1e-12
_SUMS = 6


@helper
def _correlate(
    own: tuple[Rows1, Indices, Counts],
    row: int,
    others: tuple[Rows1, Indices, Counts],
    shrinkage: float,
    sums: Pointer,
    met: Counts,
    weights: Pointer,
) -> int:
    """Set the weights of the rows that share a column with `row`, and list those rows in `met`.

    Returns their number. `sums` is zero before and after.
    """
    (values, columns, starts), (their_values, their_rows, their_starts) = own, others
    n_met = 0
    for entry in range(starts[row], starts[row + 1]):
        x, column = values[entry], columns[entry, 0]
        for theirs in range(their_starts[column], their_starts[column + 1]):
            y, other = their_values[theirs], their_rows[theirs, 0]
            pair = address(sums, _SUMS * other)
            met[n_met] = other
            n_met += pair[0] == 0
            pair[0] += 1
            pair[1] += x
            pair[2] += y
            pair[3] += x * x
            pair[4] += y * y
            pair[5] += x * y
    for i in range(n_met):
        pair = address(sums, _SUMS * met[i])
        n, x, y, xx, yy = pair[0], pair[1], pair[2], pair[3], pair[4]
        spread_x, spread_y = n * xx - x * x, n * yy - y * y
        defined = (spread_x > _CONSTANT * n * xx) & (spread_y > _CONSTANT * n * yy)
        weight = (n * pair[5] - x * y) * n / (math.sqrt(abs(spread_x * spread_y)) * (n + shrinkage))
        # Rounding must not make a neighbour of an uncorrelated row.
        weights[met[i]] = weight if defined & (abs(weight) > _CONSTANT) else 0.0
        for slot in range(_SUMS):
            pair[slot] = 0
    return n_met


@helper
def _kth_largest(numbers: Pointer, spare: Pointer, size: int, k: int) -> tuple[float, int]:
    """The k-th largest number, and how many of its equals are among the k. Both areas are used up.

    Quickselect, with no branch for the processor to guess.
    """
    while True:
        pivot, n_above, n_below = numbers[size // 2], 0, 0
        for i in range(size):
            number = spare[n_below] = numbers[n_above] = numbers[i]
            n_above += number > pivot
            n_below += number < pivot
        if k <= n_above:
            size = n_above
        elif k <= size - n_below:
            return pivot, k - n_above
        else:
            numbers, spare, size, k = spare, numbers, n_below, k - (size - n_below)


@SharedKernel
def deviations(
    values: Rows1,
    columns: Indices,
    starts: Counts,
    their_values: Rows1,
    their_rows: Indices,
    their_starts: Counts,
    their_means: Rows1,
    k: int,
    shrinkage: float,
    asked_columns: Indices,
    asked_starts: Counts,
    out: Out1,
    board: Counts,
) -> None:
    """Σ ρ · (rating − mean) / Σ |ρ| over the `k` raters with the largest ρ, for each cell asked."""
    size = len(their_means)
    sums, owner = scratch(values, (_SUMS + 5) * size)
    for i in range((_SUMS + 1) * size):
        sums[i] = 0
    weights, found = address(sums, _SUMS * size), address(sums, (_SUMS + 1) * size)
    offsets, numbers, spare = (
        address(found, size),
        address(found, 2 * size),
        address(found, 3 * size),
    )
    met = np.empty(size + 1, np.int64)
    own, others = (values, columns, starts), (their_values, their_rows, their_starts)
    task = first_task(board)
    while task >= 0:
        for row in range(*claim_groups(asked_starts, task, board)):
            if asked_starts[row] == asked_starts[row + 1]:
                continue
            n_met = _correlate(own, row, others, shrinkage, sums, met, weights)
            weights[row] = 0
            for asked in range(asked_starts[row], asked_starts[row + 1]):
                column, n_found = asked_columns[asked, 0], 0
                for theirs in range(their_starts[column], their_starts[column + 1]):
                    other = their_rows[theirs, 0]
                    weight = found[n_found] = numbers[n_found] = weights[other]
                    offsets[n_found] = their_values[theirs] - their_means[other]
                    n_found += weight != 0
                least, ties = _kth_largest(numbers, spare, n_found, k) if n_found > k else (-2.0, 0)
                total = strength = 0.0
                for i in range(n_found):
                    ties -= found[i] == least
                    weight = found[i] * ((found[i] > least) | ((found[i] == least) & (ties >= 0)))
                    total += weight * offsets[i]
                    strength += abs(weight)
                out[asked] = total / strength if strength else 0.0
            for i in range(n_met):
                weights[met[i]] = 0
        task = next_task(board)
    release(owner)


@Kernel
def correlations(
    values: Rows1,
    columns: Indices,
    starts: Counts,
    row: int,
    their_values: Rows1,
    their_rows: Indices,
    their_starts: Counts,
    shrinkage: float,
    out: Out1,
) -> None:
    """One row's weights. `out` comes as zeros."""
    sums, met = np.zeros((len(out), _SUMS)), np.empty(len(out) + 1, np.int64)
    own, others = (values, columns, starts), (their_values, their_rows, their_starts)
    _correlate(own, row, others, shrinkage, address(sums, 0), met, address(out, 0))
    release(sums)
