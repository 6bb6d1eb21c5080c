"""Functions of a block of the data and of the same block of a model."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tensorkit._arrays import device
from tensorkit._devices import namespace
from tensorkit._pieces.base import Job
from tensorkit._pieces.blocks import as_slices
from tensorkit.data.dense import DenseData
from tensorkit.models import Model
from tensorkit.models.placed import dense_beside


def with_model(function: Callable[..., Any], model: Model, **options: Any) -> Job:
    def job(region: Any) -> Callable[..., Any]:
        rows = [factor[at] for factor, at in zip(model.factors, as_slices(region), strict=True)]
        return partial(function, model.with_factors(rows), **options)

    return job


def squared_residual(model: Model, block: Any) -> float:
    if isinstance(block, np.ndarray):
        return DenseData(block, np.nan).squared_residual(model)
    pair = block, dense_beside(block, model)
    return device.squared_distance(*(namespace(block).reshape(each, (1, -1)) for each in pair))


def fitted(model: Model, block: Any) -> Any:
    return model.to_dense() if isinstance(block, np.ndarray) else dense_beside(block, model)


def filled(model: Model, block: Any, mean: Callable[[Any], Any] = lambda values: values) -> Any:
    """The block with the model's entries, through `mean`, where it is NaN."""
    xp = namespace(block)
    return xp.where(xp.isnan(block), mean(fitted(model, block)), block)
