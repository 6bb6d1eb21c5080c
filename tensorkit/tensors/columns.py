"""One column of a frame, as labels or as numbers. narwhals speaks to each library for us."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tensorkit._extras import is_instance, require
from tensorkit._types import Array
from tensorkit.tensors.labels import as_label_array

type Coded = tuple[Array, Array]
"""A column's distinct labels in order, and each row's position among them."""


def narwhals() -> Any:
    return require("narwhals.stable.v2", "tables")


def factorize(column: Any) -> Coded:
    nw = narwhals()
    _refuse_nulls(column)
    if column.implementation.is_pyarrow() and not nw.is_ordered_categorical(column):
        return coded(column.to_native(), column.name)
    return _factorized(column)


def coded(column: Any, name: str, read: Callable[[list[str]], Array] | None = None) -> Coded:
    """Of an Arrow column. `read` gives the labels that its distinct texts stand for."""
    encoded = column.dictionary_encode().combine_chunks()
    words = as_series(encoded.dictionary).alias(name)
    if encoded.null_count or words.dtype.is_float():
        _refuse_nulls(as_series(column).alias(name))
    codes = encoded.indices
    used = np.ones(len(words), bool)
    if column.type == encoded.type:  # A dictionary that came with the column may have spare words.
        used[:] = False
        used[codes.to_numpy()] = True
        words = words[np.flatnonzero(used)]
    if read:
        distinct, places = np.unique(read(words.to_list()), return_inverse=True)
    else:
        distinct, places = _factorized(words)
    # Unlike NumPy, Arrow looks up by 32-bit codes without first copying them.
    by_code = places.astype(np.int32)[np.cumsum(used) - 1]
    return distinct, require("pyarrow", "files").array(by_code).take(codes).to_numpy()


def as_series(column: Any) -> Any:
    if is_instance(column, "pyarrow", "Array"):
        column = require("pyarrow", "files").chunked_array([column])
    if str(getattr(column, "type", "")) == "string_view":  # Arrow cannot sort these.
        column = column.cast("large_string")
    return narwhals().from_native(column, series_only=True)


def _refuse_nulls(column: Any) -> None:
    nulls = column.is_null() | column.is_nan() if column.dtype.is_float() else column.is_null()
    if nulls.any():
        row = nulls.fill_null(True).arg_true()[0]
        raise ValueError(
            f"Column {column.name!r} has a null label in row {row}. Drop such rows, or label them."
        )


def _factorized(column: Any) -> Coded:
    nw = narwhals()
    if column.dtype == nw.String and not _holds_objects(column):
        distinct = column.unique().sort().to_list()
        codes = column.replace_strict(distinct, range(len(distinct)), return_dtype=nw.Int32)
        return np.array(distinct, object), codes.to_numpy()
    raw = _as_numpy(column)
    labels = as_label_array(raw, column.name)
    if labels.dtype != object and not nw.is_ordered_categorical(column):
        return _numbered(labels)
    keys = labels.tolist()
    present = set(keys)
    if nw.is_ordered_categorical(column):
        categories = as_label_array(column.cat.get_categories().to_numpy(), column.name)
        ordered = [key for key in categories.astype(labels.dtype).tolist() if key in present]
    else:
        ordered = _by_value(dict(zip(keys, raw.tolist(), strict=True)))
    lookup = {key: position for position, key in enumerate(ordered)}
    return np.array(ordered, labels.dtype), np.fromiter(map(lookup.__getitem__, keys), np.int32)


def _numbered(labels: Array) -> Coded:
    """As `numpy.unique` with the inverse, for which it would sort the rows' positions too."""
    distinct = np.unique(labels)
    is_integer = labels.dtype in (np.int32, np.int64)
    if not (is_integer and len(labels)) or int(distinct[-1]) - int(distinct[0]) > len(labels):
        return distinct, distinct.searchsorted(labels)
    places = np.empty(distinct[-1] - distinct[0] + 1, np.int32)
    places[distinct - distinct[0]] = np.arange(len(distinct))
    return distinct, places.take(labels - distinct[0])


def _as_numpy(column: Any) -> Array:
    nw = narwhals()
    if column.dtype in (nw.Int128, nw.UInt128):  # NumPy has no such integers.
        return np.array(column.to_list(), object)
    return column.to_numpy()


def _by_value(originals: Mapping[str, Any]) -> list[str]:
    """Labels that go by their text, in the order of the objects if those have one."""
    try:
        return sorted(originals, key=originals.__getitem__)
    except TypeError:
        return sorted(originals)


def _holds_objects(column: Any) -> bool:
    """narwhals calls a pandas column of objects text after a look at its first rows only."""
    return column.implementation.is_pandas() and column.to_native().dtype == object


def numbers(column: Any) -> Array:
    nw = narwhals()
    if not (column.dtype.is_numeric() or column.dtype == nw.Boolean):
        raise TypeError(
            f"Column {column.name!r} must hold numbers, but holds {column.dtype}. Cast it to float."
        )
    if column.dtype.is_integer() and not column.null_count():
        return _as_numpy(column).astype(float)  # Arrow's cast refuses to round.
    return (column if column.dtype == nw.Float32 else column.cast(nw.Float64)).to_numpy()
