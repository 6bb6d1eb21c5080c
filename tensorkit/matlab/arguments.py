"""The Toolbox's ways of naming modes, pairing lists with them, and passing options."""

import functools
import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from itertools import chain, repeat
from typing import Any, cast

import numpy as np

from tensorkit._checks import as_array, as_integer, as_shape
from tensorkit._types import Array, Shape
from tensorkit.tensors.convert import as_dense

# Functions of a vector that NumPy can apply along an axis.
REDUCTIONS: dict[Any, Any] = {sum: np.sum, max: np.max, min: np.min} | {
    f: f for f in (np.sum, np.max, np.min, np.amax, np.amin, np.mean, np.prod, np.std, np.median)
}
_BITWISE = np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert


def as_integers(values: Any, name: str) -> list[int]:
    """One integer, or any sequence of them. MATLAB's whole floats count."""
    if type(values) is int:
        return [values]
    items = values if isinstance(values, list | tuple | range) else np.ravel(values).tolist()
    return [
        item if type(item) is int else as_integer(_whole(item), name, -np.inf) for item in items
    ]


def _whole(number: Any) -> Any:
    is_whole = isinstance(number, float) and number.is_integer() and abs(number) < 2**63
    return int(number) if is_whole else number


def as_size(shape: Any) -> Shape:
    if type(shape) is tuple and {*map(type, shape)} == {int} and min(shape) >= 0:
        return shape
    return as_shape(as_integers(shape, "each size"))


def as_modes(modes: Any, order: int, name: str = "dims") -> list[int]:
    chosen = as_integers(modes, name)
    if chosen and not 0 <= min(chosen) <= max(chosen) < order:
        advice = " For MATLAB's -n, use exclude_dims." * (name == "dims" and min(chosen) < 0)
        raise ValueError(f"{name} must be modes from 0 to {order - 1}, but is {chosen}.{advice}")
    if len(set(chosen)) < len(chosen):
        raise ValueError(f"{name}={chosen} names a mode twice.")
    return chosen


def as_one_mode(mode: Any, order: int, name: str = "n") -> int:
    if type(mode) is int and 0 <= mode < order:
        return mode
    chosen = as_modes(mode, order, name)
    if len(chosen) != 1:
        raise ValueError(f"{name} must be one mode, but is {chosen}.")
    return chosen[0]


def as_permutation(modes: Any, order: int, name: str) -> list[int]:
    chosen = list(range(order)) if modes is None else as_integers(modes, name)
    if sorted(chosen) != list(range(order)):
        raise ValueError(f"{name} must hold each of 0 to {order - 1} once, but is {chosen}.")
    return chosen


def other_modes(modes: Any, order: int) -> list[int]:
    return [mode for mode in range(order) if mode not in modes]


def selected_modes(order: int, dims: Any, exclude_dims: Any = None) -> list[int]:
    if exclude_dims is None:
        return list(range(order)) if dims is None else as_modes(dims, order)
    if dims is not None:
        raise ValueError("Pass dims or exclude_dims, not both.")
    return other_modes(as_modes(exclude_dims, order, "exclude_dims"), order)


def paired(operands: Any, modes: list[int], order: int, rank: int) -> dict[int, Any]:
    """One array of `rank` axes, a list with one for each of `modes`, or one for every mode."""
    if len(modes) > 1 and isinstance(operands, np.ndarray):
        is_stack = operands.ndim > rank or operands.dtype == object
        operands = list(operands) if is_stack else operands
    if not isinstance(operands, list | tuple) or (operands and _depth(operands) <= rank):
        operands = [operands]
    if len(operands) == len(modes):
        return dict(zip(modes, operands, strict=True))
    if len(operands) != order:
        raise ValueError(
            f"There are {len(operands)} multiplicands for the modes {modes}. Give one for each of "
            f"those, or one for each of all {order} modes."
        )
    return {mode: operands[mode] for mode in modes}


def _depth(value: Any) -> int:
    if isinstance(value, list | tuple):
        return 1 + max(map(_depth, value[:64]), default=0)
    return getattr(value, "ndim", 0)


def equal_modes(shape: Shape, modes: Any) -> list[int]:
    chosen = as_modes(modes, len(shape), "The modes")
    if len({shape[mode] for mode in chosen}) > 1:
        raise ValueError(f"Modes {chosen} must be of one size, but the shape is {shape}.")
    return chosen


