"""Entry-wise operations with an `sptensor`, and which of them stay sparse."""

from typing import Any

import numpy as np

import tensorkit.matlab as ttb
from tensorkit._entries.lookup import sort_keys
from tensorkit._types import Array
from tensorkit.matlab.arguments import other_modes
from tensorkit.matlab.classes import listed
from tensorkit.matlab.classes.base import is_number
from tensorkit.matlab.classes.operators import calculate

# With a number or a dense tensor, these give a dense one.
_FILLING = np.add, np.subtract, np.logical_or, np.logical_xor
_ON_STORED = np.multiply, np.divide, np.logical_and


def combine(x: ttb.sptensor, ufunc: np.ufunc, other: Any, is_reflected: bool) -> Any:
    if ufunc is np.power:
        raise TypeError("An sptensor has no power. Use elemfun, or full() first.")
    if not is_number(other):
        other = other if isinstance(other, ttb.Multiway) else ttb.tensor(other, copy=False)
        x._require_same_shape(other, "An entry-wise operation")
    if isinstance(other, ttb.sptensor):
        return _of_two(x, ufunc, other)
    if ufunc in _FILLING or (is_reflected and ufunc is np.divide):
        return x.to_tensor()._combine(ufunc, other, is_reflected)
    if is_number(other):
        keeps_zeros = ufunc is np.multiply or not calculate(ufunc, np.zeros(1), other)[0]
    else:
        keeps_zeros = ufunc in _ON_STORED
    if not keeps_zeros:
        return x.to_tensor()._combine(ufunc, other, is_reflected).to_sptensor()
    return x._with_values(
        calculate(ufunc, x.vals[:, 0], other if is_number(other) else other._at(x.subs))
    )


def _of_two(x: ttb.sptensor, ufunc: np.ufunc, y: ttb.sptensor) -> ttb.sptensor:
    if ufunc is np.divide:
        above, below = x.to_tensor().data, y.to_tensor().data
        # The Toolbox stores +Inf for x / 0, whatever the sign of x.
        quotient = np.where((below == 0) & (above != 0), np.inf, calculate(ufunc, above, below))
        return ttb.tensor(quotient, copy=False).to_sptensor()
    if ufunc(0, 0):
        return x.to_tensor()._combine(ufunc, y, False).to_sptensor()
    if not x.nnz + y.nnz:
        return x.copy()
    if np.array_equal(x.subs, y.subs):
        return x._with_values(calculate(ufunc, x.vals[:, 0], y.vals[:, 0]))
    if ufunc in _ON_STORED:
        ours, theirs = shared_rows(x, y)
        subs, vals = (
            listed.taken(x.subs, ours),
            calculate(ufunc, x.vals[ours, 0], y.vals[theirs, 0]),
        )
    else:
        first, second = _runs(x, y)
        left = np.append(x.vals, np.zeros(1, x.vals.dtype)).take(first, mode="clip")
        right = np.append(np.zeros(1, y.vals.dtype), y.vals).take(second - x.nnz + 1, mode="clip")
        subs, vals = (
            listed.taken(listed.stacked(x.subs, y.subs), first),
            calculate(ufunc, left, right),
        )
    return ttb.sptensor._holding(*listed.without_zeros(subs, vals), x.shape)


def shared_rows(x: ttb.sptensor, y: ttb.sptensor) -> tuple[Array, Array]:
    """The positions, in each, of the cells that both store."""
    order, keys = _merged(x, y)
    pairs = np.flatnonzero(keys[1:] == keys[:-1])
    return order[pairs], order[pairs + 1] - x.nnz


def _runs(x: ttb.sptensor, y: ttb.sptensor) -> tuple[Array, Array]:
    """For each cell that either stores, its first and last position in their two lists, joined."""
    order, keys = _merged(x, y)
    differs = keys[1:] != keys[:-1]
    return order[np.append(True, differs)], order[np.append(differs, True)]


def _merged(x: ttb.sptensor, y: ttb.sptensor) -> tuple[Array, Array]:
    return listed.sorted_order(np.concatenate([sort_keys(each.subs, x.shape) for each in (x, y)]))


def contract(x: ttb.sptensor, y: ttb.sptensor, of_x: list[int], of_y: list[int]) -> Any:
    """`ttt`, as a product of sparse matrices that have only the rows and columns that occur."""
    from scipy.sparse import csr_array

    inner = np.concatenate([_keys(x, of_x), _keys(y, of_y)])
    shared = np.unique(inner, return_inverse=True)[1]
    matrices, firsts, rests = [], [], []
    for each, modes, columns in (x, of_x, shared[: x.nnz]), (y, of_y, shared[x.nnz :]):
        rests.append(other_modes(modes, each.ndims))
        _, first, rows = np.unique(_keys(each, rests[-1]), return_index=True, return_inverse=True)
        firsts.append(each.subs.T[rests[-1]][:, first])
        matrices.append(csr_array((each.vals[:, 0], (rows, columns)), (len(first), len(inner))))
    product = (matrices[0] @ matrices[1].T).tocoo()
    shape = x._sizes(rests[0]) + y._sizes(rests[1])
    if not shape:
        return product.data.sum().item()
    subs = np.concatenate(
        [first.take(at, axis=1) for first, at in zip(firsts, product.coords, strict=True)]
    )
    return ttb.sptensor._holding(*listed.without_zeros(subs.T, product.data), shape)


def _keys(x: ttb.sptensor, modes: list[int]) -> Array:
    return sort_keys(x.subs.T[modes].T, x._sizes(modes)) if modes else np.zeros(x.nnz, int)
