"""How well a fit predicts entries that it has not seen.

Each function takes a result and the held-out entries, such as those from `train_test_split`.

Examples
--------
>>> import numpy as np, tensorkit as tk
>>> result = tk.cp_als([[1, 2, 3], [2, np.nan, np.nan]], 1)
>>> test = tk.ObservedTensor([[1, 1], [1, 2]], [7, 2], (2, 3))  # It predicts 4 and 6.
>>> round(tk.metrics.mae(result, test), 3), tk.metrics.precision(result, test, n=1, threshold=5)
(3.5, 0.0)
"""

from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np

from tensorkit._arrays.norms import norm
from tensorkit._checks import as_integer
from tensorkit._entries.sorting import group_by_modes
from tensorkit._types import Array
from tensorkit.fit import Decomposition
from tensorkit.tensors.align import aligned_tensor

__all__ = ["mae", "ndcg", "precision", "recall", "rmse"]


def rmse(result: Decomposition[Any], test: Any) -> float:
    """The root mean square error."""
    misses = _misses(result, test)
    return norm(misses) / len(misses) ** 0.5


def mae(result: Decomposition[Any], test: Any) -> float:
    """The mean absolute error."""
    return float(np.abs(_misses(result, test)).mean(dtype=float))


def precision(
    result: Decomposition[Any], test: Any, n: int = 10, threshold: float | None = None
) -> float:
    """The share of a user's `n` recommendations that are relevant, averaged over the users.

    An item is relevant if its entry in `test` is at least `threshold` or, with none given, is not
    zero. Users with no relevant item do not count. In a tensor, each fibre of the last mode
    stands for a user.
    """
    return float(np.mean([hits.sum() / n for hits, _ in _hits(result, test, n, threshold)]))


def recall(
    result: Decomposition[Any], test: Any, n: int = 10, threshold: float | None = None
) -> float:
    """The share of a user's relevant items among the `n` recommended. See `precision`."""
    return float(np.mean([hits.sum() / total for hits, total in _hits(result, test, n, threshold)]))


def ndcg(
    result: Decomposition[Any], test: Any, n: int = 10, threshold: float | None = None
) -> float:
    """Normalised discounted cumulative gain: a hit in place p is worth 1 / log₂(p + 1).

    A user's sum is divided by the most that it could be. See `precision`.
    """
    shares = [
        _gain(np.flatnonzero(hits)) / _gain(np.arange(min(n, total)))
        for hits, total in _hits(result, test, n, threshold)
    ]
    return float(np.mean(shares))


def _gain(places: Array) -> float:
    return float(np.sum(1 / np.log2(places + 2)))


def _aligned(result: Any, test: Any) -> tuple[Array, Array]:
    if not isinstance(result, Decomposition):
        raise TypeError(f"result must be what a solver returned, but is a {type(result).__name__}.")
    return aligned_tensor(test, "test", result.model.shape, result.labels).entries()


def _misses(result: Decomposition[Any], test: Any) -> Array:
    indices, values = _aligned(result, test)
    return result.predict(indices) - values


def _hits(
    result: Decomposition[Any], test: Any, n: int, threshold: float | None
) -> Iterator[tuple[Array, int]]:
    """For each user, which recommendations are relevant, and how many items are."""
    (indices, values), shape = _aligned(result, test), result.model.shape
    n, last = as_integer(n, "n"), len(shape) - 1
    if threshold is not None and not isinstance(threshold, Real):
        raise TypeError(f"threshold must be a number, but is {threshold!r}.")
    relevant = values != 0 if threshold is None else values >= threshold
    if not relevant.any():
        raise ValueError(f"test has no relevant entry at threshold={threshold}. Lower it.")
    keys, groups = group_by_modes(indices[relevant], values[relevant], shape, range(last), [last])
    for first, stop in zip(groups.starts[:-1], groups.starts[1:], strict=True):
        items = result._best_along(last, [*keys[first], 0], n, exclude_known=True)[0]
        yield np.isin(items, groups.indices[first:stop]), int(stop - first)
