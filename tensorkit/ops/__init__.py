"""The public tensor operations: they check their arguments, then call the arithmetic."""

from tensorkit.ops.measures import inner, norm
from tensorkit.ops.products import khatri_rao, mode_product, mttkrp, multi_mode_product, outer
from tensorkit.ops.unfolding import fold, unfold

__all__ = [
    "fold",
    "inner",
    "khatri_rao",
    "mode_product",
    "mttkrp",
    "multi_mode_product",
    "norm",
    "outer",
    "unfold",
]
