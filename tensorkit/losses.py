"""Losses for `cp`: what it costs to give the model value m to an entry x.

Each is the negative log-likelihood of a distribution, less terms without m (Hong, Kolda and
Duersch, 2020). For a loss of your own, subclass `Loss`.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tensorkit._checks import as_nonnegative, as_positive
from tensorkit._types import Array

_SHORTCUTS = {
    "is_linear_at_zero": False,
    "is_squared_error": False,
    "has_multiplicative_updates": False,
    "degree": None,
}


class Loss(ABC):
    """Its methods work entry by entry, on arrays of the same shape.

    Examples
    --------
    >>> import numpy as np, tensorkit as tk
    >>> class LogCosh(tk.losses.Loss):
    ...     def value(self, x, m):
    ...         return np.logaddexp(m - x, x - m)
    ...     def gradient(self, x, m):
    ...         return np.tanh(m - x)
    >>> tk.cp([[1, 2], [2, np.nan]], 1, LogCosh()).predict([[1, 1]]).round(2)
    array([4.])
    """

    needs_positive_model: ClassVar[bool] = False
    """If so, every factor is kept nonnegative."""
    domain: ClassVar[str] = "any number"
    largest_sound_value: ClassVar[float] = np.inf
    """A model whose typical entry is larger has diverged."""
    is_mean: ClassVar[bool] = True
    """Whether m is the expected entry itself, and not its odds or logarithm."""
    is_distance: ClassVar[bool] = False
    """Whether a perfect fit costs 0, and the loss grows like a square near it."""
    is_linear_at_zero: ClassVar[bool] = False
    """Whether a zero costs m itself, so that the zeros of sparse data need no visit."""
    is_squared_error: ClassVar[bool] = False
    """If so, normal equations give the best factor."""
    has_multiplicative_updates: ClassVar[bool] = False
    """Whether those of Chi and Kolda (2012) lower it."""
    resists_outliers: ClassVar[bool] = False
    """If so, `cp` takes a start that outliers do not sway."""

    def __init_subclass__(cls) -> None:
        # These shortcuts hold for one formula, so a subclass with another must claim them anew.
        if "value" in vars(cls):
            for name in _SHORTCUTS.keys() - vars(cls).keys():
                setattr(cls, name, _SHORTCUTS[name])

    @property
    def degree(self) -> float | None:
        """The d for which value(u x, u m) = uᵈ (value(x, m) + c log u), if there is one.

        Scaling the data then only scales the best model.
        """
        return None

    @property
    def needs_threshold(self) -> bool:
        """Whether it stands for Huber's loss at a threshold that the fit has yet to choose."""
        return False

    def log_coefficient(self, total: float, count: int) -> float:
        """The c of `degree`, summed over `count` entries that add up to `total`."""
        return 0.0

    @abstractmethod
    def value(self, x: Array, m: Array) -> Array: ...

    @abstractmethod
    def gradient(self, x: Array, m: Array) -> Array:
        """The derivative of `value` by m."""

    def curvature(self, x: Array, m: Array) -> Array:
        """The second derivative, or any nonnegative stand-in. It sets the speed, not the result."""
        step = 1e-4 * (
            np.abs(m) if self.needs_positive_model else np.abs(m) + np.abs(x).mean() + 1e-30
        )
        return np.abs(self.gradient(x, m + step) - self.gradient(x, m)) / step

    def accepts(self, x: Array) -> Array:
        """Which entries lie in the `domain`."""
        return np.ones(x.shape, bool)

    def mean(self, m: Array) -> Array:
        """The expected entry, given the model's value."""
        return m

    def typical_value(self, mean: float) -> float:
        """About how large m is, for entries of this mean size. Starts are scaled to it."""
        return mean

    def as_option(self) -> Loss | str:
        """What a result keeps of it. A file cannot hold a user's own class."""
        return self if type(self) in BY_NAME.values() else type(self).__name__


