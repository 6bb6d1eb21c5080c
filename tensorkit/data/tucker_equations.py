"""Least squares for a Tucker model whose factors are not orthonormal."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np

from tensorkit._arrays.products import contract_mode, contract_modes, double
from tensorkit._arrays.systems import Systems
from tensorkit._entries.equations import Sample
from tensorkit._types import Array


class OverWholeTensor:
    def __init__(self, project: Callable[[Sequence[Array], int], Array]) -> None:
        self._project = project

    def of_factor(self, factors: Sequence[Array], mode: int, core: Array) -> Iterable[Systems]:
        others = [other for other in range(core.ndim) if other != mode]
        turned = contract_modes(core, {other: _gram(factors[other]) for other in others})
        right = np.tensordot(self._project(factors, mode), core.conj(), (others, others))
        gram = np.tensordot(core.conj(), turned, (others, others))
        return [Systems(np.broadcast_to(gram, (len(right), *gram.shape)), right)]

    def of_core(self, factors: Sequence[Array]) -> tuple[Callable[[Array], Array], Array]:
        last = len(factors) - 1
        right = contract_mode(self._project(factors, last), factors[last].conj(), last)
        return partial(contract_modes, matrices=dict(enumerate(map(_gram, factors)))), right


class OverSample:
    def __init__(self, sample: Sample) -> None:
        self._sample = sample

    def of_factor(self, factors: Sequence[Array], mode: int, core: Array) -> Iterable[Systems]:
        return self._sample.equations(factors, mode, core)

    def of_core(self, factors: Sequence[Array]) -> tuple[Callable[[Array], Array], Array]:
        sample = self._sample
        right = sample.project(sample.listing, factors)
        return lambda core: sample.project(sample.fitted(factors, core), factors), right


def _gram(factor: Array) -> Array:
    return np.matmul(factor.T, factor.conj(), dtype=double(factor.dtype))
