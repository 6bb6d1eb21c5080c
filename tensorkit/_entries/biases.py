"""The additive part of some known entries: a mean, and a bias for each slice."""

from typing import NamedTuple

import numpy as np

from tensorkit._entries.sorting import count_by_mode
from tensorkit._types import Array, Shape

_PASSES = 4
# Keeps each variance above zero, as a part of the data's.
_LEAST_VARIANCE = 1e-3


class Biases(NamedTuple):
    offset: float
    biases: list[Array]
    residual: Array
    ridges: list[float]
    """For each mode, the variance of the residual over that of the biases."""

    def as_factors(self) -> tuple[Array, Array]:
        """For a matrix: left and right such that left @ right.T is the additive part."""
        by_row, by_column = self.biases
        return (
            np.stack([by_row + self.offset, np.ones(len(by_row))], axis=1),
            np.stack([np.ones(len(by_column)), by_column], axis=1),
        )


def fit_biases(indices: Array, values: Array, shape: Shape) -> Biases:
    """Random effects, with each mode's variance learned by EM."""
    offset = float(values.mean(dtype=float))
    residual = values.astype(float) - offset
    total = float(residual @ residual) / len(values) or 1.0
    columns, noise = indices.T, total
    counts = [count_by_mode(indices, mode, size) for mode, size in enumerate(shape)]
    biases, variances = [np.zeros(size) for size in shape], [total / 4] * len(shape)
    for _ in range(_PASSES):
        for mode, (column, count) in enumerate(zip(columns, counts, strict=True)):
            noise = max(float(residual @ residual) / len(values), _LEAST_VARIANCE * total)
            precision = count + noise / variances[mode]
            bias = (np.bincount(column, residual, len(count)) + count * biases[mode]) / precision
            residual -= (bias - biases[mode]).take(column)
            spread = np.mean((bias**2 + noise / precision)[count > 0])
            biases[mode], variances[mode] = bias, max(float(spread), _LEAST_VARIANCE * total)
    return Biases(offset, biases, residual, [noise / variance for variance in variances])
