"""Leading eigenvectors of a large Gram matrix that is known only through products with it."""

from collections.abc import Callable

import numpy as np

from tensorkit._arrays.eigen import adjoint, all_eigenvectors
from tensorkit._arrays.products import matmul, mode_gram, sum_of_products
from tensorkit._types import Array, DType

# The relative residual to reach, and the most steps to take: for an answer, and for a start.
_EXACT, _ROUGH = (1e-11, 200), (1e-2, 12)
_BLOCKS_HELD = 4


def dominant_eigenvectors(
    times: Callable[[Array], Array], size: int, rank: int, dtype: DType, rough: bool = False
) -> tuple[Array, Array]:
    """The `rank` largest eigenvalues and their vectors, by block Lanczos with thick restarts.

    A block method finds every copy of a repeated eigenvalue, and counts repeat them all the time.
    The start is fixed, so the result does not depend on anyone's seed.
    """
    width = block_width(rank)
    basis, images = (np.empty((size, _BLOCKS_HELD * width), dtype) for _ in range(2))
    small = np.empty((_BLOCKS_HELD * width,) * 2, dtype)
    fresh = _orthogonal_to(
        np.random.default_rng(0).standard_normal((size, width)).astype(dtype), None
    )
    used = 0
    tolerance, most_steps = _ROUGH if rough else _EXACT
    for _ in range(most_steps):
        new, used = slice(used, used + fresh.shape[1]), used + fresh.shape[1]
        basis[:, new], images[:, new] = fresh, times(fresh)
        small[new, :used] = _overlaps(images[:, new], basis[:, :used])
        values, rotation = np.linalg.eigh(small[:used, :used])
        values, rotation = values[::-1], rotation[:, ::-1]
        vectors = matmul(basis[:, :used], rotation[:, :width])
        residuals = matmul(images[:, :used], rotation[:, :width]) - vectors * values[:width]
        lengths = np.sqrt(np.einsum("ij,ij->j", residuals.conj(), residuals).real)
        open_columns = lengths > tolerance * np.abs(values).max()
        if not open_columns[:rank].any():
            break
        if used + width > len(small):
            kept = 2 * width
            for array in basis, images:
                array[:, :kept] = matmul(array[:, :used], rotation[:, :kept])
            small[:kept, :kept], used = np.diag(values[:kept]), kept
        fresh = _orthogonal_to(residuals[:, open_columns] / lengths[open_columns], basis[:, :used])
    return values[:rank], vectors[:, :rank]


def block_width(rank: int) -> int:
    """Spare columns speed up the last ones wanted, and vector registers hold them for free."""
    return (rank + 3 + 7) // 8 * 8


def _overlaps(a: Array, b: Array) -> Array:
    return sum_of_products(a.conj()[None], b[None])


def _orthogonal_to(block: Array, basis: Array | None) -> Array:
    """Orthonormal columns for what `block` adds to `basis`. Twice is enough."""
    for _ in range(2):
        if basis is not None:
            block = block - matmul(basis, adjoint(_overlaps(block, basis)))
        values, vectors = all_eigenvectors(mode_gram(block, 1).T)
        clear = values > 1e-12 * values[0]
        block = matmul(block, vectors[:, clear] / np.sqrt(values[clear]))
    return block
