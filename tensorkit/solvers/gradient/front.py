"""`cp_opt`: its arguments and its start."""

import math
from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from itertools import repeat
from typing import Any, Literal

import numpy as np

from tensorkit._checks import as_choice, as_integer, as_positive
from tensorkit._types import Array, RngLike
from tensorkit.data import Data, as_real_data
from tensorkit.fit import Callback, Controls, Decomposition, State, run
from tensorkit.losses import Gaussian, Huber, Loss
from tensorkit.models import CPModel
from tensorkit.solvers.cp.arguments import as_loss
from tensorkit.solvers.cp.robust import robust_fit, threshold_for, typical_size
from tensorkit.solvers.cp.weighted import WeightedLoss, require_loss_applies
from tensorkit.solvers.degeneracy import divergence_under
from tensorkit.solvers.gradient.objectives import factors_of, summed_loss
from tensorkit.solvers.gradient.quasi_newton import minimize_within_run
from tensorkit.solvers.gradient.samples import Sampler, usual_counts
from tensorkit.solvers.gradient.stochastic import RULES, Schedule, epochs
from tensorkit.solvers.starts import as_init

_USUAL_EPOCHS, _ROBUST_STARTS = 1000, 8
# Under a loss with no degree, absolute steps and floors lose a model beyond this size.
_WIDEST_SCALE = 1e9


def cp_opt(
    x: Any,
    rank: int,
    loss: str | Loss = "gaussian",
    *,
    method: Literal["lbfgsb", "adam", "sgd", "adagrad"] = "lbfgsb",
    rate: float = 1e-3,
    init: Literal["random"] | CPModel = "random",
    tol: float = 1e-9,
    max_iter: int = 1000,
    max_time: float | None = None,
    rng: RngLike = None,
    callback: Callback | None = None,
    progress: bool | None = None,
) -> Decomposition[CPModel]:
    """Fit all factors at once along the gradient of a loss (Hong, Kolda and Duersch, 2020).

    `cp` is quicker wherever it applies. The stochastic methods here also take any loss on a sparse
    tensor whose cells are too many to visit.

    Parameters
    ----------
    x : array, SparseTensor or ObservedTensor
    rank : int
    loss : str or Loss
        As in `cp`. The fit that chooses Huber's threshold is also the start.
    method : "lbfgsb", "adam", "sgd" or "adagrad"
        The last three work on samples, and an iteration is 1,000 steps. One that raises the loss
        is undone and the rate cut to a tenth; the second such ends the run.
    rate : float
        The first step length of the stochastic methods. Where the loss does not depend on the
        units of x, it applies to x scaled to entries of about 1.
    tol : float
        Stop once an iteration lowers the loss by less than this part of it.
    init, max_iter, max_time, rng, callback, progress
        As in `cp_als`.

    Examples
    --------
    >>> import tensorkit as tk
    >>> tk.cp_opt([[1, 2], [3, 4]], 1, "poisson", rng=0).to_dense().round(2)
    array([[1.2, 1.8],
           [2.8, 4.2]])
    """
    rank, loss, rate = as_integer(rank, "rank"), as_loss(loss), as_positive(rate, "rate")
    as_choice(method, "method", ("lbfgsb", *RULES))
    controls = Controls(tol, max_iter, max_time, rng, callback, progress)
    data = as_real_data(x, "cp_opt")
    start = as_init(init, ("random",), CPModel, data, (rank,) * len(data.shape))
    require_loss_applies(loss, data)
    options = {
        "rank": rank,
        "loss": loss.as_option(),
        "method": method,
        "rate": rate,
        "init": start,
    }
    states = partial(_descend, data, rank, loss, start, method, rate, controls)
    diagnose = partial(divergence_under, loss)
    return run("cp_opt", data, states, controls, options | controls.options, diagnose)


def _descend(
    data: Data,
    rank: int,
    loss: Loss,
    start: str | CPModel,
    method: str,
    rate: float,
    controls: Controls,
    add: Callable[[State[CPModel]], bool],
) -> None:
    info = {}
    if loss.needs_threshold:
        start, threshold, size = _robust_start(data, rank, start, method != "lbfgsb", controls)
        working, info = copy(data), {"threshold": threshold}
        working.scale, loss = data.scale / size, Huber(threshold / size)
        # With its threshold scaled too, Huber's loss changes units as a square does.
        objective_of = _in_own_units(data, working, Gaussian())
    else:
        working = _well_scaled(data, loss)
        objective_of = _in_own_units(data, working, loss)
    if isinstance(start, CPModel):
        model = start.astype(np.dtype(float)).scaled(working.scale / data.scale)
    else:
        model = random_start(working, rank, loss, controls.rng.random)
    lower = 0.0 if loss.needs_positive_model else -math.inf
    table = np.maximum(balanced_table(model), lower)
    state = partial(_state, working, objective_of, info)
    if method == "lbfgsb":
        minimize_within_run(summed_loss(working, loss), table, lower, state, add)
    else:
        schedule = Schedule(method, rate)
        all(map(add, _stochastic(working, loss, table, lower, schedule, controls, state)))


