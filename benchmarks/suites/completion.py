"""Trace-norm completion to 1e-3, beside textbook ADMM.

The baseline has two advantages: it is given its best fixed step, and it is told the truth so that
it can stop the moment that it is close enough. tensorkit stops on its duality gap.
"""

from functools import partial

import numpy as np

from benchmarks.cases import OURS, Case, Entry, planted_tucker, relative_error, times

TARGET = 1e-3


def make(shape, ranks, rng):
    truth = planted_tucker(rng, shape, ranks, 0)
    return np.where(rng.random(shape) < 0.3, truth, np.nan), truth


def ours(x, truth):
    import tensorkit as tk

    return Entry(
        lambda: tk.trace_norm_completion(x, tol=TARGET),
        lambda r: relative_error(truth, r.to_dense()),
    )


def textbook_admm(x, truth, threshold, max_iter):
    """Tomioka, Hayashi and Kashima (2010), section 4, for exact interpolation."""
    known = ~np.isnan(x)
    y = np.where(known, x, 0)
    multipliers = [np.zeros_like(y) for _ in x.shape]
    for n_iter in range(1, max_iter + 1):
        parts = []
        for mode, multiplier in enumerate(multipliers):
            moved = np.moveaxis(y + multiplier, mode, 0)
            u, s, vt = np.linalg.svd(moved.reshape(len(moved), -1), full_matrices=False)
            keep = s > threshold
            shrunk = (u[:, keep] * (s[keep] - threshold)) @ vt[keep]
            parts.append(np.moveaxis(shrunk.reshape(moved.shape), 0, mode))
        y = np.where(known, x, sum(z - u for z, u in zip(parts, multipliers, strict=True)) / x.ndim)
        for z, multiplier in zip(parts, multipliers, strict=True):
            multiplier += y - z
        if relative_error(truth, y) < TARGET:
            return y, n_iter
    return y, max_iter + 1


def baseline(x, truth):
    best, fewest = None, 200
    for threshold in np.linalg.norm(truth) * np.array([0.2, 0.4, 0.1, 0.05]):
        n_iter = textbook_admm(x, truth, threshold, fewest)[1]
        if best is None or n_iter < fewest:
            best, fewest = threshold, n_iter
    return Entry(lambda: textbook_admm(x, truth, best, fewest)[0], partial(relative_error, truth))


def cases(sizes):
    for low, high in (3, 6), (7, 12):
        shape, ranks = sizes.near(100, 100, 100), tuple(sizes.rank(low, high) for _ in range(3))
        label = f"{times(shape)} of ranks {times(ranks)}, 30 % known"
        contenders = {OURS: ours, "SVD-ADMM": baseline}
        yield Case("Completion", label, 10, partial(make, shape, ranks), contenders)
