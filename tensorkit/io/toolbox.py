"""The fields of the Tensor Toolbox's objects, as MATLAB stores them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorkit._checks import as_array, as_indices
from tensorkit._types import Array, Shape
from tensorkit.io.mat import Object
from tensorkit.io.tns import Entries


class Fields:
    """Checked access, with errors that name the field. Whole numbers may be stored narrow."""

    def __init__(self, stored: Object) -> None:
        self._classname, self._fields = stored

    def __getitem__(self, name: str) -> Any:
        if name not in self._fields:
            raise ValueError(f"the {self._classname} has no field {name!r}.")
        return self._fields[name]

    def error(self, name: str, problem: str) -> ValueError:
        return ValueError(f"field {name!r} of the {self._classname} {problem}.")

    def array(self, name: str) -> Array:
        value = self[name]
        return as_array(value.toarray() if hasattr(value, "toarray") else value, f"field {name!r}")

    def integers(self, name: str, base: int = 0) -> Shape:
        numbers = self.array(name).ravel() - base
        if (
            numbers.dtype.kind == "c"
            or not ((numbers >= 0) & (numbers < 2**63) & (numbers == np.floor(numbers))).all()
        ):
            raise self.error(name, f"must hold whole numbers from {base} up")
        return tuple(map(int, numbers))

    def integer(self, name: str) -> int:
        if len(numbers := self.integers(name)) != 1:
            raise self.error(name, "must be one number")
        return numbers[0]

    def cell(self, name: str) -> list[Any]:
        if not isinstance(self[name], list):
            raise self.error(name, "must be a cell array")
        return self[name]

    def dense(self) -> Array:
        """MATLAB drops trailing sizes of 1 from the data, but not from the size."""
        shape, data = self.integers("size"), self.array("data")
        if data.size != math.prod(shape or [0]):
            raise self.error("data", f"has {data.size} entries, but the size is {shape}")
        return data.reshape(shape or 0, order="F")

    def entries(self, shape: Shape) -> Entries:
        subs, vals = self.array("subs"), self.array("vals").ravel()
        try:
            indices = as_indices(subs - 1 if subs.size else np.empty((0, len(shape))), shape)
        except TypeError, ValueError:
            raise self.error("subs", f"must hold rows of subscripts from 1 to {shape}") from None
        if len(indices) != len(vals):
            raise self.error("vals", f"has {len(vals)} values for {len(indices)} subscripts")
        return Entries(indices, vals, shape)

    def factors(self, widths: Sequence[int] | int) -> list[Array]:
        factors = [as_array(factor, "each matrix in field 'u'") for factor in self.cell("u")]
        wanted = [widths] * len(factors) if isinstance(widths, int) else list(widths)
        if [factor.shape[1:] for factor in factors] != [(width,) for width in wanted]:
            raise self.error("u", f"must hold matrices of {wanted} columns")
        return factors

    def components(self) -> tuple[Array, list[Array]]:
        weights = self.array("lambda").ravel()
        return weights, self.factors(len(weights))


def row(integers: Any, base: int = 0) -> Array:
    return np.array(integers, float).reshape(1, -1) + base


def dense_object(values: Array) -> Object:
    return Object("tensor", {"data": values, "size": row(values.shape)})


def entry_fields(indices: Array, values: Array) -> dict[str, Array]:
    if not len(values):
        return {"subs": np.empty((0, 0)), "vals": np.empty((0, 0))}
    return {"subs": indices + 1.0, "vals": values.reshape(-1, 1)}


def sparse_object(indices: Array, values: Array, shape: Shape) -> Object:
    return Object("sptensor", entry_fields(indices, values) | {"size": row(shape)})


def kruskal_object(weights: Array, factors: list[Array]) -> Object:
    return Object("ktensor", {"lambda": weights, "u": factors})


def tucker_object(core: Any, factors: list[Array]) -> Object:
    return Object("ttensor", {"core": core, "u": factors})
