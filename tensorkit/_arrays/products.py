"""Products of dense arrays."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from tensorkit import _kernels
from tensorkit._arrays.layout import (
    as_matrix,
    fibres,
    in_memory_order,
    inverse,
    memory_order,
    slabs,
)
from tensorkit._checks import in_common_dtype
from tensorkit._memory import require_memory
from tensorkit._threads import in_threads
from tensorkit._types import Array, DType

# Below this many multiply-adds, the call costs more than the kernel saves.
_KERNEL_WORK = 1 << 19
_KERNEL_SIZE = 1 << 12
# A product with fewer columns than this is limited by memory, and takes no less time.
MEMORY_BOUND_COLUMNS = 12


def product_tasks(rows: int, depth: int, columns: int) -> int:
    work = rows * max(depth, MEMORY_BOUND_COLUMNS) * max(columns, MEMORY_BOUND_COLUMNS)
    # Each task packs the right operand for itself, which pays only over many rows.
    return _kernels.tasks.task_count(work, min(64, max(rows // 512, 4)))


def matmul(a: Array, b: Array) -> Array:
    """a @ b, where `a` is a matrix or a stack of them, and `b` is a matrix."""
    depth, columns = b.shape
    if a.size * columns < _KERNEL_WORK or columns == 1:
        return a @ b
    out = np.empty((*a.shape[:-1], columns), a.dtype)
    stack, results = (a, out) if a.ndim == 3 else (a[None], out[None])
    multiply_stack(stack, b, results, product_tasks(a.size // depth, depth, columns))
    return out


def multiply_stack(stack: Array, b: Array, out: Array, n_tasks: int) -> None:
    # The tile runs down the rows of one matrix, so a stack of very short ones is turned over.
    if stack.shape[1] < min(8, len(stack)):
        stack, out = stack.transpose(1, 0, 2), out.transpose(1, 0, 2)
    _kernels.matmul.matmul(stack, b[None], out, n_tasks)


def expand_into(stack: Array, basis: Array, out: Array) -> None:
    """out = stack @ basis.T, where the matrices of `out` have contiguous rows or columns."""
    n_tasks = _kernels.tasks.task_count(out.size * max(basis.shape[1], MEMORY_BOUND_COLUMNS), 16)
    if out.strides[2] == out.itemsize:
        _kernels.matmul.matmul(stack, basis.T[None], out, n_tasks)
    else:
        _kernels.matmul.matmul(basis[None], stack.mT, out.mT, n_tasks)


def sum_of_products(a: Array, b: Array) -> Array:
    """Σᵢ a[i]ᵀ @ b[i] for two stacks of tall matrices."""
    if len(a) == 1 and (piece := a.shape[1] // 8) >= 512:
        # One product with a small result has too few rows to share between threads.
        stacks = (m[0, : 8 * piece].reshape(8, piece, -1) for m in (a, b))
        return sum_of_products(*stacks) + a[0, 8 * piece :].T @ b[0, 8 * piece :]
    out = np.empty((len(a), a.shape[2], b.shape[2]), a.dtype)
    n_tasks = _kernels.tasks.task_count(a.size * max(b.shape[2], MEMORY_BOUND_COLUMNS), 8)
    _kernels.matmul.matmul(a.mT, b, out, n_tasks)
    return out.sum(axis=0)


def overlaps(a: Array, b: Array) -> Array:
    """aᴴ @ b for two tall matrices."""
    return sum_of_products(a.conj()[None], b[None])


def contract_mode(x: Array, matrix: Array, mode: int) -> Array:
    """Sum a mode against the rows of `matrix`, whose columns take its place.

    The new mode comes out fastest in memory, which is how the kernel writes it.
    """
    block, order = in_memory_order(x)
    axis = order.index(mode)
    product = matmul(fibres(block, axis, axis + 1), matrix)
    shape = (*block.shape[:axis], *block.shape[axis + 1 :], matrix.shape[1])
    return product.reshape(shape).transpose(inverse((*order[:axis], *order[axis + 1 :], mode)))


def contract_modes(x: Array, matrices: Mapping[int, Array]) -> Array:
    """`contract_mode` for several modes."""
    for mode in cheapest_order(matrices):
        x = contract_mode(x, matrices[mode], mode)
    return x


def cheapest_order(matrices: Mapping[int, Array]) -> list[int]:
    """The modes, in the order with the fewest multiplications."""

    def urgency(mode: int) -> float:
        # Exchanging two neighbours shows that sorting by this key is optimal.
        rows, columns = matrices[mode].shape
        return 1 / max(rows, 1) - 1 / max(columns, 1)

    return sorted(matrices, key=urgency)


def contract_vectors(x: Array, vectors: Mapping[int, Array]) -> Array:
    """Sum modes against vectors, which removes them."""
    block, order = in_memory_order(x)
    modes = list(order)
    while pending := [axis for axis, mode in enumerate(modes) if mode in vectors]:
        # The first and last axes each take one call to BLAS, and so use its threads.
        axis = max(pending, key=lambda axis: (axis in (0, len(modes) - 1), block.shape[axis]))
        shape = block.shape[:axis] + block.shape[axis + 1 :]
        stack, vector = fibres(block, axis, axis + 1), vectors[modes.pop(axis)]
        if len(stack) == 1 or block.size < _KERNEL_WORK:
            block = (stack @ vector).reshape(shape)
        else:
            parts = (stack[rows] for rows in slabs(len(stack), block.size))
            block = np.concatenate(in_threads(vector.__rmatmul__, parts)).reshape(shape)
    return np.asarray(block).transpose(inverse(modes))


def contract_pair(a: Array, b: Array, of_a: Sequence[int], of_b: Sequence[int]) -> Array:
    """`numpy.tensordot`, with no copy of an operand that already is the matrix needed."""
    left = tuple(mode for mode in memory_order(a) if mode not in of_a)
    right = tuple(mode for mode in memory_order(b) if mode not in of_b)
    shared = tuple(mode for mode in memory_order(a) if mode in of_a)
    twins = tuple(of_b[of_a.index(mode)] for mode in shared)
    product = as_matrix(a, left, shared) @ as_matrix(b, twins, right)
    sizes = [a.shape[mode] for mode in left] + [b.shape[mode] for mode in right]
    return product.reshape(sizes).transpose(inverse([*left, *(a.ndim + mode for mode in right)]))


def khatri_rao(matrices: Sequence[Array]) -> Array:
    """The column-wise Kronecker product, the first matrix varying slowest."""
    product = matrices[0]
    for matrix in matrices[1:]:
        shape = (len(product) * len(matrix), matrix.shape[1])
        if shape[0] * shape[1] < _KERNEL_SIZE:
            product = (product[:, None] * matrix).reshape(shape)
            continue
        require_memory(shape, matrix.dtype, "The Khatri-Rao product", "mttkrp does without it.")
        slow, fast = map(np.ascontiguousarray, in_common_dtype([product, matrix]))
        product = np.empty(shape, slow.dtype)
        n_tasks = _kernels.tasks.task_count(product.size * 2 * _kernels.tasks.MEMORY_WORK, 16)
        _kernels.khatri_rao.pair(slow, fast, product, n_tasks)
    return product


def outer(arrays: Sequence[Array]) -> Array:
    product = arrays[0]
    for array in arrays[1:]:
        if product.size * array.size < _KERNEL_SIZE or array.size == 1:
            product = np.multiply.outer(product, array)
        else:
            whole = sum((array.shape for array in arrays), ())
            require_memory(whole, array.dtype, "The outer product", "Keep it as a CPModel.")
            column, row = in_common_dtype([product.reshape(-1, 1), array.reshape(1, -1)])
            out = np.empty((1, product.size, array.size), row.dtype)
            multiply_stack(
                column[None],
                row,
                out,
                _kernels.tasks.task_count(out.size * _kernels.tasks.MEMORY_WORK),
            )
            product = out.reshape(product.shape + array.shape)
    return product


def double(dtype: DType) -> DType:
    return np.promote_types(dtype, np.float64)


def mode_gram(x: Array, mode: int) -> Array:
    """X(n) X(n)ᴴ, in double precision."""
    block, order = in_memory_order(x)
    axis, size = order.index(mode), x.shape[mode]
    work = x.size * max(size // 2, 2 * MEMORY_BOUND_COLUMNS)
    # Each task has a matrix of its own; together they stay a small part of the data.
    n_tasks = _kernels.tasks.task_count(work, min(32, max(2, x.size // (16 * size * size))))
    parts = np.empty((n_tasks, size, size), double(x.dtype))
    _kernels.gram.partial_grams(fibres(block, axis, axis + 1), parts, n_tasks)
    gram = np.empty_like(parts[0])
    _kernels.gram.total_gram(parts, gram)
    return gram.T


def balanced_split(shape: Sequence[int]) -> int:
    """Where to cut the modes so that the two groups are as small as they can be."""
    return min(
        range(1, len(shape)), key=lambda cut: math.prod(shape[:cut]) + math.prod(shape[cut:])
    )