def contracted_modes(a: Any, b: Any, of_a: Any, of_b: Any) -> tuple[list[int], list[int]]:
    """The arguments of `ttt`."""
    if not hasattr(b, "ndims"):
        raise TypeError(f"ttt takes two tensors, but one is a {type(b).__name__}.")
    ours = as_modes([] if of_a is None else of_a, a.ndims, "selfdims")
    theirs = as_modes(ours if of_b is None else of_b, b.ndims, "otherdims")
    if [a.shape[mode] for mode in ours] != [b.shape[mode] for mode in theirs]:
        raise ValueError(
            f"Modes {ours} of shape {a.shape} do not match modes {theirs} of {b.shape}."
        )
    return ours, theirs


def scaling_factor(shape: Shape, factor: Any, dims: Any) -> tuple[list[int], Array]:
    """The arguments of `scale`. As in the Toolbox, the modes count in rising order."""
    modes, values = sorted(as_modes(dims, len(shape))), as_dense(factor, "factor")
    sizes = tuple(shape[mode] for mode in modes)
    if values.squeeze().shape != tuple(size for size in sizes if size != 1):
        raise ValueError(f"factor has shape {values.shape}, but modes {modes} have sizes {sizes}.")
    return modes, values.reshape(sizes)


def apply_entrywise(
    function: Callable[..., Any], operands: list[Any], is_binary: bool | None = None
) -> Array:
    """The rule of `tenfun`, for arrays of one shape and numbers. As in MATLAB, true counts as 1."""
    if function not in _BITWISE:
        operands = [x * 1.0 if getattr(x, "dtype", None) == np.bool_ else x for x in operands]
    like, reduction = max(operands, key=np.ndim), REDUCTIONS.get(function)
    if is_binary is None:
        is_binary = len(operands) == 2 and not reduction and takes_two(function)
    if is_binary:
        result = np.asarray(function(*(np.copy(x, "K") if np.ndim(x) else x for x in operands)))
    else:
        rows = np.array([np.broadcast_to(x, like.shape).ravel("F") for x in operands])
        result = np.asarray(reduction(rows, axis=0) if reduction else function(rows))
        result = result.reshape(like.shape, order="F") if result.size == like.size else result
    if np.shape(result) != like.shape:
        raise ValueError(f"The function must give one value for each of {like.size} entries.")
    return result if result.dtype == np.bool_ else as_array(result, "what the function returns")


def takes_two(function: Callable[..., Any]) -> bool:
    if isinstance(function, np.ufunc):
        return function.nin == 2
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # Some built-in functions do not tell.
        return False
    return sum(p.default is p.empty and p.kind < p.VAR_POSITIONAL for p in parameters) == 2


def options[F: Callable[..., Any]](*known: str, **aliases: str) -> Callable[[F], F]:
    """Take keywords in any letter case, and under `aliases`. `known` are those of ``**rest``.

    As in MATLAB, they may come in a last argument that is a dict, and 1e3 is a count.
    """

    def decorate(function: F) -> F:
        # As text, since the classes that annotations name are still being defined.
        signature = inspect.signature(function, annotation_format=Format.STRING)
        parameters = signature.parameters.values()
        listed = [p.name for p in parameters if p.kind < p.VAR_KEYWORD] + list(known)
        names = {name.lower(): name for name in listed} | {k.lower(): v for k, v in aliases.items()}
        counts = {p.name for p in parameters if p.annotation in ("int", "int | None")} | set(known)

        def as_given(name: str, value: Any) -> Any:
            return _whole(value) if name in counts else value

        @functools.wraps(function)
        def call(*arguments: Any, **given: Any) -> Any:
            chosen, pairs = {}, list(given.items())
            if arguments and isinstance(arguments[-1], dict):
                arguments, pairs = arguments[:-1], [*arguments[-1].items(), *pairs]
            for spelling, value in pairs:
                if (name := names.get(spelling.lower())) is None:
                    raise TypeError(
                        f"{function.__name__} has no option {spelling!r}. "
                        f"It takes {', '.join(listed)}."
                    )
                if name in chosen:
                    raise TypeError(f"{function.__name__} was given the option {name!r} twice.")
                chosen[name] = as_given(name, value)
            return function(
                *map(as_given, chain(listed, repeat("")), arguments, strict=False), **chosen
            )

        return cast(F, call)

    return decorate


def with_defaults(
    given: Mapping[str, Any], defaults: Mapping[str, Any], user: str
) -> dict[str, Any]:
    """Refuses an option that would have no effect on this variant of an algorithm."""
    for name in given:
        if name not in defaults:
            raise TypeError(f"The option {name!r} does not apply to {user}.")
    return {**defaults, **given}
