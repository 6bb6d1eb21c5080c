"""Putting entries in order. Any shape works, however many cells it has."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tensorkit import _kernels
from tensorkit._threads import in_threads
from tensorkit._types import Array, Shape

# Below this many entries NumPy's sort is done before a kernel has loaded.
_KERNEL_ENTRIES = 1 << 13
# Moving one entry to a random place takes about as long as this many multiply-adds.
ENTRY_WORK = 150


class Groups(NamedTuple):
    """Entries sorted into groups; group g is ``starts[g]:starts[g + 1]``."""

    values: Array
    indices: Array
    starts: Array


def require_short_modes(shape: Shape) -> None:
    """Kernels take 32-bit indices."""
    if max(shape) >= 2**31:
        raise ValueError(
            f"x has shape {shape}, but products and fits take modes of fewer than 2³¹ indices. "
            "Number the indices that occur from 0, as from_table does."
        )


def cells_where(mask: Array) -> Array:
    """The indices of the true cells, in dictionary order."""
    return np.stack(np.unravel_index(np.flatnonzero(mask), mask.shape), axis=1, dtype=np.int32)


def count_by_mode(indices: Array, mode: int, size: int) -> Array:
    """How many entries each index of a mode has."""
    counts = np.zeros((1, size), np.int64)
    _kernels.sorting.count(indices, mode, counts, 1)
    return counts[0]


def group_by_mode(
    indices: Array, values: Array, mode: int, size: int, kept: Sequence[int]
) -> Groups:
    """One group for each index of a mode, in stable order, with the `kept` columns."""
    # Each task has a counter for each index, which must not outweigh the entries.
    n_tasks = _kernels.tasks.task_count(len(values) * ENTRY_WORK, min(4, len(values) // size))
    counts = np.zeros((n_tasks, size), np.int64)
    _kernels.sorting.count(indices, mode, counts, n_tasks)
    starts = np.concatenate([[0], np.cumsum(counts.sum(axis=0))])
    places = starts[:-1] + np.cumsum(counts, axis=0) - counts
    new_values, new_indices = np.empty_like(values), np.empty((len(values), len(kept)), np.int32)
    columns = np.array(kept, np.int64)
    _kernels.sorting.scatter(
        values, indices, mode, columns, places, new_values, new_indices, n_tasks
    )
    return Groups(new_values, new_indices, starts)


def sort_entries(
    indices: Array, values: Array, sizes: Shape, columns: Sequence[int] | None = None
) -> tuple[Array, Array]:
    """Copies with the chosen columns, sorted stably by the first ones, of the `sizes` given."""
    columns = list(range(indices.shape[1]) if columns is None else columns)
    keys = columns[: len(sizes)]
    if (
        not keys
        or len(values) < _KERNEL_ENTRIES
        or max(sizes) > 4 * len(values)
        or indices.dtype != np.int32
    ):
        order = np.lexsort([indices[:, key] for key in reversed(keys)] or [np.zeros(len(values))])
        return _with_columns(indices.take(order, axis=0), columns), values[order]
    if keys == list(range(len(keys))) and _kernels.sorting.is_sorted(indices[:, : len(keys)]):
        return _with_columns(indices, columns), values.copy()
    widths = np.array([(size - 1).bit_length() for size in (*sizes, len(values))], np.int64)
    if keys == list(range(indices.shape[1])) and widths.sum() < 64:
        return _sorted_as_integers(indices, values, widths)
    for key in reversed(range(len(keys))):
        values, indices, _ = group_by_mode(indices, values, columns[key], sizes[key], columns)
        columns = list(range(len(columns)))
    return indices, values


def _sorted_as_integers(indices: Array, values: Array, widths: Array) -> tuple[Array, Array]:
    """NumPy sorts plain integers with vector instructions, sooner than two counting passes end."""
    n_tasks = _kernels.tasks.task_count(len(values) * ENTRY_WORK, 16)
    keys, middle = np.empty(len(values), np.int64), len(values) // 2
    _kernels.sorting.pack_keys(indices, widths, keys, n_tasks)
    keys.partition(middle)
    in_threads(np.ndarray.sort, [keys[:middle], keys[middle:]])
    indices, new_values = np.empty(indices.shape, np.int32), np.empty(len(values), values.dtype)
    _kernels.sorting.unpack_keys(values, keys, widths, new_values, indices, n_tasks)
    return indices, new_values


def _with_columns(indices: Array, columns: Sequence[int]) -> Array:
    """NumPy's `take` along so short an axis is several times as slow."""
    chosen = np.empty((len(indices), len(columns)), indices.dtype)
    for place, column in enumerate(columns):
        chosen[:, place] = indices[:, column]
    return chosen


def run_beginnings(keys: Array) -> Array:
    """Which rows differ from the one above."""
    begins = np.zeros(len(keys), bool)
    for column in keys.T:
        begins[1:] |= column[1:] != column[:-1]
    begins[:1] = True
    return begins


def run_starts(keys: Array) -> Array:
    """Where each run of equal rows begins, and then the number of rows."""
    return np.flatnonzero(np.append(run_beginnings(keys), True))


def group_by_modes(
    indices: Array, values: Array, shape: Shape, modes: Sequence[int], kept: Sequence[int]
) -> tuple[Array, Groups]:
    """One group for each combination of indices of `modes` that occurs; and those columns."""
    sizes = tuple(shape[mode] for mode in modes)
    indices, values = sort_entries(indices, values, sizes, [*modes, *kept])
    starts = run_starts(indices[:, : len(modes)])
    rest = np.ascontiguousarray(indices[:, len(modes) :], np.int32)
    return indices[:, : len(modes)], Groups(values, rest, starts)


class ModeGroups(dict[int, Groups]):
    """Sorted entries, grouped by each mode as that is first asked for, with the other columns."""

    def __init__(self, indices: Array, values: Array, shape: Shape) -> None:
        self._indices, self._values, self._shape = indices, values, shape

    def __missing__(self, mode: int) -> Groups:
        if mode == 0:
            counts = count_by_mode(self._indices, 0, self._shape[0])
            self[0] = Groups(self._values, self._indices[:, 1:], np.append(0, np.cumsum(counts)))
        else:
            others = [other for other in range(len(self._shape)) if other != mode]
            self[mode] = group_by_mode(self._indices, self._values, mode, self._shape[mode], others)
        return self[mode]
