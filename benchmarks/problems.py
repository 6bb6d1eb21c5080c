"""Planted CP problems whose noise floor is known."""

import numpy as np


def collinear_factor(rng, size, rank, cosine):
    """Unit columns, each pair at this cosine. Where the size is below the rank, about that."""
    if size < rank:
        columns = rng.standard_normal((size, rank)) * np.sqrt(1 - cosine)
        columns += rng.standard_normal((size, 1)) * np.sqrt(cosine)
        return columns / np.linalg.norm(columns, axis=0)
    basis = np.linalg.qr(rng.standard_normal((size, rank)))[0]
    return basis @ np.linalg.cholesky(cosine + (1 - cosine) * np.eye(rank)).T


def dense_cp(weights, factors):
    operands = [item for mode, f in enumerate(factors) for item in (f, [mode, len(factors)])]
    return np.einsum(weights, [len(factors)], *operands, range(len(factors)), optimize=True)


def with_noise(rng, truth, noise):
    """The tensor, and the relative error of the truth on it: the noise floor."""
    errors = rng.standard_normal(truth.shape)
    x = np.ascontiguousarray(
        truth + errors * noise * np.linalg.norm(truth) / np.linalg.norm(errors)
    )
    return x, np.linalg.norm(x - truth) / np.linalg.norm(x)


def random_problem(rng):
    """x, its rank and its noise floor: orders 3 to 5, with some modes shorter than the rank."""
    order, rank = rng.integers(3, 6), rng.integers(2, 11)
    shape = rng.integers(4, {3: 60, 4: 22, 5: 12}[order], order)
    cosines = rng.choice([0, 0.5, 0.8, 0.9, 0.95]) * (rng.random(order) < 0.8)
    factors = [collinear_factor(rng, n, rank, c) for n, c in zip(shape, cosines, strict=True)]
    truth = dense_cp(rng.uniform(0.3, 1, rank), factors)
    x, floor = with_noise(rng, truth, rng.choice([1e-4, 1e-3, 0.01, 0.03, 0.1]))
    return x, int(rank), floor
