"""Memory maps, HDF5 data sets and Zarr arrays, read in slabs."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from tensorkit._arrays import host
from tensorkit._arrays.layout import memory_order
from tensorkit._checks import WORKING_DTYPES
from tensorkit._extras import is_instance, require
from tensorkit._pieces.base import LocalPieces, Pieces, everywhere
from tensorkit._pieces.blocks import Blocks, as_slices, even_sizes, regions
from tensorkit._pieces.spill import scratch_array
from tensorkit._types import Array, Shape

# The cells in a slab that is copied as it is read, and in one that is only a view.
COPIED_CELLS, _VIEWED_CELLS = 1 << 22, 1 << 25
# A slab thinner than the rank would grow when it is contracted along that mode.
_THICKNESS = 32


class OnDisk(Blocks):
    def __init__(self, array: Any) -> None:
        super().__init__(_mapped_if_plain(array), array.dtype)

    def _cut(self, spanned: Collection[int]) -> Pieces:
        array, sizes = self.array, self._slab_shape(spanned)
        places = regions([*map(even_sizes, self.shape, sizes, strict=True)])
        return LocalPieces(places, lambda at: array[as_slices(at)]).mapped(
            everywhere(host.prepared)
        )

    def _slab_shape(self, spanned: Collection[int]) -> Shape:
        """Slow modes are cut first, at the edges of the file's own chunks."""
        array, sizes = self.array, list(self.shape)
        is_map = isinstance(array, np.ndarray)
        order = [
            m for m in (memory_order(array) if is_map else range(len(sizes))) if m not in spanned
        ]
        units = getattr(array, "chunks", None) or [1] * len(sizes)
        if is_map and array.flags.forc and array.dtype in WORKING_DTYPES and not self._steps:
            slowest = memory_order(array)[0]
            rows = _VIEWED_CELLS // (array.size // sizes[slowest])
            if slowest not in spanned and rows >= min(_THICKNESS, sizes[slowest]):
                return (*sizes[:slowest], rows, *sizes[slowest + 1 :])
        for least in _THICKNESS, 1:
            for mode in order:
                rows = max(COPIED_CELLS // (math.prod(sizes) // sizes[mode]), least)
                sizes[mode] = min(sizes[mode], max(rows // units[mode], 1) * units[mode])
        return tuple(sizes)

    def contracted(self, basis: Array, mode: int) -> Blocks:
        shape = (*self.shape[:mode], basis.shape[1], *self.shape[mode + 1 :])
        out, contraction = scratch_array(shape, self.dtype), self.contraction(basis, mode)

        def add(region: Any, block: Array) -> int:
            place = (*as_slices(region[:mode]), slice(None), *as_slices(region[mode + 1 :]))
            out[place] += contraction(region)(block)
            return 0

        self.pieces().total(lambda region: lambda block: add(region, block))
        return OnDisk(out)


def _mapped_if_plain(array: Any) -> Any:
    """An HDF5 data set that lies in its file as one run of bytes needs no copying."""
    if not is_instance(array, "h5py", "Dataset") or array.file.driver != "sec2":
        return array
    stored = array.id.get_type() == require("h5py.h5t", "files").py_create(array.dtype)
    if not (stored and array.file.mode == "r" and (offset := array.id.get_offset())):
        return array
    with open(array.file.id.get_vfd_handle(), "rb", closefd=False) as file:
        return np.memmap(file, array.dtype, "r", offset, array.shape)
