"""Least-squares CP: compress, start algebraically, refine on the core, and polish on the data."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from tensorkit._arrays.norms import squared_norm
from tensorkit._types import Array
from tensorkit.data import CompleteData, Data
from tensorkit.data.dense import DenseData
from tensorkit.fit import Controls, State
from tensorkit.models import CPModel
from tensorkit.solvers.cp.algebraic import algebraic_start
from tensorkit.solvers.cp.gauss_newton import gauss_newton_states
from tensorkit.solvers.restarts import Search
from tensorkit.solvers.starts import start_factors

# The core has so many more slices than the rank in each mode, and at most so many cells.
_SPARE, _LARGEST_CORE = 2, 1 << 21
_CORE_STARTS = 6
# A core's residual is all noise if it is at most this many times what the noise would leave.
_NOISE_ALLOWANCE = 1.5


class UnconstrainedRuns:
    """Runs from ever less informed starts, and the evidence that one of them is the best."""

    def __init__(
        self, data: Data, rank: int, init: CPModel | None, controls: Controls, search: Search
    ) -> None:
        self._init = init
        self._data, self._rank, self._controls, self._search = data, rank, controls, search
        self._is_proved = False

    def __iter__(self) -> Iterator[Iterator[State[CPModel]]]:
        for factors in self.starts():
            yield gauss_newton_states(self._data, factors, self._controls)

    def is_good_enough(self, state: State[CPModel]) -> bool:
        return self._is_proved or is_exact(self._data, state)

    def starts(self) -> Iterator[list[Array]]:
        data, rank, controls = self._data, self._rank, self._controls
        if self._init:
            yield start_factors(data, rank, self._init, controls)
        cells = math.prod(data.shape)
        ranks = tuple(min(rank + _SPARE, size, cells // size) for size in data.shape)
        can_compress = len(ranks) > 2 and math.prod(ranks) <= _LARGEST_CORE
        # A whole matrix has one answer that means something, and its SVD gives it.
        self._is_proved = len(ranks) == 2 and not data.n_unknown
        if can_compress and isinstance(data, CompleteData):
            factors, self._is_proved = _from_core(data, rank, ranks, controls)
            yield factors
        yield start_factors(data, rank, "svd", controls)
        best = self._search.best
        if (
            can_compress
            and best
            and isinstance(whole := data.filled(best.last.build()), CompleteData)
        ):
            yield _from_core(whole, rank, ranks, controls)[0]
        while True:
            found = data.random_start(rank, controls.deadline(0.7), controls.rng)
            init = found and CPModel(None, [np.ones((data.shape[0], rank)), *found])
            yield start_factors(data, rank, init or "random", controls)


def least_squares_fit(
    data: Data,
    rank: int,
    controls: Controls,
    search: Search,
    most: tuple[int, int],
    init: CPModel | None = None,
) -> State[CPModel]:
    """For other solvers to build on. `most` limits the starts and the iterations."""
    runs = UnconstrainedRuns(data, rank, init, controls, search)
    return search.settle(islice(runs, most[0]), runs.is_good_enough, most[1])


def is_exact(data: Data, state: State[CPModel]) -> bool:
    return (
        state.relative_error < 30 * math.sqrt(np.finfo(float).eps) + 30 * np.finfo(data.dtype).eps
    )


def _from_core(
    data: CompleteData, rank: int, ranks: tuple[int, ...], controls: Controls
) -> tuple[list[Array], bool]:
    """The best factors that the core gives, and whether they leave nothing of it but noise."""
    values, bases = data.truncate(ranks)
    values = np.ascontiguousarray(values, np.promote_types(values.dtype, float))
    core = DenseData(values, squared_norm(values))
    discarded, n_discarded = (
        data.squared_norm - core.squared_norm,
        math.prod(data.shape) - values.size,
    )
    # Spare slices hold the strongest of the noise, at the edge of its spectrum.
    edge = max(
        (1 + math.sqrt(size * r / values.size)) ** 2
        for size, r in zip(data.shape, ranks, strict=True)
    )
    n_free = values.size - rank * (sum(ranks) - len(ranks) + 1)
    noise = (
        _NOISE_ALLOWANCE * edge * discarded * n_free / n_discarded
        if n_discarded > values.size
        else 0.0
    )

    def is_noise(state: State[CPModel]) -> bool:
        return state.relative_error**2 * core.squared_norm < noise or is_exact(data, state)

    def runs() -> Iterator[Iterator[State[CPModel]]]:
        for number in range(_CORE_STARTS):
            start = None if number else algebraic_start(values, rank)
            yield gauss_newton_states(
                core, start or start_factors(core, rank, "random", controls), controls
            )

    search = Search(0.0, controls.deadline(0.4))
    last = search.settle(runs(), is_noise)
    pairs = zip(bases, last.build().factors, strict=True)
    return [np.ascontiguousarray(basis @ factor, data.dtype) for basis, factor in pairs], is_noise(
        last
    )
