"""The scores of new samples, with the other modes held as they were fitted."""

from typing import Any

import numpy as np

from tensorkit._arrays.norms import divide, unit_columns, unit_scale
from tensorkit._arrays.products import double
from tensorkit._arrays.quadratics import Quadratics
from tensorkit._checks import unwrapped
from tensorkit._threads import serial_blas
from tensorkit._types import Array
from tensorkit.constraints import Constraint, Fixed, Nonnegative, Ridge, Sparse
from tensorkit.data import Data, as_data
from tensorkit.fit import Decomposition
from tensorkit.losses import Gaussian, Loss
from tensorkit.models import CPModel, Model, TuckerModel
from tensorkit.solvers.cp import cp
from tensorkit.solvers.cp.rules import ModeRule
from tensorkit.tensors.align import aligned_tensor
from tensorkit.tensors.labels import mode_number

_NONNEGATIVE_METHODS = "cp_nmu", "cp_apr", "nonnegative_tucker"
_MOST_PASSES, _SETTLED = 200, 1e-12


def project(result: Any, new_data: Any, mode: int | str = 0) -> Array:
    """The scores of new samples along a mode, weights included.

    They fit the new data best under the result's own loss, penalties and nonnegativity. So the
    samples of a converged CP fit get ``factors[mode] * weights`` back, and those of `hooi` get
    ``factors[mode]``.

    Parameters
    ----------
    result : Decomposition, CPModel or TuckerModel
    new_data : array, SparseTensor or ObservedTensor
        Any number of samples along `mode`. The other modes are matched by label, or else by
        position. Only known entries count.

    Returns
    -------
    array of shape (n_samples, rank)

    Examples
    --------
    >>> import tensorkit as tk
    >>> result = tk.cp(tk.outer([1, 2], [3, 4], [0, 1]), 1)
    >>> tk.project(result, tk.outer([10], [3, 4], [0, 1])).round(6)
    array([[50.]])
    """
    is_result = isinstance(result, Decomposition)
    model, labels = (result.model, result.labels) if is_result else (result, None)
    model = unwrapped(model)
    if not isinstance(model, Model):
        if not (is_result and hasattr(model, "factors")):
            raise TypeError(f"result must have factors, but a {type(model).__name__} has none.")
        folded = result.fold_in(new_data, mode)
        return folded.model.factors[mode_number(mode, model.shape, labels)]
    mode = mode_number(mode, model.shape, labels)
    new = aligned_tensor(new_data, "new_data", model.shape, labels, mode).tensor
    data = as_data(new if model.dtype.kind != "c" or not isinstance(new, np.ndarray) else new + 0j)
    if (data.dtype.kind == "c") != (model.dtype.kind == "c"):
        raise TypeError("One of the model and new_data is complex, and the other is real.")
    loss, constraints = _terms(result, mode) if is_result else (Gaussian(), {})
    with serial_blas:
        if isinstance(model, TuckerModel):
            scores = _tucker_scores(data, model, mode, constraints.get(mode, []))
        elif isinstance(loss, Gaussian) and all(map(_is_shape, constraints.values())):
            scores = _cp_scores(data, model, mode, constraints.get(mode, []))
        else:
            scores = _likeliest_scores(new, model, mode, loss, constraints)
    return scores.astype(data.dtype, copy=False)


def _terms(result: Decomposition[Any], mode: int) -> tuple[Loss, dict[int, list[Constraint]]]:
    """The loss, and the constraints that bear on one sample alone."""
    if isinstance(name := result.options.get("loss"), str):
        raise TypeError(f"The result does not hold its loss, {name}. Use cp with Fixed factors.")
    given = result.options.get("constraints") or {}
    kept: dict[int, list[Constraint]] = {}
    for other, chosen in given.items():
        kinds = (Ridge, Sparse) if other == mode else (Ridge,)
        kept[other] = [c for c in chosen if isinstance(c, kinds)]
    is_bounded = any(isinstance(c, Nonnegative) for c in given.get(mode, ()))
    if is_bounded or result.method in _NONNEGATIVE_METHODS:
        kept.setdefault(mode, []).append(Nonnegative())
    return result.loss, kept


def _is_shape(constraints: list[Constraint]) -> bool:
    return all(isinstance(c, Nonnegative) for c in constraints)


def _cp_scores(data: Data, model: Model, mode: int, constraints: list[Constraint]) -> Array:
    factors = [np.ascontiguousarray(_unit(factor), data.dtype) for factor in model.factors]
    equations = data.cp_problem(factors[0].shape[1]).equations(factors, mode)
    return _solved(Quadratics.of(equations), constraints) * data.scale


def _tucker_scores(
    data: Data, model: TuckerModel, mode: int, constraints: list[Constraint]
) -> Array:
    unit = unit_scale(model.core)
    factors = [np.ascontiguousarray(factor, data.dtype) for factor in model.factors]
    factors[mode] = np.zeros((data.shape[mode], model.ranks[mode]), data.dtype)
    core = divide(model.core.astype(double(data.dtype)), unit)
    equations = data.tucker_equations(model.ranks).of_factor(factors, mode, core)
    return _solved(Quadratics.of(equations), constraints) * (data.scale / unit)


def _solved(problem: Quadratics, constraints: list[Constraint]) -> Array:
    rule = ModeRule(constraints, 1.0)
    scores = rule.allowed(problem.solve())
    for _ in range(_MOST_PASSES if constraints else 0):
        before, scores = scores, rule.improve(problem, scores, np.ones(scores.shape[1]))
        if np.abs(scores - before).max() <= _SETTLED * np.abs(scores).max():
            break
    return scores


def _likeliest_scores(
    new: Any, model: Model, mode: int, loss: Loss, constraints: dict[int, list[Constraint]]
) -> Array:
    held = {
        other: constraints.get(other, []) + [Fixed(factor)] * (other != mode)
        for other, factor in enumerate(model.factors)
    }
    rank = model.factors[0].shape[1]
    fitted: CPModel = cp(new, rank, loss, constraints=held, max_starts=1, tol=1e-12, rng=0).model
    return fitted.factors[mode] * fitted.weights


def _unit(factor: Array) -> Array:
    return unit_columns(divide(factor, unit_scale(factor)))[0]
