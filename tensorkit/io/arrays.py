"""Files of plain arrays: NumPy's, HDF5 and NetCDF."""

from pathlib import Path
from typing import Any

import numpy as np

from tensorkit._extras import require
from tensorkit._memory import require_memory
from tensorkit.io.errors import reading
from tensorkit.io.hdf5 import LAZY_ADVICE, read_dataset
from tensorkit.io.options import Options
from tensorkit.io.variables import choose
from tensorkit.tensors.convert import as_dense, is_data_array, labels_of

# What NetCDF puts in the cells that were never written, where a variable names no fill value.
_DEFAULT_FILL = 9.969209968386869e36


def read_npy(path: Path, options: Options) -> Any:
    with reading(path, "an .npy file of numbers"):
        # Mapping checks the header's size against the file's, and takes no memory.
        mapped = np.lib.format.open_memmap(path, "r")
    if options.lazy:
        return mapped
    require_memory(mapped.shape, mapped.dtype, f"Reading {path}", LAZY_ADVICE)
    return np.array(mapped)


def write_npy(draft: Path, content: Any) -> None:
    with draft.open("wb") as file:
        np.save(file, _array(content), allow_pickle=False)


def read_hdf5(path: Path, options: Options) -> Any:
    h5py, shapes = require("h5py", "files"), {}

    def note(name: str, node: Any) -> None:
        if isinstance(node, h5py.Dataset) and node.dtype.kind in "biufc":
            shapes[name] = node.shape or ()

    with reading(path, "an HDF5 file"), h5py.File(path) as root:
        root.visititems(note)
    name = choose(shapes, options.variable and options.variable.lstrip("/"), path)
    if options.lazy:
        return h5py.File(path)[name]
    with reading(path, "an HDF5 file"), h5py.File(path) as root:
        return read_dataset(root[name])


def write_hdf5(draft: Path, content: Any) -> None:
    with require("h5py", "files").File(draft, "w") as root:
        root["X"] = _array(content)


def read_netcdf(path: Path, options: Options) -> Any:
    xarray = require("xarray", "files")
    with path.open("rb"), reading(path, "a NetCDF file"):
        # Coordinates are read as the file opens, unless they are kept from becoming indexes.
        dataset = xarray.open_dataset(path, create_default_indexes=False)
    with dataset:
        numeric = {str(k): v.shape for k, v in dataset.data_vars.items() if v.dtype.kind in "biufc"}
        array = dataset[choose(numeric, options.variable, path)]
        require_memory(array.shape, array.dtype, f"Reading {path}", "Open it with Dask chunks.")
        with reading(path, "a NetCDF file"):
            array = array.load()
    if array.dtype.kind == "f" and array.dtype.itemsize >= 4 and (array == _DEFAULT_FILL).any():
        array = array.where(array != _DEFAULT_FILL)
    return array.assign_coords(
        {dim: array[dim].values for dim in array.dims if dim in array.coords}
    )


def write_netcdf(draft: Path, content: Any) -> None:
    if not is_data_array(content):
        labels = labels_of(content)
        coordinates = labels and list(zip(labels.names, labels.values, strict=True))
        content = require("xarray", "files").DataArray(_array(content), coordinates)
    # The packing of the file that it came from would round or wrap any new values.
    content.drop_encoding().rename(content.name or "X").to_netcdf(draft, engine="h5netcdf")


def _array(content: Any) -> Any:
    """Integers stay as they are."""
    is_plain = type(content) in (np.ndarray, np.memmap) and content.dtype.kind in "biufc"
    return content if is_plain else as_dense(content, "obj")
