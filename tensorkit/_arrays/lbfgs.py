"""Limited-memory BFGS as a generator, for problems that are already well scaled.

SciPy's owns the loop, so a solver could not yield between its steps.
"""

from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

from tensorkit._types import Array

_SUFFICIENT, _ROUNDING = 1e-4, 1e-14
_MOST_HALVINGS = 30


def lbfgs(
    function: Callable[[Array], tuple[float, Array]], x: Array, memory: int
) -> Iterator[tuple[Array, float]]:
    """Each new point and its value, until no step is a descent. `function` adds the gradient."""
    from scipy.linalg.blas import daxpy

    value, gradient = function(x)
    pairs: deque[tuple[Array, Array, float]] = deque(maxlen=memory)
    scale = 1.0
    while True:
        direction, shares = -gradient, []
        for step, change, curvature in reversed(pairs):
            shares.append(step @ direction / curvature)
            daxpy(change, direction, a=-shares[-1])
        direction *= scale
        for step, change, curvature in pairs:
            daxpy(step, direction, a=shares.pop() - change @ direction / curvature)
        slope = direction @ gradient
        for _ in range(_MOST_HALVINGS):
            moved = x + direction
            new_value, new_gradient = function(moved)
            if new_value <= value + _SUFFICIENT * slope + _ROUNDING * abs(value):
                break
            direction *= 0.4
            slope *= 0.4
        else:
            return
        change = np.subtract(new_gradient, gradient, out=gradient)
        if (curvature := float(direction @ change)) > 0:
            pairs.append((direction, change, curvature))
            scale = curvature / float(change @ change)
        x, value, gradient = moved, new_value, new_gradient
        yield x, value
