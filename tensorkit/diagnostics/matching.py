"""How alike two CP models are."""

import math
from typing import Any

import numpy as np

from tensorkit._checks import unwrapped
from tensorkit._types import Array
from tensorkit.fit import Decomposition
from tensorkit.models import CPModel


def factor_match_score(a: Any, b: Any) -> float:
    """From 0 to 1, for two CP models or results, whatever their order, scale and signs.

    A pair of components scores the product, over the modes, of the absolute cosine between their
    columns. This is the mean under the best pairing. Where ranks differ, spare components are
    left out.

    Examples
    --------
    >>> import numpy as np, tensorkit as tk
    >>> a = tk.CPModel([2, 1], [np.eye(2), np.eye(2)])
    >>> tk.factor_match_score(a, tk.CPModel([5, 5], [[[0, -1], [1, 0]], [[3, 1], [4, 0]]]))
    0.9
    """
    a, b = as_cp_model(a, "a"), as_cp_model(b, "b")
    if a.shape != b.shape:
        raise ValueError(f"a has shape {a.shape}, but b has shape {b.shape}.")
    scores = congruences(a.normalized().factors, b.normalized().factors)
    return min(float(scores[best_pairs(scores)].mean()), 1.0)


def as_cp_model(value: Any, name: str) -> CPModel:
    model = unwrapped(value.model if isinstance(value, Decomposition) else value)
    if not isinstance(model, CPModel):
        raise TypeError(
            f"{name} must be a CPModel or the result of a CP fit, but is a {type(model).__name__}."
        )
    return model


def congruences(a: list[Array], b: list[Array]) -> Array:
    """The score of each pair of components, for factors with unit columns."""
    return math.prod(np.abs(left.conj().T @ right) for left, right in zip(a, b, strict=True))  # type: ignore[return-value]


def best_pairs(scores: Array) -> tuple[Array, Array]:
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment(scores, maximize=True)
