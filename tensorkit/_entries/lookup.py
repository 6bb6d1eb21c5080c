"""Finding rows of indices among others."""

import math

import numpy as np

from tensorkit._types import Array, Shape


def sort_keys(indices: Array, shape: Shape) -> Array:
    """One key for each row, in dictionary order: its position, or its bytes if that overflows."""
    if math.prod(shape) >= 2**63:
        return np.ascontiguousarray(indices, ">i8").view(f"S{8 * len(shape)}").reshape(-1)
    keys = indices[:, 0].astype(np.int64)
    for column, size in zip(indices.T[1:], shape[1:], strict=True):
        keys *= size
        keys += column
    return keys


class RowLookup:
    """Distinct rows of indices, ready to be searched."""

    def __init__(self, indices: Array, shape: Shape) -> None:
        self._shape, self._keys = shape, sort_keys(indices, shape)
        self._order = None
        if not (self._keys[1:] > self._keys[:-1]).all():
            self._order = self._keys.argsort()
            self._keys = self._keys[self._order]

    def find(self, indices: Array) -> Array:
        """Each row's position, or −1."""
        keys = sort_keys(indices, self._shape)
        if not len(self._keys):
            return np.full(len(keys), -1)
        places = self._keys.searchsorted(keys)
        found = self._keys.take(places, mode="clip") == keys
        places = places if self._order is None else self._order.take(places, mode="clip")
        return np.where(found, places, -1)


def distinct_cells(shape: Shape, count: int, rng: np.random.Generator) -> Array:
    """`count` different cells, each as likely as any other."""
    if math.prod(shape) < 2**63:
        chosen = np.sort(rng.choice(math.prod(shape), count, replace=False, shuffle=False))
        return np.transpose(np.unravel_index(chosen, shape))
    cells = np.empty((0, len(shape)), np.int64)
    while len(cells) < count:
        drawn = rng.integers(shape, size=(count - len(cells), len(shape)))
        cells = np.unique(np.vstack([cells, drawn]), axis=0)
    return cells
