"""A table's cells as an Arrow table, from one call to each format's library."""

import glob
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median_high
from typing import Any, NamedTuple

from tensorkit._extras import require
from tensorkit.io.errors import reading

# The header must be among so many rows.
_TOP_ROWS = 100
# Quotes are not guessed: the first one may come after the rows that a guess would look at.
_TEXT = """$path, header = false, all_varchar = true, comment = '', encoding = $encoding,
    quote = '"', escape = '"'
"""
_READ_CSV = f"""FROM read_csv({_TEXT}, nullstr = ['', ' '], hive_partitioning = false,
    store_rejects = $skip)"""
_DIALECT = f"SELECT Delimiter FROM sniff_csv({_TEXT}, ignore_errors = $skip, sample_size = 500)"
_REJECTED = r"""SELECT line, error_type, error_message FROM reject_errors
    WHERE NOT regexp_full_match(csv_line, '[\s,;]*') ORDER BY line LIMIT 1"""


class Grid(NamedTuple):
    columns: dict[str, Any]
    separator: str = ""
    """Between the fields of a text file."""
    is_typed: bool = False
    """If not, every cell is text."""


def delimited(path: Path, names: Sequence[str], encoding: str) -> Grid:
    # Only the strict reading skips a title, and only the lenient one names a faulty line.
    has_header = False
    with suppress(ValueError):
        cells, separator = _text_cells(path, encoding, is_lenient=False)
        has_header = not names or any(_n_named(row, names) for row in _top(cells))
    if not has_header:
        cells, separator = _text_cells(path, encoding, is_lenient=True)
    return Grid(_below_header(cells, names, path), separator)


def _text_cells(path: Path, encoding: str, is_lenient: bool) -> tuple[Any, str]:
    duckdb = require("duckdb", "files")
    what = (
        f"a table in {encoding} with closed quotes and one kind of line end (for another "
        "encoding, give encoding='latin-1' or 'utf-16')"
    )
    given = {"path": glob.escape(str(path.absolute())), "encoding": encoding, "skip": is_lenient}
    settings = {"autoinstall_known_extensions": False}
    with path.open("rb"), reading(path, what), duckdb.connect(config=settings) as database:
        database.execute("SET enable_progress_bar = false")
        cells = database.sql(_READ_CSV, params=given).to_arrow_table()
        rejected = database.execute(_REJECTED).fetchall() if is_lenient else []
        [(separator,)] = database.execute(_DIALECT, given).fetchall()
    for line, kind, cause in rejected:
        raise ValueError(
            f"{path}, line {line}, is not {what if 'ENC' in kind else 'a row'}: {cause}"
        )
    return cells, separator


def spreadsheet(path: Path, names: Sequence[str], sheet: str | None) -> Grid:
    fastexcel = require("fastexcel", "files")
    with reading(path, "a spreadsheet"):
        book = fastexcel.read_excel(path.read_bytes())
    if sheet is not None and sheet not in book.sheet_names:
        raise ValueError(f"{path} has no sheet {sheet!r}. It has {book.sheet_names}.")
    found, errors = {}, []
    for name in [sheet] if sheet else book.sheet_names:
        with reading(path, "a spreadsheet"):
            cells = _sheet_cells(book, name)
        try:
            found[name] = _below_header(cells, names, path)
        except ValueError as error:
            errors.append(error)
    if len(found) > 1:
        raise ValueError(f"{path} has such a table in each of {[*found]}. Give one as variable.")
    if not found:
        raise errors[0]
    return Grid(found.popitem()[1])


def _sheet_cells(book: Any, name: str) -> Any:
    """As text. The library rounds a number's text to nine decimals, so the digits are put back."""
    arrow, compute = require("pyarrow", "files"), require("pyarrow.compute", "files")
    texts, numbers = (
        book.load_sheet(name, header_row=None, dtypes=kind).to_arrow()
        for kind in ("string", "float")
    )
    columns = []
    for text, number in zip(texts.columns, numbers.columns, strict=True):
        is_plain = compute.match_substring_regex(text, r"^-?\d+(\.\d+)?$")
        shown = compute.if_else(is_plain, text, None).cast("float64")
        is_rounded = compute.not_equal(shown, number).fill_null(False)
        exact = compute.if_else(is_rounded, number.cast(text.type), text)
        # A time of day alone comes dated to the day before Excel's first.
        columns.append(compute.replace_substring_regex(exact, "^1899-12-31 ", ""))
    return arrow.table(columns, texts.schema.names)


