"""Centring across modes and scaling within them (Bro and Smilde, 2003)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from tensorkit._arrays.norms import divide, unit_scale
from tensorkit._checks import as_choice
from tensorkit._types import Array
from tensorkit.tensors.convert import as_dense, labelled_like, labels_of
from tensorkit.tensors.labels import mode_number

Modes = int | str | Sequence[int | str]


@dataclass(frozen=True, eq=False)
class Scaling:
    """What `standardize` did. Its arrays broadcast against the data.

    Attributes
    ----------
    spreads : list of arrays
        What the data was divided by.
    means : list of arrays
        What was then taken off.
    """

    spreads: list[Array]
    means: list[Array]

    def apply(self, x: Any) -> Any:
        """Do the same to other data, such as new samples."""
        values = self._checked(x)
        for spread in self.spreads:
            values /= spread
        for mean in self.means:
            values -= mean
        return labelled_like(x, values)

    def undo(self, x: Any) -> Any:
        """Return data, or a model's entries, to the first units."""
        values = self._checked(x)
        for mean in self.means:
            values += mean
        for spread in self.spreads:
            values *= spread
        return labelled_like(x, values)

    def _checked(self, x: Any) -> Array:
        values = np.array(as_dense(x, "x"))
        for array in (*self.spreads, *self.means):
            sizes = zip(array.shape, values.shape, strict=False)
            if array.ndim != values.ndim or any(own not in (1, size) for own, size in sizes):
                raise ValueError(
                    f"x has shape {values.shape}, which does not suit a scaling that holds an "
                    f"array of shape {array.shape}."
                )
        return values


def standardize(
    x: Any, center: Modes = (), scale: Modes = (), *, by: Literal["rms", "std"] = "rms"
) -> tuple[Any, Scaling]:
    """Centre and scale a tensor in the ways that keep its CP or Tucker structure.

    Parameters
    ----------
    x : array, DataArray, SparseTensor or ObservedTensor
        Unknown entries are skipped, and stay unknown.
    center : modes
        Every fibre along these modes gets mean 0. It is usually the samples' mode.
    scale : modes
        Every slice of these modes is divided by its spread. It is usually the variables' mode.
        With several, the last goes first, and only the first ends up exact.
    by : "rms" or "std"
        A slice's spread: its root mean square after centring, or its standard deviation before.

    Returns
    -------
    The new data, and the `Scaling` that repeats or undoes it.

    Examples
    --------
    >>> import tensorkit as tk
    >>> y, scaling = tk.standardize([[1, 10], [3, 50]], center=0, scale=1)
    >>> y.tolist(), scaling.undo(y).tolist()
    ([[-1.0, -1.0], [1.0, 1.0]], [[1.0, 10.0], [3.0, 50.0]])
    """
    values, labels = as_dense(x, "x"), labels_of(x)
    if np.isinf(values).any():
        raise ValueError("x has an infinite entry. If it is unknown, make it NaN.")

    def numbers(modes: Any) -> list[int]:
        listed = modes if np.iterable(modes) and not isinstance(modes, str) else [modes]
        return sorted({mode_number(m, values.shape, labels) for m in listed}, reverse=True)

    across, within = numbers(center), numbers(scale)
    spreads = spreads_within(values, within, as_choice(by, "by", ("rms", "std")), across)
    values, means = centred(Scaling(spreads, []).apply(values), across)
    return labelled_like(x, values), Scaling(spreads, means)


def spreads_within(
    values: Array, modes: Sequence[int], by: str, across: Sequence[int]
) -> list[Array]:
    """Those of each mode's slices, once the modes before it have been scaled."""
    spreads = []
    for mode in modes:
        others = tuple(other for other in range(values.ndim) if other != mode)
        deviations = values - _mean(values, others) if by == "std" else centred(values, across)[0]
        spreads.append(_root_mean_squares(deviations, values, others, int(by == "std")))
        values = values / spreads[-1]
    return spreads


def centred(values: Array, modes: Sequence[int]) -> tuple[Array, list[Array]]:
    means = []
    for mode in modes:
        means.append(_mean(values, (mode,)))
        values = values - means[-1]
    return values, means


def _root_mean_squares(deviations: Array, values: Array, axes: tuple[int, ...], lost: int) -> Array:
    """Over `lost` fewer entries. A slice that is only rounding gets 1."""
    unit = unit_scale(deviations)
    spreads = unit * np.sqrt(_mean(np.abs(divide(deviations, unit)) ** 2, axes, lost))
    rounding = 8 * np.finfo(values.dtype).eps * _mean(np.abs(values), axes)
    return np.where(spreads > rounding, spreads, 1)


def _mean(values: Array, axes: tuple[int, ...], lost: int = 0) -> Array:
    known = ~np.isnan(values)
    sums = values.sum(axes, np.promote_types(values.dtype, float), keepdims=True, where=known)
    return (sums / np.maximum(known.sum(axes, keepdims=True) - lost, 1)).astype(values.dtype)
