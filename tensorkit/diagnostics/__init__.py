"""Judging a fit, and preparing data for one."""

from tensorkit.diagnostics.consistency import core_consistency
from tensorkit.diagnostics.matching import factor_match_score
from tensorkit.diagnostics.scaling import Scaling, standardize

__all__ = ["Scaling", "core_consistency", "factor_match_score", "standardize"]
