"""`hosvd`, `tucker_als` and `tucker_sym`."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

import tensorkit.matlab as ttb
from tensorkit._arrays.eigen import orthonormalize
from tensorkit._checks import as_choice, as_integer, as_nonnegative, as_rank_in_mode, as_ranks
from tensorkit._threads import serial_blas
from tensorkit._types import Array
from tensorkit.data import Data, as_complete_data
from tensorkit.matlab import streams
from tensorkit.matlab.algorithms.shared import (
    Printer,
    as_input,
    fit_of,
    given_factors,
    listed_factors,
    until_fit_settles,
)
from tensorkit.matlab.arguments import as_integers, as_permutation, options
from tensorkit.models import TuckerModel
from tensorkit.models.base import phases

_HOLES = "tk.hooi fits the known ones."


@options()
def hosvd(
    input_tensor: Any,
    tol: float,
    verbosity: float = 1,
    dimorder: Any = None,
    sequential: bool = True,
    ranks: Any = None,
) -> ttb.ttensor:
    """A Tucker tensor whose relative error is at most `tol`. A nonzero rank overrides that."""
    data = as_complete_data(as_input(input_tensor), "hosvd", _HOLES)
    order = len(data.shape)
    wanted = as_integers([] if ranks is None else ranks, "ranks") or [0] * order
    as_ranks([rank or 1 for rank in wanted], data.shape)
    budget = as_nonnegative(tol, "tol") ** 2 * data.squared_norm / order
    core, factors, printer = data, {}, Printer("HOSVD", math.ceil(verbosity))
    with serial_blas:
        for mode in as_permutation(dimorder, order, "dimorder"):
            factors[mode] = (
                (core if sequential else data)
                .leading_subspace(mode, wanted[mode] or None, budget)
                .basis
            )
            core = core.project(mode, factors[mode])
        model = TuckerModel(core.to_dense(), [factors[mode] for mode in range(order)])
        if verbosity > 0:
            error = 1 - fit_of(data, data.squared_residual(model))
            printer.say(f" Core of size {model.ranks}, relative error {error:.6e} (tol = {tol:g})")
    return ttb.ttensor(model.scaled(data.scale), copy=False)


@options(tol="stoptol")
def tucker_als(
    input_tensor: Any,
    rank: Any,
    stoptol: float = 1e-4,
    maxiters: int = 50,
    dimorder: Any = None,
    init: Any = "random",
    printitn: int = 1,
) -> tuple[ttb.ttensor, list[Any], dict[str, Any]]:
    """Higher-order orthogonal iteration. Gives the model, the start, and a dict.

    It stops like `cp_als`. The start of the first mode in `dimorder` is not used.
    """
    X = as_input(input_tensor)
    data, modes = (
        as_complete_data(X, "tucker_als", _HOLES),
        as_permutation(dimorder, X.ndims, "dimorder"),
    )
    given = as_integers(rank, "rank")
    ranks = as_ranks(given[0] if len(given) == 1 else given, X.shape)
    if isinstance(init, str):
        is_random = as_choice(init.lower(), "init", ("random", "nvecs", "eigs")) == "random"
        init, draw = [None] * X.ndims, streams.stream().random_sample
        for mode in modes[1:]:
            init[mode] = (
                draw((X.shape[mode], ranks[mode])) if is_random else X.nvecs(mode, ranks[mode])
            )
    factors = given_factors(init, X.shape, ranks, modes[0])
    start = [
        None if given is None else f.copy()
        for f, given in zip(factors, listed_factors(init), strict=True)
    ]
    sweeps = _sweeps(data, TuckerModel(np.zeros(ranks), factors).astype(data.dtype), modes)
    model, fit, n_sweeps = until_fit_settles(
        sweeps, stoptol, maxiters, Printer("TUCKER_ALS", printitn)
    )
    params = {
        "stoptol": stoptol,
        "maxiters": maxiters,
        "printitn": printitn,
        "dimorder": np.array(modes),
    }
    residual = (1 - fit) * math.sqrt(data.squared_norm) * data.scale
    out = {"params": params, "iters": n_sweeps, "normresidual": residual, "fit": fit}
    return ttb.ttensor(model[0] * data.scale, model[1], copy=False), start, out


def _sweeps(
    data: Data, start: TuckerModel, modes: list[int]
) -> Iterator[tuple[tuple[Array, list[Array]], float]]:
    problem, factors = data.tucker_problem(start), list(start.factors)
    while True:
        for mode in modes:
            basis = problem.best_factor(factors, mode)
            factors[mode] = basis / phases(basis)
        core, estimate = problem.core(factors)
        yield (core, factors), fit_of(data, estimate.squared_residual)


@options(**{"return": "return_"})
def tucker_sym(
    S: Any,
    R: int,
    tol: float = 1e-10,
    maxiters: int = 1000,
    init: Any = "random",
    printitn: int = 1,
    return_: str = "ttensor",
) -> tuple[Any, Array]:
    """A Tucker tensor with one factor for all modes, or that factor alone; and the start.

    Each step projects the factor on the column space of S reduced by it in the other modes. Where
    that space is the whole, as for most noisy tensors, the start is the answer.
    """
    S = ttb.tensor(S, copy=False)
    if not S.issymmetric():
        raise ValueError("S must be exactly symmetric. Use S.symmetrize().")
    shape = S.shape[0], as_rank_in_mode(R, "R", S.shape, 0)
    as_choice(return_, "return", ("ttensor", "matrix"))
    if not isinstance(init, str):
        start = given_factors([init], shape[:1], shape[1:])[0]
    elif as_choice(init.lower(), "init", ("random", "nvecs", "eigs")) == "random":
        start = streams.stream().random_sample(shape)
    else:
        start = S.nvecs(0, R)
    factor, printer = start, Printer("TUCKER_SYM", printitn)
    for number in range(1, as_integer(maxiters, "maxiters") + 1):
        reduced = S.ttm([factor] * S.ndims, exclude_dims=0, transpose=True).unfold(0)
        moved = orthonormalize(reduced @ np.linalg.lstsq(reduced, factor)[0])
        moved *= np.where(np.sum(moved * factor, axis=0) < 0, -1, 1)
        factor, change = moved, float(np.linalg.norm(moved - factor) / np.linalg.norm(factor))
        printer.iteration(number, change < tol, change=change)
        if change < tol:
            break
    if return_ == "matrix":
        return factor, start
    return ttb.ttensor(S.ttm([factor] * S.ndims, transpose=True), [factor] * S.ndims), start
