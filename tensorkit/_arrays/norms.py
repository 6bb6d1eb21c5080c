"""Sums of squares that neither overflow nor lose digits."""

import math

import numpy as np

from tensorkit import _kernels
from tensorkit._arrays.layout import memory_order
from tensorkit._types import Array, DType

# Between these squared norms, no square or product of squares in a solver leaves the dtype's range.
_SAFE_SQUARES = {"f": (1e-16, 1e18), "d": (1e-20, 1e100)}
_KERNEL_SIZE = 1 << 15


def as_real(block: Array) -> Array:
    """A contiguous array with each complex number seen as two reals."""
    return block.view(block.real.dtype) if block.dtype.kind == "c" else block


def _dot(a: Array, b: Array) -> float:
    """The real part of ⟨a, b⟩ for flat contiguous arrays, summed in double precision."""
    a, b = as_real(a), as_real(b)
    if a.size < _KERNEL_SIZE:
        return float(np.vdot(a.astype(np.float64, copy=False), b))
    parts = np.empty(_kernels.tasks.task_count(a.size * _kernels.tasks.MEMORY_WORK))
    _kernels.sums.dot(a, b, parts, len(parts))
    with np.errstate(over="ignore", invalid="ignore"):
        return float(parts.sum())


def squared_norm(x: Array) -> float:
    """Σ|x|²; not finite if an entry is not, or if the sum overflows."""
    flat = x.ravel("K")
    return _dot(flat, flat)


def inner(a: Array, b: Array) -> float | complex:
    if a.flags.f_contiguous:
        a, b = a.T, b.T
    elif not a.flags.c_contiguous:
        order = memory_order(a)
        a, b = a.transpose(order), b.transpose(order)
    # BLAS is at the speed of memory already, but would sum float32 in single precision.
    if a.dtype.char == b.dtype.char == "f":
        return _dot(a.ravel(), b.ravel())
    product = np.vdot(a, b)
    return float(product) if isinstance(product, float) else complex(product)


def squared_distance(x: Array, model: Array) -> float:
    """Σ|x − model|² over the entries that are not NaN in x, a matrix with contiguous rows."""
    parts = np.empty(_kernels.tasks.task_count(2 * x.size * _kernels.tasks.MEMORY_WORK))
    _kernels.sums.squared_distance(
        as_real(x), as_real(np.ascontiguousarray(model)), parts, len(parts)
    )
    return math.fsum(parts)


def is_safe(squares: float, dtype: DType) -> bool:
    low, high = _SAFE_SQUARES[dtype.char.lower()]
    return low < squares < high


def unit_scale(x: Array) -> float:
    """A power of two near the largest magnitude in x, so that dividing by it rounds nothing."""
    parts = as_real(x.ravel("K"))
    largest = float(np.fmax(np.fmax.reduce(parts, initial=0), -np.fmin.reduce(parts, initial=0)))
    return math.ldexp(1.0, math.frexp(largest)[1] - 1) if 0 < largest < math.inf else 1.0


def divide(x: Array, scale: float) -> Array:
    """x / scale for a power of two, which may be too small for its reciprocal to exist."""
    half = math.ldexp(1.0, -math.frexp(scale)[1] // 2)
    with np.errstate(under="ignore", invalid="ignore"):
        out = x * half
        out *= 1 / (scale * half)
    return out


def norm(x: Array) -> float:
    """The Frobenius norm, whatever the scale of x."""
    flat = x.ravel("K")
    squares = float(np.vdot(flat, flat).real) if x.dtype.char in "dD" else _dot(flat, flat)
    if 1e-280 < squares < math.inf:
        return math.sqrt(squares)
    scale = unit_scale(x)
    return scale * math.sqrt(squared_norm(divide(x, scale)))


def column_norms(matrix: Array) -> Array:
    """The norm of each column, in double precision, whatever its scale."""
    if matrix.dtype.char == "d":
        squares = np.einsum("ir,ir->r", matrix, matrix)
        if 1e-280 < min(listed := squares.tolist()) <= sum(listed) < math.inf:
            return np.sqrt(squares)
    return np.hypot.reduce(np.abs(matrix), axis=0, dtype=np.float64)


def unit_columns(matrix: Array) -> tuple[Array, Array]:
    """A matrix in the safe range with its nonzero columns scaled to norm 1, and their norms."""
    lengths = np.sqrt(np.einsum("ir,ir->r", matrix.conj(), matrix).real)
    return matrix / (lengths + (lengths == 0)), lengths
