"""The loop that runs every solver: stopping, history, callbacks, progress and Ctrl-C."""

import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np

from tensorkit._threads import serial_blas
from tensorkit.data import Data
from tensorkit.fit.controls import Controls, Iteration
from tensorkit.fit.decomposition import Decomposition, History, Status
from tensorkit.fit.gauge import relative
from tensorkit.fit.progress import ProgressBar
from tensorkit.models import Model, Predictor

_MARK_SPACING = 1.2


class ConvergenceWarning(UserWarning):
    """A run stopped before it converged, or its components diverge."""


@dataclass(slots=True)
class State[ModelT: Predictor]:
    """What a solver yields after each iteration. Later iterations must leave it as it is."""

    build: Callable[[], ModelT]
    """Makes the model, which most iterations never need."""
    relative_error: float
    distance: float
    """From convergence, by the solver's own measure. The run ends when it is below `tol`."""
    error_is_final: bool = True
    info: Mapping[str, Any] | None = None
    memory: dict[str, Any] | None = None
    """What the solver needs in order to go on from here, if there is a checkpoint to hold it."""

    @classmethod
    def measured(cls, data: Data, model: Model, distance: float, **info: Any) -> State[Any]:
        """For a solver whose own arithmetic does not give the error."""
        error = relative(data, data.squared_residual(model))
        return State(lambda: model, error, distance, True, info)


# A solver is a generator of states. One built on an optimizer that owns its loop is instead a
# function, which reports each state and is told whether to go on.
type States[ModelT: Predictor] = (
    Iterator[State[ModelT]] | Callable[[Callable[[State[ModelT]], bool]], object]
)


def run[ModelT: Predictor](
    method: str,
    data: Data,
    states: States[ModelT],
    controls: Controls,
    options: dict[str, Any],
    diagnose: Callable[[Data, ModelT, float, Callable[[], ModelT]], str | None] | None = None,
    predicts_empty_slices: bool = False,
) -> Decomposition[ModelT]:
    """Follow a solver's states to the end.

    `diagnose` may find the last model degenerate, from its error and a model from about halfway.
    """
    log = _Log[ModelT](method, data, controls, options, bool(diagnose))
    with serial_blas, np.errstate(under="ignore"):
        state, halfway = log.follow(states)
        model, errors, status = state.build(), log.errors, log.status
        if not state.error_is_final:
            errors[-1] = relative(data, data.squared_residual(cast(Model, model)))
        complaint = _complaint(status, state, controls)
        if (
            controls.tol
            and diagnose
            and (finding := diagnose(data, model, errors[-1], halfway.build))
        ):
            complaint = finding
            if status in (Status.CONVERGED, Status.MAX_ITER):
                status = Status.DEGENERATE
    if data.n_unknown and not predicts_empty_slices:
        _warn_of_unobserved_slices(data)
    if complaint:
        warnings.warn(f"{method} {complaint}", ConvergenceWarning, stacklevel=3)
    history, info = History(errors, log.seconds), dict(state.info or {})
    model = _unscale(model, data)
    model = data.home.place(model) if data.home else model
    return Decomposition(
        method,
        model,
        errors[-1],
        status,
        history,
        options,
        info,
        data.labels,
        data.listed(),
        data.home,
    )


