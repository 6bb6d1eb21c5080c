"""Stable sorts of entries: by counting one column of their indices, or by packing them all."""

from tensorkit._kernels.jit import (
    Counts,
    Counts2,
    In1,
    Indices,
    Kernel,
    Out1,
    OutIndices,
    Positions,
    Rows1,
)
from tensorkit._kernels.pointers import address, prefetch
from tensorkit._kernels.tasks import SharedKernel, first_task, next_task, share


@SharedKernel
def count(indices: Indices, column: int, counts: Counts2, board: Counts) -> None:
    """How often each index occurs in each task's share of the entries."""
    task = first_task(board)
    while task >= 0:
        first, stop = share(len(indices), 1, task, board)
        for entry in range(first, stop):
            counts[task, indices[entry, column]] += 1
        task = next_task(board)


@SharedKernel
def scatter(
    values: Rows1,
    indices: Indices,
    column: int,
    kept: Counts,
    places: Counts2,
    new_values: Out1,
    new_indices: OutIndices,
    board: Counts,
) -> None:
    """Move entries, with their `kept` columns, to each task's next place for their index."""
    task = first_task(board)
    while task >= 0:
        first, stop = share(len(indices), 1, task, board)
        for entry in range(first, stop):
            if entry + 16 < stop:
                soon = places[task, indices[entry + 16, column]]
                prefetch(address(new_values, soon))
                prefetch(address(new_indices, soon * len(kept)))
            place = places[task, indices[entry, column]]
            places[task, indices[entry, column]] = place + 1
            new_values[place] = values[entry]
            for slot in range(len(kept)):
                new_indices[place, slot] = indices[entry, kept[slot]]
        task = next_task(board)


@Kernel
def is_sorted(indices: Indices) -> bool:
    """Whether no row comes before the one above it, in dictionary order."""
    for entry in range(1, len(indices)):
        column = 0
        while (
            column < indices.shape[1] - 1 and indices[entry, column] == indices[entry - 1, column]
        ):
            column += 1
        if indices[entry, column] < indices[entry - 1, column]:
            return False
    return True


@SharedKernel
def pack_keys(indices: Indices, widths: Counts, keys: Counts, board: Counts) -> None:
    """Each row's columns and then its number, side by side in so many bits each."""
    task = first_task(board)
    while task >= 0:
        first, stop = share(len(indices), 1, task, board)
        for entry in range(first, stop):
            key = 0
            for column in range(indices.shape[1]):
                key = (key + indices[entry, column]) << widths[column + 1]
            keys[entry] = key + entry
        task = next_task(board)


@SharedKernel
def unpack_keys(
    values: In1, keys: Counts, widths: Counts, new_values: Out1, indices: OutIndices, board: Counts
) -> None:
    """The rows of `pack_keys`, and their values."""
    numbers = (1 << widths[-1]) - 1
    task = first_task(board)
    while task >= 0:
        first, stop = share(len(keys), 1, task, board)
        for entry in range(first, stop):
            new_values[entry] = values[keys[entry] & numbers]
        for entry in range(first, stop):
            key = keys[entry]
            for column in range(indices.shape[1] - 1, -1, -1):
                key >>= widths[column + 1]
                indices[entry, column] = key & ((1 << widths[column]) - 1)
        task = next_task(board)


@Kernel
def find_starts(column: Positions, rows: Positions, starts: Counts) -> None:
    """Where each of the sorted rows begins in a sorted column. NumPy would copy the column."""
    low = 0
    for place in range(len(rows)):
        high = len(column)
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if column[middle] < rows[place] else (low, middle)
        starts[place] = low
    starts[-1] = len(column)
