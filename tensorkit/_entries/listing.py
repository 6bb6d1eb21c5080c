"""Lists of entries, as solvers see them: through sums over all entries, or over each row's."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np

from tensorkit._arrays.norms import squared_norm
from tensorkit._entries.products import model_values
from tensorkit._entries.sorting import ModeGroups, count_by_mode
from tensorkit._entries.subspace import SparseGram
from tensorkit._types import Array, DType, Shape

type Change = Callable[..., tuple[Array, Array]]
"""From indices and values to new ones, entry by entry. It may drop entries, but keeps the order."""


class Listing(ABC):
    """Its functions may be sent to other processes, and called on any part of the entries."""

    shape: Shape
    dtype: DType
    is_local: bool

    @abstractmethod
    def collect(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """``function(indices, values, *arguments)`` of each part."""

    @abstractmethod
    def mapped(self, change: Change, *arguments: Any, dtype: DType | None = None) -> Listing:
        """`dtype` is that of the new values, if it differs."""

    @abstractmethod
    def by_rows(
        self, function: Callable[..., Array], mode: int, *arguments: Any, step: int | None = None
    ) -> Iterator[Array]:
        """``function(groups, *arguments)`` has a row for each group. Best `step` rows at a time."""

    @abstractmethod
    def gram(
        self, mode: int, bases: Mapping[int, Array], own_weight: float = 1.0
    ) -> SparseGram: ...

    @abstractmethod
    def whole(self) -> tuple[Array, Array]:
        """The indices, in dictionary order, and the values. Only a local listing has them."""

    def total(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return reduce(add, self.collect(function, *arguments))

    @cached_property
    def count(self) -> int:
        return self.total(lambda _, values: len(values))

    def counts(self, mode: int) -> Array:
        """How many entries each index of a mode has."""
        size = self.shape[mode]
        return self.total(lambda indices, _: count_by_mode(indices, mode, size))

    def squared_norm(self) -> float:
        return self.total(lambda _, values: squared_norm(values))

    def astype(self, dtype: DType) -> Listing:
        """A new listing, so whatever it keeps for `by_rows` goes when its user does."""
        return self.mapped(lambda i, values: (i, values.astype(dtype, copy=False)), dtype=dtype)


class LocalListing(Listing):
    is_local = True

    def __init__(self, indices: Array, values: Array, shape: Shape) -> None:
        self._entries, self.shape, self.dtype = (indices, values), shape, values.dtype
        self._groups = ModeGroups(indices, values, shape)

    def collect(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        return [function(*self._entries, *arguments)]

    def mapped(self, change: Change, *arguments: Any, dtype: DType | None = None) -> Listing:
        return LocalListing(*change(*self._entries, *arguments), self.shape)

    def by_rows(
        self, function: Callable[..., Array], mode: int, *arguments: Any, step: int | None = None
    ) -> Iterator[Array]:
        groups, step = self._groups[mode], step or self.shape[mode]
        for row in range(0, self.shape[mode], step):
            yield function(groups._replace(starts=groups.starts[row : row + step + 1]), *arguments)

    def gram(self, mode: int, bases: Mapping[int, Array], own_weight: float = 1.0) -> SparseGram:
        return SparseGram(*self._entries, self.shape, mode, bases, own_weight)

    def whole(self) -> tuple[Array, Array]:
        return self._entries


def residuals(
    indices: Array, values: Array, factors: list[Array], coefficients: Array, dtype: DType
) -> tuple[Array, Array]:
    """A `Change` to the values less a CP or Tucker model."""
    fitted = model_values(indices, factors, coefficients, dtype)
    return indices, np.subtract(values, fitted, out=fitted)