class _Log[ModelT: Predictor]:
    """What has happened in a run so far."""

    def __init__(
        self, method: str, data: Data, controls: Controls, options: dict[str, Any], looks_back: bool
    ) -> None:
        self._method, self._options = method, options
        self._data, self._controls, self._looks_back = data, controls, looks_back
        self._start = self._began = time.perf_counter()
        self.bar = ProgressBar(method, controls.max_iter, controls.progress)
        self.errors: list[float] = []
        self.seconds: list[float] = []
        # One assignment marks an iteration finished, so Ctrl-C cannot split model from history.
        self.finished: tuple[State[ModelT], int] | None = None
        # A few states from the second half of the run, with their numbers.
        self.marks: list[tuple[int, State[ModelT]]] = []
        self.status = Status.CONVERGED

    def follow(self, states: States[ModelT]) -> tuple[State[ModelT], State[ModelT]]:
        """The last state, and one from about halfway."""
        try:
            with self.bar:
                if self._resume():
                    _ = states(self.add) if callable(states) else all(map(self.add, states))
        except KeyboardInterrupt:
            if self.finished is None:
                raise
            self.status = Status.INTERRUPTED
        assert self.finished is not None
        state, n_iter = self.finished
        del self.errors[n_iter:], self.seconds[n_iter:]
        if self._controls.checkpoint:
            self._controls.checkpoint.write(partial(self._snapshot, state), is_last=True)
        return state, self.marks[0][1] if self.marks else state

    def _resume(self) -> bool:
        """Take up a checkpoint's run, and say whether anything is left to do."""
        controls = self._controls
        past = controls.checkpoint and controls.checkpoint.read(
            self._method, self._data, self._options
        )
        if not past:
            return True
        stored = past.info.pop("checkpoint")
        controls.memory, controls.seed = stored["memory"], past.options["rng"]
        controls.rng.bit_generator.state = stored["random"]
        self._options.update(rng=controls.seed)
        self.errors, self.seconds = [*past.history], [*past.history.seconds]
        self._start -= self.seconds[-1]
        model, (distance, is_final) = past.model.scaled(1 / self._data.scale), stored["state"]
        state = State(
            lambda: model, past.relative_error, distance, is_final, past.info, controls.memory
        )
        self.finished = state, past.n_iter
        return self._goes_on(state, 0.0)

    def _snapshot(self, state: State[ModelT]) -> Decomposition[ModelT]:
        stored = {
            "memory": state.memory,
            "state": (state.distance, bool(state.error_is_final)),
            "random": self._controls.rng.bit_generator.state,
        }
        return Decomposition(
            self._method,
            _unscale(state.build(), self._data),
            state.relative_error,
            Status.STOPPED,
            History(self.errors, self.seconds),
            self._options,
            {**(state.info or {}), "checkpoint": stored},
            self._data.labels,
        )

    def add(self, state: State[ModelT]) -> bool:
        """Take note of an iteration, and say whether to go on."""
        controls, elapsed = self._controls, time.perf_counter() - self._start
        self.errors.append(state.relative_error)
        self.seconds.append(elapsed)
        self.finished = _, n_iter = state, len(self.errors)
        if self._looks_back and (not self.marks or n_iter > _MARK_SPACING * self.marks[-1][0]):
            self.marks = [mark for mark in self.marks if 2 * mark[0] > n_iter] + [(n_iter, state)]
        self.bar.update(n_iter, state.relative_error)
        if controls.checkpoint:
            controls.checkpoint.write(partial(self._snapshot, state), is_last=False)
        if controls.callback is not None:
            model = _unscale(state.build(), self._data)
            try:
                controls.callback(Iteration(n_iter, model, state.relative_error, elapsed))
            except StopIteration:
                self.status = Status.STOPPED
                return False
        return self._goes_on(state, time.perf_counter() - self._began)

    def _goes_on(self, state: State[ModelT], elapsed: float) -> bool:
        controls = self._controls
        if state.distance < controls.tol:
            return False
        if len(self.errors) >= controls.max_iter:
            self.status = Status.MAX_ITER
        elif controls.max_time is not None and elapsed >= controls.max_time:
            self.status = Status.MAX_TIME
        return self.status is Status.CONVERGED


def _warn_of_unobserved_slices(data: Data) -> None:
    places = [
        f"mode {mode}, index {indices[0]}" + f" and {len(indices) - 1} more" * (len(indices) > 1)
        for mode in range(len(data.shape))
        if len(indices := data.unobserved(mode))
    ]
    if places:
        warnings.warn(
            f"x has no known entry in {'; '.join(places)}. The model knows nothing of such slices.",
            stacklevel=4,
        )


def _unscale[ModelT: Predictor](model: ModelT, data: Data) -> ModelT:
    if data.scale == 1:
        return model
    try:
        with np.errstate(over="raise", under="ignore"):
            return model.scaled(data.scale)
    except FloatingPointError:
        raise ValueError(
            f"x is too large: its model's coefficients do not fit in {data.dtype}. Scale x down."
        ) from None


def _complaint(status: Status, state: State[Any], controls: Controls) -> str | None:
    unmet = f"before it converged, at relative error {state.relative_error:.4g}"
    if status is Status.MAX_ITER and controls.tol:
        return f"reached max_iter={controls.max_iter} {unmet}. Raise max_iter or tol."
    if status is Status.MAX_TIME:
        return f"reached max_time={controls.max_time} {unmet}."
    if status is Status.INTERRUPTED:
        return f"was interrupted {unmet}."
    return None
