"""What an index means: a list of cells, or a block with a choice of indices in each mode."""

import math
from typing import Any, NamedTuple

import numpy as np

import tensorkit.matlab as ttb
from tensorkit._checks import as_numbers
from tensorkit._types import Array, Shape


class Cells(NamedTuple):
    subs: Array
    shape: Shape
    """Of the tensor, once it has grown to hold them."""
    is_scalar: bool = False


class Block(NamedTuple):
    choices: list[int | range | Array]
    """An integer drops its mode."""
    shape: Shape

    @property
    def sizes(self) -> Shape:
        return tuple(len(choice) for choice in self.choices if not isinstance(choice, int))

    def for_array(self) -> tuple[Any, ...]:
        """The NumPy index of the block, with the dropped modes still there."""
        ranges = [range(c, c + 1) if isinstance(c, int) else c for c in self.choices]
        if sum(not isinstance(choice, range) for choice in ranges) > 1:
            return np.ix_(*ranges)
        return tuple(
            slice(c.start, None if c.stop < 0 and c else max(c.stop, 0), c.step)
            if isinstance(c, range)
            else c
            for c in ranges
        )


def parse(key: Any, shape: Shape, may_grow: bool = False) -> Cells | Block:
    if isinstance(key, tuple) or (len(shape) == 1 and isinstance(key, slice | int | np.integer)):
        return block(key if isinstance(key, tuple) else (key,), shape, may_grow)
    if isinstance(key, ttb.tensor | ttb.sptensor) or getattr(key, "dtype", None) == np.bool_:
        if key.shape != shape:
            raise IndexError(f"The mask has shape {key.shape}, but the tensor has shape {shape}.")
        return Cells(ttb.tensor(key).find()[0], shape)
    if isinstance(key, slice):
        return Cells(tt_ind2sub(shape, np.arange(*key.indices(math.prod(shape)))), shape)
    array = _integers(key)
    if array.ndim == 2 and (array.shape[1] > 1 or len(shape) < 2):
        sizes = _padded(shape, array.shape[1], may_grow)
        checked = [
            _within(column, size, mode, may_grow)
            for mode, (column, size) in enumerate(zip(array.T, sizes, strict=True))
        ]
        grown = (
            max(size, int(c.max(initial=-1)) + 1) for c, size in zip(checked, sizes, strict=True)
        )
        return Cells(np.transpose(checked), tuple(grown))
    if len(shape) == 1:
        return parse(array.reshape(-1, 1), shape, may_grow)
    return Cells(tt_ind2sub(shape, array), shape, not array.ndim)


def place_for(value: Any, key: Any, shape: Shape) -> Cells | Block:
    """Where an assignment goes. In a tensor with no modes yet, a colon takes the value's size."""
    if not shape and isinstance(key, tuple):
        kept = [at for at, item in enumerate(key) if isinstance(item, slice) or np.ndim(item)]
        if len(kept) == len(sizes := np.shape(value)):
            ends = dict(zip(kept, sizes, strict=True))
            key = tuple(
                slice(ends[at]) if isinstance(item, slice) and item == slice(None) else item
                for at, item in enumerate(key)
            )
    return parse(key, shape, may_grow=True)


def block(key: tuple[Any, ...], shape: Shape, may_grow: bool) -> Block:
    for at, item in enumerate(key):
        if item is ...:
            return block(
                (*key[:at], *[slice(None)] * (len(shape) + 1 - len(key)), *key[at + 1 :]),
                shape,
                may_grow,
            )
    choices: list[Any] = []
    sizes = _padded(shape, len(key), may_grow)
    for mode, (item, size) in enumerate(zip(key, sizes, strict=True)):
        if isinstance(item, slice):
            sizes[mode] = max(size, item.stop or 0) if may_grow else size
            choices.append(range(*item.indices(sizes[mode])))
        elif type(item) is int and 0 <= item < size:
            choices.append(item)
        else:
            is_mask = np.shape(item) == (size,) and np.asarray(item).dtype == bool
            chosen = _within(
                np.flatnonzero(item) if is_mask else _integers(item), size, mode, may_grow
            )
            sizes[mode] = max(size, int(chosen.max(initial=-1)) + 1)
            choices.append(chosen.ravel() if chosen.ndim else int(chosen))
    return Block(choices, tuple(sizes))


