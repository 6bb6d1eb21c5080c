"""All constraints on one mode, and the step that respects them."""

import math
from collections.abc import Sequence

import numpy as np

from tensorkit._arrays.norms import column_norms
from tensorkit._arrays.quadratics import Quadratics
from tensorkit._types import Array
from tensorkit.constraints import (
    Constraint,
    Fixed,
    Nonnegative,
    Orthogonal,
    Penalty,
    Smooth,
    Sparse,
    Unimodal,
)

_COLUMN_PASSES, _MOST_SMOOTHING_STEPS = 2, 60


class ModeRule:
    """A block is the mode's factor times the weights."""

    def __init__(self, constraints: Sequence[Constraint], scale: float) -> None:
        """`scale` is what the data was divided by, if its loss is a square."""
        shapes = [c for c in constraints if isinstance(c, Nonnegative)]
        self.shape = max(shapes, key=lambda c: isinstance(c, Unimodal), default=None)
        self.is_orthogonal = any(isinstance(c, Orthogonal) for c in constraints)
        self.fixed = next(
            (c.factor / column_norms(c.factor) for c in constraints if isinstance(c, Fixed)), None
        )
        self._penalties = [
            type(c)(c.strength / scale ** (2 - c.degree))
            for c in constraints
            if isinstance(c, Penalty) and c.strength
        ]
        self.is_penalised = bool(self._penalties)
        self._sparsity = sum(c.strength for c in self._penalties if isinstance(c, Sparse))
        self._smoothness = sum(c.strength for c in self._penalties if isinstance(c, Smooth))
        self._ridge = sum(c.strength for c in self._penalties if c.degree == 2) - self._smoothness
        self.couples_rows = bool(
            self._smoothness or self.is_orthogonal or isinstance(self.shape, Unimodal)
        )
        self.is_sparse = bool(self._sparsity) and not self.couples_rows
        self.takes_either_sign = self.shape is None and self.fixed is None

    def penalty(self, factor: Array, weights: Array) -> float:
        return sum(c.strength * c.measure(factor) @ weights**c.degree for c in self._penalties)

    def ridge_on_others(self, factor: Array, weights: Array) -> Array:
        """A ridge on another mode's block that bounds this mode's penalty, and touches it now."""
        safe = np.maximum(weights, 1e-12 * weights.max() or 1e-100)
        terms = (
            c.strength * c.measure(factor) * c.degree / 2 * safe ** (c.degree - 2)
            for c in self._penalties
        )
        return sum(terms, np.zeros(len(weights)))

    def row_penalties(self, block: Array) -> Array:
        """This mode's penalty, shared out among the rows."""
        shares = self._ridge * np.sum(block**2, axis=1) + self._sparsity * np.abs(block).sum(axis=1)
        shares[1:-1] += self._smoothness * np.sum(np.diff(block, 2, axis=0) ** 2, axis=1)
        return shares

    def allowed(self, factor: Array) -> Array:
        """The nearest factor that meets the constraints."""
        if self.fixed is not None:
            return self.fixed
        if self.is_orthogonal:
            return _polar(factor)
        if isinstance(self.shape, Unimodal):
            columns = [self.shape.nearest(column, np.ones(len(factor))) for column in factor.T]
            return np.stack(columns, axis=1)
        return np.maximum(factor, 0) if self.shape else factor

    def improve(self, problem: Quadratics, factor: Array, weights: Array) -> Array:
        """A block that does better than ``factor * weights`` on `problem` plus the penalty."""
        if self._ridge:
            problem = problem.with_ridge(np.full(len(weights), self._ridge))
        if self.is_orthogonal:
            return _orthogonal_step(problem, factor, weights)
        if self.couples_rows:
            return self._by_columns(problem, factor * weights)
        if self.shape or self._sparsity:
            return problem.descend(factor * weights, self._sparsity / 2, bool(self.shape))
        return problem.solve()

    def _by_columns(self, problem: Quadratics, block: Array) -> Array:
        """Hierarchical ALS: each column in turn, given the others."""
        grams = np.broadcast_to(problem.grams, (len(block), *problem.grams.shape[1:]))
        for r in [*range(block.shape[1])] * _COLUMN_PASSES:
            if largest := grams[:, r, r].max():
                curvature = np.maximum(grams[:, r, r], 1e-10 * largest)
                slope = problem.right[:, r] - np.einsum("is,is->i", grams[:, r], block)
                block[:, r] = self._best_column(
                    block[:, r], curvature, slope + curvature * block[:, r]
                )
        return block

    def _best_column(self, column: Array, curvature: Array, pull: Array) -> Array:
        """Lower Σ curvature · u² − 2 pull · u plus the penalty, from u = `column`."""
        if not self._smoothness or len(column) < 3:
            return self._proximal(curvature, pull)
        if not (self.shape or self._sparsity):
            return _smoothed(curvature, pull, self._smoothness)
        # Accelerated proximal gradient. Second differences stretch no column by more than 4.
        bound, ahead = curvature + 16 * self._smoothness, column
        for n in range(
            min(int(3 * math.sqrt(bound.mean() / curvature.mean())), _MOST_SMOOTHING_STEPS)
        ):
            roughness = 16 * ahead - np.convolve(np.diff(ahead, 2), [1, -2, 1])
            column, last = self._proximal(bound, pull + self._smoothness * roughness), column
            ahead = column + n / (n + 3) * (column - last)
        return column

    def _proximal(self, curvature: Array, pull: Array) -> Array:
        cut = self._sparsity / 2
        if self.shape:
            return self.shape.nearest((pull - cut) / curvature, curvature)
        return (pull - np.clip(pull, -cut, cut)) / curvature


def _polar(matrix: Array) -> Array:
    u, _, vt = np.linalg.svd(matrix, full_matrices=False)
    return u @ vt


def _orthogonal_step(problem: Quadratics, factor: Array, weights: Array) -> Array:
    """Procrustes, on a Gram matrix that all rows share and that bounds each row's own."""
    mean = problem.grams.mean(axis=0)
    shared = mean + np.linalg.norm(problem.grams - mean, axis=(1, 2)).max() * np.eye(len(mean))
    block = factor * weights
    pull = problem.slope(block) + block @ shared
    factor = _polar(pull * (weights + 1e-6 * weights.max() if weights.any() else 1))
    return factor * np.sum(factor * pull, axis=0) / np.maximum(shared.diagonal(), 1e-300)


def _smoothed(curvature: Array, pull: Array, strength: float) -> Array:
    from scipy.linalg import solve_banded

    ones, bands = np.ones(len(pull) - 2), np.zeros((5, len(pull)))
    bands[0, 2:] = bands[4, :-2] = strength
    bands[1, 1:] = bands[3, :-1] = strength * np.convolve(ones, [-2, -2])
    bands[2] = strength * np.convolve(ones, [1, 4, 1]) + curvature
    return solve_banded((2, 2), bands, pull, check_finite=False)
