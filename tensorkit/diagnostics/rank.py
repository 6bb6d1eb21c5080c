"""Choosing the number of CP components."""

import math
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Any

import numpy as np

from tensorkit import _html
from tensorkit._checks import as_integer, as_seed
from tensorkit._types import Array, RngLike
from tensorkit.data import Data, as_real_data
from tensorkit.diagnostics.consistency import consistency
from tensorkit.diagnostics.held_out import trials
from tensorkit.diagnostics.matching import factor_match_score
from tensorkit.fit import ConvergenceWarning, Decomposition
from tensorkit.fit.progress import ProgressBar
from tensorkit.losses import Gaussian, Huber
from tensorkit.models import CPModel
from tensorkit.solvers.cp import cp
from tensorkit.solvers.cp.arguments import as_loss
from tensorkit.solvers.starts import random_positive
from tensorkit.tensors.convert import as_tensor

_ENOUGH_HELD = 1000
# Only the chosen rank is fitted to the end. A spare component would crawl on for long.
_ROUGH: dict[str, Any] = {"tol": 1e-5, "max_iter": 40, "max_starts": 2, "progress": False}
# A gain in prediction counts from this many standard errors, and this relative error.
_SIGNIFICANT, _ROUNDING = 1.5, 1e-5
_CONSISTENT, _STABLE = 50, 0.9
# A component that leaves at most this part of the held-out error is real, whatever else it does.
_DECISIVE = 0.6
# An entry is an outlier if every rank misses it by this many times the best rank's median miss.
_OUTLYING = 10
_LARGEST_CORE = 1 << 22
_COLUMNS = "rank", "error", "held-out error", "core consistency", "stability", ""


@dataclass(frozen=True, eq=False, repr=False)
class RankSelection:
    """The evidence on each rank, and the choice. It prints as a table.

    Attributes
    ----------
    rank : int
        The choice. `reason` says why, and `best` is its fit.
    ranks, relative_error, held_out_error, core_consistency, stability : arrays
        The columns of the table. The last two are NaN where they mean nothing, as for a matrix.
    results : dict
        Each rank's fit to all of the data. All but the chosen one are stopped early.
    """

    rank: int
    reason: str
    ranks: Array
    relative_error: Array
    held_out_error: Array
    core_consistency: Array
    stability: Array
    results: dict[int, Decomposition[CPModel]]

    @property
    def best(self) -> Decomposition[CPModel]:
        return self.results[self.rank]

    def __repr__(self) -> str:
        rows = [_COLUMNS, *self._rows()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ("  ".join(map(str.rjust, row, widths, strict=True)).rstrip() for row in rows)
        return "\n".join([*lines, self.reason])

    def _repr_html_(self) -> str:
        return _html.table(self._rows(), _COLUMNS) + _html.paragraph(self.reason)

    def _rows(self) -> Iterator[tuple[str, ...]]:
        for i, rank in enumerate(self.ranks):
            figures = (
                f"{self.relative_error[i]:.4g}",
                f"{self.held_out_error[i]:.4g}",
                f"{self.core_consistency[i]:.4g}",
                f"{self.stability[i]:.2f}",
            )
            mark = "chosen" * int(rank == self.rank)
            yield str(rank), *(figure.replace("nan", "-") for figure in figures), mark


def select_rank(
    x: Any,
    ranks: int | Iterable[int] = 8,
    *,
    rng: RngLike = None,
    progress: bool | None = None,
    **options: Any,
) -> RankSelection:
    """Fit CP at several ranks, and choose the highest that the data supports.

    A rank must predict hidden entries better than all lower ones. It must also be sound, with a
    core consistency of 50 % or more, unless prediction settles the matter alone: it cuts the error
    by 40 %, or no higher rank improves on it and its starts agree.

    Parameters
    ----------
    x : array, SparseTensor or ObservedTensor
    ranks : iterable of int, or int
        The ranks to try. One number means from 1 up to it.
    rng, progress
        As in `cp_als`.
    **options
        For `cp`, such as ``nonnegative=True`` or ``loss="poisson"``.

    Examples
    --------
    >>> import numpy as np, tensorkit as tk
    >>> rng = np.random.default_rng(0)
    >>> x = tk.CPModel(None, rng.standard_normal((3, 15, 2))).to_dense()
    >>> tk.select_rank(x + 0.1 * rng.standard_normal(x.shape), range(1, 5), rng=0).rank
    2
    """
    tried, seed = _as_ranks(ranks), as_seed(rng)
    if refused := sorted({"init", "entry_weights"} & set(options)):
        raise TypeError(f"select_rank fits several ranks to parts of x, so it takes no {refused}.")
    data, generator = as_real_data(x, "select_rank"), np.random.default_rng(seed)
    loss, rough = as_loss(options.get("loss", "gaussian")), _ROUGH | options
    rough["rng"] = seed
    if not (tests := trials(as_tensor(x, "x"), generator, _ENOUGH_HELD)):
        raise ValueError("x has too few entries to hold any out.")
    results, misses, stability = {}, [], []
    # Ranks that are too high are expected not to converge, and hiding may empty a slice.
    with ProgressBar("select_rank", len(tried), progress) as bar, warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "x has no known entry in")
        for rank in tried:
            partial = [cp(test.kept, rank, **rough).model for test in tests]
            pairs = zip(tests, partial, strict=True)
            misses.append(
                np.concatenate([t.squared_misses(m, loss) for t, m in pairs]) / len(tests)
            )
            start = random_positive(data.shape, rank, generator)
            fits = [cp(x, rank, init=init, **rough) for init in (None, start)]
            results[rank] = min(fits, key=lambda fit: fit.info["objective"])
            stability.append(_agreement([partial[0], *(fit.model for fit in fits)]))
            bar.update(len(results), results[rank].relative_error)
    if isinstance(loss, Huber):
        is_sound = np.min(misses, axis=0) <= _OUTLYING**2 * np.median(misses, axis=1).min()
        misses = [each[is_sound] for each in misses]
    is_plain = isinstance(loss, Gaussian)
    sound = np.array([_consistency(data, f) if is_plain else math.nan for f in results.values()])
    choice, reason = _choose(tried, misses, sound, np.array(stability))
    chosen = results[tried[choice]]
    results[tried[choice]] = cp(
        x, tried[choice], init=chosen.model, rng=seed, progress=progress, **options
    )
    if is_plain:
        sound[choice] = _consistency(data, results[tried[choice]])
    errors = np.array([fit.relative_error for fit in results.values()])
    held_out = np.sqrt([each.sum() for each in misses])
    return RankSelection(
        tried[choice],
        reason,
        np.array(tried),
        errors,
        held_out,
        sound,
        np.array(stability),
        results,
    )


