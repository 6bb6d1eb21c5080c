"""The Tucker model: a small core, multiplied by a factor in each mode."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from tensorkit._arrays.eigen import triangular_factor
from tensorkit._arrays.mttkrp import single_mttkrp
from tensorkit._arrays.norms import inner, norm
from tensorkit._arrays.products import contract_mode, contract_modes, double, matmul
from tensorkit._checks import as_numbers, in_common_dtype
from tensorkit._entries.products import model_values
from tensorkit._types import Array, Shape
from tensorkit.models.base import Model, phases


class TuckerModel(Model):
    """The tensor core ×₀ factors[0] ×₁ factors[1] …

    It keeps the arrays that it is given, and unpacks as ``core, factors``.

    Parameters
    ----------
    core : array of shape `ranks`
    factors : one matrix of shape (size, ranks[mode]) for each mode

    Examples
    --------
    >>> import tensorkit as tk
    >>> tk.TuckerModel([[1.0, 2.0]], [[[1.0], [3.0]], [[1.0, 0.0], [0.0, 10.0]]]).to_dense()
    array([[ 1., 20.],
           [ 3., 60.]])
    """

    def __init__(self, core: ArrayLike, factors: Iterable[ArrayLike]) -> None:
        super().__init__(factors)
        self.core = as_numbers(core, "core")
        if self.core.shape != tuple(factor.shape[1] for factor in self.factors):
            raise ValueError(
                f"Each factor needs as many columns as the core has slices in its mode, but core "
                f"has shape {self.core.shape} and the factors {[f.shape for f in self.factors]}."
            )

    def __repr__(self) -> str:
        return f"TuckerModel(shape={self.shape}, ranks={self.ranks}, dtype={self.dtype})"

    @property
    def ranks(self) -> Shape:
        return self.core.shape

    def to_dense(self) -> Array:
        """Every entry, as an array."""
        self._require_memory()
        dense, factors = self.astype(self.dtype)
        dense = np.ascontiguousarray(dense)
        # Each product leaves its mode fastest in memory, so this order ends C-contiguous.
        for mode, factor in enumerate(factors):
            dense = contract_mode(dense, factor.T, mode)
        return dense

    def norm(self) -> float:
        """The Frobenius norm, whatever the scale."""
        model = self.astype(double(self.dtype))
        return norm(contract_modes(model.core, model._triangles()))

    def inner(self, other: Array | Model) -> Any:
        if isinstance(other, Model):
            return inner(self.core, other.projected(dict(enumerate(self.factors))).to_dense())
        other, *conjugates = in_common_dtype([other, *(factor.conj() for factor in self.factors)])
        return inner(self.core, contract_modes(other, dict(enumerate(conjugates))))

    def mttkrp(self, factors: Sequence[Array], mode: int) -> Array:
        overlaps = [f.T @ factors[m] for m, f in enumerate(self.factors) if m != mode]
        core, own, *overlaps = in_common_dtype([self.core, self.factors[mode], *overlaps])
        overlaps.insert(mode, overlaps[0])
        return matmul(own, single_mttkrp(core, overlaps, mode))

    def slice_root(self, mode: int) -> Array:
        triangles = self._triangles()
        del triangles[mode]
        slices = np.moveaxis(contract_modes(self.core, triangles), mode, -1)
        return triangular_factor(slices.reshape(-1, self.ranks[mode])).T

    def with_fixed_signs(self) -> TuckerModel:
        """The same tensor with each column's largest entry positive."""
        turns = [phases(factor) for factor in self.factors]
        factors = [factor * turn.conj() for factor, turn in zip(self.factors, turns, strict=True)]
        return TuckerModel(
            np.multiply(self.core, reduce(np.multiply.outer, turns), order="C"), factors
        )

    def to_tensorly(self) -> Any:
        """A copy as TensorLy's ``TuckerTensor``, in its current back end."""
        import tensorly

        factors = [tensorly.tensor(factor) for factor in self.factors]
        return tensorly.tucker_tensor.TuckerTensor((tensorly.tensor(self.core), factors))

    @classmethod
    def from_tensorly(cls, tucker_tensor: Any) -> Self:
        """A copy of TensorLy's ``TuckerTensor``, or of a pair of its core and factors."""
        from tensorly import to_numpy

        core, factors = tucker_tensor
        return cls(to_numpy(core), map(to_numpy, factors))

    @property
    def _coefficients(self) -> Array:
        return self.core

    def _entries(self, indices: Array) -> Array:
        return model_values(indices, self.factors, self.core, self.dtype)

    def _triangles(self) -> dict[int, Array]:
        """Small matrices that change lengths as the factors do."""
        return {mode: triangular_factor(f).T for mode, f in enumerate(self.factors)}

    def _reorder(self, order: Shape) -> Array:
        return self.core.transpose(order)
