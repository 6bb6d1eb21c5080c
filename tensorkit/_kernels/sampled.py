"""A CP model at a few cells in any order, and steps along its gradient.

All factors are the rows of one `table`, and `rows` names, for each cell, the rows to multiply.
"""

import math

from tensorkit._kernels.jit import Indices, Kernel, Out1, Out2, Rows1, Rows2
from tensorkit._kernels.pointers import address, least, prefetch, release, scratch
from tensorkit._kernels.vectors import get, lanes, load, put, splat, store, total, zeros

_AHEAD = 8


@Kernel
def values(table: Rows2, rows: Indices, out: Out1) -> None:
    rank, numbers = table.shape[1], address(table, 0)
    for cell in range(len(rows)):
        for mode in range(rows.shape[1]):
            prefetch(address(numbers, rows[least(cell + _AHEAD, len(rows) - 1), mode] * rank))
        sums = zeros(table)
        for r in range(0, rank, lanes(table)):
            product = load(numbers, rows[cell, 0] * rank + r, rank - r)
            for mode in range(1, rows.shape[1]):
                product = product * load(numbers, rows[cell, mode] * rank + r, rank - r)
            sums = sums + product
        out[cell] = total(sums)


@Kernel
def add_gradient(table: Rows2, rows: Indices, slopes: Rows1, out: Out2) -> None:
    """Add the gradient of Σ slopes · `values` by the table."""
    rank, order = table.shape[1], rows.shape[1]
    numbers, sums = address(table, 0), address(out, 0)
    before, owner = scratch(table, order * lanes(table))
    for cell in range(len(rows)):
        for mode in range(order):
            prefetch(address(sums, rows[least(cell + _AHEAD, len(rows) - 1), mode] * rank))
        for r in range(0, rank, lanes(table)):
            product, after = splat(table, slopes[cell]), splat(table, 1.0)
            for mode in range(order):
                put(before, mode, product)
                product = product * load(numbers, rows[cell, mode] * rank + r, rank - r)
            for mode in range(order - 1, -1, -1):
                at = rows[cell, mode] * rank + r
                store(load(sums, at, rank - r) + get(before, mode) * after, sums, at, rank - r)
                after = after * load(numbers, at, rank - r)
    release(owner)


@Kernel
def adam_step(
    point: Out1,
    gradient: Out1,
    mean: Out1,
    square: Out1,
    betas: Rows1,
    n_steps: int,
    rate: float,
    lower: float,
) -> None:
    """One step of Adam (Kingma and Ba, 2015), which clears `gradient`. `betas` ends with ε."""
    first, second, epsilon = betas[0], betas[1], betas[2]
    rate, unbiased = rate / (1 - first**n_steps), 1 / (1 - second**n_steps)
    for i in range(len(point)):
        mean[i] = first * mean[i] + (1 - first) * gradient[i]
        square[i] = second * square[i] + (1 - second) * gradient[i] * gradient[i]
        moved = point[i] - rate * mean[i] / (math.sqrt(square[i] * unbiased) + epsilon)
        point[i], gradient[i] = (lower if moved < lower else moved), 0.0
