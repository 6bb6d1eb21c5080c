"""From whatever a user passes as a tensor to an array or a list of entries."""

from typing import Any

import numpy as np

from tensorkit._checks import as_array, unwrapped
from tensorkit._devices import is_dask_array, is_on_device, is_on_disk
from tensorkit._extras import is_instance
from tensorkit._memory import require_memory
from tensorkit._types import Array
from tensorkit.tensors.entries import (
    EntryTensor,
    ObservedTensor,
    SparseTensor,
    is_sparse_array,
)
from tensorkit.tensors.labels import Labels, as_label_array
from tensorkit.tensors.partitioned import PartitionedTensor
from tensorkit.tensors.tables import is_table

_DLPACK_CPU = 1
_ANYWHERE = "cp, cp_als, hosvd, hooi and svd"


def as_tensor(x: Any, name: str) -> Array | EntryTensor:
    if type(x) is np.ndarray:
        return as_array(x, name)
    if isinstance(x := unwrapped(x), EntryTensor):
        return x
    if hasattr(x, "predict") and hasattr(x, "factors"):
        return x.to_dense()
    if is_data_array(x):
        return as_tensor(x.data, name)
    refuse_elsewhere(x, name, "This function")
    if is_on_disk(x) and not isinstance(x, np.ndarray):
        require_memory(x.shape, x.dtype, f"Reading {name}", f"{_ANYWHERE} read it in slabs.")
    if is_table(x):
        raise TypeError(
            f"{name} is a data frame. If it has a row for each entry, use from_table; if it is a "
            "matrix of numbers, pass its to_numpy()."
        )
    if is_sparse_array(x):
        unknown = np.isnan(getattr(x, "fill_value", 0))
        return (ObservedTensor if unknown else SparseTensor).from_sparse(x)
    return as_array(x, name)


def as_dense(x: Any, name: str) -> Array:
    tensor = as_tensor(x, name)
    return tensor.to_dense() if isinstance(tensor, EntryTensor) else tensor


def refuse_ambiguous(x: Any, name: str, method: str) -> None:
    if is_sparse_array(x) and getattr(x, "fill_value", 0) == 0:
        raise TypeError(
            f"{name} is a sparse array, which is ambiguous to {method}. If what is absent is "
            f"unknown, pass tk.ObservedTensor.from_sparse({name}); if it is zero, "
            f"tk.SparseTensor.from_sparse({name})."
        )


def refuse_elsewhere(x: Any, name: str, method: str) -> None:
    """What would have to be gathered, or copied off a GPU, is left for the user to ask for."""
    x = x.data if is_data_array(x) else x
    if is_instance(x, "dask.dataframe", "DataFrame"):
        raise TypeError(f"{name} is a Dask frame. from_table makes a tensor of it.")
    if is_dask_array(x) or isinstance(x, PartitionedTensor):
        kind, remedy = f"a {'Dask array' * is_dask_array(x) or 'PartitionedTensor'}", "compute()"
    elif is_on_device(x) and x.__dlpack_device__()[0] != _DLPACK_CPU:
        kind, remedy = "on a GPU", "cpu()" if hasattr(x, "cpu") else "get()"
    else:
        return
    raise TypeError(
        f"{method} needs {name} in memory, but it is {kind}. Pass {name}.{remedy} if it fits; "
        f"{_ANYWHERE} take it as it is."
    )


def is_data_array(x: Any) -> bool:
    return is_instance(x, "xarray", "DataArray")


def labels_of(x: Any) -> Labels | None:
    if is_data_array(x):
        return Labels([str(name) for name in x.dims], [_coordinates(x, name) for name in x.dims])
    return x.labels if isinstance(x, EntryTensor | PartitionedTensor) else None


def labelled_like(x: Any, values: Array) -> Any:
    """With the labels of x, if it has any."""
    if is_data_array(x):
        return x.copy(data=values)
    if isinstance(x, EntryTensor) and x.labels:
        known = ~np.isnan(values)
        return ObservedTensor(np.argwhere(known), values[known], x.shape, labels=x.labels)
    return values


def _coordinates(x: Any, name: str) -> Array:
    values = x[name].to_numpy()
    try:
        return as_label_array(values, name)
    except TypeError:
        # Coordinates of mixed types are no reason to refuse a fit.
        return values.astype(str)
