"""The model of GroupLens: the ratings themselves."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from tensorkit import _kernels
from tensorkit._arrays.norms import unit_scale
from tensorkit._entries.sorting import ENTRY_WORK, Groups, cells_where, group_by_mode
from tensorkit._types import Array, DType, Shape
from tensorkit.models.predictor import NewSlices, Predictor


@dataclass(frozen=True, eq=False, repr=False)
class NeighbourModel(Predictor):
    """Predicts from the rows (`by` is 0) or columns (1) that correlate with the one asked for."""

    indices: Array
    values: Array
    sizes: Shape
    by: int
    k: int | None
    shrinkage: float
    n_hidden: Shape = (0, 0)
    """In each mode, so many slices come before the model's own. They only serve as evidence."""

    def __repr__(self) -> str:
        return f"NeighbourModel(shape={self.shape}, by={('user', 'item')[self.by]!r}, k={self.k})"

    @property
    def shape(self) -> Shape:
        return tuple(size - hidden for size, hidden in zip(self.sizes, self.n_hidden, strict=True))

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    def to_dense(self) -> Array:
        self._require_memory()
        return self._entries(cells_where(np.ones(self.shape, bool))).reshape(self.shape)

    def scaled(self, scale: float) -> Self:
        return replace(self, values=self.values * scale)

    def _entries(self, indices: Array) -> Array:
        by, table = self.by, self._table
        indices = indices.astype(np.int32) + np.array(self.n_hidden, np.int32)
        places, columns, starts = group_by_mode(
            indices, np.arange(len(indices), dtype=float), by, self.sizes[by], [1 - by]
        )
        own, others, out = table.groups[by], table.groups[1 - by], np.empty(len(indices))
        n_raters = len(self.values) / self.sizes[1 - by]
        _kernels.neighbours.deviations(
            *own,
            *others,
            table.means[by],
            min(self.k or self.sizes[by], self.sizes[by]),
            self.shrinkage,
            columns,
            starts,
            out,
            _kernels.tasks.task_count(len(out) * n_raters * ENTRY_WORK, 32),
        )
        predictions = table.means[by][indices[:, by]]
        predictions[places.astype(int)] += out
        return ((predictions + table.centre) * table.unit).astype(self.dtype, copy=False)

    def _similarities(self, mode: int, index: int) -> Array:
        groups, size, hidden = self._table.groups, self.sizes[mode], self.n_hidden[mode]
        out = np.zeros(size)
        _kernels.neighbours.correlations(
            *groups[mode], index + hidden, *groups[1 - mode], self.shrinkage, out
        )
        return out[hidden:]

    def _refitted(self, mode: int, new: NewSlices) -> Self:
        """There is nothing to fit, so the new slices join the old ones, which are then hidden."""
        hidden = list(self.n_hidden)
        hidden[mode] = self.sizes[mode]
        return replace(
            self,
            indices=np.concatenate([self.indices, new.indices + hidden], dtype=np.int32),
            values=np.concatenate([self.values, new.values], dtype=self.dtype),
            sizes=tuple(map(sum, zip(new.shape, hidden, strict=True))),
            n_hidden=tuple(hidden),
        )

    @cached_property
    def _table(self) -> _Table:
        return _Table(self.indices, self.values, self.sizes)


class _Table:
    """The ratings by row and by column, centred so that their sums of squares lose no digits."""

    def __init__(self, indices: Array, values: Array, sizes: Shape) -> None:
        self.unit = unit_scale(values)
        values = values.astype(float) / self.unit
        self.centre = float(values.mean())
        values -= self.centre
        self.groups: list[Groups] = []
        self.means: list[Array] = []
        for mode, size in enumerate(sizes):
            self.groups.append(group_by_mode(indices, values, mode, size, [1 - mode]))
            counts = np.diff(self.groups[mode].starts)
            self.means.append(np.bincount(indices[:, mode], values, size) / np.maximum(counts, 1))
