"""What `ktensor` and `ttensor` share: a matrix for each mode."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

import tensorkit.matlab as ttb
from tensorkit._checks import as_array
from tensorkit._types import Array, Shape
from tensorkit.matlab.classes.base import Multiway, shown
from tensorkit.matlab.classes.dense import holding
from tensorkit.models import Model
from tensorkit.ops.products import other_factors


class Factored(Multiway):
    factor_matrices: list[Array]

    @property
    def shape(self) -> Shape:  # type: ignore[override]
        return tuple(map(len, self.factor_matrices))

    @property
    def U(self) -> list[Array]:
        return self.factor_matrices

    @U.setter
    def U(self, matrices: Any) -> None:
        self.factor_matrices = as_factors(matrices, copy=True)

    u = U

    @abstractmethod
    def _model(self) -> Model:
        """It has two modes or more, so at order 1 it gets a second, of size 1."""

    @abstractmethod
    def _with_factors(self, factors: list[Array]) -> Self:
        """With a copy of the weights or the core."""

    def __tensorkit__(self) -> Any:
        return self._model() if self.ndims > 1 else self.double()

    def to_tensor(self) -> ttb.tensor:
        if not self.factor_matrices:
            return ttb.tensor()
        return holding(self._model().to_dense().reshape(self.shape))

    def _mttkrp(self, factors: Sequence[Any], mode: int) -> Array:
        others = other_factors(factors, self.shape, mode)
        return self._model().mttkrp([*others[:mode], others[0], *others[mode:]], mode)

    def _at(self, subs: Array) -> Array:
        return self._model().predict(subs if self.ndims > 1 else np.pad(subs, ((0, 0), (0, 1))))

    def _ttm(self, rights: dict[int, Array]) -> Self:
        factors = enumerate(self.factor_matrices)
        return self._with_factors(
            [rights[m].T @ f if m in rights else f.copy() for m, f in factors]
        )

    def __neg__(self) -> Any:
        return self * -1  # type: ignore[operator]

    def _factors_text(self) -> str:
        return "".join(shown(f"U[{mode}]", f) for mode, f in enumerate(self.factor_matrices))


def as_factors(matrices: Any, copy: bool) -> list[Array]:
    if not isinstance(matrices, list | tuple):
        raise TypeError(
            f"The factors must be a list of matrices, but are a {type(matrices).__name__}. "
            "Note the order in ktensor(U, weights) and ttensor(core, U)."
        )
    arrays = [
        as_array(m.toarray() if hasattr(m, "toarray") else m, "Each factor") for m in matrices
    ]
    if not all(1 <= array.ndim <= 2 for array in arrays):
        raise ValueError(
            f"Each factor must be a matrix, but their shapes are {[a.shape for a in arrays]}. "
            "Note the order in ktensor(U, weights)."
        )
    matrices = [array if array.ndim == 2 else array[:, None] for array in arrays]
    return [matrix.copy() for matrix in matrices] if copy else matrices
