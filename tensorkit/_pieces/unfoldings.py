"""Leading singular vectors of an unfolding, from blocks that each span its short side."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorkit._arrays.arithmetic import arithmetic_for
from tensorkit._arrays.subspace import ShortSide, Subspace, complete_basis, short_side_subspace
from tensorkit._pieces.base import everywhere
from tensorkit._pieces.blocks import Blocks
from tensorkit._types import Array, Shape

# Each step of Lanczos is a pass over the data, so a Gram matrix is formed up to this size.
_LARGEST_GRAM = 4096


def leading_subspace(
    blocks: Blocks, mode: int, rank: int | None, budget: float, total: Callable[[], float]
) -> Subspace:
    others = tuple(other for other in range(len(blocks.shape)) if other != mode)
    n_columns = math.prod(blocks.shape[other] for other in others)
    is_tall = blocks.shape[mode] > n_columns
    rows, columns = (others, (mode,)) if is_tall else ((mode,), others)
    pieces, size = blocks.pieces(rows), min(blocks.shape[mode], n_columns)
    side = ShortSide(
        size,
        blocks.dtype,
        lambda rotation: pieces.total(everywhere(_gram, rows, columns), rotation),
        lambda block: pieces.total(everywhere(_gram_times, rows, columns), block),
        total,
        size > _LARGEST_GRAM,
    )
    found = short_side_subspace(side, rank and min(rank, size), budget)
    if not is_tall:
        return found
    job = everywhere(_coordinates, rows, columns)
    parts = pieces.sums(job, lambda region: region[mode].start, found.basis)
    left = np.concatenate([parts[at] for at in sorted(parts)])
    return Subspace(complete_basis(left, rank or left.shape[1]), found.discarded)


def _gram(rows: Shape, columns: Shape, block: Any, rotation: Array | None) -> Array:
    own, mode = arithmetic_for(block), rows[0]
    if len(rows) > 1:
        block, mode = own.as_matrix(block, rows, columns), 0
    turned = block if rotation is None else own.contract_mode(block, rotation.conj(), mode)
    return own.mode_gram(turned, mode)


def _coordinates(rows: Shape, columns: Shape, block: Any, basis: Array) -> Array:
    own = arithmetic_for(block)
    return own.contract_to_host(own.as_matrix(block, columns, rows), {1: basis.conj()})


def _gram_times(rows: Shape, columns: Shape, block: Any, vectors: Array) -> Array:
    own = arithmetic_for(block)
    matrix = own.as_matrix(block, columns, rows)
    coordinates = own.contract_to_host(matrix, {1: vectors.conj()})
    return own.contract_to_host(matrix, {0: coordinates.conj()}).T
