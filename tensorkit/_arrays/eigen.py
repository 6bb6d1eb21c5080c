"""Leading eigenvectors of a Gram matrix."""

import math

import numpy as np

from tensorkit._types import Array

# Subspace iteration pays when the rest of the spectrum is at most this part of the last value kept.
_GAP = 0.1
_ANGLE = 1e-14
# Up to these sizes, the plainer method is the faster one.
_WHOLE_SIZE, _TRIDIAGONAL_SIZE = 20, 64


def adjoint(matrix: Array) -> Array:
    return matrix.conj().T


def orthonormalize(matrix: Array) -> Array:
    """The Q of a Householder QR, which is orthonormal even where columns are zero."""
    from scipy.linalg import lapack

    # Straight to LAPACK: for a small matrix the wrappers take longer than the work.
    factorize, expand = lapack.get_lapack_funcs(("geqrf", "orgqr"), (matrix,))
    space = 64 * matrix.shape[1]
    reflectors, scales, *_ = factorize(matrix, lwork=space)
    return expand(reflectors, scales, lwork=space, overwrite_a=True)[0]


def triangular_factor(matrix: Array) -> Array:
    """The R of a QR: a small matrix that changes lengths as `matrix` does."""
    from scipy.linalg import lapack

    (factorize,) = lapack.get_lapack_funcs(("geqrf",), (matrix,))
    return np.triu(factorize(matrix, lwork=64 * matrix.shape[1])[0][: matrix.shape[1]])


def all_eigenvectors(gram: Array) -> tuple[Array, Array]:
    """Eigenvalues, falling and never negative, and their vectors."""
    values, vectors = np.linalg.eigh(gram)
    return np.maximum(values[::-1], 0), vectors[:, ::-1]


class Spectrum:
    """All eigenvalues of a Gram matrix, falling; then as many vectors as they show to be needed.

    It takes half the time of `eigh`, with or without a subset, when few vectors are.
    """

    def __init__(self, gram: Array, expected_rank: int = 0) -> None:
        from scipy.linalg import lapack

        self._gram, self._vectors = gram, None
        if len(gram) <= max(_WHOLE_SIZE, 2 * expected_rank) or gram.dtype.kind == "c":
            self.values, self._vectors = all_eigenvectors(gram)
            return
        self._reduced = lapack.dsytrd(gram, lower=1, lwork=32 * len(gram))[:4]
        self._rising = lapack.dsterf(*self._reduced[1:3])[0]
        self.values = np.maximum(self._rising[::-1], 0)

    def vectors(self, rank: int) -> Array:
        if self._vectors is None and 2 * rank <= len(self._gram) and self.values[0] > 0:
            vectors = self._by_inverse_iteration(rank)
            if np.abs(vectors.T @ vectors - np.eye(rank)).max() < 1e-14:
                return vectors
        if self._vectors is None:
            self._vectors = all_eigenvectors(self._gram)[1]
        return self._vectors[:, :rank]

    def _by_inverse_iteration(self, rank: int) -> Array:
        from scipy.linalg import lapack

        reflectors, diagonal, off_diagonal, scales = self._reduced
        size, unit = len(diagonal), self.values[0]
        one_block = np.ones(size, np.int32), np.full(size, size, np.int32)
        vectors, failures = lapack.dstein(
            diagonal / unit, off_diagonal / unit, self._rising[-rank:] / unit, *one_block
        )
        vectors[1:] = lapack.dormqr("L", "N", reflectors[1:, :-1], scales, vectors[1:], 64 * size)[
            0
        ]
        return vectors[:, ::-1] * (not failures)


def leading_eigenvectors(gram: Array, rank: int, guess: Array | None = None) -> tuple[Array, Array]:
    """The `rank` largest eigenvalues, falling, and their vectors."""
    worth_trying = len(gram) > max(_TRIDIAGONAL_SIZE, 3 * rank)
    if worth_trying and (found := _across_a_gap(gram, rank, guess)):
        return found
    spectrum = Spectrum(gram, rank)
    return spectrum.values[:rank], spectrum.vectors(rank)


def _across_a_gap(gram: Array, rank: int, guess: Array | None) -> tuple[Array, Array] | None:
    """Subspace iteration, if the spectrum provably falls away after `rank` values.

    What the Frobenius norm has left after the Ritz values bounds every other eigenvalue. That both
    proves that the subspace is the leading one and says how fast the iteration reaches it.
    """
    if guess is None:
        start = gram[:, np.argsort(gram.diagonal().real)[-rank:]]
        guess = orthonormalize(gram @ orthonormalize(start))
    squares = np.vdot(gram.T, gram.T).real
    image = gram @ guess
    if np.vdot(image, image).real < (1 - _GAP**2 / rank) * squares:
        return None
    values, basis, image = _ritz(gram, orthonormalize(image))
    # The added term covers the rounding in the difference.
    rest = math.sqrt(max(squares - values @ values, 0) + 1e-14 * squares)
    if not rest < _GAP * values[-1]:
        return None
    angle = np.linalg.norm((image - basis * values) / values)
    if angle > _ANGLE:
        for _ in range(math.ceil(math.log(_ANGLE / angle) / math.log(rest / values[-1]))):
            basis = orthonormalize(image)
            image = gram @ basis
        values, basis, _ = _ritz(gram, basis)
    return values, basis


def _ritz(gram: Array, basis: Array) -> tuple[Array, Array, Array]:
    image = gram @ basis
    values, rotation = all_eigenvectors(adjoint(basis) @ image)
    return values, basis @ rotation, image @ rotation


def product_svd(left: Array, right: Array) -> tuple[Array, Array, Array]:
    """u, s and v such that left @ right.T = u * s @ v.T, without forming it."""
    bases = [orthonormalize(m) if len(m) > m.shape[1] else np.eye(len(m)) for m in (left, right)]
    u, values, vt = np.linalg.svd((bases[0].T @ left) @ (right.T @ bases[1]), full_matrices=False)
    return bases[0] @ u, values, bases[1] @ vt.T


def leverage(matrix: Array) -> Array:
    """The diagonal of the projection on a matrix's columns: each row's say in a fit to them."""
    bases, values, _ = np.linalg.svd(matrix, full_matrices=False)
    kept = values >= values[0] * max(matrix.shape) * np.finfo(values.dtype).eps
    return np.sum(np.abs(bases[:, kept]) ** 2, axis=1, dtype=float)
