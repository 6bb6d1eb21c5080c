"""The result of every solver."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Self

import numpy as np

from tensorkit import _html
from tensorkit._arrays.norms import norm
from tensorkit._checks import as_integer, unwrapped
from tensorkit._devices import is_dask_array, is_on_device, to_host
from tensorkit._entries.sorting import count_by_mode
from tensorkit._types import Array
from tensorkit.data.elsewhere import imputed, lazy_entries
from tensorkit.data.home import Home
from tensorkit.fit.ranking import best_first, known_along
from tensorkit.losses import Gaussian, Huber, Loss, Poisson
from tensorkit.models import NewSlices, Predictor
from tensorkit.tensors import EntryTensor, Labels, SparseTensor
from tensorkit.tensors.align import Aligned, aligned_tensor
from tensorkit.tensors.convert import as_tensor, is_data_array, labels_of, refuse_ambiguous
from tensorkit.tensors.labels import as_label_array, mode_number
from tensorkit.tensors.partitioned import PartitionedTensor
from tensorkit.tensors.tables import is_table, labelled_frame, positions_in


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
class Decomposition[ModelT: Predictor]:
    """A fitted model, and how the fit went.

    Attributes
    ----------
    method : str
        The name of the solver.
    model : CPModel, TuckerModel, FactorModel or NeighbourModel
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
    known : array or None
        The cells that `recommend` leaves out, as sorted indices or as a mask.
    home : Home or None
        Where the data lay, if not in memory. It is not saved.
    """

    method: str
    model: ModelT
    relative_error: float
    status: Status
    history: History
    options: dict[str, Any]
    info: dict[str, Any]
    labels: Labels | None = None
    known: Array | None = None
    home: Home | None = None

    @property
    def converged(self) -> bool:
        return self.status is Status.CONVERGED

    @property
    def n_iter(self) -> int:
        return len(self.history)

    @property
    def loss(self) -> Loss:
        """What was minimised. Its `mean` turns the model's entries into expected ones."""
        if isinstance(loss := self.options.get("loss"), Loss):
            return Huber(self.info.get("threshold")) if loss.needs_threshold else loss
        return Poisson() if self.method == "cp_apr" else Gaussian()

    def summary(self) -> dict[str, Any]:
        """The main facts, as plain numbers and text."""
        return {
            "method": self.method,
            "model": repr(self.model),
            "shape": list(self.model.shape),
            "modes": list(self.labels.names) if self.labels else None,
            "relative_error": self.relative_error,
            "status": str(self.status),
            "iterations": self.n_iter,
        }

    def _repr_html_(self) -> str:
        return _html.facts(self.summary())

    def __repr__(self) -> str:
        iterations = f"{self.n_iter} iteration{'s' * (self.n_iter != 1)}"
        return (
            f"{self.method}: {self.model!r}\n"
            f"relative error {self.relative_error:.4g}, {self.status} after {iterations}"
        )

    def to_dense(self) -> Any:
        """Every entry of the model. It is lazy, or on a device, if the data was."""
        if self.home and self.home.chunks:
            return lazy_entries(self.model, self.home.chunks)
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
        inner, labels, model = (
            x.data if is_data_array(x) else x,
            labels_of(x),
            unwrapped(self.model),
        )
        stays = is_dask_array(inner) or is_on_device(inner) or isinstance(x, PartitionedTensor)
        tensor = inner if stays else as_tensor(x, "x")
        if isinstance(tensor, SparseTensor) or getattr(x, "absent", None) == "zero":
            raise TypeError("x is sparse, so what is absent is zero and nothing is left to fill.")
        if tensor.shape != self.model.shape:
            raise ValueError(f"x has shape {tensor.shape}, but the model has {self.model.shape}.")
        if labels and self.labels and labels != self.labels:
            raise ValueError("x has other labels than the data that was fitted, or another order.")
        if stays:
            filled = imputed(tensor, model, self.loss.mean)
        else:
            filled = tensor.to_dense() if isinstance(tensor, EntryTensor) else tensor.copy()
            np.copyto(filled, self.loss.mean(model.to_dense()), where=np.isnan(filled))
        return x.copy(data=filled) if is_data_array(x) else filled

    def interval(self, indices: Any, level: float = 0.9) -> tuple[Array, Array]:
        """After `pmf`: for each entry, bounds on a new observation, with probability `level`."""
        return self.model.interval(self._positions(indices), level)

    def recommend(
        self, row: Any, n: int = 10, *, mode: int | str = -1, exclude_known: bool = True
    ) -> tuple[Array, Array]:
        """The `n` items with the highest predictions, best first, and those predictions.

        Parameters
        ----------
        row : a position or, if the data had labels, a label
            For a tensor, a tuple of one for each mode but `mode`, such as (user, item).
        mode : int or str
            The mode to choose from. The result holds its labels, or else its positions.
        exclude_known : bool
            Leave out the cells that were known or, in sparse data, nonzero.
        """
        n, mode = as_integer(n, "n"), self._mode(mode)
        others = [other for other in range(self.model.ndim) if other != mode]
        # A matrix's one label may itself be a tuple.
        sequences = (
            list | np.ndarray if self.labels and len(others) == 1 else list | tuple | np.ndarray
        )
        keys = list(row) if isinstance(row, sequences) and np.iterable(row) else [row]
        if len(keys) != len(others):
            raise ValueError(f"row must name one slice in each of modes {others}, but is {row!r}.")
        cell = [*map(self._position, keys, others, strict=True)]
        cell.insert(mode, 0)
        items, scores = self._best_along(mode, cell, n, exclude_known)
        return self._named(items, mode), scores

    def similar(self, item: Any, n: int = 10, *, mode: int | str = -1) -> tuple[Array, Array]:
        """The `n` slices of a mode that are most like one of them, and their similarities.

        That is the cosine between the model's slices, biases aside, or GroupLens's correlation.
        `item` and the result are labels if the data had labels, and positions otherwise. A slice
        with no known entry is like no other.
        """
        n, mode = as_integer(n, "n"), self._mode(mode)
        index = self._position(item, mode)
        similarities, unseen = self.model._similarities(mode, index), self._unseen(mode)
        excluded = np.append(np.flatnonzero(unseen | unseen[index]), index)
        items, scores = best_first(similarities, n, excluded)
        return self._named(items, mode), scores

    def fold_in(self, new: Any, mode: int | str = 0) -> Decomposition[ModelT]:
        """A result for new slices, such as new users, with the other modes held as they are.

        `new` holds their known entries. Its other modes are matched by label, or else by position.
        """
        mode = self._mode(mode)
        refuse_ambiguous(new, "new", "fold_in")
        tensor, labels = aligned_tensor(new, "new", self.model.shape, self.labels, mode)
        whole = tensor.to_dense() if isinstance(tensor, SparseTensor) else tensor
        (indices, values), shape = Aligned(whole, labels).entries(), tensor.shape
        if "c" in (values.dtype.kind, self.model.dtype.kind):
            raise TypeError("fold_in takes only real data and models, but one is complex.")
        values = values.astype(float)
        model = self.model._refitted(mode, NewSlices(indices, values, shape, self.relative_error))
        error = norm(model.predict(indices) - values) / (norm(values) or 1.0)
        known = indices[values != 0] if isinstance(tensor, SparseTensor) else indices
        history = History([error], [0.0])
        return Decomposition(
            self.method, model, error, self.status, history, self.options, {}, labels, known
        )

    def factor_frame(self, mode: int | str) -> Any:
        """One mode's factor as a data frame, with a row for each label.

        It is of the library that the data came from. In pandas the labels are its index.
        """
        labels = self._require_labels("factor_frame", "Use model.factors.")
        mode = labels.mode(mode)
        if not hasattr(self.model, "factors"):
            raise TypeError(f"The model of {self.method} has no factors.")
        columns = {
            f"component_{r}": column for r, column in enumerate(to_host(self.model.factors[mode]).T)
        }
        return labelled_frame(labels, mode, columns)

    def _best_along(
        self, mode: int, cell: list[int], n: int, exclude_known: bool
    ) -> tuple[Array, Array]:
        if self.model.dtype.kind == "c":
            raise TypeError("The model is complex, so its entries have no order.")
        if not exclude_known:
            return best_first(self.model._fibre(mode, cell), n, np.empty(0, int))
        if self.home and self.home.entries:
            return best_first(
                self.model._fibre(mode, cell), n, self.home.entries.known_along(mode, cell)
            )
        if self.known is None:
            raise ValueError(
                "Every entry was known, or the data was not in memory, so the result has no list "
                "of what to leave out. Fit a SparseTensor to leave out only the nonzero ones, or "
                "give recommend exclude_known=False."
            )
        return best_first(self.model._fibre(mode, cell), n, known_along(self.known, mode, cell))

    def _unseen(self, mode: int) -> Array:
        """Which slices had no known entry."""
        size, known = self.model.shape[mode], self.known
        if known is None:
            return np.zeros(size, bool)
        if known.dtype == bool:
            return np.logical_not(np.moveaxis(known, mode, 0).any(axis=tuple(range(1, known.ndim))))
        return count_by_mode(known, mode, size) == 0

    def _mode(self, mode: int | str) -> int:
        return mode_number(mode, self.model.shape, self.labels)

    def _position(self, key: Any, mode: int) -> int:
        if self.labels:
            return int(
                self.labels.positions(mode, as_label_array(_alone(key), self.labels.names[mode]))[0]
            )
        position, size = as_integer(key, f"A position in mode {mode}", 0), self.model.shape[mode]
        if position >= size:
            raise ValueError(f"Mode {mode} has positions 0 to {size - 1}, and no {position}.")
        return position

    def _named(self, positions: Array, mode: int) -> Array:
        return self.labels.values[mode][positions] if self.labels else positions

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


def _alone(label: Any) -> Array:
    return np.fromiter([label], object) if isinstance(label, tuple | bytes) else np.array([label])
