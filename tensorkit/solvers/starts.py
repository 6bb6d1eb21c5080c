"""Starting points for the iterative solvers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorkit._arrays.norms import column_norms
from tensorkit._checks import as_choice, unwrapped
from tensorkit._memory import require_memory
from tensorkit._types import Array, DType, Shape
from tensorkit.data import Data
from tensorkit.fit import Controls
from tensorkit.models import CPModel, Model
from tensorkit.models.base import phases

# The present and the best factors, their padded copies, and work space.
_FACTOR_COPIES = 5


def as_init[ModelT: Model](
    init: Any, names: tuple[str, ...], kind: type[ModelT], data: Data, ranks: Shape
) -> str | ModelT:
    """Check that `init` is one of the names, or a finite model of the right kind and size."""
    rows = _FACTOR_COPIES * sum(data.shape)
    require_memory((rows, max(ranks)), data.dtype, "Fitting the factors", "Use a lower rank.")
    if isinstance(init, str):
        return as_choice(init, "init", names)
    if not isinstance(init := unwrapped(init), kind):
        raise TypeError(
            f"init must be one of {names} or a {kind.__name__}, but is a {type(init).__name__}."
        )
    if init.shape != data.shape:
        raise ValueError(f"init has shape {init.shape}, but x has shape {data.shape}.")
    widths = tuple(factor.shape[1] for factor in init.factors)
    if widths != ranks:
        raise ValueError(
            f"init has factors of {widths} columns, but the rank asks for {ranks}. "
            f"Pass the rank of init to continue from it, or init={names[0]!r} to start afresh."
        )
    if init.dtype.kind == "c" and data.dtype.kind != "c":
        raise TypeError("init is complex, but x is real. Pass a real init, or a complex x.")
    coefficients, factors = init
    if not all(np.isfinite(array).all() for array in (coefficients, *factors)):
        raise ValueError("init holds NaN or infinite values.")
    return init


def random_matrix(rng: np.random.Generator, shape: tuple[int, int], dtype: DType) -> Array:
    """Standard normal entries, scaled so that the columns have about unit norm."""
    matrix = rng.standard_normal(shape)
    if dtype.kind == "c":
        matrix = matrix + 1j * rng.standard_normal(shape)
    return (matrix / shape[0] ** 0.5).astype(dtype, copy=False)


def start_factors(data: Data, rank: int, init: str | CPModel, controls: Controls) -> list[Array]:
    """For CP. The first sweep solves for mode 0 and the weights without looking at them."""
    factors = [np.empty((data.shape[0], 0), data.dtype)]
    if isinstance(init, CPModel):
        given = [f / ((lengths := column_norms(f)) + (lengths == 0)) for f in init.factors[1:]]
    elif init == "svd":
        given = data.cp_start(rank, controls.deadline(0.5))
    else:
        given = [np.empty((size, 0)) for size in data.shape[1:]]
    for factor in given:
        if missing := rank - factor.shape[1]:
            factor = np.hstack(
                [factor, random_matrix(controls.rng, (len(factor), missing), data.dtype)]
            )
        factors.append(np.ascontiguousarray(factor, data.dtype))
    return factors


def random_positive(shape: Shape, rank: int, rng: np.random.Generator) -> CPModel:
    return CPModel(None, [rng.random((size, rank)) + 0.1 for size in shape])


def positive_start(init: CPModel) -> list[Array]:
    """Factors for a solver that keeps them nonnegative. The first holds the weights."""
    weights, (first, *rest) = init.astype(np.dtype(float))
    if min(array.min() for array in (weights, first, *rest)) < 0:
        raise ValueError(
            "init has a negative entry, but this method keeps the factors nonnegative."
        )
    return [first * weights, *rest]


def positive_bases(bases: Sequence[Array]) -> list[Array]:
    """Mostly the positive parts: plain magnitudes could make two columns the same."""
    turned = (basis * phases(basis) for basis in bases)
    return [np.maximum(basis, 0) + 0.1 * np.abs(basis) for basis in turned]


def revived(factors: list[Array], dead: Array, rng: np.random.Generator) -> list[Array]:
    """Redraw components that the start left orthogonal to the data, or they would stay zero."""
    return [
        np.where(dead, random_matrix(rng, factor.shape, factor.dtype), factor) for factor in factors
    ]
