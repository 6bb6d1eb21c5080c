"""Tensors held as a list of entries. The class says what an entry that is not listed means."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from tensorkit._checks import as_array, as_choice, as_indices, as_shape
from tensorkit._entries.sorting import run_beginnings, sort_entries
from tensorkit._extras import is_instance
from tensorkit._memory import require_memory
from tensorkit._types import Array, DType, Shape
from tensorkit.tensors.labels import Labels

type Duplicates = Literal["mean", "sum", "last"]


class EntryTensor:
    """Entries in dictionary order, each once. They are read-only, so they stay as checked."""

    _absent: ClassVar[float]

    def _store(
        self,
        indices: ArrayLike,
        values: ArrayLike,
        shape: Sequence[int],
        duplicates: str | None,
        labels: Labels | None,
    ) -> None:
        self._shape = as_shape(shape)
        if not self._shape or not 0 < min(self._shape) <= max(self._shape) < 2**63:
            raise ValueError(
                f"shape must be one or more sizes from 1 to 2⁶³ − 1, not {self._shape}."
            )
        if labels is not None and labels.shape != self._shape:
            raise ValueError(f"labels have shape {labels.shape}, but shape is {self._shape}.")
        self._labels = labels
        indices, values = as_indices(indices, self._shape), as_array(values, "values")
        if values.shape != (len(indices),):
            raise ValueError(
                f"values must have one number for each row of indices, shape ({len(indices)},), "
                f"but has shape {values.shape}."
            )
        if not np.isfinite(values).all():
            indices, values = self._without_unknown(indices, values)
        index_type = np.int32 if max(self._shape) < 2**31 else np.int64
        entries = sort_entries(indices.astype(index_type, copy=False), values, self._shape)
        self._indices, self._values = self._combine(*entries, duplicates)
        self._freeze()

    def _without_unknown(self, indices: Array, values: Array) -> tuple[Array, Array]:
        self._refuse(np.isinf(values), indices, "is infinite")
        unknown = np.isnan(values)
        if self._absent == 0:
            advice = "is NaN. A SparseTensor has no unknown entries: use an ObservedTensor"
            self._refuse(unknown, indices, advice)
        return indices[~unknown], values[~unknown]

    def _combine(self, indices: Array, values: Array, how: str | None) -> tuple[Array, Array]:
        is_first = run_beginnings(indices)
        if not len(repeats := np.flatnonzero(~is_first)):
            return indices, values
        if how is None:
            raise ValueError(
                f"There is a duplicate index {self._name(indices[repeats[0]])}. Say how "
                "to combine its values, with duplicates='mean', 'sum' or 'last'."
            )
        indices = indices.compress(is_first, axis=0)
        if how == "last":
            return indices, values[np.append(is_first[1:], True)]
        sums = values[is_first].astype(np.promote_types(values.dtype, float), copy=False)
        places = repeats - np.arange(1, len(repeats) + 1)
        with np.errstate(over="ignore", invalid="ignore"):
            np.add.at(sums, places, values[repeats].astype(sums.dtype, copy=False))
            if how == "mean":
                sums /= 1 + np.bincount(places, minlength=len(sums))
            values = sums.astype(values.dtype, copy=False)
        self._refuse(~np.isfinite(values), indices, "is infinite once its duplicates are added")
        return indices, values

    def _refuse(self, bad: Array, indices: Array, problem: str) -> None:
        if bad.any():
            raise ValueError(f"The value at {self._name(indices[bad.argmax()])} {problem}.")

    def _name(self, index: Array) -> tuple[Any, ...]:
        return self._labels.of(index) if self._labels else tuple(index.tolist())

    def _freeze(self) -> None:
        self._indices.flags.writeable = self._values.flags.writeable = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._freeze()

    @property
    def indices(self) -> Array:
        """Shape (n_entries, ndim), in dictionary order."""
        return self._indices

    @property
    def values(self) -> Array:
        return self._values

    @property
    def shape(self) -> Shape:
        return self._shape

    @property
    def labels(self) -> Labels | None:
        return self._labels

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def dtype(self) -> DType:
        return self._values.dtype

    @property
    def nbytes(self) -> int:
        return self._indices.nbytes + self._values.nbytes

    def __repr__(self) -> str:
        modes = f", modes={self._labels.names}" if self._labels else ""
        name = type(self).__name__
        return (
            f"{name}(shape={self.shape}{modes}, {len(self._values):,} entries, dtype={self.dtype})"
        )

    def to_dense(self) -> Array:
        """An array of every cell: zero where a sparse tensor has no entry, NaN where unknown."""
        require_memory(self._shape, self.dtype, "to_dense()", "Use indices and values instead.")
        dense = np.full(self._shape, self._absent, self.dtype)
        dense[tuple(self._indices.T)] = self._values
        return dense

    @classmethod
    def from_dense(cls, x: ArrayLike) -> Self:
        """The entries of an array that `to_dense` would not fill in by itself."""
        x = as_array(x, "x")
        listed = x != 0 if cls._absent == 0 else ~np.isnan(x)
        return cls(np.argwhere(listed), x[listed], x.shape)  # type: ignore[call-arg]

    @classmethod
    def from_sparse(cls, array: Any, **options: Any) -> Self:
        """The stored entries of a SciPy sparse array or a pydata `sparse` array.

        Options, such as `duplicates`, go to the constructor.
        """
        if not is_sparse_array(array):
            raise TypeError(f"from_sparse takes a SciPy or pydata sparse array, not {type(array)}.")
        fill = getattr(array, "fill_value", 0)
        if fill != 0 and not (np.isnan(fill) and np.isnan(cls._absent)):
            raise ValueError(f"A {cls.__name__} cannot stand for a fill_value of {fill}.")
        entries = array.asformat("coo")
        if entries.dtype == bool and hasattr(entries, "sum_duplicates"):
            entries = entries.copy()
            entries.sum_duplicates()  # To SciPy, True + True is True.
        return cls(np.transpose(entries.coords), entries.data, entries.shape, **options)  # type: ignore[call-arg]


class SparseTensor(EntryTensor):
    """A tensor that is zero wherever no entry is listed, such as counts or links.

    Parameters
    ----------
    indices : integer array of shape (n_entries, ndim)
    values : array of shape (n_entries,)
        Those of duplicate indices add up.
    shape : sequence of int
    labels : Labels, optional

    Examples
    --------
    >>> import tensorkit as tk
    >>> tk.SparseTensor([[0, 1], [1, 1], [0, 1]], [1, 4, 2], (2, 2)).to_dense()
    array([[0., 3.],
           [0., 4.]])
    """

    _absent = 0.0

    def __init__(
        self,
        indices: ArrayLike,
        values: ArrayLike,
        shape: Sequence[int],
        *,
        labels: Labels | None = None,
    ) -> None:
        self._store(indices, values, shape, "sum", labels)


class ObservedTensor(EntryTensor):
    """A tensor that is unknown wherever no entry is listed, such as ratings or sensor readings.

    Parameters
    ----------
    indices : integer array of shape (n_entries, ndim)
    values : array of shape (n_entries,)
        A 0 is an observed 0. An entry whose value is NaN is unknown, and is left out.
    shape : sequence of int
    duplicates : "mean", "sum" or "last", optional
        How to combine the values of a repeated index. Left out, a repeat is refused.
    labels : Labels, optional

    Examples
    --------
    >>> import tensorkit as tk
    >>> tk.ObservedTensor([[0, 1], [1, 1], [0, 1]], [1, 0, 2], (2, 2), duplicates="mean").to_dense()
    array([[nan, 1.5],
           [nan, 0. ]])
    """

    _absent = np.nan

    def __init__(
        self,
        indices: ArrayLike,
        values: ArrayLike,
        shape: Sequence[int],
        duplicates: Duplicates | None = None,
        *,
        labels: Labels | None = None,
    ) -> None:
        if duplicates is not None:
            as_choice(duplicates, "duplicates", ("mean", "sum", "last"))
        self._store(indices, values, shape, duplicates, labels)


def is_sparse_array(value: Any) -> bool:
    kinds = ("scipy.sparse", "sparray"), ("scipy.sparse", "spmatrix"), ("sparse", "SparseArray")
    return any(is_instance(value, *kind) for kind in kinds)
