"""`complete`: try each method on held-out entries, blend them, and refit on everything."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from tensorkit._arrays.norms import squared_norm
from tensorkit._entries.holdout import Entries, folds
from tensorkit._types import Array, RngLike, Shape
from tensorkit.data import Data, as_ratings
from tensorkit.fit import Callback, Controls, Decomposition, State, run
from tensorkit.fit.gauge import relative
from tensorkit.models import BlendModel, CPModel, GridModel, Predictor
from tensorkit.solvers.complete.method import Trial, part_of
from tensorkit.solvers.complete.plan import methods_for
from tensorkit.solvers.ratings.arguments import require_listable

# Nominal seconds for one fit, and the number of fits that `max_time` has to cover.
_BUDGET, _FITS = 2.5, 8
# Small data is split several times, until so many entries have been held out.
_ENOUGH_HELD, _MOST_SPLITS = 4000, 5
# With a ninth more entries, the error falls by between nothing and √(9/10). This is midway.
_REFIT_GAIN = 0.9**0.25
_LEAST_WEIGHT, _CLEARLY = 0.04, 0.8


def complete(
    x: Any,
    *,
    tol: float = 1e-4,
    max_iter: int = 20,
    max_time: float | None = None,
    rng: RngLike = None,
    callback: Callback | None = None,
    progress: bool | None = None,
) -> Decomposition[BlendModel]:
    """Predict a tensor's unknown entries, with nothing to tune.

    Some known entries are held out. They choose each method's strength, and the blend that
    predicts them best. The methods in the blend are then fitted again to all entries.

    Parameters
    ----------
    x : ObservedTensor, or an array that is NaN or masked where unknown
        A real tensor of order 2 or more.
    tol : float
        Try no further method once the held-out entries are predicted to this part of their spread.
    max_iter : int
        The most iterations. Each tries one method, or refits one.
    max_time : float, optional
        The methods are sized to end within this many seconds.
    rng, callback, progress
        As in `cp_als`.

    Returns
    -------
    Decomposition
        `info` holds the ``"weights"`` of the methods, and the ``"expected_rmse"`` on the unknown
        entries, which holds if they fall at random. Where barely enough are known to
        recover the data, it is too high.

    Examples
    --------
    >>> import numpy as np, tensorkit as tk
    >>> x = tk.outer(*[np.arange(1.0, 9.0)] * 3)
    >>> x[1, 2, 3] = np.nan
    >>> print(tk.complete(x, rng=0).impute(x)[1, 2, 3].round(2))
    24.0
    """
    controls = Controls(tol, max_iter, max_time, rng, callback, progress)
    data = as_ratings(x, "complete")
    require_listable(data, "complete")
    return run("complete", data, _states(data, controls), controls, controls.options)


def _states(data: Data, controls: Controls) -> Iterator[State[BlendModel]]:
    indices, values = data.entries()
    blend = _Blend(data, Entries(indices, values.astype(float, copy=False)))
    if not data.n_unknown:
        blend.add(Trial("the data", GridModel(data.to_dense().astype(float)), np.zeros(1)))
    elif np.ptp(values):
        yield from _fits(blend, data.shape, controls)
    else:
        constant = CPModel([float(values[0])], [np.ones((size, 1)) for size in data.shape])
        blend.add(Trial("a constant", constant, np.zeros(1)))
    yield from itertools.repeat(blend.state(0.0))


def _fits(blend: _Blend, shape: Shape, controls: Controls) -> Iterator[State[BlendModel]]:
    entries = blend.entries
    # Where there are more slices than entries, each split is as costly as it is useless.
    most = _MOST_SPLITS if sum(shape) < max(len(entries.values), 1000) else 1
    splits = folds(*entries, controls.rng, _ENOUGH_HELD, most)
    budget = _BUDGET if controls.max_time is None else min(_BUDGET, controls.max_time / _FITS)
    methods = methods_for(shape, entries.values, budget + 1e-9, controls.rng)
    for n_done, method in enumerate(methods):
        blend.add(method.trial(splits, part_of(controls.deadline(0.55), len(methods) - n_done)))
        yield blend.state(math.inf)
        if blend.held_out_rmse < controls.tol * entries.values.std():
            break
    del splits
    chosen = [k for k in np.argsort(-blend.weights).tolist() if blend.weights[k]]
    for n_done, k in enumerate(chosen):
        if n_done:
            yield blend.state(math.inf)
        if model := methods[k].refit(
            entries, part_of(controls.deadline(0.9), len(chosen) - n_done)
        ):
            blend.replace(k, model)


class _Blend:
    """Models, and the weights that their misses on held-out entries call for."""

    def __init__(self, data: Data, entries: Entries) -> None:
        self._data, self.entries = data, entries
        self._trials: list[Trial] = []
        self._fitted: dict[int, Array] = {}
        self.weights, self.held_out_rmse = np.empty(0), 0.0

    def add(self, trial: Trial) -> None:
        self._trials.append(trial)
        columns = np.stack([trial.misses for trial in self._trials], axis=1)
        if trial.is_risky and np.sqrt(np.mean(trial.misses**2)) > _CLEARLY * self.held_out_rmse:
            self.weights = np.append(self.weights, 0.0)
            return
        self.weights = _mixture(columns)
        self.held_out_rmse = math.sqrt(np.mean((columns @ self.weights) ** 2))

    def replace(self, k: int, model: Predictor) -> None:
        self._trials[k] = self._trials[k]._replace(model=model)
        self._fitted.pop(k, None)

    def state(self, distance: float) -> State[BlendModel]:
        residual, members, weights = -self.entries.values, [], {}
        for k in np.flatnonzero(self.weights).tolist():
            name, member, *_ = self._trials[k]
            if k not in self._fitted:
                self._fitted[k] = member.predict(self.entries.indices)
            residual += self.weights[k] * self._fitted[k]
            members.append(member)
            weights[name] = float(self.weights[k])
        model = BlendModel(members, list(weights.values()), self._data.dtype.name)
        expected = _REFIT_GAIN * self.held_out_rmse * self._data.scale
        error = relative(self._data, squared_norm(residual))
        return State(
            lambda: model, error, distance, True, {"weights": weights, "expected_rmse": expected}
        )


def _mixture(columns: Array) -> Array:
    """Weights that add up to 1 and make ``columns @ weights`` short, with the small ones at 0.

    A few large misses could decide them alone. So they are pulled towards equal shares, by as much
    as the best column's squared norm is uncertain.
    """
    from scipy.optimize import nnls

    lengths = np.linalg.norm(columns, axis=0)
    columns = columns / (lengths.min() or 1.0)
    ridge = float(np.sum(columns[:, lengths.argmin()] ** 4)) ** 0.25 * np.eye(len(lengths))
    # With a row of ones, the solution is a multiple of the one that adds up to 1.
    rows = np.vstack([np.linalg.qr(columns, "r"), ridge, np.ones(len(lengths))])
    weights = nnls(rows, np.eye(len(rows))[-1])[0]
    weights *= weights >= _LEAST_WEIGHT * weights.sum()
    return weights / weights.sum()
