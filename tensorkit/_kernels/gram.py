"""The Gram matrix of an unfolding, without forming the unfolding.

It is summed in double precision whatever the input, since a Gram matrix halves the digits.
"""

from tensorkit._kernels.copy import clear, copy_block, padded_width
from tensorkit._kernels.jit import Counts, Double2, Double3, In3, Kernel, helper
from tensorkit._kernels.pointers import Block, Pointer, address, least, release, scratch, steps
from tensorkit._kernels.tasks import SharedKernel, first_task, next_task, share
from tensorkit._kernels.tile import ACCUMULATE, CONJUGATE_LEFT, TILE_ROWS, multiply_block
from tensorkit._kernels.vectors import lanes

_PANEL_DEPTH = 192


@helper
def add_upper_gram(panel: Pointer, width: int, depth: int, size: int, out: Pointer) -> None:
    """Add the upper triangle of AᴴA, for `depth` padded rows that lie `width` apart."""
    for top in range(0, size, TILE_ROWS):
        left = top // lanes(panel) * lanes(panel)
        multiply_block(
            (address(panel, top), 1, width),
            (address(panel, left), width, 1),
            (address(out, top * size + left), size, 1),
            (least(TILE_ROWS, size - top), depth, size - left),
            ACCUMULATE | CONJUGATE_LEFT,
        )


@helper
def upper_gram_of_rows(
    x: Block, batches: tuple[int, int], span: tuple[int, int], size: int, out: Pointer
) -> None:
    """The upper triangle of AᴴA, where A is a span of the rows of matrices laid end to end.

    `x` is the first matrix; `batches` gives the step to the next, and the rows in each.
    """
    start, row_step, column_step = x
    batch_step, rows = batches
    position, stop = span
    width = padded_width(out, size)
    panel_depth = least(_PANEL_DEPTH, stop - position)
    panel, owner = scratch(out, panel_depth * width)
    clear(panel, panel_depth * width)
    clear(out, size * size)
    while position < stop:
        depth = 0
        while depth < panel_depth and position < stop:
            batch, row = position // rows, position % rows
            count = least(least(panel_depth - depth, stop - position), rows - row)
            source = (address(start, batch * batch_step + row * row_step), row_step, column_step)
            copy_block(source, address(panel, depth * width), width, count, size)
            depth += count
            position += count
        add_upper_gram(panel, width, depth, size, out)
    release(owner)


@helper
def add_and_mirror(parts: Double3, out: Pointer) -> None:
    """Sum upper triangles into a whole Hermitian matrix."""
    n_parts, size, _ = parts.shape
    for i in range(size):
        for j in range(i, size):
            total = parts[0, i, j]
            for part in range(1, n_parts):
                total += parts[part, i, j]
            out[i * size + j] = total
            out[j * size + i] = total.conjugate()


@SharedKernel
def partial_grams(x: In3, parts: Double3, board: Counts) -> None:
    """Each task's share of the upper triangle of Σᵢ x[i]ᴴ x[i]."""
    batches, rows, size = x.shape
    batch_step, row_step, column_step = steps(x)
    first = (address(x, 0), row_step, column_step)
    task = first_task(board)
    while task >= 0:
        span = share(batches * rows, 1, task, board)
        upper_gram_of_rows(
            first, (batch_step, rows), span, size, address(parts, task * size * size)
        )
        task = next_task(board)


@Kernel
def total_gram(parts: Double3, out: Double2) -> None:
    add_and_mirror(parts, address(out, 0))
