"""Completion by Gibbs sampling of a CP model, which averages its spare components away."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tensorkit._arrays.norms import squared_norm
from tensorkit._entries.holdout import Entries, Split
from tensorkit._entries.listing import LocalListing
from tensorkit._types import Array, Shape
from tensorkit.data.observed import ObservedData
from tensorkit.fit import Controls
from tensorkit.models import BlendModel, GridModel, Predictor
from tensorkit.solvers.complete.kriging import krige
from tensorkit.solvers.complete.method import Trial, as_grid, part_of
from tensorkit.solvers.ratings.gibbs import chain_states
from tensorkit.solvers.ratings.priors import LEAST_NOISE, Precisions
from tensorkit.solvers.ratings.problem import RatingProblem
from tensorkit.solvers.ratings.start import guarded

FEWEST_SWEEPS = 40
_UNGUARDED = Precisions(None, None), LEAST_NOISE


@dataclass
class BayesianCP:
    """Where the tensor fits in memory, the residuals are kriged if held-out entries favour that."""

    shape: Shape
    rank: int
    n_sweeps: int
    n_chains: int
    is_dense: bool
    rng: np.random.Generator
    _chains: list[Predictor] = field(default_factory=list)
    _kriges: bool = False
    _guard: tuple[Precisions, float] = _UNGUARDED

    def trial(self, splits: Sequence[Split], deadline: float) -> Trial:
        n_sweeps, kriged = max(self.n_sweeps // 2, FEWEST_SWEEPS), []
        for n_left, split in zip(range(len(splits), 0, -1), splits, strict=True):
            until = part_of(deadline, n_left)
            self._chains.append(self._chain(split.kept, n_sweeps, until)[0])
            if self.is_dense:
                kriged.append(self._kriged(self._chains[-1], split.kept, until))
        misses = _misses(self._chains, splits)
        if kriged and squared_norm(smoothed := _misses(kriged, splits)) < squared_norm(misses):
            self._chains, self._kriges, misses = kriged, True, smoothed
        name = f"Bayesian CP of rank {self.rank}" + ", kriged" * self._kriges
        return Trial(name, self._chains[0], misses)

    def refit(self, entries: Entries, deadline: float) -> Predictor:
        """A chain stays near one of many good fits, so those of the trial are worth keeping too."""
        chains, weights = list(self._chains), [1.0] * len(self._chains)
        while len(chains) < len(self._chains) + self.n_chains and time.perf_counter() < deadline:
            chain, n_done = self._chain(entries, self.n_sweeps, deadline)
            if 2 * n_done < FEWEST_SWEEPS:
                break
            chains.append(self._kriged(chain, entries, deadline) if self._kriges else chain)
            weights.append(2.0)
        blend = BlendModel(chains, [weight / sum(weights) for weight in weights], "float64")
        return GridModel(blend.to_dense()) if self.is_dense else blend

    def _chain(self, entries: Entries, n_sweeps: int, deadline: float) -> tuple[Predictor, int]:
        data = ObservedData(LocalListing(*entries, self.shape), squared_norm(entries.values))
        controls = Controls(0.0, n_sweeps, max(deadline - time.perf_counter(), 0.0), self.rng)
        problem = RatingProblem(data, self.rank, biases=True)
        # A guard costs more than a chain, and the chains share nearly all of their entries.
        if self._guard == _UNGUARDED:
            self._guard = guarded(problem, self._guard[0], controls, may_interpolate=True)
        states = chain_states(problem, *self._guard, controls)
        state, n_done = next(states), 1
        while n_done < n_sweeps and time.perf_counter() < controls.deadline(0.8):
            state, n_done = next(states), n_done + 1
        return GridModel(state.build().to_dense()) if self.is_dense else state.build(), n_done

    def _kriged(self, model: Predictor, entries: Entries, deadline: float) -> Predictor:
        grid = model.to_dense()
        return GridModel(grid + krige(as_grid(entries, self.shape) - grid, deadline))


def _misses(models: Sequence[Predictor], splits: Sequence[Split]) -> Array:
    pairs = zip(models, splits, strict=True)
    return np.concatenate([model.predict(held.indices) - held.values for model, (_, held) in pairs])
