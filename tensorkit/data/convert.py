"""The boundary: whatever a user passes as `x` is checked and converted here, once."""

from typing import Any

import numpy as np

from tensorkit._arrays.layout import compact
from tensorkit._arrays.norms import divide, is_safe, squared_norm, unit_scale
from tensorkit._checks import as_array
from tensorkit._types import Array, Shape
from tensorkit.data.dense import DenseData
from tensorkit.data.protocol import Data


def as_data(x: Any) -> Data:
    values = as_array(x, "x")
    _check_shape(values.shape)
    values = compact(values)
    # One pass settles the usual case: a sum in the safe range has no NaN or infinity in it.
    squares = squared_norm(values)
    if is_safe(squares, values.dtype):
        return DenseData(values, squares)
    _refuse_infinity(values)
    unknown = np.isnan(values)
    n_unknown = int(np.count_nonzero(unknown))
    if n_unknown == values.size:
        raise ValueError("x has no known entries: all of them are NaN or masked.")
    scale, squares = 1.0, squared_norm(values[~unknown]) if n_unknown else squares
    if not is_safe(squares, values.dtype):
        scale = unit_scale(values)
        values = divide(values, scale)
        squares = squared_norm(values[~unknown] if n_unknown else values)
    return DenseData(values, squares, scale, n_unknown)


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
