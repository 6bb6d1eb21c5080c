"""The higher-order singular value decomposition."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tensorkit._checks import as_nonnegative, as_ranks, as_seed
from tensorkit._types import RngLike, Shape
from tensorkit.data import CompleteData, Data, as_data, require_complete
from tensorkit.data.complete import ROUNDING
from tensorkit.data.projected import residual_outside
from tensorkit.fit import Controls, Decomposition, ErrorGauge, State, run
from tensorkit.models import TuckerModel
from tensorkit.solvers.randomized_hosvd import Probes, randomized_states


def hosvd(
    x: Any,
    ranks: int | Sequence[int] | None = None,
    max_error: float | None = None,
    *,
    sequential: bool = True,
    randomized: bool = False,
    rng: RngLike = None,
) -> Decomposition[TuckerModel]:
    """Compress a tensor to given ranks, or to a guaranteed error, by the higher-order SVD.

    Each factor holds the leading left singular vectors of an unfolding (De Lathauwer, De Moor and
    Vandewalle, 2000). The error is at most √ndim times that of the best model of the same ranks.

    Parameters
    ----------
    x : array or SparseTensor
        A real or complex tensor of order 2 or more, with no unknown entries.
    ranks : int or sequence of int, optional
        The size of the core in each mode.
    max_error : float, optional
        In place of `ranks`: the largest relative error to accept. With neither, nothing is cut.
    sequential : bool
        Compress each mode before looking at the next, shortest mode first (Vannieuwenhoven,
        Vandebril and Meerbergen, 2012). It is faster, and keeps the same bound.
    randomized : bool
        Read x only twice, through random sketches. It needs `ranks`. It is exact where x has those
        ranks; where much is left out, the error is somewhat larger and has no guarantee.
    rng : int or numpy.random.Generator, optional
        The source of the sketches.

    Returns
    -------
    Decomposition
        Its `model` is a `TuckerModel` with orthonormal factors.

    Examples
    --------
    >>> import numpy as np, tensorkit as tk
    >>> i, j, k = np.ogrid[:20, :30, :40]
    >>> tk.hosvd(np.sin(i + j + k), max_error=1e-10).model.ranks
    (2, 2, 2)
    """
    if ranks is not None and max_error is not None:
        raise ValueError("Pass ranks or max_error, not both: each decides where to truncate.")
    advice = "hooi fits the same model to the known ones, and complete fills in the others."
    if randomized and ranks is None:
        raise ValueError("randomized=True needs ranks, to know how wide a sketch to take.")
    seed = as_seed(rng) if randomized else None
    probes = None if seed is None else Probes(ranks, seed)
    data = require_complete(as_data(x, probes), "hosvd", advice)
    if max_error is not None:
        max_error = _as_max_error(max_error, data)
    elif ranks is None:
        ranks = [min(size, math.prod(data.shape) // size) for size in data.shape]
    checked = None if ranks is None else as_ranks(ranks, data.shape)
    options = {"ranks": checked, "max_error": max_error, "sequential": bool(sequential)}
    if probes and checked:
        options |= {"randomized": True, "rng": seed}
        states = randomized_states(data, checked, probes)
    else:
        states = _states(data, checked, max_error or 0.0, sequential)
    return run("hosvd", data, states, Controls(tol=1.0, max_iter=1), options)


def _states(
    data: CompleteData, ranks: Shape | None, max_error: float, sequential: bool
) -> Iterator[State[TuckerModel]]:
    model = data.truncate(ranks, max_error, sequential).with_fixed_signs()
    gauge = ErrorGauge(data, tol=0.0)
    error = gauge.read(residual_outside(data, model.core), lambda: model)
    yield State(lambda: model, error, 0.0, gauge.is_final)


def _as_max_error(max_error: float, data: Data) -> float:
    max_error = as_nonnegative(max_error, "max_error")
    floor = ROUNDING * np.finfo(data.dtype).eps
    if max_error < floor:
        raise ValueError(
            f"max_error={max_error} is below the {floor:.1e} that {data.dtype} can guarantee. "
            "Raise it, use double precision, or leave it out to cut nothing."
        )
    return max_error
