"""Completion by a plain CP fit. On thin, clean data it finds what chains of samples miss."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tensorkit._arrays.norms import squared_norm
from tensorkit._entries.holdout import Entries, Split
from tensorkit._entries.listing import LocalListing
from tensorkit._types import Shape
from tensorkit.data.observed import ObservedData
from tensorkit.fit import Controls
from tensorkit.models import CPModel
from tensorkit.solvers.complete.method import Trial
from tensorkit.solvers.cp.unconstrained import least_squares_fit
from tensorkit.solvers.restarts import Search

_RANKS = 1, 2, 3, 4, 5, 6, 7, 8, 10, 12
# With fewer entries for each parameter, a fit with no penalty means nothing.
_ENTRIES_FOR_A_PARAMETER = 1.5
_STARTS, _MOST_ITERATIONS, _TOL = 4, 100, 1e-5
# The search ends after so many ranks in a row that do no better.
_PATIENCE = 3


@dataclass
class LeastSquaresCP:
    shape: Shape
    rng: np.random.Generator
    _model: CPModel | None = None

    def trial(self, splits: Sequence[Split], deadline: float) -> Trial:
        (kept, held), least, n_worse = splits[0], math.inf, 0
        most = len(kept.values) / _ENTRIES_FOR_A_PARAMETER / sum(self.shape)
        for rank in _RANKS:
            model = self._fit(kept, rank, None, deadline)
            error = squared_norm(model.predict(held.indices) - held.values)
            n_worse = 0 if error < least or not self._model else n_worse + 1
            if not n_worse:
                least, self._model = error, model
            is_exact = least < _TOL**2 * squared_norm(held.values - kept.values.mean())
            if is_exact or n_worse == _PATIENCE or rank >= most or time.perf_counter() > deadline:
                break
        assert self._model is not None
        models = [self.refit(split.kept, deadline) for split in splits]
        misses = [
            m.predict(s.held.indices) - s.held.values for m, s in zip(models, splits, strict=True)
        ]
        return Trial(f"CP of rank {self._model.rank}", models[0], np.concatenate(misses), True)

    def refit(self, entries: Entries, deadline: float) -> CPModel:
        assert self._model is not None
        return self._fit(entries, self._model.rank, self._model, deadline)

    def _fit(self, entries: Entries, rank: int, init: CPModel | None, deadline: float) -> CPModel:
        data = ObservedData(LocalListing(*entries, self.shape), squared_norm(entries.values))
        controls, search = Controls(_TOL, _MOST_ITERATIONS, rng=self.rng), Search(_TOL, deadline)
        most = 1 if init else _STARTS, _MOST_ITERATIONS
        return least_squares_fit(data, rank, controls, search, most, init).build()
