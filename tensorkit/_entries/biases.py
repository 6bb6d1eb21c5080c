"""The additive part of some known entries: a mean, and a bias for each slice."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tensorkit._entries.listing import Listing
from tensorkit._types import Array

_PASSES = 4
# Keeps each variance above zero, as a part of the data's.
_LEAST_VARIANCE = 1e-3


class Biases(NamedTuple):
    offset: float
    biases: list[Array]
    ridges: list[float]
    """For each mode, the variance of the residual over that of the biases."""

    def residual(self, indices: Array, values: Array) -> Array:
        return less_biases(indices, values, self.offset, self.biases)[1]

    def as_factors(self) -> tuple[Array, Array]:
        """For a matrix: left and right such that left @ right.T is the additive part."""
        by_row, by_column = self.biases
        return (
            np.stack([by_row + self.offset, np.ones(len(by_row))], axis=1),
            np.stack([np.ones(len(by_column)), by_column], axis=1),
        )


def fit_biases(entries: Listing) -> Biases:
    """Random effects, with each mode's variance learned by EM."""
    n, offset = entries.count, mean(entries)
    noise = total = entries.mapped(less_biases, offset, []).squared_norm() / n or 1.0
    counts = [entries.counts(mode) for mode in range(len(entries.shape))]
    biases, variances = [np.zeros(size) for size in entries.shape], [total / 4] * len(counts)
    for _ in range(_PASSES):
        for mode, count in enumerate(counts):
            sums = entries.total(_residual_sums, offset, biases, mode)
            noise = max(float(sums[-1]) / n, _LEAST_VARIANCE * total)
            precision = count + noise / variances[mode]
            bias = (sums[:-1] + count * biases[mode]) / precision
            spread = np.mean((bias**2 + noise / precision)[count > 0])
            biases[mode], variances[mode] = bias, max(float(spread), _LEAST_VARIANCE * total)
    return Biases(offset, biases, [noise / variance for variance in variances])


def mean(entries: Listing) -> float:
    return float(entries.total(lambda _, values: values.sum(dtype=float))) / entries.count


def less_biases(
    indices: Array, values: Array, offset: float, biases: Sequence[Array]
) -> tuple[Array, Array]:
    residual = np.subtract(values, offset, dtype=float)
    for bias, column in zip(biases, indices.T, strict=False):
        residual -= bias.take(column)
    return indices, residual


def _residual_sums(
    indices: Array, values: Array, offset: float, biases: Sequence[Array], mode: int
) -> Array:
    """Each slice's sum, and then the sum of squares."""
    residual = less_biases(indices, values, offset, biases)[1]
    return np.append(
        np.bincount(indices[:, mode], residual, len(biases[mode])), residual @ residual
    )
