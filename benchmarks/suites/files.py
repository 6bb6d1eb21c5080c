"""From a table's file to a tensor, beside the reader alone. The goal is 1.5 times its time."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.cases import OURS, Case, Entry

MODES = ["shop", "product", "day"]


def make(n_rows, suffix, rng):
    import duckdb
    import pyarrow as pa

    shops = pa.array([f"s{number}" for number in range(20_000)])
    columns = {
        "shop": shops.take(rng.integers(0, len(shops), n_rows)),
        "product": rng.integers(0, 5000, n_rows),
        "day": np.datetime64("2024-01-01") + rng.integers(0, 365, n_rows),
        "sold": rng.gamma(2, 10, n_rows).round(2),
    }
    folder = tempfile.TemporaryDirectory()
    path = Path(folder.name, f"sales.{suffix}")
    duckdb.from_arrow(pa.table(columns)).query("sales", f"COPY sales TO '{path}'")
    return path, folder


def ours(path, _):
    import tensorkit as tk

    return Entry(lambda: tk.load(path, modes=MODES, value="sold", absent="zero"))


def duckdb_to(kind, path, _):
    import duckdb

    return Entry(lambda: getattr(duckdb.read_csv(path), kind)())


def arrow(path, _):
    import pyarrow.parquet

    return Entry(lambda: pyarrow.parquet.read_table(path))


def cases(sizes):
    n_rows = sizes.count(10_000_000)
    for suffix, name, reader in [
        ("csv", "DuckDB to Arrow", partial(duckdb_to, "to_arrow_table")),
        ("csv", "DuckDB to pandas", partial(duckdb_to, "df")),
        ("parquet", "PyArrow", arrow),
    ]:
        label = f"{n_rows:,} rows, .{suffix}"
        yield Case(
            "Table to tensor",
            label,
            0.67,
            partial(make, n_rows, suffix),
            {OURS: ours, name: reader},
        )
