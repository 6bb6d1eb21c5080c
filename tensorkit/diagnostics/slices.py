"""Which slices pull a fit towards themselves, and which it fails to describe."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorkit import _html
from tensorkit._arrays.eigen import leverage
from tensorkit._arrays.norms import divide, unit_scale
from tensorkit._checks import unwrapped
from tensorkit._types import Array
from tensorkit.fit import Decomposition
from tensorkit.losses import Gaussian
from tensorkit.models import Model
from tensorkit.tensors import EntryTensor, SparseTensor
from tensorkit.tensors.align import aligned_tensor
from tensorkit.tensors.convert import labels_of
from tensorkit.tensors.labels import mode_number

# Robust standard deviations above the median; the usual factor turns a median deviation into one.
_DEVIATIONS = 3.5 * 1.4826
# No residual is remarkable below this many times the median one.
_LEAST_EXCESS = 1.5
_MOST_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class SliceDiagnostics:
    """Two figures for each slice of a mode, and the limits above which they stand out.

    Attributes
    ----------
    name : str
        The mode's.
    labels : array
        Each slice's label, or its position.
    leverage : array
        From 0 to 1: how far the slice alone determines the model. They add up to the rank.
    residual : array
        The root mean square error over the slice's known entries; NaN if it has none.
    """

    name: str
    labels: Array
    leverage: Array
    residual: Array
    leverage_limit: float
    residual_limit: float

    @property
    def outliers(self) -> Array:
        """The positions of the slices above either limit, the farthest first."""
        excess = np.fmax(self.leverage / self.leverage_limit, self.residual / self.residual_limit)
        return np.argsort(-excess, kind="stable")[: np.count_nonzero(excess > 1)]

    def __repr__(self) -> str:
        rows = (f"  {a}: leverage {b}, residual {c}" for a, b, c in self._rows())
        return "\n".join([self._summary(), *rows])

    def _repr_html_(self) -> str:
        header, rows = (self.name, "leverage", "residual"), self._rows()
        return _html.paragraph(self._summary()) + (_html.table(rows, header) if rows else "")

    def _summary(self) -> str:
        return (
            f"{self.name}: {len(self.outliers)} of {len(self.labels)} slices are above a leverage "
            f"of {self.leverage_limit:.3g} or a residual of {self.residual_limit:.3g}"
        )

    def _rows(self) -> list[tuple[Any, str, str]]:
        return [
            (self.labels[i], f"{self.leverage[i]:.3g}", f"{self.residual[i]:.3g}")
            for i in self.outliers[:_MOST_SHOWN]
        ]


def slice_diagnostics(x: Any, result: Any, mode: int | str = 0) -> SliceDiagnostics:
    """The leverage and the residual of each slice along a mode, to find outliers.

    A large residual marks a slice that the model does not describe. A large leverage marks one
    that it has bent to describe, perhaps with a component of its own.

    Parameters
    ----------
    x : array, SparseTensor or ObservedTensor
        The data that was fitted.
    result : Decomposition, CPModel or TuckerModel

    Examples
    --------
    >>> import numpy as np, tensorkit as tk
    >>> rng = np.random.default_rng(0)
    >>> x = tk.outer(np.ones(20), [1, 2, 3], [4, 5, 6]) + 0.1 * rng.standard_normal((20, 3, 3))
    >>> x[7] += np.eye(3)
    >>> tk.slice_diagnostics(x, tk.cp(x, 1)).outliers
    array([7])
    """
    is_result = isinstance(result, Decomposition)
    model = unwrapped(result.model if is_result else result)
    if not hasattr(model, "factors"):
        raise TypeError(f"result must have factors, but a {type(model).__name__} has none.")
    labels = result.labels if is_result and result.labels else labels_of(x)
    mode = mode_number(mode, model.shape, labels)
    tensor = aligned_tensor(x, "x", model.shape, labels).tensor
    residual = _residuals(tensor, model, result.loss if is_result else Gaussian(), mode)
    leverages, size = leverage(model.factors[mode]), model.shape[mode]
    return SliceDiagnostics(
        labels.names[mode] if labels else f"mode {mode}",
        labels.values[mode] if labels else np.arange(size),
        leverages,
        residual,
        _leverage_limit(leverages),
        _residual_limit(residual, tensor),
    )


def _residuals(x: Array | EntryTensor, model: Any, loss: Any, mode: int) -> Array:
    size = x.shape[mode]
    if isinstance(x, SparseTensor) and not (isinstance(model, Model) and loss.is_mean):
        x = x.to_dense()
    unit = unit_scale(x.values if isinstance(x, EntryTensor) else x)

    def squared(values: Array) -> Array:
        return np.abs(divide(values, unit), dtype=float) ** 2

    if isinstance(x, np.ndarray):
        squares = np.moveaxis(squared(x - loss.mean(model.to_dense())), mode, 0).reshape(size, -1)
        sums, counts = np.nansum(squares, axis=1), np.sum(~np.isnan(squares), axis=1)
    else:
        rows, fitted = x.indices[:, mode], loss.mean(model.predict(x.indices))
        sums = np.bincount(rows, squared(x.values - fitted), size)
        counts = np.bincount(rows, minlength=size)
    if isinstance(x, SparseTensor):
        whole = squared(model.factors[mode] @ model.slice_root(mode)).sum(axis=1)
        sums = sums + np.maximum(whole - np.bincount(rows, squared(fitted), size), 0)
        counts = np.full(size, float(math.prod(x.shape) // size))
    return unit * np.sqrt(sums / np.where(counts, counts, np.nan))


def _leverage_limit(leverages: Array) -> float:
    """What the largest of so many normal scores passes one time in twenty."""
    from scipy.special import betaincinv

    size, rank = len(leverages), max(round(leverages.sum()), 1)
    if rank >= size:
        return 1 + 1e-6
    return float(betaincinv(rank / 2, (size - rank) / 2, 1 - 0.05 / size))


def _residual_limit(residual: Array, x: Array | EntryTensor) -> float:
    """To the power 2/3, a root mean square is about normal (Wilson and Hilferty, 1931)."""
    unit = unit_scale(x.values if isinstance(x, EntryTensor) else x)
    rounding = math.sqrt(np.finfo(x.dtype).eps) * unit
    # Empty slices, which sparse data is full of, say nothing of what is usual.
    roots = residual[residual > 0] ** (2 / 3) if np.any(residual > 0) else np.zeros(1)
    middle = np.median(roots)
    usual = (middle + _DEVIATIONS * np.median(np.abs(roots - middle))) ** 1.5
    return float(max(usual, _LEAST_EXCESS * middle**1.5, rounding))
