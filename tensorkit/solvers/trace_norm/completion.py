"""Convex completion by the overlapped or the latent trace norm."""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from tensorkit._arrays.layout import inverse
from tensorkit._checks import as_choice, as_nonnegative
from tensorkit._devices import in_c_order, is_on_device, namespace
from tensorkit._types import DType, RngLike, Shape
from tensorkit.data import Data, as_data, as_data_in_memory, require_real
from tensorkit.fit import Callback, Controls, Decomposition, State, run
from tensorkit.fit.gauge import relative
from tensorkit.models import TuckerModel
from tensorkit.solvers.trace_norm.admm import Admm
from tensorkit.solvers.trace_norm.certificate import Candidate, Latent, Overlapped, misfit
from tensorkit.solvers.trace_norm.forms import Form, Interpolation, Penalty, Radius, gap_report
from tensorkit.solvers.trace_norm.large import is_large, matrix_rounds
from tensorkit.solvers.trace_norm.unfolding import Unfolding, working_order


def trace_norm_completion(
    x: Any,
    penalty: float | None = None,
    radius: float | None = None,
    weights: Sequence[float] | None = None,
    norm: Literal["overlapped", "latent"] = "overlapped",
    *,
    biases: bool = False,
    tol: float = 1e-4,
    max_iter: int = 500,
    max_time: float | None = None,
    rng: RngLike = None,
    callback: Callback | None = None,
    progress: bool | None = None,
) -> Decomposition[Any]:
    """Fill in a tensor's unknown entries by convex optimisation, with no rank to choose.

    The overlapped trace norm N(Y) = Σₙ weights[n] · ‖Y(n)‖* stands in for the ranks of the
    unfoldings (Tomioka, Hayashi and Kashima, 2010). With neither `penalty` nor `radius`, the result
    is the Y of least N(Y) that matches the known entries, which suits data without noise.

    Parameters
    ----------
    x : array or ObservedTensor
        A real tensor of order 2 or more, NaN or masked where unknown.
    penalty : float, optional
        Minimise ``squared_error / 2 + penalty * N(Y)``, the error being over the known entries.
    radius : float, optional
        Minimise the squared error subject to ``N(Y) <= radius``.
    weights : sequence of float, optional
        One for each mode; all 1 if left out. In the overlapped norm, 0 leaves a mode out. A
        matrix's trace norm counts once, with the mean of its two weights (latent: the smaller).
    norm : "overlapped" or "latent"
        The latent norm takes Y as a sum of tensors that each have low rank in one mode. It suits
        data whose rank is low in only some modes.
    biases : bool
        For a matrix with a `penalty` or a `radius`: first take off the mean and a bias for each row
        and column, complete what is left, and add them back. It suits ratings, and gives a
        `FactorModel`.
    tol : float
        Stop once the duality gap is below this part of the objective and, where the known entries
        are to be matched, the relative error on them is below it too.
    max_iter : int
        The most iterations to run. Each is a few steps and one check of the gap.
    max_time, rng, callback, progress
        As in `cp_als`. Nothing here is random.

    Returns
    -------
    Decomposition
        Its `model` is a `TuckerModel` with the ranks that were found. `info` holds the
        ``"objective"``, a ``"lower_bound"`` on the optimum, and their relative ``"duality_gap"``.
        Where the known entries are to be matched, the objective bounds N of ``result.impute(x)``.

    Examples
    --------
    >>> import numpy as np, tensorkit as tk
    >>> whole = tk.outer(*[np.arange(1.0, 11.0)] * 3)
    >>> x = whole.copy()
    >>> x[1, 2, 3] = np.nan
    >>> result = tk.trace_norm_completion(x)
    >>> result.model.ranks, result.predict([[1, 2, 3]]).round(1)
    ((1, 1, 1), array([24.]))
    """
    if penalty is not None and radius is not None:
        raise ValueError("Pass penalty or radius, not both: each sets how closely to fit x.")
    penalty = None if penalty is None else as_nonnegative(penalty, "penalty")
    radius = None if radius is None else as_nonnegative(radius, "radius")
    latent = as_choice(norm, "norm", ("overlapped", "latent")) == "latent"
    controls = Controls(tol, max_iter, max_time, rng, callback, progress)
    stays = is_on_device(x) and not biases
    data = as_data(x) if stays else as_data_in_memory(x, "trace_norm_completion")
    require_real(data, "trace_norm_completion")
    weights = _as_weights(weights, data.shape, latent)
    form = _form(data, penalty, radius, sum(weights), biases)
    options = {"penalty": penalty, "radius": radius, "weights": weights, "norm": norm}
    options |= {"biases": bool(biases), **controls.options}
    is_factorable = len(data.shape) == 2 and not form.exact
    if biases and not is_factorable:
        raise ValueError("biases=True needs a matrix, and a positive penalty or a radius.")
    if biases or (is_factorable and is_large(data) and not stays):
        assert not isinstance(form, Interpolation)
        weight = _unfoldings(data.shape, weights, latent)[0].weight
        rounds = matrix_rounds(data, form, weight, biases, controls.tol)
    else:
        rounds = _rounds(data, form, weights, latent, controls.tol)
    return run(
        "trace_norm_completion", data, rounds, controls, options, predicts_empty_slices=biases
    )


