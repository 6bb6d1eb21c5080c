"""What the kernels on entries share.

Entries come sorted into groups, usually one for each row of the output; `starts` says where each
group begins. Factors come as one `table` of padded rows, with a `layout` that gives, for each
column of the indices, its factor's first row and rank.

Tasks take equal numbers of entries, however skewed the groups are. A task that begins inside a
group writes that part to a spare row of its own, after the last group's, and names the group in
`heads` so that the caller can add it.
"""

from typing import Any

from tensorkit._kernels.jit import Counts, Counts2, Indices, Rows2, helper, inlined
from tensorkit._kernels.pointers import Pointer, address, least, prefetch, steps
from tensorkit._kernels.tasks import share
from tensorkit._kernels.tile import OVERWRITE, multiply_block
from tensorkit._kernels.vectors import (
    lanes,
    load,
    load_whole,
    prefetch_whole,
    put,
    splat,
    store,
    wide,
)

# How many entries ahead to ask for factor rows, and how many to gather before multiplying.
AHEAD, BATCH = 24, 96


@helper
def _group_of(starts: Counts, entry: int) -> int:
    low, high = 0, len(starts)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if starts[middle] <= entry else (low, middle)
    return low


@helper
def claim_entries(starts: Counts, heads: Counts, task: int, board: Counts) -> tuple[int, int, int]:
    """The task's first entry, the one after its last, and the group of the first."""
    first, stop = share(starts[-1] - starts[0], 1, task, board)
    heads[task] = _group_of(starts, first + starts[0])
    return first + starts[0], stop + starts[0], heads[task]


@helper
def claim_groups(starts: Counts, task: int, board: Counts) -> tuple[int, int]:
    """A range of whole groups, with about the task's share of the entries."""
    first, stop = share(starts[-1] - starts[0], 1, task, board)
    return _group_of(starts, first + starts[0]), _group_of(starts, stop + starts[0])


@inlined
def output_row(starts: Counts, group: int, first: int, task: int) -> int:
    return group if starts[group] >= first else len(starts) - 1 + task


@helper
def row_lookup(indices: Indices, table: Rows2, layout: Counts2, r: int) -> Any:
    """What `row_product` needs for the components from r on, with no array left in it."""
    width, n_factors = table.shape[1], len(layout)
    leading = (
        address(table, layout[0, 0] * width + r),
        address(table, layout[least(1, n_factors - 1), 0] * width + r),
        address(table, layout[least(2, n_factors - 1), 0] * width + r),
    )
    entries = address(indices, 0), steps(indices), len(indices) - 1
    return entries, leading, address(table, r), address(layout, 0), width, n_factors


@inlined
def row_product(like: Any, lookup: Any, entry: int) -> Any:
    """The entry-wise product of an entry's factor rows, as wide as `like`.

    The first three stand outside the loop, which would take longer than they do.
    """
    (index, (step, across), last), (one, two, three), rows, layout, width, n_factors = lookup
    here, soon = address(index, entry * step), address(index, least(entry + AHEAD, last) * step)
    prefetch_whole(like, one, soon[0] * width)
    product = load_whole(like, one, here[0] * width)
    if n_factors > 1:
        prefetch_whole(like, two, soon[across] * width)
        product = product * load_whole(like, two, here[across] * width)
    if n_factors > 2:
        prefetch_whole(like, three, soon[2 * across] * width)
        product = product * load_whole(like, three, here[2 * across] * width)
        for column in range(3, n_factors):
            row = layout[2 * column] + here[column * across]
            product = product * load_whole(like, rows, row * width)
    return product


@helper
def kronecker_rows(
    indices: Indices,
    span: tuple[int, int],
    columns: tuple[int, int],
    table: Rows2,
    layout: Counts2,
    out: Pointer,
    step: int,
) -> None:
    """Multiply the number at the start of each row of `out` by its entry's Kronecker product.

    The product is of the factor rows of a range of columns, the first varying slowest.
    """
    rows, width = address(table, 0), table.shape[1]
    for entry in range(*span):
        target, length = address(out, (entry - span[0]) * step), 1
        for column in range(*columns):
            base, rank = layout[column, 0], layout[column, 1]
            if entry + AHEAD < len(indices):
                prefetch(address(rows, (base + indices[entry + AHEAD, column]) * width))
            row = address(rows, (base + indices[entry, column]) * width)
            # From the back, so that no number is overwritten before it is used.
            for i in range(length - 1, -1, -1):
                scale = splat(rows, target[i])
                for r in range(0, rank, lanes(rows)):
                    store(scale * load(row, r, lanes(rows)), target, i * rank + r, rank - r)
            length *= rank


@helper
def design_rows(
    indices: Indices,
    span: tuple[int, int],
    table: Rows2,
    layout: Counts2,
    core: Rows2,
    rank: int,
    room: Any,
    out: Pointer,
    step: int,
) -> None:
    """For each entry, the vector that gives the model's value with the remaining factor's row.

    In CP, where `core` is empty, that is the entry-wise product of the other factors' rows. In
    Tucker it is their Kronecker product, formed in `room`, times the padded `core`.
    """
    count = span[1] - span[0]
    if len(core):
        for i in range(count):
            room[i * len(core)] = 1
        kronecker_rows(indices, span, (0, len(layout)), table, layout, room, len(core))
        right = (address(core, 0), core.shape[1], 1)
        multiply_block(
            (room, len(core), 1), right, (out, step, 1), (count, len(core), rank), OVERWRITE
        )
        return
    one = wide(table, 1)
    for r in range(0, rank, lanes(table)):
        lookup = row_lookup(indices, table, layout, r)
        for i in range(count):
            put(address(out, i * step + r), 0, row_product(one, lookup, span[0] + i))
