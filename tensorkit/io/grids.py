"""A table's cells as an Arrow table, from one call to each format's library."""

import glob
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tensorkit._extras import require
from tensorkit.io.errors import reading

# The header must be among so many rows.
_TOP_ROWS = 100
_TEXT = "$path, header = false, all_varchar = true, comment = '', encoding = $encoding"
_READ_CSV = f"FROM read_csv({_TEXT}, hive_partitioning = false, store_rejects = $skip)"
_DIALECT = f"SELECT Delimiter FROM sniff_csv({_TEXT}, ignore_errors = $skip, sample_size = 500)"
_REJECTED = r"""SELECT line, error_type, error_message FROM reject_errors
    WHERE NOT regexp_full_match(csv_line, '[\s,;]*') ORDER BY line LIMIT 1"""


class _MissingColumnError(ValueError):
    n_found = 0


class Grid(NamedTuple):
    columns: dict[str, Any]
    separator: str = ""
    """Between the fields of a text file."""
    is_typed: bool = False
    """If not, every cell is text."""


def delimited(path: Path, names: Sequence[str], encoding: str) -> Grid:
    try:
        return _delimited(path, names, encoding, is_lenient=False)
    except ValueError as error:
        # Only the strict reading skips a title, and only the lenient one names a faulty line.
        try:
            return _delimited(path, names, encoding, is_lenient=True)
        except ValueError as other:
            has_header = isinstance(error, _MissingColumnError) and error.n_found
            raise (error if has_header else other) from None


def _delimited(path: Path, names: Sequence[str], encoding: str, is_lenient: bool) -> Grid:
    duckdb = require("duckdb", "files")
    what = (
        f"a table in {encoding} with one kind of line end (for another encoding, give "
        "encoding='latin-1' or 'utf-16')"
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
    return Grid(_below_header(cells, names, path), separator)


def spreadsheet(path: Path, names: Sequence[str], sheet: str | None) -> Grid:
    fastexcel = require("fastexcel", "files")
    with reading(path, "a spreadsheet"):
        book = fastexcel.read_excel(path.read_bytes())
    if sheet is not None and sheet not in book.sheet_names:
        raise ValueError(f"{path} has no sheet {sheet!r}. It has {book.sheet_names}.")
    found, errors = {}, []
    for name in [sheet] if sheet else book.sheet_names:
        with reading(path, "a spreadsheet"):
            cells = book.load_sheet(name, header_row=None, dtypes="string").to_arrow()
        try:
            found[name] = _below_header(require("pyarrow", "files").table(cells), names, path)
        except ValueError as error:
            errors.append(error)
    if len(found) > 1:
        raise ValueError(f"{path} has such a table in each of {[*found]}. Give one as variable.")
    if not found:
        raise errors[0]
    return Grid(found.popitem()[1])


def parquet(path: Path, names: Sequence[str]) -> Grid:
    library = require("pyarrow.parquet", "files")
    with reading(path, "a Parquet file"):
        present = library.ParquetDataset(path).schema.names
    chosen = [present[place] for place in _places(names, present, path)] or present
    with reading(path, "a Parquet file"):
        table = library.read_table(path, columns=chosen, read_dictionary=chosen)
    return Grid(dict(zip(names or present, table.columns, strict=True)), is_typed=True)


def _below_header(cells: Any, names: Sequence[str], path: Path) -> dict[str, Any]:
    """The named columns, or else all, less empty rows. The header is the first row to name them."""
    compute = require("pyarrow.compute", "files")
    top = [[(cell or "").strip() for cell in row.values()] for row in cells[:_TOP_ROWS].to_pylist()]
    if not any(map(any, top)):
        raise ValueError(f"{path} is empty.")
    wanted = set(map(_folded, names))
    start = max(
        range(len(top)),
        key=lambda i: (
            len(wanted & set(map(_folded, top[i]))) or (-1 / (1 + sum(map(bool, top[i]))))
        ),
    )
    header, body = top[start], cells[start + 1 :]
    names = names or [name for name in header if name]
    columns = [body.column(place) for place in _places(names, header, path)]
    if all(column.null_count for column in columns):
        filled = columns[0].is_valid()
        for column in body.columns:
            filled = compute.or_(filled, column.is_valid())
        columns = [column.filter(filled) for column in columns]
    return dict(zip(names, columns, strict=True))


def _places(names: Sequence[str], header: list[str], path: Path) -> list[int]:
    places = []
    for name in names:
        alike = [i for i, own in enumerate(header) if _folded(own) == _folded(name)]
        found = [i for i in alike if header[i] == name] or alike
        if len(found) != 1:
            problem = "more than one" if found else "no"
            error = _MissingColumnError(f"{path} has {problem} column {name!r}. It has {header}.")
            error.n_found = len({*map(_folded, names)} & {*map(_folded, header)})
            raise error
        places += found
    return places


def _folded(name: str) -> str:
    return " ".join(name.replace("_", " ").split()).casefold().lstrip("'")
