"""The operations on sparse tensors, for checked arguments. None makes its input dense."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tensorkit._arrays import norms
from tensorkit._checks import as_array
from tensorkit._entries import products
from tensorkit._entries.sorting import require_short_modes, run_starts, sort_entries
from tensorkit._memory import require_memory
from tensorkit._types import Array, Shape
from tensorkit.tensors import EntryTensor, ObservedTensor, SparseTensor
from tensorkit.tensors.convert import as_tensor


def as_operand(x: Any, name: str) -> Array | SparseTensor:
    if type(x) is np.ndarray:
        return as_array(x, name)
    tensor = as_tensor(x, name)
    if isinstance(tensor, ObservedTensor):
        raise TypeError(
            f"{name} is an ObservedTensor, whose unknown entries leave this operation undefined. "
            "To count them as zero, use SparseTensor(x.indices, x.values, x.shape)."
        )
    return tensor  # type: ignore[return-value]


def unfold(x: SparseTensor, mode: int, columns: Shape) -> Any:
    from scipy.sparse import csr_array

    n_columns = math.prod(x.shape[other] for other in columns)
    if n_columns >= 2**63:
        raise ValueError(
            f"Mode {mode} of shape {x.shape} unfolds to {n_columns} columns, more than the 2⁶³ "
            "that a matrix can index. mttkrp and mode_product need no unfolding."
        )
    positions = np.zeros(len(x.values), np.int64)
    for other in columns:
        positions = positions * x.shape[other] + x.indices[:, other]
    return csr_array((x.values, (x.indices[:, mode], positions)), (x.shape[mode], n_columns))


def fold(matrix: SparseTensor, mode: int, columns: Shape, shape: Shape) -> SparseTensor:
    indices = np.empty((len(matrix.values), len(shape)), np.int64)
    indices[:, mode], positions = matrix.indices.T
    for other in reversed(columns):
        positions, indices[:, other] = np.divmod(positions, np.int64(shape[other]))
    return SparseTensor(indices, matrix.values, shape)


def mode_products(x: SparseTensor, rights: Mapping[int, Array], removed: Shape) -> Any:
    """A `SparseTensor` while two or more modes are untouched, and else an array."""
    if not rights:
        return x
    require_short_modes(x.shape)
    values = x.values.astype(np.result_type(x.values, *rights.values()), copy=False)
    keys, blocks = products.project(x.indices, values, x.shape, rights)
    if keys.shape[1] < 2:
        return products.scatter_blocks(keys, blocks, x.shape, list(rights)).squeeze(removed)[()]
    others = [mode for mode in range(x.ndim) if mode not in rights]
    columns = np.delete(np.argsort([*others, *rights]), removed)
    sizes = np.array([*(x.shape[mode] for mode in others), *blocks.shape[1:]])
    indices = _all_pairs(keys, np.argwhere(np.ones(blocks.shape[1:], bool)))
    return SparseTensor(indices[:, columns], blocks.ravel(), sizes[columns].tolist())


def outer(operands: Sequence[Array | SparseTensor]) -> SparseTensor:
    indices, values, shape = np.empty((1, 0), np.int32), np.ones(1, np.float32), ()
    for x in map(_as_sparse, operands):
        indices, values = _all_pairs(indices, x.indices), np.outer(values, x.values).ravel()
        shape += x.shape  # type: ignore[assignment]
    return SparseTensor(indices, values, shape)


def khatri_rao(matrices: Sequence[Array | SparseTensor]) -> Any:
    from scipy.sparse import hstack, kron

    columns = [unfold(_as_sparse(matrix), 1, (0,)) for matrix in matrices]
    results = []
    for r in range(matrices[0].shape[1]):
        results.append(columns[0][[r]].T)
        for matrix in columns[1:]:
            results[-1] = kron(results[-1], matrix[[r]].T, format="csc")
    return hstack(results, format="csc")


def inner(a: EntryTensor, b: Any) -> float | complex:
    """The inner product with an array, a model or other entries, over the entries of `a`."""
    if isinstance(b, np.ndarray):
        return norms.inner(a.values, b[tuple(a.indices.T)])
    if not isinstance(b, EntryTensor):
        return norms.inner(a.values, b.predict(a.indices))
    # After a stable sort, a cell that both list is a run of two, with that of `a` first.
    both = np.concatenate([a.indices, b.indices]), np.concatenate([a.values, b.values])
    indices, values = sort_entries(*both, a.shape)
    starts = run_starts(indices)
    pairs = starts[:-1][np.diff(starts) == 2]
    return norms.inner(values[pairs], values[pairs + 1])


def _as_sparse(x: Array | SparseTensor) -> SparseTensor:
    return x if isinstance(x, SparseTensor) else SparseTensor.from_dense(x)


def _all_pairs(slow: Array, fast: Array) -> Array:
    """Each row of `slow` followed by each row of `fast`."""
    shape = (len(slow) * len(fast), slow.shape[1] + fast.shape[1])
    require_memory(shape, np.dtype(np.int64), "The product's indices", "Use smaller operands.")
    return np.hstack([slow.repeat(len(fast), axis=0), np.tile(fast, (len(slow), 1))])
