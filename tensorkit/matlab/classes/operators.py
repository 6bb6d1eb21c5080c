"""Python's operators, as entry-wise functions."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorkit._arrays.entrywise import entrywise
from tensorkit._types import Array

_ARITHMETIC = np.add, np.subtract, np.multiply, np.divide, np.power, np.negative, np.exp


def _forward(ufunc: np.ufunc) -> Callable[[Any, Any], Any]:
    return lambda self, other: self._combine(ufunc, other, False)


def _reflected(ufunc: np.ufunc) -> Callable[[Any, Any], Any]:
    return lambda self, other: self._combine(ufunc, other, True)


class Entrywise(ABC):
    @abstractmethod
    def _combine(self, ufunc: np.ufunc, other: Any, is_reflected: bool) -> Any: ...

    __add__, __radd__ = _forward(np.add), _reflected(np.add)
    __sub__, __rsub__ = _forward(np.subtract), _reflected(np.subtract)
    __mul__, __rmul__ = _forward(np.multiply), _reflected(np.multiply)
    __truediv__, __rtruediv__ = _forward(np.divide), _reflected(np.divide)
    __pow__, __rpow__ = _forward(np.power), _reflected(np.power)
    __eq__, __ne__ = _forward(np.equal), _forward(np.not_equal)
    __lt__, __le__ = _forward(np.less), _forward(np.less_equal)
    __gt__, __ge__ = _forward(np.greater), _forward(np.greater_equal)
    logical_and = __and__ = __rand__ = _forward(np.logical_and)
    logical_or = __or__ = __ror__ = _forward(np.logical_or)
    logical_xor = __xor__ = __rxor__ = _forward(np.logical_xor)

    def __neg__(self) -> Any:
        return self._combine(np.multiply, -1, False)

    def logical_not(self) -> Any:
        return self._combine(np.equal, 0, False)

    __invert__ = logical_not


def calculate(ufunc: np.ufunc, *operands: Any) -> Array:
    """As MATLAB does: true + true is 2, 1 / 0 is quietly Inf, and (−1) ^ 0.5 is complex."""
    if ufunc in _ARITHMETIC:
        operands = tuple(x * 1.0 if getattr(x, "dtype", None) == np.bool_ else x for x in operands)
    if ufunc is np.power:
        base, exponent = operands
        if (
            np.isrealobj(exponent)
            and np.any(fractional := np.mod(exponent, 1) > 0)
            and np.any(fractional & (np.real(base) < 0))
        ):
            operands = base + 0j, exponent
    with np.errstate(all="ignore"):
        return entrywise(ufunc, *operands)