def _padded(shape: Shape, count: int, may_grow: bool) -> list[int]:
    if count != len(shape) and not (may_grow and count > len(shape)):
        raise IndexError(f"There are {count} subscripts, but the tensor has shape {shape}.")
    return [*shape, *[int(bool(shape))] * (count - len(shape))]


def _integers(key: Any) -> Array:
    array = np.asarray(key)
    is_whole = array.dtype.kind in "iu" or (array.dtype.kind == "f" and (array % 1 == 0).all())
    if not is_whole:
        raise IndexError(f"Subscripts must be whole numbers, but got {key!r}.")
    return array.astype(np.int64, copy=False)


def _within(chosen: Array, size: int, mode: int | None, may_grow: bool) -> Array:
    low, high = chosen.min(initial=0), chosen.max(initial=-1)
    if low < -size or (high >= size and not may_grow):
        where = "The linear index" if mode is None else f"In mode {mode}, the subscript"
        raise IndexError(f"{where} {low if low < -size else high} is outside the size {size}.")
    return np.where(chosen < 0, chosen + size, chosen) if low < 0 else chosen


def tt_sub2ind(shape: Any, subs: Any) -> Array:
    """Rows of subscripts as column-major linear indices."""
    shape = linearly_indexable(shape)
    rows = _integers(subs)
    if rows.size and rows.shape[-1:] != (len(shape),) and (len(shape) > 1 or rows.ndim > 1):
        raise ValueError(f"subs has shape {rows.shape}, but needs a column for each of {shape}.")
    rows = rows.reshape(-1, len(shape))
    if (outside := ((rows < 0) | (rows >= shape)).any(axis=1)).any():
        raise ValueError(f"The subscript {rows[outside][0].tolist()} is outside shape {shape}.")
    return linear_indices(rows, shape, list(range(len(shape))))


def tt_ind2sub(shape: Any, idx: Any) -> Array:
    """Column-major linear indices as rows of subscripts."""
    shape = linearly_indexable(shape)
    linear = _within(_integers(idx).ravel(), math.prod(shape), None, False)
    subs = np.empty((len(linear), len(shape)), np.int64, "F")
    spread(linear, shape, list(subs.T))
    return subs


def spread(linear: Array, shape: Shape, columns: list[Array]) -> None:
    """`tt_ind2sub` of checked indices, into a vector for each mode."""
    for size, column in zip(shape, columns[:-1], strict=False):
        rest = linear // max(size, 1)
        np.subtract(linear, np.multiply(rest, size, out=column), out=column)
        linear = rest
    for column in columns[-1:]:
        column[:] = linear


def linear_indices(subs: Array, shape: Shape, modes: list[int]) -> Array:
    """`tt_sub2ind` of some modes of checked subscripts."""
    linearly_indexable([shape[mode] for mode in modes])
    linear = subs[:, modes[-1]].copy() if modes else np.zeros(len(subs), np.int64)
    for mode in modes[-2::-1]:
        linear *= shape[mode]
        linear += subs[:, mode]
    return linear


def linearly_indexable(shape: Any) -> Shape:
    sizes = tuple(map(int, shape))
    if math.prod(sizes) >= 2**63:
        raise ValueError(f"Shape {sizes} has 2⁶³ cells or more, too many for linear indices.")
    return sizes


def cells(key: Any, shape: Shape) -> Array:
    """Checked rows of subscripts."""
    where = parse(np.reshape(key, (-1, len(shape))) if np.ndim(key) < 2 else np.asarray(key), shape)
    assert isinstance(where, Cells)
    return where.subs


def assigned_values(value: Any, where: Cells | Block) -> Array:
    """One number, or an array in the shape of the place. As in MATLAB, sizes of 1 do not count."""
    values = value.to_tensor().data if hasattr(value, "to_tensor") else as_numbers(value, "value")
    sizes = where.subs.shape[:1] if isinstance(where, Cells) else where.sizes
    if values.size == 1:
        return values.reshape(())
    if values.squeeze().shape != tuple(size for size in sizes if size != 1):
        raise ValueError(f"Values of shape {values.shape} cannot fill a place of shape {sizes}.")
    return values.reshape(sizes)


def holding_both(old: Array, new: Array) -> Any:
    """The dtype after an assignment: single precision stays, but nothing else is cut off."""
    if new.dtype.kind == "c":
        return np.promote_types(old.dtype, np.complex64)
    return float if old.dtype == np.bool_ and new.dtype != np.bool_ else old.dtype
