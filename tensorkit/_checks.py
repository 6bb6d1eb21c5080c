"""Checks on users' arguments. Everything behind them trusts its input."""

import math
import random
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from tensorkit._devices import to_host
from tensorkit._types import Array, DType, RngLike, Shape

WORKING_DTYPES = frozenset(map(np.dtype, ("float32", "float64", "complex64", "complex128")))


def unwrapped(value: Any) -> Any:
    """The array, tensor or model that an object of `tensorkit.matlab` stands for."""
    return value.__tensorkit__() if hasattr(type(value), "__tensorkit__") else value


def as_array(value: Any, name: str) -> Array:
    """A plain array of numbers in a working dtype, copied only if it has to be converted.

    Masked entries become NaN.
    """
    if type(value) is np.ndarray and value.dtype in WORKING_DTYPES and value.flags.aligned:
        return value
    array = as_numbers(value, name)
    array = np.require(array, working_dtype(array.dtype), "A")
    hidden = _mask_of(value, array.shape)
    return np.where(hidden, np.nan, array) if np.any(hidden) else array


def _mask_of(value: Any, shape: Shape) -> Any:
    """What masked arrays hide, also where they are the slices in nested lists."""
    if isinstance(value, list | tuple) and len(shape) > 1:
        masks = [_mask_of(item, shape[1:]) for item in value]
        if any(mask is not False for mask in masks):
            return np.array([np.broadcast_to(mask, shape[1:]) for mask in masks])
    return np.ma.getmaskarray(value) if isinstance(value, np.ma.MaskedArray) else False


def as_numbers(value: Any, name: str) -> Array:
    """An array of any numeric dtype."""
    try:
        array = value if type(value) is np.ndarray else to_host(value)
    except ValueError as error:
        raise ValueError(
            f"{name} is ragged: its rows differ in length. Pad them, with NaN for unknown entries."
        ) from error
    if array.dtype.kind not in "biufc":
        raise TypeError(
            f"{name} must be an array of numbers, but is a {type(value).__name__} with dtype "
            f"{array.dtype}. Convert it to floats, with NaN for unknown entries."
        )
    return array


def working_dtype(dtype: DType) -> DType:
    if dtype.kind == "c":
        return np.dtype(np.complex64 if dtype.itemsize == 8 else np.complex128)
    return np.dtype(np.float32 if dtype.kind == "f" and dtype.itemsize <= 4 else np.float64)


def in_common_dtype(arrays: list[Array]) -> list[Array]:
    dtype = arrays[0].dtype
    for array in arrays:
        if array.dtype is not dtype:
            dtype = np.result_type(*arrays)
            return [array.astype(dtype, copy=False) for array in arrays]
    return arrays


def as_integer(value: Any, name: str, least: float = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise TypeError(f"{name} must be an integer, but is {value!r}.")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, but is {value}.")
    return int(value)


def as_nonnegative(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, but is {value!r}.")
    if not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} must be finite and not negative, but is {value}.")
    return float(value)


def as_choice(value: Any, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def as_seed(rng: RngLike) -> int:
    """An integer that stands for `rng`, so that every run can be repeated from its options."""
    if rng is None:
        return random.SystemRandom().getrandbits(63)
    if isinstance(rng, Integral):
        return as_integer(rng, "rng", 0)
    try:
        return int(np.random.default_rng(rng).integers(2**63))
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"rng must be an integer, a NumPy Generator or None, not {rng!r}."
        ) from error


def as_mode(mode: Any, shape: Shape) -> int:
    """A mode counted from 0; negative ones count from the end."""
    if type(mode) is not int:
        mode = as_integer(mode, "mode", -math.inf)
    order = len(shape)
    if not -order <= mode < order:
        raise ValueError(
            f"mode={mode} is out of range for shape {shape}, whose modes are 0 to {order - 1}."
        )
    return mode % order


def as_shape(shape: Any) -> Shape:
    if not isinstance(shape, Iterable):
        raise TypeError(f"shape must be a sequence of sizes, but is {shape!r}.")
    return tuple(
        size if type(size) is int and size >= 0 else as_integer(size, "each size in shape", 0)
        for size in shape
    )


def as_ranks(ranks: Any, shape: Shape) -> Shape:
    """One Tucker rank for each mode. A single integer stands for all of them."""
    if not isinstance(ranks, Iterable):
        ranks = [ranks] * len(shape)
    ranks = tuple(ranks)
    if len(ranks) != len(shape):
        raise ValueError(
            f"ranks={ranks} has {len(ranks)} entries, but x of shape {shape} has {len(shape)} "
            "modes. Give one rank for each mode."
        )
    return tuple(as_rank_in_mode(r, f"ranks[{mode}]", shape, mode) for mode, r in enumerate(ranks))


def as_rank_in_mode(rank: Any, name: str, shape: Shape, mode: int) -> int:
    if as_integer(rank, name) > (size := shape[mode]):
        raise ValueError(
            f"{name}={rank} is above the size of mode {mode}, which is {size}. Use at most {size}."
        )
    return int(rank)


def as_indices(indices: Any, shape: Shape) -> Array:
    """Integer positions of shape (n, ndim), all inside `shape`. Nothing counts from the end."""
    array = as_numbers(indices, "indices")
    if array.shape == (0,):
        array = array.reshape(0, len(shape))
    if array.ndim != 2 or array.shape[1] != len(shape):
        raise ValueError(
            f"indices must have shape (n_entries, {len(shape)}), one row for each entry of a "
            f"tensor of shape {shape}, but has shape {array.shape}."
        )
    if array.dtype.kind in "bc":
        raise TypeError(f"indices must be integers, but has dtype {array.dtype}.")
    for mode, size in enumerate(shape):
        column = array[:, mode]
        whole = array.dtype.kind != "f" or np.array_equal(column, np.floor(column))
        if len(column) and not (whole and column.min() >= 0 and column.max() < size):
            good = (column >= 0) & (column < size) & (column == np.floor(column))
            entry = int(np.argmin(good))
            raise ValueError(
                f"indices[{entry}] has {column[entry]} in mode {mode}, where positions are whole "
                f"numbers from 0 to {size - 1}."
            )
    return array.astype(np.int64) if array.dtype.kind == "f" else array


def require_matrix(shape: Shape, method: str, alternative: str) -> None:
    if len(shape) != 2:
        raise ValueError(f"{method} takes a matrix, but x has shape {shape}. Use {alternative}.")


def as_matrix_rank(rank: Any, shape: Shape, method: str, alternative: str) -> int:
    require_matrix(shape, method, alternative)
    return as_rank_in_mode(rank, "rank", shape, shape.index(min(shape)))


def as_positive(value: Any, name: str) -> float:
    if not as_nonnegative(value, name):
        raise ValueError(f"{name} must be positive, but is 0.")
    return float(value)
