"""Normal equations over a sample of a tensor's cells, one set for each row of a factor."""

from collections.abc import Iterator, Sequence

import numpy as np

from tensorkit._arrays.products import contract_mode, double
from tensorkit._arrays.systems import Systems
from tensorkit._entries import products
from tensorkit._entries.listing import Listing, residuals
from tensorkit._entries.products import Packed
from tensorkit._entries.sorting import Groups
from tensorkit._entries.table import FactorTable, pack
from tensorkit._types import Array

# The equations of this many numbers are formed at once, so that they stay in cache.
_CHUNK_SIZE = 1 << 19


class Sample:
    """Entries in double precision, for fitting factors of given ranks."""

    def __init__(self, listing: Listing, ranks: Sequence[int]) -> None:
        self.dtype, self._ranks = double(listing.dtype), ranks
        self.listing = listing.astype(self.dtype)
        self._table = FactorTable(listing.shape, ranks, self.dtype)

    def equations(
        self, factors: Sequence[Array], mode: int, core: Array | None = None
    ) -> Iterator[Systems]:
        """Each row's normal equations, a chunk of rows at a time. With no core, the model is CP."""
        rank, step = self._ranks[mode], self._step(mode)
        given = (
            self._table.without(factors, mode),
            products.core_matrix(core, mode, self.dtype),
            rank,
        )
        if not self.listing.is_local:
            return _unpacked(self.listing.by_rows(_packed_equations, mode, *given), rank)
        chunks = self.listing.by_rows(products.row_equations, mode, *given, step=step)
        return (Systems(bordered[:, :-1, :-1], bordered[:, :-1, -1]) for bordered in chunks)

    def expected_equations(
        self, means: Sequence[Array], moments: Sequence[Array], mode: int
    ) -> Iterator[Systems]:
        """`equations` for CP, averaged over independent rows with packed second `moments`."""
        first = self._table.without(means, mode)
        second = pack([*moments[:mode], *moments[mode + 1 :]], self.dtype)
        chunks = self.listing.by_rows(_expected, mode, first, second, step=self._step(mode))
        return _unpacked(chunks, self._ranks[mode])

    def _step(self, mode: int) -> int:
        return max(_CHUNK_SIZE // (self._ranks[mode] + 1) ** 2, 64)

    def residuals(self, factors: Sequence[Array], coefficients: Array) -> Listing:
        """The entries less a CP or Tucker model."""
        return self.listing.mapped(residuals, factors, coefficients, self.dtype)

    def fitted(self, factors: Sequence[Array], coefficients: Array) -> Listing:
        return self.listing.mapped(_fitted, factors, coefficients)

    def project(self, listing: Listing, factors: Sequence[Array]) -> Array:
        """The core of the tensor that has these entries, and is zero elsewhere."""
        conjugates = [factor.conj() for factor in factors]
        (slices,) = listing.by_rows(products.kronecker_sums, 0, self._table.without(conjugates, 0))
        return contract_mode(slices, conjugates[0].astype(self.dtype, copy=False), 0)


def _fitted(indices: Array, values: Array, *model: Array) -> tuple[Array, Array]:
    return indices, products.model_values(indices, *model, values.dtype)  # type: ignore[call-arg,arg-type]


def _packed_equations(groups: Groups, table: Packed, core: Array, rank: int) -> Array:
    """Half as many numbers to send: each row's upper triangle, and then its right side."""
    i, j = np.triu_indices(rank)
    places = np.append(i * (rank + 1) + j, np.arange(rank) * (rank + 1) + rank)
    bordered = products.row_equations(groups, table, core, rank)
    return bordered.reshape(-1, (rank + 1) ** 2).take(places, axis=1)


def _expected(groups: Groups, means: Packed, moments: Packed) -> Array:
    own = slice(groups.starts[0], groups.starts[-1])
    ones = Groups(np.ones(own.stop - own.start), groups.indices[own], groups.starts - own.start)
    return np.hstack([products.mttkrp(ones, moments), products.mttkrp(groups, means)])


def _unpacked(chunks: Iterator[Array], rank: int) -> Iterator[Systems]:
    return (Systems(chunk[:, :-rank], chunk[:, -rank:]) for chunk in chunks)
