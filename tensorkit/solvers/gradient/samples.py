"""Random cells, weighted so that a sum over them estimates the sum over the whole tensor."""

import math
from typing import NamedTuple

import numpy as np

from tensorkit._entries.lookup import RowLookup
from tensorkit._types import Array
from tensorkit.data import Data

KINDS = "uniform", "stratified", "semi-stratified"
_MOST_CELLS = 10**7


class Cells(NamedTuple):
    indices: Array
    values: Array
    weights: Array
    n_overlapping: int = 0
    """So many of the first cells are also counted, as zeros, by the others."""


class Sampler:
    """Draws `n_stored + n_zeros` of the known cells, with replacement.

    "uniform" draws them evenly. "stratified" draws nonzeros and zeros apart. "semi-stratified"
    takes any cell for a zero without looking (Kolda and Hong, 2020).
    """

    def __init__(self, data: Data, kind: str, n_stored: int, n_zeros: int = 0) -> None:
        self._shape, self._kind = data.shape, kind
        self._n_cells = math.prod(data.shape)
        self._array = None
        if data.n_unknown:
            self._indices, self._values = data.entries()
            self._counts = n_stored + n_zeros, 0
            return
        if kind == "uniform" and not data.is_sparse:
            self._array, self._values = data.to_dense(), np.empty(0)
        else:
            self._indices, self._values = data.nonzeros()
            self._lookup = RowLookup(self._indices, data.shape)
        has_zeros = kind != "stratified" or len(self._values) < self._n_cells
        self._counts = (
            (0, n_stored + n_zeros)
            if kind == "uniform"
            else (n_stored * bool(len(self._values)), n_zeros * has_zeros)
        )

    def __len__(self) -> int:
        return sum(self._counts)

    def draw(self, rng: np.random.Generator) -> Cells:
        n_stored, n_others = self._counts
        indices = np.empty((len(self), len(self._shape)), np.int32)
        values, weights = np.zeros(len(self)), np.empty(len(self))
        if n_stored:
            is_all = n_stored == len(self._values)
            chosen = (
                np.arange(n_stored) if is_all else rng.integers(len(self._values), size=n_stored)
            )
            indices[:n_stored], values[:n_stored] = (
                self._indices.take(chosen, axis=0),
                self._values[chosen],
            )
            weights[:n_stored] = len(self._values) / n_stored
        if n_others:
            avoided = len(self._values) * (self._kind == "stratified")
            indices[n_stored:] = (
                self._zeros(n_others, rng) if avoided else self._anywhere(n_others, rng)
            )
            weights[n_stored:] = (self._n_cells - avoided) / n_others
            if self._kind == "uniform":
                values[:] = self._read(indices)
        return Cells(indices, values, weights, n_stored * (self._kind == "semi-stratified"))

    def _anywhere(self, count: int, rng: np.random.Generator) -> Array:
        return np.transpose(
            [rng.integers(size, size=count, dtype=np.int32) for size in self._shape]
        )

    def _zeros(self, count: int, rng: np.random.Generator) -> Array:
        share = 1 - len(self._values) / self._n_cells
        found, n_found = [], 0
        while n_found < count:
            drawn = self._anywhere(min(int(1.05 * (count - n_found) / share) + 8, 1 << 22), rng)
            found.append(drawn[self._lookup.find(drawn) < 0])
            n_found += len(found[-1])
        return np.concatenate(found)[:count]

    def _read(self, indices: Array) -> Array:
        if self._array is not None:
            return self._array[tuple(indices.T)]
        places = self._lookup.find(indices)
        return np.where(places < 0, 0, self._values[places]) if len(self._values) else 0 * places


def usual_counts(data: Data, kind: str, n_epochs: int | None) -> tuple[int, int]:
    """Kolda and Hong's sample sizes: for a gradient or, with no `n_epochs`, for the objective."""
    known = math.prod(data.shape) - data.n_unknown
    if kind == "uniform":
        wanted = max(10 * known // n_epochs, 1000) if n_epochs else max(known // 10, 10**6)
        return min(wanted, known, _MOST_CELLS), 0
    stored = len(data.nonzeros()[1])
    wanted = max(3 * stored // n_epochs, 1000) if n_epochs else max(stored // 100, 10**5)
    return min(wanted, stored), max(min(wanted, stored, known - stored), 1)
