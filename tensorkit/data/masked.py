"""Chunked data that is NaN where unknown. Each answer comes from complete data made out of it."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from tensorkit._arrays.products import double
from tensorkit._devices import beside, namespace
from tensorkit._pieces.base import Job, everywhere
from tensorkit._pieces.blocks import Blocks
from tensorkit._types import Array, DType, Shape
from tensorkit.data.chunked import ChunkedData
from tensorkit.data.hole_equations import OverAllCells
from tensorkit.data.model_blocks import filled, with_model
from tensorkit.data.protocol import CPProblem, Data, Estimate, TuckerEquations, TuckerProblem
from tensorkit.data.row_wise import RowWiseCP
from tensorkit.models import Model, TuckerModel


class MaskedData(Data):
    def __init__(self, blocks: Blocks, squared_norm: float, n_unknown: int, scale: float) -> None:
        self.blocks, self.shape, self.dtype = blocks, blocks.shape, blocks.dtype
        self.squared_norm, self.n_unknown, self.scale = squared_norm, n_unknown, scale

    def unobserved(self, mode: int) -> Array:
        return np.flatnonzero(self._counts[mode] == 0)

    def entries(self) -> NoReturn:
        raise TypeError("This needs a list of the known entries, but x stays where it is.")

    def tucker_equations(self, ranks: Shape) -> TuckerEquations:
        self.entries()

    def listed(self) -> None:
        return None

    def to_dense(self) -> Array:
        return self.blocks.whole()

    def cp_problem(self, rank: int) -> CPProblem:
        wide = double(self.dtype)
        values, known = (self.mapped(everywhere(each, wide), wide) for each in (zeroed, _known))
        return RowWiseCP(self, OverAllCells(values.mttkrps, known.mttkrps, rank, wide))

    def tucker_problem(self, start: TuckerModel) -> TuckerProblem:
        # A slice that is never observed would keep its first filling.
        pairs = zip(start.factors, self._counts, strict=True)
        return _Refilling(self, start.with_factors([f * (n > 0)[:, None] for f, n in pairs]))

    def cp_start(self, rank: int, deadline: float) -> list[Array]:
        return self._guess().cp_start(rank, deadline)

    def tucker_start(self, ranks: Shape) -> TuckerModel:
        return self._guess().tucker_start(ranks)

    def squared_residual(self, model: Model) -> float:
        return ChunkedData(self.blocks).squared_residual(model)

    def filled(self, model: Model) -> ChunkedData:
        return self.mapped(with_model(filled, model.astype(self.dtype)))

    def mapped(self, step: Job, dtype: DType | None = None) -> ChunkedData:
        return ChunkedData(self.blocks.mapped(step, dtype), self.scale)

    def _guess(self) -> ChunkedData:
        """An unbiased estimate of the whole tensor, if the holes fall at random."""
        n_known = (cells := math.prod(self.shape)) - self.n_unknown
        mean = self._slice_sums(zeroed)[0].sum().item() / n_known
        return self.mapped(everywhere(_stretched, mean, cells / n_known))

    @cached_property
    def _counts(self) -> list[Array]:
        return [sums.real for sums in self._slice_sums(_known)]

    def _slice_sums(self, step: Any) -> list[Array]:
        data = self.mapped(everywhere(step, double(self.dtype)), double(self.dtype))
        sketches = data.sketches(lambda shape, dtype: [np.ones((n, 1), dtype) for n in shape])
        return [sketch[:, 0] for sketch in sketches]


class _Refilling:
    """Orthogonal iteration on data whose holes take the last sweep's values as it is read."""

    def __init__(self, data: MaskedData, start: TuckerModel) -> None:
        self._data, self._problem = data, data.filled(start).tucker_problem(start)

    def best_factor(self, factors: Sequence[Array], mode: int) -> Array:
        return self._problem.best_factor(factors, mode)

    def core(self, factors: Sequence[Array]) -> tuple[Array, Estimate]:
        model = TuckerModel(self._problem.core(factors)[0], factors)
        self._problem = self._data.filled(model).tucker_problem(model)
        return model.core, Estimate(self._data.squared_residual(model), 0.0)


def zeroed(dtype: DType, block: Any) -> Any:
    xp = namespace(block)
    return xp.where(xp.isnan(block), beside(block, np.zeros(1), dtype), beside(block, block, dtype))


def _known(dtype: DType, block: Any) -> Any:
    xp = namespace(block)
    return xp.astype(~xp.isnan(block), getattr(xp, dtype.name))


def _stretched(mean: complex, stretch: float, block: Any) -> Any:
    xp = namespace(block)
    return xp.where(xp.isnan(block), beside(block, np.zeros(1)), (block - mean) * stretch) + mean
