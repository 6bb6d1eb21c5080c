"""The three ways to trade the trace norm N against the misfit on the known entries.

A dual point is a tensor G that is zero wherever x is unknown. Each form turns ⟨G, x⟩, ‖G‖² and a
bound on G's dual norm into a lower bound on its optimum, using the best multiple of G.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tensorkit._types import Array
from tensorkit.data import Data

# The first thresholds, as a part of the whole tensor's norm. The step adapts from there.
_FIRST_THRESHOLD = 0.1


class DualPoint(NamedTuple):
    alignment: float
    squared_norm: float
    dual_norm: float


@dataclass(frozen=True)
class Penalty:
    """Minimise ½‖P(X − Y)‖² + penalty · N(Y)."""

    penalty: float
    exact = False
    radius = np.inf

    def first_step(self, norm: float, weight: float) -> float:
        return min(self.penalty * weight / norm, 1.0) / _FIRST_THRESHOLD

    def threshold(self, step: float, spectra: Sequence[Array], weights: Sequence[float]) -> float:
        return self.penalty / step

    def objective(self, squared_misfit: float, trace_norm: float) -> float:
        return squared_misfit / 2 + self.penalty * trace_norm

    def lower_bound(self, g: DualPoint) -> float:
        t = min(max(g.alignment, 0) / g.squared_norm, self.penalty / g.dual_norm)
        return t * g.alignment - t * t * g.squared_norm / 2


@dataclass(frozen=True)
class Radius:
    """Minimise ½‖P(X − Y)‖² subject to N(Y) ≤ radius."""

    radius: float
    exact = False

    def first_step(self, norm: float, weight: float) -> float:
        return 0.1

    def threshold(self, step: float, spectra: Sequence[Array], weights: Sequence[float]) -> float:
        """The t at which Σ w · max(s − t·w, 0), over all singular values s, equals the radius."""
        values = np.concatenate(spectra)
        w = np.repeat(weights, [len(spectrum) for spectrum in spectra])
        falling = np.argsort(-values / w)
        values, w = values[falling], w[falling]
        return max(float(np.max((np.cumsum(w * values) - self.radius) / np.cumsum(w * w))), 0.0)

    def objective(self, squared_misfit: float, trace_norm: float) -> float:
        return squared_misfit / 2

    def lower_bound(self, g: DualPoint) -> float:
        return max(g.alignment - self.radius * g.dual_norm, 0) ** 2 / g.squared_norm / 2


@dataclass(frozen=True)
class Interpolation:
    """Minimise N(Y) subject to P(Y) = P(X)."""

    price: float
    """What N is multiplied by when the objective is reported."""
    exact = True
    radius = np.inf

    def first_step(self, norm: float, weight: float) -> float:
        return weight / norm / _FIRST_THRESHOLD

    def threshold(self, step: float, spectra: Sequence[Array], weights: Sequence[float]) -> float:
        return 1 / step

    def objective(self, squared_misfit: float, trace_norm: float) -> float:
        return trace_norm

    def lower_bound(self, g: DualPoint) -> float:
        return g.alignment / g.dual_norm


Form = Penalty | Radius | Interpolation


def gap_report(
    data: Data, form: Form, objective: float, lower_bound: float, tol: float
) -> dict[str, float]:
    """The two bounds in the user's units, and their gap as a part of the objective."""
    units = data.scale * (form.price if isinstance(form, Interpolation) else data.scale)
    # A radius that lets the misfit reach zero leaves no objective for the gap to be a part of.
    floor = tol * data.squared_norm / 2 if isinstance(form, Radius) else 0.0
    gap = max(objective - lower_bound, 0) / max(objective, floor) if objective else 0.0
    return {"duality_gap": gap, "objective": objective * units, "lower_bound": lower_bound * units}
