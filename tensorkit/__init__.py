"""Low-rank structure in data that relates two or more things."""

from tensorkit import constraints, losses, metrics, plot
from tensorkit.diagnostics import (
    RankSelection,
    Scaling,
    SliceDiagnostics,
    core_consistency,
    factor_match_score,
    select_rank,
    slice_diagnostics,
    standardize,
)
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
from tensorkit.solvers.classic import cp_apr, cp_arls, cp_nmu, dtld
from tensorkit.solvers.complete import complete
from tensorkit.solvers.constrained_tucker import constrained_tucker
from tensorkit.solvers.cp import cp
from tensorkit.solvers.cp_als import cp_als
from tensorkit.solvers.eigenpairs import eigenpair
from tensorkit.solvers.em_svd import em_svd
from tensorkit.solvers.gradient import cp_opt
from tensorkit.solvers.grouplens import grouplens
from tensorkit.solvers.hooi import hooi
from tensorkit.solvers.hosvd import hosvd
from tensorkit.solvers.nonnegative_tucker import nonnegative_tucker
from tensorkit.solvers.npls import PLSModel, npls
from tensorkit.solvers.projection import project
from tensorkit.solvers.ratings import matrix_factorization, pmf
from tensorkit.solvers.svd import svd
from tensorkit.solvers.symmetric import symmetric_cp
from tensorkit.solvers.trace_norm import trace_norm_completion
from tensorkit.tensors import Labels, ObservedTensor, SparseTensor
from tensorkit.tensors.partitioned import PartitionedTensor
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
    "PLSModel",
    "PartitionedTensor",
    "RankSelection",
    "Scaling",
    "SliceDiagnostics",
    "SparseTensor",
    "Status",
    "TuckerModel",
    "complete",
    "constrained_tucker",
    "constraints",
    "core_consistency",
    "cp",
    "cp_als",
    "cp_apr",
    "cp_arls",
    "cp_nmu",
    "cp_opt",
    "dtld",
    "eigenpair",
    "em_svd",
    "factor_match_score",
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
    "npls",
    "outer",
    "plot",
    "pmf",
    "project",
    "save",
    "select_rank",
    "slice_diagnostics",
    "standardize",
    "svd",
    "symmetric_cp",
    "trace_norm_completion",
    "train_test_split",
    "unfold",
]
