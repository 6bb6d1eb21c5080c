"""Leading left singular vectors of an unfolding, through the Gram matrix of its short side.

A Gram matrix loses singular values below 1e-8 of the largest. Where those matter, a second Gram
matrix, of the data turned into the first one's eigenvectors, recovers them as a QR would.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tensorkit._arrays.eigen import Spectrum, all_eigenvectors, leading_eigenvectors, orthonormalize
from tensorkit._arrays.krylov import EXACT, block_width, dominant_eigenvectors
from tensorkit._arrays.layout import as_matrix, memory_order, slabs
from tensorkit._arrays.norms import squared_norm
from tensorkit._arrays.products import contract_mode, double, matmul, mode_gram
from tensorkit._memory import require_memory
from tensorkit._types import Array, DType

# A Gram matrix resolves sums of eigenvalues down to this part of its trace, with digits to spare,
_RESOLUTION = 1e-11
# and gives to full accuracy the vectors whose eigenvalue is at least this part of it.
_CLEAR = 1e-5
# A matrix this many blocks wide is better multiplied by a block many times than by itself once.
_BLOCKS_FOR_LANCZOS = 40


class Subspace(NamedTuple):
    basis: Array
    discarded: float
    """The squared norm that lies outside the basis."""


class ShortSide(NamedTuple):
    """What it takes to know of an unfolding X to find its left singular vectors."""

    size: int
    dtype: DType
    gram: Callable[[Array | None], Array]
    """X Xᴴ or, given a rotation V, that of Vᴴ X."""
    times: Callable[[Array], Array]
    """X Xᴴ times a block of vectors."""
    squared_norm: Callable[[], float]
    prefers_lanczos: bool


def leading_subspace(
    x: Array, mode: int, *, rank: int | None = None, budget: float = 0.0, guess: Array | None = None
) -> Subspace:
    """An orthonormal basis of `rank` columns, or of the fewest that discard at most `budget`."""
    size = x.shape[mode]
    if size * size <= x.size:
        return _short_side(x, mode, rank, budget, guess)
    tall = as_matrix(x, (mode,), tuple(other for other in memory_order(x) if other != mode))
    columns = tall.shape[1]
    right, discarded = _short_side(tall, 1, rank and min(rank, columns), budget, None)
    return Subspace(complete_basis(matmul(tall, right.conj()), rank or right.shape[1]), discarded)


def complete_basis(columns: Array, rank: int) -> Array:
    """`rank` orthonormal columns whose span holds those given."""
    missing = rank - columns.shape[1]
    return orthonormalize(np.pad(columns, ((0, 0), (0, missing))) if missing else columns)


def _short_side(
    x: Array, mode: int, rank: int | None, budget: float, guess: Array | None
) -> Subspace:
    matrix = x.T if mode else x

    def gram(rotation: Array | None) -> Array:
        if rotation is None:
            return mode_gram(x, mode)
        other = max((m for m in range(x.ndim) if m != mode), key=x.shape.__getitem__)
        pieces = (x[(slice(None),) * other + (part,)] for part in slabs(x.shape[other], x.size))
        grams = (mode_gram(contract_mode(piece, rotation.conj(), mode), mode) for piece in pieces)
        return sum(grams, next(grams))

    def times(block: Array) -> Array:
        return matmul(matrix, matmul(matrix.T, block.conj()).conj())

    is_wide = x.ndim == 2 and x.shape[mode] > _BLOCKS_FOR_LANCZOS * block_width(rank or 1)
    side = ShortSide(x.shape[mode], x.dtype, gram, times, lambda: squared_norm(x), is_wide)
    return short_side_subspace(side, rank, budget, guess)


def short_side_subspace(
    x: ShortSide, rank: int | None, budget: float, guess: Array | None = None
) -> Subspace:
    if rank and x.prefers_lanczos and (found := _by_lanczos(x, rank, guess)):
        return found
    require_memory((3, x.size, x.size), double(x.dtype), "The SVD", "Give ranks, and low ones.")
    gram = x.gram(None)
    total = float(gram.trace().real)
    # Single-precision data holds nothing below what a double-precision Gram matrix resolves.
    coarse = np.finfo(x.dtype).bits < 64
    if rank is not None:
        values, vectors = leading_eigenvectors(gram, rank, guess)
        discarded = max(total - float(values.sum()), 0.0)
        resolved = discarded >= _RESOLUTION * total or values[-1] >= _CLEAR * total
        if coarse or resolved or rank == len(gram):
            return Subspace(vectors.astype(x.dtype), discarded)
    if rank is not None or (budget < _RESOLUTION * total and not coarse):
        values, vectors = _refine(x, all_eigenvectors(gram)[1])
        rank = rank or _fewest(values, budget)
    else:
        spectrum = Spectrum(gram)
        rank = _fewest(spectrum.values, budget - 16 * np.finfo(np.float64).eps * total)
        values, vectors = spectrum.values, spectrum.vectors(rank)
    return Subspace(vectors[:, :rank].astype(x.dtype), float(values[rank:].sum()))


def _by_lanczos(x: ShortSide, rank: int, guess: Array | None) -> Subspace | None:
    """Without the Gram matrix, if the values that are kept are large enough to be resolved."""

    def times(block: Array) -> Array:
        return x.times(block.astype(x.dtype)).astype(block.dtype)

    effort = EXACT._replace(tolerance=max(EXACT.tolerance, 4 * float(np.finfo(x.dtype).eps)))
    values, vectors = dominant_eigenvectors(times, x.size, rank, double(x.dtype), effort, guess)
    total = x.squared_norm()
    if values[-1] < max(_CLEAR, 1e4 * effort.tolerance) * values[0]:
        return None
    return Subspace(vectors.astype(x.dtype), max(total - float(values.sum()), 0.0))


def _fewest(values: Array, budget: float) -> int:
    """How many of the falling values to keep, so that the rest add up to at most `budget`."""
    return max(1, int(np.count_nonzero(np.cumsum(values[::-1]) > budget)))


def _refine(x: ShortSide, vectors: Array) -> tuple[Array, Array]:
    """Squared singular values and vectors, to the accuracy of the data.

    After the rotation the rows are graded, and each entry of their Gram matrix is accurate relative
    to its own row and column. So the matrix scaled to unit diagonal has a usable square root.
    """
    gram = x.gram(vectors)
    lengths = np.sqrt(gram.diagonal().real)
    divisors = np.where(lengths > 0, lengths, 1)
    values, directions = all_eigenvectors(gram / divisors / divisors[:, None])
    rotation, singular_values, _ = np.linalg.svd(lengths[:, None] * directions * np.sqrt(values))
    return singular_values**2, vectors @ rotation
