"""Data that is zero wherever no entry is listed."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np

from tensorkit._arrays import norms
from tensorkit._arrays.products import double
from tensorkit._arrays.subspace import Subspace
from tensorkit._entries import products
from tensorkit._entries.listing import Listing
from tensorkit._entries.subspace import SparseGram
from tensorkit._entries.table import FactorTable
from tensorkit._memory import require_memory
from tensorkit._types import Array, Shape
from tensorkit.data.complete import CompleteData
from tensorkit.data.dense import DenseData
from tensorkit.models import Model

# An array of up to this many cells, or cells for each entry, is no larger than the entries' copies.
_FEW_CELLS, _CELLS_PER_ENTRY = 1 << 16, 4


class SparseData(CompleteData):
    """Sorted entries. Projecting a mode only notes its basis, until the result is small."""

    is_sparse = True

    def __init__(
        self,
        listing: Listing,
        squared_norm: float,
        scale: float = 1.0,
        bases: Mapping[int, Array] | None = None,
    ) -> None:
        self._listing, self._bases = listing, dict(bases or {})
        self._last_gram: dict[int, SparseGram] = {}
        widths = {mode: basis.shape[1] for mode, basis in self._bases.items()}
        self.shape = tuple(widths.get(mode, size) for mode, size in enumerate(listing.shape))
        self.dtype, self.squared_norm, self.scale = listing.dtype, squared_norm, scale
        room = _CELLS_PER_ENTRY * listing.count if listing.is_local else 0
        self._is_small = math.prod(self.shape) <= max(_FEW_CELLS, room)

    def nonzeros(self) -> tuple[Array, Array]:
        return self._listing.whole()

    def listed(self) -> Array | None:
        if not self._listing.is_local:
            return None
        indices, values = self.nonzeros()
        return indices if values.all() else indices[values != 0]

    def mttkrps(self, rank: int) -> Callable[[Sequence[Array], int], Array]:
        return self._row_sums(products.mttkrp, [rank] * len(self.shape))

    def _projector(self, ranks: Shape) -> Callable[[Sequence[Array], int], Array]:
        sums = self._row_sums(products.kronecker_sums, ranks)
        return lambda factors, mode: np.moveaxis(sums([f.conj() for f in factors], mode), 0, mode)

    def _row_sums(
        self, function: Callable[..., Array], ranks: Sequence[int]
    ) -> Callable[[Sequence[Array], int], Array]:
        listing = self._listing.astype(self.dtype)
        table = FactorTable(self.shape, ranks, self.dtype)
        return lambda factors, m: next(listing.by_rows(function, m, table.without(factors, m)))

    def leading_subspace(self, mode: int, rank: int | None, budget: float = 0.0) -> Subspace:
        if self._is_small:
            return self._dense.leading_subspace(mode, rank, budget)
        return self._gram(mode).leading_subspace(rank, budget, self.squared_norm)

    def project(self, mode: int, basis: Array) -> CompleteData:
        if self._is_small:
            return self._dense.project(mode, basis)
        bases = {**self._bases, mode: basis}
        if len(bases) == len(self.shape) - 1:
            return SparseData(self._listing, math.nan, self.scale, bases)._dense
        return SparseData(self._listing, self._gram(mode).captured(basis), self.scale, bases)

    def squared_residual(self, model: Model) -> float:
        if self._is_small:
            return self._dense.squared_residual(model)
        model = model.astype(double(self.dtype))
        (missed, covered), whole = self._listing.total(_squares, model), model.norm() ** 2
        elsewhere = whole - covered
        # A difference within rounding would only make an exact fit look restless.
        elsewhere *= elsewhere > 16 * np.finfo(float).eps * whole
        return float(missed + elsewhere)

    def to_dense(self) -> Array:
        return self._dense.to_dense()

    @cached_property
    def _dense(self) -> DenseData:
        require_memory(self.shape, self.dtype, "A dense form of x", "Use lower ranks, or cp_als.")
        conjugates = {mode: basis.conj() for mode, basis in self._bases.items()}
        dense = self._listing.total(_projected, self._listing.shape, conjugates)
        return DenseData(dense, norms.squared_norm(dense), self.scale)

    def _gram(self, mode: int) -> SparseGram:
        if mode not in self._last_gram:
            self._last_gram.clear()
            self._last_gram[mode] = self._listing.gram(mode, self._bases)
        return self._last_gram[mode]


def _squares(indices: Array, values: Array, model: Model) -> Array:
    """Of the residual and of the model, at these entries."""
    fitted = model.predict(indices)
    return np.array([norms.squared_norm(fitted - values), norms.squared_norm(fitted)])


def _projected(indices: Array, values: Array, shape: Shape, matrices: Mapping[int, Array]) -> Array:
    if matrices:
        indices, values = products.project(indices, values, shape, matrices)
    return products.scatter_blocks(indices, values, shape, list(matrices))