def parquet(path: Path, names: Sequence[str]) -> Grid:
    library = require("pyarrow.parquet", "files")
    with reading(path, "a Parquet file"):
        present = (schema := library.ParquetDataset(path).schema).names
    chosen = [present[place] for place in _places(names, present, path)] or present
    with reading(path, "a Parquet file"):
        # Asking for a dictionary would drop the order of one that is there already.
        plain = [name for name in chosen if not getattr(schema.field(name).type, "ordered", False)]
        table = library.read_table(path, columns=chosen, read_dictionary=plain if names else None)
        columns = table.columns
        # pandas stores its periods as bare counts, which only it can spell.
        for stored in (schema.pandas_metadata or {}).get("columns", ()):
            if (name := stored["field_name"]) in chosen and "period[" in stored["numpy_type"]:
                frame = require("pandas", "files").read_parquet(path, columns=[name])
                text = frame.reset_index()[name].astype("string")
                columns[chosen.index(name)] = require("pyarrow", "files").chunked_array([text])
    return Grid(dict(zip(names or present, columns, strict=True)), is_typed=True)


def parquet_partitions(path: Path, names: Sequence[str]) -> Any:
    """The named columns as a Dask frame."""
    frames = require("dask.dataframe", "dask")
    with reading(path, "a Parquet file"):
        frame = frames.read_parquet(path.resolve())
    present = list(frame.columns)
    chosen = [present[place] for place in _places(names, present, path)]
    return frame[chosen].rename(columns=dict(zip(chosen, names, strict=True)))


def _below_header(cells: Any, names: Sequence[str], path: Path) -> dict[str, Any]:
    """The named columns, or else all, less empty rows. The header is the first row to name them."""
    compute = require("pyarrow.compute", "files")
    if not any(map(any, top := _top(cells))):
        raise ValueError(f"{path} is empty.")
    # Failing names, it is the first row that spans the table and is at least half full.
    spans = [max((i + 1 for i, cell in enumerate(row) if cell), default=0) for row in top]
    width = median_high(filter(None, spans))
    merits = [
        (_n_named(row, names), span >= width and 2 * sum(map(bool, row)) >= width)
        for row, span in zip(top, spans, strict=True)
    ]
    start = merits.index(max(merits))
    body = cells[start + 1 :]
    header = [
        name or f"column_{i}" * (body.column(i).null_count < len(body))
        for i, name in enumerate(top[start])
    ]
    names = names or [name for name in header if name]
    columns = [body.column(place) for place in _places(names, header, path)]
    if all(column.null_count for column in columns):
        filled = columns[0].is_valid()
        for column in body.columns:
            filled = compute.or_(filled, column.is_valid())
        columns = [column.filter(filled) for column in columns]
    return dict(zip(names, columns, strict=True))


def _top(cells: Any) -> list[list[str]]:
    return [
        [(cell or "").strip() for cell in row.values()] for row in cells[:_TOP_ROWS].to_pylist()
    ]


def _n_named(row: list[str], names: Sequence[str]) -> int:
    return len({*map(_folded, names)} & {*map(_folded, row)})


def _places(names: Sequence[str], header: list[str], path: Path) -> list[int]:
    places = []
    for name in names:
        alike = [i for i, own in enumerate(header) if _folded(own) == _folded(name)]
        found = [i for i in alike if header[i] == name] or alike
        if len(found) != 1:
            problem = "more than one" if found else "no"
            raise ValueError(f"{path} has {problem} column {name!r}. It has {header}.")
        places += found
    return places


def _folded(name: str) -> str:
    return " ".join(name.replace("_", " ").split()).casefold().lstrip("'")
