"""Eigenpairs of symmetric tensors."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

import tensorkit.matlab as ttb
from tensorkit._checks import as_array, as_choice, as_integer, as_nonnegative
from tensorkit._types import Array
from tensorkit.matlab import streams
from tensorkit.matlab.algorithms.shared import Printer
from tensorkit.matlab.arguments import equal_modes, options
from tensorkit.solvers.eigenpairs import Eigenpair, generalized_iterates, power_iterates

_CONVERGED, _ZERO_VECTOR, _OUT_OF_ITERATIONS = 0, -1, -2


@options()
def eig_sshopm(
    A: Any,
    *,
    Shift: Any = "adaptive",
    Concave: bool | None = None,
    Start: Any = None,
    MaxIts: int = 1000,
    Tol: float = 1e-15,
    Margin: float = 1e-6,
    Display: int = -1,
) -> tuple[float, Array, int, int, Array]:
    """Solve A·xᵐ⁻¹ = λx with ‖x‖ = 1. Gives λ, x, a flag, the iterations and the start.

    The flag is 0 once λ changes by less than `Tol`, −1 at a zero vector and −2 at `MaxIts`.
    """
    values = _values(A, "A")
    start, (direction, shift) = _start(Start, len(values)), _shift(Shift, Concave)
    pairs = power_iterates(values, start, direction, shift, Margin)
    trace, flag = _followed(pairs, MaxIts, Tol, Printer("EIG_SSHOPM", Display))
    return (
        float(trace[-1].value),
        trace[-1].vector,
        flag,
        len(trace) - 1,
        start / np.linalg.norm(start),
    )


@options()
def eig_sshopmc(
    A: Any,
    *,
    Shift: float = 0,
    Start: Any = None,
    MaxIts: int = 1000,
    Tol: float = 1e-16,
    Display: int = -1,
) -> tuple[complex, Array, int, int, Array, Array]:
    """`eig_sshopm` for complex pairs. It stops on |λ|, and also gives each iteration's λ."""
    values = _values(A, "A")
    start = _start(Start, len(values)) + (1j * _start(None, len(values)) if Start is None else 0j)
    pairs = power_iterates(values, start, 1, Shift)
    trace, flag = _followed(pairs, MaxIts, Tol, Printer("EIG_SSHOPMC", Display))
    lambdas = np.array([pair.value for pair in trace])
    return lambdas[-1], trace[-1].vector, flag, len(trace) - 1, trace[0].vector, lambdas


@options()
def eig_geap(
    A: Any,
    B: Any,
    *,
    Shift: Any = "adaptive",
    Concave: bool | None = None,
    Start: Any = None,
    MaxIts: int = 1000,
    Tol: float = 1e-15,
    Margin: float = 1e-6,
    Display: int = -1,
    SkipChecks: bool = False,
) -> tuple[float, Array, int]:
    """Solve A·xᵐ⁻¹ = λB·xᵐ⁻¹ for a positive definite B. Gives λ, x and `eig_sshopm`'s flag."""
    a, b = _values(A, "A"), _values(B, "B")
    if a.shape != b.shape:
        raise ValueError(f"A has shape {a.shape}, but B has shape {b.shape}.")
    if not SkipChecks and not all(ttb.tensor(x, copy=False).issymmetric() for x in (a, b)):
        raise ValueError("A and B must be exactly symmetric. Use symmetrize, or SkipChecks=True.")
    pairs = generalized_iterates(a, b, _start(Start, len(a)), *_shift(Shift, Concave), Margin)
    trace, flag = _followed(pairs, MaxIts, Tol, Printer("EIG_GEAP", Display))
    return float(trace[-1].value), trace[-1].vector, flag


def _values(A: Any, name: str) -> Array:
    values = (A if isinstance(A, ttb.tensor) else ttb.tensor(A, copy=False)).__tensorkit__()
    equal_modes(values.shape, range(values.ndim))
    if values.ndim < 2 or not np.isfinite(values).all():
        raise ValueError(f"{name} must be finite, and of order 2 or more.")
    return values


def _start(given: Any, size: int) -> Array:
    start = (
        streams.stream().uniform(-1, 1, size) if given is None else as_array(given, "Start").ravel()
    )
    if len(start) != size or not 0 < np.linalg.norm(start) < np.inf:
        raise ValueError(f"Start must be a finite, nonzero vector of length {size}.")
    return start


def _shift(shift: Any, concave: bool | None) -> tuple[int, float | None]:
    """The direction, and the shift unless it is adaptive."""
    if isinstance(shift, str) and as_choice(shift.lower(), "Shift", ("adaptive",)):
        return -1 if concave else 1, None
    return -1 if concave or shift < 0 else 1, float(shift)


def _followed(
    pairs: Iterator[Eigenpair], most: int, tol: float, printer: Printer
) -> tuple[list[Eigenpair], int]:
    trace, tol = [next(pairs)], as_nonnegative(tol, "Tol")
    for pair in islice(pairs, as_integer(most, "MaxIts")):
        old, new = trace[-1].value, pair.value
        change = abs(abs(new) - abs(old)) if isinstance(new, complex) else abs(new - old)
        trace.append(pair)
        printer.iteration(len(trace) - 1, change < tol, eigenvalue=new, change=change)
        if change < tol:
            return trace, _CONVERGED
    return trace, _OUT_OF_ITERATIONS if len(trace) > most else _ZERO_VECTOR
