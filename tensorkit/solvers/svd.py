"""The truncated singular value decomposition."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tensorkit._checks import as_matrix_rank
from tensorkit.data import CompleteData, as_data, require_complete
from tensorkit.data.projected import residual_outside
from tensorkit.fit import Controls, Decomposition, ErrorGauge, State, run
from tensorkit.models import CPModel


def svd(x: Any, rank: int) -> Decomposition[CPModel]:
    """The best approximation of a matrix by one of a given rank.

    Parameters
    ----------
    x : array, SparseTensor or SciPy sparse array
        A real or complex matrix with no unknown entries.
    rank : int
        How many singular values to keep.

    Returns
    -------
    Decomposition
        Its `model` is a `CPModel` that unpacks as ``s, (u, v)``, where x ≈ ``u * s @ v.T``.

    Examples
    --------
    >>> import tensorkit as tk
    >>> result = tk.svd([[4, 0], [0, 3]], 1)
    >>> result.model.weights, round(result.relative_error, 6)
    (array([4.]), 0.6)
    """
    data = as_data(x)
    rank = as_matrix_rank(rank, data.shape, "svd", "hosvd")
    advice = "em_svd fits the same model to the known ones, and complete fills in the others."
    states = _states(require_complete(data, "svd", advice), rank)
    return run("svd", data, states, Controls(tol=1.0, max_iter=1), {"rank": rank})


def _states(data: CompleteData, rank: int) -> Iterator[State[CPModel]]:
    core, (left, right) = data.truncate((rank, rank))
    u, values, vt = np.linalg.svd(core)
    model = CPModel(values, [left @ u, right @ vt.T]).normalized()
    gauge = ErrorGauge(data, tol=0.0)
    error = gauge.read(residual_outside(data, core), lambda: model)
    yield State(lambda: model, error, 0.0, gauge.is_final)
