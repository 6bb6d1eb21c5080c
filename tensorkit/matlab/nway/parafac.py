"""PARAFAC: iterative and direct, with core consistency and a scan over ranks."""

import warnings
from typing import Any

import numpy as np

import tensorkit as tk
import tensorkit.matlab as ttb
from tensorkit import constraints as rules
from tensorkit._arrays.norms import column_norms
from tensorkit._checks import as_integer
from tensorkit._types import Array
from tensorkit.data import as_real_data
from tensorkit.diagnostics.consistency import balanced_core, superdiagonal
from tensorkit.matlab import streams
from tensorkit.matlab.algorithms.shared import given_factors
from tensorkit.matlab.nway.shared import Settings, is_given, is_supplied, per_mode, refuse_plot
from tensorkit.models.base import phases
from tensorkit.tensors.convert import as_dense

_FREE, _ORTHOGONAL, _NONNEGATIVE, _UNIMODAL, _L1, _L1_NONNEGATIVE = range(6)
_RULES = {
    _ORTHOGONAL: rules.Orthogonal(),
    _NONNEGATIVE: rules.Nonnegative(),
    _UNIMODAL: rules.Unimodal(),
}
# Huber's loss tends to L1 as its threshold falls. These are shares of the typical entry.
_THRESHOLDS = 1e-1, 1e-3, 1e-5
_ROUNDING = 1e-12


def parafac(
    X: Any,
    Fac: int,
    Options: Any = None,
    const: Any = None,
    OldLoad: Any = None,
    FixMode: Any = None,
    Weights: Any = None,
) -> tuple[list[Array], int, float, float]:
    """CP by `tk.cp`. Gives the factors, the iterations, the residual sum of squares and `corcond`.

    `const` has a code for each mode: 0 none, 1 orthogonal, 2 nonnegative, 3 unimodal, and, for all
    modes at once, 4 an L1 fit and 5 a nonnegative one. Modes that are 1 in `FixMode` keep their
    `OldLoad`. `Weights` multiply the residuals.
    """
    x, rank, settings = as_dense(X, "X"), as_integer(Fac, "Fac"), Settings.of(Options, 1e-6)
    codes, fixed = (
        per_mode(const, x.ndim, "const", range(6)),
        per_mode(FixMode, x.ndim, "FixMode", (0, 1)),
    )
    has_load = is_supplied(OldLoad, "OldLoad")
    start = (
        given_factors(OldLoad, x.shape, [rank] * x.ndim, fixed.index(0) if 0 in fixed else None)
        if has_load
        else None
    )
    if any(fixed) and not start:
        raise ValueError("FixMode holds modes at OldLoad, which is not given.")
    chosen: dict[int, Any] = {
        mode: _RULES[code] for mode, code in enumerate(codes) if code in _RULES
    }
    if _L1_NONNEGATIVE in codes:
        chosen = dict.fromkeys(range(x.ndim), rules.Nonnegative()) | chosen
    chosen |= {mode: rules.Fixed(start[mode]) for mode in range(x.ndim) if start and fixed[mode]}
    rng = streams.generator(streams.stream())
    init = (
        _first_model(x, rank, settings.start, rng)
        if start is None
        else tk.CPModel(None, [f if f.any() else f + 1 for f in start])
    )
    weights = np.square(as_dense(Weights, "Weights")) if is_supplied(Weights, "Weights") else None
    options: dict[str, Any] = {
        "constraints": chosen,
        "entry_weights": weights,
        "max_iter": settings.max_iter,
        "rng": rng,
    }
    is_plain = weights is None and settings.start != 10
    result = tk.cp(
        x,
        rank,
        init=init,
        max_starts=8 if settings.start == 10 else 1,
        tol=_ROUNDING if is_plain else settings.tol / 100,
        callback=settings._replace(tol=settings.tol * is_plain).watcher(),
        **options,
    )
    n_iter = result.n_iter
    for share in _THRESHOLDS if max(codes) >= _L1 else ():
        loss = tk.losses.Huber(share * (np.nanmean(np.abs(x)) or 1))
        with warnings.catch_warnings(action="ignore", category=tk.ConvergenceWarning):
            result = tk.cp(x, rank, loss, init=result.model, tol=settings.tol / 10, **options)
        n_iter += result.n_iter
    factors = _loadings(
        result.model,
        codes,
        {m: start[m] for m in range(x.ndim) if start and fixed[m]},
        settings.scaling,
    )
    misses = (x - result.to_dense()) ** 2 * (1 if weights is None else weights)
    return (
        factors,
        n_iter,
        float(np.nansum(misses)),
        corcond(x, factors)[0] if x.ndim > 2 else 100.0,
    )


