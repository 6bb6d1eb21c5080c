"""What every model can do, whether or not it is made of factors."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from tensorkit._checks import as_indices
from tensorkit._memory import require_memory
from tensorkit._types import Array, DType, Shape


class NewSlices(NamedTuple):
    """Sorted known entries of slices that a model has not seen, and the error of its own fit."""

    indices: Array
    values: Array
    shape: Shape
    relative_error: float


class Predictor(ABC):
    """Methods with an underscore take checked arguments. `Decomposition` is their public face."""

    @property
    @abstractmethod
    def shape(self) -> Shape: ...

    @property
    @abstractmethod
    def dtype(self) -> DType:
        """The floating-point type of the model's entries."""

    @abstractmethod
    def to_dense(self) -> Array:
        """Every entry, as an array."""

    @abstractmethod
    def scaled(self, scale: float) -> Self:
        """The model times a number."""

    @abstractmethod
    def _entries(self, indices: Array) -> Array: ...

    @abstractmethod
    def _similarities(self, mode: int, index: int) -> Array:
        """Of one slice to each slice of its mode, from −1 to 1."""

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def predict(self, indices: ArrayLike) -> Array:
        """The entries at `indices`, an integer array of shape (n_entries, ndim)."""
        return self._entries(as_indices(indices, self.shape))

    def interval(self, indices: ArrayLike, level: float = 0.9) -> tuple[Array, Array]:
        raise TypeError(f"A {type(self).__name__} has no intervals. pmf gives a model that has.")

    def _refitted(self, mode: int, new: NewSlices) -> Self:
        """The model with one mode's slices replaced by new ones."""
        raise TypeError(f"A {type(self).__name__} takes no new slices. Fit again, or use pmf.")

    def _fibre(self, mode: int, cell: Sequence[int]) -> Array:
        """The entries along one mode, through a cell."""
        indices = np.tile(np.array(cell, np.int32), (self.shape[mode], 1))
        indices[:, mode] = np.arange(self.shape[mode])
        return self._entries(indices)

    def _require_memory(self) -> None:
        require_memory(
            self.shape, self.dtype, "to_dense()", "Use predict for the entries you need."
        )
