"""The report: what it says about a result."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from tensorkit._checks import unwrapped
from tensorkit._html import facts, paragraph, table
from tensorkit.diagnostics import RankSelection, core_consistency, slice_diagnostics
from tensorkit.fit import Decomposition
from tensorkit.io.atomic import replacing
from tensorkit.losses import Gaussian
from tensorkit.models import CPModel, FactorModel, Model, TuckerModel
from tensorkit.plot.canvas import shortened
from tensorkit.plot.cores import core
from tensorkit.plot.factors import components, mode_names
from tensorkit.plot.markup import cards, document, picture
from tensorkit.plot.ranks import rank_evidence
from tensorkit.plot.runs import convergence
from tensorkit.plot.slices import outliers
from tensorkit.tensors.convert import as_tensor

_MOST_COMPONENTS, _LARGEST_CORE = 12, 30_000


def report(
    result: Decomposition[Any],
    path: str | os.PathLike[str],
    *,
    x: Any = None,
    selection: RankSelection | None = None,
    mode: int | str = 0,
) -> None:
    """Write one HTML file about a result. It has no scripts and needs no other file.

    Parameters
    ----------
    result : Decomposition
        Of any solver. The report shows what applies to its model.
    path : str or Path
        A file that is already there stays whole until the new one is complete.
    x : the data that was fitted, optional
        Adds the outliers of a model with factors, and the core consistency of a CP fit.
    selection : RankSelection, optional
        Adds the evidence for the rank.
    mode : int or str
        The mode in which to look for outliers.
    """
    if not isinstance(result, Decomposition):
        raise TypeError(f"result must be what a solver returned, but is a {type(result).__name__}.")
    if x is not None and (shape := as_tensor(x, "x").shape) != result.model.shape:
        raise ValueError(f"x has shape {shape}, but the model has {result.model.shape}.")
    with replacing(Path(path)) as draft:
        title = f"{result.method}: {_product(result.model.shape)} tensor"
        draft.write_text(document(title, _sections(result, x, selection, mode)), "utf-8", "replace")


def _sections(
    result: Decomposition[Any], x: Any, selection: RankSelection | None, mode: int | str
) -> Iterator[tuple[str, str]]:
    model = unwrapped(result.model)
    judged = x is not None and model.dtype.kind != "c"
    yield "Summary", _summary(result, x if judged else None)
    if selection is not None:
        yield "Choice of rank", picture(rank_evidence, selection) + selection._repr_html_()
    if isinstance(model, Model | FactorModel):
        yield "Components", picture(components, result, n=_MOST_COMPONENTS)
    if isinstance(model, TuckerModel):
        yield "Core", picture(core, result)
    if judged and isinstance(model, Model | FactorModel):
        yield "Outliers", _outliers(result, x, mode)
    if result.n_iter > 1:
        yield "Convergence", picture(convergence, result)
    if result.info:
        yield "Findings of the method", facts(_flattened(result.info))
    yield "Options", facts(_flattened(result.options))


def _summary(result: Decomposition[Any], x: Any) -> str:
    model = unwrapped(result.model)
    figures = {"relative error": f"{result.relative_error:.4g}"}
    if isinstance(model, CPModel | FactorModel):
        figures["rank"] = str(model.rank)
    if isinstance(model, TuckerModel):
        figures["ranks"] = _product(model.ranks)
    if x is not None and _has_core_consistency(result):
        figures["core consistency"] = f"{core_consistency(x, result):.4g} %"
    figures |= {"status": result.status, "iterations": f"{result.n_iter:,}"}
    names = mode_names(None, result.labels, model.ndim)
    places: Iterable[Any] = result.labels.values if result.labels else map(range, model.shape)
    modes = (
        (name, f"{len(own):,}", shortened(own[0]), shortened(own[-1]))
        for name, own in zip(names, places, strict=True)
    )
    return cards(figures) + table(modes, ["mode", "size", "first", "last"])


def _has_core_consistency(result: Decomposition[Any]) -> bool:
    """It judges a least-squares CP fit, and says nothing about a matrix."""
    model = unwrapped(result.model)
    is_plain_cp = isinstance(model, CPModel) and isinstance(result.loss, Gaussian)
    return is_plain_cp and model.ndim > 2 and model.rank**model.ndim <= _LARGEST_CORE


def _outliers(result: Decomposition[Any], x: Any, mode: int | str) -> str:
    found = slice_diagnostics(x, result, mode)
    advice = "Slices above the level line are fitted badly. Those right of the other bend the fit."
    worst = found._repr_html_() if len(found.outliers) else ""
    return paragraph(advice) + picture(outliers, found) + worst


def _flattened(settings: Mapping[str, Any]) -> dict[str, Any]:
    """With a row for each item of an inner dict, such as the shares of a blend."""
    rows: dict[str, Any] = {}
    for name, value in settings.items():
        is_dict = isinstance(value, Mapping)
        rows |= {f"{name}: {key}": value[key] for key in value} if is_dict else {name: value}
    return rows


def _product(sizes: tuple[int, ...]) -> str:
    return " × ".join(f"{size:,}" for size in sizes)
