"""Products of a sparse tensor with factors. See `groups` for the arguments."""

from typing import Any

from tensorkit._kernels.copy import clear
from tensorkit._kernels.groups import (
    BATCH,
    claim_entries,
    claim_groups,
    kronecker_rows,
    output_row,
    row_lookup,
    row_product,
)
from tensorkit._kernels.jit import (
    Counts,
    Counts2,
    Indices,
    Out2,
    Out3,
    Positions,
    Rows1,
    Rows2,
    helper,
)
from tensorkit._kernels.pointers import Pointer, address, least, release, scratch
from tensorkit._kernels.tasks import SharedKernel, first_task, next_task, share
from tensorkit._kernels.tile import ACCUMULATE, CONJUGATE_LEFT, OVERWRITE, multiply_block
from tensorkit._kernels.vectors import (
    get,
    lanes,
    load,
    put,
    splat,
    store,
    wide,
    zeros,
)


@helper
def _sum_groups(
    zero: Any, values: Pointer, lookup: Any, starts: Counts, work: Any, out: Any
) -> None:
    """A range of MTTKRP's columns, as wide as `zero`, kept in registers for a whole group."""
    first, stop, group, task = work
    target, rank, remaining = out
    entry = first
    while entry < stop:
        total, end = zero, least(starts[group + 1], stop)
        while entry < end:
            total = total + splat(zero, values[entry]) * row_product(zero, lookup, entry)
            entry += 1
        store(total, target, output_row(starts, group, first, task) * rank, remaining)
        group += 1


@SharedKernel
def mttkrp(
    values: Rows1,
    indices: Indices,
    starts: Counts,
    table: Rows2,
    layout: Counts2,
    out: Out2,
    heads: Counts,
    board: Counts,
) -> None:
    """For each group, the sum of value times the entry-wise product of the factor rows."""
    rank, width = out.shape[1], lanes(table)
    numbers = address(values, 0)
    task = first_task(board)
    while task >= 0:
        first, stop, group = claim_entries(starts, heads, task, board)
        work = (first, stop, group, task)
        for r in range(0, rank, 4 * width):
            lookup = row_lookup(indices, table, layout, r)
            target = (address(out, r), rank, rank - r)
            if rank - r > 3 * width:
                _sum_groups(wide(table, 4), numbers, lookup, starts, work, target)
            elif rank - r > 2 * width:
                _sum_groups(wide(table, 3), numbers, lookup, starts, work, target)
            elif rank - r > width:
                _sum_groups(wide(table, 2), numbers, lookup, starts, work, target)
            else:
                _sum_groups(wide(table, 1), numbers, lookup, starts, work, target)
        task = next_task(board)


@SharedKernel
def scattered_mttkrp(
    values: Rows1,
    indices: Indices,
    rows: Positions,
    table: Rows2,
    layout: Counts2,
    out: Out3,
    board: Counts,
) -> None:
    """`mttkrp` of entries in any order, added to their `rows` of each task's padded matrix."""
    one, width = wide(table, 1), out.shape[2]
    task = first_task(board)
    while task >= 0:
        first, stop = share(len(values), BATCH, task, board)
        for batch in range(first, stop, BATCH):
            for r in range(0, layout[0, 1], lanes(table)):
                lookup = row_lookup(indices, table, layout, r)
                for entry in range(batch, least(batch + BATCH, stop)):
                    sums = address(out, (task * out.shape[1] + rows[entry]) * width + r)
                    term = splat(one, values[entry]) * row_product(one, lookup, entry)
                    put(sums, 0, get(sums, 0) + term)
        task = next_task(board)


