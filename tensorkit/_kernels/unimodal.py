"""Weighted unimodal regression in linear time, from isotonic fits of every prefix (Stout, 2008)."""

import numpy as np

from tensorkit._kernels.jit import In1, Kernel, Out1, helper


@helper
def _rise(target: In1, weights: In1, out: Out1, gains: Out1, step: int, count: int) -> None:
    """Fit the first `count` numbers, from the end that `step` leaves, by a nonnegative rising run.

    ``gains[n]`` is how much of the squared norm the fit of the first n explains.
    """
    first = 0 if step > 0 else len(target) - 1
    means, masses, starts = np.empty(count), np.empty(count), np.empty(count + 1, np.int64)
    n_blocks, gains[0] = 0, 0.0
    for i in range(count):
        mean, mass, start = target[first + step * i], weights[first + step * i], i
        while n_blocks and means[n_blocks - 1] >= mean:
            n_blocks -= 1
            mass, start = mass + masses[n_blocks], starts[n_blocks]
            mean += (means[n_blocks] - mean) * masses[n_blocks] / mass
        means[n_blocks], masses[n_blocks], starts[n_blocks] = mean, mass, start
        n_blocks += 1
        gains[i + 1] = gains[start] + mass * mean * mean * (mean > 0)
    starts[n_blocks] = count
    for block in range(n_blocks):
        for i in range(starts[block], starts[block + 1]):
            out[first + step * i] = means[block] if means[block] > 0 else 0.0


@Kernel
def fit_unimodal(target: In1, weights: In1, out: Out1) -> None:
    """The nearest nonnegative column with one peak. The weights are positive."""
    size = len(target)
    left, right = np.empty(size + 1), np.empty(size + 1)
    _rise(target, weights, out, left, 1, size)
    _rise(target, weights, out, right, -1, size)
    cut = 0
    for n in range(size + 1):
        if left[n] + right[size - n] > left[cut] + right[size - cut]:
            cut = n
    _rise(target, weights, out, left, 1, cut)
    _rise(target, weights, out, right, -1, size - cut)
