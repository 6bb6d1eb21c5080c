"""`load` and `save`: which format a file has, and who reads and writes it."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from tensorkit._checks import as_choice, unwrapped
from tensorkit._devices import is_on_disk
from tensorkit.fit import Decomposition
from tensorkit.io import archive, arrays, objects, tables
from tensorkit.io.atomic import replacing
from tensorkit.io.options import Options
from tensorkit.models import Model, Predictor
from tensorkit.tensors.entries import Duplicates

type PathLike = str | os.PathLike[str]


class _Format(NamedTuple):
    suffixes: str
    read: Callable[[Path, Options], Any]
    write: Callable[[Path, Any], None] | None
    options: str = ""
    holds_models: bool = False


def _table(form: str, suffixes: str, options: str) -> _Format:
    return _Format(
        suffixes,
        partial(tables.read, form),
        partial(tables.write, form),
        f"modes value absent duplicates {options}",
    )


_LISTED, _NAMED, _SPELLING = "absent duplicates", "variable lazy", "decimal dates case"
_FORMATS = {
    "npz": _Format("npz", archive.read, archive.write, "variable"),
    "npy": _Format("npy", arrays.read_npy, arrays.write_npy, "lazy"),
    "hdf5": _Format("h5 hdf5 hdf he5", arrays.read_hdf5, arrays.write_hdf5, _NAMED),
    "netcdf": _Format("nc nc4 cdf netcdf", arrays.read_netcdf, arrays.write_netcdf, _NAMED),
    "zarr": _Format("zarr", arrays.read_zarr, None, _NAMED),
    "mat": _Format("mat", objects.read_mat, objects.write_mat, f"variable {_LISTED}", True),
    "tns": _Format("tns tns.gz", objects.read_tns, objects.write_tns, _LISTED, True),
    "frostt": _Format("", objects.read_tns, partial(objects.write_tns, has_header=False), _LISTED),
    "mtx": _Format("mtx mtx.gz", objects.read_matrix_market, objects.write_matrix_market, _LISTED),
    "csv": _table("csv", "csv csv.gz txt", f"{_SPELLING} encoding"),
    "tsv": _table("tsv", "tsv tsv.gz tab", f"{_SPELLING} encoding"),
    "xlsx": _table("xlsx", "xlsx", f"{_SPELLING} variable"),
    "parquet": _table("parquet", "parquet pq", "lazy"),
}
NAMES, TABLES = tuple(_FORMATS), ("csv", "tsv", "xlsx", "parquet")
LAZY = tuple(name for name, each in _FORMATS.items() if "lazy" in each.options)


def load(
    path: PathLike,
    variable: str | None = None,
    *,
    modes: Sequence[str] | None = None,
    value: str | None = None,
    absent: Literal["zero", "missing"] | None = None,
    duplicates: Duplicates | None = None,
    decimal: Literal[".", ","] | None = None,
    dates: str | bool = True,
    case: Literal["keep", "merge"] | None = None,
    encoding: str = "utf-8",
    lazy: bool | Literal["dask"] = False,
    format: str | None = None,
) -> Any:
    """Read a tensor, a model or a result. docs/files.md says what each format gives.

    Parameters
    ----------
    variable : str, optional
        The variable, data set or sheet. Left out, it is the only one of the highest order.
    modes, value, absent, duplicates
        For a table, as in `from_table`. With no `modes`, a table comes back as a pandas frame.
        Other lists of entries are zero where absent, unless ``absent="missing"``.
    decimal : "." or ",", optional
        Needed only where a number such as 1,234 could be read both ways.
    dates : str or False
        A `strptime` format, needed only where a date such as 01/02/2024 could be read both ways.
        False keeps dates as text.
    case : "keep" or "merge", optional
        Needed only where two labels differ in letter case alone.
    encoding : "utf-8", "utf-16" or "latin-1"
    lazy : bool or "dask"
        Leave the data on disk, for solvers to read piece by piece. With "dask", Dask's workers
        read the pieces. A folder of Parquet files, read as a tensor, always stays on disk.
    format : str, optional
        In place of the one that the file's suffix names.

    Examples
    --------
    >>> import pathlib, tempfile, tensorkit as tk
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "sales.csv")
    ...     _ = path.write_text("Shop;Month;Sold\\n007;1;2,5\\n008;2;4\\n")
    ...     x = tk.load(path, modes=["shop", "month"], value="sold", absent="missing")
    >>> x.labels["shop"].tolist(), x.values.tolist()
    (['007', '008'], [2.5, 4.0])
    """
    path = _as_path(path, "load")
    name = format_of(path, format)
    options = Options(
        variable, modes, value, absent, duplicates, decimal, dates, case, encoding, lazy
    )
    for key, given in options._asdict().items():
        is_given = given is not None and not np.array_equal(given, Options._field_defaults[key])
        if is_given and key not in _FORMATS[name].options.split():
            raise ValueError(f"{path} is read as {name}, to which {key} does not apply.")
    if decimal is not None:
        as_choice(decimal, "decimal", (".", ","))
    as_choice(str(encoding).lower(), "encoding", ("utf-8", "utf-16", "latin-1"))
    if case is not None:
        as_choice(case, "case", ("keep", "merge"))
    if isinstance(lazy, str):
        as_choice(lazy, "lazy", ("dask",))
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}.")
    content = _FORMATS[name].read(path, options)
    if lazy == "dask" and is_on_disk(content):
        return arrays.for_workers(content, partial(_FORMATS[name].read, path.resolve(), options))
    return content


def save(path: PathLike, obj: Any, *, format: str | None = None) -> None:
    """Store a result, a model, a tensor or a frame, under exactly the name given.

    The suffix or `format` names the format. Only tensorkit's own, .npz, holds a whole result; it is
    also what an unknown suffix gets. If saving fails, any older file of that name stays as it was.

    Examples
    --------
    >>> import tempfile, tensorkit as tk
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     tk.save(f"{folder}/model.npz", tk.hosvd([[1.0, 2.0], [2.0, 4.0]], 1))
    ...     tk.load(f"{folder}/model.npz").model
    TuckerModel(shape=(2, 2), ranks=(1, 1), dtype=float64)
    """
    path, obj = _as_path(path, "save"), unwrapped(obj)
    chosen = _FORMATS[name := format_of(path, format)]
    if chosen.write is None:
        raise ValueError(f"A {name} folder cannot be replaced atomically. Use .h5, .nc or .npy.")
    if name != "npz" and isinstance(obj, Decomposition):
        part = "result.model" if chosen.holds_models else "result.factor_frame(mode) or an array"
        raise TypeError(f"A whole result needs .npz. As {name}, save {part}.")
    is_held = name == "npz" or (chosen.holds_models and isinstance(obj, Model))
    if isinstance(obj, Predictor) and not is_held:
        raise TypeError(f"As {name}, a {type(obj).__name__} cannot be saved. Use .npz.")
    with replacing(path) as draft:
        chosen.write(draft, obj)


def format_of(path: Path, format: str | None = None) -> str:
    if format is not None:
        return as_choice(format, "format", NAMES)
    for name, each in _FORMATS.items():
        if path.name.lower().endswith(tuple(f".{suffix}" for suffix in each.suffixes.split())):
            return name
    return "parquet" if path.is_dir() else "npz"


def _as_path(path: Any, function: str) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"{function} takes the path first, but was given a {type(path).__name__}.")
    return Path(path).expanduser()
