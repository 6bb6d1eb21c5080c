"""Batched matrix products, tuned for a large left operand and a thin right one."""

from tensorkit._kernels.copy import clear, copy_block, padded_width
from tensorkit._kernels.jit import Counts, In3, StridedOut3
from tensorkit._kernels.pointers import address, least, release, scratch, steps
from tensorkit._kernels.tasks import SharedKernel, first_task, next_task, share
from tensorkit._kernels.tile import ACCUMULATE, OVERWRITE, TILE_ROWS, multiply_block

# A packed panel of the right operand and a band of the result both stay in the second-level cache.
_PANEL_COLUMNS = 192
_PANEL_SIZE = 24_576
_BAND_SIZE = 32_768
# When each step in depth lands on another page, memory keeps up with only so many streams.
_STREAMS = 48
_PAGE = 512


@SharedKernel
def matmul(a: In3, b: In3, out: StridedOut3, board: Counts) -> None:
    """out[i] = a[i] @ b[i]. An operand with one matrix is shared; `out` has contiguous rows."""
    batches, rows, columns = out.shape
    depth = a.shape[2]
    a_batch, a_row, a_depth = steps(a)
    b_batch, b_depth, b_column = steps(b)
    out_batch, out_row, _ = steps(out)
    a_batch, b_batch = a_batch * (a.shape[0] > 1), b_batch * (b.shape[0] > 1)

    width = padded_width(address(a, 0), least(columns, _PANEL_COLUMNS))
    panel_depth = least(depth, _PANEL_SIZE // width)
    run = _STREAMS if a_depth > _PAGE else panel_depth
    band = _BAND_SIZE // width // TILE_ROWS * TILE_ROWS
    panel, owner = scratch(a, panel_depth * width)
    clear(panel, panel_depth * width)
    packed = -1

    # Tasks share out the rows of all products, laid end to end, for each panel of columns.
    n_products = batches * ((columns + _PANEL_COLUMNS - 1) // _PANEL_COLUMNS)
    whole_rows = (rows + TILE_ROWS - 1) // TILE_ROWS * TILE_ROWS
    task = first_task(board)
    while task >= 0:
        position, stop = share(n_products * whole_rows, TILE_ROWS, task, board)
        while position < stop:
            product, row = position // whole_rows, position % whole_rows
            batch, column = product % batches, product // batches * _PANEL_COLUMNS
            n_rows = least(least(band, stop - position), rows - row)
            n_columns = least(_PANEL_COLUMNS, columns - column)
            result = (address(out, batch * out_batch + row * out_row + column), out_row, 1)
            for top in range(0, depth, panel_depth):
                n_deep = least(panel_depth, depth - top)
                wanted = (batch * (b_batch != 0) * depth + top) * columns + column
                if wanted != packed:
                    corner = address(b, batch * b_batch + top * b_depth + column * b_column)
                    copy_block((corner, b_depth, b_column), panel, width, n_deep, n_columns)
                    packed = wanted
                for k in range(0, n_deep, run):
                    left = address(a, batch * a_batch + row * a_row + (top + k) * a_depth)
                    multiply_block(
                        (left, a_row, a_depth),
                        (address(panel, k * width), width, 1),
                        result,
                        (n_rows, least(run, n_deep - k), n_columns),
                        ACCUMULATE if top + k else OVERWRITE,
                    )
            position += (n_rows + TILE_ROWS - 1) // TILE_ROWS * TILE_ROWS
        task = next_task(board)
    release(owner)
