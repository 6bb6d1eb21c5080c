"""Eigenpairs of symmetric tensors, by the shifted power method (Kolda and Mayo, 2011 and 2014)."""

import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from tensorkit._arrays.symmetry import contracted
from tensorkit._checks import as_integer, as_nonnegative, as_seed
from tensorkit._types import Array, RngLike
from tensorkit.fit import ConvergenceWarning
from tensorkit.solvers.symmetric import as_symmetric

# Starts are compared once their steps are this short, when λ is good to about its square.
_ROUGH = 1e-3


class Eigenpair(NamedTuple):
    value: Any
    vector: Array


def eigenpair(
    x: Any,
    *,
    largest: bool = True,
    n_starts: int = 64,
    tol: float = 1e-12,
    max_iter: int = 10_000,
    rng: RngLike = None,
) -> Eigenpair:
    """A value λ and a unit vector v such that x times v in all modes but one is λv.

    From each of `n_starts` random starts, it climbs to a local maximum of λ or, if not `largest`,
    down to a local minimum. The best climb goes on until v moves by less than `tol`.

    Examples
    --------
    >>> import tensorkit as tk
    >>> round(tk.eigenpair([[2, 1], [1, 2]]).value, 6)
    3.0
    """
    data, tol = as_symmetric(x, "eigenpair"), as_nonnegative(tol, "tol")
    n_starts, max_iter = as_integer(n_starts, "n_starts"), as_integer(max_iter, "max_iter")
    unit, direction = data.squared_norm**0.5 or 1.0, 1 if largest else -1
    a = np.divide(data.to_dense(), unit, dtype=float)
    starts = np.random.default_rng(as_seed(rng)).standard_normal((n_starts, len(a)))
    climbs = (_climb(a, start, direction, max(tol, _ROUGH), max_iter)[0] for start in starts)
    best = max(climbs, key=lambda pair: direction * pair.value)
    pair, converged = _climb(a, best.vector, direction, tol, max_iter)
    if tol and not converged:
        warnings.warn(f"eigenpair reached max_iter={max_iter}.", ConvergenceWarning, 2)
    return Eigenpair(float(pair.value) * unit * data.scale, pair.vector.astype(data.dtype))


def _climb(
    a: Array, start: Array, direction: int, tol: float, max_iter: int
) -> tuple[Eigenpair, bool]:
    """The last iterate, and whether it met `tol`."""
    # At odd order λ changes sign with v, and a climb from the wrong side can come to rest at 0.
    if direction * contracted(a, start, 0) < 0:
        start = -start
    pairs = power_iterates(a, start, direction)
    pair = next(pairs)
    for moved in islice(pairs, max_iter):
        pair, distance = moved, np.linalg.norm(moved.vector - pair.vector)
        if distance < tol:
            return pair, True
    return pair, False


def power_iterates(
    a: Array, start: Array, direction: int, shift: float | None = None, margin: float = 1e-6
) -> Iterator[Eigenpair]:
    """The start and each iterate, until one is zero. No `shift` means the least safe one."""
    order, vector = a.ndim, start / np.linalg.norm(start)
    while True:
        matrix = contracted(a, vector, 2)
        image = matrix @ vector
        yield Eigenpair(np.vdot(vector, image), vector)
        used = (
            _safe_shift(order * (order - 1) * matrix, order, direction, margin)
            if shift is None
            else shift
        )
        moved = direction * (image + used * vector)
        if not (length := np.linalg.norm(moved)):
            return
        vector = moved / length


def generalized_iterates(
    a: Array, b: Array, start: Array, direction: int, shift: float | None, margin: float
) -> Iterator[Eigenpair]:
    """`power_iterates` for a·vᵐ⁻¹ = λ b·vᵐ⁻¹, where b is positive definite."""
    m, v = a.ndim, start / np.linalg.norm(start)
    while True:
        a2, b2 = contracted(a, v, 2), contracted(b, v, 2)
        a1, b1 = a2 @ v, b2 @ v
        a0, b0 = a1 @ v, b1 @ v
        if not b0 > 0:
            raise ValueError(
                "B must be positive definite, but B times a unit vector is not positive."
            )
        value = a0 / b0
        yield Eigenpair(value, v)
        # Of ‖v‖ᵐ a·vᵐ / b·vᵐ.
        hessian = (
            m
            / b0
            * (
                (m - 1) * (a2 - value * b2)
                + a0 * (np.eye(len(v)) + (m - 2) * np.outer(v, v))
                + m * _both_ways(a1 - value * b1, v - b1 / b0)
            )
        )
        used = _safe_shift(hessian, m, direction, margin) if shift is None else shift
        moved = direction * (a1 - value * b1 + (used + value) * b0 * v)
        if not (length := np.linalg.norm(moved)):
            return
        v = moved / length


def _safe_shift(hessian: Array, order: int, direction: int, margin: float) -> float:
    return direction * max(0.0, (margin - np.linalg.eigvalsh(direction * hessian)[0]) / order)


def _both_ways(a: Array, b: Array) -> Array:
    return np.outer(a, b) + np.outer(b, a)
