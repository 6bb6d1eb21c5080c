"""The commands that put a question to a saved result."""

import re
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

import tensorkit as tk
from tensorkit._extras import require
from tensorkit._types import Array
from tensorkit.cli.commands import Answer, check_outputs, load_result
from tensorkit.io import spelling, tables
from tensorkit.io.formats import TABLES, format_of
from tensorkit.io.options import Options
from tensorkit.tensors.labels import Labels, numbered


def predict(options: Namespace) -> Answer:
    """Give the model's entries at some cells."""
    check_outputs([options.result, options.cells], options.out)
    if options.out and format_of(Path(options.out)) not in TABLES:
        raise ValueError(f"{options.out} cannot hold a table. Use .csv, .tsv, .xlsx or .parquet.")
    result = load_result(options.result)
    labels = result.labels or numbered(result.model.shape)
    if bool(options.cells) == bool(options.at):
        raise ValueError("Give either a table of cells, or one cell with --at.")
    texts = _cells(options, labels) if options.cells else [[text] for text in options.at]
    if len(texts) != len(labels.names):
        raise ValueError(f"--at needs a label for each of {', '.join(labels.names)}.")
    columns = [_labels(text, labels, mode, options.dates) for mode, text in enumerate(texts)]
    cells = np.transpose([labels.positions(*pair) for pair in enumerate(columns)])
    table = dict(zip(labels.names, columns, strict=True))
    table["prediction" + "_" * ("prediction" in table)] = result.loss.mean(result.predict(cells))
    if options.out:
        tk.save(options.out, require("pyarrow", "files").table(table))
        return Answer({"rows": len(cells), "out": options.out})
    return _shown(table)


def recommend(options: Namespace) -> Answer:
    """List the items with the highest predictions for a user."""
    result = load_result(options.result)
    labels = result.labels or numbered(result.model.shape)
    is_number = options.mode not in labels.names and re.fullmatch(r"-?\d+", options.mode)
    mode = labels.mode(int(options.mode) if is_number else options.mode)
    others = [other for other in range(len(labels.names)) if other != mode]
    if len(options.row) != len(others):
        raise ValueError(f"Give a label for each of {', '.join(labels.names[m] for m in others)}.")
    row = [_labels([text], labels, m, True)[0] for m, text in zip(others, options.row, strict=True)]
    items, scores = result.recommend(
        row, options.n, mode=mode, exclude_known=not options.include_known
    )
    return _shown({"items": items, "scores": scores})


def _cells(options: Namespace, labels: Labels) -> list[list[str]]:
    path = Path(options.cells)
    if (form := format_of(path)) not in TABLES:
        raise ValueError(f"{path} must be a table with the columns {', '.join(labels.names)}.")
    grid = tables.read_grid(path, form, labels.names, Options(encoding=options.encoding))
    texts = [column.cast("string").fill_null("").to_pylist() for column in grid.columns.values()]
    return [*map(spelling.unguarded, texts)] if grid.separator else texts


def _labels(texts: list[str], labels: Labels, mode: int, dates: Any) -> Array:
    return spelling.labels_like(labels.values[mode], texts, labels.names[mode], dates)


def _shown(table: dict[str, Array]) -> Answer:
    """Separated by tabs. The output may well end in a spreadsheet."""

    def cell(value: Any) -> str:
        if not isinstance(value, str):
            return str(value)
        return re.sub(r'[\x00-\x1f"]', " ", re.sub(f'^(?={spelling.FORMULA}|")', "'", value))

    rows = [table, *zip(*table.values(), strict=True)]
    return Answer(table, "\n".join("\t".join(map(cell, row)) for row in rows))
