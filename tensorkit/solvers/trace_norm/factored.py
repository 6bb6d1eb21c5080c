"""Trace-norm completion of a large matrix, with nothing dense formed.

‖Y‖* is the least (‖U‖² + ‖V‖²) / 2 over all Y = UVᵀ (Srebro, Rennie and Jaakkola, 2005). Each round
takes a few quasi-Newton steps on U and V, and then looks at the residual's singular values: they
bound the duality gap, and say which components to add and which to drop.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from tensorkit._arrays.eigen import product_svd
from tensorkit._arrays.krylov import Effort
from tensorkit._arrays.lbfgs import lbfgs
from tensorkit._arrays.norms import squared_norm
from tensorkit._arrays.products import matmul, mode_gram, overlaps
from tensorkit._entries.operator import Pattern, SparsePlusLowRank, Triplets
from tensorkit._memory import require_memory
from tensorkit._types import Array, Shape
from tensorkit.solvers.trace_norm.forms import DualPoint, Penalty, Radius

_STEPS, _STEPS_WHILE_GROWING, _MEMORY = 14, 4, 4
_FEWEST_NEW = 13
# A round's price is at least this part of the residual's norm. Aiming straight at a much lower one
# would let in many components that are slow to leave.
_CONTINUATION = 0.5
# For components to add, and for the singular value that a final bound rests on.
_SEARCH, _PROOF = Effort(1e-3, 5), Effort(1e-4, 100)
# The search may fall this far short of the largest singular value.
_MARGIN = 1.02


class Round(NamedTuple):
    svd: Triplets
    squared_misfit: float
    objective: float
    lower_bound: float
    price: float
    """The penalty, or the one that has the same solution as the radius."""


class _Step(NamedTuple):
    """Balanced factors, the price of their trace norm, and the problem that they are to solve."""

    left: Array
    right: Array
    price: float
    form: Penalty | Radius


class FactoredCompletion:
    """The trace norm's weight is taken to be 1."""

    def __init__(self, indices: Array, values: Array, shape: Shape, form: Penalty | Radius) -> None:
        self._values, self._shape, self._form = values, shape, form
        self._pattern = Pattern(indices, shape)
        self._ones = self._pattern.filled(np.ones(len(values)))

    def rounds(self, tol: float) -> Iterator[Round]:
        svd = Triplets(np.empty((self._shape[0], 0)), np.empty(0), np.empty((self._shape[1], 0)))
        n_new, found, lower_bound = _FEWEST_NEW, None, 0.0
        while True:
            residual = _Residual(self._pattern, self._values, svd)
            objective = self._form.objective(residual.squares, float(svd.values.sum()))
            n_new = max(min(n_new, min(self._shape) - len(svd.values)), 1)
            found = residual.outside.leading(n_new, _SEARCH, found)
            largest = _MARGIN * found.values[0]
            if objective - residual.lower_bound(self._form, found.values[0]) < tol * objective:
                largest = residual.outside.leading(1, _PROOF, found).values[0]
            lower_bound = max(lower_bound, residual.lower_bound(self._form, largest))
            yield Round(svd, residual.squares, objective, lower_bound, residual.norm_bound(largest))

            step = self._resized(svd, residual, found)
            del residual
            n_added, n_missing = (
                len(step.left.T) - len(svd.values),
                _n_above(found.values, step.price),
            )
            found = Triplets(*(part[..., max(n_added, 0) :] for part in found))
            n_new = min(max(n_missing, _FEWEST_NEW), 3 * len(step.left.T) + _FEWEST_NEW)
            if step.left.size:
                svd = self._improved(
                    step, _STEPS_WHILE_GROWING if 2 * n_missing > _FEWEST_NEW else _STEPS
                )

    def _resized(self, svd: Triplets, residual: _Residual, found: Triplets) -> _Step:
        """A proximal gradient step within the old and the new singular vectors."""
        room = min(self._shape) - len(svd.values)
        us = np.hstack([svd.left, found.left[:, :room]])
        vs = np.hstack([svd.right, found.right[:, :room]])
        core = np.diag(np.pad(svd.values, (0, us.shape[1] - len(svd.values))))
        slope = overlaps(us, residual.outside.sparse @ vs)
        least_price = _CONTINUATION * residual.norm_bound(found.values[0])
        # The mean curvature along these vectors is usually safe, and a curvature of 1 always is.
        curvature = float(np.vdot(us**2, self._ones @ vs**2)) / len(core) or 1.0
        while True:
            u, values, vt = np.linalg.svd(core + slope / curvature)
            price = curvature * self._form.threshold(curvature, [values], [1.0])
            form, price = (
                (self._form, price) if price >= least_price else (Penalty(least_price), least_price)
            )
            sizes = values[values > price / curvature + 1e-14 * values[0]] - price / curvature
            left = matmul(us, u[:, : len(sizes)] * np.sqrt(sizes))
            right = matmul(vs, vt[: len(sizes)].T * np.sqrt(sizes))
            squares = squared_norm(self._pattern.sample(left, right) - self._values)
            before = form.objective(residual.squares, svd.values.sum())
            if curvature >= 1 or form.objective(squares, sizes.sum()) <= before:
                return _Step(left, right, price, form)
            curvature *= 2

    def _improved(self, step: _Step, n_steps: int) -> Triplets:
        """Quasi-Newton steps. Under a radius, the factors are rescaled to lie on its boundary."""
        (left, right, price, form), pattern, n_rows = step, self._pattern, len(step.left)
        rows = (2 * _MEMORY + 8) * sum(self._shape)
        require_memory((rows, left.shape[1]), left.dtype, "The solution", "Raise the penalty.")
        # Dividing by the root of the Hessian's diagonal evens out rows with few and many entries.
        scales = np.vstack([self._ones @ right**2, self._ones.T @ left**2]) + price
        scales = 1 / np.sqrt(scales + 1e-12 * scales.max(axis=0) + 1e-300)

        def unpacked(z: Array) -> tuple[Array, float, float]:
            both = z.reshape(scales.shape) * scales
            size = squared_norm(both) / 2
            return both, size, form.radius / size if isinstance(form, Radius) else 1.0

        def objective(z: Array) -> tuple[float, Array]:
            both, size, stretch = unpacked(z)
            fitted = stretch * pattern.sample(both[:n_rows], both[n_rows:])
            misses = fitted - self._values
            pull = pattern.filled(stretch * misses)
            gradient = both * (-(misses @ fitted) / size if isinstance(form, Radius) else price)
            gradient[:n_rows] += pull @ both[n_rows:]
            gradient[n_rows:] += pull.T @ both[:n_rows]
            gradient *= scales
            return form.objective(squared_norm(misses), size), gradient.ravel()

        z = (np.vstack([left, right]) / scales).ravel()
        for point, _ in islice(lbfgs(objective, z, _MEMORY), n_steps):
            z = point
        both, size, stretch = unpacked(z)
        return Triplets(
            *product_svd(both[:n_rows] * min(stretch, self._form.radius / size), both[n_rows:])
        )


