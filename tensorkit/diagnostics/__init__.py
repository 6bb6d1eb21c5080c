"""Judging a fit, and preparing data for one."""

from tensorkit.diagnostics.consistency import core_consistency
from tensorkit.diagnostics.matching import factor_match_score
from tensorkit.diagnostics.rank import RankSelection, select_rank
from tensorkit.diagnostics.scaling import Scaling, standardize
from tensorkit.diagnostics.slices import SliceDiagnostics, slice_diagnostics

__all__ = [
    "RankSelection",
    "Scaling",
    "SliceDiagnostics",
    "core_consistency",
    "factor_match_score",
    "select_rank",
    "slice_diagnostics",
    "standardize",
]
