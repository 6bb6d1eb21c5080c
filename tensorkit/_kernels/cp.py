"""The steps of a CP sweep that follow the pass over the data."""

import math

from tensorkit._kernels.copy import clear, padded_width
from tensorkit._kernels.gram import add_and_mirror, upper_gram_of_rows
from tensorkit._kernels.jit import Counts, Double3, Kernel, Out2, Rows2, Sums1, helper
from tensorkit._kernels.pointers import Pointer, address, least, release, scratch
from tensorkit._kernels.tasks import SharedKernel, first_task, next_task, share
from tensorkit._kernels.tile import OVERWRITE, multiply_block
from tensorkit._kernels.vectors import lanes, load, store, zeros

_SLICES_AT_ONCE = 32
_ROWS_AT_ONCE = 128


@SharedKernel
def reduce_to_mode(partial: Rows2, before: Rows2, after: Rows2, out: Out2, board: Counts) -> None:
    """out[j, r] = Σᵢₖ before[i, r] · partial[(i, j, k), r] · after[k, r]."""
    size, rank = out.shape
    n_before, n_after = len(before), len(after)
    values, left, right = address(partial, 0), address(before, 0), address(after, 0)
    task = first_task(board)
    while task >= 0:
        first, stop = share(size, 1, task, board)
        for block in range(0, n_before, _SLICES_AT_ONCE):
            for j in range(first, stop):
                for r in range(0, rank, lanes(values)):
                    count = rank - r
                    total = zeros(values)
                    for i in range(block, least(block + _SLICES_AT_ONCE, n_before)):
                        start = (i * size + j) * n_after * rank + r
                        inner = load(values, start, count) * load(right, r, count)
                        for k in range(1, n_after):
                            term = load(values, start + k * rank, count)
                            inner = inner + term * load(right, k * rank + r, count)
                        total = total + inner * load(left, i * rank + r, count)
                    if block:
                        total = total + load(address(out, 0), j * rank + r, count)
                    store(total, address(out, 0), j * rank + r, count)
        task = next_task(board)


@helper
def _whiten(gram: Pointer, inverse: Pointer, rank: int, floor: float) -> None:
    """Set `inverse` to L⁻¹, where gram = LLᴴ, using up `gram`.

    A component that the earlier ones span, to within `floor`, gets a row of zeros. Leaving it out
    changes no fitted value, and spares a singular matrix any special treatment.
    """
    clear(inverse, rank * rank)
    for k in range(rank):
        inverse[k * rank + k] = gram[k * rank + k]
    for k in range(rank):
        row, solved = address(gram, k * rank), address(inverse, k * rank)
        pivot = row[k].real
        scale = 1.0 / math.sqrt(pivot) if pivot > floor * solved[k].real else 0.0
        solved[k] = 1
        for j in range(rank):
            row[j] *= scale
            solved[j] *= scale
        for i in range(k + 1, rank):
            multiplier = row[i].conjugate()
            for j in range(rank):
                gram[i * rank + j] -= multiplier * row[j]
            for j in range(k + 1):
                inverse[i * rank + j] -= multiplier * solved[j]


@SharedKernel
def solve_rows(
    mttkrp: Rows2,
    grams: Double3,
    mode: int,
    floor: float,
    out: Out2,
    parts: Double3,
    explained: Sums1,
    board: Counts,
) -> None:
    """Solve a mode's normal equations, given the Gram matrices of the other factors.

    Each task also reports its share of the solution's Gram matrix, and of the squared norm that
    the solution explains.
    """
    size, rank = mttkrp.shape
    gram, gram_owner = scratch(grams, 2 * rank * rank)
    inverse = address(gram, rank * rank)
    for entry in range(rank * rank):
        gram[entry] = 1
    for other in range(len(grams)):
        if other != mode:
            term = address(grams, other * rank * rank)
            for entry in range(rank * rank):
                gram[entry] *= term[entry].conjugate()
    _whiten(gram, inverse, rank, floor)

    # Two products with L⁻¹ lose only half the digits that one with the inverse matrix would.
    width = padded_width(address(out, 0), rank)
    forward, owner = scratch(out, (2 * rank + _ROWS_AT_ONCE) * width)
    backward, whitened = address(forward, rank * width), address(forward, 2 * rank * width)
    clear(forward, 2 * rank * width)
    for i in range(rank):
        for j in range(i + 1):
            forward[j * width + i] = inverse[i * rank + j].conjugate()
            backward[i * width + j] = inverse[i * rank + j]
    release(gram_owner)

    task = first_task(board)
    while task >= 0:
        first, stop = share(size, 1, task, board)
        total = 0.0
        for row in range(first, stop, _ROWS_AT_ONCE):
            shape = (least(_ROWS_AT_ONCE, stop - row), rank, rank)
            middle = (whitened, rank, 1)
            source, target = address(mttkrp, row * rank), address(out, row * rank)
            multiply_block((source, rank, 1), (forward, width, 1), middle, shape, OVERWRITE)
            multiply_block(middle, (backward, width, 1), (target, rank, 1), shape, OVERWRITE)
            for entry in range(shape[0] * rank):
                total += (whitened[entry] * whitened[entry].conjugate()).real
        explained[task] = total
        solution = (address(out, 0), rank, 1)
        upper_gram_of_rows(
            solution, (0, size), (first, stop), rank, address(parts, task * rank * rank)
        )
        task = next_task(board)
    release(owner)


@Kernel
def normalize(factor: Out2, parts: Double3, grams: Double3, mode: int, weights: Sums1) -> float:
    """Move the column norms into `weights` and store the Gram matrix. Returns Σ weights²."""
    size, rank = factor.shape
    gram = address(grams, mode * rank * rank)
    add_and_mirror(parts, gram)
    scales, owner = scratch(factor, rank)
    total = 0.0
    for r in range(rank):
        total += gram[r * rank + r].real
        weights[r] = math.sqrt(gram[r * rank + r].real)
        scales[r] = 1.0 / weights[r] if weights[r] > 1e-30 else 0.0
    for i in range(rank):
        for j in range(rank):
            gram[i * rank + j] = gram[i * rank + j] * scales[i] * scales[j]
    for i in range(size):
        for r in range(rank):
            factor[i, r] *= scales[r]
    release(owner)
    return total
