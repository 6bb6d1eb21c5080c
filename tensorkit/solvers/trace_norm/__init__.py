"""Convex completion by the trace norm."""

from tensorkit.solvers.trace_norm.completion import trace_norm_completion

__all__ = ["trace_norm_completion"]
