"""Data that is zero wherever no entry is listed."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np

from tensorkit._arrays import norms
from tensorkit._arrays.products import double
from tensorkit._arrays.subspace import Subspace
from tensorkit._entries import products
from tensorkit._entries.sorting import ModeGroups
from tensorkit._entries.subspace import SparseGram
from tensorkit._entries.table import FactorTable
from tensorkit._memory import require_memory
from tensorkit._types import Array, Shape
from tensorkit.data.complete import CompleteData
from tensorkit.data.dense import DenseData
from tensorkit.data.normal_equations import SharedGramProblem
from tensorkit.data.protocol import CPProblem
from tensorkit.models import Model

# An array of up to this many cells, or cells for each entry, is no larger than the entries' copies.
_FEW_CELLS, _CELLS_PER_ENTRY = 1 << 16, 4


class SparseData(CompleteData):
    """Sorted entries. Projecting a mode only notes its basis, until the result is small."""

    is_sparse = True

    def __init__(
        self,
        indices: Array,
        values: Array,
        shape: Shape,
        squared_norm: float,
        scale: float = 1.0,
        bases: Mapping[int, Array] | None = None,
    ) -> None:
        self._entries, self._bases = (indices, values, shape), dict(bases or {})
        self._last_gram: dict[int, SparseGram] = {}
        widths = {mode: basis.shape[1] for mode, basis in self._bases.items()}
        self.shape = tuple(widths.get(mode, size) for mode, size in enumerate(shape))
        self.dtype, self.squared_norm, self.scale = values.dtype, squared_norm, scale
        self._is_small = math.prod(self.shape) <= max(_FEW_CELLS, _CELLS_PER_ENTRY * len(values))

    def nonzeros(self) -> tuple[Array, Array]:
        return self._entries[:2]

    def listed(self) -> Array:
        indices, values, _ = self._entries
        return indices if values.all() else indices[values != 0]

    def cp_problem(self, rank: int) -> CPProblem:
        groups = ModeGroups(*self._entries)
        table = FactorTable(self.shape, [rank] * len(self.shape), self.dtype)

        def mttkrp(factors: Sequence[Array], mode: int) -> Array:
            return products.mttkrp(groups[mode], table.without(factors, mode))

        return SharedGramProblem(self, rank, mttkrp)

    def _projector(self, ranks: Shape) -> Callable[[Sequence[Array], int], Array]:
        groups, table = ModeGroups(*self._entries), FactorTable(self.shape, ranks, self.dtype)

        def project(factors: Sequence[Array], mode: int) -> Array:
            conjugates = table.without([factor.conj() for factor in factors], mode)
            return np.moveaxis(products.kronecker_sums(groups[mode], conjugates), 0, mode)

        return project

    def leading_subspace(self, mode: int, rank: int | None, budget: float = 0.0) -> Subspace:
        if self._is_small:
            return self._dense.leading_subspace(mode, rank, budget)
        return self._gram(mode).leading_subspace(rank, budget, self.squared_norm)

    def project(self, mode: int, basis: Array) -> CompleteData:
        if self._is_small:
            return self._dense.project(mode, basis)
        bases = {**self._bases, mode: basis}
        if len(bases) == len(self.shape) - 1:
            return SparseData(*self._entries, math.nan, self.scale, bases)._dense
        return SparseData(*self._entries, self._gram(mode).captured(basis), self.scale, bases)

    def squared_residual(self, model: Model) -> float:
        if self._is_small:
            return self._dense.squared_residual(model)
        indices, values, _ = self._entries
        model = model.astype(double(self.dtype))
        fitted, whole = model.predict(indices), model.norm() ** 2
        elsewhere = whole - norms.squared_norm(fitted)
        # A difference within rounding would only make an exact fit look restless.
        elsewhere *= elsewhere > 16 * np.finfo(float).eps * whole
        return norms.squared_norm(fitted - values) + elsewhere

    def to_dense(self) -> Array:
        return self._dense.to_dense()

    @cached_property
    def _dense(self) -> DenseData:
        indices, values, shape = self._entries
        require_memory(self.shape, self.dtype, "A dense form of x", "Use lower ranks, or cp_als.")
        if self._bases:
            conjugates = {mode: basis.conj() for mode, basis in self._bases.items()}
            indices, values = products.project(indices, values, shape, conjugates)
        dense = products.scatter_blocks(indices, values, shape, list(self._bases))
        return DenseData(dense, norms.squared_norm(dense), self.scale)

    def _gram(self, mode: int) -> SparseGram:
        if mode not in self._last_gram:
            self._last_gram.clear()
            self._last_gram[mode] = SparseGram(*self._entries, mode, self._bases)
        return self._last_gram[mode]