@SharedKernel
def kronecker_sums(
    values: Rows1,
    indices: Indices,
    starts: Counts,
    table: Rows2,
    layout: Counts2,
    out: Out3,
    heads: Counts,
    board: Counts,
) -> None:
    """For each group, add value times the Kronecker product of the factor rows to `out`.

    The last factor indexes the last axis of `out`, and the others the middle one.
    """
    _, size, rank = out.shape
    last, width = len(layout) - 1, table.shape[1]
    right, owner = scratch(table, BATCH * (width + size))
    left = address(right, BATCH * width)
    task = first_task(board)
    while task >= 0:
        first, stop, group = claim_entries(starts, heads, task, board)
        for batch in range(first, stop, BATCH):
            end = least(batch + BATCH, stop)
            for entry in range(batch, end):
                left[(entry - batch) * size] = values[entry]
                row = address(table, (layout[last, 0] + indices[entry, last]) * width)
                for r in range(0, rank, lanes(row)):
                    store(load(row, r, lanes(row)), right, (entry - batch) * width + r, lanes(row))
            kronecker_rows(indices, (batch, end), (0, last), table, layout, left, size)
            entry = batch
            while entry < end:
                while starts[group + 1] <= entry:
                    group += 1
                depth = least(starts[group + 1], end) - entry
                multiply_block(
                    (address(left, (entry - batch) * size), 1, size),
                    (address(right, (entry - batch) * width), width, 1),
                    (address(out, output_row(starts, group, first, task) * size * rank), rank, 1),
                    (size, depth, rank),
                    ACCUMULATE,
                )
                entry += depth
        task = next_task(board)
    release(owner)


@SharedKernel
def gram_times(
    values: Rows1,
    indices: Indices,
    starts: Counts,
    table: Rows2,
    layout: Counts2,
    size: int,
    block: Rows2,
    out: Out3,
    board: Counts,
) -> None:
    """Add Σ M Mᴴ @ `block` to each task's matrix in `out`, where M is a group's matrix.

    Its rows are named by the last column of the indices, and hold value times the Kronecker product
    of the factor rows, of length `size`. Tasks take whole groups here. `block` is padded.
    """
    last, width = len(layout), block.shape[1]
    inner, owner = scratch(block, size * width + BATCH * (width + size))
    gathered, left = address(inner, size * width), address(inner, (size + BATCH) * width)
    source, step = address(block, 0), lanes(block)
    task = first_task(board)
    while task >= 0:
        target = address(out, task * out.shape[1] * width)
        for group in range(*claim_groups(starts, task, board)):
            first, stop = starts[group], starts[group + 1]
            if not last:
                for r in range(0, width, step):
                    total = zeros(block)
                    for entry in range(first, stop):
                        row = load(source, indices[entry, 0] * width + r, step)
                        total = total + splat(block, values[entry].conjugate()) * row
                    for entry in range(first, stop):
                        at = indices[entry, 0] * width + r
                        store(
                            load(target, at, step) + splat(block, values[entry]) * total,
                            target,
                            at,
                            step,
                        )
                continue
            clear(inner, size * width)
            for returning in (False, True):
                for batch in range(first, stop, BATCH):
                    count = least(BATCH, stop - batch)
                    if not returning or stop - first > BATCH:
                        for i in range(count):
                            left[i * size] = values[batch + i]
                        span = (batch, batch + count)
                        kronecker_rows(indices, span, (0, last), table, layout, left, size)
                    rows, middle = (gathered, width, 1), (inner, width, 1)
                    if returning:
                        multiply_block(
                            (left, size, 1), middle, rows, (count, size, width), OVERWRITE
                        )
                    for i in range(count):
                        at = indices[batch + i, last] * width
                        for r in range(0, width, step):
                            if returning:
                                added = load(target, at + r, step) + load(
                                    gathered, i * width + r, step
                                )
                                store(added, target, at + r, step)
                            else:
                                store(load(source, at + r, step), gathered, i * width + r, step)
                    if not returning:
                        flags = ACCUMULATE | CONJUGATE_LEFT
                        multiply_block((left, 1, size), rows, middle, (size, count, width), flags)
        task = next_task(board)
    release(owner)
