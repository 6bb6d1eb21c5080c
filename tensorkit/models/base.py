"""What CP and Tucker models share: a factor for each mode, and coefficients that combine them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from tensorkit._checks import as_indices, as_numbers, working_dtype
from tensorkit._memory import require_memory
from tensorkit._types import Array, DType, Shape


class Model(ABC):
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
    def to_dense(self) -> Array:
        """Every entry, as an array."""

    @abstractmethod
    def norm(self) -> float:
        """The Frobenius norm, whatever the scale."""

    @abstractmethod
    def _entries(self, indices: Array) -> Array:
        """`predict` for checked indices."""

    @abstractmethod
    def _reorder(self, order: Shape) -> Array:
        """The coefficients for the modes in another order."""

    def __iter__(self) -> Iterator[Any]:
        return iter((self._coefficients, self.factors))

    @property
    def shape(self) -> Shape:
        return tuple(len(factor) for factor in self.factors)

    @property
    def ndim(self) -> int:
        return len(self.factors)

    @property
    def dtype(self) -> DType:
        """The floating-point type of the model's entries."""
        return working_dtype(np.result_type(self._coefficients, *self.factors))

    def predict(self, indices: ArrayLike) -> Array:
        """The entries at `indices`, an integer array of shape (n_entries, ndim)."""
        return self._entries(as_indices(indices, self.shape))

    def astype(self, dtype: DType) -> Self:
        """The model with arrays of `dtype`, shared with this one where they already have it."""
        factors = [factor.astype(dtype, copy=False) for factor in self.factors]
        return self._with(self._coefficients.astype(dtype, copy=False), factors)

    def scaled(self, scale: float) -> Self:
        """The model times a number."""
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

    def _require_memory(self) -> None:
        require_memory(
            self.shape, self.dtype, "to_dense()", "Use predict for the entries you need."
        )

    @classmethod
    def _with(cls, coefficients: Array, factors: list[Array]) -> Self:
        return cls(coefficients, factors)  # type: ignore[call-arg]


def phases(factor: Array) -> Array:
    """For each column, the sign or complex phase of its largest entry; 1 for a zero column."""
    largest = factor[np.abs(factor).argmax(axis=0), np.arange(factor.shape[1])]
    return np.sign(largest) + (largest == 0)