def _n_above(values: Array, level: float) -> int:
    """A generous guess at how many more of some falling values would lie above a level."""
    excess, fall = values[-1] - level, values[len(values) // 2] - values[-1]
    return int(len(values) * excess / max(fall, excess / 100)) if excess > 0 else 0


class _Residual:
    """The residual on the known entries, in blocks inside and outside the model's subspaces."""

    def __init__(self, pattern: Pattern, values: Array, svd: Triplets) -> None:
        u, v = svd.left, svd.right
        residual = values - pattern.sample(u * svd.values, v)
        self.squares, self._alignment = squared_norm(residual), float(residual @ values)
        matrix = pattern.filled(residual)
        if not len(svd.values):
            self._norms = [0.0] * 3
            self.outside = SparsePlusLowRank(matrix, u, v)
            return
        below, across = matrix @ v, matrix.T @ u
        inside = overlaps(u, below)
        below -= matmul(u, inside)
        self.outside = SparsePlusLowRank(matrix, np.hstack([u, below]), -np.hstack([across, v]))
        blocks = inside, across - matmul(v, inside.T), below
        self._norms = [abs(np.linalg.eigvalsh(mode_gram(block, 1))[-1]) ** 0.5 for block in blocks]

    def norm_bound(self, largest_outside: float) -> float:
        """A matrix's norm is at most that of the matrix of its blocks' norms."""
        return float(np.linalg.norm(np.reshape([*self._norms, largest_outside], (2, 2)), 2))

    def lower_bound(self, form: Penalty | Radius, largest_outside: float) -> float:
        dual_norm = self.norm_bound(largest_outside)
        if not (self.squares and dual_norm):
            return 0.0
        return form.lower_bound(DualPoint(self._alignment, self.squares, dual_norm))
