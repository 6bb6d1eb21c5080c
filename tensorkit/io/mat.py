"""MATLAB's .mat files: formats 5 to 7 through SciPy, and 7.3, which is HDF5, through h5py.

Cells become lists, structs dicts and text strings. An object of an old-style class, such as the
Tensor Toolbox's, is handed to the caller's `build`.
"""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tensorkit._extras import require
from tensorkit.io.atomic import replacing
from tensorkit.io.errors import reading
from tensorkit.io.hdf5 import read_dataset
from tensorkit.io.mat_layout import checked


class Object(NamedTuple):
    classname: str
    fields: dict[str, Any]


type Build = Callable[[Object], Any]


def read(path: Path, build: Build, names: list[str] | None = None) -> dict[str, Any]:
    """All variables, or those named."""
    from scipy.io import loadmat, matlab

    with path.open("rb") as file, reading(path, "a .mat file"):
        if (version := matlab.matfile_version(file)[0]) == 2:
            with require("h5py", "files").File(file) as root:
                raw = {k: _from_hdf5(root[k]) for k in root if k[0] != "#" and k in (names or [k])}
        else:
            source = checked(file) if version == 1 else file
            stored = loadmat(source, variable_names=names, appendmat=False, spmatrix=False)
            raw = {k: _from_scipy(value) for k, value in stored.items() if k[:2] != "__"}
    variables = {}
    for name, value in raw.items():
        try:
            variables[name] = _built(value, build)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{path}, variable {name}: {error}") from error
    return variables


def _built(value: Any, build: Build) -> Any:
    if isinstance(value, Object):
        return build(Object(value.classname, _built(value.fields, build)))
    if isinstance(value, dict):
        return {key: _built(item, build) for key, item in value.items()}
    if isinstance(value, list):
        return [_built(item, build) for item in value]
    # MATLAB stores doubles that happen to be whole in the narrowest integers that hold them.
    is_narrow = isinstance(value, np.ndarray) and value.dtype.kind in "iu" and value.itemsize < 8
    return value.astype(float) if is_narrow else value


def _from_scipy(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return _sound(value.tocsc()) if hasattr(value, "tocsc") else value
    if value.dtype.names:
        items: list[Any] = [
            {name: _from_scipy(record[name]) for name in value.dtype.names}
            for record in np.asarray(value).ravel("F")
        ]
        if classname := getattr(value, "classname", None):
            items = [Object(classname, fields) for fields in items]
        return items[0] if len(items) == 1 else items
    if value.dtype == object:
        return [_from_scipy(item) for item in value.ravel("F")]
    return "\n".join(value.ravel()) if value.dtype.kind == "U" else value


def _sound(matrix: Any) -> Any:
    """SciPy's own check passes over the column starts where there are no entries."""
    matrix.check_format()
    if (matrix.indptr[1:] < matrix.indptr[:-1]).any():
        raise ValueError("a sparse matrix's columns are out of order")
    return matrix


def _from_hdf5(node: Any) -> Any:
    from scipy.sparse import csc_array

    classname = np.asarray(node.attrs.get("MATLAB_class", b""), str).item()
    if "MATLAB_sparse" in node.attrs:
        starts = read_dataset(node["jc"])
        parts = [read_dataset(node[key]) if key in node else () for key in ("data", "ir")]
        matrix = csc_array((*parts, starts), (int(node.attrs["MATLAB_sparse"]), len(starts) - 1))
        return _sound(matrix)
    if hasattr(node, "keys"):
        fields = {name: _from_hdf5(node[name]) for name in node}
        return fields if classname in ("struct", "") else Object(classname, fields)
    if node.attrs.get("MATLAB_empty"):
        return {"cell": [], "char": ""}.get(classname, np.empty((0, 0)))
    # The axes are stored in reverse.
    stored = read_dataset(node)
    if stored.dtype == object:
        return [_from_hdf5(node.file[reference]) for reference in stored.flat]
    if classname == "char":
        return "\n".join(row.astype("<u2").tobytes().decode("utf-16-le") for row in stored.T)
    return (stored["real"] + 1j * stored["imag"] if stored.dtype.names else stored).T


def write(path: Path, variables: Mapping[str, Any], take_apart: Callable[[Any], Any]) -> None:
    """In format 7. `take_apart` turns what it knows into an `Object`, and returns the rest."""
    from scipy.io import matlab, savemat

    def encoded(value: Any) -> Any:
        value = take_apart(value)
        if isinstance(value, Object):
            record = np.empty((1, 1), [(name, object) for name in value.fields])
            for name, field in value.fields.items():
                record[name][0, 0] = encoded(field)
            return matlab.MatlabObject(record, value.classname)
        if isinstance(value, Mapping):
            return {_checked_name(key): encoded(item) for key, item in value.items()}
        if isinstance(value, list | tuple) and not (
            value and all(isinstance(v, int | float) for v in value)
        ):
            return np.fromiter(map(encoded, value), object, len(value)).reshape(-1, 1)
        if value is None:
            return np.empty((0, 0))
        if (
            not isinstance(value, str)
            and np.asarray(value).dtype == object
            and not hasattr(value, "nnz")
        ):
            raise TypeError(f"A .mat file cannot hold a {type(value).__name__}. Use .npz.")
        return value

    with replacing(path) as draft:
        savemat(draft, encoded(variables), appendmat=False, long_field_names=True, oned_as="column")


def _checked_name(name: Any) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z]\w{0,62}", name, re.ASCII):
        raise ValueError(f"{name!r} is not a name that MATLAB allows for a variable or a field.")
    return name
