"""Conjugate gradients on arrays of any shape.

SciPy's takes flat vectors, and breaks down on the singular systems that factorizations give.
"""

import math
import time
from collections.abc import Callable

import numpy as np

from tensorkit._types import Array

type Operator = Callable[[Array], Array]


def solve(
    times: Operator,
    right: Array,
    tolerance: float,
    most_steps: int,
    precondition: Operator = np.asarray,
    deadline: float = math.inf,
) -> Array:
    """``times(x) = right``, from x = 0, until the residual is `tolerance` of its first size."""
    solution, residual = np.zeros_like(right), right.copy("K")
    direction = precondition(residual).copy("K")
    size = first = np.vdot(residual, direction).real
    for _ in range(most_steps):
        if not size > tolerance**2 * first or time.perf_counter() > deadline:
            break
        image = times(direction)
        curvature = np.vdot(direction, image).real
        if not curvature > 0:
            break
        solution += size / curvature * direction
        residual -= size / curvature * image
        scaled, previous = precondition(residual), size
        size = np.vdot(residual, scaled).real
        direction *= size / previous
        direction += scaled
    return solution
