"""Entries that stay in the partitions of a Dask frame."""

import math
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from tensorkit._extras import require
from tensorkit._pieces.blocks import Region, regions
from tensorkit._pieces.frames import Layouts, PartitionedListing, as_entries
from tensorkit._types import Array, DType, Shape
from tensorkit.tensors.columns import as_series, factorize, numbers
from tensorkit.tensors.entries import Duplicates, EntryTensor, ObservedTensor, SparseTensor
from tensorkit.tensors.labels import Labels

# Each block of `to_dense` looks through each partition.
_MOST_TASKS = 1_000_000


class PartitionedTensor:
    """What `from_table` makes of a Dask frame. `compute` gives the same tensor in memory.

    The first fit sorts the entries, and later fits of the same object reuse that work.
    """

    def __init__(
        self,
        frame: Any,
        modes: Sequence[str],
        value: str | None,
        absent: str,
        duplicates: Duplicates | None,
    ) -> None:
        if duplicates == "last":
            raise ValueError("duplicates='last' needs rows in order. Use 'mean' or 'sum'.")
        names = [*modes, *[value] * (value is not None)]
        for name in set(names) - set(frame.columns):
            raise ValueError(f"The frame has no column {name!r}. It has {[*frame.columns]}.")
        self._n_rows, found = _survey(frame, modes)
        if not self._n_rows:
            raise ValueError("frame has no rows.")
        distinct, codes = zip(*(factorize(as_series(each)) for each in found), strict=True)
        self.labels, self.absent = Labels(modes, distinct), absent
        self.shape: Shape = self.labels.shape
        code = partial(_coded, [*map(_lookup, found)], codes, value)
        self._frame = frame[names].map_partitions(code, meta=code(frame._meta[names]))
        self.dtype: DType = self._frame.dtypes.iloc[-1]
        how = duplicates or ("sum" if value is None else None)
        kind = SparseTensor if absent == "zero" else partial(ObservedTensor, duplicates=how)
        self._make = partial(kind, shape=self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __repr__(self) -> str:
        return (
            f"PartitionedTensor(shape={self.shape}, modes={self.labels.names}, {self._n_rows:,} "
            f"rows, absent={self.absent!r}, dtype={self.dtype})"
        )

    @cached_property
    def listing(self) -> PartitionedListing:
        layouts = Layouts(self._frame, self.shape, self._n_rows, partial(_tidy, self._make))
        return PartitionedListing(layouts, self.dtype)

    def compute(self) -> EntryTensor:
        return self._make(*as_entries(self._frame.compute()), labels=self.labels)

    def to_dense(self) -> Any:
        """A lazy Dask array: zero or NaN where there is no entry."""
        dask, arrays = require("dask", "dask"), require("dask.array", "dask")
        chunks, parts = arrays.empty(self.shape, dtype=self.dtype).chunks, self._frame.to_delayed()
        if math.prod(map(len, chunks)) * len(parts) > _MOST_TASKS:
            raise ValueError(f"Shape {self.shape} is too large even for a lazy array. Use predict.")
        blocks = np.empty([*map(len, chunks)], object)
        for at, region in zip(np.ndindex(blocks.shape), regions(chunks), strict=True):
            shape = tuple(map(len, region))
            inside = [dask.delayed(partial(_within, region))(part) for part in parts]
            block = dask.delayed(partial(_scattered, self._make, shape))(inside)
            blocks[at] = arrays.from_delayed(block, shape, self.dtype)
        return arrays.block(blocks.tolist())

    def known_along(self, mode: int, cell: Sequence[int]) -> Array:
        """The positions that are known or, where absent is zero, nonzero."""
        found = self.listing.collect(_along, mode, np.array(cell), self.absent == "zero")
        return np.concatenate(found)


def _survey(frame: Any, modes: Sequence[str]) -> tuple[int, list[Any]]:
    """The number of rows, and each mode's distinct values."""
    columns = [frame[name].drop_duplicates(split_out=1, split_every=4) for name in modes]
    n_rows, *found = require("dask", "dask").compute(frame[modes[0]].size, *columns)
    return int(n_rows), [each.reset_index(drop=True) for each in found]


def _lookup(values: Any) -> Any:
    index = require("pandas", "dask").Index(values)
    index.get_indexer(index[:1])  # Threads must not race to build its table.
    return index


def _coded(lookups: list[Any], codes: Sequence[Array], value: str | None, part: Any) -> Any:
    columns = {
        f"mode_{mode}": places.astype(np.int32)[lookup.get_indexer(part.iloc[:, mode])]
        for mode, (lookup, places) in enumerate(zip(lookups, codes, strict=True))
    }
    values = np.ones(len(part)) if value is None else numbers(as_series(part.iloc[:, -1]))
    return require("pandas", "dask").DataFrame({**columns, "value": values}, copy=False)


def _tidy(make: Any, indices: Array, values: Array) -> tuple[Array, Array]:
    x = make(indices, values)
    return x.indices, x.values


def _within(region: Region, partition: Any) -> tuple[Array, Array]:
    indices, values = as_entries(partition)
    indices = indices - [rows.start for rows in region]
    inside = ((indices >= 0) & (indices < [*map(len, region)])).all(axis=1)
    return indices[inside], values[inside]


def _scattered(make: Any, shape: Shape, parts: list[tuple[Array, Array]]) -> Array:
    return make(*map(np.concatenate, zip(*parts, strict=True)), shape=shape).to_dense()


def _along(indices: Array, values: Array, mode: int, cell: Array, skips_zeros: bool) -> Array:
    matches = np.delete(indices == cell, mode, axis=1).all(axis=1)
    return indices[matches & (values != 0) if skips_zeros else matches, mode]