class _OfNonnegative(Loss):
    needs_positive_model = True
    domain = "numbers that are not negative"

    def accepts(self, x: Array) -> Array:
        return x >= 0


class _OfPositive(Loss):
    needs_positive_model = True
    domain = "positive numbers"

    def accepts(self, x: Array) -> Array:
        return x > 0


class _OfBinary(Loss):
    domain = "0 and 1"
    is_mean = False

    def accepts(self, x: Array) -> Array:
        return (x == 0) | (x == 1)


@dataclass(frozen=True)
class Gaussian(Loss):
    """(x − m)²."""

    is_distance = is_squared_error = True
    degree = 2

    def value(self, x: Array, m: Array) -> Array:
        return (m - x) ** 2

    def gradient(self, x: Array, m: Array) -> Array:
        return 2 * (m - x)

    def curvature(self, x: Array, m: Array) -> Array:
        return np.full(m.shape, 2.0)


@dataclass(frozen=True)
class Huber(Loss):
    """(x − m)² up to a miss of `threshold`, and linear beyond it, so that outliers count less.

    Left out, the threshold is 1.345 times a robust standard deviation of the residuals. The fit
    reports it as ``info["threshold"]``.
    """

    threshold: float | None = None
    is_distance = resists_outliers = True

    def __post_init__(self) -> None:
        if self.threshold is not None:
            as_positive(self.threshold, "threshold")

    @property
    def needs_threshold(self) -> bool:
        return self.threshold is None

    def value(self, x: Array, m: Array) -> Array:
        clipped = np.clip(m - x, -self._limit, self._limit)
        return clipped * (2 * (m - x) - clipped)

    def gradient(self, x: Array, m: Array) -> Array:
        return 2 * np.clip(m - x, -self._limit, self._limit)

    def curvature(self, x: Array, m: Array) -> Array:
        return 2 * self._limit / np.maximum(np.abs(m - x), self._limit)

    @property
    def _limit(self) -> float:
        if self.threshold is None:
            raise ValueError(
                "Huber() has no threshold until cp or cp_opt chooses one. Pass one, such as "
                "Huber(result.info['threshold'])."
            )
        return self.threshold


@dataclass(frozen=True)
class Poisson(_OfNonnegative):
    """m − x log m, for counts with mean m."""

    is_linear_at_zero = has_multiplicative_updates = True
    degree = 1

    def value(self, x: Array, m: Array) -> Array:
        return m - x * np.log(m)

    def gradient(self, x: Array, m: Array) -> Array:
        return 1 - x / m

    def curvature(self, x: Array, m: Array) -> Array:
        return x / m / m

    def log_coefficient(self, total: float, count: int) -> float:
        return -total


@dataclass(frozen=True)
class PoissonLog(Loss):
    """eᵐ − x m, for counts whose mean has the logarithm m."""

    domain = _OfNonnegative.domain
    largest_sound_value = 100.0
    is_mean = False

    def value(self, x: Array, m: Array) -> Array:
        return self.mean(m) - x * m

    def gradient(self, x: Array, m: Array) -> Array:
        return self.mean(m) - x

    def curvature(self, x: Array, m: Array) -> Array:
        return self.mean(m)

    def accepts(self, x: Array) -> Array:
        return x >= 0

    def mean(self, m: Array) -> Array:
        return np.exp(np.minimum(m, 300))

    def typical_value(self, mean: float) -> float:
        return math.log1p(mean)


@dataclass(frozen=True)
class NegativeBinomial(_OfNonnegative):
    """(failures + x) log(1 + m) − x log m, for overdispersed counts. m is the odds."""

    failures: float = 1.0
    is_mean = False

    def __post_init__(self) -> None:
        as_positive(self.failures, "failures")

    def value(self, x: Array, m: Array) -> Array:
        return (self.failures + x) * np.log1p(m) - x * np.log(m)

    def gradient(self, x: Array, m: Array) -> Array:
        return (self.failures + x) / (1 + m) - x / m

    def curvature(self, x: Array, m: Array) -> Array:
        return x / m / m / (1 + m)

    def mean(self, m: Array) -> Array:
        return self.failures * m

    def typical_value(self, mean: float) -> float:
        return mean / self.failures


