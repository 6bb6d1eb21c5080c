"""The commands that read data."""

import contextlib
import inspect
import io
import math
from argparse import Namespace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import tensorkit as tk
from tensorkit._extras import require
from tensorkit.cli.demo import run_demo
from tensorkit.data import as_data
from tensorkit.io.atomic import check_destination
from tensorkit.io.formats import LAZY, TABLES, format_of
from tensorkit.io.options import Options
from tensorkit.models import Predictor
from tensorkit.tensors.convert import labelled_like
from tensorkit.tensors.tables import is_table

METHODS = (
    *("cp", "cp_als", "cp_apr", "cp_arls", "cp_nmu", "cp_opt", "dtld"),
    *("hosvd", "hooi", "nonnegative_tucker", "trace_norm_completion", "complete"),
    *("svd", "em_svd", "matrix_factorization", "pmf", "grouplens"),
)
_SOLVER_OPTIONS = (
    *("max_error", "penalty", "nonnegative", "loss", "randomized"),
    *("tol", "max_iter", "max_time", "checkpoint"),
)
_CONNECTING_SECONDS = 10


class Answer(NamedTuple):
    facts: dict[str, Any]
    text: str = ""
    """For a person. Left out, the facts are listed."""


def info(options: Namespace) -> Answer:
    """Describe a file."""
    content = _load(options)
    if isinstance(content, tk.Decomposition):
        return Answer(content.summary())
    if is_table(content):
        return Answer({"kind": "table", "rows": len(content), "columns": list(content.columns)})
    if isinstance(content, Predictor):
        return Answer({"model": repr(content), "shape": content.shape})
    if isinstance(content, dict | list | tuple):
        return Answer({"kind": type(content).__name__, "items": len(content)})
    data = as_data(content)
    return Answer(
        {
            "kind": type(content).__name__,
            "shape": data.shape,
            "modes": data.labels and data.labels.names,
            "dtype": str(content.dtype),
            "known": math.prod(data.shape) - data.n_unknown,
            "unknown": data.n_unknown,
            "listed": len(content.indices) if hasattr(content, "indices") else None,
            "norm": math.sqrt(data.squared_norm) * data.scale,
        }
    )


def fit(options: Namespace) -> Answer:
    """Decompose a tensor."""
    solver = getattr(tk, options.method)
    takes, given = inspect.signature(solver).parameters, _given(options, *_SOLVER_OPTIONS)
    if ranks := options.rank:
        if len(ranks) > 1 and "ranks" not in takes:
            raise ValueError(f"{options.method} takes one --rank, not {len(ranks)}.")
        given["ranks" if "ranks" in takes else "rank"] = ranks if len(ranks) > 1 else ranks[0]
    elif any(takes[k].default is takes[k].empty for k in {"rank", "ranks"} & set(takes)):
        raise ValueError(f"{options.method} needs --rank. `tensorkit rank` helps to choose one.")
    for name in given.keys() - takes.keys():
        raise ValueError(f"{options.method} takes no --{name.replace('_', '-')}.")
    if "rng" in takes:
        given["rng"] = options.rng
    _check_result_file(options.out, options)
    with _cluster(options):
        result = solver(_tensor(options), **given)
    return Answer(result.summary() | {"out": _save_result(options.out, result)})


def complete(options: Namespace) -> Answer:
    """Fill in the unknown entries."""
    check_outputs([options.data], options.out)
    _check_result_file(options.model, options)
    if (
        options.out
        and options.model
        and Path(options.out).resolve() == Path(options.model).resolve()
    ):
        raise ValueError("--out and --model name the same file, so one would be lost.")
    x = _tensor(options)
    result = tk.complete(x, rng=options.rng, max_time=options.max_time)
    _save_result(options.model, result)
    if options.out:
        filled = result.impute(x)
        is_plain = isinstance(filled, np.ndarray)
        tk.save(options.out, labelled_like(x, filled) if is_plain else filled)
    facts = {"expected_rmse": result.info.get("expected_rmse"), "out": options.out}
    return Answer(result.summary() | facts)


def rank(options: Namespace) -> Answer:
    """Choose the number of CP components."""
    _check_result_file(options.out, options)
    given = _given(options, "nonnegative", "loss", "max_time")
    selection = tk.select_rank(_tensor(options), chain(*options.ranks), rng=options.rng, **given)
    _save_result(options.out, selection.best)
    return Answer({k: v for k, v in vars(selection).items() if k != "results"}, repr(selection))


def report(options: Namespace) -> Answer:
    """Write a page of pictures about a result."""
    out = options.out or str(Path(options.result).with_suffix(".html"))
    check_outputs([options.result, options.data], out)
    tk.plot.report(load_result(options.result), out, x=options.data and _tensor(options))
    return Answer({"out": out})


def demo(options: Namespace) -> Answer:
    """Run the four core solvers on real data."""
    if not options.json:
        run_demo()
        return Answer({})
    with contextlib.redirect_stdout(io.StringIO()) as text:
        run_demo()
    return Answer({"lines": text.getvalue().splitlines()})


def load_result(path: str) -> tk.Decomposition[Any]:
    result = tk.load(path) if format_of(Path(path)) == "npz" else None
    if not isinstance(result, tk.Decomposition):
        raise ValueError(f"{path} holds no result. `tensorkit fit --out model.npz` saves one.")
    return result


def check_outputs(inputs: list[str | None], out: str | None) -> None:
    """Before the work, which may be long."""
    if out and Path(out).resolve() in [Path(each).resolve() for each in inputs if each]:
        raise ValueError(f"{out} is an input, and would be lost. Choose another name.")
    if out:
        check_destination(Path(out))


def _cluster(options: Namespace) -> contextlib.AbstractContextManager[Any]:
    if not options.scheduler:
        return contextlib.nullcontext()
    if (form := format_of(Path(options.data), options.format)) not in LAZY:
        raise ValueError(f"--scheduler needs data in one of {', '.join(LAZY)}, not {form}.")
    options.lazy = "dask"
    return require("distributed", "dask").Client(options.scheduler, timeout=_CONNECTING_SECONDS)


def _check_result_file(out: str | None, options: Namespace) -> None:
    check_outputs([options.data], out)
    if out and format_of(Path(out)) not in ("npz", "mat", "tns"):
        raise ValueError(f"{out} cannot hold a model. Use .npz or, for MATLAB, .mat or .tns.")


def _save_result(out: str | None, result: tk.Decomposition[Any]) -> str | None:
    if out:
        tk.save(out, result if format_of(Path(out)) == "npz" else result.model)
    return out


def _load(options: Namespace) -> Any:
    if options.modes and not options.absent:
        raise ValueError(
            "Say what an entry with no row is: --absent zero, as for counts, or --absent missing."
        )
    return tk.load(options.data, **_given(options, *Options._fields, "format"))


def _tensor(options: Namespace) -> Any:
    if not options.modes and format_of(Path(options.data), options.format) in TABLES:
        raise ValueError(f"{options.data} is a table. Name its columns with --modes and --value.")
    if isinstance(x := _load(options), tk.Decomposition):
        raise ValueError(f"{options.data} holds a result, not data.")
    return x


def _given(options: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(options, name)) is not None}
