"""Factor models of known entries that a penalty or a prior holds down."""

from tensorkit.solvers.ratings.factorization import matrix_factorization
from tensorkit.solvers.ratings.pmf import pmf

__all__ = ["matrix_factorization", "pmf"]
