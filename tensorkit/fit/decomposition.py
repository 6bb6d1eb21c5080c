"""The result of every solver."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from tensorkit._checks import as_array
from tensorkit._types import Array
from tensorkit.models import Model

ModelT = TypeVar("ModelT", bound=Model, covariant=True)


class Status(StrEnum):
    """Why a run stopped."""

    CONVERGED = "converged"
    MAX_ITER = "max_iter"
    MAX_TIME = "max_time"
    STOPPED = "stopped"
    INTERRUPTED = "interrupted"
    DEGENERATE = "degenerate"


class History(tuple[float, ...]):
    """The relative error after each iteration. `seconds` holds the time from the start to each."""

    seconds: Array

    def __new__(cls, errors: Iterable[float], seconds: Iterable[float] = ()) -> Self:
        history = super().__new__(cls, map(float, errors))
        history.seconds = np.fromiter(seconds, float)
        return history

    @property
    def relative_error(self) -> Array:
        return np.array(self)


@dataclass(frozen=True, eq=False, repr=False)
class Decomposition(Generic[ModelT]):
    """A fitted model, and how the fit went.

    Attributes
    ----------
    method : str
        The name of the solver.
    model : CPModel or TuckerModel
    relative_error : float
        ``norm(x - model) / norm(x)`` over the known entries.
    status : Status
        Why the run stopped.
    history : History
        The error and the time at each iteration.
    options : dict
        The arguments that repeat the run, seed included: ``solver(x, **result.options)``.
    info : dict
        What is particular to the method, such as a duality gap.
    """

    method: str
    model: ModelT
    relative_error: float
    status: Status
    history: History
    options: dict[str, Any]
    info: dict[str, Any]

    @property
    def converged(self) -> bool:
        return self.status is Status.CONVERGED

    @property
    def n_iter(self) -> int:
        return len(self.history)

    def __repr__(self) -> str:
        iterations = f"{self.n_iter} iteration{'s' * (self.n_iter != 1)}"
        return (
            f"{self.method}: {self.model!r}\n"
            f"relative error {self.relative_error:.4g}, {self.status} after {iterations}"
        )

    def to_dense(self) -> Array:
        """Every entry of the model."""
        return self.model.to_dense()

    def predict(self, indices: ArrayLike) -> Array:
        """The model's entries at `indices`, an integer array of shape (n_entries, ndim)."""
        return self.model.predict(indices)

    def impute(self, x: ArrayLike) -> Array:
        """A copy of x with its unknown entries, and no others, taken from the model."""
        values = as_array(x, "x")
        if values.shape != self.model.shape:
            raise ValueError(f"x has shape {values.shape}, but the model has {self.model.shape}.")
        filled = values.copy()
        np.copyto(filled, self.to_dense(), where=np.isnan(values))
        return filled
