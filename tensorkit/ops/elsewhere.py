"""The operations on arrays that stay where they are: on a device, under Dask, or on disk."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tensorkit._arrays import device
from tensorkit._arrays.norms import divide
from tensorkit._arrays.products import cheapest_order, double
from tensorkit._checks import as_array, working_dtype
from tensorkit._devices import (
    beside,
    conjugate,
    dtype_of,
    is_dask_array,
    is_on_device,
    namespace,
    to_host,
)
from tensorkit._pieces.base import everywhere
from tensorkit._pieces.blocks import Blocks
from tensorkit._pieces.passes import SharedPasses
from tensorkit._types import Shape
from tensorkit.data.chunked import ChunkedData
from tensorkit.data.elsewhere import as_blocks
from tensorkit.models import Model


def stays(x: Any) -> bool:
    """Whether the results of operations on x stay beside it, through the array API."""
    return type(x) is not np.ndarray and (is_on_device(x) or is_dask_array(x))


def as_operand(x: Any, name: str) -> Any:
    return x if stays(x) else as_array(x, name)


def gathered(operands: Sequence[Any]) -> list[Any]:
    """All beside the first that stays, in a common working dtype."""
    first = next(filter(stays, operands))
    arrays = [as_operand(each, "each operand") for each in operands]
    dtype = np.result_type(*(working_dtype(dtype_of(array)) for array in arrays))
    if is_dask_array(first):
        return [namespace(first).asarray(array).astype(dtype) for array in arrays]
    return [beside(first, array, dtype) for array in arrays]


def mode_products(x: Any, matrices: Mapping[int, Any], removed: Shape) -> Any:
    if is_dask_array(x):
        blocks: Any = as_blocks(x)
        for mode in cheapest_order(matrices):
            blocks = blocks.contracted(np.asarray(matrices[mode]), mode)
        return blocks.array.squeeze(removed)
    return namespace(x).squeeze(device.contract_modes(x, matrices), axis=removed)


def mttkrp(x: Any, others: Mapping[int, Any], mode: int) -> Any:
    if not is_dask_array(x):
        product = device.contract_components(x, others)
        return namespace(x).reshape(product, (x.shape[mode], product.shape[-1]))
    factors = [np.asarray(others.get(m, others[max(others)])) for m in range(x.ndim)]
    return SharedPasses(as_blocks(x), is_cp=True)(factors, mode)  # type: ignore[arg-type]


def outer(arrays: Sequence[Any]) -> Any:
    product = arrays[0] * 1
    for array in arrays[1:]:
        product = product[(..., *[None] * array.ndim)] * array
    return product


def norm(blocks: Blocks) -> float:
    squares = ChunkedData(blocks).squared_norm
    if 1e-280 < squares < math.inf or math.isnan(squares):
        return math.sqrt(squares)
    scales = blocks.pieces().sums(
        everywhere(_own_norm, blocks.arithmetic.unit_scale, blocks.arithmetic.squared_norm),
        lambda at: at,
    )
    return math.hypot(*scales.values())


def _own_norm(unit_scale: Any, squared_norm: Any, block: Any) -> float:
    scale = unit_scale(block)
    return scale * math.sqrt(squared_norm(divide(block, scale)))


def inner(a: Any, b: Any) -> Any:
    if isinstance(a, Model):
        return inner(b, a).conjugate()
    if isinstance(b, Model):
        (a, *factors), coefficients = gathered([a, *b.factors]), next(iter(b))
        a = conjugate(a)
        if coefficients.ndim > 1:
            return inner(coefficients.conj(), mode_products(a, dict(enumerate(factors)), ()))
        sums = to_host(mttkrp(a, dict(enumerate(factors[1:], 1)), 0))
        return np.einsum("ir,ir,r->", sums, b.factors[0], coefficients).item()
    a, b = gathered([a, b])
    xp = namespace(a)
    total = xp.sum(conjugate(a) * b, dtype=getattr(xp, double(dtype_of(a)).name))
    return complex(total) if dtype_of(a).kind == "c" else float(total)
