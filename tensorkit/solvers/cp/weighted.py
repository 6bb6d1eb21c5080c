"""A loss on some data: where it applies, and the cells that it is summed over."""

import math
from copy import copy

import numpy as np

from tensorkit._memory import require_memory
from tensorkit._types import Array
from tensorkit.data import Data
from tensorkit.data.cells import Cells, GridCells, ListedCells
from tensorkit.losses import Loss

# A model that has to be positive is taken to be at least this part of the mean entry.
_FLOOR = 1e-10
# The work arrays of one step.
_COPIES = 8
_WIDEST_SCALE, _EVEN = 1e70, 0.03


class WeightedLoss:
    """A loss summed over the known cells, in the data's own units."""

    def __init__(self, data: Data, loss: Loss, entry_weights: Array | None) -> None:
        """`entry_weights` lines up with ``data.entries()``."""
        self.data, self.loss, modes = data, loss, range(len(data.shape))
        n_cells = math.prod(data.shape)
        # The sum of m over all cells needs no cell.
        self.skips_zeros = data.is_sparse and loss.is_linear_at_zero and entry_weights is None
        self.cells: list[Cells]
        if self.skips_zeros:
            indices, values = data.nonzeros()
        elif 2 * data.n_unknown > n_cells:
            indices, values = data.entries()
        else:
            advice = "Only the Gaussian and Poisson losses can skip the zeros of sparse data."
            require_memory((_COPIES, *data.shape), np.dtype(float), "Fitting every cell", advice)
            indices, values = None, data.to_dense()
        values = np.multiply(values, data.scale, dtype=float, order="C")
        known = ~np.isnan(values)
        _require_domain(loss, data, values, indices)
        seen = values[known]
        shares = 1.0 if entry_weights is None else entry_weights / entry_weights.mean()
        self.mean = float(np.sum(np.abs(seen) * shares / (n_cells - data.n_unknown))) or 1.0
        if not 1 / _WIDEST_SCALE < self.mean < _WIDEST_SCALE:
            raise ValueError(
                f"x has entries of about {self.mean:.0e}, but weights and losses other than the "
                f"Gaussian take sizes from {1 / _WIDEST_SCALE:.0e} to {_WIDEST_SCALE:.0e}. "
                "Rescale x."
            )
        self.is_even = bool(np.min(shares) > _EVEN)
        """Whether a fit that ignores the weights is a guide to this one."""
        if indices is not None:
            self.cells = [ListedCells(indices, values, entry_weights, data.shape, m) for m in modes]
        else:
            weights = None if entry_weights is None and not data.n_unknown else known.astype(float)
            if weights is not None:
                weights[known] = 1 if entry_weights is None else entry_weights
                values[~known] = seen[0]
            self.cells = [GridCells(values, weights, mode) for mode in modes]
        self.floor = _FLOOR * self.mean * loss.needs_positive_model
        self._unit = math.nan
        if not loss.needs_threshold:
            self._unit = self._worth(seen, 1.0 if entry_weights is None else entry_weights)

    def under(self, loss: Loss, size: float) -> WeightedLoss:
        """The same cells under a loss with the same domain. `size` stands in for their mean."""
        other, cells = copy(self), self.cells[0]
        other.loss, other.mean = loss, size
        weights = 1.0 if cells.weights is None else cells.weights
        other._unit = other._worth(np.clip(cells.values, -size, size), weights)
        return other

    def score(self, objective: float) -> float:
        """The objective as `tol` sees it. Where a perfect fit costs 0, it is a relative error."""
        if self.loss.is_distance:
            return math.sqrt(max(objective, 0) / self._unit)
        return objective / self._unit

    def _worth(self, x: Array, weights: Array | float) -> float:
        """About what it would cost a model to be twice too large everywhere."""
        m = np.abs(x) + self.mean
        m *= self.loss.typical_value(float(m.max(initial=1))) / m.max(initial=1)
        with np.errstate(all="ignore"):
            worth = float(np.sum(np.abs(self.loss.gradient(x, 2 * m)) * m * weights))
        if not math.isfinite(worth):
            raise ValueError(f"The {type(self.loss).__name__} loss is not finite on x. Rescale x.")
        return worth or 1.0


def _require_domain(loss: Loss, data: Data, values: Array, indices: Array | None = None) -> None:
    """`values` are those at `indices` or, with none, all cells. NaN is unknown."""
    bad = ~(np.isnan(values) | loss.accepts(values))
    if bad.any():
        at = int(bad.argmax())
        cell = tuple(map(int, np.unravel_index(at, bad.shape) if indices is None else indices[at]))
        where = data.labels.of(cell) if data.labels else cell
        raise ValueError(
            f"The {type(loss).__name__} loss takes {loss.domain}, but x is {values.flat[at]:g} at "
            f"{where}. Choose another loss, or mark such entries as unknown."
        )


def require_loss_applies(loss: Loss, data: Data) -> None:
    if not data.is_sparse and not data.n_unknown:
        return _require_domain(loss, data, data.to_dense() * data.scale)
    indices, values = data.nonzeros()
    if len(values) < math.prod(data.shape) - data.n_unknown and not loss.accepts(np.zeros(1)).all():
        raise ValueError(f"The {type(loss).__name__} loss takes {loss.domain}, but x has zeros.")
    return _require_domain(loss, data, values * data.scale, indices)
