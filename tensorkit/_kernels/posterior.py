"""The Gaussian posterior of each row of a factor, side by side as in `systems`."""

from tensorkit._kernels.jit import Counts, In2, Out2, Rows2, helper
from tensorkit._kernels.pointers import Pointer, address, least, release, scratch
from tensorkit._kernels.systems import add_prior, backward, factorize, forward, gather, scatter
from tensorkit._kernels.tasks import SharedKernel, first_task, next_task, share
from tensorkit._kernels.vectors import get, lanes, put, splat, zeros

# This part of a matrix's trace is added to its diagonal, in case there is no prior.
_TINY = 1e-13


@helper
def _pin(a: Pointer, b: Pointer, rows: Pointer, width: int, column: int) -> None:
    """Hold one unknown at 1: move its terms to the right side, and leave it no pivot."""
    for i in range(width):
        put(b, i, get(b, i) - get(a, rows[i] + column if i < column else rows[column] + i))
    put(a, rows[column] + column, splat(a, -1e300))


@helper
def _invert(u: Pointer, rows: Pointer, width: int, inverse: Pointer) -> None:
    """The whole of (UᵀU)⁻¹, from its last row up (Takahashi, Fagan and Chin, 1973)."""
    for i in range(width - 1, -1, -1):
        pivot = get(u, rows[i] + i)
        for j in range(width - 1, i - 1, -1):
            total = pivot if i == j else zeros(u)
            for k in range(i + 1, width):
                total = total - get(u, rows[i] + k) * get(inverse, j * width + k)
            put(inverse, i * width + j, total * pivot)
            put(inverse, j * width + i, total * pivot)


@SharedKernel
def condition(
    grams: In2,
    row_slots: Counts,
    right: In2,
    prior: Rows2,
    pinned: Counts,
    deviation: float,
    draws: In2,
    out: Out2,
    moments: Out2,
    board: Counts,
) -> None:
    """Each row's mean, for noise of a given deviation; or a sample, given standard normal `draws`.

    Unless `moments` is empty, it receives the packed upper triangle of each row's E[x xᵀ].
    """
    (n_rows, width), step, rows = out.shape, lanes(out), address(row_slots, 0)
    x, owner = scratch(out, (2 * width + width * width + grams.shape[1]) * step)
    noise, inverse = address(x, width * step), address(x, 2 * width * step)
    a = address(inverse, width * width * step)
    task = first_task(board)
    while task >= 0:
        first, stop = share(n_rows, step, task, board)
        for row in range(first, stop, step):
            count = least(step, stop - row)
            gather(grams, row, count, a)
            gather(right, row, count, x)
            tiny = zeros(a)
            for i in range(width):
                tiny = tiny + splat(a, _TINY) * get(a, rows[i] + i)
            add_prior(a, x, rows, prior)
            for k in range(len(pinned)):
                _pin(a, x, rows, width, pinned[k])
            factorize(a, rows, width, tiny)
            forward(a, rows, width, x)
            if len(draws):
                gather(draws, row, count, noise)
                for i in range(width):
                    put(x, i, get(x, i) + splat(a, deviation) * get(noise, i))
            backward(a, rows, width, x)
            for k in range(len(pinned)):
                put(x, pinned[k], splat(a, 1.0))
            scatter(x, row, count, out)
            if len(moments):
                _invert(a, rows, width, inverse)
                variance, slot = splat(a, deviation * deviation), 0
                for i in range(width):
                    for j in range(i, width):
                        put(a, slot, get(x, i) * get(x, j) + variance * get(inverse, i * width + j))
                        slot += 1
                scatter(a, row, count, moments)
        task = next_task(board)
    release(owner)
