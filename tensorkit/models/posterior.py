"""Factor models that know how sure they are."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from tensorkit._checks import as_indices, as_nonnegative
from tensorkit._entries.products import model_values
from tensorkit._entries.rows import packing
from tensorkit._types import Array
from tensorkit.models.factor import FactorModel, plain_values, with_item
from tensorkit.models.predictor import NewSlices


@dataclass(frozen=True, eq=False, repr=False)
class _PosteriorModel(FactorModel):
    noise_variance: float
    """Of (x − offset) / unit."""

    @property
    def noise_precision(self) -> float:
        """1 / variance of the noise, as given or learned."""
        return 1 / float(self.noise_variance) / self.unit / self.unit

    @abstractmethod
    def _mean_and_square(self, indices: Array) -> tuple[Array, Array]:
        """The posterior mean of some entries and of their squares, in the units of `rows`."""

    def interval(self, indices: ArrayLike, level: float = 0.9) -> tuple[Array, Array]:
        """Bounds on a new observation, from the normal with the predictive mean and variance."""
        if not 0 < as_nonnegative(level, "level") < 1:
            raise ValueError(f"level must lie between 0 and 1, such as 0.9, but is {level}.")
        mean, square = self._mean_and_square(as_indices(indices, self.shape))
        deviation = np.sqrt(np.maximum(square - mean**2, 0) + self.noise_variance)
        reach = -NormalDist().inv_cdf((1 - level) / 2) * deviation
        return self._in_data_units(mean - reach), self._in_data_units(mean + reach)


@dataclass(frozen=True, eq=False, repr=False)
class GaussianModel(_PosteriorModel):
    """A `FactorModel` whose rows are the means of independent Gaussians."""

    moments: list[Array]
    """For each mode, the packed upper triangle of each row's E[x xᵀ]."""
    averaged: bool
    """Whether each row was fitted to the other modes' distributions, or to their means alone."""

    def _mean_and_square(self, indices: Array) -> tuple[Array, Array]:
        multiplicity = packing(self._columns.width)[2]
        square = model_values(indices, self.moments, multiplicity, np.dtype(float))
        return plain_values(indices, self.rows), square

    def _refitted(self, mode: int, new: NewSlices) -> Self:
        fitter = self._fitter(new)
        equations = (
            fitter.sample.expected_equations(self.rows, self.moments, mode)
            if self.averaged
            else fitter.sample.equations(self.rows, mode)
        )
        rows, moments, _ = fitter.condition(equations, mode, self.priors[mode], self.noise_variance)
        return replace(
            self,
            rows=with_item(self.rows, mode, rows),
            moments=with_item(self.moments, mode, moments),
        )


@dataclass(frozen=True, eq=False, repr=False)
class SampledModel(_PosteriorModel):
    """The average of many `FactorModel` samples.

    Its `factors` and `biases` are the samples' averages. They describe the model; predictions come
    from the samples themselves.
    """

    samples: list[Array]
    """For each mode, an array of shape (n_samples, size, width)."""

    def _each(self) -> Iterator[list[Array]]:
        return map(list, zip(*self.samples, strict=True))

    def _cp_factors(self) -> list[Array]:
        share = len(self.samples[0]) ** (-1 / self.ndim)
        return [np.hstack(list(samples)) * share for samples in self.samples]

    def _mean_and_square(self, indices: Array) -> tuple[Array, Array]:
        sums, squares = np.zeros((2, len(indices)))
        indices = np.ascontiguousarray(indices, np.int32)
        for rows in self._each():
            values = plain_values(indices, rows)
            sums += values
            squares += np.square(values, out=values)
        return sums / len(self.samples[0]), squares / len(self.samples[0])

    def _entries(self, indices: Array) -> Array:
        return self._in_data_units(self._mean_and_square(indices)[0])

    def _fibre(self, mode: int, cell: Sequence[int]) -> Array:
        pairs = enumerate(zip(self.samples, cell, strict=True))
        design = np.asarray(
            math.prod(samples[:, i] for other, (samples, i) in pairs if other != mode)
        )
        return self._in_data_units((self.samples[mode] @ design[:, :, None]).mean(axis=(0, 2)))

    def _refitted(self, mode: int, new: NewSlices) -> Self:
        fitter, prior = self._fitter(new), self.priors[mode]
        samples = np.empty((len(self.samples[0]), new.shape[mode], self._columns.width))
        rng = np.random.default_rng(0)
        for rows, out in zip(self._each(), samples, strict=True):
            equations, draws = fitter.sample.equations(rows, mode), rng.standard_normal(out.shape)
            out[:] = fitter.condition(equations, mode, prior, self.noise_variance, draws).rows
        rows = with_item(self.rows, mode, samples.mean(axis=0))
        return replace(self, rows=rows, samples=with_item(self.samples, mode, samples))
