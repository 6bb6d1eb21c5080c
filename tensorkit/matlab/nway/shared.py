"""The N-way Toolbox's positional arguments, and its small functions."""

import math
from typing import Any, NamedTuple

import numpy as np

import tensorkit.matlab as ttb
from tensorkit._checks import as_integer, as_positive
from tensorkit._types import Array
from tensorkit.fit import Iteration
from tensorkit.matlab.arguments import as_integers
from tensorkit.matlab.classes.factored import as_factors


def is_given(value: Any) -> bool:
    """None and [] stand for the default."""
    return value is not None and (not hasattr(value, "__len__") or len(value) > 0)


def is_supplied(value: Any, name: str) -> bool:
    """For an argument that holds arrays, where 0 also stands for none."""
    if np.isscalar(value) and value != 0:
        raise ValueError(f"{name} must hold arrays, or else be 0 or [], but is {value!r}.")
    return is_given(value) and not np.isscalar(value)


def per_mode(codes: Any, order: int, name: str, allowed: Any) -> list[int]:
    listed = as_integers(codes, name) if is_given(codes) else [0]
    listed = listed * order if listed == [0] else listed
    if len(listed) != order or not set(listed) <= set(allowed):
        raise ValueError(
            f"{name} must hold one of {list(allowed)} for each of {order} modes, but is {listed}."
        )
    return listed


def refuse_plot(wanted: Any, name: str) -> None:
    if is_given(wanted) and wanted:
        raise ValueError(f"{name} asks for a plot, which this function does not draw. Use tk.plot.")


class Settings(NamedTuple):
    tol: float
    start: int
    scaling: int
    print_every: int
    max_iter: int

    @classmethod
    def of(cls, options: Any, tol: float) -> Settings:
        """From the vector `Options`, in which 0 means the default."""
        given = np.ravel(options).astype(float).tolist() if is_given(options) else []
        if len(given) > 6:
            raise ValueError(f"Options has {len(given)} entries, but only 6 have a meaning.")
        tolerance, start, plots, scaling, every, most = given + [0] * (6 - len(given))
        refuse_plot(plots, "Options[2]")
        return cls(
            as_positive(tolerance or tol, "Options[0]"),
            per_mode(start, 1, "Options[1]", (0, 1, 2, 10))[0],
            per_mode(scaling, 1, "Options[3]", (0, 1, 2))[0] or 1,
            0 if math.isnan(every) else int(every or 10),
            as_integer(int(most or 2500), "Options[5]"),
        )

    def watcher(self) -> Any:
        """A callback that prints, and stops when the error changes by `tol` of itself at most."""
        last = math.inf

        def watch(iteration: Iteration) -> None:
            nonlocal last
            squares = iteration.relative_error**2
            if self.print_every > 0 and iteration.n_iter % self.print_every == 0:
                print(f" Iteration {iteration.n_iter:4d}: {100 * (1 - squares):.6f} % explained")
            # A step that was tried and taken back changes nothing, and proves nothing.
            is_settled, last = 0 < abs(last - squares) <= self.tol * squares, squares
            if is_settled:
                raise StopIteration

        return watch


def nmodel(Factors: Any, G: Any = None) -> Array:
    """The array of a CP model or, given a core, of a Tucker model. An empty factor is no factor."""
    if not is_given(G):
        return ttb.ktensor(list(Factors)).double()
    core = ttb.tensor(G, np.shape(G) + (1,) * (len(Factors) - np.ndim(G)))
    factors = [
        f if np.size(f) else np.eye(size) for f, size in zip(Factors, core.shape, strict=True)
    ]
    return ttb.ttensor(core, factors).double()


def fac2let(Factors: Any) -> tuple[Array, ...]:
    return tuple(as_factors(Factors, copy=True))


def nshape(X: Any, n: int = 0) -> Array:
    """The mode-n unfolding."""
    return ttb.tensor(X, copy=False).unfold(n)


def krb(A: Any, B: Any) -> Array:
    return ttb.khatrirao(A, B)
