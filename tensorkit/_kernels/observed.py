"""A model at known entries, and its equations there. See `groups` for the arguments."""

from typing import Any

from tensorkit._kernels.copy import clear, padded_width
from tensorkit._kernels.gram import add_upper_gram
from tensorkit._kernels.groups import (
    BATCH,
    claim_entries,
    design_rows,
    output_row,
    row_lookup,
    row_product,
)
from tensorkit._kernels.jit import (
    Counts,
    Counts2,
    Indices,
    Out1,
    Out3,
    Positions,
    Rows1,
    Rows2,
    helper,
)
from tensorkit._kernels.pointers import Pointer, address, least, release, scratch
from tensorkit._kernels.tasks import SharedKernel, first_task, next_task, share
from tensorkit._kernels.vectors import lanes, load, total, wide, zeros


@SharedKernel
def row_equations(
    values: Rows1,
    indices: Indices,
    starts: Counts,
    table: Rows2,
    layout: Counts2,
    core: Rows2,
    out: Out3,
    heads: Counts,
    board: Counts,
) -> None:
    """For each group, add the upper triangle of [Z v]ᴴ[Z v] to `out`: design rows, then values."""
    size = out.shape[1]
    width = padded_width(address(table, 0), size)
    panel, owner = scratch(table, BATCH * (width + len(core)))
    room = address(panel, BATCH * width)
    clear(panel, BATCH * width)
    task = first_task(board)
    while task >= 0:
        first, stop, group = claim_entries(starts, heads, task, board)
        for batch in range(first, stop, BATCH):
            end = least(batch + BATCH, stop)
            design_rows(indices, (batch, end), table, layout, core, size - 1, room, panel, width)
            for entry in range(batch, end):
                panel[(entry - batch) * width + size - 1] = values[entry]
            entry = batch
            while entry < end:
                while starts[group + 1] <= entry:
                    group += 1
                depth = least(starts[group + 1], end) - entry
                target = address(out, output_row(starts, group, first, task) * size * size)
                add_upper_gram(address(panel, (entry - batch) * width), width, depth, size, target)
                entry += depth
        task = next_task(board)
    release(owner)


@helper
def _add_products(like: Any, lookup: Any, first: int, stop: int, out: Pointer) -> None:
    for entry in range(first, stop):
        out[entry] += total(row_product(like, lookup, entry))


@SharedKernel
def cp_values(table: Rows2, layout: Counts2, indices: Indices, out: Out1, board: Counts) -> None:
    """Add to `out` the sum, over the components, of the product of each entry's factor rows."""
    rank, width, sums = layout[0, 1], lanes(table), address(out, 0)
    task = first_task(board)
    while task >= 0:
        first, stop = share(len(out), BATCH, task, board)
        for batch in range(first, stop, BATCH):
            end = least(batch + BATCH, stop)
            for r in range(0, rank, 4 * width):
                lookup = row_lookup(indices, table, layout, r)
                if rank - r > 3 * width:
                    _add_products(wide(table, 4), lookup, batch, end, sums)
                elif rank - r > 2 * width:
                    _add_products(wide(table, 3), lookup, batch, end, sums)
                elif rank - r > width:
                    _add_products(wide(table, 2), lookup, batch, end, sums)
                else:
                    _add_products(wide(table, 1), lookup, batch, end, sums)
        task = next_task(board)


@SharedKernel
def tucker_values(
    first_factor: Rows2,
    rows: Positions,
    indices: Indices,
    table: Rows2,
    layout: Counts2,
    core: Rows2,
    out: Out1,
    board: Counts,
) -> None:
    """Each entry's design row times its row of `first_factor`."""
    rank = first_factor.shape[1]
    width = padded_width(address(table, 0), rank)
    panel, owner = scratch(table, BATCH * (width + len(core)))
    room = address(panel, BATCH * width)
    task = first_task(board)
    while task >= 0:
        first, stop = share(len(out), BATCH, task, board)
        for batch in range(first, stop, BATCH):
            end = least(batch + BATCH, stop)
            design_rows(indices, (batch, end), table, layout, core, rank, room, panel, width)
            for entry in range(batch, end):
                row, design = (
                    address(first_factor, rows[entry] * rank),
                    address(panel, (entry - batch) * width),
                )
                sums, r = zeros(panel), 0
                while r < rank:
                    sums = sums + load(row, r, rank - r) * load(design, r, rank - r)
                    r += lanes(panel)
                out[entry] = total(sums)
        task = next_task(board)
    release(owner)
