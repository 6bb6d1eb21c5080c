"""Between data frames and tensors."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from tensorkit._checks import as_choice
from tensorkit._extras import is_instance, require
from tensorkit._types import Array
from tensorkit.tensors.columns import Coded, as_series, factorize, narwhals, numbers
from tensorkit.tensors.entries import Duplicates, ObservedTensor, SparseTensor
from tensorkit.tensors.labels import Labels
from tensorkit.tensors.partitioned import PartitionedTensor


def from_table(
    frame: Any,
    modes: Sequence[str],
    value: str | None = None,
    *,
    absent: Literal["zero", "missing"],
    duplicates: Duplicates | None = None,
) -> Any:
    """Turn a table with one row for each entry into a labelled tensor.

    Parameters
    ----------
    frame : pandas or Polars DataFrame, or Arrow Table
        A Dask frame, or the path of a folder of Parquet files, gives a `PartitionedTensor`.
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
    modes, value = check_table_options(modes, value, absent, duplicates)
    if isinstance(frame, str | os.PathLike):
        frame = require("dask.dataframe", "dask").read_parquet(Path(frame).expanduser())
    if is_instance(frame, "dask.dataframe", "DataFrame"):
        return PartitionedTensor(frame, modes, value, absent, duplicates)
    table = _as_table(frame, modes if value is None else [*modes, value])
    if not len(table):
        raise ValueError("frame has no rows.")
    columns = {name: factorize(table.get_column(name)) for name in modes}
    values = None if value is None else numbers(table.get_column(value))
    return from_columns(columns, values, value, absent, duplicates, _library(table))


def check_table_options(
    modes: Any, value: Any, absent: Any, duplicates: Any
) -> tuple[list[str], str | None]:
    as_choice(absent, "absent", ("zero", "missing"))
    if absent == "zero" and duplicates not in (None, "sum"):
        raise ValueError(
            f"duplicates={duplicates!r} needs absent='missing'; with 'zero' they add up."
        )
    if isinstance(modes, str) or not len(modes):
        raise TypeError(f"modes must be a list of column names, but is {modes!r}.")
    if len(set(modes)) < len(modes):
        raise ValueError(f"The modes {modes} must all have different names.")
    return [str(name) for name in modes], None if value is None else str(value)


def from_columns(
    columns: Mapping[str, Coded],
    values: Array | None,
    value: str | None,
    absent: str | None,
    duplicates: Duplicates | None,
    library: str,
) -> SparseTensor | ObservedTensor:
    """`values` is the column named `value`. With none, rows are counted."""
    distinct, codes = zip(*columns.values(), strict=True)
    labels, indices = Labels([*columns], distinct, library), np.array(codes, np.int32).T
    if values is None:
        values, duplicates = np.ones(len(indices)), duplicates or "sum"
    if absent == "missing":
        return ObservedTensor(indices, values, labels.shape, duplicates, labels=labels)
    if (unknown := np.isnan(values)).any():
        raise ValueError(
            f"Column {value!r} has no value in row {unknown.argmax()}. Drop or fill such "
            "rows, or pass absent='missing' if what is not listed is unknown."
        )
    return SparseTensor(indices, values, labels.shape, labels=labels)


def is_table(value: Any) -> bool:
    kinds = ("pandas", "DataFrame"), ("polars", "DataFrame"), ("pyarrow", "Table")
    return any(is_instance(value, *kind) for kind in kinds)


def positions_in(frame: Any, labels: Labels) -> Array:
    """The (n, ndim) positions of a frame's rows. Columns are matched by name."""
    table = _as_table(frame, labels.names)
    positions = np.empty((len(table), len(labels.names)), np.int64)
    for mode, name in enumerate(labels.names if len(table) else ()):
        distinct, codes = factorize(table.get_column(name))
        positions[:, mode] = labels.positions(mode, distinct)[codes]
    return positions


def labelled_frame(labels: Labels, mode: int, columns: Mapping[str, Array]) -> Any:
    """A frame with a row for each label of a mode. In pandas the labels are its index."""
    nw, name, values = narwhals(), labels.names[mode], labels.values[mode]
    if name in columns:
        raise ValueError(f"Mode {name!r} has the name of one of the frame's columns. Rename it.")
    first = values.tolist() if values.dtype == object else values
    frame = nw.from_dict({name: first, **columns}, backend=labels.library)
    return nw.maybe_set_index(frame, name).to_native()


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
    nw = narwhals()
    columns = {name: as_series(frame[originals[present.index(name)]]) for name in names}
    return nw.from_dict(columns)


def _library(table: Any) -> str:
    return table.implementation.to_native_namespace().__name__
