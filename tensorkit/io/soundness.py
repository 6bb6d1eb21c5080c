"""Checks on what an archive holds, for the types that trust whoever makes them.

The kernels check no bounds, so arrays that do not fit together must never reach them.
"""

from typing import Any

import numpy as np

from tensorkit._checks import as_indices
from tensorkit._types import Array, Shape
from tensorkit.fit import Decomposition
from tensorkit.models import (
    BlendModel,
    FactorModel,
    GaussianModel,
    NeighbourModel,
    Predictor,
    SampledModel,
)


def is_sound(x: Any) -> bool:
    """False, or an exception, if not. The parts of x have been checked already."""
    match x:
        case Decomposition():
            shape, known = x.model.shape, x.known
            return (
                isinstance(x.model, Predictor)
                and (x.labels is None or x.labels.shape == shape)
                and (known is None or _is_known(known, shape))
            )
        case FactorModel():
            return _has_sound_rows(x)
        case NeighbourModel():
            return (
                _are_indices(x.indices, x.sizes)
                and x.values.shape == (len(x.indices),)
                and x.values.dtype.kind == "f"
                and len(x.shape) == 2
                and all(type(n) is int and 0 <= n < 2**31 for n in (*x.sizes, *x.n_hidden))
                and min(x.shape) > 0
                and x.by in (0, 1)
                and (x.k is None or (type(x.k) is int and x.k > 0))
            )
        case BlendModel():
            return [member.shape for member in x.members] == [x.shape] * len(x.weights)
    return True


def _is_known(known: Array, shape: Shape) -> bool:
    return known.shape == shape if known.dtype == bool else _are_indices(known, shape)


def _are_indices(indices: Array, shape: Shape) -> bool:
    return indices.dtype.kind == "i" and as_indices(indices, shape) is not None


def _has_sound_rows(x: FactorModel) -> bool:
    width = x.rows[0].shape[1]
    groups: list[tuple[list[Array], list[Shape]]] = [
        (x.rows, [(size, width) for size in x.shape]),
        ([prior.ridge for prior in x.priors], [(width, width)] * x.ndim),
        ([prior.trend for prior in x.priors], [(2, width)] * x.ndim),
    ]
    if isinstance(x, GaussianModel):
        groups.append((x.moments, [(size, width * (width + 1) // 2) for size in x.shape]))
    if isinstance(x, SampledModel):
        groups.append((x.samples, [(len(x.samples[0]), size, width) for size in x.shape]))
    return (
        x.rank in range(width + 1)
        and width - x.rank in (0, x.ndim)
        and all(
            [(a.shape, a.dtype) for a in arrays] == [(shape, np.dtype(float)) for shape in shapes]
            for arrays, shapes in groups
        )
    )
