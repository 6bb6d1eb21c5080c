"""Norms and inner products, of arrays and of models that are never made dense."""

import math
from typing import Any

import numpy as np

from tensorkit._arrays import norms
from tensorkit._arrays.eigen import adjoint
from tensorkit._checks import as_array
from tensorkit.models import CPModel, Model, TuckerModel
from tensorkit.ops.products import mttkrp, multi_mode_product

_DOUBLE = np.dtype(np.float64)


def norm(x: Any) -> float:
    """The Frobenius norm of an array or a model. No square overflows or underflows.

    Examples
    --------
    >>> import tensorkit as tk
    >>> tk.norm([[3e200, 0], [0, 4e200]]) / 1e200
    5.0
    """
    if type(x) is np.ndarray or not isinstance(x, Model):
        return norms.norm(as_array(x, "x"))
    if isinstance(x, TuckerModel):
        core, factors = x.astype(x.dtype)
        return norms.norm(multi_mode_product(core, [np.linalg.qr(f, mode="r") for f in factors]))
    assert isinstance(x, CPModel)
    weights, factors = x.normalized()
    largest = float(weights[0]) or 1.0
    unit = CPModel(weights / largest, factors)
    return largest * math.sqrt(max(inner(unit, unit).real, 0.0))


def inner(a: Any, b: Any) -> Any:
    """Σ conj(a) · b over all entries, for any two of arrays and models of the same shape.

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
    if type(a) is type(b) is np.ndarray:
        return norms.inner(a, b)
    if isinstance(a, TuckerModel):
        return inner(a.core, _project(b, a.factors))
    if isinstance(b, TuckerModel) or not isinstance(a, CPModel):
        return inner(b, a).conjugate()
    if isinstance(b, CPModel):
        pairs = zip(a.factors, b.factors, strict=True)
        overlaps = math.prod(adjoint(left) @ right for left, right in pairs) @ b.weights
    else:
        conjugates = [factor.conj() for factor in a.factors]
        overlaps = np.sum(mttkrp(b, conjugates, 0) * conjugates[0], axis=0)
    return np.vdot(a.weights, overlaps).item()


def _as_operand(x: Any, name: str) -> Any:
    return (
        as_array(x, name)
        if type(x) is np.ndarray or not isinstance(x, Model)
        else x.astype(x.dtype)
    )


def _project(x: Any, bases: list[Any]) -> Any:
    if not isinstance(x, Model):
        return multi_mode_product(x, bases, transpose=True)
    return x.with_factors([adjoint(b) @ f for b, f in zip(bases, x.factors, strict=True)])
