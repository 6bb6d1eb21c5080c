"""Pictures of results, and a report that collects them. They need the `plot` extra.

Each picture is a Matplotlib figure. It is a new one of pyplot's, unless you pass an empty `figure`.
"""

from tensorkit.plot.cores import core
from tensorkit.plot.factors import components
from tensorkit.plot.page import report
from tensorkit.plot.ranks import rank_evidence
from tensorkit.plot.runs import convergence
from tensorkit.plot.slices import outliers

__all__ = ["components", "convergence", "core", "outliers", "rank_evidence", "report"]
