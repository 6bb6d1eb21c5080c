"""Products of tensors, matrices and vectors."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from tensorkit._arrays import device, products
from tensorkit._arrays.mttkrp import single_mttkrp
from tensorkit._checks import as_array, as_mode, in_common_dtype, unwrapped
from tensorkit._devices import conjugate
from tensorkit._entries import products as entry_products
from tensorkit._types import Array, Shape
from tensorkit.models import Model
from tensorkit.ops import elsewhere, sparse
from tensorkit.ops.sparse import as_operand
from tensorkit.tensors import SparseTensor


def mode_product(x: Any, matrix: Any, mode: int, transpose: bool = False) -> Any:
    """Multiply every fibre of one mode by a matrix: Y(n) = matrix @ X(n).

    Parameters
    ----------
    x : array or SparseTensor
    matrix : array of shape (rows, x.shape[mode]), or a vector, which removes the mode
    mode : int
    transpose : bool
        Multiply by the conjugate transpose of `matrix` instead.

    Examples
    --------
    >>> import numpy as np, tensorkit as tk
    >>> x = np.ones((2, 3, 4))
    >>> tk.mode_product(x, np.ones((5, 3)), 1).shape, tk.mode_product(x, np.ones(3), 1).shape
    ((2, 5, 4), (2, 4))
    """
    if elsewhere.stays(x):
        return multi_mode_product(x, [matrix], [mode], transpose)
    x, matrix = as_operand(x, "x"), as_array(matrix, "matrix")
    mode = as_mode(mode, x.shape)
    right = _as_right_operand(matrix, "matrix", x.shape, mode, transpose)
    if isinstance(x, SparseTensor):
        return sparse.mode_products(x, {mode: right}, (mode,) * (matrix.ndim == 1))
    x, right = in_common_dtype([x, right])
    product = products.contract_mode(x, right, mode)
    return product if matrix.ndim == 2 else product.squeeze(mode)[()]


def multi_mode_product(
    x: Any, matrices: Iterable[Any], modes: Iterable[int] | None = None, transpose: bool = False
) -> Any:
    """Several mode products at once, in the order that takes the least arithmetic.

    Parameters
    ----------
    x : array or SparseTensor
    matrices : matrices or vectors, as for `mode_product`
    modes : distinct modes, optional
        One for each matrix, numbered as in x whatever vectors remove. Left out, all modes in turn.
    transpose : bool
        Multiply by the conjugate transposes instead.

    Examples
    --------
    >>> import numpy as np, tensorkit as tk
    >>> tk.multi_mode_product(np.ones((2, 3, 4)), [np.ones(4), np.ones(2)], modes=[2, 0])
    array([8., 8., 8.])
    """
    if stays := elsewhere.stays(x):
        x, *matrices = elsewhere.gathered([x, *matrices])
    else:
        x, matrices = as_operand(x, "x"), [as_array(each, "each of matrices") for each in matrices]
    modes = range(x.ndim) if modes is None else [as_mode(mode, x.shape) for mode in modes]
    if len(matrices) != len(modes):
        raise ValueError(
            f"There are {len(matrices)} matrices for {len(modes)} modes of shape {x.shape}. "
            "Pass one matrix for each mode, or name the modes with modes=."
        )
    if len(set(modes)) < len(modes):
        raise ValueError(f"modes={modes} names a mode twice. Multiply its matrices together first.")
    rights = [
        _as_right_operand(matrix, "a matrix", x.shape, mode, transpose)
        for matrix, mode in zip(matrices, modes, strict=True)
    ]
    removed = tuple(mode for mode, matrix in zip(modes, matrices, strict=True) if matrix.ndim == 1)
    if stays:
        return elsewhere.mode_products(x, dict(zip(modes, rights, strict=True)), removed)
    if isinstance(x, SparseTensor):
        return sparse.mode_products(x, dict(zip(modes, rights, strict=True)), removed)
    x, *rights = in_common_dtype([x, *rights])
    product = products.contract_modes(x, dict(zip(modes, rights, strict=True)))
    return product.squeeze(removed)[()] if removed else product


def _as_right_operand(matrix: Array, name: str, shape: Shape, mode: int, transpose: bool) -> Array:
    """The matrix with one row for each index of the mode."""
    right = conjugate(matrix) if transpose else matrix.T if matrix.ndim == 2 else matrix
    if not 1 <= right.ndim <= 2 or right.shape[0] != shape[mode]:
        raise ValueError(
            f"Mode {mode} of x, of shape {shape}, needs a vector of length {shape[mode]} or a "
            f"matrix with that many {'rows' if transpose else 'columns'}, but {name} has shape "
            f"{matrix.shape}."
        )
    return right if right.ndim == 2 else right[:, None]


def outer(*arrays: Any) -> Any:
    """The outer product, whose shape is that of all the arrays laid end to end.

    Examples
    --------
    >>> import tensorkit as tk
    >>> tk.outer([1, 2], [1, 10, 100])
    array([[  1.,  10., 100.],
           [  2.,  20., 200.]])
    """
    if not arrays:
        raise TypeError("outer needs at least one array.")
    if any(map(elsewhere.stays, arrays)):
        return elsewhere.outer(elsewhere.gathered(arrays))
    operands: list[Any] = [as_operand(array, "each argument") for array in arrays]
    if SparseTensor in map(type, operands):
        return sparse.outer(operands)
    return products.outer(operands) if len(operands) > 1 else operands[0].copy()


def khatri_rao(*matrices: Any) -> Any:
    """The column-wise Kronecker product. The rows of the first matrix vary slowest.

    Examples
    --------
    >>> import tensorkit as tk
    >>> tk.khatri_rao([[1, 2], [3, 4]], [[1, 1], [10, 10]])
    array([[ 1.,  2.],
           [10., 20.],
           [ 3.,  4.],
           [30., 40.]])
    """
    stays = any(map(elsewhere.stays, matrices))
    arrays: list[Any] = (
        elsewhere.gathered(matrices) if stays else [as_operand(m, "each matrix") for m in matrices]
    )
    for array in arrays or [np.empty(0)]:
        if array.ndim != 2 or array.shape[1] != arrays[0].shape[1]:
            raise ValueError(
                "khatri_rao takes matrices with equally many columns as separate arguments, but "
                f"the shapes are {[array.shape for array in arrays]}."
            )
    if stays:
        return device.khatri_rao([arrays[0] * 1, *arrays[1:]])
    if SparseTensor in map(type, arrays):
        return sparse.khatri_rao(arrays)
    return products.khatri_rao(arrays) if len(arrays) > 1 else arrays[0].copy()


def mttkrp(x: Any, factors: Sequence[Any], mode: int) -> Array:
    """``unfold(x, mode)`` times the Khatri-Rao product of the other factors, forming neither.

    Parameters
    ----------
    x : array, SparseTensor, CPModel or TuckerModel
    factors : one matrix of shape (size, rank) for each mode
        ``factors[mode]`` is not used, and may be None.
    mode : int

    Returns
    -------
    array of shape (x.shape[mode], rank)

    Examples
    --------
    >>> import numpy as np, tensorkit as tk
    >>> tk.mttkrp(np.ones((2, 3, 4)), [None, np.ones((3, 1)), np.ones((4, 1))], 0)
    array([[12.],
           [12.]])
    """
    if elsewhere.stays(x):
        mode = as_mode(mode, x.shape)
        x, *used = elsewhere.gathered(
            [x, *other_factors(factors, x.shape, mode, elsewhere.as_operand)]
        )
        return elsewhere.mttkrp(x, {m + (m >= mode): each for m, each in enumerate(used)}, mode)
    x = x.astype(x.dtype) if isinstance(x := unwrapped(x), Model) else as_operand(x, "x")
    mode = as_mode(mode, x.shape)
    used = other_factors(factors, x.shape, mode)
    if isinstance(x, SparseTensor):
        return entry_products.unsorted_mttkrp(x.indices, x.values, x.shape, used, mode)
    if isinstance(x, Model):
        return x.mttkrp([*used[:mode], used[0], *used[mode:]], mode)
    x, *used = in_common_dtype([x, *used])
    return single_mttkrp(x, [*used[:mode], used[0], *used[mode:]], mode)


def other_factors(
    factors: Sequence[Any], shape: Shape, mode: int, convert: Callable[[Any, str], Any] = as_array
) -> list[Array]:
    """The factors of all modes but one, checked."""
    if len(factors) != len(shape) or len(shape) < 2:
        raise ValueError(
            f"mttkrp needs two or more modes and a factor for each, but x has shape {shape} and "
            f"there are {len(factors)} factors."
        )
    others = [other for other in range(len(shape)) if other != mode]
    used = [convert(factors[other], "each factor") for other in others]
    for other, factor in zip(others, used, strict=True):
        if factor.ndim != 2 or factor.shape != (shape[other], used[0].shape[1]):
            raise ValueError(
                f"factors[{other}] has shape {factor.shape}, but for x of shape {shape} it needs "
                f"{shape[other]} rows, and as many columns as the other factors."
            )
    return used
