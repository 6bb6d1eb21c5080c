"""Norms and inner products of arrays, lists of entries and models. None is made dense."""

import math
from typing import Any

import numpy as np

from tensorkit._arrays import norms
from tensorkit._checks import unwrapped
from tensorkit.data.elsewhere import as_blocks
from tensorkit.models import Model
from tensorkit.ops import elsewhere, sparse
from tensorkit.tensors import EntryTensor
from tensorkit.tensors.convert import as_tensor
from tensorkit.tensors.partitioned import PartitionedTensor

_DOUBLE = np.dtype(np.float64)


def norm(x: Any) -> float:
    """The Frobenius norm of a tensor or a model. No square overflows or underflows.

    That of an `ObservedTensor` is over its known entries.

    Examples
    --------
    >>> import tensorkit as tk
    >>> tk.norm([[3e200, 0], [0, 4e200]]) / 1e200
    5.0
    """
    if type(x) is np.ndarray and x.dtype is _DOUBLE:
        return norms.norm(x)
    if blocks := as_blocks(x):
        return elsewhere.norm(blocks)
    if isinstance(x, PartitionedTensor):
        return math.hypot(*x.listing.collect(lambda _, values: norms.norm(values)))
    x = _as_operand(x, "x")
    if isinstance(x, Model):
        return x.norm()
    return norms.norm(x.values if isinstance(x, EntryTensor) else x)


def inner(a: Any, b: Any) -> Any:
    """Σ conj(a) · b over all entries, for any two of tensors and models of the same shape.

    With an `ObservedTensor`, the sum is over its known entries.

    Examples
    --------
    >>> import numpy as np, tensorkit as tk
    >>> tk.inner(np.ones((2, 3)), tk.CPModel([2.0], [np.ones((2, 1)), np.ones((3, 1))]))
    12.0
    """
    if type(a) is type(b) is np.ndarray and a.dtype is b.dtype is _DOUBLE and a.shape == b.shape:
        return norms.inner(a, b)
    a, b = _as_operand(a, "a"), _as_operand(b, "b")
    if a.shape != b.shape:
        raise ValueError(f"a has shape {a.shape}, but b has shape {b.shape}.")
    if elsewhere.stays(a) or elsewhere.stays(b):
        return elsewhere.inner(a, b)
    if type(a) is type(b) is np.ndarray:
        return norms.inner(a, b)
    if isinstance(a, EntryTensor):
        return sparse.inner(a, b)
    if isinstance(b, EntryTensor):
        return sparse.inner(b, a).conjugate()
    return a.inner(b) if isinstance(a, Model) else b.inner(a).conjugate()


def _as_operand(x: Any, name: str) -> Any:
    if elsewhere.stays(x := unwrapped(x)):
        return x
    return x.astype(x.dtype) if isinstance(x, Model) else as_tensor(x, name)
