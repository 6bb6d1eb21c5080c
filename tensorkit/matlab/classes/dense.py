"""`tensor`: every entry, in one array."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import tensorkit.matlab as ttb
from tensorkit import ops
from tensorkit._arrays import norms, products, symmetry
from tensorkit._arrays.entrywise import copied, fortran_copy
from tensorkit._arrays.layout import as_matrix
from tensorkit._arrays.mttkrp import DimensionTree
from tensorkit._checks import as_array, in_common_dtype
from tensorkit._memory import require_memory
from tensorkit._types import Array, Shape
from tensorkit.matlab import arguments
from tensorkit.matlab.classes import indexing
from tensorkit.matlab.classes.base import Multiway, Value, is_number, shown, size_text
from tensorkit.matlab.classes.matrices import split_modes
from tensorkit.matlab.classes.operators import Entrywise, calculate
from tensorkit.tensors.convert import as_dense

_MOST_SLICES_SHOWN = 12


class tensor(Entrywise, Multiway):
    """A dense tensor, from an array, from any other class, or from column-major values and a shape.

    Examples
    --------
    >>> import tensorkit.matlab as ttb
    >>> X = ttb.tensor(range(24), (3, 4, 2))
    >>> X[1, 2, 0], X[[2, 0], [0, 1], 1].double().tolist()
    (7.0, [[14.0, 17.0], [12.0, 15.0]])
    """

    def __init__(self, data: Any = None, shape: Any = None, copy: bool = True) -> None:
        if callable(data) and shape is not None:
            data = data(arguments.as_size(shape))
        if isinstance(data, Value):
            self.data: Array = data.to_tensor().data  # type: ignore[attr-defined]
        elif data is None:
            self.data = np.empty(0) if shape is None else zeros(arguments.as_size(shape))
        else:
            is_logical = type(data) is np.ndarray and data.dtype == np.bool_
            values = data if is_logical else as_dense(data, "data")
            values = values if values.ndim else values.reshape(1)
            is_new = values is not data and values.flags.owndata and not hasattr(data, "dims")
            self.data = copied(values) if copy and not is_new else values
        if shape is not None and data is not None:
            self.data = _reshaped(self.data, arguments.as_size(shape))

    @classmethod
    def from_function(cls, function_handle: Callable[[Shape], Any], shape: Any) -> tensor:
        return cls(function_handle(shape := arguments.as_size(shape)), shape)

    @property
    def shape(self) -> Shape:  # type: ignore[override]
        return () if self.data.shape == (0,) else self.data.shape

    @property
    def nnz(self) -> int:
        return int(np.count_nonzero(self.data))

    def __repr__(self) -> str:
        pages = self.data.shape[2:]
        text = f"tensor of size {size_text(self.shape)}"
        for page in range(min(math.prod(pages), _MOST_SLICES_SHOWN) * bool(self.data.size)):
            at = np.unravel_index(page, pages, order="F")
            name = ", ".join([*":" * min(self.ndims, 2), *map(str, at)])
            index: Any = ..., *map(int, at)
            text += shown(f"data[{name}]", self.data[index])
        return text + "\n  ..." * (math.prod(pages) > _MOST_SLICES_SHOWN)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.data, dtype, copy=copy is not False)

    def __bool__(self) -> bool:
        return bool(self.data.size and self.data.all())

    def __tensorkit__(self) -> Array:
        return as_array(self.data, "the data")

    def copy(self) -> tensor:
        return holding(copied(self.data))

    def to_tensor(self) -> tensor:
        return self.copy()

    def to_sptensor(self) -> ttb.sptensor:
        subs, vals = self.find()
        return ttb.sptensor._of(subs=subs, vals=as_array(vals, "vals"), shape=self.shape)

    def to_tenmat(
        self,
        rdims: Any = None,
        cdims: Any = None,
        cdims_cyclic: str | None = None,
        copy: bool = True,
    ) -> ttb.tenmat:
        rows, columns = split_modes(self.ndims, rdims, cdims, cdims_cyclic)
        matrix = as_matrix(self.__tensorkit__(), tuple(rows[::-1]), tuple(columns[::-1]))
        if copy and np.may_share_memory(matrix, self.data):
            matrix = copied(matrix)
        return ttb.tenmat._of(
            data=matrix,
            rindices=np.array(rows, int),
            cindices=np.array(columns, int),
            tshape=self.shape,
        )

    def unfold(self, rdims: Any, cdims: Any = None) -> Array:
        return self.to_tenmat(rdims, cdims).data

    def vec(self) -> Array:
        return fortran_copy(self.data).ravel("F")

    def find(self) -> tuple[Array, Array]:
        """The subscripts of the nonzeros, in column-major order, and a column of their values."""
        flat = self.data.ravel("F")
        at = np.flatnonzero(flat != 0)
        return indexing.tt_ind2sub(self.shape, at), flat[at, None]

    def fibers(self, n: int, midx: Any) -> Array:
        """As columns, the mode-n fibres through rows of subscripts of the other modes."""
        mode = arguments.as_one_mode(n, self.ndims)
        turned = np.moveaxis(self.data, mode, 0)
        return turned[:, *indexing.cells(midx, turned.shape[1:]).T]

    def __getitem__(self, key: Any) -> Any:
        if type(key) is tuple and len(key) == self.data.ndim and {*map(type, key)} <= {int, slice}:
            part = self.data[key]
            return holding(copied(part)) if part.ndim else part.item()
        where = indexing.parse(key, self.shape)
        if isinstance(where, indexing.Cells):
            return self._at(where.subs).item() if where.is_scalar else self._at(where.subs)
        block = self.data[where.for_array()].reshape(where.sizes)
        return (
            holding(copied(block) if np.may_share_memory(block, self.data) else block)
            if where.sizes
            else block.item()
        )

    def _at(self, subs: Array) -> Array:
        return self.data[tuple(subs.T)]

    def __setitem__(self, key: Any, value: Any) -> None:
        where = indexing.place_for(value, key, self.shape)
        values = indexing.assigned_values(value, where)
        data = self.data.astype(indexing.holding_both(self.data, values), copy=False)
        if where.shape != self.shape:
            old, data = data, zeros(where.shape, data.dtype)
            if old.size:
                corner: Any = (*map(slice, old.shape), *[0] * (data.ndim - old.ndim))
                data[corner] = old
        if isinstance(where, indexing.Cells):
            data[tuple(where.subs.T)] = values
        else:
            sizes = [1 if isinstance(c, int) else len(c) for c in where.choices]
            data[where.for_array()] = values.reshape(sizes) if values.ndim else values
        self.data = data

    def _combine(self, ufunc: np.ufunc, other: Any, is_reflected: bool) -> Any:
        if isinstance(other, ttb.sumtensor) or not is_operand(other):
            return NotImplemented
        operands = self.data, self._operand(other)
        return holding(calculate(ufunc, *operands[:: -1 if is_reflected else 1]))

    def _operand(self, other: Any) -> Any:
        if is_number(other):
            return other
        other = other if isinstance(other, tensor) else tensor(other, copy=False)
        self._require_same_shape(other, "An entry-wise operation")
        return other.data

    def tenfun(self, function_handle: Callable[..., Any], *inputs: Any) -> tensor:
        """Apply a function of two arguments entry by entry.

        One of a single argument is given a matrix with a row for each tensor, and returns a row.
        """
        arrays = [self.data, *map(self._operand, inputs)]
        return holding(arguments.apply_entrywise(function_handle, arrays))

    def tenfun_binary(
        self, function_handle: Callable[..., Any], other: Any, first: bool = True
    ) -> tensor:
        """`tenfun` of two arguments, of which this tensor is the `first` or the second."""
        arrays = [self.data, self._operand(other)][:: 1 if first else -1]
        return holding(arguments.apply_entrywise(function_handle, arrays, is_binary=True))

    def tenfun_unary(self, function_handle: Callable[..., Any], *inputs: Any) -> tensor:
        """`tenfun` of one argument."""
        arrays = [self.data, *map(self._operand, inputs)]
        return holding(arguments.apply_entrywise(function_handle, arrays, is_binary=False))

    def exp(self) -> tensor:
        return holding(calculate(np.exp, self.data))

    def isequal(self, other: Any) -> bool:
        if isinstance(other, ttb.sptensor):
            return other.isequal(self)
        return super().isequal(other)

    def norm(self) -> float:
        return norms.norm(self.__tensorkit__())

    def innerprod(self, other: Multiway) -> Any:
        if type(other) is tensor and other.data.shape == self.data.shape:
            return ops.inner(self.data, other.data)
        return super().innerprod(other)

    def permute(self, order: Any) -> tensor:
        return holding(
            copied(self.data).transpose(arguments.as_permutation(order, self.ndims, "order"))
        )

    def reshape(self, shape: Any) -> tensor:
        return holding(_reshaped(fortran_copy(self.data), arguments.as_size(shape)))

    def squeeze(self) -> Any:
        values = self.data.squeeze()
        return holding(copied(values)) if values.ndim else values.item()

    def _ttv(self, vectors: dict[int, Array]) -> Any:
        return number_or_tensor(products.contract_vectors(self.__tensorkit__(), vectors))

    def _ttm(self, rights: dict[int, Array]) -> tensor:
        x, *matrices = in_common_dtype([self.__tensorkit__(), *rights.values()])
        return holding(products.contract_modes(x, dict(zip(rights, matrices, strict=True))))

    def ttt(self, other: Multiway, selfdims: Any = None, otherdims: Any = None) -> Any:
        """The outer product or, with modes, the contraction over them. This tensor's modes lead."""
        ours, theirs = arguments.contracted_modes(self, other, selfdims, otherdims)
        a, b = in_common_dtype([self.__tensorkit__(), as_dense(other, "other")])
        if not ours:
            return holding(products.outer([a, b]))
        return number_or_tensor(products.contract_pair(a, b, ours, theirs))

    def ttsv(self, vector: Any, skip_dim: int | None = None) -> Any:
        """Multiply by the same vector in every mode after `skip_dim`, or in all of them."""
        kept = (
            0 if skip_dim is None else arguments.as_one_mode(skip_dim, self.ndims, "skip_dim") + 1
        )
        x = as_array(vector, "vector").reshape(-1)
        if any(size != len(x) for size in self.shape[kept:]):
            raise ValueError(f"vector has length {len(x)}, but the tensor has shape {self.shape}.")
        product = symmetry.contracted(self.__tensorkit__(), x, kept).copy("K")
        return product if kept in (1, 2) else number_or_tensor(product)

    def mttkrps(self, U: Any) -> list[Array]:
        """`mttkrp` for every mode, sharing the work."""
        weights, given = (U.weights, U.factor_matrices) if isinstance(U, ttb.ktensor) else (1, U)
        first, rest = (ops.products.other_factors(given, self.shape, mode) for mode in (1, 0))
        x, *factors = in_common_dtype([self.__tensorkit__(), first[0], *rest])
        tree, factors = DimensionTree(x, rest[0].shape[1]), [*map(np.ascontiguousarray, factors)]
        return [tree.mttkrp(factors, mode) * weights for mode in range(self.ndims)]

    def collapse(self, dims: Any = None, fun: Callable[[Array], Any] = np.sum) -> Any:
        """Reduce the modes named, or all of them, with a function of a vector."""
        modes = sorted(arguments.selected_modes(self.ndims, dims))
        x, reduction = self.__tensorkit__(), arguments.REDUCTIONS.get(fun)
        if not modes:
            return self.copy()
        if reduction is np.sum:
            return self._ttv({mode: np.ones(x.shape[mode], x.dtype) for mode in modes})
        if reduction:
            return number_or_tensor(np.asarray(reduction(x, axis=tuple(modes))))
        kept = arguments.other_modes(modes, self.ndims)
        results = as_array([fun(row) for row in self.unfold(kept)], "what fun returns")
        return number_or_tensor(_reshaped(results, tuple(x.shape[mode] for mode in kept)))

    def scale(self, factor: Any, dims: Any) -> tensor:
        """Multiply along some modes by a vector or tensor of their shape."""
        modes, values = arguments.scaling_factor(self.shape, factor, dims)
        spread = np.expand_dims(values, tuple(arguments.other_modes(modes, self.ndims)))
        return holding(calculate(np.multiply, self.data, spread))

    def contract(self, i1: int, i2: int) -> Any:
        """The trace over two modes."""
        first, second = arguments.equal_modes(self.shape, [i1, i2])
        return number_or_tensor(np.asarray(self.__tensorkit__().trace(0, first, second)))

    def issymmetric(self, grps: Any = None) -> bool:
        """Whether exchanging modes, within each group, changes no entry at all."""
        return all(symmetry.is_symmetric(self.data, group) for group in self._groups(grps))

    def symmetrize(self, grps: Any = None) -> tensor:
        values = self.copy().__tensorkit__()
        for group in self._groups(grps):
            if not symmetry.is_symmetric(values, arguments.equal_modes(self.shape, group)):
                values = symmetry.symmetrized(values, group)
        return holding(values)

    def _groups(self, groups: Any) -> list[Sequence[int]]:
        if groups is None:
            return [range(self.ndims)]
        listed = groups if len(groups) and np.iterable(groups[0]) else [groups]
        arguments.as_modes([mode for group in listed for mode in group], self.ndims, "grps")
        return [arguments.as_integers(group, "grps") for group in listed]


def holding(data: Array) -> tensor:
    return tensor._of(data=data)


def number_or_tensor(data: Array) -> Any:
    return holding(data) if data.ndim else data.item()


def zeros(shape: Shape, dtype: Any = float) -> Array:
    require_memory(shape, np.dtype(dtype), "A dense tensor", "Use an sptensor.")
    return np.zeros(shape or 0, dtype, "F")


def is_operand(value: Any) -> bool:
    return is_number(value) or isinstance(value, Multiway | np.ndarray | list)


def _reshaped(values: Array, shape: Shape) -> Array:
    if values.size != math.prod(shape):
        raise ValueError(f"There are {values.size} values, which do not fill shape {shape}.")
    return values.reshape(shape, order="F")
