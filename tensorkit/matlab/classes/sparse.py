"""`sptensor`: the nonzeros alone."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import tensorkit.matlab as ttb
from tensorkit import ops
from tensorkit._arrays import norms
from tensorkit._checks import as_array, as_indices, as_integer, as_nonnegative
from tensorkit._entries import products
from tensorkit._entries.lookup import RowLookup, distinct_cells
from tensorkit._entries.sorting import require_short_modes
from tensorkit._types import Array, Shape
from tensorkit.matlab import arguments, streams
from tensorkit.matlab.classes import indexing, listed, sparse_indexing, sparse_operators
from tensorkit.matlab.classes.base import Multiway, Value, size_text
from tensorkit.matlab.classes.dense import holding, is_operand, zeros
from tensorkit.matlab.classes.matrices import split_modes
from tensorkit.matlab.classes.operators import Entrywise, calculate
from tensorkit.tensors import SparseTensor
from tensorkit.tensors.convert import as_tensor


class sptensor(Entrywise, Multiway):
    """A sparse tensor, from subscripts and values, from a shape alone, or from any other tensor.

    The values of repeated subscripts add up, unless a reducer follows the shape as in MATLAB.
    Zeros are never stored.

    Examples
    --------
    >>> import tensorkit.matlab as ttb
    >>> ttb.sptensor([[1, 1], [0, 1], [1, 1]], [1, 4, 2], (2, 3))
    sptensor of size 2 x 3 with 2 nonzeros
      [0, 1] = 4
      [1, 1] = 3
    """

    subs: Array
    vals: Array

    def __init__(
        self, subs: Any = None, vals: Any = None, shape: Any = None, copy: Any = True
    ) -> None:
        if subs is None and vals is None:
            sizes = () if shape is None else arguments.as_size(shape)
            built = self._holding(np.empty((0, len(sizes)), np.int64), np.empty(0), sizes)
        elif subs is None or (vals is None and shape is not None):
            raise ValueError("Give both subs and vals, or neither.")
        elif vals is None:
            built = _converted(subs)
        else:
            reducer = copy if callable(copy) or isinstance(copy, str) else "sum"
            built = self.from_aggregator(subs, vals, shape, reducer)
        self.__dict__ = vars(built)

    @classmethod
    def from_aggregator(
        cls, subs: Any, vals: Any, shape: Any = None, function_handle: Any = "sum"
    ) -> sptensor:
        """With the values of each repeated subscript reduced by a function of a vector."""
        subs, vals, shape = listed.checked(
            subs, vals, None if shape is None else arguments.as_size(shape)
        )
        return cls._holding(*listed.aggregated(subs, vals, shape, function_handle), shape)

    @classmethod
    def from_function(
        cls, function_handle: Callable[[Shape], Any], shape: Any, nonzeros: float
    ) -> sptensor:
        """At random cells: so many or, below 1, that share of them."""
        shape, wanted = arguments.as_size(shape), as_nonnegative(nonzeros, "nonzeros")
        count = math.ceil(wanted * math.prod(shape) if wanted < 1 else wanted)
        if count > math.prod(shape):
            raise ValueError(f"nonzeros={nonzeros} is more than shape {shape} has cells.")
        subs = distinct_cells(shape, count, streams.generator(streams.stream()))
        return cls(subs, function_handle((count, 1)), shape)

    @classmethod
    def _holding(cls, subs: Array, vals: Array, shape: Shape) -> sptensor:
        return cls._of(subs=subs, vals=vals[:, None], shape=shape)

    def _with_values(self, vals: Array) -> sptensor:
        return self._holding(*listed.without_zeros(self.subs, vals, is_ours=False), self.shape)

    def _for_kernels(self) -> tuple[Array, Array, Shape]:
        """Checked again, since scripts may write to the fields and kernels trust their input."""
        require_short_modes(self.shape)
        indices, values = as_indices(self.subs, self.shape), as_array(self.vals, "vals")
        return (
            indices.astype(np.int32),
            np.ascontiguousarray(values.reshape(len(indices))),
            self.shape,
        )

    @property
    def nnz(self) -> int:
        return len(self.vals)

    def __repr__(self) -> str:
        return f"sptensor of size {size_text(self.shape)}" + listed.entries_text(
            self.subs, self.vals
        )

    def __bool__(self) -> bool:
        return self.nnz == math.prod(self.shape)

    def __tensorkit__(self) -> SparseTensor:
        return SparseTensor(self.subs, self.vals.reshape(-1), self.shape)

    def copy(self) -> sptensor:
        return self._of(subs=self.subs.copy("F"), vals=self.vals.copy(), shape=self.shape)

    def to_sptensor(self) -> sptensor:
        return self.copy()

    def to_tensor(self) -> ttb.tensor:
        data = zeros(self.shape, self.vals.dtype)
        data[tuple(self.subs.T)] = self.vals[:, 0]
        return holding(data)

    def to_sptenmat(
        self, rdims: Any = None, cdims: Any = None, cdims_cyclic: str | None = None
    ) -> ttb.sptenmat:
        sides = split_modes(self.ndims, rdims, cdims, cdims_cyclic)
        subs = np.transpose(
            [indexing.linear_indices(self.subs, self.shape, side) for side in sides]
        )
        rows, columns = (np.array(side, int) for side in sides)
        return ttb.sptenmat._of(
            subs=subs, vals=self.vals.copy(), rdims=rows, cdims=columns, tshape=self.shape
        )

    def spmatrix(self) -> Any:
        if self.ndims != 2:
            raise ValueError(f"spmatrix takes two modes, but the shape is {self.shape}.")
        return self.to_sptenmat(0).double()

    def find(self) -> tuple[Array, Array]:
        return self.subs.copy("F"), self.vals.copy()

    def findices(self) -> Array:
        """For each nonzero and each mode, the column-major number of the fibre that it lies on."""
        others = (arguments.other_modes([mode], self.ndims) for mode in range(self.ndims))
        return np.transpose(
            [indexing.linear_indices(self.subs, self.shape, modes) for modes in others]
        )

    def fibers(self, n: int, midx: Any) -> Any:
        """As sparse columns, the mode-n fibres through rows of subscripts of the other modes."""
        mode = arguments.as_one_mode(n, self.ndims)
        sizes = self.shape[:mode] + self.shape[mode + 1 :]
        return (
            self.to_sptenmat(mode)
            ._as_matrix()[:, indexing.tt_sub2ind(sizes, indexing.cells(midx, sizes))]
            .spmatrix()
        )

    def allsubs(self) -> Array:
        return np.argwhere(zeros(self.shape, bool) == 0)

    def subdims(self, region: Sequence[Any]) -> Array:
        """The positions, in `subs`, of the nonzeros that lie in a block."""
        return sparse_indexing.rows_within(
            self.subs, indexing.block(tuple(region), self.shape, may_grow=False)
        )

    def extract(self, searchsubs: Any) -> Array:
        """A column of the entries at rows of subscripts."""
        return self._at(indexing.cells(searchsubs, self.shape))[:, None]

    def _at(self, subs: Array) -> Array:
        places = RowLookup(self.subs, self.shape).find(subs)
        return np.where(places < 0, 0, self.vals[places, 0]) if self.nnz else np.zeros(len(subs))

    def __getitem__(self, key: Any) -> Any:
        where = indexing.parse(key, self.shape)
        if isinstance(where, indexing.Cells):
            return self._at(where.subs).item() if where.is_scalar else self._at(where.subs)
        if not where.sizes:
            return self.vals[sparse_indexing.rows_within(self.subs, where)].sum().item()
        return self._holding(
            *sparse_indexing.read_block(self.subs, self.vals[:, 0], where), where.sizes
        )

    def __setitem__(self, key: Any, value: Any) -> None:
        sparse_indexing.assign(self, key, value)

    def _combine(self, ufunc: np.ufunc, other: Any, is_reflected: bool) -> Any:
        if isinstance(other, ttb.sumtensor) or not is_operand(other):
            return NotImplemented
        return sparse_operators.combine(self, ufunc, other, is_reflected)

    def elemfun(self, function_handle: Callable[[Array], Any]) -> sptensor:
        """Apply a function to the column of stored values."""
        return self._with_values(
            as_array(function_handle(self.vals.copy()), "What the function gives").reshape(self.nnz)
        )

    def ones(self) -> sptensor:
        return self._holding(self.subs.copy("F"), np.ones(self.nnz), self.shape)

    spones = ones

    def divide(self, K: Multiway, epsilon: float) -> sptensor:
        """Each stored value over K's entry there, or over `epsilon` if that is larger."""
        self._require_same_shape(K, "divide")
        return self._with_values(
            calculate(np.divide, self.vals[:, 0], np.maximum(K._at(self.subs), epsilon))
        )

    def isequal(self, other: Any) -> bool:
        comparable = isinstance(other, sptensor | ttb.tensor) and other.shape == self.shape
        return (
            comparable
            and other.nnz == self.nnz
            and (not self.nnz or np.array_equal(other._at(self.subs), self.vals[:, 0]))
        )

    def norm(self) -> float:
        return norms.norm(self.vals)

    def innerprod(self, other: Multiway) -> Any:
        self._require_same_shape(other, "innerprod")
        if isinstance(other, ttb.sumtensor):
            return other.innerprod(self).conjugate()
        if isinstance(other, sptensor):
            ours, theirs = sparse_operators.shared_rows(self, other)
            return norms.inner(self.vals[ours, 0], other.vals[theirs, 0])
        return norms.inner(self.vals[:, 0], other._at(self.subs))

    def permute(self, order: Any) -> sptensor:
        modes = arguments.as_permutation(order, self.ndims, "order")
        return self._of(subs=self.subs.T[modes].T, vals=self.vals.copy(), shape=self._sizes(modes))

    def reshape(self, new_shape: Any, old_modes: Any = None) -> sptensor:
        """Reshape all modes, or only `old_modes`, whose successors come last."""
        modes, sizes = arguments.selected_modes(self.ndims, old_modes), arguments.as_size(new_shape)
        if math.prod(sizes) != math.prod(self._sizes(modes)):
            raise ValueError(f"Sizes {self._sizes(modes)} cannot be reshaped to {sizes}.")
        kept = arguments.other_modes(modes, self.ndims)
        subs = np.empty((self.nnz, len(kept) + len(sizes)), np.int64, "F")
        subs.T[: len(kept)] = self.subs.T[kept]
        linear = indexing.linear_indices(self.subs, self.shape, modes)
        indexing.spread(linear, sizes, list(subs.T[len(kept) :]))
        return self._of(subs=subs, vals=self.vals.copy(), shape=self._sizes(kept) + sizes)

    def squeeze(self) -> Any:
        return self[tuple(0 if size == 1 else slice(None) for size in self.shape)]

    def squash(self, return_inverse: bool = False) -> Any:
        """Without its empty slices and, if asked, each mode's old subscripts."""
        old, new = zip(
            *(np.unique(column, return_inverse=True) for column in self.subs.T), strict=True
        )
        squashed = self._of(
            subs=np.transpose(new), vals=self.vals.copy(), shape=tuple(map(len, old))
        )
        return (squashed, dict(enumerate(old))) if return_inverse else squashed

    def _sizes(self, modes: Sequence[int]) -> Shape:
        return tuple(self.shape[mode] for mode in modes)

    def _mttkrp(self, factors: Sequence[Any], mode: int) -> Array:
        others = ops.products.other_factors(factors, self.shape, mode)
        return products.unsorted_mttkrp(*self._for_kernels(), others, mode)

    def rrf(self, n: int, r: int) -> Array:
        """`r` random combinations of the mode-n fibres, which nearly span the leading ones."""
        return self._random_range(arguments.as_one_mode(n, self.ndims), r, streams.stream())

    def _random_range(self, mode: int, r: int, source: Any) -> Array:
        fibres = self.to_sptenmat(mode)._with_used_columns()
        return fibres @ source.standard_normal((fibres.shape[1], as_integer(r, "r")))

    def _ttv(self, vectors: dict[int, Array]) -> Any:
        vals = self.vals[:, 0]
        for mode, vector in vectors.items():
            vals = vals * vector.take(self.subs[:, mode])
        return _by_fill(self._summed(self.subs, vals, list(vectors)))

    def _summed(self, subs: Array, vals: Array, modes: list[int], reducer: Any = "sum") -> Any:
        """Entries with some modes reduced: an `sptensor` or, with none left, a number."""
        kept = arguments.other_modes(modes, self.ndims)
        if not kept:
            return np.asarray(listed.reducer_of(reducer)(vals) if len(vals) else 0.0).item()
        sizes = self._sizes(kept)
        if (
            listed.reducer_of(reducer) is np.sum
            and math.prod(sizes) <= 4 * len(vals)
            and np.isrealobj(vals)
        ):
            # With the last mode fastest, the entries come in the constructor's order.
            sums = np.bincount(indexing.linear_indices(subs, self.shape, kept[::-1]), vals)
            sums = sums.astype(vals.dtype, copy=False)
            at = np.flatnonzero(sums != 0)
            found = np.empty((len(at), len(kept)), np.int64, "F")
            indexing.spread(at, sizes[::-1], list(found.T)[::-1])
            return self._holding(found, sums[at], sizes)
        return self._holding(*listed.aggregated(subs.T[kept].T, vals, sizes, reducer), sizes)

    @arguments.options(matrices="matrix")
    def ttm(
        self, matrix: Any, dims: Any = None, exclude_dims: Any = None, transpose: bool = False
    ) -> Any:
        """As `tensor.ttm`. The result is dense if more than half of it is nonzero."""
        return super().ttm(matrix, dims, exclude_dims, transpose)

    def _ttm(self, rights: dict[int, Array]) -> Any:
        indices, values, shape = self._for_kernels()
        values = values.astype(np.result_type(values, *rights.values()), copy=False)
        keys, blocks = products.project(indices, values, shape, rights)
        kept = arguments.other_modes(rights, self.ndims)
        sizes = tuple(rights[m].shape[1] if m in rights else size for m, size in enumerate(shape))
        if 2 * np.count_nonzero(blocks) > math.prod(sizes):
            return holding(products.scatter_blocks(keys, blocks, shape, list(rights)))
        subs = np.empty((self.ndims, *blocks.shape), np.int64)
        for mode, column in zip(kept, keys.T, strict=True):
            subs[mode] = column.reshape(-1, *[1] * len(rights))
        for mode, places in zip(rights, np.indices(blocks.shape[1:], sparse=True), strict=True):
            subs[mode] = places
        return self._holding(
            *listed.without_zeros(subs.reshape(self.ndims, -1).T, blocks.ravel()), sizes
        )

    def ttt(self, other: Multiway, selfdims: Any = None, otherdims: Any = None) -> Any:
        """The outer product or, with modes, the contraction over them. This tensor's modes lead."""
        ours, theirs = arguments.contracted_modes(self, other, selfdims, otherdims)
        other = other if isinstance(other, sptensor) else sptensor(other)
        return _by_fill(sparse_operators.contract(self, other, ours, theirs), may_fill=bool(ours))

    def collapse(self, dims: Any = None, function_handle: Any = "sum") -> Any:
        """Reduce the stored values over the modes named. With one mode left it gives a vector."""
        modes = arguments.selected_modes(self.ndims, dims)
        result = self._summed(self.subs, self.vals[:, 0], modes, function_handle)
        return result.double() if len(modes) == self.ndims - 1 else result

    def scale(self, factor: Any, dims: Any) -> sptensor:
        """Multiply along some modes by a vector or tensor of their shape."""
        modes = sorted(arguments.as_modes(dims, self.ndims))
        if not (isinstance(factor, sptensor) and factor.shape == self._sizes(modes)):
            factor = holding(arguments.scaling_factor(self.shape, factor, dims)[1])
        columns = self.subs[:, modes[0], None] if len(modes) == 1 else self.subs.T[modes].T
        return self._with_values(self.vals[:, 0] * factor._at(columns))

    def contract(self, i_0: int, i_1: int) -> Any:
        """The trace over two modes."""
        modes = arguments.equal_modes(self.shape, [i_0, i_1])
        rows = np.flatnonzero(self.subs[:, modes[0]] == self.subs[:, modes[1]])
        return _by_fill(self._summed(listed.taken(self.subs, rows), self.vals[rows, 0], modes))


def _converted(source: Any) -> sptensor:
    if isinstance(source, sptensor | ttb.sptenmat):
        return source.to_sptensor()
    if isinstance(source, Value):
        return ttb.tensor(source).to_sptensor()
    if isinstance(source, tuple | list | np.ndarray) and np.ndim(source) == 1:
        return sptensor(shape=source)
    tensor = as_tensor(source, "The source")
    if isinstance(tensor, SparseTensor):
        return sptensor(tensor.indices, tensor.values, tensor.shape)
    return ttb.tensor(tensor, copy=False).to_sptensor()


def _by_fill(result: Any, may_fill: bool = True) -> Any:
    is_full = isinstance(result, sptensor) and 2 * result.nnz > math.prod(result.shape)
    return result.to_tensor() if is_full and may_fill else result
