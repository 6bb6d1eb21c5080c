"""Normal equations over a sample of a tensor's cells, one set for each row of a factor."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from tensorkit._arrays.products import contract_mode, double
from tensorkit._arrays.systems import Systems
from tensorkit._entries import products
from tensorkit._entries.sorting import Groups, ModeGroups, count_by_mode
from tensorkit._entries.table import FactorTable, pack
from tensorkit._types import Array, Shape

# The equations of this many numbers are formed at once, so that they stay in cache.
_CHUNK_SIZE = 1 << 19


class Sample:
    """Sorted entries, in double precision, for fitting factors of given ranks."""

    def __init__(self, indices: Array, values: Array, shape: Shape, ranks: Sequence[int]) -> None:
        self.dtype, self._shape, self._ranks = double(values.dtype), shape, ranks
        self.indices, self.values = indices, values.astype(self.dtype, copy=False)
        self._groups = ModeGroups(indices, self.values, shape)
        self._table = FactorTable(shape, ranks, self.dtype)

    def equations(
        self, factors: Sequence[Array], mode: int, core: Array | None = None
    ) -> Iterator[Systems]:
        """Each row's normal equations, a chunk of rows at a time. With no core, the model is CP."""
        table = self._table.without(factors, mode)
        matrix = products.core_matrix(core, mode, self.dtype)
        for chunk in self._chunks(mode):
            bordered = products.row_equations(chunk, table, matrix, self._ranks[mode])
            yield Systems(bordered[:, :-1, :-1], bordered[:, :-1, -1])

    def expected_equations(
        self, means: Sequence[Array], moments: Sequence[Array], mode: int
    ) -> Iterator[Systems]:
        """`equations` for CP, averaged over independent rows with packed second `moments`."""
        first = self._table.without(means, mode)
        second = pack([*moments[:mode], *moments[mode + 1 :]], self.dtype)
        for chunk in self._chunks(mode):
            grams = products.mttkrp(chunk._replace(values=self._ones), second)
            yield Systems(grams, products.mttkrp(chunk, first))

    def counts(self, mode: int) -> Array:
        """How many entries each row has."""
        return count_by_mode(self.indices, mode, self._shape[mode])

    def _chunks(self, mode: int) -> Iterator[Groups]:
        groups, step = self._groups[mode], max(_CHUNK_SIZE // (self._ranks[mode] + 1) ** 2, 64)
        for row in range(0, len(groups.starts) - 1, step):
            yield groups._replace(starts=groups.starts[row : row + step + 1])

    @cached_property
    def _ones(self) -> Array:
        return np.ones_like(self.values)

    def predict(self, factors: Sequence[Array], coefficients: Array) -> Array:
        return products.model_values(self.indices, factors, coefficients, self.dtype)

    def project(self, values: Array, factors: Sequence[Array]) -> Array:
        """The core of the tensor with these values at the sample's cells, and zero elsewhere."""
        conjugates = [factor.conj() for factor in factors]
        groups = self._groups[0]._replace(values=values)
        slices = products.kronecker_sums(groups, self._table.without(conjugates, 0))
        return contract_mode(slices, conjugates[0].astype(self.dtype, copy=False), 0)
