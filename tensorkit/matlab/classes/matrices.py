"""`tenmat` and `sptenmat`: unfoldings that remember the tensor they came from."""

import math
from typing import Any

import numpy as np

import tensorkit.matlab as ttb
from tensorkit._arrays import norms
from tensorkit._arrays.entrywise import copied
from tensorkit._arrays.layout import inverse
from tensorkit._checks import as_array, as_choice
from tensorkit._types import Array, Shape
from tensorkit.matlab.arguments import as_modes, as_permutation, as_size, other_modes
from tensorkit.matlab.classes import indexing, listed
from tensorkit.matlab.classes.base import Multiway, Value, finished, is_number, shown, size_text
from tensorkit.matlab.classes.operators import calculate


def split_modes(
    order: int, rdims: Any, cdims: Any, flag: str | None = None
) -> tuple[list[int], list[int]]:
    """The modes of the rows and of the columns, fastest first. `cdims` may be MATLAB's flag."""
    if isinstance(cdims, str):
        cdims, flag = None, cdims
    if flag is not None and as_choice(flag, "cdims_cyclic", ("fc", "bc", "t")) == "t":
        rdims, cdims, flag = None, rdims, None
    if rdims is None:
        if cdims is None:
            raise ValueError("Give rdims, cdims or both.")
        rdims = other_modes(as_modes(cdims, order, "cdims"), order)
    rows = as_modes(rdims, order, "rdims")
    if flag:
        if len(rows) != 1 or cdims is not None:
            raise ValueError(f"cdims_cyclic={flag!r} takes one row mode, and no cdims.")
        cdims = [(rows[0] + step * (1 if flag == "fc" else -1)) % order for step in range(1, order)]
    if cdims is None:
        return rows, other_modes(rows, order)
    both = as_permutation(rows + as_modes(cdims, order, "cdims"), order, "rdims and cdims together")
    return rows, both[len(rows) :]


def _sizes(tshape: Shape, modes: Any) -> Shape:
    return tuple(tshape[mode] for mode in modes)


def _refuse_given(source: str, **arguments: Any) -> None:
    for name, value in arguments.items():
        if value is not None and np.size(value):
            raise TypeError(f"{name} does not apply when an unfolding is made from {source}.")


def _heading(name: str, tshape: Shape, rows: Array, columns: Array) -> str:
    modes = f"row modes {rows.tolist()} and column modes {columns.tolist()}"
    return f"{name} of size {size_text(tshape)}, with {modes}"


