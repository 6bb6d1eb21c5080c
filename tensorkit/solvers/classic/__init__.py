"""Named CP algorithms from the literature, for people who cite or compare them."""

from tensorkit.solvers.classic.direct import dtld
from tensorkit.solvers.classic.multiplicative import cp_nmu
from tensorkit.solvers.classic.poisson import cp_apr
from tensorkit.solvers.classic.randomized import cp_arls

__all__ = ["cp_apr", "cp_arls", "cp_nmu", "dtld"]
