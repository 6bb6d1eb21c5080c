"""How kernels are compiled: once for each dtype, on first use, and cached on disk.

Left to itself, numba compiles again for every memory layout and for read-only arrays. Here the
annotations give one signature that accepts them all.
"""

from collections.abc import Callable
from contextlib import suppress
from inspect import get_annotations
from typing import Annotated, Any

import numba
import numpy as np
from numba import types

from tensorkit._types import Array, DType


def _array(ndim: int, layout: str, dtype: Any = None, *, readonly: bool = False) -> Any:
    return lambda own: types.Array(dtype or own, ndim, layout, readonly=readonly)


def _double(ndim: int) -> Any:
    def resolve(own: Any) -> Any:
        double = types.complex128 if isinstance(own, types.Complex) else types.float64
        return types.Array(double, ndim, "C")

    return resolve


# In: any strides, never written. Rows: C-contiguous, never written. Out: written.
type In1 = Annotated[Array, _array(1, "A", readonly=True)]
type In2 = Annotated[Array, _array(2, "A", readonly=True)]
type In3 = Annotated[Array, _array(3, "A", readonly=True)]
type Rows1 = Annotated[Array, _array(1, "C", readonly=True)]
type Rows2 = Annotated[Array, _array(2, "C", readonly=True)]
type Out1 = Annotated[Array, _array(1, "C")]
type Out2 = Annotated[Array, _array(2, "C")]
type Out3 = Annotated[Array, _array(3, "C")]
type StridedOut3 = Annotated[Array, _array(3, "A")]
type Double2 = Annotated[Array, _double(2)]
type Double3 = Annotated[Array, _double(3)]
type Sums1 = Annotated[Array, _array(1, "C", types.float64)]
type Sums2 = Annotated[Array, _array(2, "C", types.float64)]
type Counts = Annotated[Array, _array(1, "C", types.int64)]
type Counts2 = Annotated[Array, _array(2, "C", types.int64)]
type Positions = Annotated[Array, _array(1, "A", types.int32, readonly=True)]
type Indices = Annotated[Array, _array(2, "A", types.int32, readonly=True)]
type OutIndices = Annotated[Array, _array(2, "C", types.int32)]

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
# Sums may be reordered and fused, but NaN keeps its meaning: it marks an unknown entry.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}

# For functions that only kernels call.
helper = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)
# For the body of an inner loop, which LLVM may judge too long to copy.
inlined = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, **_OPTIONS)


class Kernel(dict[DType, Callable[..., Any]]):
    """A function compiled for the dtype of its first argument."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __missing__(self, dtype: DType) -> Callable[..., Any]:
        own = numba.from_dtype(np.dtype(dtype))
        signature = tuple(
            _SCALARS.get(annotation) or annotation.__value__.__metadata__[0](own)
            for name, annotation in get_annotations(self._function).items()
            if name != "return"
        )
        compiled = numba.njit(self._function, nogil=True, no_cfunc_wrapper=True, **_OPTIONS)
        # Where no cache folder can be written, the code lives in memory.
        with suppress(RuntimeError):
            compiled.enable_caching()
        compiled.compile(signature)
        compiled.disable_compile()
        self[dtype] = compiled
        return compiled

    def __call__(self, *arguments: Any) -> Any:
        return self[arguments[0].dtype](*arguments)
