"""The Toolbox's text files, and its objects in .mat files."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

import tensorkit.matlab as ttb
from tensorkit._checks import as_array, as_integer
from tensorkit._types import Shape
from tensorkit.io import mat, tns, toolbox
from tensorkit.io.mat import Object
from tensorkit.io.toolbox import Fields, row
from tensorkit.matlab.arguments import options

type PathLike = str | os.PathLike[str]


def import_data(filename: PathLike, index_base: int = 1) -> Any:
    """A `tensor`, `sptensor`, `ktensor` or matrix from a text file of `export_data`'s."""
    kind, content = tns.read(Path(filename), as_integer(index_base, "index_base", 0))
    if kind == "ktensor":
        return ttb.ktensor(*content[::-1])
    if kind == "sptensor":
        return ttb.sptensor(*content)
    return content if kind == "matrix" else ttb.tensor(content, copy=False)


@options(fmt_lambda="fmt_weights")
def export_data(
    data: Any,
    filename: PathLike,
    fmt_data: str | None = None,
    fmt_weights: str | None = None,
    index_base: int = 1,
) -> None:
    """Write a `tensor`, `sptensor`, `ktensor` or matrix as text. A failure leaves the old file."""
    content: Any
    if isinstance(data, ttb.tensor):
        content = data.__tensorkit__()
    elif isinstance(data, ttb.sptensor):
        content = tns.Entries(data.subs, data.vals[:, 0], data.shape)
    elif isinstance(data, ttb.ktensor):
        content = data.weights, data.factor_matrices
    elif isinstance(data, np.ndarray) and 1 <= data.ndim <= 2:
        content = as_array(data, "data").reshape(len(data), -1)
    else:
        raise TypeError(
            "export_data takes a tensor, sptensor, ktensor or matrix, "
            f"not a {type(data).__name__}. Use save."
        )
    kind = "matrix" if isinstance(data, np.ndarray) else type(data).__name__
    base = as_integer(index_base, "index_base", 0)
    for name, form in ("fmt_data", fmt_data), ("fmt_weights", fmt_weights):
        try:
            (form or "%g") % 1.0
        except TypeError, ValueError:
            raise ValueError(f"{name} must format one number, like '%g', not {form!r}.") from None
    tns.write(Path(filename), kind, content, fmt_data or "%.16e", fmt_weights or "%.16e", base)


def load(filename: PathLike, *names: str) -> dict[str, Any]:
    """The variables of a .mat file, or those named.

    Toolbox objects become these classes, cells lists, structs dicts, and real arrays float.
    """
    variables = mat.read(Path(filename), _built, list(names) or None)
    if missing := [name for name in names if name not in variables]:
        raise ValueError(f"{filename} has no variable {missing[0]!r}.")
    return variables


def save(filename: PathLike, variables: Mapping[str, Any] | None = None, /, **more: Any) -> None:
    """Write variables to a .mat file that MATLAB loads as Toolbox objects."""
    if variables is not None and not isinstance(variables, Mapping):
        raise TypeError("save needs a name for each variable: save(filename, X=X).")
    mat.write(Path(filename), {**(variables or {}), **more}, _taken_apart)


def _built(stored: Object) -> Any:
    fields = Fields(stored)
    match stored.classname:
        case "tensor":
            return ttb.tensor(fields.dense(), copy=False)
        case "sptensor":
            return ttb.sptensor(*fields.entries(fields.integers("size")))
        case "ktensor":
            return ttb.ktensor(*fields.components()[::-1])
        case "ttensor":
            if not isinstance(core := fields["core"], ttb.Multiway | np.ndarray):
                raise fields.error("core", "must be a tensor")
            return ttb.ttensor(core, fields.factors(core.shape))
        case "tenmat":
            layout, data = _layout(fields, "rindices", "cindices"), fields.array("data")
            if data.shape != (shape := ttb.sptenmat(None, None, *layout).shape):
                raise fields.error("data", f"has shape {data.shape}, but should have {shape}")
            return ttb.tenmat(data, *layout) if layout[2] else ttb.tenmat()
        case "sptenmat":
            layout = _layout(fields, "rdims", "cdims")
            return ttb.sptenmat(
                *fields.entries(ttb.sptenmat(None, None, *layout).shape)[:2], *layout
            )
        case "sumtensor":
            parts = fields.cell("part")
            with _blaming(fields, "part"):
                return ttb.sumtensor(parts)
        case "symtensor":
            values, order, size = fields.array("val"), _count(fields, "m"), _count(fields, "n")
            with _blaming(fields, "val"):
                return ttb.symtensor(values, order, size)
        case "symktensor":
            weights, factor, order = fields.array("lambda"), fields.array("u"), _count(fields, "m")
            with _blaming(fields, "u"):
                return ttb.symktensor(weights, factor, order)
    return stored.fields


def _layout(fields: Fields, rows: str, columns: str) -> tuple[Shape, Shape, Shape]:
    sides, shape = (fields.integers(rows, 1), fields.integers(columns, 1)), fields.integers("tsize")
    if sorted(sides[0] + sides[1]) != list(range(len(shape))):
        raise fields.error(rows, f"and {columns!r} must hold each of 1 to {len(shape)} once")
    return *sides, shape


def _count(fields: Fields, name: str) -> int:
    if not (number := fields.integer(name)):
        raise fields.error(name, "must be at least 1")
    return number


@contextmanager
def _blaming(fields: Fields, name: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        raise fields.error(name, f"does not fit: {str(error).rstrip('.')}") from error


def _taken_apart(x: Any) -> Any:
    match x:
        case ttb.tensor():
            return toolbox.dense_object(x.data)
        case ttb.sptensor():
            return toolbox.sparse_object(x.subs, x.vals, x.shape)
        case ttb.ktensor():
            return toolbox.kruskal_object(x.weights, x.factor_matrices)
        case ttb.ttensor():
            return toolbox.tucker_object(x.core, x.factor_matrices)
        case ttb.tenmat():
            modes = {"rindices": row(x.rindices, 1), "cindices": row(x.cindices, 1)}
            return Object("tenmat", {"tsize": row(x.tshape), **modes, "data": x.data})
        case ttb.sptenmat():
            modes = {"rdims": row(x.rdims, 1), "cdims": row(x.cdims, 1)}
            return Object(
                "sptenmat",
                {"tsize": row(x.tshape), **modes, **toolbox.entry_fields(x.subs, x.vals)},
            )
        case ttb.sumtensor():
            return Object("sumtensor", {"part": x.parts})
        case ttb.symtensor():
            return Object("symtensor", {"val": x.val, "m": row(x.m), "n": row(x.n)})
        case ttb.symktensor():
            return Object("symktensor", {"lambda": x.weights, "u": x.u, "m": row(x.m)})
    return x
