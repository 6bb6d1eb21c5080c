"""The model of the rating methods: an offset, biases and factors."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from tensorkit._entries.equations import Sample
from tensorkit._entries.listing import LocalListing
from tensorkit._entries.products import model_values
from tensorkit._entries.rows import Columns, Prior, RowFitter
from tensorkit._types import Array, DType, Shape
from tensorkit.models.cp import CPModel
from tensorkit.models.predictor import NewSlices, Predictor


@dataclass(frozen=True, eq=False, repr=False)
class FactorModel(Predictor):
    """The tensor ``offset + Σₙ biases[n][iₙ] + Σᵣ Πₙ factors[n][iₙ, r]``.

    It unpacks as the ``weights, factors`` of `to_cp`, which hold the offset and biases too.
    """

    rows: list[Array]
    """Each mode's columns, as `_entries.rows` lays them out, for the data (x − offset) / unit."""
    rank: int
    offset: float
    unit: float
    priors: list[Prior]
    precision: str
    """The name of `dtype`. The model itself is held in double precision."""

    def __repr__(self) -> str:
        biases = ", with biases" * bool(self._columns.n_biases)
        name = type(self).__name__
        return f"{name}(shape={self.shape}, rank={self.rank}{biases}, dtype={self.dtype})"

    def __iter__(self) -> Iterator[Any]:
        return iter(self.to_cp())

    @property
    def shape(self) -> Shape:
        return tuple(map(len, self.rows))

    @property
    def dtype(self) -> DType:
        return np.dtype(self.precision)

    @property
    def factors(self) -> list[Array]:
        """One matrix of shape (size, rank) for each mode."""
        share = self.unit ** (1 / self.ndim)
        return [(rows[:, : self.rank] * share).astype(self.dtype) for rows in self.rows]

    @property
    def biases(self) -> list[Array]:
        """One vector for each mode; zeros if the model has none."""
        own = (rows[:, self.rank + n :][:, :1].sum(axis=1) for n, rows in enumerate(self.rows))
        return [(bias * self.unit).astype(self.dtype) for bias in own]

    def to_cp(self) -> CPModel:
        """The same tensor, with further components for the biases and the offset."""
        factors = [matrix * self.unit ** (1 / self.ndim) for matrix in self._cp_factors()]
        if self.offset:
            constants = enumerate(factors)
            factors = [np.insert(f, f.shape[1], 1 if n else self.offset, 1) for n, f in constants]
        return CPModel(None, factors).astype(self.dtype)

    def to_dense(self) -> Array:
        return self._in_data_units(CPModel(None, self._cp_factors()).to_dense())

    def scaled(self, scale: float) -> Self:
        return replace(self, offset=self.offset * scale, unit=self.unit * scale)

    @property
    def _columns(self) -> Columns:
        return Columns(self.rank, self.rows[0].shape[1] - self.rank)

    def _cp_factors(self) -> list[Array]:
        return self.rows

    def _entries(self, indices: Array) -> Array:
        return self._in_data_units(plain_values(indices, self.rows))

    def _in_data_units(self, values: Array) -> Array:
        values *= self.unit
        values += self.offset
        return values.astype(self.dtype, copy=False)

    def _similarities(self, mode: int, index: int) -> Array:
        return CPModel(None, [rows[:, : self.rank] for rows in self.rows])._similarities(
            mode, index
        )

    def _refitted(self, mode: int, new: NewSlices) -> Self:
        rows = self._fitter(new).solve(self.rows, mode, self.priors[mode])
        return replace(self, rows=with_item(self.rows, mode, rows))

    def _fitter(self, new: NewSlices) -> RowFitter:
        values, widths = (new.values - self.offset) / self.unit, [self._columns.width] * self.ndim
        return RowFitter(
            Sample(LocalListing(new.indices, values, new.shape), widths), self._columns
        )


def plain_values(indices: Array, factors: list[Array]) -> Array:
    """The entries of the CP model with unit weights."""
    return model_values(indices, factors, np.ones(factors[0].shape[1]), np.dtype(float))


def with_item(arrays: list[Array], mode: int, array: Array) -> list[Array]:
    return [*arrays[:mode], array, *arrays[mode + 1 :]]
