"""CP by least squares on sampled fibres."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, Protocol

import numpy as np

from tensorkit._arrays.eigen import leverage
from tensorkit._arrays.entrywise import entrywise
from tensorkit._arrays.norms import unit_columns
from tensorkit._checks import as_choice, as_integer
from tensorkit._entries.lookup import RowLookup
from tensorkit._entries.sorting import group_by_modes
from tensorkit._threads import thread_count
from tensorkit._types import Array, RngLike, Shape
from tensorkit.data import CompleteData, as_complete_data, require_real
from tensorkit.fit import Callback, Controls, Decomposition, State, run
from tensorkit.models import CPModel
from tensorkit.solvers.degeneracy import divergence
from tensorkit.solvers.gradient.samples import Sampler
from tensorkit.solvers.starts import as_init, random_matrix, start_factors

_EPOCH, _PATIENCE, _FIT_SAMPLES = 5, 5, 1 << 14
_OVERSAMPLING, _BLUR = 10, 0.01


def cp_arls(
    x: Any,
    rank: int,
    *,
    sampling: Literal["leverage", "mixed", "uniform"] = "leverage",
    n_samples: int | None = None,
    init: Literal["sketch", "random"] | CPModel = "sketch",
    tol: float = 1e-4,
    max_iter: int = 1000,
    max_time: float | None = None,
    rng: RngLike = None,
    callback: Callback | None = None,
    progress: bool | None = None,
) -> Decomposition[CPModel]:
    """CP by alternating least squares on a fresh sample of fibres for each update.

    An iteration is five sweeps. The errors in `history`, but for the last, are estimates.

    Parameters
    ----------
    x : array or SparseTensor
        A real tensor with no unknown entries.
    rank : int
    sampling : "leverage", "mixed" or "uniform"
        By the factors' leverage scores (Larsen and Kolda, 2022); or evenly, with or without first
        mixing the slices of a dense copy of x (Battaglino, Ballard and Kolda, 2018).
    n_samples : int, optional
        The fibres for each update. Left out, 2¹⁷ of sparse data, and 200 · rank of dense.
    init : "sketch", "random" or CPModel
        "sketch" takes the leading singular vectors of random sums of sampled fibres. A random start
        stalls more often.
    tol : float
        Stop once five iterations in a row lower the relative error by less than this.
    max_iter, max_time, rng, callback, progress
        As in `cp_als`.

    Examples
    --------
    >>> import tensorkit as tk
    >>> tk.cp_arls(tk.outer([3, 4], [1, 0], [0, 2]), 1, rng=0).model.weights.round(6)
    array([10.])
    """
    rank = as_integer(rank, "rank")
    controls = Controls(tol, max_iter, max_time, rng, callback, progress)
    data = as_complete_data(x, "cp_arls", "cp_als fits the known ones.")
    require_real(data, "cp_arls")
    start = as_init(init, ("sketch", "random"), CPModel, data, (rank,) * len(data.shape))
    as_choice(sampling, "sampling", ("leverage", "mixed", "uniform"))
    usual = 1 << 17 if data.is_sparse else 200 * rank
    count = usual if n_samples is None else as_integer(n_samples, "n_samples", rank)
    factors = rank if start == "sketch" else start_factors(data, rank, start, controls)
    modes = range(len(data.shape))
    models = sampled_epochs(data, factors, modes, sampling, count, _EPOCH, controls.rng)
    states = best_so_far(models, error_estimator(data, _FIT_SAMPLES, controls.rng), _PATIENCE)
    options = {"rank": rank, "sampling": sampling, "n_samples": count, "init": start}
    return run("cp_arls", data, states, controls, options | controls.options, divergence)


def sampled_epochs(
    data: CompleteData,
    start: Sequence[Array] | int,
    modes: Sequence[int],
    sampling: str,
    n_samples: int,
    epoch: int,
    rng: np.random.Generator,
) -> Iterator[CPModel]:
    """The model after every `epoch` sweeps. A rank as `start` asks for a sketch."""
    require_real(data, "cp_arls")
    mixer = _Mixer(data.shape, rng) if sampling == "mixed" else None
    fibres: _Fibres
    if mixer:
        fibres = _OfArray(mixer.mix_tensor(data.to_dense()))
    else:
        fibres = _OfEntries(data) if data.is_sparse else _OfArray(data.to_dense())
    if isinstance(start, int):
        factors = [
            _sketch(fibres, data.shape, mode, start, n_samples, rng)
            for mode in range(len(data.shape))
        ]
    else:
        factors = [factor.astype(float) for factor in start]
        factors = [mixer.mix(f, mode) if mixer else f for mode, f in enumerate(factors)]
    while True:
        for mode in [*modes] * epoch:
            others = factors[:mode] + factors[mode + 1 :]
            cells, design, shares = _draw(others, n_samples, sampling == "leverage", rng)
            weighted = design * shares[:, None]
            inverse = np.linalg.pinv(design.T @ weighted, 1e-13, hermitian=True)
            factors[mode], weights = unit_columns(fibres.times(mode, cells, weighted) @ inverse)
        plain = [mixer.unmix(f, mode) if mixer else f for mode, f in enumerate(factors)]
        yield CPModel(weights, plain).astype(data.dtype)


def error_estimator(
    data: CompleteData, n_cells: int, rng: np.random.Generator
) -> Callable[[CPModel], float]:
    """The relative error, judged on one fixed sample of cells."""
    kind = "stratified" if data.is_sparse else "uniform"
    cells = Sampler(data, kind, n_cells // 2 + 1, n_cells // 2).draw(rng)

    def error(model: CPModel) -> float:
        misses = model._entries(cells.indices) - cells.values
        return math.sqrt(cells.weights @ misses**2 / (data.squared_norm or 1))

    return error


def best_so_far(
    models: Iterator[CPModel], error_of: Callable[[CPModel], float], patience: int
) -> Iterator[State[CPModel]]:
    """The distance is the largest gain of the last `patience` models."""
    least, gains = math.inf, []
    for model in models:
        error = error_of(model)
        gains.append(max(least - error, 0.0))
        if not error >= least:
            best, least = model, error
        yield State(best.normalized, least, max(gains[-patience:]), error_is_final=False)


def _draw(
    factors: Sequence[Array], count: int, by_leverage: bool, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Rows of the Khatri-Rao product: their indices, themselves, and the weight of each."""
    columns, design, chances = [], np.ones(1), np.ones(count)
    for factor in factors:
        if by_leverage:
            scores = leverage(factor)
            drawn = rng.permutation(
                np.arange(len(factor)).repeat(rng.multinomial(count, scores / scores.sum()))
            )
            chances *= scores[drawn]
        else:
            drawn = rng.integers(len(factor), size=count)
        columns.append(drawn)
        design = design * factor.take(drawn, axis=0)
    return np.transpose(columns), design, 1 / chances


