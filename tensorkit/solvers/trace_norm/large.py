"""From the rounds of `factored` to the states of a run, with or without biases."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from tensorkit._arrays.eigen import product_svd
from tensorkit._entries.biases import Biases, fit_biases
from tensorkit._entries.operator import Triplets
from tensorkit._types import DType
from tensorkit.data import Data
from tensorkit.fit import State
from tensorkit.fit.gauge import relative
from tensorkit.models import TuckerModel
from tensorkit.solvers.trace_norm.factored import FactoredCompletion
from tensorkit.solvers.trace_norm.forms import Penalty, Radius, gap_report

# Past this size of the short side, or this many cells, dense steps are too slow or too large.
_DENSE_SIZE, _DENSE_CELLS = 250, 1 << 22


def is_large(data: Data) -> bool:
    """Whether a matrix is better completed in factored form."""
    cells = math.prod(data.shape)
    n_known = cells - data.n_unknown
    too_slow = min(data.shape) > _DENSE_SIZE and 2 * n_known < cells
    return too_slow or cells > max(_DENSE_CELLS, 10 * n_known)


def matrix_rounds(
    data: Data, form: Penalty | Radius, weight: float, with_biases: bool, tol: float
) -> Iterator[State[TuckerModel]]:
    indices, values = data.entries()
    biases = fit_biases(indices, values, data.shape) if with_biases else None
    form = (
        Penalty(form.penalty * weight)
        if isinstance(form, Penalty)
        else Radius(form.radius / weight)
    )
    values = biases.residual if biases else values.astype(float, copy=False)
    completion = FactoredCompletion(indices, values, data.shape, form)
    for svd, squares, objective, lower_bound in completion.rounds(tol):
        info = gap_report(data, form, objective, lower_bound, tol)
        build = partial(_model, svd, biases, data.dtype)
        yield State(build, relative(data, squares), info["duality_gap"], data.dtype == float, info)


def _model(svd: Triplets, biases: Biases | None, dtype: DType) -> TuckerModel:
    u, values, v = svd
    if biases:
        left, right = biases.as_factors()
        u, values, v = product_svd(np.hstack([u * values, left]), np.hstack([v, right]))
    elif not len(values):
        u, values, v = np.eye(len(u), 1), np.zeros(1), np.eye(len(v), 1)
    return TuckerModel(np.diag(values), [u, v]).with_fixed_signs().astype(dtype)
