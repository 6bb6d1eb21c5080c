"""Lists of nonzeros, as `sptensor` and `sptenmat` keep them.

Subscripts are 64-bit and column-major, so that each mode's are one contiguous vector.
"""

from typing import Any

import numpy as np

from tensorkit._checks import as_array, as_choice, as_indices, as_numbers
from tensorkit._entries.lookup import sort_keys
from tensorkit._entries.sorting import run_starts
from tensorkit._types import Array, Shape

_BY_NAME = {
    "sum": np.sum,
    "max": np.max,
    "min": np.min,
    "prod": np.prod,
    "mean": np.mean,
    "len": len,
}
_UFUNCS: dict[Any, np.ufunc] = {
    np.sum: np.add,
    **dict.fromkeys([max, np.max, np.amax], np.maximum),
    **dict.fromkeys([min, np.min, np.amin], np.minimum),
    np.prod: np.multiply,
}
_MOST_SHOWN = 50


def reducer_of(reducer: Any) -> Any:
    """A function of a vector, given as one or by name."""
    if callable(reducer):
        return np.sum if reducer is sum else reducer
    return _BY_NAME[as_choice(reducer, "The reducer", _BY_NAME)]


def last(values: Array) -> Any:
    """The reducer of an assignment."""
    return values[-1]


def checked(subs: Any, vals: Any, shape: Shape | None) -> tuple[Array, Array, Shape]:
    """With no shape, the least that holds the subscripts."""
    subs, vals = as_numbers(subs, "subs"), as_array(vals, "vals")
    if shape is None:
        if subs.ndim != 2 or not subs.size or not np.isfinite(subs).all():
            raise ValueError("subs must be a matrix of subscripts, or else a shape must be given.")
        shape = tuple(max(int(column.max()) + 1, 1) for column in subs.T)
    if subs.ndim == 1 and subs.size and len(shape) in (1, subs.size):
        subs = subs.reshape(-1, len(shape))
    subs = np.asfortranarray(subs if subs.size else np.empty((0, len(shape))))
    subs = as_indices(subs, shape).astype(np.int64, copy=False)
    if vals.size != 1 and (vals.size != len(subs) or vals.size not in vals.shape):
        raise ValueError(f"vals has shape {vals.shape}, but subs has {len(subs)} rows.")
    return subs, np.broadcast_to(vals.reshape(-1), len(subs)), shape


def taken(subs: Array, rows: Array) -> Array:
    return subs.T.take(rows, axis=1).T


def stacked(*parts: Array) -> Array:
    return np.concatenate([part.T for part in parts], axis=1).T


def without_zeros(subs: Array, vals: Array, is_ours: bool = True) -> tuple[Array, Array]:
    """`subs` is copied unless it `is_ours`."""
    vals = vals * 1.0 if vals.dtype == np.bool_ else vals
    if np.count_nonzero(stored := vals != 0) == len(vals):
        return subs if is_ours else subs.copy("F"), vals
    rows = np.flatnonzero(stored)
    return taken(subs, rows), vals[rows]


def aggregated(subs: Array, vals: Array, shape: Shape, reducer: Any = "sum") -> tuple[Array, Array]:
    """New arrays in dictionary order, with each cell's values reduced to one."""
    function = reducer_of(reducer)
    if not len(vals):
        return subs.copy("F"), vals.copy()
    order, keys = sorted_order(sort_keys(subs, shape))
    starts, vals = run_starts(keys[:, None])[:-1], vals[order]
    if function is last:
        vals = vals[np.append(starts[1:], len(vals)) - 1]
    elif function not in _UFUNCS:
        vals = as_array(
            [function(run) for run in np.split(vals, starts[1:])], "What the reducer gives"
        )
    elif len(starts) < len(vals):
        vals = _UFUNCS[function].reduceat(vals, starts)
    return without_zeros(
        taken(subs, order if len(starts) == len(order) else order[starts]), vals.reshape(-1)
    )


def sorted_order(keys: Array) -> tuple[Array, Array]:
    """The stable order of keys, and the sorted keys."""
    bits = len(keys).bit_length()
    if keys.dtype.kind != "i" or int(keys.max(initial=0)).bit_length() + bits > 63:
        return (order := keys.argsort(kind="stable")), keys[order]
    # Sorting numbers is vectorised, and several times as fast as sorting their positions.
    tagged = keys << bits
    tagged |= np.arange(len(keys))
    tagged.sort()
    return tagged & ((1 << bits) - 1), tagged >> bits


def entries_text(subs: Array, vals: Array, what: str = "nonzeros") -> str:
    pairs = zip(subs[:_MOST_SHOWN].tolist(), vals[:_MOST_SHOWN, 0].tolist(), strict=True)
    lines = [f"\n  {at} = {value:.6g}" for at, value in pairs]
    return f" with {len(vals)} {what}" + "".join(lines) + "\n  ..." * (len(vals) > _MOST_SHOWN)
