"""A start from a generalised eigenvalue problem, exact where the tensor has the rank asked.

It needs two modes that are at least as long as the rank (Leurgans, Ross and Abel, 1993).
"""

import numpy as np

from tensorkit._arrays.norms import unit_columns
from tensorkit._types import Array


def algebraic_start(core: Array, rank: int) -> list[Array] | None:
    """Factors with unit columns for a core in HOSVD form, or None if there are none to be had."""
    from scipy.linalg import eig

    first, second, *rest = np.argsort([-size for size in core.shape], kind="stable").tolist()
    if not rest or core.shape[second] < rank or core.shape[rest[0]] < 2:
        return None
    turned = core.transpose(first, second, *rest)
    slices = turned[:rank, :rank].reshape(rank, rank, -1)
    mixing = np.linalg.svd(slices.reshape(rank**2, -1), full_matrices=False)[2].conj()
    if len(mixing) < 2:
        return None
    values, vectors = eig((slices @ mixing[1]).T, (slices @ mixing[0]).T, homogeneous_eigvals=True)
    if core.dtype.kind != "c":
        # A conjugate pair spans the same plane as its real and imaginary parts.
        vectors = np.where(values[0].imag < 0, vectors.imag, vectors.real)
    if not np.isfinite(vectors).all():
        return None
    # Each eigenvector picks one component out of the first mode.
    parts = np.tensordot(vectors.T.astype(core.dtype), turned[:rank], 1)
    factors = {first: np.pad(np.linalg.pinv(vectors.T), ((0, len(turned) - rank), (0, 0)))}
    for axis, mode in enumerate([second, *rest], 1):
        unfolded = np.moveaxis(parts, axis, 1).reshape(rank, core.shape[mode], -1)
        factors[mode] = np.linalg.eigh(unfolded @ unfolded.conj().mT)[1][:, :, -1].T
    return [
        unit_columns(factors[mode])[0].astype(core.dtype, order="C") for mode in sorted(factors)
    ]
