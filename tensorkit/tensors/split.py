"""Holding out known entries, to judge predictions."""

from numbers import Integral
from typing import Any

import numpy as np

from tensorkit._checks import as_nonnegative, as_seed
from tensorkit._types import RngLike
from tensorkit.tensors.convert import as_tensor, labels_of
from tensorkit.tensors.entries import ObservedTensor, SparseTensor


def train_test_split(
    data: Any, test_size: float = 0.2, rng: RngLike = None
) -> tuple[ObservedTensor, ObservedTensor]:
    """Split the known entries at random into two tensors with the shape and labels of `data`.

    Parameters
    ----------
    data : ObservedTensor, or an array that is NaN or masked where unknown
    test_size : float or int
        The share of the known entries to hold out, or their number.
    rng : int or numpy.random.Generator, optional

    Examples
    --------
    >>> import numpy as np, tensorkit as tk
    >>> train, test = tk.train_test_split(np.ones((5, 10)), 0.2, rng=0)
    >>> len(train.values), len(test.values)
    (40, 10)
    """
    known = as_tensor(data, "data")
    if isinstance(known, SparseTensor):
        raise TypeError(
            "data is sparse, so its absent entries are known zeros, which a split of the stored "
            "ones would lose. If they are unknown, use ObservedTensor.from_sparse(x) or "
            "ObservedTensor(x.indices, x.values, x.shape); if they are zeros, split x.to_dense()."
        )
    if isinstance(known, np.ndarray):
        known = ObservedTensor.from_dense(known)
    size, n_known = as_nonnegative(test_size, "test_size"), len(known.values)
    n_test = round(size if isinstance(test_size, Integral) else size * n_known)
    if not 0 < n_test < n_known:
        raise ValueError(
            f"test_size={test_size} holds out {n_test} of {n_known} known entries, but each side "
            "needs at least one."
        )
    held_out = np.zeros(n_known, bool)
    held_out[np.random.default_rng(as_seed(rng)).choice(n_known, n_test, replace=False)] = True
    train, test = (
        ObservedTensor(known.indices[side], known.values[side], known.shape, labels=labels_of(data))
        for side in (~held_out, held_out)
    )
    return train, test
