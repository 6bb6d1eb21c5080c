"""The arithmetic on one block of a tensor in memory. `device` has the same for a GPU.

`matrices` maps modes to matrices. A partial CP product keeps each mode's axis, of size 1 once it
is contracted, and has one more for the components.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tensorkit import _kernels
from tensorkit._arrays.layout import as_matrix, compact, fibres, memory_order
from tensorkit._arrays.mttkrp import single_mttkrp
from tensorkit._arrays.norms import squared_distance, squared_norm, unit_scale
from tensorkit._arrays.products import (
    contract_mode,
    contract_modes,
    expand_into,
    khatri_rao,
    matmul,
    mode_gram,
    sum_of_products,
)
from tensorkit._checks import as_array
from tensorkit._types import Array

__all__ = [
    "as_matrix",
    "contract_components",
    "contract_mode",
    "contract_modes",
    "contract_to_host",
    "expand_into",
    "fibres",
    "matmul",
    "mode_gram",
    "prepared",
    "reduce_components",
    "squared_distance",
    "squared_norm",
    "sum_of_products",
    "unit_scale",
]

contract_to_host = contract_modes


def prepared(block: Any) -> Array:
    return compact(as_array(block, "x"))


def contract_components(x: Array, matrices: Mapping[int, Array]) -> Array:
    """Sum some modes against their factors, a component at a time."""
    kept = [mode for mode in range(x.ndim) if mode not in matrices]
    shape = [1 if mode in matrices else size for mode, size in enumerate(x.shape)]
    if len(kept) == 1:
        factors = [matrices.get(mode, matrices[max(matrices)]) for mode in range(x.ndim)]
        return single_mttkrp(x, factors, kept[0]).reshape(*shape, -1)
    first, *rest = sorted(matrices, key=lambda mode: -x.shape[mode])
    partial = np.moveaxis(
        contract_mode(x, matrices[first], first)[..., None], [first, -1], [-1, first]
    )
    for mode in rest:
        axes = [*range(x.ndim + 1)]
        summed = np.einsum(
            partial, axes, matrices[mode], [mode, x.ndim], axes[:mode] + axes[mode + 1 :]
        )
        partial = np.expand_dims(summed, mode)
    return partial


def reduce_components(partial: Array, matrices: Mapping[int, Array]) -> Array:
    """Finish an MTTKRP from a partial product, given the factors of all open modes but its own."""
    order, rank = memory_order(partial[..., 0]), partial.shape[-1]
    own = max((mode for mode in order if mode not in matrices), key=partial.shape.__getitem__)
    ones, at = np.ones((1, rank), partial.dtype), order.index(own)
    before, after = (
        np.ascontiguousarray(khatri_rao([matrices[m] for m in side if m in matrices] or [ones]))
        for side in (order[:at], order[at + 1 :])
    )
    rows = np.ascontiguousarray(partial.transpose(*order, -1)).reshape(-1, rank)
    out = np.empty((partial.shape[own], rank), partial.dtype)
    n_tasks = _kernels.tasks.task_count(rows.size * _kernels.tasks.MEMORY_WORK, 8)
    _kernels.cp.reduce_to_mode(rows, before, after, out, n_tasks)
    return out
