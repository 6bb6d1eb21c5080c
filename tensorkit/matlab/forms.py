"""Every method as a function too, so that ``ttb.ttm(X, A, n)`` reads like MATLAB."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tensorkit._types import Shape
from tensorkit.matlab.classes.base import Value
from tensorkit.matlab.classes.kruskal import ktensor

_IN_PLACE = "normalize", "arrange", "fixsigns", "redistribute", "update"


def function_forms(classes: Sequence[type]) -> dict[str, Callable[..., Any]]:
    methods = {
        name: method
        for kind in classes[::-1]
        for name, method in inspect.getmembers(kind, inspect.isfunction)
        if not name.startswith("_")
    }
    forms = {name: _form(name, inspect.getdoc(method)) for name, method in methods.items()}
    forms |= {name: _form(name, None) for name in ("ndims", "nnz", "ncomponents")}
    return forms | {"tenfun": tenfun, "size": size, "tsize": tsize}


def _form(name: str, doc: str | None) -> Callable[..., Any]:
    def form(value: Any, /, *arguments: Any, **options: Any) -> Any:
        if not isinstance(value, Value) or not hasattr(value, name):
            raise TypeError(f"{name} does not take a {type(value).__name__} as its first argument.")
        member = getattr(
            value.copy() if name in _IN_PLACE and type(value) is ktensor else value, name
        )
        return member(*arguments, **options) if callable(member) or arguments or options else member

    form.__name__ = form.__qualname__ = name
    form.__doc__, form.__module__ = doc, "tensorkit.matlab"
    return form


def tenfun(first: Any, second: Any, *more: Any) -> Any:
    """``tenfun(f, X, Y, …)``, as in MATLAB."""
    function, value = (first, second) if callable(first) else (second, first)
    if isinstance(value, Value):
        return (value if hasattr(value, "tenfun") else value.full()).tenfun(function, *more)  # type: ignore[attr-defined]
    return tenfun(lambda y, x: function(x, y), *more, value)


def size(value: Value, mode: Any = None) -> Any:
    return _sizes(value.shape, mode)


def tsize(value: Any, mode: Any = None) -> Any:
    return _sizes(value.tshape, mode)


def _sizes(shape: Shape, modes: Any) -> Any:
    if modes is None:
        return shape
    return tuple(shape[mode] for mode in modes) if isinstance(modes, Iterable) else shape[modes]
