"""CP models and eigenpairs of symmetric tensors."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorkit._arrays import symmetry
from tensorkit._checks import as_integer
from tensorkit._types import Array, RngLike
from tensorkit.data import Data, as_complete_data, require_real
from tensorkit.fit import Callback, Controls, Decomposition, State, run
from tensorkit.losses import Gaussian
from tensorkit.models import CPModel
from tensorkit.solvers.cp.unconstrained import least_squares_fit
from tensorkit.solvers.gradient.objectives import Objective, over_cells
from tensorkit.solvers.gradient.quasi_newton import minimize_within_run
from tensorkit.solvers.gradient.samples import Cells
from tensorkit.solvers.restarts import Search

# The tolerance of the unconstrained fit, and its most starts and iterations.
_ROUGH, _MOST_FREE = 1e-5, (4, 200)


def symmetric_cp(
    x: Any,
    rank: int,
    *,
    tol: float = 1e-10,
    max_iter: int = 10_000,
    max_time: float | None = None,
    rng: RngLike = None,
    callback: Callback | None = None,
    progress: bool | None = None,
) -> Decomposition[CPModel]:
    """Fit a symmetric tensor with the same factor in every mode, by L-BFGS (Kolda, 2015).

    It starts from an unconstrained fit. At even order, weights may be negative. `tol` is the
    relative change in the squared error, and the other arguments are those of `cp_als`.

    Examples
    --------
    >>> import tensorkit as tk
    >>> weights, factors = tk.symmetric_cp(tk.outer([3, 4], [3, 4], [3, 4]), 1).model
    >>> weights.round(6), factors[0].round(6).T
    (array([125.]), array([[0.6, 0.8]]))
    """
    rank = as_integer(rank, "rank")
    controls = Controls(tol, max_iter, max_time, rng, callback, progress)
    data = as_symmetric(x, "symmetric_cp")
    values, order = data.to_dense(), len(data.shape)
    subscripts = symmetry.distinct_subscripts(order, len(values))
    unit = math.sqrt(data.squared_norm) or 1.0
    objective = distinct_error(
        subscripts, values[tuple(subscripts.T)] / unit, symmetry.multiplicities(subscripts)
    )

    def state(table: Array, value: float, distance: float) -> State[CPModel]:
        weights, factor = symmetric_normalized(table[0] * unit, table[1:], order)
        falling = np.argsort(-np.abs(weights), kind="stable")
        model = CPModel(weights[falling], [factor[:, falling]] * order)
        return State.measured(data, model.astype(data.dtype), distance)

    def states(add: Callable[[State[CPModel]], bool]) -> None:
        search = Search(_ROUGH, controls.deadline(0.5))
        free = least_squares_fit(data, rank, controls, search, _MOST_FREE).build()
        factor = free.factors[0].astype(float)
        overlaps = (factor.T @ factor) ** order
        pulls = [float(symmetry.contracted(values, column, 0)) / unit for column in factor.T]
        start = np.vstack([np.linalg.lstsq(overlaps, pulls)[0], factor])
        minimize_within_run(objective, start, -math.inf, state, add)

    return run("symmetric_cp", data, states, controls, {"rank": rank, **controls.options})


def as_symmetric(x: Any, method: str) -> Data:
    data = as_complete_data(x, method)
    require_real(data, method)
    values = data.to_dense()
    slack = 100 * np.finfo(data.dtype).eps * np.abs(values).max()
    if len(set(data.shape)) > 1 or any(
        np.abs(values - values.swapaxes(0, mode)).max() > slack for mode in range(1, values.ndim)
    ):
        raise ValueError(
            f"{method} takes a symmetric tensor, but x changes when modes are exchanged."
        )
    return data


def symmetric_normalized(weights: Array, factor: Array, order: int) -> tuple[Array, Array]:
    """With unit columns and, at odd order, no negative weight."""
    lengths = np.linalg.norm(factor, axis=0) * np.where(weights * (order % 2) < 0, -1, 1)
    return weights * lengths**order, factor / (lengths + (lengths == 0))


def distinct_error(subscripts: Array, values: Array, weights: Array) -> Objective:
    """The weighted squared error, of a table that holds the model's weights and then its factor."""
    rows = np.pad(subscripts + 1, ((0, 0), (1, 0))).astype(np.int32)
    return over_cells(Cells(rows, values.astype(float), weights), Gaussian())


def implicit_error(
    times: Callable[[Array], Array], squared_norm: float, order: int, table: Array
) -> tuple[float, Array]:
    """`distinct_error` over all cells. `times` is the data's MTTKRP with the factor."""
    weights, factor = table[0], table[1:]
    images, gram = times(factor), factor.T @ factor
    pulls, fitted = np.sum(images * factor, axis=0), gram**order @ weights
    by_factor = 2 * order * (factor * weights @ gram ** (order - 1) - images) * weights
    return float(squared_norm + weights @ (fitted - 2 * pulls)), np.vstack(
        [2 * (fitted - pulls), by_factor]
    )


def penalised(
    objective: Objective, sparsity: float, sharpness: float, unit_length: float
) -> Objective:
    """Adds a smoothed L1 norm of the weights, and Σ (‖column‖² − 1)²."""

    def evaluate(table: Array) -> tuple[float, Array]:
        value, gradient = objective(table)
        steep, excess = sharpness * table[0], np.sum(table[1:] ** 2, axis=0) - 1
        value += sparsity / sharpness * np.sum(np.logaddexp(0, steep) + np.logaddexp(0, -steep))
        gradient[0] += sparsity * np.tanh(steep / 2)
        gradient[1:] += 4 * unit_length * excess * table[1:]
        return value + unit_length * excess @ excess, gradient

    return evaluate
