"""Many small positive definite systems, solved side by side: one in each lane of a register.

A block of them is held as one vector for each number. Entry (i, j) of the upper triangle is in slot
``rows[i] + j``, which covers square and packed storage alike.
"""

from typing import Any

from tensorkit._kernels.copy import clear, copy_block
from tensorkit._kernels.jit import Counts, In2, Out2, Rows2, Sums1, helper
from tensorkit._kernels.pointers import Pointer, address, least, release, scratch, steps
from tensorkit._kernels.tasks import SharedKernel, first_task, next_task, share
from tensorkit._kernels.vectors import conjugate, get, inverse_root, lanes, put, splat, total, zeros

# Directions this far below a matrix's trace count as undetermined.
_TINY = 1e-11


@helper
def gather(source: In2, first: int, count: int, block: Pointer) -> None:
    """Lay `count` rows side by side. Any further lanes are zero."""
    (row_step, column_step), width = steps(source), source.shape[1]
    if count < lanes(block):
        clear(block, width * lanes(block))
    corner = address(source, first * row_step)
    copy_block((corner, column_step, row_step), block, lanes(block), width, count)


@helper
def scatter(block: Pointer, first: int, count: int, target: Out2) -> None:
    width = target.shape[1]
    copy_block((block, 1, lanes(block)), address(target, first * width), width, count, width)


@helper
def add_prior(a: Pointer, b: Pointer, rows: Pointer, prior: Rows2) -> None:
    """Add the same equations to each system. The right side is the last column of `prior`."""
    rank = len(prior)
    for i in range(rank):
        put(b, i, get(b, i) + splat(a, prior[i, rank]))
        for j in range(i, rank):
            put(a, rows[i] + j, get(a, rows[i] + j) + splat(a, prior[i, j]))


@helper
def factorize(a: Pointer, rows: Pointer, rank: int, ridge: Any) -> None:
    """Replace A by U, where UᴴU = A + ridge · I. The diagonal is stored inverted."""
    for k in range(rank):
        top = address(a, rows[k] * lanes(a))
        scale = inverse_root(get(top, k) + ridge)
        put(top, k, scale)
        for j in range(k + 1, rank):
            put(top, j, get(top, j) * scale)
        for i in range(k + 1, rank):
            row, multiplier = address(a, rows[i] * lanes(a)), conjugate(get(top, i))
            for j in range(i, rank):
                put(row, j, get(row, j) - multiplier * get(top, j))


@helper
def forward(u: Pointer, rows: Pointer, rank: int, x: Pointer) -> None:
    """Replace x by U⁻ᴴx."""
    for k in range(rank):
        solved = get(x, k) * get(u, rows[k] + k)
        put(x, k, solved)
        for j in range(k + 1, rank):
            put(x, j, get(x, j) - conjugate(get(u, rows[k] + j)) * solved)


@helper
def backward(u: Pointer, rows: Pointer, rank: int, x: Pointer) -> None:
    """Replace x by U⁻¹x."""
    for k in range(rank - 1, -1, -1):
        solved = get(x, k) * get(u, rows[k] + k)
        put(x, k, solved)
        for i in range(k):
            put(x, i, get(x, i) - get(u, rows[i] + k) * solved)


@SharedKernel
def solve_each(
    grams: In2,
    row_slots: Counts,
    right: In2,
    prior: Rows2,
    out: Out2,
    explained: Sums1,
    board: Counts,
) -> None:
    """Solve each system; a singular one gets its solution of least norm.

    That comes from a tiny ridge and one more step to remove its bias, with no pivoting. Each task
    also reports the squared norm that its solutions explain.
    """
    (n_rows, rank), width, rows = out.shape, lanes(out), address(row_slots, 0)
    b, owner = scratch(out, (3 * rank + grams.shape[1]) * width)
    x, step, a = (
        address(b, rank * width),
        address(b, 2 * rank * width),
        address(b, 3 * rank * width),
    )
    task = first_task(board)
    while task >= 0:
        sums = zeros(a)
        first, stop = share(n_rows, width, task, board)
        for row in range(first, stop, width):
            count = least(width, stop - row)
            gather(grams, row, count, a)
            gather(right, row, count, b)
            add_prior(a, b, rows, prior)
            tiny = zeros(a)
            for i in range(rank):
                tiny = tiny + splat(a, _TINY) * get(a, rows[i] + i)
                put(x, i, get(b, i))
            factorize(a, rows, rank, tiny)
            forward(a, rows, rank, x)
            backward(a, rows, rank, x)
            for i in range(rank):
                put(step, i, tiny * get(x, i))
            forward(a, rows, rank, step)
            backward(a, rows, rank, step)
            for i in range(rank):
                put(x, i, get(x, i) + get(step, i))
                sums = sums + conjugate(get(x, i)) * (get(b, i) + tiny * get(step, i))
            scatter(x, row, count, out)
        explained[task] = total(sums).real
        task = next_task(board)
    release(owner)
