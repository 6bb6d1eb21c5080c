"""The one iteration loop, and the result that it builds."""

from tensorkit.fit.controls import Callback, Controls, Iteration
from tensorkit.fit.decomposition import Decomposition, History, Status
from tensorkit.fit.gauge import ErrorGauge
from tensorkit.fit.loop import ConvergenceWarning, State, run

__all__ = [
    "Callback",
    "Controls",
    "ConvergenceWarning",
    "Decomposition",
    "ErrorGauge",
    "History",
    "Iteration",
    "State",
    "Status",
    "run",
]
