"""What the classes share."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

import tensorkit.matlab as ttb
from tensorkit import ops
from tensorkit._checks import as_array, as_rank_in_mode
from tensorkit._threads import serial_blas
from tensorkit._types import Array, Shape
from tensorkit.data import as_complete_data
from tensorkit.matlab.arguments import as_one_mode, paired, selected_modes
from tensorkit.models.base import phases


class Value(ABC):
    """It shares no memory with any other, and only assignment changes it."""

    # So that NumPy leaves ``array + value`` to the value.
    __array_priority__ = 100
    order = "F"
    shape: Shape

    def copy(self) -> Self:
        return copy.deepcopy(self)

    def __pos__(self) -> Self:
        return self.copy()

    def isequal(self, other: Any) -> bool:
        """Whether `other` is of the same class, with the same fields."""
        return type(other) is type(self) and _same(vars(self), vars(other))

    def disp(self, name: str = "ans") -> None:
        print(f"{name} is a {self!r}")

    @classmethod
    def _of(cls, **fields: Any) -> Self:
        """From fields that are checked already, and that nothing else holds."""
        value = object.__new__(cls)
        value.__dict__ = fields
        return value


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, dict):
        return all(_same(a[key], b[key]) for key in a)
    if isinstance(a, list):
        return len(a) == len(b) and all(map(_same, a, b, strict=False))
    return a.isequal(b) if isinstance(a, Value) else np.array_equal(a, b)


class Multiway(Value):
    """A tensor, however it is held."""

    @property
    def ndims(self) -> int:
        return len(self.shape)

    @abstractmethod
    def to_tensor(self) -> ttb.tensor: ...

    def full(self) -> Any:
        return self.to_tensor()

    def double(self, immutable: bool = False) -> Array:
        """Every entry, as an array in double precision."""
        values = self.to_tensor().data
        return finished(values.astype(np.promote_types(values.dtype, float), copy=False), immutable)

    def __tensorkit__(self) -> Any:
        """What `tk` functions see. It may share this object's memory."""
        return self.to_tensor().__tensorkit__()

    def to_tensorkit(self) -> Any:
        """A copy as an array, a `SparseTensor`, a `CPModel` or a `TuckerModel`."""
        return self.copy().__tensorkit__()

    def to_tenmat(
        self,
        rdims: Any = None,
        cdims: Any = None,
        cdims_cyclic: str | None = None,
        copy: bool = True,
    ) -> ttb.tenmat:
        return self.to_tensor().to_tenmat(rdims, cdims, cdims_cyclic, copy=False)

    def norm(self) -> float:
        return ops.norm(self)

    def innerprod(self, other: Multiway) -> Any:
        self._require_same_shape(other, "innerprod")
        if isinstance(other, ttb.sptensor | ttb.sumtensor):
            return other.innerprod(self).conjugate()
        return ops.inner(*((self.double(), other.double()) if self.ndims < 2 else (self, other)))

    def mttkrp(self, U: Any, n: int) -> Array:
        """The unfolding times the Khatri-Rao product of the other matrices, or a ktensor's."""
        mode = as_one_mode(n, self.ndims)
        if isinstance(U, ttb.ktensor):
            return self._mttkrp(U.factor_matrices, mode) * U.weights
        return self._mttkrp(U, mode)

    def _mttkrp(self, factors: Sequence[Any], mode: int) -> Array:
        return ops.mttkrp(self, factors, mode)

    def nvecs(self, n: int, r: int, flipsign: bool = True) -> Array:
        """The `r` leading left singular vectors of the mode-n unfolding."""
        mode = as_one_mode(n, self.ndims)
        rank = as_rank_in_mode(r, "r", self.shape, mode)
        data = as_complete_data(self.double()[:, None] if self.ndims < 2 else self, "nvecs")
        with serial_blas:
            vectors = data.leading_subspace(mode, rank).basis
        return vectors / phases(vectors) if flipsign else vectors

    def mask(self, W: ttb.tensor | ttb.sptensor) -> Array:
        """The entries where W is nonzero, in the order of ``W.find()``."""
        if not isinstance(W, ttb.tensor | ttb.sptensor):
            raise TypeError(f"W must be a tensor or an sptensor, but is a {type(W).__name__}.")
        if W.ndims != self.ndims or any(map(int.__gt__, W.shape, self.shape, strict=False)):
            raise ValueError(f"The mask has shape {W.shape}, which does not fit in {self.shape}.")
        return self._at(W.find()[0])

    def _at(self, subs: Array) -> Array:
        """The entries at checked subscripts."""
        return self.to_tensor()._at(subs)

    def ttv(self, vector: Any, dims: Any = None, exclude_dims: Any = None) -> Any:
        """Multiply by vectors, which removes their modes. With none left, it gives a number."""
        modes = selected_modes(self.ndims, dims, exclude_dims)
        vectors = {}
        for mode, given in paired(vector, modes, self.ndims, 1).items():
            array, size = as_array(given, "each vector"), self.shape[mode]
            if array.size != size or size not in (array.shape or (1,)):
                raise ValueError(
                    f"Mode {mode} of shape {self.shape} needs a vector of length {size}, but was "
                    f"given one of shape {array.shape}."
                )
            vectors[mode] = array.reshape(size)
        return self._ttv(vectors) if vectors else self.copy()

    def _ttv(self, vectors: dict[int, Array]) -> Any:
        return self.to_tensor()._ttv(vectors)

    def ttm(
        self, matrix: Any, dims: Any = None, exclude_dims: Any = None, transpose: bool = False
    ) -> Any:
        """Multiply modes by matrices of shape (new size, size) or, if `transpose`, the reverse.

        As in MATLAB, "t" may stand in place of the last argument.
        """
        if isinstance(exclude_dims, str) and exclude_dims == "t":
            exclude_dims, transpose = None, True
        if isinstance(dims, str) and dims == "t":
            dims, transpose = None, True
        modes = selected_modes(self.ndims, dims, exclude_dims)
        rights = {}
        for mode, given in paired(matrix, modes, self.ndims, 2).items():
            array = as_array(given.toarray() if hasattr(given, "toarray") else given, "each matrix")
            rights[mode] = array.conj() if transpose else array.T
            if array.ndim != 2 or len(rights[mode]) != self.shape[mode]:
                raise ValueError(
                    f"Mode {mode} of shape {self.shape} needs a matrix of {self.shape[mode]} "
                    f"{'rows' if transpose else 'columns'}, but was given shape {array.shape}."
                )
        return self._ttm(rights) if rights else self.copy()

    def _ttm(self, rights: dict[int, Array]) -> Any:
        """Each matrix has a row for each index of its mode."""
        return self.to_tensor()._ttm(rights)

    def _require_same_shape(self, other: Any, what: str) -> None:
        if not isinstance(other, Multiway):
            raise TypeError(f"{what} takes two tensors, but one is a {type(other).__name__}.")
        if other.shape != self.shape:
            raise ValueError(f"{what} takes equal shapes, but got {self.shape} and {other.shape}.")


def finished(array: Array, immutable: bool) -> Array:
    if immutable:
        array.flags.writeable = False
    return array


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | complex | np.number | np.bool_) or (
        isinstance(value, np.ndarray) and not value.ndim
    )


def size_text(shape: Shape) -> str:
    return " x ".join(map(str, shape)) or "0"


def shown(name: str, value: Any) -> str:
    """A field, for a display."""
    text = (
        repr(value) if isinstance(value, Value) else np.array2string(np.asarray(value), precision=4)
    )
    return f"\n  {name} =" + f"\n{text}".replace("\n", "\n    ")
