"""Entry-wise work on large arrays, shared between threads."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorkit._arrays.layout import contiguous_copy, memory_order, slab_axis, slabs
from tensorkit._threads import in_threads
from tensorkit._types import Array

_THREADED_SIZE = 1 << 19


def entrywise(ufunc: np.ufunc, *operands: Any) -> Array:
    """``ufunc(*operands)``, laid out like the largest of them."""
    like = max(operands, key=lambda operand: getattr(operand, "size", 0))
    if like.size < _THREADED_SIZE:
        return ufunc(*operands)
    dtype = ufunc(*(x.flat[:0] if np.ndim(x) else x for x in operands)).dtype
    return _filled(np.empty_like(like, dtype), ufunc, operands)


def copied(x: Array) -> Array:
    """A copy that lies in memory as x does."""
    if x.size < _THREADED_SIZE:
        return x.copy("K")
    return _filled(np.empty_like(x), lambda source, out: np.copyto(out, source), (x,))


def fortran_copy(x: Array) -> Array:
    if x.size < _THREADED_SIZE or x.dtype == np.bool_:
        return x.copy("F")
    return copied(x) if x.flags.f_contiguous else contiguous_copy(x.T).T


def _filled(out: Array, function: Callable[..., object], operands: tuple[Any, ...]) -> Array:
    order = memory_order(out)
    mode = order[slab_axis(out.transpose(order).shape)]

    def fill(rows: slice) -> None:
        part = (slice(None),) * mode + (rows,)
        pieces = (np.broadcast_to(x, out.shape)[part] if np.ndim(x) else x for x in operands)
        function(*pieces, out=out[part])

    in_threads(fill, slabs(out.shape[mode], out.size))
    return out
