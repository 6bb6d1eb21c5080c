"""The functions of `host`, in the array API, for C-ordered arrays on a device.

Small operands may come from the host, and small results go back to it.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tensorkit._arrays.layout import slabs
from tensorkit._arrays.norms import unit_scale as _unit_scale
from tensorkit._arrays.products import cheapest_order, double
from tensorkit._checks import working_dtype
from tensorkit._devices import beside, conjugate, dtype_of, in_c_order, namespace, to_host
from tensorkit._types import Array, Shape

# Slabs on a device are so many times as large as on the host.
_PARTS = 64


def prepared(x: Any) -> Any:
    xp, x = namespace(x), x.detach() if hasattr(x, "detach") else x
    x = xp.astype(x, getattr(xp, working_dtype(dtype_of(x)).name), copy=False)
    return in_c_order(x)


def fibres(x: Any, start: int, stop: int) -> Any:
    xp, shape = namespace(x), tuple(x.shape)
    before, size, after = (math.prod(s) for s in (shape[:start], shape[start:stop], shape[stop:]))
    if after == 1:
        return xp.reshape(x, (1, before, size))
    return xp.reshape(x, (before, size, after)).mT


def as_matrix(x: Any, rows: Shape, columns: Shape) -> Any:
    xp, sizes = namespace(x), (math.prod(x.shape[m] for m in side) for side in (rows, columns))
    return xp.reshape(xp.permute_dims(x, rows + columns), tuple(sizes))


def matmul(a: Any, b: Any) -> Any:
    b = beside(a, b)
    # As a stack of products, a transposed `a` is read where it lies.
    return a @ (namespace(a).broadcast_to(b, (a.shape[0], *b.shape)) if a.ndim == 3 else b)


def expand_into(stack: Any, basis: Array, out: Any) -> None:
    out[...] = matmul(stack, basis.T)


def sum_of_products(a: Any, b: Any) -> Array:
    xp = namespace(a)
    if a.shape[0] * a.shape[2] * b.shape[2] > math.prod(a.shape):
        a, b = (xp.reshape(each, (1, -1, each.shape[2])) for each in (a, b))
    return to_host(xp.sum(a.mT @ b, axis=0))


def contract_mode(x: Any, matrix: Any, mode: int) -> Any:
    xp, shape, matrix = namespace(x), tuple(x.shape), beside(x, matrix)
    before, after = math.prod(shape[:mode]), math.prod(shape[mode + 1 :])
    if after == 1:
        product = xp.reshape(x, (before, shape[mode])) @ matrix
    else:
        stack = xp.broadcast_to(matrix.mT, (before, matrix.shape[1], shape[mode]))
        product = stack @ xp.reshape(x, (before, shape[mode], after))
    return xp.reshape(product, (*shape[:mode], matrix.shape[1], *shape[mode + 1 :]))


def contract_modes(x: Any, matrices: Mapping[int, Any]) -> Any:
    for mode in cheapest_order(matrices):
        x = contract_mode(x, matrices[mode], mode)
    return x


def contract_to_host(x: Any, matrices: Mapping[int, Any]) -> Array:
    return to_host(contract_modes(x, matrices))


def contract_components(x: Any, matrices: Mapping[int, Any]) -> Any:
    xp, (first, *rest) = namespace(x), sorted(matrices, key=lambda mode: -x.shape[mode])
    product = xp.moveaxis(contract_mode(x, matrices[first], first), first, -1)
    return _summed(xp.expand_dims(product, axis=first), {mode: matrices[mode] for mode in rest})


def reduce_components(partial: Any, matrices: Mapping[int, Any]) -> Array:
    return to_host(_summed(partial, matrices)).reshape(-1, partial.shape[-1]).copy()


def _summed(partial: Any, matrices: Mapping[int, Any]) -> Any:
    xp = namespace(partial)
    for mode, matrix in matrices.items():
        shape = [size if axis == mode else 1 for axis, size in enumerate(partial.shape[:-1])]
        factor = xp.reshape(beside(partial, matrix), (*shape, partial.shape[-1]))
        partial = xp.sum(partial * factor, axis=mode, keepdims=True)
    return partial


def khatri_rao(matrices: Sequence[Any]) -> Any:
    xp, product = namespace(matrices[0]), matrices[0]
    for matrix in matrices[1:]:
        shape = product.shape[0] * matrix.shape[0], matrix.shape[1]
        product = xp.reshape(product[:, None, :] * matrix, shape)
    return product


def mode_gram(x: Any, mode: int) -> Array:
    """In double precision, to which a slab at a time is raised."""
    gram: Any = 0
    others = tuple(other for other in range(x.ndim) if other != mode)
    longest = max(others, key=x.shape.__getitem__)
    for rows in slabs(x.shape[longest], math.prod(x.shape) // _PARTS):
        slab = as_matrix(x[(slice(None),) * longest + (rows, ...)], (mode,), others)
        slab = beside(x, slab, double(dtype_of(x)))
        gram = gram + slab @ conjugate(slab).mT
    return to_host(gram)


def squared_norm(x: Any) -> float:
    xp, total = namespace(x), 0
    flat = xp.reshape(x, (-1,))
    with np.errstate(over="ignore"):  # The caller rescales data whose squares overflow.
        for part in slabs(flat.shape[0], flat.shape[0] // _PARTS):
            total = total + xp.linalg.vector_norm(beside(x, flat[part], double(dtype_of(x)))) ** 2
    return float(total)


def squared_distance(x: Any, model: Any) -> float:
    xp = namespace(x)
    return squared_norm(xp.where(xp.isnan(x), xp.zeros_like(x[:1, :1]), x - model))


def unit_scale(x: Any) -> float:
    xp = namespace(x)
    return _unit_scale(to_host(xp.reshape(xp.max(xp.abs(x)), (1,))))
