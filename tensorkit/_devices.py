"""Telling where an array lies, and moving small ones between the host and a device."""

from typing import Any

import numpy as np

from tensorkit._extras import is_instance, require
from tensorkit._types import Array, DType

# These follow the array API too, but have routes of their own or cannot be written in place.
_NOT_DEVICES = "numpy", "sparse", "jax", "jaxlib", "dask"


def is_on_device(x: Any) -> bool:
    """Whether x is for the array API: a PyTorch or CuPy array, say."""
    if isinstance(x, np.ndarray):
        return False
    if hasattr(type(x), "__array_namespace__"):
        return type(x).__module__.partition(".")[0] not in _NOT_DEVICES
    return is_instance(x, "torch", "Tensor") or is_instance(x, "cupy", "ndarray")


def is_dask_array(x: Any) -> bool:
    return is_instance(x, "dask.array", "Array")


def is_on_disk(x: Any) -> bool:
    kinds = ("numpy", "memmap"), ("h5py", "Dataset"), ("zarr", "Array")
    return any(is_instance(x, *kind) for kind in kinds)


def namespace(x: Any) -> Any:
    return (
        np if isinstance(x, np.ndarray) else require("array_api_compat", "gpu").array_namespace(x)
    )


def dtype_of(x: Any) -> DType:
    name = str(x.dtype).rpartition(".")[2]
    return np.dtype("float16" if name.startswith(("bfloat", "float8")) else name)


def in_c_order(x: Any) -> Any:
    if isinstance(x, np.ndarray):
        return np.ascontiguousarray(x)
    xp = namespace(x)
    return xp.reshape(xp.reshape(x, (-1,)), x.shape)


def conjugate(x: Any) -> Any:
    if isinstance(x, np.ndarray):
        return x.conj()
    return namespace(x).conj(x) if dtype_of(x).kind == "c" else x


def to_host(x: Any) -> Array:
    if is_instance(x, "torch", "Tensor"):
        return (x.float() if dtype_of(x) == np.float16 else x).numpy(force=True)
    if is_instance(x, "cupy", "ndarray"):
        return x.get()
    return np.from_dlpack(x) if is_on_device(x) else np.asarray(x)


def beside(x: Any, array: Any, dtype: DType | None = None) -> Any:
    """`array` on the device of x, and in its dtype unless another is given."""
    xp = namespace(x)
    kind = x.dtype if dtype is None else getattr(xp, dtype.name)
    if isinstance(array, np.ndarray):
        # PyTorch takes neither negative strides nor memory that it may not write.
        array = np.array(array, dtype or dtype_of(x), order="C")
    return xp.asarray(array, dtype=kind, device=getattr(x, "device", None))
