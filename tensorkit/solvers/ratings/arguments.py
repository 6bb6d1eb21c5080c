"""The check on x that all methods for ratings share."""

import math

from tensorkit._memory import TooLargeError
from tensorkit.data import Data

# A sparse tensor may be listed if it has this few cells, or this few for each nonzero.
_FEW_CELLS, _CELLS_FOR_A_NONZERO = 2_000_000, 10


def require_listable(data: Data, method: str) -> None:
    """These methods list every known entry, and the zeros of sparse data are known."""
    n_cells = math.prod(data.shape)
    if data.is_sparse and n_cells > max(_FEW_CELLS, _CELLS_FOR_A_NONZERO * len(data.nonzeros()[1])):
        raise TooLargeError(
            f"{method} would list all {n_cells:,} cells of x, since what a SparseTensor leaves out "
            "is a known zero. If it is unknown, pass tk.ObservedTensor(x.indices, x.values, "
            "x.shape). If it is zero, use svd or cp_als, or pass x.to_dense()."
        )
