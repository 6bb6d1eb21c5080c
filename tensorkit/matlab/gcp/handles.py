"""The losses that `gcp_opt` knows."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np

from tensorkit import losses
from tensorkit._types import Array


class Objectives(Enum):
    GAUSSIAN = 0
    BERNOULLI_ODDS = 1
    BERNOULLI_LOGIT = 2
    POISSON = 3
    POISSON_LOG = 4
    RAYLEIGH = 5
    GAMMA = 6
    HUBER = 7
    NEGATIVE_BINOMIAL = 8
    BETA = 9


@dataclass(frozen=True)
class Handles(losses.Loss):
    """A user's own two functions of the data and the model."""

    function: Callable[[Array, Array], Array]
    derivative: Callable[[Array, Array], Array]

    def value(self, x: Array, m: Array) -> Array:
        return self.function(x, m)

    def gradient(self, x: Array, m: Array) -> Array:
        return self.derivative(x, m)


_SYNONYMS = {"normal": "gaussian", "binary": "bernoulli_odds", "count": "poisson"}
_WITH_PARAMETER = "huber", "negative_binomial", "beta"


def as_loss(objective: Any, parameter: float | None = None) -> losses.Loss:
    """From an `Objectives`, a name such as "count" or "huber (0.25)", or a `tk.losses.Loss`."""
    if isinstance(objective, losses.Loss):
        if objective.needs_threshold:
            raise ValueError("The loss huber takes a parameter, as in Huber(0.5).")
        return objective
    text = objective.name if isinstance(objective, Enum) else str(objective)
    parts = re.fullmatch(r"\s*([\w-]+)\s*(?:\(\s*([-+.\de]+)\s*\))?\s*", text.lower())
    name = parts[1].replace("-", "_") if parts else ""
    if not parts or (name := _SYNONYMS.get(name, name)) not in losses.BY_NAME:
        raise ValueError(f"type must be one of {[*losses.BY_NAME, *_SYNONYMS]}, but is {text!r}.")
    parameter = float(parts[2]) if parts[2] else parameter
    if (parameter is not None) != (name in _WITH_PARAMETER):
        advice = f"a parameter, as in type='{name} (0.5)'" if parameter is None else "no parameter"
        raise ValueError(f"The loss {name} takes {advice}.")
    return losses.BY_NAME[name](*[parameter] * (parameter is not None))


def lower_bound(loss: losses.Loss) -> float:
    return 0.0 if loss.needs_positive_model else -np.inf
