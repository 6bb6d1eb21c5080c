"""`symtensor`: each distinct entry of a symmetric tensor, once."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import tensorkit.matlab as ttb
from tensorkit._arrays import symmetry
from tensorkit._checks import as_array, as_integer
from tensorkit._entries.lookup import RowLookup
from tensorkit._types import Array, Shape
from tensorkit.matlab import arguments
from tensorkit.matlab.classes import indexing, listed
from tensorkit.matlab.classes.base import Multiway, is_number, size_text
from tensorkit.matlab.classes.dense import holding, zeros
from tensorkit.matlab.classes.operators import Entrywise, calculate


class symtensor(Entrywise, Multiway):
    """From a cubical tensor, symmetrized; or from values or a function, an order and a size.

    `val` has a value for each subscript that does not fall, in dictionary order.
    """

    val: Array
    m: int
    n: int

    def __init__(self, source: Any, m: int | None = None, n: int | None = None) -> None:
        if m is None and n is None:
            whole = ttb.tensor(source, copy=False).symmetrize()
            self.m, self.n = whole.ndims, whole.shape[0]
            self.val = whole._at(self._subscripts())
            return
        self.m, self.n = as_integer(m, "m"), as_integer(n, "n")
        count = math.comb(self.n + self.m - 1, self.m)
        self.val = as_array(
            source((count, 1)) if callable(source) else source, "The values"
        ).flatten()
        if len(self.val) != count:
            raise ValueError(
                f"Order {m} and size {n} need {count} values, but got {len(self.val)}."
            )

    @property
    def shape(self) -> Shape:  # type: ignore[override]
        return (self.n,) * self.m

    def __repr__(self) -> str:
        entries = listed.entries_text(self._subscripts(), self.val[:, None], "distinct entries")
        return f"symtensor of size {size_text(self.shape)}{entries}"

    def __bool__(self) -> bool:
        return bool(self.val.all())

    def _subscripts(self) -> Array:
        return symmetry.distinct_subscripts(self.m, self.n)

    def indices(self) -> tuple[Array, Array, Array, int]:
        """The subscripts, each index's occurrences in them, their multiplicities and count."""
        subs = self._subscripts()
        occurrences = sum(column[:, None] == np.arange(self.n) for column in subs.T)
        return subs, np.asarray(occurrences), symmetry.multiplicities(subs), len(subs)

    def to_tensor(self) -> ttb.tensor:
        corner = zeros(self.shape, self.val.dtype)
        corner[tuple(self._subscripts().T)] = self.val
        return holding(corner[symmetry.sorted_grid(self.shape, range(self.m))])

    def issymmetric(self) -> bool:
        return True

    def _at(self, subs: Array) -> Array:
        return self.val[self._places(subs)]

    def _places(self, key: Any) -> Any:
        """Rows of subscripts in any order, one subscript, or positions in `val`."""
        if not isinstance(key, tuple) and np.ndim(key) < 2:
            return key
        subs = np.sort(indexing.cells(key, self.shape), axis=1)
        places = RowLookup(self._subscripts(), self.shape).find(subs)
        return places[0] if isinstance(key, tuple) else places

    def __getitem__(self, key: Any) -> Any:
        values = self.val[self._places(key)]
        return values.copy() if values.ndim else values.item()

    def __setitem__(self, key: Any, value: Any) -> None:
        values = np.squeeze(as_array(value, "value"))
        self.val = self.val.astype(indexing.holding_both(self.val, values), copy=False)
        self.val[self._places(key)] = values

    def _operand(self, other: Any) -> Any:
        if is_number(other):
            return other
        if not isinstance(other, symtensor):
            raise TypeError(
                f"A symtensor combines with numbers and its own kind, not a {type(other).__name__}."
            )
        self._require_same_shape(other, "An entry-wise operation")
        return other.val

    def _combine(self, ufunc: np.ufunc, other: Any, is_reflected: bool) -> Any:
        operands = self.val, self._operand(other)
        return self._of(
            val=calculate(ufunc, *operands[:: -1 if is_reflected else 1]), m=self.m, n=self.n
        )

    def tenfun(self, function_handle: Callable[..., Any], *inputs: Any) -> symtensor:
        val = arguments.apply_entrywise(function_handle, [self.val, *map(self._operand, inputs)])
        return self._of(val=val, m=self.m, n=self.n)
