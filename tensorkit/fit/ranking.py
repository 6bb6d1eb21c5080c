"""Choosing the best few along one mode."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

import numpy as np

from tensorkit._types import Array


def best_first(scores: Array, n: int, excluded: Array) -> tuple[Array, Array]:
    """The positions of the `n` highest scores, and those scores. Equal ones go by position."""
    allowed = np.ones(len(scores), bool)
    allowed[excluded] = False
    candidates = np.flatnonzero(allowed)
    if len(candidates) > n:
        left = scores[candidates]
        candidates = candidates[left >= np.partition(left, -n)[-n]]
    best = candidates[np.argsort(-scores[candidates], kind="stable")[:n]]
    return best, scores[best]


def known_along(known: Array, mode: int, cell: Sequence[int]) -> Array:
    """The known positions along one mode through a cell, from a mask or from sorted indices."""
    if known.dtype == bool:
        return np.flatnonzero(np.moveaxis(known, mode, -1)[(*cell[:mode], *cell[mode + 1 :])])
    for other, position in enumerate(cell):
        column = known[:, other]
        if other < mode:
            # NumPy's own search would first copy the whole column.
            known = known[bisect_left(column, position) : bisect_right(column, position)]
        elif other > mode:
            known = known[column == position]
    return known[:, mode]
