"""Between data frames and tensors. narwhals speaks to pandas, Polars and Arrow for us."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from tensorkit._checks import as_choice
from tensorkit._extras import is_instance, require
from tensorkit._types import Array
from tensorkit.tensors.entries import Duplicates, ObservedTensor, SparseTensor
from tensorkit.tensors.labels import Labels, as_label_array


def from_table(
    frame: Any,
    modes: Sequence[str],
    value: str | None = None,
    *,
    absent: Literal["zero", "missing"],
    duplicates: Duplicates | None = None,
) -> SparseTensor | ObservedTensor:
    """Turn a table with one row for each entry into a labelled tensor.

    Parameters
    ----------
    frame : pandas or Polars DataFrame, or Arrow Table
    modes : sequence of str
        The columns that become modes. Each one's labels are its distinct values, sorted.
    value : str, optional
        The column of numbers. Left out, rows are counted.
    absent : "zero" or "missing"
        What a combination with no row means. "zero" gives a `SparseTensor`, as for counts;
        "missing" gives an `ObservedTensor`, as for ratings.
    duplicates : "mean", "sum" or "last", optional
        How to combine rows with the same labels. With ``absent="zero"`` they add up.

    Examples
    --------
    >>> import pandas as pd, tensorkit as tk
    >>> visits = pd.DataFrame({"who": ["bo", "al", "bo"], "day": [6, 7, 6]})
    >>> x = tk.from_table(visits, ["who", "day"], absent="zero")
    >>> x.labels["who"].tolist(), x.to_dense().tolist()
    (['al', 'bo'], [[0.0, 1.0], [2.0, 0.0]])
    """
    as_choice(absent, "absent", ("zero", "missing"))
    if absent == "zero" and duplicates not in (None, "sum"):
        raise ValueError(
            f"duplicates={duplicates!r} needs absent='missing'; with 'zero' they add up."
        )
    if isinstance(modes, str) or not len(modes):
        raise TypeError(f"modes must be a list of column names, but is {modes!r}.")
    modes, value = [str(name) for name in modes], None if value is None else str(value)
    table = _as_table(frame, modes if value is None else [*modes, value])
    if not len(table):
        raise ValueError("frame has no rows.")
    distinct, codes = zip(*(_factorize(table.get_column(name)) for name in modes), strict=True)
    labels = Labels(modes, distinct, _library(table))
    indices = np.stack(codes, axis=1, dtype=np.int32)
    values = np.ones(len(table)) if value is None else _numbers(table.get_column(value), absent)
    if absent == "zero":
        return SparseTensor(indices, values, labels.shape, labels=labels)
    how = duplicates or ("sum" if value is None else None)
    return ObservedTensor(indices, values, labels.shape, how, labels=labels)


def is_table(value: Any) -> bool:
    kinds = ("pandas", "DataFrame"), ("polars", "DataFrame"), ("pyarrow", "Table")
    return any(is_instance(value, *kind) for kind in kinds)


def positions_in(frame: Any, labels: Labels) -> Array:
    """The (n, ndim) positions of a frame's rows. Columns are matched by name."""
    table = _as_table(frame, labels.names)
    positions = np.empty((len(table), len(labels.names)), np.int64)
    for mode, name in enumerate(labels.names if len(table) else ()):
        distinct, codes = _factorize(table.get_column(name))
        positions[:, mode] = labels.positions(mode, distinct)[codes]
    return positions


def labelled_frame(labels: Labels, mode: int, columns: Mapping[str, Array]) -> Any:
    """A frame with a row for each label of a mode. In pandas the labels are its index."""
    nw, name, values = _narwhals(), labels.names[mode], labels.values[mode]
    if name in columns:
        raise ValueError(f"Mode {name!r} has the name of one of the frame's columns. Rename it.")
    first = values.tolist() if values.dtype == object else values
    frame = nw.from_dict({name: first, **columns}, backend=labels.library)
    return nw.maybe_set_index(frame, name).to_native()


def _narwhals() -> Any:
    return require("narwhals.stable.v2", "tables")


def _as_table(frame: Any, names: Sequence[str]) -> Any:
    """The named columns alone. Names are matched as text."""
    if not is_table(frame):
        raise TypeError(
            f"frame must be a pandas or Polars DataFrame or an Arrow Table, not a "
            f"{type(frame).__name__}. If it is lazy, call its collect()."
        )
    originals = list(
        frame.column_names if is_instance(frame, "pyarrow", "Table") else frame.columns
    )
    present = [str(name) for name in originals]
    for name in names:
        if (count := present.count(name)) != 1:
            problem = "more than one" if count else "no"
            raise ValueError(f"The frame has {problem} column {name!r}. It has {present}.")
    nw = _narwhals()
    columns = {name: _as_series(frame[originals[present.index(name)]]) for name in names}
    return nw.from_dict(columns)


def _as_series(column: Any) -> Any:
    if str(getattr(column, "type", "")) == "string_view":  # Arrow cannot sort these.
        column = column.cast("large_string")
    return _narwhals().from_native(column, series_only=True)


def _library(table: Any) -> str:
    return table.implementation.to_native_namespace().__name__


def _factorize(column: Any) -> tuple[Array, Array]:
    """A column's distinct labels in order, and each row's position among them."""
    nw = _narwhals()
    nulls = column.is_null() | column.is_nan() if column.dtype.is_float() else column.is_null()
    if nulls.any():
        row = nulls.fill_null(True).arg_true()[0]
        raise ValueError(
            f"Column {column.name!r} has a null label in row {row}. Drop such rows, or label them."
        )
    if column.dtype == nw.String and not _holds_objects(column):
        distinct = column.unique().sort().to_list()
        codes = column.replace_strict(distinct, range(len(distinct)), return_dtype=nw.Int32)
        return np.array(distinct, object), codes.to_numpy()
    raw = _as_numpy(column)
    labels = as_label_array(raw, column.name)
    if labels.dtype != object and not nw.is_ordered_categorical(column):
        return np.unique(labels, return_inverse=True)
    keys = labels.tolist()
    present = set(keys)
    if nw.is_ordered_categorical(column):
        categories = as_label_array(column.cat.get_categories().to_numpy(), column.name)
        ordered = [key for key in categories.astype(labels.dtype).tolist() if key in present]
    else:
        ordered = _by_value(dict(zip(keys, raw.tolist(), strict=True)))
    lookup = {key: position for position, key in enumerate(ordered)}
    return np.array(ordered, labels.dtype), np.fromiter(map(lookup.__getitem__, keys), np.int32)


def _as_numpy(column: Any) -> Array:
    nw = _narwhals()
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


def _numbers(column: Any, absent: str) -> Array:
    nw = _narwhals()
    if not (column.dtype.is_numeric() or column.dtype == nw.Boolean):
        raise TypeError(
            f"Column {column.name!r} must hold numbers, but holds {column.dtype}. Cast it to float."
        )
    if column.dtype.is_integer() and not column.null_count():
        values = _as_numpy(column).astype(float)  # Arrow's cast refuses to round.
    else:
        values = (column if column.dtype == nw.Float32 else column.cast(nw.Float64)).to_numpy()
    if absent == "zero" and (unknown := np.isnan(values)).any():
        raise ValueError(
            f"Column {column.name!r} has no value in row {unknown.argmax()}. Drop or fill such "
            "rows, or pass absent='missing' if what is not listed is unknown."
        )
    return values
