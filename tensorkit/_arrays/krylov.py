"""Leading eigenvectors of a large Gram matrix that is known only through products with it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tensorkit._arrays.eigen import adjoint, all_eigenvectors
from tensorkit._arrays.products import matmul, mode_gram, overlaps
from tensorkit._types import Array, DType


class Effort(NamedTuple):
    tolerance: float
    """The residual to reach, relative to the largest eigenvalue."""
    most_steps: int


# For an answer, and for a start.
EXACT, ROUGH = Effort(1e-11, 200), Effort(1e-2, 12)
_BLOCKS_HELD = 4


def dominant_eigenvectors(
    times: Callable[[Array], Array],
    size: int,
    rank: int,
    dtype: DType,
    effort: Effort = EXACT,
    guess: Array | None = None,
) -> tuple[Array, Array]:
    """The `rank` largest eigenvalues and their vectors, by block Lanczos with thick restarts.

    A block method finds every copy of a repeated eigenvalue, and counts repeat them all the time.
    The start is fixed, so the result does not depend on anyone's seed.
    """
    width = block_width(rank)
    basis, images = (np.empty((size, _BLOCKS_HELD * width), dtype) for _ in range(2))
    small = np.empty((_BLOCKS_HELD * width,) * 2, dtype)
    guess = np.empty((size, 0), dtype) if guess is None else guess[:, :width]
    drawn = np.random.default_rng(0).standard_normal((size, width - guess.shape[1])) / size**0.5
    fresh, used = _orthogonal_to(np.hstack([guess, drawn], dtype=dtype), None), 0
    for step in range(effort.most_steps):
        new, used = slice(used, used + fresh.shape[1]), used + fresh.shape[1]
        basis[:, new], images[:, new] = fresh, times(fresh)
        small[new, :used] = overlaps(images[:, new], basis[:, :used])
        values, rotation = np.linalg.eigh(small[:used, :used])
        values, rotation = values[::-1], rotation[:, ::-1]
        vectors = matmul(basis[:, :used], rotation[:, :width])
        residuals = matmul(images[:, :used], rotation[:, :width]) - vectors * values[:width]
        lengths = np.sqrt(np.einsum("ij,ij->j", residuals.conj(), residuals).real)
        # A guess is always improved once, or a caller that iterates would stall at the tolerance.
        tolerance = effort.tolerance if step else EXACT.tolerance / 1e4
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


def _orthogonal_to(block: Array, basis: Array | None) -> Array:
    """Orthonormal columns for what `block` adds to `basis`. Twice is enough."""
    for _ in range(2):
        if basis is not None:
            block = block - matmul(basis, adjoint(overlaps(block, basis)))
        values, vectors = all_eigenvectors(mode_gram(block, 1).T)
        clear = values > 1e-12 * values[0]
        block = matmul(block, vectors[:, clear] / np.sqrt(values[clear]))
    return block