def _robust_start(
    data: Data, rank: int, init: str | CPModel, by_samples: bool, controls: Controls
) -> tuple[str | CPModel, float, float]:
    """A start, Huber's threshold, and the size of a typical entry."""
    if (by_samples and data.is_sparse) or not data.squared_norm:
        # The cells may be too many to fit, so the residuals are those of the zero model.
        values = data.nonzeros()[1].astype(float) * data.scale
        return init, threshold_for(values[values != 0]) or 1.0, typical_size(values[values != 0])
    given = init if isinstance(init, CPModel) else None
    total, free = WeightedLoss(data, Huber(), None), [()] * len(data.shape)
    return robust_fit(total, rank, free, given, 1 if given else _ROBUST_STARTS, controls)[:3]


def _well_scaled(data: Data, loss: Loss) -> Data:
    """The data in other units, so that its entries are about 1, where the loss allows that."""
    count = len(data.nonzeros()[1]) if data.is_sparse else math.prod(data.shape) - data.n_unknown
    size = math.sqrt(data.squared_norm / (count or 1)) or 1.0
    if loss.degree is not None:
        data = copy(data)
        data.scale = 1 / size
    elif not 1 / _WIDEST_SCALE < loss.typical_value(size * data.scale) < _WIDEST_SCALE:
        raise ValueError(
            f"x has entries of about {size * data.scale:.0e}, but cp_opt takes the "
            f"{type(loss).__name__} loss only for sizes from {1 / _WIDEST_SCALE:.0e} to "
            f"{_WIDEST_SCALE:.0e}. Rescale x, or use cp."
        )
    return data


def _in_own_units(data: Data, working: Data, loss: Loss) -> Callable[[float], float]:
    """The summed loss on `data`, given that on its `_well_scaled` form."""
    unit, count = data.scale / working.scale, math.prod(data.shape) - data.n_unknown
    values = data.nonzeros()[1] if data.is_sparse or data.n_unknown else data.to_dense()
    total = float(values.sum(dtype=float)) * working.scale
    shift = loss.log_coefficient(total, count) * math.log(unit)
    # The objective may overflow where the model does not.
    with np.errstate(over="ignore", under="ignore"):
        gain = float(np.float64(unit) ** (loss.degree or 0))
    return lambda value: (value + shift) * gain if value + shift else 0.0


def random_start(
    data: Data, rank: int, loss: Loss, uniform: Callable[[tuple[int, int]], Array]
) -> CPModel:
    """Positive factors, of a model as large as the data."""
    model = CPModel(None, [uniform((size, as_integer(rank, "rank"))) for size in data.shape])
    n_cells = math.prod(data.shape)
    size = data.scale * math.sqrt(data.squared_norm / (n_cells - data.n_unknown))
    return model.scaled(loss.typical_value(size) * math.sqrt(n_cells) / model.norm())


def balanced_table(model: CPModel) -> Array:
    """The factors, one under another, with each component equally long in all modes."""
    return np.concatenate(model.astype(np.dtype(float)).balanced().factors)


def _state(
    data: Data,
    objective: Callable[[float], float],
    info: dict[str, float],
    table: Array,
    value: float,
    distance: float,
) -> State[CPModel]:
    model = CPModel(None, factors_of(table, data.shape)).normalized()
    return State.measured(
        data,
        model.scaled(1 / data.scale).astype(data.dtype),
        distance,
        objective=objective(float(value)),
        **info,
    )


def _stochastic(
    data: Data,
    loss: Loss,
    start: Array,
    lower: float,
    schedule: Schedule,
    controls: Controls,
    state_of: Callable[[Array, float, float], State[CPModel]],
) -> Iterator[State[CPModel]]:
    kind = "stratified" if data.is_sparse else "uniform"
    judge, steer = (
        Sampler(data, kind, *usual_counts(data, kind, n)) for n in (None, _USUAL_EPOCHS)
    )
    run = epochs(data, loss, start, lower, (judge, steer), schedule, controls.rng)
    before = next(run)
    for epoch in run:
        gain = (before.estimate - epoch.estimate) / (abs(epoch.estimate) or 1.0)
        is_retry = before.n_failures < epoch.n_failures <= schedule.most_failures
        state, before = (
            state_of(epoch.table, epoch.estimate, math.inf if is_retry else gain),
            epoch,
        )
        yield state
    yield from repeat(state)
