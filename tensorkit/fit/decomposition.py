"""The result of every solver."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Generic, Self, TypeVar

import numpy as np

from tensorkit._types import Array
from tensorkit.models import Model
from tensorkit.tensors import EntryTensor, Labels, SparseTensor
from tensorkit.tensors.convert import as_tensor, is_data_array, labels_of
from tensorkit.tensors.tables import is_table, labelled_frame, positions_in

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

    def __new__(cls, relative_error: Iterable[float], seconds: Iterable[float] = ()) -> Self:
        history = super().__new__(cls, map(float, relative_error))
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
    labels : Labels or None
        Those of the data, if it came from a table or from xarray.
    """

    method: str
    model: ModelT
    relative_error: float
    status: Status
    history: History
    options: dict[str, Any]
    info: dict[str, Any]
    labels: Labels | None = None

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

    def predict(self, indices: Any) -> Array:
        """The model's entries at an (n_entries, ndim) array of positions, or at a frame of labels.

        A frame's columns are matched to the modes by name.
        """
        return self.model.predict(self._positions(indices))

    def impute(self, x: Any) -> Any:
        """An array of x with its unknown entries, and no others, taken from the model.

        A `DataArray` comes back as one.
        """
        tensor, labels = as_tensor(x, "x"), labels_of(x)
        if isinstance(tensor, SparseTensor):
            raise TypeError("x is sparse, so what is absent is zero and nothing is left to fill.")
        if tensor.shape != self.model.shape:
            raise ValueError(f"x has shape {tensor.shape}, but the model has {self.model.shape}.")
        if labels and self.labels and labels != self.labels:
            raise ValueError("x has other labels than the data that was fitted, or another order.")
        filled = tensor.to_dense() if isinstance(tensor, EntryTensor) else tensor.copy()
        np.copyto(filled, self.to_dense(), where=np.isnan(filled))
        return x.copy(data=filled) if is_data_array(x) else filled

    def factor_frame(self, mode: int | str) -> Any:
        """One mode's factor as a data frame, with a row for each label.

        It is of the library that the data came from. In pandas the labels are its index.
        """
        labels = self._require_labels("factor_frame", "Use model.factors.")
        mode = labels.mode(mode)
        columns = {f"component_{r}": column for r, column in enumerate(self.model.factors[mode].T)}
        return labelled_frame(labels, mode, columns)

    def _positions(self, indices: Any) -> Any:
        if not is_table(indices):
            return indices
        return positions_in(indices, self._require_labels("A frame", "Pass an array of positions."))

    def _require_labels(self, what: str, advice: str) -> Labels:
        if self.labels is None:
            raise ValueError(
                f"{what} needs labels, but the data that was fitted had none. {advice}"
            )
        return self.labels
