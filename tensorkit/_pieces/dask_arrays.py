"""Dask arrays, in the blocks that they have."""

import math
import uuid
from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np

from tensorkit._arrays import host
from tensorkit._extras import require
from tensorkit._pieces.base import Job, Pieces, everywhere
from tensorkit._pieces.blocks import Blocks, even_sizes, regions
from tensorkit._pieces.graphs import DaskPieces, current_client
from tensorkit._types import Array, DType, Shape

# An array that takes at most this part of the workers' memory is kept there between passes.
_KEPT_SHARE = 0.3


class OnDask(Blocks):
    def __init__(self, array: Any) -> None:
        if any(map(math.isnan, array.shape)):
            raise ValueError("x has chunks of unknown size. Call x.compute_chunk_sizes() first.")
        if not all(map(all, array.chunks)) and array.size:
            array = array.rechunk([tuple(filter(None, sizes)) for sizes in array.chunks])
        super().__init__(array, array.dtype)

    def held(self) -> OnDask:
        """For many passes."""
        if client := current_client():
            workers = client.scheduler_info(n_workers=-1)["workers"].values()
            room = _KEPT_SHARE * sum(worker["memory_limit"] or 0 for worker in workers)
            if self.array.size * self.dtype.itemsize <= room:
                return OnDask(self.array.map_blocks(host.prepared, dtype=self.dtype).persist())
        return self

    def _cut(self, spanned: Collection[int]) -> Pieces:
        array = (
            self.array.rechunk(self._spanning(spanned), method="tasks") if spanned else self.array
        )
        return DaskPieces.of(array, regions(array.chunks)).mapped(everywhere(host.prepared))

    def _spanning(self, spanned: Collection[int]) -> tuple[Shape, ...]:
        """Blocks that grow in some modes are split in the others, so that they keep their size."""
        chunks = list(self.array.chunks)
        growth = math.prod(self.shape[mode] / max(chunks[mode]) for mode in spanned)
        for mode, sizes in sorted(enumerate(chunks), key=lambda pair: -max(pair[1])):
            if mode in spanned:
                chunks[mode] = (self.shape[mode],)
            elif growth > 1:
                step = math.ceil(max(sizes) / growth)
                chunks[mode] = sum((even_sizes(size, step) for size in sizes), ())
                growth = growth * step / max(sizes) if step == 1 else 1
        return tuple(chunks)

    def contracted(self, basis: Array, mode: int) -> Blocks:
        contraction, chunks = self.contraction(basis, mode), list(self.array.chunks)
        chunks[mode] = (1,) * len(chunks[mode])
        terms = self.blockwise(
            lambda region: partial(_with_mode_last, contraction(region), mode),
            self.dtype,
            chunks=(*chunks, (basis.shape[1],)),
            new_axis=len(chunks),
        )
        return OnDask(np.moveaxis(terms.sum(axis=mode), -1, mode))

    def blockwise(self, job: Job, dtype: DType, **layout: Any) -> Any:
        """A lazy array of the job's results."""
        steps = (everywhere(host.prepared), *self._steps, job)

        def apply(block: Array, block_info: Any = None) -> Array:
            region = tuple(range(*ends) for ends in block_info[0]["array-location"])
            for step in steps:
                block = step(region)(block)
            return block

        meta = np.empty((0,) * len(layout.get("chunks", self.shape)), dtype)
        return self.array.map_blocks(
            apply, name=f"tensorkit-{uuid.uuid4().hex}", meta=meta, **layout
        )


def blank(shape: Shape, dtype: DType, chunks: Any = "auto") -> OnDask:
    """A grid for `blockwise` to fill."""
    return OnDask(require("dask.array", "dask").empty(shape, dtype=dtype, chunks=chunks))


def _with_mode_last(contract: Any, mode: int, block: Array) -> Array:
    return np.expand_dims(np.moveaxis(contract(block), mode, -1), mode)
