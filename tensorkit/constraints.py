"""Constraints and penalties on one mode's factor, for `cp`.

A penalty is taken of the factor times the weights, the other modes' columns having norm 1. So no
penalty can be dodged by moving a component's size to another mode.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tensorkit import _kernels
from tensorkit._checks import as_array, as_nonnegative
from tensorkit._types import Array


class Constraint:
    """The base of them all."""


@dataclass(frozen=True)
class Nonnegative(Constraint):
    """No entry is below zero."""

    def nearest(self, target: Array, weights: Array) -> Array:
        """The allowed column with the least Σ weights · (column − target)²."""
        return np.maximum(target, 0)


@dataclass(frozen=True)
class Unimodal(Nonnegative):
    """Each column is nonnegative, rises to one peak, and then falls."""

    def nearest(self, target: Array, weights: Array) -> Array:
        column = np.empty(len(target))
        _kernels.unimodal.fit_unimodal(target, weights, column)
        return column


@dataclass(frozen=True)
class Orthogonal(Constraint):
    """The columns are orthonormal."""


@dataclass(frozen=True, eq=False)
class Fixed(Constraint):
    """The factor is the one given, but for its columns' lengths. The components keep its order."""

    factor: Array

    def __post_init__(self) -> None:
        factor = np.array(as_array(self.factor, "factor"))
        if factor.ndim != 2 or not np.isfinite(factor).all() or not factor.any(axis=0).all():
            raise ValueError("factor must be a finite matrix, with no column of zeros.")
        object.__setattr__(self, "factor", factor)


@dataclass(frozen=True)
class Penalty(Constraint):
    """`strength` times a measure of each column is added to the loss."""

    strength: float
    degree: ClassVar[int] = 2
    """Doubling a column multiplies its measure by 2 to this power."""

    def __post_init__(self) -> None:
        as_nonnegative(self.strength, "strength")

    def measure(self, factor: Array) -> Array:
        raise NotImplementedError


@dataclass(frozen=True)
class Ridge(Penalty):
    """The sum of squares. It keeps components from diverging."""

    def measure(self, factor: Array) -> Array:
        return np.sum(factor**2, axis=0)


@dataclass(frozen=True)
class Sparse(Penalty):
    """The sum of absolute values (L1), which sets small entries to exactly zero."""

    degree = 1

    def measure(self, factor: Array) -> Array:
        return np.sum(np.abs(factor), axis=0)


@dataclass(frozen=True)
class Smooth(Penalty):
    """The sum of squared second differences down each column."""

    def measure(self, factor: Array) -> Array:
        return np.sum(np.diff(factor, 2, axis=0) ** 2, axis=0)


KINDS = Nonnegative, Unimodal, Orthogonal, Fixed, Ridge, Sparse, Smooth
