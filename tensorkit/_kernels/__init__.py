"""All numba code: arrays in, arrays out.

Modules load on first use (`_kernels.matmul.matmul`), so that importing tensorkit skips numba.
"""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tensorkit._kernels import (
        admm,
        copy,
        cp,
        descent,
        gram,
        khatri_rao,
        matmul,
        neighbours,
        observed,
        poisson,
        posterior,
        sampled,
        sgd,
        sorting,
        sparse,
        sums,
        systems,
        tasks,
        unimodal,
    )

__all__ = [
    "admm",
    "copy",
    "cp",
    "descent",
    "gram",
    "khatri_rao",
    "matmul",
    "neighbours",
    "observed",
    "poisson",
    "posterior",
    "sampled",
    "sgd",
    "sorting",
    "sparse",
    "sums",
    "systems",
    "tasks",
    "unimodal",
]


def __getattr__(name: str) -> ModuleType:
    if name not in __all__:
        raise AttributeError(name)
    return import_module(f"{__name__}.{name}")