def _form(
    data: Data, penalty: float | None, radius: float | None, weight: float, biases: bool
) -> Form:
    if radius is not None:
        return Radius(radius / data.scale)
    penalty = (penalty or 0.0) / data.scale
    # A penalty too small to move an entry leaves the interpolating solution, its limit at zero.
    least = 10 * np.finfo(data.dtype).eps * math.sqrt(data.squared_norm) / weight
    if penalty <= (0 if biases else least):
        return Interpolation(penalty * data.scale or 1.0)
    # Far less than this already makes the solution zero, and more could overflow.
    return Penalty(min(penalty, 1e150))


def _rounds(
    data: Data, form: Form, weights: Sequence[float], latent: bool, tol: float
) -> Iterator[State[TuckerModel]]:
    x = data.to_dense()
    order = working_order(x)
    x = in_c_order(namespace(x).permute_dims(x, order))
    unfoldings = _unfoldings(tuple(x.shape), [weights[mode] for mode in order], latent)
    norm = (Latent if latent and len(unfoldings) > 1 else Overlapped)(unfoldings)
    cells = math.prod(data.shape)
    whole_norm = math.sqrt(data.squared_norm * cells / (cells - data.n_unknown)) or 1.0
    admm = Admm(x, whole_norm, unfoldings, form, norm.latent)
    lower_bound, error = 0.0, 1.0
    for n_done in itertools.count():
        admm.secure_precision(tol)
        last = admm.advance()
        # While the misfit alone rules out stopping, an older lower bound will do.
        if not (form.exact and error > 30 * tol and n_done % 4):
            dual_point = norm.dual_point(last, admm.states)
            if dual_point.squared_norm > 0 and dual_point.dual_norm > 0:
                lower_bound = max(lower_bound, form.lower_bound(dual_point))
        candidate = norm.candidate(last)
        del last
        candidate.shrink_to(form.radius)
        squares, mending = misfit(admm.x, candidate, norm, form.exact * tol**2 * data.squared_norm)
        objective = form.objective(squares, candidate.trace_norm + form.exact * mending)
        error, info = relative(data, squares), gap_report(data, form, objective, lower_bound, tol)
        distance = max(info["duality_gap"], error * form.exact)
        yield State(
            partial(_model, candidate, order, data.dtype),
            error,
            distance,
            data.dtype == float,
            info,
        )


def _model(candidate: Candidate, order: Shape, dtype: DType) -> TuckerModel:
    return candidate.to_model(dtype).transposed(tuple(inverse(order))).with_fixed_signs()


def _unfoldings(shape: Shape, weights: Sequence[float], latent: bool) -> list[Unfolding]:
    if len(shape) == 2:
        return [Unfolding(shape, 1, min(weights) if latent else sum(weights) / 2)]
    return [Unfolding(shape, mode, weight) for mode, weight in enumerate(weights) if weight]


def _as_weights(weights: Any, shape: Shape, latent: bool) -> tuple[float, ...]:
    if weights is None:
        return (1.0,) * len(shape)
    if np.shape(weights) != (len(shape),):
        raise ValueError(
            f"weights={weights!r} must have one number for each mode of shape {shape}."
        )
    checked = tuple(as_nonnegative(weight, f"weights[{n}]") for n, weight in enumerate(weights))
    if not (all if latent else any)(checked):
        need = "all be positive in the latent norm" if latent else "not all be zero"
        raise ValueError(f"weights={checked} must {need}, or any tensor would have norm 0.")
    return checked