class tenmat(Value):
    """An unfolding: ``tenmat(X, rdims, cdims)``, or ``tenmat(matrix, rdims, cdims, tshape)``."""

    ndims = 2
    data: Array
    rindices: Array
    cindices: Array
    tshape: Shape

    def __init__(
        self,
        data: Any = None,
        rdims: Any = None,
        cdims: Any = None,
        tshape: Any = None,
        copy: bool = True,
    ) -> None:
        if isinstance(data, tenmat | sptenmat):
            _refuse_given("an unfolding", rdims=rdims, cdims=cdims, tshape=tshape)
            self.__dict__ = vars(data.full())
            return
        if isinstance(data, Multiway):
            _refuse_given("a tensor", tshape=tshape)
            self.__dict__ = vars(data.to_tenmat(rdims, cdims))
            return
        if data is None:
            _refuse_given("no data", rdims=rdims, cdims=cdims, tshape=tshape)
            self.data, self.tshape, self.rindices, self.cindices = (
                np.empty((0, 0)),
                (),
                np.empty(0, int),
                np.empty(0, int),
            )
            return
        matrix = np.atleast_2d(as_array(data, "data"))
        self.tshape = matrix.shape if tshape is None else as_size(tshape)
        sides = split_modes(
            len(self.tshape), 0 if rdims is None and cdims is None else rdims, cdims
        )
        shape = tuple(math.prod(_sizes(self.tshape, side)) for side in sides)
        if matrix.shape != shape and not (np.ndim(data) == 1 and matrix.size == math.prod(shape)):
            raise ValueError(
                f"data has shape {matrix.shape}, but this unfolding of {self.tshape} has {shape}."
            )
        self.data = (copied(matrix) if copy else matrix).reshape(shape, order="F")
        self.rindices, self.cindices = (np.array(side, int) for side in sides)

    @property
    def shape(self) -> Shape:  # type: ignore[override]
        return self.data.shape

    @property
    def rdims(self) -> Array:
        return self.rindices

    @property
    def cdims(self) -> Array:
        return self.cindices

    def __repr__(self) -> str:
        return _heading("tenmat", self.tshape, self.rindices, self.cindices) + shown(
            "data", self.data
        )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.data, dtype, copy=copy is not False)

    def __tensorkit__(self) -> Array:
        return self.data

    def to_tensorkit(self) -> Array:
        return copied(self.data)

    def double(self, immutable: bool = False) -> Array:
        return ttb.tensor._of(data=self.data).double(immutable)

    def full(self) -> tenmat:
        return self._with_data(copied(self.data))

    copy = full

    def to_tensor(self, copy: bool = True) -> ttb.tensor:
        modes = [*self.rindices, *self.cindices]
        values = (copied(self.data) if copy else self.data).reshape(
            _sizes(self.tshape, modes) or 0, order="F"
        )
        return ttb.tensor._of(data=values.transpose(inverse(modes) or None))

    def norm(self) -> float:
        return norms.norm(self.data)

    def ctranspose(self) -> tenmat:
        data = calculate(np.conjugate, self.data).T
        return self._of(
            data=data,
            rindices=self.cindices.copy(),
            cindices=self.rindices.copy(),
            tshape=self.tshape,
        )

    def _with_data(self, data: Array) -> tenmat:
        return self._of(
            data=data,
            rindices=self.rindices.copy(),
            cindices=self.cindices.copy(),
            tshape=self.tshape,
        )

    def __getitem__(self, key: Any) -> Any:
        part = ttb.tensor._of(data=self.data)[key]
        return part.data if isinstance(part, ttb.tensor) else part

    def __setitem__(self, key: Any, value: Any) -> None:
        indexing.parse(key, self.shape)  # An unfolding cannot grow.
        matrix = ttb.tensor._of(data=self.data)
        matrix[key] = value
        self.data = matrix.data

    def _combine(self, ufunc: np.ufunc, left: Any, right: Any) -> tenmat:
        operands = [
            x.data if isinstance(x, tenmat) else x if is_number(x) else as_array(x, "The operand")
            for x in (left, right)
        ]
        if len({x.shape for x in operands if not is_number(x)}) > 1:
            raise ValueError(
                f"The matrices have shapes {operands[0].shape} and {operands[1].shape}."
            )
        return self._with_data(calculate(ufunc, *operands))

    def __add__(self, other: Any) -> tenmat:
        return self._combine(np.add, self, other)

    __radd__ = __add__

    def __sub__(self, other: Any) -> tenmat:
        return self._combine(np.subtract, self, other)

    def __rsub__(self, other: Any) -> tenmat:
        return self._combine(np.subtract, other, self)

    def __neg__(self) -> tenmat:
        return self * -1

    def __mul__(self, other: Any) -> Any:
        """The matrix product, with this one's row modes and the other's column modes."""
        if is_number(other):
            return self._combine(np.multiply, self, other)
        other = other if isinstance(other, tenmat) else _plain(other)
        if self.shape[1] != other.shape[0]:
            raise ValueError(
                f"Matrices of shapes {self.shape} and {other.shape} cannot be multiplied."
            )
        tshape = _sizes(self.tshape, self.rindices) + _sizes(other.tshape, other.cindices)
        product = self.data @ other.data
        return (
            tenmat(product, range(len(self.rindices)), None, tshape, copy=False)
            if tshape
            else product.item()
        )

    def __rmul__(self, other: Any) -> Any:
        return self * other if is_number(other) else _plain(other) * self

    __matmul__, __rmatmul__ = __mul__, __rmul__


def _plain(matrix: Any) -> tenmat:
    array = as_array(matrix, "The operand")
    return tenmat(array[:, None] if array.ndim == 1 else array, copy=False)


