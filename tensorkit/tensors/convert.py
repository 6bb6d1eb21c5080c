"""From whatever a user passes as a tensor to an array or a list of entries."""

from typing import Any

import numpy as np

from tensorkit._checks import as_array, unwrapped
from tensorkit._extras import is_instance
from tensorkit._types import Array
from tensorkit.tensors.entries import (
    EntryTensor,
    ObservedTensor,
    SparseTensor,
    is_sparse_array,
)
from tensorkit.tensors.labels import Labels, as_label_array
from tensorkit.tensors.tables import is_table


def as_tensor(x: Any, name: str) -> Array | EntryTensor:
    if type(x) is np.ndarray:
        return as_array(x, name)
    if isinstance(x := unwrapped(x), EntryTensor):
        return x
    if hasattr(x, "predict") and hasattr(x, "factors"):
        return x.to_dense()
    if is_data_array(x):
        return as_tensor(x.data, name)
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


def is_data_array(x: Any) -> bool:
    return is_instance(x, "xarray", "DataArray")


def labels_of(x: Any) -> Labels | None:
    if is_data_array(x):
        return Labels([str(name) for name in x.dims], [_coordinates(x, name) for name in x.dims])
    return x.labels if isinstance(x, EntryTensor) else None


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
