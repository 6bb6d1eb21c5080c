"""Files that hold sparse tensors and models too: .mat, .tns and Matrix Market."""

from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from tensorkit._checks import as_choice
from tensorkit._memory import require_memory
from tensorkit.io import mat, tns, toolbox
from tensorkit.io.errors import reading
from tensorkit.io.options import Options
from tensorkit.io.variables import choose
from tensorkit.io.zipped import open_bytes
from tensorkit.models import CPModel, Model, TuckerModel
from tensorkit.tensors import EntryTensor, ObservedTensor, SparseTensor
from tensorkit.tensors.convert import as_dense, as_tensor
from tensorkit.tensors.entries import is_sparse_array


def read_mat(path: Path, options: Options) -> Any:
    def build(stored: mat.Object) -> Any:
        fields = toolbox.Fields(stored)
        match stored.classname:
            case "tensor":
                return fields.dense()
            case "sptensor":
                return _listed(fields.entries(fields.integers("size")), options)
            case "ktensor":
                return CPModel(*fields.components())
            case "ttensor":
                core = as_dense(fields["core"], "field 'core'")
                return TuckerModel(core, fields.factors(core.shape))
        return stored.fields

    found = dict(_tensors(mat.read(path, build), ""))
    x = found[choose({name: x.shape for name, x in found.items()}, options.variable, path)]
    return _from_scipy(x, options)


def _tensors(value: Any, name: str) -> Any:
    """Each with its name, such as ``data.X`` or ``cell.0`` where it lies inside another."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _tensors(item, f"{name}.{key}".lstrip("."))
    elif hasattr(value, "shape") and value.dtype.kind in "biufc":
        yield name, value


def write_mat(draft: Path, content: Any) -> None:
    if isinstance(content, CPModel):
        stored: Any = toolbox.kruskal_object(*content)
    elif isinstance(content, TuckerModel):
        stored = toolbox.tucker_object(toolbox.dense_object(content.core), content.factors)
    elif isinstance(x := as_tensor(content, "obj"), SparseTensor):
        stored = toolbox.sparse_object(x.indices, x.values, x.shape)
    else:
        stored = as_dense(x, "obj")
        # MATLAB would drop trailing sizes of 1 from a plain array.
        stored = toolbox.dense_object(stored) if stored.shape[-1:] == (1,) else stored
    mat.write(draft, {"X": stored}, lambda value: value)


def read_tns(path: Path, options: Options) -> Any:
    kind, content = tns.read(path)
    if kind == "sptensor":
        return _listed(content, options)
    return CPModel(*content) if kind == "ktensor" else content


def write_tns(draft: Path, content: Any, has_header: bool = True) -> None:
    if isinstance(content, Model) and not (isinstance(content, CPModel) and has_header):
        raise TypeError(f"This format cannot hold a {type(content).__name__}. Use .mat or .npz.")
    if isinstance(content, CPModel):
        return tns.write(draft, "ktensor", tuple(content))
    x = as_tensor(content, "obj")
    if not x.ndim:
        raise ValueError("A .tns file cannot hold a single number. Use .npy.")
    if isinstance(x, np.ndarray) and has_header:
        return tns.write(draft, "tensor", x)
    x = _zero_filled(x, "A list of entries")
    entries = tns.Entries(x.indices, x.values, x.shape)
    return tns.write(draft, "sptensor" if has_header else "frostt", entries)


def read_matrix_market(path: Path, options: Options) -> Any:
    from scipy.io import mminfo, mmread

    with open_bytes(path) as file, reading(path, "a Matrix Market file"):
        # SciPy's reader crashes the process on a line that has no end, or that holds a NUL.
        text = file.read().replace(b"\0", b"?") + b"\n"
        *shape, n_entries = mminfo(BytesIO(text))[:3]
        if 0 in shape:  # It would divide by zero.
            raise ValueError(f"its shape, {tuple(shape)}, is empty")
        require_memory((n_entries, 2), np.dtype(float), f"Reading {path}", "Check its header.")
        matrix = mmread(BytesIO(text), spmatrix=False)
    return _from_scipy(matrix, options)


def write_matrix_market(draft: Path, content: Any) -> None:
    from scipy.io import mmwrite
    from scipy.sparse import coo_array

    x = as_tensor(content, "obj")
    if x.ndim != 2 or 0 in x.shape:
        raise ValueError(f"Matrix Market holds matrices, but obj has shape {x.shape}. Use .tns.")
    if isinstance(x, EntryTensor):
        x = coo_array((_zero_filled(x, "Matrix Market").values, tuple(x.indices.T)), x.shape)
    with open_bytes(draft, "wb") as file:
        mmwrite(file, x, symmetry="general")


def _zero_filled(x: Any, what: str) -> SparseTensor:
    if isinstance(x, ObservedTensor):
        raise TypeError(
            f"{what} reads as zero where this tensor is unknown. Use .npz or a table; or save "
            "SparseTensor(x.indices, x.values, x.shape), and load it with absent='missing'."
        )
    return x if isinstance(x, SparseTensor) else SparseTensor.from_dense(x)


def _from_scipy(x: Any, options: Options) -> Any:
    if not is_sparse_array(x):
        return x
    listed = x.tocoo()
    return _listed(tns.Entries(np.transpose(listed.coords), listed.data, listed.shape), options)


def _listed(entries: tns.Entries, options: Options) -> EntryTensor:
    if as_choice(options.absent or "zero", "absent", ("zero", "missing")) == "zero":
        return SparseTensor(*entries)
    return ObservedTensor(*entries, options.duplicates)
