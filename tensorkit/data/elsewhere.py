"""The boundary for data that is not in this process's memory, and the way back to it."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tensorkit._arrays.arithmetic import arithmetic_for
from tensorkit._arrays.norms import divide, is_safe
from tensorkit._devices import (
    beside,
    dtype_of,
    is_dask_array,
    is_on_device,
    is_on_disk,
    namespace,
)
from tensorkit._pieces.base import everywhere
from tensorkit._pieces.blocks import Blocks
from tensorkit._pieces.dask_arrays import OnDask, blank
from tensorkit._pieces.disk import COPIED_CELLS, OnDisk
from tensorkit._pieces.on_device import OnDevice
from tensorkit._types import Array
from tensorkit.data.chunked import ChunkedData
from tensorkit.data.complete import Probes
from tensorkit.data.home import Home
from tensorkit.data.masked import MaskedData, zeroed
from tensorkit.data.model_blocks import filled, fitted, with_model
from tensorkit.data.protocol import Data
from tensorkit.models import Model, Predictor
from tensorkit.tensors.partitioned import PartitionedTensor


def as_blocks(x: Any) -> Blocks | None:
    """None for what is in memory, or on disk but no larger than one slab."""
    if is_dask_array(x):
        return OnDask(x)
    if is_on_device(x):
        return OnDevice(x)
    is_large = is_on_disk(x) and x.dtype.kind in "biufc" and math.prod(x.shape) > COPIED_CELLS
    return OnDisk(x) if is_large else None


def home_of(blocks: Blocks) -> Home | None:
    if isinstance(blocks, OnDevice):
        return Home(neighbour=beside(blocks.array, np.zeros(1)))
    return Home(blocks.array.chunks) if isinstance(blocks, OnDask) else None


def from_blocks(blocks: Blocks, probes: Probes | None) -> Data:
    """One pass settles the usual case, and takes the sketches for `probes` on its way."""
    data = ChunkedData(blocks.held() if isinstance(blocks, OnDask) and not probes else blocks)
    if probes:
        data.sketches(probes)
    if is_safe(data.squared_norm, data.dtype):
        return data
    blocks = data.blocks
    found = blocks.pieces().sums(everywhere(_irregularities), lambda region: region)
    for region, (_, _, infinite) in found.items():
        if infinite:
            where = tuple(rows[at] for rows, at in zip(region, infinite, strict=True))
            raise ValueError(f"x is infinite at {where}. If that entry is unknown, make it NaN.")
    n_unknown = sum(each.n_unknown for each in found.values())
    if n_unknown == math.prod(blocks.shape):
        raise ValueError("x has no known entries: all of them are NaN or masked.")
    scale = max(each.scale for each in found.values()) or 1.0
    scale = 1.0 if is_safe(scale * scale * math.prod(blocks.shape), blocks.dtype) else scale
    blocks = blocks if scale == 1 else blocks.mapped(everywhere(divide, scale=scale))
    if not n_unknown:
        return ChunkedData(blocks, scale)
    if blocks.dtype.kind == "c":
        blocks = blocks.mapped(everywhere(_wholly_nan))
    squares = ChunkedData(blocks.mapped(everywhere(zeroed, blocks.dtype))).squared_norm
    return MaskedData(blocks, squares, n_unknown, scale)


class _Irregularities(NamedTuple):
    n_unknown: int
    scale: float
    """0 for a block of zeros."""
    infinite: tuple[int, ...]


def _irregularities(block: Any) -> _Irregularities:
    xp = namespace(block)
    infinite = tuple(int(column[0]) for column in xp.nonzero(xp.isinf(block)) if column.shape[0])
    values = zeroed(dtype_of(block), block)
    scale = arithmetic_for(block).unit_scale(values) * bool(xp.any(values != 0))
    return _Irregularities(int(xp.count_nonzero(xp.isnan(block))), scale, infinite)


def _wholly_nan(block: Any) -> Any:
    """Kernels see a complex number as two reals, and skip only those that are NaN."""
    xp = namespace(block)
    return xp.where(xp.isnan(block), beside(block, np.array([complex(np.nan, np.nan)])), block)


def lazy_entries(model: Predictor, chunks: Any) -> Any:
    grid = blank(model.shape, model.dtype, chunks)
    return grid.blockwise(with_model(fitted, _factored(model)), model.dtype)


def imputed(x: Any, model: Predictor, mean: Callable[[Array], Array]) -> Any:
    """For a Dask array, a partitioned tensor, or an array on a device."""
    blocks = as_blocks(x.to_dense() if isinstance(x, PartitionedTensor) else x)
    assert blocks is not None
    job = with_model(filled, _factored(model), mean=mean)
    if isinstance(blocks, OnDask):
        return blocks.blockwise(job, np.result_type(blocks.dtype, model.dtype))
    return blocks.mapped(job).array


def _factored(model: Any) -> Model:
    if not isinstance(model, Model) and not hasattr(model, "to_cp"):
        raise TypeError(f"A {type(model).__name__} fills only data that is in memory.")
    return model if isinstance(model, Model) else model.to_cp()
