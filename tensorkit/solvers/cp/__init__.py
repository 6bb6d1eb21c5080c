"""The best CP fit, by whatever reaches it soonest."""

from tensorkit.solvers.cp.front import cp

__all__ = ["cp"]
