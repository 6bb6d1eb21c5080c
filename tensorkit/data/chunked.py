"""Dense data that stays where it is, and is worked on a block at a time."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from tensorkit._arrays import norms
from tensorkit._arrays.arithmetic import arithmetic_for
from tensorkit._arrays.subspace import Subspace
from tensorkit._memory import require_memory
from tensorkit._pieces.base import Sums, everywhere
from tensorkit._pieces.blocks import Blocks, as_slice, sliced, without
from tensorkit._pieces.passes import SharedPasses
from tensorkit._pieces.unfoldings import leading_subspace
from tensorkit._types import Array, Shape
from tensorkit.data.complete import CompleteData, Probes
from tensorkit.data.dense import DenseData
from tensorkit.data.hole_equations import PerFactor
from tensorkit.data.model_blocks import squared_residual, with_model
from tensorkit.models import Model


class ChunkedData(CompleteData):
    def __init__(self, blocks: Blocks, scale: float = 1.0) -> None:
        self.blocks, self.shape, self.dtype, self.scale = blocks, blocks.shape, blocks.dtype, scale
        self._own = blocks.arithmetic
        self._sketches: dict[Probes, list[Array]] = {}

    @cached_property
    def squared_norm(self) -> float:  # type: ignore[override]
        return self.blocks.pieces().total(everywhere(self._own.squared_norm))

    def mttkrps(self, rank: int) -> Callable[[Sequence[Array], int], Array]:
        return SharedPasses(self.blocks, is_cp=True)

    def _projector(self, ranks: Shape) -> Callable[[Sequence[Array], int], Array]:
        passes, conjugates = SharedPasses(self.blocks, is_cp=False), PerFactor(np.conj)
        return lambda factors, mode: passes(conjugates(factors, mode), mode)

    def sketches(self, probes: Probes) -> list[Array]:
        """All in one pass, which finds the norm too."""
        if probes not in self._sketches:
            factors = dict(enumerate(probes(self.shape, self.dtype)))
            sums = self.blocks.pieces().gather(
                lambda region: partial(sliced(_sketches, factors)(region), region)
            )
            self.squared_norm = sums.pop(None)
            self._sketches[probes] = [
                np.concatenate([sums[key] for key in sorted(sums) if key[0] == mode])
                for mode in factors
            ]
        return self._sketches[probes]

    def leading_subspace(self, mode: int, rank: int | None, budget: float = 0.0) -> Subspace:
        return leading_subspace(self.blocks, mode, rank, budget, lambda: self.squared_norm)

    def project(self, mode: int, basis: Array) -> CompleteData:
        if math.prod(self.shape) // len(basis) * basis.shape[1] > self.blocks.few_cells:
            return ChunkedData(self.blocks.contracted(basis.conj(), mode), self.scale)
        core = self._assembled({mode: basis.conj()})
        return DenseData(core, norms.squared_norm(core), self.scale)

    def core(self, bases: Sequence[Array]) -> Array:
        return self._assembled({mode: basis.conj() for mode, basis in enumerate(bases)})

    def squared_residual(self, model: Model) -> float:
        """NaN counts for nothing, so this serves data with holes too."""
        return self.blocks.pieces().total(with_model(squared_residual, model.astype(self.dtype)))

    def to_dense(self) -> Array:
        return self.blocks.whole()

    def _assembled(self, matrices: dict[int, Array]) -> Array:
        """The product with some matrices, in this process's memory."""
        shape = [matrices[m].shape[1] if m in matrices else n for m, n in enumerate(self.shape)]
        require_memory(tuple(shape), self.dtype, "The core", "Use lower ranks.")
        job, out = sliced(self._own.contract_to_host, matrices), np.empty(shape, self.dtype)
        for region, part in (
            self.blocks.pieces().sums(job, partial(without, modes=matrices)).items()
        ):
            out[tuple(as_slice(rows) if rows else slice(None) for rows in region)] = part
        return out


def _sketches(region: Any, block: Any, matrices: dict[int, Array]) -> Sums:
    own = arithmetic_for(block)
    sums: Sums = {None: own.squared_norm(block)}
    # Two contractions serve all modes: that of the longest mode serves the rest.
    first, second = sorted(matrices, key=lambda mode: -block.shape[mode])[:2]
    with np.errstate(all="ignore"):  # The data has not been checked yet.
        for done, modes in (first, set(matrices) - {first}), (second, {first}):
            partial_product = own.contract_components(block, {done: matrices[done]})
            for mode in modes:
                rest = {m: matrix for m, matrix in matrices.items() if m not in (done, mode)}
                sums[mode, region[mode].start] = own.reduce_components(partial_product, rest)
    return sums
