"""Files of plain arrays: NumPy's, HDF5, Zarr and NetCDF."""

import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from tensorkit._extras import require
from tensorkit._memory import require_memory
from tensorkit._types import Array
from tensorkit.io.errors import reading
from tensorkit.io.hdf5 import LAZY_ADVICE, read_dataset
from tensorkit.io.options import Options
from tensorkit.io.variables import choose
from tensorkit.tensors.convert import as_dense, is_data_array, labels_of

# What NetCDF puts in the cells that were never written, where a variable names no fill value.
_DEFAULT_FILL = 9.969209968386869e36
_BLOCK_BYTES = 1 << 26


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


def read_zarr(path: Path, options: Options) -> Any:
    zarr = require("zarr", "files")
    with reading(path, "a Zarr array"):
        stored = zarr.open(path, mode="r")
    if isinstance(stored, zarr.Group):
        what = "a group that xarray wrote (for another, load one array's folder, as format zarr)"
        return _read_labelled(path, options, what, engine="zarr", consolidated=False)
    choose({path.name: stored.shape}, options.variable, path)
    return stored if options.lazy else read_dataset(stored)


def read_netcdf(path: Path, options: Options) -> Any:
    with path.open("rb"):
        return _read_labelled(path, options, "a NetCDF file")


def _read_labelled(path: Path, options: Options, what: str, **engine: Any) -> Any:
    xarray = require("xarray", "files")
    with reading(path, what):
        # Coordinates are read as the file opens, unless they are kept from becoming indexes.
        dataset = xarray.open_dataset(path.resolve(), create_default_indexes=False, **engine)
    with dataset:
        numeric = {str(k): v.shape for k, v in dataset.data_vars.items() if v.dtype.kind in "biufc"}
        array = dataset[choose(numeric, options.variable, path)]
        if options.lazy:
            require("dask.array", "dask")
            array = array.copy(data=array.variable.chunk("auto").data)
        else:
            require_memory(array.shape, array.dtype, f"Reading {path}", LAZY_ADVICE)
        with reading(path, what):
            array = array if options.lazy else array.load()
            array = array.assign_coords(
                {d: array[d].values for d in array.dims if d in array.coords}
            )
    may_be_unwritten = array.dtype.kind == "f" and array.dtype.itemsize >= 4
    if may_be_unwritten and (options.lazy or (array == _DEFAULT_FILL).any()):
        return array.where(array != _DEFAULT_FILL)
    return array


def write_netcdf(draft: Path, content: Any) -> None:
    if not is_data_array(content):
        labels = labels_of(content)
        coordinates = labels and list(zip(labels.names, labels.values, strict=True))
        content = require("xarray", "files").DataArray(_array(content), coordinates)
    # The packing of the file that it came from would round or wrap any new values.
    content.drop_encoding().rename(content.name or "X").to_netcdf(draft, engine="h5netcdf")


def for_workers(stored: Any, reopen: Callable[[], Any]) -> Any:
    """A Dask array whose tasks open the file themselves, so that no data passes the driver."""
    arrays, own = require("dask.array", "dask"), getattr(stored, "chunks", None)
    if own is None:  # Runs of the file are read fastest.
        own = (*stored.shape[:-1], 1) if _is_fortran(stored) else (1, *stored.shape[1:])
    chunks = arrays.core.normalize_chunks(
        "auto", stored.shape, _BLOCK_BYTES, stored.dtype, previous_chunks=own
    )
    meta = np.empty((0,) * stored.ndim, stored.dtype)
    return arrays.map_blocks(
        _block,
        reopen,
        chunks=chunks,
        dtype=stored.dtype,
        meta=meta,
        name=f"tensorkit-{uuid.uuid4().hex}",
    )


def _is_fortran(stored: Any) -> bool:
    return isinstance(stored, np.ndarray) and np.isfortran(stored)


def _block(reopen: Callable[[], Any], block_info: Any = None) -> Array:
    return np.array(reopen()[tuple(slice(*ends) for ends in block_info[None]["array-location"])])


def _array(content: Any) -> Any:
    """Integers stay as they are."""
    is_plain = type(content) in (np.ndarray, np.memmap) and content.dtype.kind in "biufc"
    return content if is_plain else as_dense(content, "obj")
