"""From a tensor to a matrix and back."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, Literal

import numpy as np

from tensorkit._arrays import device
from tensorkit._arrays.layout import as_matrix, inverse
from tensorkit._checks import as_choice, as_mode, as_shape
from tensorkit._devices import namespace
from tensorkit._types import Shape
from tensorkit.ops import elsewhere, sparse
from tensorkit.ops.sparse import as_operand
from tensorkit.tensors import SparseTensor


def unfold(x: Any, mode: int, order: Literal["F", "C"] = "F") -> Any:
    """The matrix whose columns are the fibres of one mode. It is a view of x where one exists.

    Parameters
    ----------
    x : array or SparseTensor
        A sparse one gives a SciPy sparse array.
    mode : int
        The mode that indexes the rows.
    order : "F" or "C"
        In "F", the first of the other modes varies fastest along the columns, as in Kolda and
        Bader (2009) and MATLAB. In "C" the last does, as in TensorLy.

    Examples
    --------
    >>> import numpy as np, tensorkit as tk
    >>> x = np.arange(1, 25).reshape((3, 4, 2), order="F")
    >>> tk.unfold(x, 1)[0]
    array([ 1.,  2.,  3., 13., 14., 15.])
    """
    x = _as_operand(x, "x")
    mode = as_mode(mode, x.shape)
    columns = _column_modes(x.ndim, mode, order)
    if isinstance(x, SparseTensor):
        return sparse.unfold(x, mode, columns)
    return (as_matrix if type(x) is np.ndarray else device.as_matrix)(x, (mode,), columns)


def fold(matrix: Any, mode: int, shape: Sequence[int], order: Literal["F", "C"] = "F") -> Any:
    """The tensor of `shape` whose unfolding along `mode` is `matrix`: a view of it.

    Examples
    --------
    >>> import numpy as np, tensorkit as tk
    >>> x = np.arange(24.0).reshape(2, 3, 4)
    >>> np.array_equal(tk.fold(tk.unfold(x, 2), 2, x.shape), x)
    True
    """
    matrix, shape = _as_operand(matrix, "matrix"), as_shape(shape)
    mode = as_mode(mode, shape)
    columns = _column_modes(len(shape), mode, order)
    sizes = [shape[other] for other in columns]
    if matrix.shape != (shape[mode], math.prod(sizes)):
        raise ValueError(
            f"matrix has shape {matrix.shape}, but mode {mode} of shape {shape} unfolds to "
            f"{(shape[mode], math.prod(sizes))}."
        )
    if isinstance(matrix, SparseTensor):
        return sparse.fold(matrix, mode, columns, shape)
    order_of_axes = inverse((mode, *columns))
    if type(matrix) is np.ndarray:
        return matrix.reshape(shape[mode], *sizes).transpose(order_of_axes)
    xp = namespace(matrix)
    return xp.permute_dims(xp.reshape(matrix, (shape[mode], *sizes)), tuple(order_of_axes))


def _as_operand(x: Any, name: str) -> Any:
    return elsewhere.gathered([x])[0] if elsewhere.stays(x) else as_operand(x, name)


@cache
def _column_modes(ndim: int, mode: int, order: str) -> Shape:
    """The other modes, slowest first."""
    others = tuple(other for other in range(ndim) if other != mode)
    return others[::-1] if as_choice(order, "order", ("F", "C")) == "F" else others
