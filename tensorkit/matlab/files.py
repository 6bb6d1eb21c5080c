"""The Toolbox's text files, and its objects in .mat files."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

import tensorkit.matlab as ttb
from tensorkit._checks import as_array, as_integer
from tensorkit.io import mat, tns, toolbox
from tensorkit.io.mat import Object
from tensorkit.io.toolbox import Fields, row
from tensorkit.matlab.arguments import options

PathLike = str | os.PathLike[str]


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
            return ttb.ttensor(fields["core"], fields.factors(np.shape(fields["core"])))
        case "tenmat":
            modes = fields.integers("rindices", 1), fields.integers("cindices", 1)
            return ttb.tenmat(fields.array("data"), *modes, fields.integers("tsize"))
        case "sptenmat":
            layout = (
                fields.integers("rdims", 1),
                fields.integers("cdims", 1),
                fields.integers("tsize"),
            )
            return ttb.sptenmat(
                *fields.entries(ttb.sptenmat(None, None, *layout).shape)[:2], *layout
            )
        case "sumtensor":
            return ttb.sumtensor(fields.cell("part"))
        case "symtensor":
            return ttb.symtensor(fields.array("val"), fields.integer("m"), fields.integer("n"))
        case "symktensor":
            return ttb.symktensor(fields.array("lambda"), fields.array("u"), fields.integer("m"))
    return stored.fields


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
