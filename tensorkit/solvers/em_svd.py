"""The truncated SVD of a matrix with holes, by expectation maximisation."""

import math
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from tensorkit._arrays.krylov import Effort
from tensorkit._arrays.norms import squared_norm
from tensorkit._checks import as_matrix_rank
from tensorkit._entries.biases import fit_biases
from tensorkit._entries.holdout import folds
from tensorkit._entries.listing import LocalListing
from tensorkit._entries.operator import Pattern, SparsePlusLowRank, Triplets
from tensorkit._types import Array, RngLike, Shape
from tensorkit.data import Data, as_real_data
from tensorkit.fit import Callback, Controls, Decomposition, State, run
from tensorkit.fit.gauge import relative
from tensorkit.models import CPModel
from tensorkit.solvers.ratings.arguments import require_listable

# Each SVD starts from the last, so a few steps are enough.
_EFFORT = Effort(tolerance=1e-6, most_steps=10)
# The held-out error has turned for good once it has not fallen for so many iterations, or for as
# many as it took to get there.
_PATIENCE = 15
# Of fewer, none can be spared.
_FEWEST_ENTRIES = 10


def em_svd(
    x: Any,
    rank: int,
    *,
    early_stopping: bool = True,
    tol: float = 1e-8,
    max_iter: int = 2000,
    max_time: float | None = None,
    rng: RngLike = None,
    callback: Callback | None = None,
    progress: bool | None = None,
) -> Decomposition[CPModel]:
    """Fill a matrix's holes, take the truncated SVD, refill the holes from it, and repeat.

    The first filling is the mean plus a bias for each row and column (Srebro and Jaakkola, 2003).
    The filled matrix is never formed.

    Parameters
    ----------
    x : ObservedTensor, or an array that is NaN or masked where unknown
        A real matrix.
    rank : int
        How many singular values to keep.
    early_stopping : bool
        On noisy data EM overfits. So first count the iterations that best predict some held-out
        entries, and run that many on all entries.
    tol : float
        Stop once an iteration changes the relative error by less than this. 0 runs `max_iter`.
    max_iter, max_time, rng, callback, progress
        As in `cp_als`. `rng` chooses the entries to hold out.

    Returns
    -------
    Decomposition
        Its `model` is a `CPModel`, as from `svd`. `info` holds any ``"held_out_rmse"``.

    Examples
    --------
    >>> import numpy as np, tensorkit as tk
    >>> tk.em_svd([[1, 2, 3], [2, 4, np.nan]], 1).predict([[1, 2]]).round(3)
    array([6.])
    """
    controls = Controls(tol, max_iter, max_time, rng, callback, progress)
    data = as_real_data(x, "em_svd")
    rank = as_matrix_rank(rank, data.shape, "em_svd", "hooi")
    require_listable(data, "em_svd")
    options = {"rank": rank, "early_stopping": bool(early_stopping), **controls.options}
    stops_early = bool(early_stopping and controls.tol and data.n_unknown)
    return run("em_svd", data, _states(data, rank, stops_early, controls), controls, options)


def _states(
    data: Data, rank: int, stops_early: bool, controls: Controls
) -> Iterator[State[CPModel]]:
    indices, values = data.entries()
    last, info = _best_iteration(data, indices, values, rank, controls) if stops_early else (0, {})
    error = math.inf
    for n_iter, (svd, squares) in enumerate(_refills(indices, values, data.shape, rank), 1):
        previous, error = error, relative(data, squares)
        distance = 0.0 if n_iter == last else abs(previous - error)
        yield State(partial(_model, svd, data), error, distance, data.dtype == float, info)


def _refills(
    indices: Array, values: Array, shape: Shape, rank: int
) -> Iterator[tuple[Triplets, float]]:
    """Each iteration's model, and its squared residual."""
    pattern, svd = Pattern(indices, shape), None
    biases = fit_biases(LocalListing(indices, values, shape))
    residual, (left, right) = biases.residual(indices, values), biases.as_factors()
    while True:
        svd = SparsePlusLowRank(pattern.filled(residual), left, right).leading(rank, _EFFORT, svd)
        left, right = svd.left * svd.values, svd.right
        residual = values - pattern.sample(left, right)
        yield svd, squared_norm(residual)


def _best_iteration(
    data: Data, indices: Array, values: Array, rank: int, controls: Controls
) -> tuple[int, dict[str, float]]:
    """The iteration with the least held-out error, or 0 if that error never turned upwards."""
    if len(values) < _FEWEST_ENTRIES:
        return 0, {}
    ((kept, held),) = folds(indices, values, controls.rng)
    least, best, error = math.inf, 0, math.inf
    for n_iter, (svd, squares) in enumerate(_refills(*kept, data.shape, rank), 1):
        misses = squared_norm(_model(svd, data).predict(held.indices) - held.values)
        least, best = min((least, best), (misses, n_iter))
        previous, error = error, relative(data, squares)
        turned = n_iter - best >= max(_PATIENCE, best)
        spent = n_iter == controls.max_iter or time.perf_counter() > controls.deadline(0.5)
        if turned or spent or abs(previous - error) < controls.tol:
            break
    info = {"held_out_rmse": math.sqrt(least / len(held.values)) * data.scale}
    return best if misses > 1.001 * least else 0, info


def _model(svd: Triplets, data: Data) -> CPModel:
    return CPModel(svd.values, [svd.left, svd.right]).normalized().astype(data.dtype)
