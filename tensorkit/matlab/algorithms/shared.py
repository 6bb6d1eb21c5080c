"""Starts, printing and endings that several algorithms have in common."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

import tensorkit.matlab as ttb
from tensorkit._checks import as_array, as_integer, as_nonnegative
from tensorkit._threads import serial_blas
from tensorkit._types import Array, Shape
from tensorkit.data import Data
from tensorkit.matlab.classes.base import Multiway
from tensorkit.models import CPModel, Model


def as_input(X: Any) -> Multiway:
    """Anything that `tk` takes counts as a tensor too."""
    if isinstance(X, Multiway):
        return X
    if isinstance(X, Model):
        return ttb.ktensor(X) if isinstance(X, CPModel) else ttb.ttensor(X)
    return (
        ttb.sptensor(X) if hasattr(X, "nnz") or hasattr(X, "indices") else ttb.tensor(X, copy=False)
    )


class Printer:
    """Prints a title, every `every`-th iteration and the last, and a summary; or, at 0, nothing."""

    def __init__(self, title: str, every: int) -> None:
        self.every = every if type(every) is bool else as_integer(every, "printitn", -math.inf)
        self.say(f"\n{title}:")

    def say(self, text: str) -> None:
        if self.every > 0:
            print(text)

    def iteration(self, number: int, is_last: bool = False, **figures: float) -> None:
        if self.every > 0 and (is_last or number % self.every == 0):
            print(f" Iter {number:3d}: " + ", ".join(f"{k} = {v:.6e}" for k, v in figures.items()))


def until_fit_settles[T](
    sweeps: Iterator[tuple[T, float]], tol: float, maxiters: int, printer: Printer
) -> tuple[T, float, int]:
    """The last sweep, its fit, and how many there were."""
    tol, previous = as_nonnegative(tol, "The tolerance"), 0.0
    with serial_blas, np.errstate(under="ignore"):
        for number, (sweep, fit) in enumerate(islice(sweeps, as_integer(maxiters, "maxiters")), 1):  # noqa: B007
            change, previous = abs(fit - previous), fit
            is_settled = number > 1 and change < tol
            printer.iteration(number, is_settled, fit=fit, change=change)
            if is_settled:
                break
    printer.say(f" Final fit = {fit:.6e}")
    return sweep, fit, number


def fit_of(data: Data, squared_residual: float) -> float:
    return 1 - math.sqrt(max(squared_residual, 0) / (data.squared_norm or 1))


def listed_factors(init: Any) -> Any:
    if isinstance(init, ttb.symktensor):
        return [init.u] * init.m
    return getattr(init, "factor_matrices", getattr(init, "factors", init))


def given_factors(
    init: Any, shape: Shape, ranks: Sequence[int], unused: int | None = None
) -> list[Any]:
    """Copies of a start that is a list or a model. That of mode `unused` may be anything."""
    factors = listed_factors(init)
    if not isinstance(factors, list | tuple) or len(factors) != len(shape):
        raise ValueError(f"init must be a name, a ktensor, or a list of {len(shape)} matrices.")
    checked: list[Any] = []
    for mode, (factor, wanted) in enumerate(
        zip(factors, zip(shape, ranks, strict=True), strict=True)
    ):
        if wanted[1] == 1 and np.shape(factor) == wanted[:1]:
            factor = np.reshape(factor, wanted)
        if mode == unused and np.shape(factor) != wanted:
            checked.append(np.zeros(wanted))
            continue
        checked.append(np.array(as_array(factor, "Each matrix of init")))
        if checked[-1].shape != wanted or not np.isfinite(checked[-1]).all():
            raise ValueError(
                f"init[{mode}] must be finite and of shape {wanted}, "
                f"but has shape {checked[-1].shape}."
            )
    return checked


def cp_start(
    X: Multiway,
    rank: int,
    init: Any,
    named: dict[str, Callable[[Shape], Array]],
    unused: int | None = None,
) -> ttb.ktensor:
    """`named` holds the random starts that an algorithm knows. "nvecs" is always one more."""
    rank = as_integer(rank, "rank")
    if not isinstance(init, str):
        factors = given_factors(init, X.shape, [rank] * X.ndims, unused)
        return ttb.ktensor(factors, getattr(init, "weights", None), copy=False)
    if init.lower() in named:
        return ttb.ktensor([named[init.lower()]((size, rank)) for size in X.shape], copy=False)
    if init.lower() not in ("nvecs", "eigs") or isinstance(X, ttb.sumtensor):
        allowed = [*named, *["nvecs"] * (not isinstance(X, ttb.sumtensor))]
        raise ValueError(f"init must be one of {allowed}, a ktensor or a list, but is {init!r}.")
    draw = next(iter(named.values()))
    factors = [
        np.zeros((size, rank)) if mode == unused else X.nvecs(mode, min(rank, size))
        for mode, size in enumerate(X.shape)
    ]
    return ttb.ktensor(
        [np.hstack([f, draw((len(f), rank - f.shape[1]))]) for f in factors], copy=False
    )


def arranged(weights: Any, factors: Sequence[Array], fixsigns: bool = True) -> ttb.ktensor:
    model = ttb.ktensor(list(factors), weights, copy=False).arrange()
    return model.fixsigns() if fixsigns else model