def _first_model(x: Array, rank: int, kind: int, rng: np.random.Generator) -> tk.CPModel | None:
    """None leaves it to `tk.cp`, whose own first start is direct, or else from singular vectors."""
    if kind not in (1, 2):
        return None
    return tk.cp_als(
        x, rank, init="svd" if kind == 1 else "random", tol=0, max_iter=1, rng=rng
    ).model


def _loadings(
    model: tk.CPModel, codes: list[int], fixed: dict[int, Array], scaling: int
) -> list[Array]:
    """The first free mode takes the scale, and the signs if it can."""
    weights, factors = model.weights, list(model.factors)
    for mode, given in fixed.items():
        weights, factors[mode] = weights / column_norms(given), given
    carrier, *rest = (mode for mode in range(model.ndim) if mode not in fixed)
    if not fixed and codes[carrier] in (_FREE, _ORTHOGONAL, _L1):
        for mode in rest:
            signs = phases(factors[mode])
            factors[mode], weights = factors[mode] * signs, weights * signs
    if scaling == 2 and not fixed:
        return tk.CPModel(weights, factors).balanced().factors
    factors[carrier] = factors[carrier] * weights
    return factors


def corcond(
    X: Any, Factors: Any, Weights: Any = None, Plot: Any = 0
) -> tuple[float, Array, Array, Array]:
    """Core consistency, over ‖G‖². Also the core G, its standard errors, and the ideal core."""
    refuse_plot(Plot, "Plot")
    x = as_dense(X, "X")
    if is_supplied(Weights, "Weights"):
        raise ValueError("corcond takes no Weights. Mark entries that should not count as NaN.")
    model = ttb.ktensor(Factors, copy=False)._model()
    core, factors = balanced_core(as_real_data(x, "corcond"), model), model.balanced().factors
    target, misses = superdiagonal(core.shape), x - tk.TuckerModel(core, factors).to_dense()
    known = ~np.isnan(misses)
    variance = np.nansum(misses**2) / max(known.sum() - core.size, 1) / known.mean()
    spreads = np.sqrt(
        variance * tk.outer(*(np.sum(np.linalg.pinv(f) ** 2, axis=1) for f in factors))
    )
    return (
        float(100 * (1 - np.sum((core - target) ** 2) / (np.sum(core**2) or 1))),
        core,
        spreads,
        target,
    )


def pftest(
    NumRep: int, X: Any, Fac: int, Options: Any = None, *more: Any
) -> tuple[Array, Array, Array, list[Any]]:
    """Fit 1 to `Fac` components `NumRep` times: from a direct, an SVD and then random starts.

    Gives the errors, core consistencies and iterations as tables with a row for each rank, and each
    rank's best factors. Further arguments go to `parafac`.
    """
    tol, _, scaling, _, most = Settings.of(Options, 1e-6)
    starts = [min(number, 2) for number in range(as_integer(NumRep, "NumRep"))]
    with warnings.catch_warnings(action="ignore", category=tk.ConvergenceWarning):
        fits = [
            [parafac(X, rank, [tol, start, 0, scaling, np.nan, most], *more) for start in starts]
            for rank in range(1, as_integer(Fac, "Fac") + 1)
        ]
    iterations, errors, consistencies = np.array(
        [[fit[1:] for fit in row] for row in fits]
    ).transpose(2, 0, 1)
    return (
        errors,
        consistencies,
        iterations.astype(int),
        [row[e.argmin()][0] for row, e in zip(fits, errors, strict=True)],
    )


def dtld(X: Any, F: int, SmallMode: int | None = None) -> tuple[Array, Array, Array, float]:
    """Direct three-way CP. Gives the three factors and the residual sum of squares."""
    result = tk.dtld(X, F, small_mode=SmallMode if is_given(SmallMode) else None)
    A, B, C = _loadings(result.model, [_FREE] * 3, {}, 1)
    return A, B, C, (result.relative_error * tk.norm(X)) ** 2


def gram(X1: Any, X2: Any, F: int) -> tuple[Array, Array, Array]:
    """A, B and C such that each slab Xk is ``A @ diag(C[k]) @ B.T``."""
    slabs = as_dense(X1, "X1"), as_dense(X2, "X2")
    if slabs[0].shape != slabs[1].shape:
        raise ValueError(f"X1 has shape {slabs[0].shape}, but X2 has shape {slabs[1].shape}.")
    weights, (A, B, C) = tk.dtld(np.stack(slabs, axis=-1), F, small_mode=-1).model
    return A, B, C * weights
