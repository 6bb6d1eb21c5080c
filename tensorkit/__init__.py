"""Low-rank structure in data that relates two or more things."""

from tensorkit import constraints, losses, metrics
from tensorkit.fit import ConvergenceWarning, Decomposition, History, Iteration, Status
from tensorkit.io import load, save
from tensorkit.models import CPModel, FactorModel, NeighbourModel, TuckerModel
from tensorkit.ops import (
    fold,
    inner,
    khatri_rao,
    mode_product,
    mttkrp,
    multi_mode_product,
    norm,
    outer,
    unfold,
)
from tensorkit.solvers.complete import complete
from tensorkit.solvers.cp import cp
from tensorkit.solvers.cp_als import cp_als
from tensorkit.solvers.em_svd import em_svd
from tensorkit.solvers.grouplens import grouplens
from tensorkit.solvers.hooi import hooi
from tensorkit.solvers.hosvd import hosvd
from tensorkit.solvers.nonnegative_tucker import nonnegative_tucker
from tensorkit.solvers.ratings import matrix_factorization, pmf
from tensorkit.solvers.svd import svd
from tensorkit.solvers.trace_norm import trace_norm_completion
from tensorkit.tensors import Labels, ObservedTensor, SparseTensor
from tensorkit.tensors.split import train_test_split
from tensorkit.tensors.tables import from_table

__version__ = "0.1.0"

__all__ = [
    "CPModel",
    "ConvergenceWarning",
    "Decomposition",
    "FactorModel",
    "History",
    "Iteration",
    "Labels",
    "NeighbourModel",
    "ObservedTensor",
    "SparseTensor",
    "Status",
    "TuckerModel",
    "complete",
    "constraints",
    "cp",
    "cp_als",
    "em_svd",
    "fold",
    "from_table",
    "grouplens",
    "hooi",
    "hosvd",
    "inner",
    "khatri_rao",
    "load",
    "losses",
    "matrix_factorization",
    "metrics",
    "mode_product",
    "mttkrp",
    "multi_mode_product",
    "nonnegative_tucker",
    "norm",
    "outer",
    "pmf",
    "save",
    "svd",
    "trace_norm_completion",
    "train_test_split",
    "unfold",
]
