"""The CP model: a weighted sum of outer products."""

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import mul
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from tensorkit._arrays.eigen import triangular_factor
from tensorkit._arrays.mttkrp import single_mttkrp
from tensorkit._arrays.norms import column_norms
from tensorkit._arrays.products import balanced_split, double, khatri_rao, matmul
from tensorkit._checks import as_numbers, in_common_dtype
from tensorkit._entries.products import model_values
from tensorkit._types import Array, Shape
from tensorkit.models.base import Model, phases


class CPModel(Model):
    """The tensor ``Σᵣ weights[r] · factors[0][:, r] ∘ factors[1][:, r] ∘ …``

    It keeps the arrays that it is given, and unpacks as ``weights, factors``.

    Parameters
    ----------
    weights : array of shape (rank,), or None for ones
    factors : one matrix of shape (size, rank) for each mode

    Examples
    --------
    >>> import tensorkit as tk
    >>> tk.CPModel([2.0], [[[1.0], [3.0]], [[1.0], [10.0]]]).to_dense()
    array([[ 2., 20.],
           [ 6., 60.]])
    """

    def __init__(self, weights: ArrayLike | None, factors: Iterable[ArrayLike]) -> None:
        super().__init__(factors)
        if weights is None:
            weights = np.ones_like(self.factors[0][0].real)
        self.weights = as_numbers(weights, "weights")
        if any(factor.shape[1:] != self.weights.shape for factor in self.factors):
            raise ValueError(
                f"Each factor needs one column for each weight, but weights has shape "
                f"{self.weights.shape} and the factors have {[f.shape for f in self.factors]}."
            )

    def __repr__(self) -> str:
        return f"CPModel(shape={self.shape}, rank={self.rank}, dtype={self.dtype})"

    @property
    def rank(self) -> int:
        return len(self.weights)

    def to_dense(self) -> Array:
        """Every entry, as an array."""
        self._require_memory()
        weights, factors = self.astype(self.dtype)
        cut = balanced_split(self.shape)
        left = khatri_rao([factors[0] * weights, *factors[1:cut]])
        return matmul(left, khatri_rao(factors[cut:]).T).reshape(self.shape)

    def norm(self) -> float:
        """The Frobenius norm, whatever the scale."""
        return cp_norm(self.weights, self.factors)

    def inner(self, other: Array | Model) -> Any:
        if isinstance(other, CPModel):
            return _inner(self.weights, self.factors, other.weights, other.factors).item()
        if isinstance(other, Model):
            return other.inner(self).conjugate()
        other, *conjugates = in_common_dtype([other, *(factor.conj() for factor in self.factors)])
        mode = other.shape.index(max(other.shape))
        overlaps = np.einsum("ir,ir->r", single_mttkrp(other, conjugates, mode), conjugates[mode])
        return np.vdot(self.weights, overlaps).item()

    def mttkrp(self, factors: Sequence[Array], mode: int) -> Array:
        overlaps = (f.T @ factors[m] for m, f in enumerate(self.factors) if m != mode)
        return matmul(
            *in_common_dtype([self.factors[mode], math.prod(overlaps, start=self.weights[:, None])])
        )

    def slice_root(self, mode: int) -> Array:
        triangle = self.weights[None]
        for factor in self.factors[:mode] + self.factors[mode + 1 :]:
            triangle = triangular_factor(khatri_rao([triangle, triangular_factor(factor)]))
        return triangle.T

    def normalized(self) -> CPModel:
        """The same tensor with unit columns and falling, nonnegative weights.

        Each column's largest entry is positive, in every mode but the last, which takes the sign.
        """
        dtype = self.dtype
        weights = self.weights.astype(np.promote_types(dtype, np.float64))
        factors = []
        for mode, factor in enumerate(self.factors):
            lengths = column_norms(factor)
            if not lengths.all():
                factor = np.where(lengths > 0, factor, 1 / math.sqrt(len(factor)))
            turn = phases(factor if mode < self.ndim - 1 else weights[None].conj())
            factors.append(factor / (turn * (lengths + (lengths == 0))))
            weights = weights * turn * lengths
        falling = np.argsort(-weights.real, kind="stable")
        return CPModel(
            np.abs(weights[falling]).astype(np.finfo(dtype).dtype),
            [factor.take(falling, axis=1).astype(dtype, copy=False) for factor in factors],
        )

    def balanced(self) -> CPModel:
        """The same tensor with unit weights, and each component equally long in all modes."""
        lengths = np.array([column_norms(factor) for factor in self.factors])
        share = np.prod(np.array([np.abs(self.weights), *lengths], float) ** (1 / self.ndim), 0)
        scales = [*(share / (lengths + (lengths == 0)))]
        scales[0] = scales[0] * np.sign(self.weights)
        factors = zip(self.factors, scales, strict=True)
        return CPModel(None, [(factor * scale).astype(self.dtype) for factor, scale in factors])

    @classmethod
    def from_sweep(cls, weights: Array, factors: list[Array]) -> CPModel:
        """The normalized model, in the precision of the factors."""
        return cls(weights.astype(factors[0].dtype), factors).normalized()

    def to_tensorly(self) -> Any:
        """A copy as TensorLy's ``CPTensor``, in its current back end."""
        import tensorly

        factors = [tensorly.tensor(factor) for factor in self.factors]
        return tensorly.cp_tensor.CPTensor((tensorly.tensor(self.weights), factors))

    @classmethod
    def from_tensorly(cls, cp_tensor: Any) -> Self:
        """A copy of TensorLy's ``CPTensor``, or of a pair of its weights and factors."""
        from tensorly import to_numpy

        weights, factors = cp_tensor
        return cls(None if weights is None else to_numpy(weights), map(to_numpy, factors))

    @property
    def _coefficients(self) -> Array:
        return self.weights

    def _entries(self, indices: Array) -> Array:
        return model_values(indices, self.factors, self.weights, self.dtype)

    def _reorder(self, order: Shape) -> Array:
        return self.weights


def cp_norm(weights: Array, factors: Sequence[Array]) -> float:
    factors = [f if f.dtype.char in "dD" else f.astype(double(f.dtype)) for f in factors]
    with np.errstate(all="ignore"):
        squares = _inner(weights, factors, weights, factors).real
    if 1e-100 < squares < math.inf:
        return math.sqrt(squares)
    weights, factors = CPModel(weights, [*factors, np.ones((1, len(weights)))]).normalized()
    shares = weights / (largest := float(weights[0]) or 1.0)
    return largest * math.sqrt(max(_inner(shares, factors, shares, factors).real, 0))


def _inner(
    weights: Array, factors: Sequence[Array], other_weights: Array, others: Sequence[Array]
) -> Any:
    overlaps = [left.conj().T.dot(right) for left, right in zip(factors, others, strict=True)]
    return np.vdot(weights, reduce(mul, overlaps).dot(other_weights))
