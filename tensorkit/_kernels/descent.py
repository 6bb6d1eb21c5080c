"""Small quadratic problems with bounds or an L1 term, side by side as in `systems`."""

from tensorkit._kernels.jit import Counts, In2, Out2
from tensorkit._kernels.pointers import address, least, release, scratch
from tensorkit._kernels.systems import gather, scatter
from tensorkit._kernels.tasks import SharedKernel, first_task, next_task, share
from tensorkit._kernels.vectors import (
    get,
    inverse_root,
    lanes,
    positive_part,
    put,
    splat,
    total,
    zeros,
)

# Passes end when one gains less than this part of what the first did.
_ENOUGH, _MOST_PASSES = 1e-3, 60


@SharedKernel
def coordinate_descent(
    grams: In2, right: In2, threshold: float, nonnegative: bool, rows: Out2, board: Counts
) -> None:
    """Lower ½ xᵀGx − right · x + threshold ‖x‖₁ for each of `rows`, in place.

    `grams` holds each row's whole matrix, flattened. A row step of 0 shares one among all rows.
    """
    (n_rows, rank), width = rows.shape, lanes(rows)
    x, owner = scratch(rows, (3 + rank) * rank * width)
    slope, inverses = address(x, rank * width), address(x, 2 * rank * width)
    a = address(x, 3 * rank * width)
    cut, downwards = splat(x, threshold), splat(x, 0.0 if nonnegative else 1.0)
    task = first_task(board)
    while task >= 0:
        first, stop = share(n_rows, width, task, board)
        for row in range(first, stop, width):
            count = least(width, stop - row)
            if row == first or grams.strides[0]:
                gather(grams, row, count, a)
                for k in range(rank):
                    root = inverse_root(get(a, k * rank + k))
                    put(inverses, k, root * root)
            gather(rows, row, count, x)
            gather(right, row, count, slope)
            for k in range(rank):
                for j in range(rank):
                    put(slope, j, get(slope, j) - get(a, k * rank + j) * get(x, k))
            first_gain = 0.0
            for n_done in range(_MOST_PASSES):
                gains = zeros(x)
                for k in range(rank):
                    pivot = get(a, k * rank + k)
                    pull = get(slope, k) + pivot * get(x, k)
                    shrunk = positive_part(pull - cut) - downwards * positive_part(
                        zeros(x) - pull - cut
                    )
                    change = shrunk * get(inverses, k) - get(x, k)
                    put(x, k, shrunk * get(inverses, k))
                    gains = gains + pivot * change * change
                    for j in range(rank):
                        put(slope, j, get(slope, j) - get(a, k * rank + j) * change)
                first_gain = first_gain if n_done else total(gains)
                if total(gains) <= _ENOUGH * first_gain:
                    break
            scatter(x, row, count, rows)
        task = next_task(board)
    release(owner)
