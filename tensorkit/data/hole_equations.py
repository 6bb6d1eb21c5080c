"""Each row's normal equations for CP, from passes over an array with zeros in its holes."""

from collections.abc import Callable, Iterator, Sequence
from math import prod

import numpy as np

from tensorkit._arrays.mttkrp import DimensionTree
from tensorkit._arrays.systems import Systems
from tensorkit._entries.equations import Sample
from tensorkit._entries.listing import LocalListing
from tensorkit._types import Array, DType

type Mttkrps = Callable[[int], Callable[[Sequence[Array], int], Array]]
"""Given the rank, a function of the factors and the mode."""


def mttkrps_of(x: Array) -> Mttkrps:
    return lambda rank: DimensionTree(x, rank).mttkrp


class PerFactor:
    """A function of each factor, worked out again only when the factor has been replaced."""

    def __init__(self, function: Callable[[Array], Array]) -> None:
        self._function = function
        self._results: dict[int, tuple[Array, Array]] = {}

    def __call__(self, factors: Sequence[Array], skipped: int) -> list[Array]:
        for mode, factor in enumerate(factors):
            if mode != skipped and self._results.get(mode, [None])[0] is not factor:
                self._results[mode] = factor, self._function(factor)
        return [self._results[mode][1] if mode != skipped else f for mode, f in enumerate(factors)]


class _OverArray:
    def __init__(self, zeroed: Mttkrps, rank: int, dtype: DType) -> None:
        self._mttkrp, self._dtype = zeroed(rank), dtype
        self._conjugates = PerFactor(
            lambda factor: np.ascontiguousarray(factor.conj(), self._dtype)
        )

    def _right_sides(self, factors: Sequence[Array], mode: int) -> Array:
        return self._mttkrp(self._conjugates(factors, mode), mode)


class AllButHoles(_OverArray):
    """The Gram matrix that all rows would share, less each row's own holes."""

    def __init__(self, zeroed: Array, rank: int, holes: Array, empty: list[Array]) -> None:
        super().__init__(mttkrps_of(zeroed), rank, zeroed.dtype)
        values = np.zeros(len(holes), zeroed.dtype)
        self._holes, self._empty = (
            Sample(LocalListing(holes, values, zeroed.shape), [rank] * zeroed.ndim),
            empty,
        )
        self._grams = PerFactor(lambda factor: factor.conj().T.astype(self._dtype) @ factor)

    def __call__(self, factors: Sequence[Array], mode: int) -> Iterator[Systems]:
        whole = self._grams(factors, mode)
        shared = prod(whole[:mode] + whole[mode + 1 :])
        right, rows = self._right_sides(factors, mode), slice(0)
        for holes, _ in self._holes.equations(factors, mode):
            rows = slice(rows.stop, rows.stop + len(holes))
            grams = shared - holes
            grams[self._empty[mode][rows]] = 0  # The difference would leave rounding there.
            yield Systems(grams, right[rows])


class OverAllCells(_OverArray):
    """The Gram matrices as an MTTKRP of the 0/1 tensor, a column to a pair of components."""

    def __init__(self, zeroed: Mttkrps, known: Mttkrps, rank: int, dtype: DType) -> None:
        super().__init__(zeroed, rank, dtype)
        self._upper = np.triu_indices(rank)
        self._counts = known(len(self._upper[0]))
        self._pairs = PerFactor(self._pair_products)

    def __call__(self, factors: Sequence[Array], mode: int) -> Iterator[Systems]:
        grams = self._counts(self._pairs(factors, mode), mode)
        yield Systems(grams, self._right_sides(factors, mode))

    def _pair_products(self, factor: Array) -> Array:
        first, second = (factor.take(columns, axis=1) for columns in self._upper)
        return np.multiply(first.conj(), second, dtype=self._dtype)
