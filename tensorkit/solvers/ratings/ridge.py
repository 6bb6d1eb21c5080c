"""Squared error plus a penalty on the rows' squared norms, by alternating least squares."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tensorkit._arrays.eigen import product_svd
from tensorkit._entries.rows import Prior, RowFitter
from tensorkit._types import Array
from tensorkit.models import CPModel
from tensorkit.solvers.ratings.problem import squared_residual

# An objective below this much for each entry is rounding.
_EXACT = 1e-22
# Each update goes this much further than its optimum. Below 1, the objective still falls.
_OVERSHOOT = 0.4


class Step(NamedTuple):
    rows: list[Array]
    squared_residual: float
    objective: float


def measured(fitter: RowFitter, rows: list[Array], priors: list[Prior]) -> Step:
    squares = squared_residual(fitter.sample.listing, rows)
    pairs = zip(rows, priors, strict=True)
    penalty = sum(np.einsum("ir,ir->r", m, m) @ prior.ridge.diagonal() for m, prior in pairs)
    return Step(rows, squares, squares + penalty + _EXACT * fitter.count)


def ridge_sweeps(
    fitter: RowFitter, rows: list[Array], priors: list[Prior], is_resumed: bool = False
) -> Iterator[list[Array]]:
    for n_done in itertools.count(is_resumed):
        rows = list(rows)
        for mode, prior in enumerate(priors):
            solved = fitter.solve(rows, mode, prior)
            rows[mode] = solved + _OVERSHOOT * (solved - rows[mode]) if n_done else solved
        rows = balanced(rows, fitter.columns.rank)
        yield rows


def als_steps(
    fitter: RowFitter, rows: list[Array], priors: list[Prior], is_resumed: bool
) -> Iterator[Step]:
    return (
        measured(fitter, rows, priors) for rows in ridge_sweeps(fitter, rows, priors, is_resumed)
    )


def balanced(rows: list[Array], rank: int) -> list[Array]:
    """The same model with each component equally long in all modes, which lowers the penalty."""
    lengths = np.sqrt([np.einsum("ir,ir->r", matrix, matrix) for matrix in rows])
    lengths[:, rank:] = lengths[:, ~(lengths > 1e-100).all(axis=0)] = 1
    scales = np.exp(np.log(lengths).mean(axis=0)) / lengths
    return [matrix * scale for matrix, scale in zip(rows, scales, strict=True)]


def canonical(rows: list[Array], rank: int) -> list[Array]:
    """The same model with components in falling order: for a matrix, those of its SVD."""
    factors = [matrix[:, :rank] for matrix in rows]
    if len(rows) == 2:
        u, values, v = product_svd(*factors)
        spare = (0, 0), (0, rank - len(values))
        factors = [np.pad(u * values, spare), np.pad(v, spare)]
    weights, factors = CPModel(None, factors).normalized()
    pairs = zip(factors, rows, strict=True)
    return [np.hstack([f * weights ** (1 / len(rows)), matrix[:, rank:]]) for f, matrix in pairs]