class sptenmat(Value):
    """A sparse unfolding: ``sptenmat(S, rdims, cdims)``, or from subscripts and values."""

    subs: Array
    vals: Array
    rdims: Array
    cdims: Array
    tshape: Shape

    def __init__(
        self,
        subs: Any = None,
        vals: Any = None,
        rdims: Any = None,
        cdims: Any = None,
        tshape: Any = (),
        copy: bool = True,
    ) -> None:
        if isinstance(subs, sptenmat):
            _refuse_given("an unfolding", vals=vals, rdims=rdims, cdims=cdims, tshape=tshape)
            self.__dict__ = vars(subs.copy())
            return
        if hasattr(subs, "toarray") or (isinstance(subs, Value) and type(subs) is not ttb.sptensor):
            raise TypeError(
                f"sptenmat takes an sptensor, not a {type(subs).__name__}. "
                "For a matrix that is unfolded already, use sptenmat.from_array."
            )
        if isinstance(subs, ttb.sptensor):
            _refuse_given("an sptensor", tshape=tshape)
            modes = (rdims, cdims) if vals is None else (vals, rdims if cdims is None else cdims)
            self.__dict__ = vars(subs.to_sptenmat(*modes))
            return
        self.tshape = as_size(tshape)
        sides = split_modes(len(self.tshape), rdims, cdims) if self.tshape else ([], [])
        self.rdims, self.cdims = (np.array(side, int) for side in sides)
        matrix = ttb.sptensor(subs, vals, self.shape)
        self.subs, self.vals = matrix.subs, matrix.vals

    @classmethod
    def from_array(
        cls, array: Any, rdims: Any = None, cdims: Any = None, tshape: Any = ()
    ) -> sptenmat:
        """SciPy sizes a matrix by its last entry if not told, so a sparse one may be smaller."""
        matrix = ttb.sptensor(array)
        unfolding = cls(matrix.subs, matrix.vals, rdims, cdims, tshape)
        if matrix.shape != unfolding.shape and not hasattr(array, "toarray"):
            raise ValueError(
                f"array has shape {matrix.shape}, but the unfolding has {unfolding.shape}."
            )
        return unfolding

    @property
    def shape(self) -> Shape:  # type: ignore[override]
        if not self.tshape:
            return 0, 0
        return tuple(math.prod(_sizes(self.tshape, side)) for side in (self.rdims, self.cdims))

    @property
    def nnz(self) -> int:
        return len(self.vals)

    def __repr__(self) -> str:
        return (
            _heading("sptenmat", self.tshape, self.rdims, self.cdims)
            + ","
            + listed.entries_text(self.subs, self.vals)
        )

    def _as_matrix(self) -> ttb.sptensor:
        """It shares this object's arrays."""
        return ttb.sptensor._of(subs=self.subs, vals=self.vals, shape=self.shape)

    def __tensorkit__(self) -> Any:
        return self._as_matrix().__tensorkit__()

    to_tensorkit = __tensorkit__

    def double(self, immutable: bool = False) -> Any:
        """As a SciPy sparse matrix."""
        from scipy.sparse import coo_matrix

        matrix = coo_matrix((self.vals[:, 0], tuple(self.subs.T)), self.shape, copy=True)
        finished(matrix.data, immutable)
        return matrix

    def full(self) -> tenmat:
        if not self.tshape:
            return tenmat()
        return tenmat(
            self._as_matrix().to_tensor().data, self.rdims, self.cdims, self.tshape, copy=False
        )

    def to_sptensor(self) -> ttb.sptensor:
        subs = np.empty((self.nnz, len(self.tshape)), np.int64, "F")
        for modes, linear in zip((self.rdims, self.cdims), self.subs.T, strict=True):
            indexing.spread(linear, _sizes(self.tshape, modes), [subs[:, mode] for mode in modes])
        return ttb.sptensor._of(subs=subs, vals=self.vals.copy(), shape=self.tshape)

    def to_tensor(self) -> ttb.tensor:
        return self.to_sptensor().to_tensor()

    def norm(self) -> float:
        return norms.norm(self.vals)

    def aatx(self, x: Any) -> Array:
        """A Aᵀ x, with no vector as long as a row."""
        matrix = self._with_used_columns()
        return matrix @ (matrix.T @ as_array(x, "x"))

    def _with_used_columns(self) -> Any:
        from scipy.sparse import csr_array

        used, columns = np.unique(self.subs[:, 1], return_inverse=True)
        return csr_array((self.vals[:, 0], (self.subs[:, 0], columns)), (self.shape[0], len(used)))

    def isequal(self, other: Any) -> bool:
        same_modes = isinstance(other, sptenmat) and all(
            np.array_equal(getattr(self, name), getattr(other, name))
            for name in ("tshape", "rdims", "cdims")
        )
        return same_modes and self._as_matrix().isequal(other._as_matrix())

    def __neg__(self) -> sptenmat:
        negative = self.copy()
        negative.vals *= -1
        return negative

    def __setitem__(self, key: Any, value: Any) -> None:
        indexing.parse(key, self.shape)  # An unfolding cannot grow.
        matrix = self._as_matrix()
        matrix[key] = value
        self.subs, self.vals = matrix.subs, matrix.vals