def _sketch(
    fibres: _Fibres, shape: Shape, mode: int, rank: int, count: int, rng: np.random.Generator
) -> Array:
    factor = random_matrix(rng, (shape[mode], rank), np.dtype(float))
    if mode:  # The first update finds mode 0.
        cells = fibres.some(mode, count, rng)
        sums = fibres.times(mode, cells, rng.standard_normal((len(cells), rank + _OVERSAMPLING)))
        leading = np.linalg.svd(sums, full_matrices=False)[0][:, :rank]
        # A row of zeros would never be sampled.
        factor[:, : leading.shape[1]] = leading + _BLUR * factor[:, : leading.shape[1]]
    return factor


class _Fibres(Protocol):
    def some(self, mode: int, count: int, rng: np.random.Generator) -> Array:
        """The cells, in the other modes, of up to `count` random fibres that are stored."""

    def times(self, mode: int, cells: Array, rows: Array) -> Array:
        """Σ fibre ∘ row, for the fibres of a mode through `cells` of the other modes."""


class _OfArray:
    def __init__(self, values: Array) -> None:
        self._values = values

    def some(self, mode: int, count: int, rng: np.random.Generator) -> Array:
        return rng.integers(
            np.delete(self._values.shape, mode), size=(count, self._values.ndim - 1)
        )

    def times(self, mode: int, cells: Array, rows: Array) -> Array:
        return np.moveaxis(self._values, mode, -1)[tuple(cells.T)].T @ rows


class _OfEntries:
    def __init__(self, data: CompleteData) -> None:
        from scipy.sparse import csr_array

        self._indices, self._by_mode = data.nonzeros()[0], []
        for mode, size in enumerate(data.shape):
            others = [other for other in range(len(data.shape)) if other != mode]
            keys, (values, places, starts) = group_by_modes(
                *data.nonzeros(), data.shape, others, [mode]
            )
            lookup = RowLookup(keys[starts[:-1]], tuple(data.shape[other] for other in others))
            self._by_mode.append(
                (lookup, csr_array((values, places[:, 0], starts), (len(starts) - 1, size)))
            )

    def some(self, mode: int, count: int, rng: np.random.Generator) -> Array:
        chosen = rng.integers(len(self._indices) or 1, size=min(count, len(self._indices)))
        return np.delete(self._indices[chosen], mode, axis=1)

    def times(self, mode: int, cells: Array, rows: Array) -> Array:
        lookup, fibres = self._by_mode[mode]
        found = lookup.find(cells)
        return fibres[found[found >= 0]].T @ rows[found >= 0]


class _Mixer:
    """Random signs and a cosine transform in each mode, which even out the fibres' importance."""

    def __init__(self, shape: Sequence[int], rng: np.random.Generator) -> None:
        self._signs = [rng.choice(np.array([-1, 1], np.float32), (size, 1)) for size in shape]

    def mix_tensor(self, x: Array) -> Array:
        from scipy.fft import dctn

        first, *rest = np.ix_(*(signs[:, 0] for signs in self._signs))
        signed = entrywise(np.multiply, x, math.prod(rest))
        signed *= first
        return dctn(signed, norm="ortho", overwrite_x=True, workers=thread_count())

    def mix(self, factor: Array, mode: int) -> Array:
        from scipy.fft import dct

        return dct(factor * self._signs[mode], axis=0, norm="ortho") if factor.size else factor

    def unmix(self, factor: Array, mode: int) -> Array:
        from scipy.fft import idct

        return idct(factor, axis=0, norm="ortho") * self._signs[mode]
