"""`sumtensor`: a sum that is never added up."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

import tensorkit.matlab as ttb
from tensorkit._types import Array, Shape
from tensorkit.matlab.classes.base import Multiway, shown, size_text


class sumtensor(Multiway):
    """A sum of dense, sparse, Kruskal and Tucker tensors of one shape."""

    def __init__(self, tensors: Any = None, *more: Any, copy: bool = True) -> None:
        given = [
            *(tensors if isinstance(tensors, list | tuple) else [tensors] * (tensors is not None)),
            *more,
        ]
        parts = [part for x in given for part in (x.parts if isinstance(x, sumtensor) else [x])]
        for part in parts:
            if not isinstance(part, ttb.tensor | ttb.sptensor | ttb.ktensor | ttb.ttensor):
                raise TypeError(f"A sumtensor cannot hold a {type(part).__name__}.")
            parts[0]._require_same_shape(part, "A sum")
        self.parts: list[Any] = [part.copy() if copy else part for part in parts]

    @property
    def part(self) -> list[Any]:
        return self.parts

    @property
    def shape(self) -> Shape:  # type: ignore[override]
        return self.parts[0].shape if self.parts else ()

    def __repr__(self) -> str:
        parts = "".join(shown(f"part[{i}]", part) for i, part in enumerate(self.parts))
        return f"sumtensor of size {size_text(self.shape)} with {len(self.parts)} parts{parts}"

    def __add__(self, other: Any) -> sumtensor:
        return sumtensor([self, *(other if isinstance(other, list) else [other])])

    __radd__ = __add__

    def __neg__(self) -> sumtensor:
        return sumtensor([-part for part in self.parts], copy=False)

    def to_tensor(self) -> ttb.tensor:
        if not self.parts:
            return ttb.tensor()
        return sum(self.parts[1:], self.parts[0].to_tensor())

    def norm(self) -> float:
        """0, with a warning, as in the Toolbox."""
        warnings.warn("The norm of a sumtensor is not computed, and is given as 0.", stacklevel=2)
        return 0.0

    def innerprod(self, other: Multiway) -> Any:
        return sum(part.innerprod(other) for part in self.parts)

    def _mttkrp(self, factors: Sequence[Any], mode: int) -> Array:
        return np.sum([part._mttkrp(factors, mode) for part in self.parts], axis=0)

    def _at(self, subs: Array) -> Array:
        return np.sum([part._at(subs) for part in self.parts], axis=0)

    def _ttv(self, vectors: dict[int, Array]) -> Any:
        products = [part._ttv(vectors) for part in self.parts]
        return sum(products) if len(vectors) == self.ndims else sumtensor(products, copy=False)
