"""Filling holes from their neighbours, along the modes whose order means something.

The covariance is a product of one for each mode, and is estimated from the known entries. Along a
mode with no order it comes out flat, and neighbours count no more than any other slice.
"""

import numpy as np

from tensorkit._arrays import conjugate
from tensorkit._arrays.products import contract_modes
from tensorkit._types import Array

# A longer mode's matrix would cost more than all else, so it is left uncorrelated.
LONGEST_MODE = 2500
_MOST_CORRELATION, _LEAST_CORRELATION = 0.98, 0.05
_MOST_STEPS, _TOLERANCE = 80, 3e-3


def krige(residual: Array, deadline: float) -> Array:
    """The expected value of each NaN entry, given the others, for a mean of zero."""
    known = ~np.isnan(residual)
    field = np.where(known, residual, 0.0)
    found = ((mode, _precision(field, known, mode)) for mode in range(field.ndim))
    precisions = {mode: matrix for mode, matrix in found if matrix is not None}
    if not precisions:
        return field
    # Conjugate gradients on the block of the precision matrix that belongs to the holes.
    holes = ~known

    def times(direction: Array) -> Array:
        return np.multiply(contract_modes(direction, precisions), holes, order="C")

    return field + conjugate.solve(times, -times(field), _TOLERANCE, _MOST_STEPS, deadline=deadline)


def _precision(field: Array, known: Array, mode: int) -> Array | None:
    """The inverse of a correlation that falls off geometrically, beside some that is pure noise."""
    size = field.shape[mode]
    if size > LONGEST_MODE or (near := _correlation(field, known, mode, 1)) < _LEAST_CORRELATION:
        return None
    near = min(near, _MOST_CORRELATION)
    decay = float(np.clip(_correlation(field, known, mode, 2) / near, near, 1.0))
    correlations = near / decay * decay ** np.abs(np.subtract.outer(*[np.arange(size)] * 2))
    np.fill_diagonal(correlations, 1)
    return np.linalg.inv(correlations)


def _correlation(field: Array, known: Array, mode: int, lag: int) -> float:
    values, seen = np.moveaxis(field, mode, 0), np.moveaxis(known, mode, 0)
    both = seen[lag:] & seen[:-lag]
    a, b = values[lag:][both], values[:-lag][both]
    # The added term pulls a correlation that rests on few pairs towards zero.
    return float(2 * (a @ b) / (a @ a + b @ b or 1.0)) * len(a) / (len(a) + 10)
