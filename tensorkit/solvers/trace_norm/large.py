"""From the rounds of `factored` to the states of a run, with or without biases."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from tensorkit._entries.biases import Biases, fit_biases
from tensorkit._entries.listing import LocalListing
from tensorkit._entries.operator import Triplets
from tensorkit._entries.rows import Prior
from tensorkit._types import DType
from tensorkit.data import Data
from tensorkit.fit import State
from tensorkit.fit.gauge import relative
from tensorkit.models import FactorModel, Predictor, TuckerModel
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
) -> Iterator[State[Any]]:
    indices, values = data.entries()
    biases = fit_biases(LocalListing(indices, values, data.shape)) if with_biases else None
    form = (
        Penalty(form.penalty * weight)
        if isinstance(form, Penalty)
        else Radius(form.radius / weight)
    )
    values = biases.residual(indices, values) if biases else values.astype(float, copy=False)
    completion = FactoredCompletion(indices, values, data.shape, form)
    for svd, squares, objective, lower_bound, price in completion.rounds(tol):
        info = gap_report(data, form, objective, lower_bound, tol)
        build = partial(_model, svd, biases, price, data.dtype)
        yield State(
            build,
            relative(data, squares),
            info["duality_gap"],
            bool(biases) or data.dtype == float,
            info,
        )


def _model(svd: Triplets, biases: Biases | None, penalty: float, dtype: DType) -> Predictor:
    u, values, v = svd
    if not len(values):
        u, values, v = np.eye(len(u), 1), np.zeros(1), np.eye(len(v), 1)
    if not biases:
        return TuckerModel(np.diag(values), [u, v]).with_fixed_signs().astype(dtype)
    rank, rows, priors = len(values), [], []
    for mode, basis in enumerate([u, v]):
        rows.append(np.hstack([basis * np.sqrt(values), np.ones((len(basis), 2))]))
        rows[mode][:, rank + mode] = biases.biases[mode]
        ridge = np.append(np.full(rank, penalty), np.eye(2)[mode] * biases.ridges[mode])
        priors.append(Prior(np.diag(ridge), np.zeros((2, rank + 2))))
    return FactorModel(rows, rank, biases.offset, 1.0, priors, dtype.name)
