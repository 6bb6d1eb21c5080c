"""Entries in the partitions of a Dask frame, whose columns are the modes' indices and the values.

For each long mode, Dask shuffles the entries once, so that one piece holds all of a row's. From
then on, only factors and each row's sums travel.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from tensorkit import _kernels
from tensorkit._arrays.products import double
from tensorkit._entries.listing import Change, Listing
from tensorkit._entries.sorting import Groups, group_by_mode, run_beginnings
from tensorkit._entries.subspace import SparseGram
from tensorkit._pieces.base import Job, Pieces, everywhere
from tensorkit._pieces.graphs import DaskPieces
from tensorkit._types import Array, DType, Shape

PIECE_ENTRIES = 1 << 22
# A mode is short if a piece has so many entries for each of its rows, whose sums then weigh little.
_ENTRIES_PER_ROW = 200


class _Part(NamedTuple):
    """Entries sorted by one mode, and the rows of it that they are to give sums for."""

    indices: Array
    values: Array
    rows: Array


class Layouts:
    """The entries, cut and sorted for each mode as that is first asked for."""

    def __init__(self, frame: Any, shape: Shape, n_rows: int, tidy: Change) -> None:
        """`tidy` puts a piece's entries in dictionary order, each once."""
        self._frame, self.shape, self._tidy = frame, shape, tidy
        self._n_pieces = max(math.ceil(n_rows / PIECE_ENTRIES), min(frame.npartitions, 4))
        self._longest_short = n_rows / self._n_pieces / _ENTRIES_PER_ROW
        self.is_large, self.primary = n_rows > PIECE_ENTRIES, shape.index(max(shape))
        self._by_mode: dict[int, Pieces] = {}

    def owns_rows(self, mode: int) -> bool:
        return mode == self.primary or self.shape[mode] > self._longest_short

    def by_mode(self, mode: int) -> Pieces:
        if mode not in self._by_mode:
            owns = self.owns_rows(mode)
            source = self._shuffled([mode]) if owns else self.by_mode(self.primary)
            job = everywhere(_sorted, mode, self.shape[mode], owns)
            self._by_mode[mode] = source.kept(job, on_disk=self.is_large)
        return self._by_mode[mode]

    def by_fibres(self, fixed: list[int]) -> Pieces:
        """Entries that agree in the `fixed` modes share a piece."""
        owners = [mode for mode in fixed if self.owns_rows(mode)]
        return self.by_mode(owners[0]) if owners else self._shuffled(fixed)

    def _shuffled(self, modes: list[int]) -> Pieces:
        names = [self._frame.columns[mode] for mode in modes]
        frame = self._frame.shuffle(names, npartitions=self._n_pieces, ignore_index=True)
        pieces = DaskPieces.of(frame, range(self._n_pieces))
        return pieces.mapped(everywhere(_tidied, self._tidy))


class PartitionedListing(Listing):
    is_local = False

    def __init__(self, layouts: Layouts, dtype: DType) -> None:
        self._layouts, self.shape, self.dtype = layouts, layouts.shape, dtype
        self._changes: tuple[Job, ...] = ()

    def collect(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        results = self._primary.sums(everywhere(_on_entries, function), int, *arguments)
        return list(results.values())

    def total(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self._primary.total(everywhere(_on_entries, function), *arguments)

    def mapped(self, change: Change, *arguments: Any, dtype: DType | None = None) -> Listing:
        other = PartitionedListing(self._layouts, dtype or self.dtype)
        other._changes = (*self._changes, everywhere(_changed, change, arguments))
        return other

    def by_rows(
        self, function: Callable[..., Array], mode: int, *arguments: Any, step: int | None = None
    ) -> Iterator[Array]:
        pieces = self._as_changed(self._layouts.by_mode(mode))
        if not self._layouts.owns_rows(mode):
            yield pieces.total(everywhere(_on_groups, function, mode), *arguments)
            return
        parts = pieces.sums(everywhere(_with_rows, function, mode), int, *arguments)
        out = np.zeros_like(parts[0][1], shape=(self.shape[mode], *parts[0][1].shape[1:]))
        while parts:
            rows, out[rows] = parts.popitem()[1]
        yield out

    def gram(self, mode: int, bases: Mapping[int, Array], own_weight: float = 1.0) -> SparseGram:
        fixed = [other for other in range(len(self.shape)) if other != mode and other not in bases]
        job = everywhere(_own_gram, (self.shape, mode, bases, own_weight))
        grams = self._as_changed(self._layouts.by_fibres(fixed)).kept(
            job, on_disk=self._layouts.is_large
        )
        return _SummedGram(grams, self.counts(mode), self.dtype)

    def whole(self) -> tuple[Array, Array]:
        raise TypeError("The entries lie in partitions. Call x.compute() to bring them together.")

    @property
    def _primary(self) -> Pieces:
        return self._as_changed(self._layouts.by_mode(self._layouts.primary))

    def _as_changed(self, pieces: Pieces) -> Pieces:
        for change in self._changes:
            pieces = pieces.mapped(change)
        return pieces


class _SummedGram(SparseGram):
    """Each piece holds whole fibres, so the pieces' Gram matrices add up."""

    def __init__(self, grams: Pieces, counts: Array, dtype: DType) -> None:
        self._grams, self._rows, self._n_rows = grams, np.flatnonzero(counts), len(counts)
        self.size, self.dtype, self._result_dtype = len(self._rows), double(dtype), dtype

    def times(self, block: Array) -> Array:
        return self._grams.total(everywhere(SparseGram.times_over), self._rows, block)


def as_entries(partition: Any) -> tuple[Array, Array]:
    return partition.iloc[:, :-1].to_numpy(np.int32), partition.iloc[:, -1].to_numpy()


def _tidied(tidy: Change, partition: Any) -> _Part:
    return _Part(*tidy(*as_entries(partition)), np.empty(0))


def _sorted(mode: int, size: int, owns_rows: bool, part: _Part) -> _Part:
    indices, values, _ = part
    if mode and len(values):
        values, indices, _ = group_by_mode(indices, values, mode, size, range(indices.shape[1]))
    column = indices[:, mode]
    rows = column[run_beginnings(column[:, None])] if owns_rows else np.arange(size, dtype=np.int32)
    return _Part(indices, values, rows)


def _changed(change: Change, arguments: tuple[Any, ...], part: _Part) -> _Part:
    return _Part(*change(part.indices, part.values, *arguments), part.rows)


def _on_entries(function: Callable[..., Any], part: _Part, *arguments: Any) -> Any:
    return function(part.indices, part.values, *arguments)


def _on_groups(function: Callable[..., Array], mode: int, part: _Part, *arguments: Any) -> Array:
    starts = np.empty(len(part.rows) + 1, np.int64)
    _kernels.sorting.find_starts(part.indices[:, mode], part.rows, starts)
    return function(Groups(part.values, _other_columns(part.indices, mode), starts), *arguments)


def _with_rows(function: Any, mode: int, part: _Part, *arguments: Any) -> tuple[Array, Array]:
    return np.array(part.rows), _on_groups(function, mode, part, *arguments)


def _other_columns(indices: Array, mode: int) -> Array:
    """A view, where those that are left are evenly spaced."""
    others = [other for other in range(indices.shape[1]) if other != mode]
    even = range(others[0], others[-1] + 1, others[1] - others[0] if len(others) > 1 else 1)
    return (
        indices[:, even.start : even.stop : even.step] if [*even] == others else indices.T[others].T
    )


def _own_gram(arguments: tuple[Any, ...], part: _Part) -> SparseGram:
    return SparseGram(part.indices, part.values, *arguments)
