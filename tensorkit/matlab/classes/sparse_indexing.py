"""Reading and assigning parts of an `sptensor`."""

import math
from typing import Any

import numpy as np

import tensorkit.matlab as ttb
from tensorkit._memory import require_memory
from tensorkit._types import Array
from tensorkit.matlab.classes import indexing, listed
from tensorkit.matlab.classes.indexing import Block, Cells


def rows_within(subs: Array, block: Block) -> Array:
    """The positions of the entries that lie in a block."""
    rows = None
    for mode, choice in sorted(
        enumerate(block.choices), key=lambda pair: not isinstance(pair[1], int)
    ):
        if isinstance(choice, range) and len(choice) == block.shape[mode]:
            continue
        column = subs[:, mode] if rows is None else subs[rows, mode]
        if isinstance(choice, int):
            inside = column == choice
        elif isinstance(choice, range) and choice.step == 1:
            inside = (column >= choice.start) & (column < choice.stop)
        else:
            inside = np.isin(column, choice)
        rows = np.flatnonzero(inside) if rows is None else rows[inside]
    return np.arange(len(subs)) if rows is None else rows


def read_block(subs: Array, vals: Array, block: Block) -> tuple[Array, Array]:
    """The entries of a block, numbered within it. An index that is listed twice comes twice."""
    rows, columns = rows_within(subs, block), []
    for mode, choice in enumerate(block.choices):
        if isinstance(choice, range):
            columns.append((subs[rows, mode] - choice.start) // choice.step)
        elif not isinstance(choice, int):
            order = choice.argsort()
            first, stop = (
                choice[order].searchsorted(subs[rows, mode], side) for side in ("left", "right")
            )
            counts = stop - first
            rows, columns = rows.repeat(counts), [column.repeat(counts) for column in columns]
            columns.append(order[np.arange(len(rows)) + (stop - counts.cumsum()).repeat(counts)])
    return np.transpose(columns), vals[rows]


def assign(x: ttb.sptensor, key: Any, value: Any) -> None:
    where = indexing.place_for(value, key, x.shape)
    subs = np.zeros((x.nnz, len(where.shape)), np.int64, "F")
    subs[:, : x.ndims] = x.subs
    kept = np.ones(x.nnz, bool)
    if isinstance(where, Cells):
        new_subs, new_vals = where.subs, indexing.assigned_values(value, where)
    else:
        new_subs, new_vals = _block_entries(where, value)
        kept[rows_within(subs, where)] = False
    vals = x.vals[kept, 0].astype(indexing.holding_both(x.vals, new_vals))
    vals = np.concatenate([vals, np.broadcast_to(new_vals, len(new_subs))], dtype=vals.dtype)
    both = listed.stacked(listed.taken(subs, np.flatnonzero(kept)), new_subs)
    x.subs, vals = listed.aggregated(both, vals, where.shape, listed.last)
    x.vals, x.shape = vals[:, None], where.shape


def _block_entries(block: Block, value: Any) -> tuple[Array, Array]:
    """The nonzeros of `value`, with the subscripts that they get."""
    if isinstance(value, ttb.sptensor) and value.shape == block.sizes:
        inner, vals = value.subs, value.vals[:, 0]
    elif (vals := indexing.assigned_values(value, block)).ndim:
        inner, vals = np.argwhere(vals), vals[vals != 0]
    else:
        count = math.prod(block.sizes) * bool(vals)
        require_memory((count, 4 * len(block.shape)), np.dtype(np.int64), "Filling the block", "")
        inner = (
            indexing.tt_ind2sub(block.sizes, np.arange(count))
            if count
            else np.empty((0, len(block.sizes)), int)
        )
    subs, columns = np.empty((len(inner), len(block.shape)), np.int64, "F"), iter(inner.T)
    for mode, choice in enumerate(block.choices):
        if isinstance(choice, range):
            subs[:, mode] = choice.start + choice.step * next(columns)
        else:
            subs[:, mode] = choice if isinstance(choice, int) else choice[next(columns)]
    return subs, vals
