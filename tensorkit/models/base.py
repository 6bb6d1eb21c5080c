"""What CP and Tucker models share: a factor for each mode, and coefficients that combine them."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from tensorkit._arrays.eigen import adjoint
from tensorkit._arrays.norms import divide, unit_columns, unit_scale
from tensorkit._arrays.products import double
from tensorkit._checks import as_numbers, working_dtype
from tensorkit._entries.equations import Sample
from tensorkit._entries.listing import LocalListing
from tensorkit._entries.rows import Columns, Prior, RowFitter
from tensorkit._types import Array, DType, Shape
from tensorkit.models.predictor import NewSlices, Predictor


class Model(Predictor):
    """A low-rank tensor. It unpacks as (coefficients, factors)."""

    def __init__(self, factors: Iterable[ArrayLike]) -> None:
        self.factors: list[Array] = [
            as_numbers(factor, f"factors[{mode}]") for mode, factor in enumerate(factors)
        ]
        shapes = [factor.shape for factor in self.factors]
        if len(shapes) < 2 or any(len(shape) != 2 or 0 in shape for shape in shapes):
            raise ValueError(
                f"factors must be two or more matrices, none empty, but their shapes are {shapes}."
            )

    @property
    @abstractmethod
    def _coefficients(self) -> Array: ...

    @abstractmethod
    def norm(self) -> float:
        """The Frobenius norm, whatever the scale."""

    @abstractmethod
    def inner(self, other: Array | Model) -> Any:
        """Σ conj(self) · other over all entries."""

    @abstractmethod
    def mttkrp(self, factors: Sequence[Array], mode: int) -> Array:
        """As `tk.mttkrp` of the model's entries, for checked arguments."""

    @abstractmethod
    def slice_root(self, mode: int) -> Array:
        """A small T such that the mode's unfolding is its factor times T times orthonormal rows."""

    @abstractmethod
    def _reorder(self, order: Shape) -> Array:
        """The coefficients for the modes in another order."""

    def __iter__(self) -> Iterator[Any]:
        return iter((self._coefficients, self.factors))

    @property
    def shape(self) -> Shape:
        return tuple(len(factor) for factor in self.factors)

    @property
    def dtype(self) -> DType:
        return working_dtype(np.result_type(self._coefficients, *self.factors))

    def astype(self, dtype: DType) -> Self:
        """The model with arrays of `dtype`, shared with this one where they already have it."""
        factors = [factor.astype(dtype, copy=False) for factor in self.factors]
        return self._with(self._coefficients.astype(dtype, copy=False), factors)

    def scaled(self, scale: float) -> Self:
        return self._with(self._coefficients * scale, self.factors)

    def transposed(self, order: Shape) -> Self:
        """The model of ``to_dense().transpose(order)``."""
        return self._with(self._reorder(order), [self.factors[mode] for mode in order])

    def sliced(self, mode: int, rows: slice) -> Self:
        """The model of a range of slices along one mode."""
        factors = list(self.factors)
        factors[mode] = factors[mode][rows]
        return self.with_factors(factors)

    def with_factors(self, factors: list[Array]) -> Self:
        """The same weights or core, with other factors."""
        return self._with(self._coefficients, factors)

    def projected(self, bases: Mapping[int, Array]) -> Self:
        """The model times the conjugate transpose of a matrix in some modes."""
        factors = enumerate(self.factors)
        return self.with_factors([adjoint(bases[m]) @ f if m in bases else f for m, f in factors])

    def _similarities(self, mode: int, index: int) -> Array:
        model = self.astype(double(self.dtype))
        root = model.slice_root(mode)
        directions = unit_columns((model.factors[mode] @ divide(root, unit_scale(root))).T)[0]
        return (directions[:, index].conj() @ directions).real

    def _refitted(self, mode: int, new: NewSlices) -> Self:
        """The prior is the spread of the rows that were fitted."""
        coefficients, factors = self.astype(np.dtype(float))
        scale, old = unit_scale(coefficients), factors[mode]
        ranks, values = [factor.shape[1] for factor in factors], divide(new.values, scale)
        mean = old.mean(axis=0)
        spread = (old - mean).T @ (old - mean) + np.eye(len(mean)) * (np.mean(old**2) or 1.0)
        ridge = new.relative_error**2 * np.mean(values**2) * len(old) * np.linalg.inv(spread)
        core, others = divide(coefficients, scale), list(factors)
        if is_cp := core.ndim == 1:
            others[mode - 1] = others[mode - 1] * core
        fitter = RowFitter(
            Sample(LocalListing(new.indices, values, new.shape), ranks), Columns(len(mean), 0)
        )
        equations = fitter.sample.equations(others, mode, None if is_cp else core)
        factors[mode] = fitter.condition(equations, mode, Prior(ridge, np.outer([1, 0], mean))).rows
        return self._with(coefficients, factors).astype(self.dtype)

    @classmethod
    def _with(cls, coefficients: Array, factors: list[Array]) -> Self:
        return cls(coefficients, factors)  # type: ignore[call-arg]


def phases(factor: Array) -> Array:
    """For each column, the sign or complex phase of its largest entry; 1 for a zero column."""
    largest = factor[np.abs(factor).argmax(axis=0), np.arange(factor.shape[1])]
    return np.sign(largest) + (largest == 0)
