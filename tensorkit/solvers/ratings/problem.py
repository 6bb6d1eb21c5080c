"""Known entries in standard units, so that no default depends on the scale of the data."""

import math
from typing import Any

import numpy as np

from tensorkit._entries.biases import fit_biases, less_biases, mean
from tensorkit._entries.equations import Sample
from tensorkit._entries.listing import Listing, residuals
from tensorkit._entries.rows import Columns, Prior, RowFitter
from tensorkit._memory import require_memory
from tensorkit._types import Array
from tensorkit.data import Data
from tensorkit.data.sample_starts import BalancedSample
from tensorkit.fit import Controls
from tensorkit.fit.gauge import relative
from tensorkit.models.factor import FactorModel

# Before it has seen the data, a model expects its factors to explain this part of the variance.
_EXPECTED_SHARE = 0.25
_LOG_RANGE = 600.0
_FLOAT = np.dtype(float)


class RatingProblem:
    """The entries less their mean, if there are biases, and then scaled to mean square 1."""

    def __init__(self, data: Data, rank: int, biases: bool, with_moments: bool = False) -> None:
        self.data, self.order = data, len(data.shape)
        self.columns = Columns(rank, self.order if biases else 0)
        per_row = 3 * self.columns.width * (self.columns.width // 2 + 2 if with_moments else 2)
        require_memory((sum(data.shape), per_row), np.dtype(float), "The fit", "Use a lower rank.")
        known = data.listing()
        self.count, self.offset = known.count, mean(known) if biases else 0.0
        offset = self.offset
        self.unit = unit = (
            math.sqrt(known.mapped(less_biases, offset, []).squared_norm() / self.count) or 1.0
        )
        self.entries = known.mapped(
            lambda i, values: (i, np.subtract(values, offset, dtype=float) / unit), dtype=_FLOAT
        )
        self.factor_variance = (_EXPECTED_SHARE / rank) ** (1 / self.order)
        """Of each number in the factors, if they explain what is expected."""
        self._biases: list[Array] = []
        self._bias_ridges: list[float] = []
        if biases:
            _, self._biases, self._bias_ridges = fit_biases(self.entries)

    def ridge_priors(self, penalty: float) -> list[Prior]:
        """Biases are few and large, so they bear no more penalty than their own spread asks."""
        diagonals = np.zeros((self.order, self.columns.width))
        diagonals[:, : self.columns.rank] = penalty
        for mode, ridge in enumerate(self._bias_ridges):
            diagonals[mode, self.columns.rank + mode] = min(penalty, ridge)
        return [Prior(np.diag(row), np.zeros((2, len(row)))) for row in diagonals]

    def fitter(self, part: Listing | None = None) -> RowFitter:
        """For all entries, or for a part of them."""
        widths = [self.columns.width] * self.order
        return RowFitter(Sample(part or self.entries, widths), self.columns)

    def converted(self, number: float, power: float) -> float:
        """A number times a power of the standard unit, kept well inside the range of floats."""
        if not number:
            return 0.0
        logarithm = math.log(number) + power * (math.log(self.unit) + math.log(self.data.scale))
        return math.exp(min(max(logarithm, -_LOG_RANGE), _LOG_RANGE))

    def start(self, fitter: RowFitter, controls: Controls) -> list[Array]:
        rank, rows = self.columns.rank, []
        for mode, counts in enumerate(fitter.counts):
            rows.append(np.zeros((len(counts), self.columns.width)))
            rows[mode][:, self.columns.pinned(mode)] = 1
            rows[mode][:, :rank] = controls.rng.standard_normal((len(counts), rank))
            rows[mode][counts == 0, :rank] = 0
        for mode, biases in enumerate(self._biases):
            rows[mode][:, rank + mode] = biases * (fitter.counts[mode] > 0)
        if self.order > 2:
            # From order 3 on, zero is a local minimum that a random start falls into.
            rest = fitter.sample.listing.mapped(less_biases, 0.0, self._biases)
            found = BalancedSample(rest).cp_start(rank, controls.deadline(0.3))
            for matrix, factor in zip(rows[1:], found, strict=True):
                matrix[:, :rank] = factor * len(factor) ** 0.5
        for matrix in rows:
            matrix[:, :rank] *= self.factor_variance**0.5
        return rows

    def relative_error(self, squared_residual: float) -> float:
        return relative(self.data, squared_residual * self.unit**2)

    def model[ModelT: FactorModel](
        self, kind: type[ModelT], rows: list[Array], priors: list[Prior], *rest: Any
    ) -> ModelT:
        """`rest` are the fields that `kind` adds to those of `FactorModel`."""
        dtype = self.data.dtype.name
        return kind(rows, self.columns.rank, self.offset, self.unit, priors, dtype, *rest)


def squared_residual(entries: Listing, rows: list[Array]) -> float:
    return entries.mapped(residuals, rows, np.ones(rows[0].shape[1]), _FLOAT).squared_norm()
