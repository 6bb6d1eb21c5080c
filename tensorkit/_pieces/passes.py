"""Products with the factors of all modes but one, in as few passes over the blocks as can be."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from tensorkit._pieces.base import Pieces
from tensorkit._pieces.blocks import Blocks, sliced, without
from tensorkit._types import Array

# A partial result may take this part of the data, and so many cells if one process holds it all.
_SHARE, _MOST_CELLS = 0.3, 1 << 25


class SharedPasses:
    """A dimension tree. One pass contracts the modes that were updated last, and its result serves
    the others. It is added up if the data is local, and otherwise stays beside each block."""

    def __init__(self, blocks: Blocks, is_cp: bool) -> None:
        self._pieces, self._shape, self._is_cp = blocks.pieces(), blocks.shape, is_cp
        own, self._most_cells = blocks.arithmetic, _MOST_CELLS * blocks.room
        self._first = own.contract_components if is_cp else own.contract_modes
        self._rest = own.reduce_components if is_cp else own.contract_to_host
        self._used: dict[int, Array] = {}
        self._kept: Pieces | None = None

    def __call__(self, factors: Sequence[Array], mode: int) -> Array:
        """The MTTKRP or, for Tucker, the tensor with the other modes contracted."""
        is_stale = any(factors[other] is not factor for other, factor in self._used.items())
        if self._kept is None or is_stale or mode in self._used:
            self._kept = None
            self._used = {other: factors[other] for other in self._group(factors, mode)}
            job = sliced(self._first, self._used)
            self._kept = self._pieces.kept(job, partial(without, modes=self._used))
        rest = {m: factor for m, factor in enumerate(factors) if m != mode and m not in self._used}
        parts = self._kept.sums(sliced(self._rest, rest), lambda region: region[mode].start)
        return np.concatenate([parts[at] for at in sorted(parts)], 0 if self._is_cp else mode)

    def _group(self, factors: Sequence[Array], mode: int) -> list[int]:
        """The fewest of the latest modes that leave a small result."""
        order, pieces, group = len(factors), self._pieces, []
        for back in range(1, order):
            group.append((mode - back) % order)
            widths = [factors[other].shape[1] for other in group]
            # Remote partial results are not added up, so there is one for each range of a mode.
            ranges = ({at[m] for at in pieces.places} for m in group if pieces.is_remote)
            share = (widths[0] if self._is_cp else math.prod(widths)) * math.prod(map(len, ranges))
            share /= math.prod(self._shape[other] for other in group)
            fits = pieces.is_remote or share * math.prod(self._shape) <= self._most_cells
            if share <= _SHARE and fits:
                break
        return group
