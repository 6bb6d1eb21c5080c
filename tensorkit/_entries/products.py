"""Sums over groups of entries, and a model's values at entries."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tensorkit import _kernels
from tensorkit._entries.sorting import (
    ENTRY_WORK,
    Groups,
    group_by_modes,
    require_short_modes,
)
from tensorkit._entries.table import pack, padded, padded_zeros
from tensorkit._memory import require_memory
from tensorkit._types import Array, DType, Shape

type Packed = tuple[Array, Array]


def _sum_groups(kernel: Callable[..., Any], groups: Groups, shape: Shape, *factors: Any) -> Array:
    """Run a kernel of `_kernels.groups` that gives an array of `shape` for each group."""
    n_groups, n_entries = len(groups.starts) - 1, int(groups.starts[-1] - groups.starts[0])
    n_tasks = _kernels.tasks.task_count(
        n_entries * (ENTRY_WORK + math.prod(shape)), min(32, n_entries)
    )
    require_memory((n_groups, *shape), groups.values.dtype, "The product", "Use lower ranks.")
    out = np.zeros((n_groups + n_tasks, *shape), groups.values.dtype)
    heads = np.zeros(n_tasks, np.int64)
    if n_entries:
        kernel(*groups, *factors, out, heads, n_tasks)
    for task in range(1, n_tasks):
        out[heads[task]] += out[n_groups + task]
    return out[:n_groups]


def mttkrp(groups: Groups, factors: Packed) -> Array:
    return _sum_groups(_kernels.sparse.mttkrp, groups, (int(factors[1][0, 1]),), *factors)


def unsorted_mttkrp(
    indices: Array, values: Array, shape: Shape, others: Sequence[Array], mode: int
) -> Array:
    """One MTTKRP of entries in any order, given the factors of the other modes."""
    require_short_modes(shape)
    values = values.astype(np.result_type(values, *others), copy=False)
    kept = [other for other in range(len(shape)) if other != mode]
    columns, rank = indices.T[kept].T, others[0].shape[1]
    # Each task adds into a matrix of its own, which must not outweigh its entries.
    most = min(8, max(2, len(values) // (16 * shape[mode])))
    n_tasks = _kernels.tasks.task_count(len(values) * (ENTRY_WORK + rank), most)
    require_memory((n_tasks, shape[mode], rank), values.dtype, "The product", "Use a lower rank.")
    parts, factors = (
        padded_zeros((n_tasks, shape[mode], rank), values.dtype),
        pack(others, values.dtype),
    )
    _kernels.sparse.scattered_mttkrp(values, columns, indices[:, mode], *factors, parts, n_tasks)
    return parts[..., :rank].sum(axis=0)


def poisson_ratios(groups: Groups, factors: Packed, rows: Array, floor: float) -> Array:
    """The MTTKRP of the entries divided by a CP model, whose remaining factor is `rows`."""
    wide = padded(rows, rows.dtype)
    sums = _sum_groups(_kernels.poisson.ratio_sums, groups, wide.shape[1:], *factors, wide, floor)
    return sums[:, : rows.shape[1]]


def kronecker_sums(groups: Groups, factors: Packed) -> Array:
    """Σ value · (outer product of the factor rows) for each group: shape (groups, *ranks)."""
    ranks = factors[1][:, 1].tolist()
    sums = _sum_groups(
        _kernels.sparse.kronecker_sums, groups, (math.prod(ranks[:-1]), ranks[-1]), *factors
    )
    return sums.reshape(len(sums), *ranks)


def row_equations(groups: Groups, factors: Packed, core: Array, rank: int) -> Array:
    """Each group's normal equations, as the upper triangle of [Z v]ᴴ[Z v]."""
    return _sum_groups(
        _kernels.observed.row_equations, groups, (rank + 1, rank + 1), *factors, core
    )


def core_matrix(core: Array | None, mode: int, dtype: DType) -> Array:
    """The `core` of `_kernels.groups.design_rows`; None stands for CP."""
    if core is None:
        return np.empty((0, 0), dtype)
    return padded(np.moveaxis(core, mode, -1).reshape(-1, core.shape[mode]), dtype)


def model_values(
    indices: Array, factors: Sequence[Array], coefficients: Array, dtype: DType
) -> Array:
    """The entries of a CP model, given its weights, or of a Tucker model, given its core."""
    if len(indices) * len(factors) < sum(map(len, factors)):
        # A few entries must not cost a copy of every factor.
        factors = [factor[column] for factor, column in zip(factors, indices.T, strict=True)]
        indices = np.arange(len(indices)).repeat(len(factors)).reshape(indices.shape)
    indices, out = indices.astype(np.int32, copy=False), np.zeros(len(indices), dtype)
    n_tasks = _kernels.tasks.task_count(len(out) * (ENTRY_WORK + 4 * coefficients.size), 32)
    if coefficients.ndim == 1:
        first = factors[0] if (coefficients == 1).all() else factors[0] * coefficients
        _kernels.observed.cp_values(*pack([first, *factors[1:]], dtype), indices, out, n_tasks)
    else:
        _kernels.observed.tucker_values(
            np.ascontiguousarray(factors[0], dtype),
            indices[:, 0],
            indices[:, 1:],
            *pack(factors[1:], dtype),
            core_matrix(coefficients, 0, dtype),
            out,
            n_tasks,
        )
    return out


def project(
    indices: Array, values: Array, shape: Shape, matrices: Mapping[int, Array]
) -> tuple[Array, Array]:
    """Sum modes against the rows of matrices.

    Gives the combinations of the other modes' indices that occur, and a dense block for each.
    """
    others = [mode for mode in range(len(shape)) if mode not in matrices]
    keys, groups = group_by_modes(indices, values, shape, others, list(matrices))
    return keys[groups.starts[:-1]], kronecker_sums(
        groups, pack(list(matrices.values()), values.dtype)
    )


def scatter_blocks(keys: Array, blocks: Array, shape: Shape, block_modes: Sequence[int]) -> Array:
    """The dense array of `project`'s result, for a tensor of `shape`."""
    others = [mode for mode in range(len(shape)) if mode not in block_modes]
    sizes = (*(shape[mode] for mode in others), *blocks.shape[1:])
    require_memory(sizes, blocks.dtype, "The product", "Use lower ranks.")
    dense = np.zeros(sizes, blocks.dtype)
    dense[tuple(keys.T)] = blocks if others else blocks.sum(axis=0)
    return dense.transpose(np.argsort([*others, *block_modes]))
