"""The boundary: whatever a user passes as `x` is checked and converted here, once."""

import math
from typing import Any

import numpy as np

from tensorkit._arrays.layout import compact
from tensorkit._arrays.norms import divide, is_safe, squared_norm, unit_scale
from tensorkit._checks import unwrapped
from tensorkit._entries.listing import Listing, LocalListing
from tensorkit._entries.sorting import cells_where, require_short_modes
from tensorkit._types import Array, Shape
from tensorkit.data.complete import CompleteData, Probes
from tensorkit.data.dense import DenseData
from tensorkit.data.elsewhere import as_blocks, from_blocks, home_of
from tensorkit.data.holes import DataWithHoles
from tensorkit.data.home import Home
from tensorkit.data.model import ModelData
from tensorkit.data.observed import ObservedData
from tensorkit.data.protocol import Data
from tensorkit.data.sparse import SparseData
from tensorkit.models import Model
from tensorkit.tensors import EntryTensor, SparseTensor
from tensorkit.tensors.convert import (
    as_tensor,
    is_data_array,
    labels_of,
    refuse_ambiguous,
    refuse_elsewhere,
)
from tensorkit.tensors.partitioned import PartitionedTensor

# Below this share of known cells they are held as a list, whatever form they came in.
_LISTED_SHARE = 0.1


def as_data(x: Any, probes: Probes | None = None) -> Data:
    """Wherever x lies. If that is far away, sketches for `probes` share the pass that checks it."""
    if isinstance(x := unwrapped(x), Model):
        return _from_model(x.astype(x.dtype))
    inner = x.data if is_data_array(x) else x
    if isinstance(x, PartitionedTensor):
        _check_shape(x.shape)
        data = _from_listing(x.listing, x.absent == "zero")
        data.home = Home("auto", x)
    elif type(x) is not np.ndarray and (blocks := as_blocks(inner)):
        _check_shape(blocks.shape)
        data = from_blocks(blocks, probes)
        data.home = home_of(blocks)
    else:
        return _in_memory(x)
    data.labels = labels_of(x)
    return data


def as_data_in_memory(x: Any, method: str) -> Data:
    """For a method that needs all of x at hand. What is on disk is read."""
    if isinstance(x := unwrapped(x), Model):
        return as_data(x)
    refuse_elsewhere(x, "x", method)
    return _in_memory(x)


def as_real_data(x: Any, method: str) -> Data:
    data = as_data_in_memory(x, method)
    require_real(data, method)
    return data


def as_ratings(x: Any, method: str, takes_partitions: bool = False) -> Data:
    """For the methods that are mostly given ratings, where an absent entry is not a zero."""
    refuse_ambiguous(x, "x", method)
    if takes_partitions and isinstance(x, PartitionedTensor) and x.absent == "missing":
        return as_data(x)
    return as_real_data(x, method)


def as_complete_data(x: Any, method: str, advice: str = "") -> CompleteData:
    return require_complete(as_data_in_memory(x, method), method, advice)


def require_complete(data: Data, method: str, advice: str) -> CompleteData:
    if not isinstance(data, CompleteData):
        raise ValueError(
            f"{method} needs every entry, but x has unknown (NaN or masked) ones. {advice}".strip()
        )
    return data


def _in_memory(x: Any) -> Data:
    tensor = as_tensor(x, "x")
    _check_shape(tensor.shape)
    data = _from_entries(tensor) if isinstance(tensor, EntryTensor) else _from_array(tensor)
    data.labels = labels_of(x)
    return data


def require_real(data: Data, method: str) -> None:
    if data.dtype.kind == "c":
        raise TypeError(f"x is complex, but {method} takes only real data.")


def _from_model(model: Model) -> Data:
    coefficients, factors = model
    if not all(np.isfinite(array).all() for array in (coefficients, *factors)):
        raise ValueError("x is a model that holds NaN or infinite values.")
    size = model.norm()
    if is_safe(size * size, model.dtype):
        return ModelData(model)
    scale = unit_scale(np.array([size]))
    return ModelData(model.scaled(1 / scale), scale)


def _from_entries(x: EntryTensor) -> Data:
    require_short_modes(x.shape)
    is_sparse = isinstance(x, SparseTensor)
    if not is_sparse and len(x.values) >= _LISTED_SHARE * math.prod(x.shape):
        return _from_array(x.to_dense())
    return _from_listing(LocalListing(x.indices, x.values, x.shape), is_sparse)


def _from_array(x: Array) -> Data:
    x = compact(x)
    # One pass settles the usual case: a sum in the safe range has no NaN or infinity in it.
    squares = squared_norm(x)
    if is_safe(squares, x.dtype):
        return DenseData(x, squares)
    _refuse_infinity(x)
    unknown = np.isnan(x)
    if not unknown.any():
        return DenseData(*_rescaled(x))
    known = ~unknown
    if np.count_nonzero(known) < _LISTED_SHARE * x.size:
        return _from_listing(LocalListing(cells_where(known), x[known], x.shape), is_sparse=False)
    _, squares, scale = _rescaled(np.where(unknown, 0, x))
    if x.dtype.kind == "c":
        # Kernels see a complex number as two reals, and skip only those that are NaN.
        x = np.where(unknown, complex(np.nan, np.nan), x)
    return DataWithHoles(x if scale == 1 else divide(x, scale), unknown, squares, scale)


def _from_listing(listing: Listing, is_sparse: bool) -> Data:
    if not (is_sparse or listing.count):
        raise ValueError("x has no known entries: all of them are NaN, masked or absent.")
    squares, scale = listing.squared_norm(), 1.0
    if not is_safe(squares, listing.dtype):
        scale = max(listing.collect(lambda _, values: unit_scale(values) * values.any())) or 1.0
        listing = listing.mapped(lambda indices, values: (indices, divide(values, scale)))
        squares = listing.squared_norm()
    return (SparseData if is_sparse else ObservedData)(listing, squares, float(scale))


def _rescaled(values: Array) -> tuple[Array, float, float]:
    """Finite values in the safe range, their squared norm, and what they were divided by."""
    squares = squared_norm(values)
    if is_safe(squares, values.dtype):
        return values, squares, 1.0
    scale = unit_scale(values)
    values = divide(values, scale)
    return values, squared_norm(values), scale


def _check_shape(shape: Shape) -> None:
    if len(shape) < 2:
        raise ValueError(f"x must have at least 2 modes, but has shape {shape}.")
    if 0 in shape:
        raise ValueError(f"x is empty: mode {shape.index(0)} of shape {shape} has size 0.")


def _refuse_infinity(values: Array) -> None:
    infinite = np.isinf(values)
    if infinite.any():
        where = tuple(map(int, np.unravel_index(infinite.argmax(), values.shape)))
        raise ValueError(f"x is infinite at {where}. If that entry is unknown, make it NaN.")
