"""Core consistency: whether the components of a CP model keep to themselves."""

import math
from typing import Any

import numpy as np

from tensorkit._memory import require_memory
from tensorkit._types import Array
from tensorkit.data import Data, as_real_data
from tensorkit.diagnostics.matching import as_cp_model
from tensorkit.models import CPModel
from tensorkit.solvers.constrained_tucker import least_squares_core


def core_consistency(x: Any, result: Any) -> float:
    """Bro and Kiers's (2003) diagnostic of a CP fit, in percent.

    It compares the Tucker core that best fits x, given the model's factors, with the diagonal one
    that CP assumes. Near 100 the rank is sound; below 50 there are too many components. The figure
    depends on which factor holds the weights, so this is its mean over the modes.

    Examples
    --------
    >>> import tensorkit as tk
    >>> x = tk.outer([3, 4], [1, 0], [0, 2]) + tk.outer([1, 0], [0, 1], [2, 0])
    >>> round(tk.core_consistency(x, tk.cp(x, 2)), 6)
    100.0
    """
    return consistency(as_real_data(x, "core_consistency"), as_cp_model(result, "result"))


def consistency(data: Data, model: CPModel) -> float:
    model = model.normalized()
    core, misfits = balanced_core(data, model), []
    sizes = np.maximum(model.weights / (model.weights[0] or 1), 1e-100, dtype=float)
    axes = np.ix_(*[sizes] * model.ndim)
    unit_core = core * math.prod(axis ** (1 / model.ndim) for axis in axes)
    for axis in axes:
        misfits.append(np.sum((unit_core / axis - superdiagonal(core.shape)) ** 2))
    return 100 * (1 - float(np.mean(misfits)) / model.rank)


def balanced_core(data: Data, model: CPModel) -> Array:
    """The least-squares core, once each component's size is spread evenly over the modes."""
    if model.shape != data.shape:
        raise ValueError(f"The model has shape {model.shape}, but x has shape {data.shape}.")
    require_memory(
        (4, *[model.rank] * model.ndim), np.dtype(float), "The core", "Use a lower rank."
    )
    scaled = model.astype(np.dtype(float)).scaled(1 / data.scale)
    return least_squares_core(data, scaled.balanced().factors)


def superdiagonal(shape: tuple[int, ...]) -> Array:
    core = np.zeros(shape)
    core[(np.arange(min(shape)),) * len(shape)] = 1
    return core
