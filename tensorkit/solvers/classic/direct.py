"""CP with no iterations, from an eigenvalue problem."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tensorkit._checks import as_integer
from tensorkit._types import Array
from tensorkit.data import CompleteData, as_complete_data
from tensorkit.fit import Controls, Decomposition, State, run
from tensorkit.models import CPModel
from tensorkit.solvers.cp.algebraic import algebraic_start


def dtld(x: Any, rank: int, *, small_mode: int | None = None) -> Decomposition[CPModel]:
    """Direct trilinear decomposition (Sanchez and Kowalski, 1990). It is exact without noise.

    Parameters
    ----------
    x : array or SparseTensor
        A three-way tensor with no unknown entries.
    rank : int
        At most the size of each mode but `small_mode`.
    small_mode : int, optional
        The mode that is compressed to two slices. Left out, the shortest.

    Examples
    --------
    >>> import tensorkit as tk
    >>> x = tk.outer([3, 4], [1, 0], [0, 2]) + tk.outer([1, 0], [0, 1], [2, 0])
    >>> tk.dtld(x, 2).model.weights.round(6)
    array([10.,  2.])
    """
    rank, data = as_integer(rank, "rank"), as_complete_data(x, "dtld", "cp fits the known ones.")
    if len(data.shape) != 3:
        raise ValueError(f"dtld takes a three-way tensor, but x has shape {data.shape}. Use cp.")
    small = data.shape.index(min(data.shape)) if small_mode is None else data.mode(small_mode)
    ranks = tuple(min(2, rank) if mode == small else rank for mode in range(3))
    if any(map(int.__gt__, ranks, data.shape, strict=True)):
        raise ValueError(
            f"dtld needs a shape of at least {ranks} for rank={rank}, but x has {data.shape}."
        )
    options = {"rank": rank, "small_mode": small}
    return run("dtld", data, _states(data, ranks, small), Controls(1.0, 1), options)


def _states(data: CompleteData, ranks: tuple[int, ...], small: int) -> Iterator[State[CPModel]]:
    core, bases = data.truncate(ranks, sequential=False)
    order = [*(mode for mode in range(3) if mode != small), small]
    # Components beyond the data's own rank would make the eigenvalue problem singular.
    rank = max(1, min(_mode_rank(core, mode) for mode in order[:2]))
    turned = core.transpose(order)[:rank, :rank, :rank]
    found = algebraic_start(turned, rank) or [np.eye(size, rank) for size in turned.shape]
    parts = (found[order.index(mode)] for mode in range(3))
    factors = [
        np.ascontiguousarray(basis[:, : len(part)] @ part, data.dtype)
        for basis, part in zip(bases, parts, strict=True)
    ]
    factors[small], weights = data.cp_problem(rank).best_factor(factors, small)
    spare = 0, max(ranks) - rank
    factors = [np.pad(factor, ((0, 0), spare), "edge") for factor in factors]
    yield State.measured(data, CPModel.from_sweep(np.pad(weights, spare), factors), 0.0)


def _mode_rank(core: Array, mode: int) -> int:
    unfolded = np.moveaxis(core, mode, 0).reshape(core.shape[mode], -1)
    return int(np.linalg.matrix_rank(unfolded, rtol=30 * float(np.finfo(core.dtype).eps)))