def _as_ranks(ranks: Any) -> list[int]:
    listed = ranks if np.iterable(ranks) else range(1, as_integer(ranks, "ranks") + 1)
    if not (tried := sorted({as_integer(rank, "each of ranks") for rank in listed})):
        raise ValueError("ranks is empty. Pass the ranks to try, such as range(1, 7).")
    return tried


def _agreement(models: list[CPModel]) -> float:
    """The median match. A matrix's factors can be rotated, so they need not agree."""
    if models[0].ndim == 2:
        return math.nan
    return float(np.median([factor_match_score(a, b) for a, b in combinations(models, 2)]))


def _consistency(data: Data, fit: Decomposition[CPModel]) -> float:
    model = fit.model
    if model.ndim == 2 or model.rank**model.ndim > _LARGEST_CORE:
        return math.nan
    return consistency(data, model)


def _choose(
    ranks: list[int], misses: list[Array], consistencies: Array, stability: Array
) -> tuple[int, str]:
    """The place of the choice in `ranks`, and the reason."""
    useful = [0]
    for i in range(1, len(ranks)):
        gains = misses[useful[-1]] - misses[i]
        if gains.sum() > _SIGNIFICANT * gains.std() * len(gains) ** 0.5 + _ROUNDING**2:
            useful.append(i)
    last, choice = len(ranks) - 1, 0
    for before, i in pairwise(useful):
        is_decisive = misses[i].sum() < _DECISIVE**2 * misses[before].sum()
        is_plateau = i == useful[-1] != last and stability[i] >= _STABLE
        if is_decisive or is_plateau or not consistencies[i] < _CONSISTENT:
            choice = i
    if choice == last:
        why = "it is the highest that was tried, so try higher ones too"
    elif choice == useful[-1]:
        why = "no higher rank predicts hidden entries clearly better"
    else:
        why = f"higher ranks predict better, but their core consistency is below {_CONSISTENT} %"
    return choice, f"Rank {ranks[choice]}: {why}."