@dataclass(frozen=True)
class BernoulliOdds(_OfBinary):
    """log(1 + m) − x log m, where m is the odds of a 1."""

    needs_positive_model = True
    largest_sound_value = 1e4

    def value(self, x: Array, m: Array) -> Array:
        return np.log1p(m) - x * np.log(m)

    def gradient(self, x: Array, m: Array) -> Array:
        return 1 / (1 + m) - x / m

    def curvature(self, x: Array, m: Array) -> Array:
        return x / m / m / (1 + m)

    def mean(self, m: Array) -> Array:
        return m / (1 + m)


@dataclass(frozen=True)
class BernoulliLogit(_OfBinary):
    """log(1 + eᵐ) − x m, where m is the logarithm of the odds of a 1."""

    largest_sound_value = 100.0

    def value(self, x: Array, m: Array) -> Array:
        return np.logaddexp(0, m) - x * m

    def gradient(self, x: Array, m: Array) -> Array:
        return self.mean(m) - x

    def curvature(self, x: Array, m: Array) -> Array:
        return (1 - np.tanh(m / 2) ** 2) / 4

    def mean(self, m: Array) -> Array:
        return (1 + np.tanh(m / 2)) / 2


@dataclass(frozen=True)
class Gamma(_OfPositive):
    """x / m + log m, for noise in proportion to the mean m."""

    degree = 0

    def value(self, x: Array, m: Array) -> Array:
        return x / m + np.log(m)

    def gradient(self, x: Array, m: Array) -> Array:
        return (1 - x / m) / m

    def curvature(self, x: Array, m: Array) -> Array:
        return 1 / m / m

    def log_coefficient(self, total: float, count: int) -> float:
        return count


@dataclass(frozen=True)
class Rayleigh(_OfPositive):
    """2 log m + π/4 (x / m)², for magnitudes with mean m."""

    degree = 0

    def value(self, x: Array, m: Array) -> Array:
        return 2 * np.log(m) + np.pi / 4 * (x / m) ** 2

    def gradient(self, x: Array, m: Array) -> Array:
        return (2 - np.pi / 2 * (x / m) ** 2) / m

    def curvature(self, x: Array, m: Array) -> Array:
        return 4 / m / m

    def log_coefficient(self, total: float, count: int) -> float:
        return 2 * count


@dataclass(frozen=True)
class Beta(_OfNonnegative):
    """The beta divergence, mᵝ / β − x mᵝ⁻¹ / (β − 1): between gamma's at 0 and Poisson's at 1."""

    beta: float = 0.5

    def __post_init__(self) -> None:
        if as_nonnegative(self.beta, "beta") in (0, 1):
            raise ValueError(
                f"beta must be above 0 and not 1, but is {self.beta}. Use Gamma() for 0 and "
                "Poisson() for 1."
            )

    @property
    def degree(self) -> float:
        return self.beta

    def value(self, x: Array, m: Array) -> Array:
        return m ** (self.beta - 1) * (m / self.beta - x / (self.beta - 1))

    def gradient(self, x: Array, m: Array) -> Array:
        return m ** (self.beta - 2) * (m - x)

    def curvature(self, x: Array, m: Array) -> Array:
        return m ** (self.beta - 2) * (max(self.beta - 1, 0) + max(2 - self.beta, 0) * x / m)


BY_NAME: dict[str, type[Loss]] = {
    "gaussian": Gaussian,
    "huber": Huber,
    "poisson": Poisson,
    "poisson_log": PoissonLog,
    "negative_binomial": NegativeBinomial,
    "bernoulli_odds": BernoulliOdds,
    "bernoulli_logit": BernoulliLogit,
    "gamma": Gamma,
    "rayleigh": Rayleigh,
    "beta": Beta,
}
