"""Fitting all factors of a CP model at once, along the gradient of any loss."""

from tensorkit.solvers.gradient.front import cp_opt

__all__ = ["cp_opt"]
