"""One unfolding of a C-contiguous tensor, always worked on from its short side."""

import math
from typing import NamedTuple

import numpy as np

from tensorkit._arrays.arithmetic import arithmetic_for
from tensorkit._arrays.eigen import Spectrum
from tensorkit._arrays.layout import memory_order
from tensorkit._devices import dtype_of, namespace
from tensorkit._types import Array, Shape

# One step of subspace iteration stands in for a decomposition while the singular values that are
# kept exceed the rest by this factor, and are at most this part of all.
_CLEAR_GAP, _FEW = 2.0, 0.25


class Triplets(NamedTuple):
    """Leading singular triplets. The long side's vectors are coordinates @ mixing."""

    values: Array
    basis: Array
    mixing: Array
    coordinates: Array | None
    """None stands for the coordinates in `basis`, which can be worked out slab by slab."""


class Unfolding:
    """A mode, and the weight of its trace norm. Only mode 0 may outsize the rest together."""

    def __init__(self, shape: Shape, mode: int, weight: float) -> None:
        self.mode, self.weight = mode, weight
        self.is_tall = shape[mode] ** 2 > math.prod(shape)
        self._axes = (1, len(shape)) if self.is_tall else (mode, mode + 1)
        self.size = math.prod(shape[slice(*self._axes)])
        self.basis = np.empty((self.size, 0))
        """The short side's singular vectors that survived the last shrinking."""
        self._can_track = False

    def decompose(self, x: Array, exactly: bool) -> tuple[Array, Spectrum | Triplets]:
        """The singular values, falling: all of them, or those that the last basis leads to."""
        own = arithmetic_for(x)
        if exactly or not self._can_track:
            spectrum = Spectrum(own.mode_gram(own.fibres(x, *self._axes), 2), self.basis.shape[1])
            return np.sqrt(spectrum.values), spectrum
        coordinates = self.coordinates(x, self.basis.astype(dtype_of(x)))
        whitening = np.linalg.inv(np.linalg.cholesky(own.mode_gram(coordinates, 2))).T
        image = own.sum_of_products(own.fibres(x, *self._axes), coordinates) @ whitening
        basis, values, rotation = np.linalg.svd(image, full_matrices=False)
        return values, Triplets(values, basis, whitening @ rotation.T, coordinates)

    def shrink(
        self, x: Array, found: Spectrum | Triplets, threshold: float, gently: bool = False
    ) -> LowRank:
        """x with each singular value s lowered by `threshold`, or gently by threshold² / s."""
        if isinstance(found, Spectrum):
            found = self._above(found, threshold, x)
        values, basis, mixing, coordinates = found
        cut = threshold**2 / np.maximum(values, threshold) if gently else threshold
        kept = np.maximum(values - cut, 0)
        self._can_track = self._can_track and kept[-1] > 0
        self.basis = basis.astype(dtype_of(x))
        right = (basis * kept) @ mixing.T
        return LowRank(self, x, coordinates, right.astype(dtype_of(x)), float(kept.sum()))

    def _above(self, spectrum: Spectrum, threshold: float, x: Array) -> Triplets:
        values = np.sqrt(spectrum.values)
        rank = max(1, int(np.count_nonzero(values > threshold)))
        basis = spectrum.vectors(rank)
        self._can_track = rank <= _FEW * self.size and (
            values[rank - 1] > _CLEAR_GAP * max(threshold, 1e-4 * values[0])
        )
        # No slab holds a whole fibre of mode 0, so those coordinates cannot wait.
        coordinates = self.coordinates(x, basis.astype(dtype_of(x))) if self.spans_slabs else None
        values = values[:rank]
        return Triplets(values, basis, np.diag(1 / np.where(values > 0, values, 1)), coordinates)

    @property
    def spans_slabs(self) -> bool:
        return self._axes[0] == 0

    def coordinates(self, x: Array, basis: Array) -> Array:
        """The short side's fibres, in terms of the columns of `basis`."""
        own = arithmetic_for(x)
        return own.matmul(own.fibres(x, *self._axes), basis)

    def expand(self, coordinates: Array, basis: Array, out: Array) -> None:
        """Undo `coordinates`, into a C-contiguous tensor."""
        own = arithmetic_for(out)
        stack = own.fibres(out, *self._axes)
        shape = (*stack.shape[:2], coordinates.shape[-1])
        own.expand_into(namespace(out).reshape(coordinates, shape), basis, stack)


class LowRank(NamedTuple):
    """A shrunk unfolding, kept in factored form."""

    unfolding: Unfolding
    source: Array
    coordinates: Array | None
    right: Array
    trace_norm: float

    def write_slab(self, rows: slice, out: Array) -> None:
        """Write a range of mode 0 to `out`. That range of `source` must still be unchanged."""
        unfolding, coordinates, right = self.unfolding, self.coordinates, self.right
        if coordinates is None:
            coordinates = unfolding.coordinates(self.source[rows, ...], unfolding.basis)
        elif unfolding.spans_slabs:
            right = right[rows]
        else:
            shape = self.source.shape[0], -1, coordinates.shape[-1]
            coordinates = namespace(out).reshape(coordinates, shape)[rows, ...]
        unfolding.expand(coordinates, right, out)


def singular_values(x: Array, mode: int) -> Array:
    """Those of an unfolding of a compact array, falling."""
    xp = namespace(x)
    if x.shape[mode] ** 2 > math.prod(x.shape):
        x, mode = xp.reshape(xp.moveaxis(x, mode, 0), (x.shape[mode], -1)), 1
    return np.sqrt(Spectrum(arithmetic_for(x).mode_gram(x, mode)).values)


def working_order(x: Array) -> Shape:
    """The order of the modes in memory, but with one that outsizes the rest together first."""
    order = memory_order(x) if isinstance(x, np.ndarray) else range(x.ndim)
    return tuple(sorted(order, key=lambda mode: x.shape[mode] ** 2 <= math.prod(x.shape)))
