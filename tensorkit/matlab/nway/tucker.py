"""Tucker models, and a scan over their ranks."""

import itertools
import math
import warnings
from typing import Any

import numpy as np

import tensorkit as tk
from tensorkit import constraints as rules
from tensorkit._types import Array
from tensorkit.matlab import streams
from tensorkit.matlab.algorithms.shared import given_factors
from tensorkit.matlab.arguments import as_integers
from tensorkit.matlab.nway.shared import Settings, is_supplied, per_mode
from tensorkit.tensors.convert import as_dense

_RULES: dict[int, list[Any]] = {
    0: [rules.Orthogonal()],
    1: [rules.Nonnegative()],
    2: [],
    4: [rules.Unimodal()],
}
_UNREDUCED, _ROUNDING = -1, 1e-12


def tucker(
    X: Any,
    Fac: Any,
    Options: Any = None,
    ConstrF: Any = None,
    ConstrG: Any = None,
    Factors: Any = None,
    G: Any = None,
) -> tuple[list[Array], Array, float, Array]:
    """Gives the factors, the core, the percentage explained, and the model's array.

    A rank of −1 leaves a mode unreduced, with the identity as its factor. `ConstrF` has a code for
    each mode: 0 orthogonal, 1 nonnegative, 2 none, 4 unimodal. `ConstrG` marks the core's
    free entries.
    """
    x, settings = as_dense(X, "X"), Settings.of(Options, 1e-7)
    asked, codes = _ranks(Fac, x.ndim), per_mode(ConstrF, x.ndim, "ConstrF", _RULES)
    whole = [mode for mode, rank in enumerate(asked) if rank == _UNREDUCED]
    ranks = [
        size if mode in whole else rank
        for mode, (rank, size) in enumerate(zip(asked, x.shape, strict=True))
    ]
    init: Any = "random" if settings.start == 2 else "svd"
    if settings.start == 10 or settings.scaling != 1:
        raise ValueError("Options[1]=10 and Options[3]=2 apply to parafac, not to tucker.")
    has_core = is_supplied(G, "G")
    if is_supplied(Factors, "Factors"):
        filled = [np.eye(ranks[m]) if m in whole else f for m, f in enumerate(Factors)]
        core = _as_core(G, ranks, "G") if has_core else np.zeros(ranks)
        init = tk.TuckerModel(core, given_factors(filled, x.shape, ranks))
    elif has_core:
        raise ValueError("G is the core of a start, and needs its Factors.")
    rng = streams.generator(streams.stream())
    options = {
        "init": init,
        "tol": _ROUNDING,
        "max_iter": settings.max_iter,
        "callback": settings.watcher(),
        "rng": rng,
    }
    pattern = _as_core(ConstrG, ranks, "ConstrG") if is_supplied(ConstrG, "ConstrG") else None
    if any(codes) or pattern is not None:
        chosen: dict[int, Any] = {
            m: [rules.Fixed(np.eye(ranks[m]))] if m in whole else _RULES[code]
            for m, code in enumerate(codes)
        }
        result = tk.constrained_tucker(x, ranks, chosen, core_pattern=pattern, **options)
    else:
        result = tk.hooi(x, ranks, **options)
    core, factors = result.model
    core = tk.multi_mode_product(core, [factors[mode] for mode in whole], whole)
    factors = [np.eye(len(f)) if mode in whole else f for mode, f in enumerate(factors)]
    return factors, core, 100 * (1 - result.relative_error**2), result.to_dense()


def _as_core(values: Any, ranks: list[int], name: str) -> Array:
    """It may be unfolded, as MATLAB does it."""
    if (core := as_dense(values, name)).size != math.prod(ranks):
        raise ValueError(f"{name} has shape {core.shape}, but the ranks are {ranks}.")
    return core.reshape(ranks, order="F")


def _ranks(given: Any, order: int) -> list[int]:
    ranks = as_integers(given, "Fac")
    if len(ranks) not in (1, order):
        raise ValueError(f"Fac must be one rank, or one for each of {order} modes, but is {ranks}.")
    return ranks * (order // len(ranks))


def tucktest(X: Any, Fac: Any, Options: Any = None, ConstrF: Any = None) -> tuple[Array, Array]:
    """The percentage explained by, and the ranks of, each sensible model up to `Fac`.

    In a sensible one, no rank is above the product of the others.
    """
    x, (tol, start, scaling, _, most) = as_dense(X, "X"), Settings.of(Options, 1e-7)
    limits = map(min, _ranks(Fac, x.ndim), x.shape, strict=False)
    candidates = itertools.product(*(range(1, limit + 1) for limit in limits))
    labels = [ranks for ranks in candidates if max(ranks) ** 2 <= math.prod(ranks)]
    with warnings.catch_warnings(action="ignore", category=tk.ConvergenceWarning):
        fits = [
            tucker(x, ranks, [tol, start, 0, scaling, np.nan, most], ConstrF)[2] for ranks in labels
        ]
    return np.array(fits), np.array(labels)
