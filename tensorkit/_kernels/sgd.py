"""Stochastic gradient descent for a matrix's factors."""

from tensorkit._kernels.groups import AHEAD
from tensorkit._kernels.jit import Counts, Indices, Out2, Rows1, Rows2
from tensorkit._kernels.pointers import address, least, prefetch
from tensorkit._kernels.tasks import SharedKernel, first_task, next_task
from tensorkit._kernels.vectors import get, lanes, put, splat, total, zeros


@SharedKernel
def descend(
    values: Rows1,
    indices: Indices,
    starts: Counts,
    masks: Rows2,
    width: int,
    rows: Out2,
    board: Counts,
) -> None:
    """One step for each entry. Each task takes one block, and no two blocks share a row.

    `indices` name two of the padded `rows`. After its `width` columns, a row holds its step size
    and 1 / its number of entries. The rows of `masks` are: 1 in all those columns; 1 in those that
    move, for each mode; and each column's penalty, for each mode.
    """
    stride, n_vectors = rows.shape[1], (width + lanes(rows) - 1) // lanes(rows)
    used, step = address(masks, 0), masks.shape[1]
    free_u, free_v = address(used, step), address(used, 2 * step)
    ridge_u, ridge_v = address(used, 3 * step), address(used, 4 * step)
    task = first_task(board)
    while task >= 0:
        stop = starts[task + 1]
        for entry in range(starts[task], stop):
            soon = least(entry + AHEAD, stop - 1)
            for line in range(0, stride, 8):
                prefetch(address(rows, indices[soon, 0] * stride + line))
                prefetch(address(rows, indices[soon, 1] * stride + line))
            u, v = (
                address(rows, indices[entry, 0] * stride),
                address(rows, indices[entry, 1] * stride),
            )
            products = squares = zeros(rows)
            for i in range(n_vectors):
                a, b = get(u, i) * get(used, i), get(v, i) * get(used, i)
                products, squares = products + a * b, squares + a * a + b * b
            error = values[entry] - total(products)
            step_u, step_v = u[width], v[width]
            # No step may overshoot, however wild the entry.
            reach = (step_u + step_v) * (total(squares) + abs(error))
            if reach > 2:
                step_u, step_v = 2 * step_u / reach, 2 * step_v / reach
            pull_u, pull_v = splat(rows, step_u * error), splat(rows, step_v * error)
            decay_u, decay_v = (
                splat(rows, step_u * u[width + 1]),
                splat(rows, step_v * v[width + 1]),
            )
            for i in range(n_vectors):
                a, b = get(u, i), get(v, i)
                put(u, i, a + get(free_u, i) * (pull_u * b - decay_u * get(ridge_u, i) * a))
                put(v, i, b + get(free_v, i) * (pull_v * a - decay_v * get(ridge_v, i) * b))
        task = next_task(board)
