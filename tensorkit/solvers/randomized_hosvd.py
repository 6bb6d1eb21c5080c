"""The HOSVD from random sketches, in two passes over the data (Halko, Martinsson and Tropp, 2011).

A mode's sketch is its MTTKRP with random factors, so one pass gives those of all modes. The second
pass projects the data on their spans, and the small core that results is truncated exactly.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from tensorkit._arrays.norms import norm, squared_norm
from tensorkit._checks import as_ranks
from tensorkit._types import Array, DType, Shape
from tensorkit.data import CompleteData
from tensorkit.data.dense import DenseData
from tensorkit.data.projected import residual_outside
from tensorkit.fit import State
from tensorkit.fit.gauge import relative
from tensorkit.models import TuckerModel
from tensorkit.solvers.starts import random_matrix

_SPARE, _WIDE_CORE = 10, 1 << 22
# An error of fewer units of rounding than this is that of an exact fit.
_EXACT = 100


class Probes:
    """Random factors that are the same each time they are drawn."""

    def __init__(self, ranks: Any, seed: int) -> None:
        self._ranks, self._seed = ranks, seed

    def __call__(self, shape: Shape, dtype: DType) -> list[Array]:
        rng, width = np.random.default_rng(self._seed), max(_widths(as_ranks(self._ranks, shape)))
        return [random_matrix(rng, (size, width), dtype) for size in shape]


def randomized_states(
    data: CompleteData, ranks: Shape, probes: Probes
) -> Iterator[State[TuckerModel]]:
    sketches = data.sketches(probes)
    pairs = zip(sketches, _widths(ranks), strict=True)
    leading = (np.linalg.svd(s, full_matrices=False)[0][:, :width] for s, width in pairs)
    bases = [np.ascontiguousarray(basis) for basis in leading]
    wide = data.core(bases)
    core, turns = DenseData(wide, squared_norm(wide)).truncate(ranks)
    model = TuckerModel(core, map(np.matmul, bases, turns, strict=True)).with_fixed_signs()

    # Pythagoras is blind to small errors. The sketches show an exact fit without a third pass.
    squares, noise = residual_outside(data, core)
    missed = model.mttkrp(probes(data.shape, data.dtype), 0) - sketches[0]
    error = norm(missed) / (norm(sketches[0]) or 1.0)
    if error < _EXACT * np.finfo(data.dtype).eps:
        yield State(lambda: model, error, 0.0)
    else:
        yield State(lambda: model, relative(data, squares), 0.0, squares > 100 * noise)


def _widths(ranks: Shape) -> list[int]:
    """Wider sketches let less noise into the factors, but cost a larger core."""
    wide = [4 * rank + 2 * _SPARE for rank in ranks]
    return wide if math.prod(wide) <= _WIDE_CORE else [2 * rank + _SPARE for rank in ranks]
