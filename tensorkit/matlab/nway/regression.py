"""Preprocessing and multilinear partial least squares."""

from typing import Any

import numpy as np

import tensorkit as tk
from tensorkit._arrays.products import khatri_rao
from tensorkit._checks import as_integer
from tensorkit._types import Array
from tensorkit.data import as_real_data
from tensorkit.diagnostics.scaling import centred, spreads_within
from tensorkit.matlab.nway.shared import is_given, per_mode
from tensorkit.solvers.constrained_tucker import least_squares_core
from tensorkit.solvers.npls import PLSModel
from tensorkit.tensors.convert import as_dense


def nprocess(
    X: Any,
    Cent: Any,
    Scal: Any,
    mX: Any = None,
    sX: Any = None,
    reverse: Any = 1,
    show: Any = 0,
    usemse: Any = 0,
) -> tuple[Array, list[Any], list[Any]]:
    """Scale within the modes marked in `Scal`, and then centre across those marked in `Cent`.

    Also gives each mode's means, as a column-major vector, and reciprocal spreads; None where
    there are none. Given those, it reuses them or, if `reverse` is −1, undoes them.
    """
    x = as_dense(X, "X")
    across, within = (
        np.flatnonzero(per_mode(c, x.ndim, name, (0, 1)))[::-1].tolist()
        for c, name in ((Cent, "Cent"), (Scal, "Scal"))
    )
    if is_given(reverse) and reverse not in (-1, 0, 1):
        raise ValueError(f"reverse must be 1, or -1 to undo, but is {reverse!r}.")
    is_undoing = is_given(reverse) and reverse == -1
    if is_undoing and ((across and not is_given(mX)) or (within and not is_given(sX))):
        raise ValueError("To undo the preprocessing, pass the mX and sX that it gave.")
    if is_given(sX):
        spreads = [
            1 / _shaped(sX[m], [n if k == m else 1 for k, n in enumerate(x.shape)], "sX")
            for m in within
        ]
    else:
        spreads = spreads_within(x, within, "rms" if usemse else "std", ())
    if is_given(mX):
        means = [
            _shaped(mX[m], [1 if k == m else n for k, n in enumerate(x.shape)], "mX")
            for m in across
        ]
    else:
        means = centred(tk.Scaling(spreads, []).apply(x), across)[1]
    if is_given(show) and show > 0:
        print(
            f" {'Undoing' if is_undoing else 'Doing'}: scaling within modes {within}, "
            f"centring across {across}"
        )
    mX, sX, scaling = [None] * x.ndim, [None] * x.ndim, tk.Scaling(spreads, means)
    for mode, mean in zip(across, means, strict=True):
        mX[mode] = mean.flatten("F")
    for mode, spread in zip(within, spreads, strict=True):
        sX[mode] = 1 / spread.ravel()
    return scaling.undo(x) if is_undoing else scaling.apply(x), mX, sX


def _shaped(values: Any, shape: list[int], name: str) -> Array:
    if values is None or np.size(values) != np.prod(shape):
        raise ValueError(f"{name} does not suit X: it needs {np.prod(shape)} numbers for a mode.")
    return np.reshape(values, shape, order="F")


def npls(X: Any, Y: Any, Fac: int, show: Any = 0) -> tuple[Any, ...]:
    """Multilinear PLS, with samples in mode 0. It does not centre.

    Gives Xfactors, Yfactors, Core, B, ypred, ssx, ssy and reg. Core and reg are lists, and ypred
    has a last mode, for 1 to `Fac` components. ssx and ssy start at 0 components.
    """
    x, y = as_dense(X, "X"), as_dense(Y, "Y")
    model = tk.npls(x, y, Fac)
    models = [model.truncated(rank) for rank in range(1, Fac + 1)]
    cores, predictions = (
        [_core(x, m.x_factors) for m in models],
        [m.predict(x).reshape(y.shape) for m in models],
    )
    fitted = (
        tk.TuckerModel(core, m.x_factors).to_dense() for core, m in zip(cores, models, strict=True)
    )
    ssx, ssy = _sums_of_squares(x, fitted), _sums_of_squares(y, predictions)
    # Column-major, as MATLAB unfolds the samples.
    reg = [
        khatri_rao(m.x_factors[:0:-1]) @ m.inner @ khatri_rao(m.y_factors[:0:-1]).T for m in models
    ]
    for rank in range(1, Fac + 1) if is_given(show) and show > 0 else ():
        print(f" {rank} components explain {ssx[rank, 1]:.4f} % of X and {ssy[rank, 1]:.4f} % of Y")
    is_single = y.size == len(y)
    ypred = np.stack([p.ravel() if is_single else p for p in predictions], axis=-1)
    return (
        model.x_factors,
        model.y_factors,
        cores,
        model.inner,
        ypred,
        ssx,
        ssy,
        [r[:, 0] if is_single else r for r in reg],
    )


def npred(
    X: Any, Fac: int, Xfactors: Any, Yfactors: Any, Core: Any, B: Any, show: Any = 0
) -> tuple[Array, Array, Array, Array]:
    """For new samples: the predictions, the scores, the sums of squares of X, and its residuals."""
    x = as_dense(X, "X")
    x = x[None] if x.ndim == len(Xfactors) - 1 else x
    if as_integer(Fac, "Fac") > len(Core):
        raise ValueError(f"Fac={Fac}, but the model has only {len(Core)} components.")
    model = PLSModel(list(Xfactors), list(Yfactors), np.atleast_2d(B)).truncated(Fac)
    scores = model.scores(x)
    fitted = tk.TuckerModel(Core[Fac - 1], [scores, *model.x_factors[1:]]).to_dense()
    squares = _sums_of_squares(x, [fitted])
    if is_given(show) and show > 0:
        print(f" {Fac} components explain {squares[1, 1]:.4f} % of X")
    return model.predict(x), scores, squares, x - fitted


def _core(x: Array, factors: list[Array]) -> Array:
    data = as_real_data(x, "npls")
    return least_squares_core(data, factors) * data.scale


def _sums_of_squares(x: Array, models: Any) -> Array:
    """What no model and then each model leaves, and the percentage that it explains."""
    left = np.array([np.nansum(x**2), *(np.nansum((x - model) ** 2) for model in models)])
    return np.column_stack([left, 100 * (1 - left / (left[0] or 1))])
