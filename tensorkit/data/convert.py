"""The boundary: whatever a user passes as `x` is checked and converted here, once."""

import math
from typing import Any

import numpy as np

from tensorkit._arrays.layout import compact
from tensorkit._arrays.norms import divide, is_safe, squared_norm, unit_scale
from tensorkit._checks import unwrapped
from tensorkit._entries.sorting import cells_where, require_short_modes
from tensorkit._types import Array, Shape
from tensorkit.data.complete import CompleteData
from tensorkit.data.dense import DenseData
from tensorkit.data.holes import DataWithHoles
from tensorkit.data.model import ModelData
from tensorkit.data.observed import ObservedData
from tensorkit.data.protocol import Data
from tensorkit.data.sparse import SparseData
from tensorkit.models import Model
from tensorkit.tensors import EntryTensor, SparseTensor
from tensorkit.tensors.convert import as_tensor, labels_of, refuse_ambiguous

# Below this share of known cells they are held as a list, whatever form they came in.
_LISTED_SHARE = 0.1


def as_data(x: Any) -> Data:
    if isinstance(x := unwrapped(x), Model):
        return _from_model(x.astype(x.dtype))
    tensor = as_tensor(x, "x")
    _check_shape(tensor.shape)
    data = _from_entries(tensor) if isinstance(tensor, EntryTensor) else _from_array(tensor)
    data.labels = labels_of(x)
    return data


def as_real_data(x: Any, method: str) -> Data:
    data = as_data(x)
    require_real(data, method)
    return data


def as_ratings(x: Any, method: str) -> Data:
    """For the methods that are mostly given ratings, where an absent entry is not a zero."""
    refuse_ambiguous(x, "x", method)
    return as_real_data(x, method)


def as_complete_data(x: Any, method: str, advice: str = "") -> CompleteData:
    data = as_data(x)
    if not isinstance(data, CompleteData):
        raise ValueError(
            f"{method} needs every entry, but x has unknown (NaN or masked) ones. {advice}".strip()
        )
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
    if isinstance(x, SparseTensor):
        values, squares, scale = _rescaled(x.values)
        return SparseData(x.indices, values, x.shape, squares, scale)
    if len(x.values) >= _LISTED_SHARE * math.prod(x.shape):
        return _from_array(x.to_dense())
    return _observed(x.indices, x.values, x.shape)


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
        return _observed(cells_where(known), x[known], x.shape)
    _, squares, scale = _rescaled(np.where(unknown, 0, x))
    if x.dtype.kind == "c":
        # Kernels see a complex number as two reals, and skip only those that are NaN.
        x = np.where(unknown, complex(np.nan, np.nan), x)
    return DataWithHoles(x if scale == 1 else divide(x, scale), unknown, squares, scale)


def _observed(indices: Array, values: Array, shape: Shape) -> Data:
    if not len(values):
        raise ValueError("x has no known entries: all of them are NaN, masked or absent.")
    values, squares, scale = _rescaled(values)
    return ObservedData(indices, values, shape, squares, scale)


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
