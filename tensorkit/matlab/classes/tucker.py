"""`ttensor`: a core, multiplied by a matrix in each mode."""

from typing import Any

import numpy as np

import tensorkit.matlab as ttb
from tensorkit._types import Array
from tensorkit.matlab import arguments
from tensorkit.matlab.classes import indexing
from tensorkit.matlab.classes.base import is_number, shown, size_text
from tensorkit.matlab.classes.factored import Factored, as_factors
from tensorkit.models import TuckerModel


class ttensor(Factored):
    """A Tucker tensor, from a dense or sparse core and factors, or from a `TuckerModel`."""

    core: ttb.tensor | ttb.sptensor

    def __init__(self, core: Any = None, factors: Any = None, copy: bool = True) -> None:
        if factors is None and isinstance(core, ttensor):
            core, factors = core.core, core.factor_matrices
        elif factors is None and isinstance(core, TuckerModel):
            core, factors = core
        if isinstance(core, ttb.tensor | ttb.sptensor):
            self.core = core.copy() if copy else core
        else:
            self.core = ttb.tensor(core, copy=copy)
        self.factor_matrices = as_factors([] if factors is None else factors, copy)
        if (widths := tuple(f.shape[1] for f in self.factor_matrices)) != self.core.shape:
            raise ValueError(
                f"The factors have {widths} columns, but the core has shape {self.core.shape}."
            )

    def __repr__(self) -> str:
        return (
            f"ttensor of size {size_text(self.shape)}"
            + shown("core", self.core)
            + self._factors_text()
        )

    def _model(self) -> TuckerModel:
        core = (
            self.core if isinstance(self.core, ttb.tensor) else self.core.full()
        ).__tensorkit__()
        if self.ndims == 1:
            return TuckerModel(core[:, None], [*self.factor_matrices, np.ones((1, 1), core.dtype)])
        return TuckerModel(core, self.factor_matrices)

    def _with_factors(self, factors: list[Array]) -> ttensor:
        return self._of(core=self.core.copy(), factor_matrices=factors)

    def norm(self) -> float:
        return self._model().norm()

    def __mul__(self, other: Any) -> ttensor:
        return (
            ttensor(self.core * other, self.factor_matrices) if is_number(other) else NotImplemented
        )

    __rmul__ = __mul__

    def permute(self, order: Any) -> ttensor:
        modes = arguments.as_permutation(order, self.ndims, "order")
        return self._of(
            core=self.core.permute(modes),
            factor_matrices=[self.factor_matrices[m].copy() for m in modes],
        )

    def _ttv(self, vectors: dict[int, Array]) -> Any:
        core = self.core._ttv(
            {m: vector @ self.factor_matrices[m] for m, vector in vectors.items()}
        )
        factors = [f.copy() for mode, f in enumerate(self.factor_matrices) if mode not in vectors]
        return self._of(core=core, factor_matrices=factors) if factors else core

    def reconstruct(self, samples: Any = None, modes: Any = None) -> ttb.tensor:
        """Part of the full tensor: for each mode named, some indices or a matrix to multiply by.

        None, or an empty list, keeps the whole mode.
        """
        if samples is None:
            if modes is not None:
                raise ValueError("reconstruct was given modes, but no samples.")
            return self.to_tensor()
        chosen = arguments.selected_modes(self.ndims, modes)
        is_one = not isinstance(samples, list | tuple) or (
            len(chosen) == 1 and (not samples or is_number(samples[0]))
        )
        if len(listed := [samples] if is_one else samples) != len(chosen):
            raise ValueError(f"There are {len(listed)} samples for the modes {chosen}.")
        factors = list(self.factor_matrices)
        for mode, given in zip(chosen, listed, strict=True):
            if given is None or not (sample := np.asarray(given)).size:
                continue
            if sample.ndim == 2 and sample.shape[1] == self.shape[mode]:
                factors[mode] = sample @ factors[mode]
            else:
                factors[mode] = factors[mode][
                    indexing.cells(sample.ravel(), (self.shape[mode],))[:, 0]
                ]
        return self._of(core=self.core, factor_matrices=factors).to_tensor()
