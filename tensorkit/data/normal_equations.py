"""Least squares for CP where every entry is known, so that all rows share one Gram matrix."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from tensorkit import _kernels
from tensorkit._arrays.products import double, mode_gram
from tensorkit._arrays.systems import Systems
from tensorkit._types import Array
from tensorkit.data.protocol import Data, Estimate


class SharedGramProblem:
    """A `CPProblem` for any data that can compute an MTTKRP."""

    def __init__(
        self, data: Data, rank: int, mttkrp: Callable[[Sequence[Array], int], Array]
    ) -> None:
        self._mttkrp, self._squared_norm = mttkrp, data.squared_norm
        self._complex = data.dtype.kind == "c"
        self._eps = float(np.finfo(data.dtype).eps)
        # Below this pivot, rounding in the MTTKRP would outweigh what a component can add.
        self._floor = max(1e-14, 1e4 * self._eps**2)
        self._grams = np.empty((len(data.shape), rank, rank), double(data.dtype))
        self._gram_of: list[Array | None] = [None] * len(data.shape)
        self._conjugates: list[Array] = [self._grams] * len(data.shape)
        tasks = [
            _kernels.tasks.task_count(size * max(rank, 16) ** 2 * 4, 16) for size in data.shape
        ]
        self._parts = [np.empty((count, rank, rank), self._grams.dtype) for count in tasks]
        self._explained = [np.empty(count) for count in tasks]
        self._mode, self._squared_weights = 0, 0.0

    def equations(self, factors: Sequence[Array], mode: int) -> list[Systems]:
        rhs = self._right_sides(factors, mode)
        gram = math.prod(gram for other, gram in enumerate(self._grams) if other != mode)
        return [Systems(np.broadcast_to(gram, (len(rhs), *self._grams.shape[1:])), rhs)]

    def best_factor(self, factors: Sequence[Array], mode: int) -> tuple[Array, Array]:
        rhs = self._right_sides(factors, mode)
        factor, weights = np.empty_like(rhs), np.empty(rhs.shape[1])
        parts, explained = self._parts[mode], self._explained[mode]
        _kernels.cp.solve_rows(
            rhs, self._grams, mode, self._floor, factor, parts, explained, len(parts)
        )
        self._squared_weights = _kernels.cp.normalize(factor, parts, self._grams, mode, weights)
        self._mode = mode
        self._adopt(factor, mode)
        return factor, weights

    def _right_sides(self, factors: Sequence[Array], mode: int) -> Array:
        for other, factor in enumerate(factors):
            if factor is not self._gram_of[other] and other != mode:
                self._grams[other] = mode_gram(factor, 1).T
                self._adopt(factor, other)
        return self._mttkrp(self._conjugates, mode)

    def _adopt(self, factor: Array, mode: int) -> None:
        self._gram_of[mode] = factor
        self._conjugates[mode] = factor.conj() if self._complex else factor

    def estimate(self) -> Estimate:
        explained = sum(self._explained[self._mode].tolist())
        noise = 4 * self._eps * (self._squared_norm + self._squared_weights)
        return Estimate(self._squared_norm - explained, noise)
