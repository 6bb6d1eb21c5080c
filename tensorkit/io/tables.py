"""Tables with one row for each entry: from a file's cells to a tensor, and back."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from tensorkit._extras import is_instance, require
from tensorkit._threads import in_threads
from tensorkit._types import Array
from tensorkit.io import grids, spelling
from tensorkit.io.options import Options
from tensorkit.tensors import EntryTensor, ObservedTensor
from tensorkit.tensors.columns import Coded, as_series, coded, factorize
from tensorkit.tensors.convert import as_tensor, labels_of
from tensorkit.tensors.labels import numbered
from tensorkit.tensors.partitioned import PartitionedTensor
from tensorkit.tensors.tables import check_table_options, from_columns, is_table

_SHEET_ROWS, _CELL_LENGTH = 1 << 20, 32767


def read(form: str, path: Path, options: Options) -> Any:
    """A tensor if `options` names the modes, and otherwise a pandas frame."""
    if options.modes is None:
        if options.value or options.absent or options.duplicates or options.lazy:
            raise ValueError(f"To read {path} as a tensor, name its columns of labels as modes.")
        grid = read_grid(path, form, [], options)
        plain = {name: _plain(grid, name, options) for name in grid.columns}
        return require("pandas", "files").DataFrame(plain)
    modes, value = check_table_options(
        options.modes, options.value, options.absent, options.duplicates
    )
    names = modes if value is None else [*modes, value]
    if form == "parquet" and (options.lazy or path.is_dir()):
        frame = grids.parquet_partitions(path, names)
        return PartitionedTensor(frame, modes, value, str(options.absent), options.duplicates)
    grid = read_grid(path, form, names, options)
    if not len(grid.columns[modes[0]]):
        raise ValueError(f"{path} has no rows below its header.")
    jobs = [(_coded, name) for name in modes] + [(_numbers, value)] * (value is not None)
    columns = in_threads(lambda job: job[0](grid, job[1], options), jobs)
    values = None if value is None else columns.pop()
    named = dict(zip(modes, columns, strict=True))
    return from_columns(named, values, value, options.absent, options.duplicates, "pandas")


def read_grid(path: Path, form: str, names: Sequence[str], options: Options) -> grids.Grid:
    if form == "parquet":
        return grids.parquet(path, names)
    if form == "xlsx":
        return grids.spreadsheet(path, names, options.variable)
    return grids.delimited(path, names, options.encoding)


def _coded(grid: grids.Grid, name: str, options: Options) -> Coded:
    if grid.is_typed:
        column = grid.columns[name]
        if column.type.num_fields:
            raise TypeError(f"Column {name!r} must hold labels, but holds {column.type}.")
        is_ordered = getattr(column.type, "ordered", False)
        return factorize(as_series(column).alias(name)) if is_ordered else coded(column, name)

    def labels(texts: list[str]) -> Array:
        plain = spelling.unguarded(texts) if grid.separator else texts
        return spelling.labels(plain, name, options.dates, options.decimal, grid.separator)

    return spelling.in_one_case(coded(grid.columns[name], name, labels), name, options.case)


def _numbers(grid: grids.Grid, name: str, options: Options) -> Array:
    arrow, column = require("pyarrow", "files"), grid.columns[name]
    if column.type == arrow.float32():
        return column.to_numpy()
    if column.type.num_fields:
        raise TypeError(f"Column {name!r} must hold numbers, but holds {column.type}.")
    # Plain numbers need no look at each distinct value.
    if (options.decimal or ("," if grid.separator == ";" else ".")) == ".":
        try:
            return column.cast(arrow.float64(), safe=False).to_numpy()
        except arrow.ArrowInvalid, arrow.ArrowNotImplementedError:
            pass
    encoded = column.cast(arrow.string()).fill_null("").dictionary_encode().combine_chunks()
    texts = encoded.dictionary.to_pylist()
    return spelling.numbers(texts, name, options.decimal, grid.separator)[
        encoded.indices.to_numpy()
    ]


def _plain(grid: grids.Grid, name: str, options: Options) -> Any:
    """A column as labels, with its gaps, or as numbers where those would be text for no reason."""
    column = grid.columns[name]
    if grid.is_typed or column.null_count == len(column):
        return column.to_pandas()
    compute = require("pyarrow.compute", "files")
    is_filled = compute.not_equal(compute.utf8_trim_whitespace(column), "").fill_null(False)
    if not len(filled := column.filter(is_filled)):
        return column.to_pandas()
    as_given = options._replace(case=options.case or "keep")
    distinct, codes = _coded(grid._replace(columns={name: filled}), name, as_given)
    if distinct.dtype == object and not spelling.are_codes(distinct):
        with suppress(ValueError):
            return _numbers(grid, name, options)
    series = require("pandas", "files").Series(distinct[codes], np.flatnonzero(is_filled))
    if distinct.dtype.kind == "i" and len(filled) < len(column):
        series = series.astype("Int64")
    return series.reindex(range(len(column)))


def write(form: str, draft: Path, content: Any) -> None:
    arrow, table = require("pyarrow", "files"), _as_arrow(content)
    if form == "parquet":
        require("pyarrow.parquet", "files").write_table(table, draft)
        return
    table = arrow.table([*map(_legible, table.columns)], table.column_names)
    if form == "xlsx":
        _write_sheet(draft, table)
    else:
        csv = require("pyarrow.csv", "files")
        names = _guarded(arrow.array(table.column_names)).to_pylist()
        table = arrow.table([*map(_guarded, table.columns)], names)
        with arrow.output_stream(str(draft)) as stream:
            csv.write_csv(table, stream, csv.WriteOptions(delimiter="\t" if form == "tsv" else ","))


def _as_arrow(content: Any) -> Any:
    arrow = require("pyarrow", "files")
    if is_instance(content, "pandas", "DataFrame"):
        has_labels = any(content.index.names) or content.index.dtype.kind != "i"
        content = content.reset_index(drop=not has_labels)
    if is_table(content):
        return arrow.table(content)
    x = as_tensor(content, "obj")
    entries: EntryTensor = ObservedTensor.from_dense(x) if isinstance(x, np.ndarray) else x
    if entries.dtype.kind == "c":
        raise TypeError("A table cannot hold complex numbers. Use .npz or .mat.")
    labels = labels_of(content) or numbered(x.shape)
    columns = [
        arrow.array(own).take(i) for own, i in zip(labels.values, entries.indices.T, strict=True)
    ]
    value = "value" + "_" * ("value" in labels.names)
    return arrow.table([*columns, entries.values], [*labels.names, value])


def _legible(column: Any) -> Any:
    """Durations and pandas' periods would be written as bare counts."""
    if str(column.type).startswith(("duration", "extension<pandas")):
        return require("pyarrow", "files").array(column.to_pandas().astype("string"))
    return column


