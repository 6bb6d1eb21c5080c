"""Sums over real arrays, in double precision and at the speed of memory."""

import numpy as np

from tensorkit._kernels.jit import Counts, In2, Rows1, Rows2, Sums1
from tensorkit._kernels.pointers import address, least, steps
from tensorkit._kernels.tasks import SharedKernel, first_task, next_task, share

# Adding up short runs first keeps the rounding error near one unit.
_RUN = 4096


@SharedKernel
def dot(a: Rows1, b: Rows1, parts: Sums1, board: Counts) -> None:
    task = first_task(board)
    while task >= 0:
        first, stop = share(len(a), _RUN, task, board)
        parts[task] = 0.0
        for start in range(first, stop, _RUN):
            left, right, total = address(a, start), address(b, start), 0.0
            for i in range(least(_RUN, stop - start)):
                total += np.float64(left[i]) * right[i]
            parts[task] += total
        task = next_task(board)


@SharedKernel
def squared_distance(x: In2, model: Rows2, parts: Sums1, board: Counts) -> None:
    """Σ (x − model)² over the entries of `x`, whose rows are contiguous, that are not NaN."""
    rows, columns = x.shape
    task = first_task(board)
    while task >= 0:
        position, stop = share(rows * columns, _RUN, task, board)
        parts[task] = 0.0
        while position < stop:
            row, column = position // columns, position % columns
            known, fitted = address(x, row * steps(x)[0] + column), address(model, position)
            count, total = least(_RUN, least(stop - position, columns - column)), 0.0
            for i in range(count):
                difference = np.float64(known[i]) - fitted[i]
                total += difference * difference if known[i] == known[i] else 0.0
            parts[task] += total
            position += count
        task = next_task(board)