def _guarded(column: Any) -> Any:
    arrow, compute = require("pyarrow", "files"), require("pyarrow.compute", "files")
    kind = getattr(column.type, "value_type", column.type)
    if "string" not in str(kind):
        return column
    text = column.cast(arrow.large_string())
    return compute.replace_substring_regex(text, f"^({spelling.FORMULA})", r"'\1")


def _write_sheet(draft: Path, table: Any) -> None:
    if len(table) >= _SHEET_ROWS:
        raise ValueError(f"A sheet has no room for {len(table):,} rows. Use .csv or .parquet.")
    settings = {
        "strings_to_formulas": False,
        "strings_to_urls": False,
        "remove_timezone": True,
        "default_date_format": "yyyy-mm-dd hh:mm:ss",
    }
    with require("xlsxwriter", "files").Workbook(str(draft), settings) as book:
        sheet = book.add_worksheet()
        for place, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
            for row, cell in enumerate([name, *column.to_pylist()]):
                # A cell's number has 15 digits, and `write` would take {=…} for a formula.
                is_long = isinstance(cell, int) and abs(cell) >= 10**15
                if isinstance(cell, str) or is_long or cell in (np.inf, -np.inf):
                    if sheet.write_string(row, place, str(cell)):
                        raise ValueError(f"A cell holds at most {_CELL_LENGTH} characters.")
                elif cell is not None and cell == cell:
                    sheet.write(row, place, cell)
