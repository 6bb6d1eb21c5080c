"""Checks on the arguments that only `cp` takes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tensorkit._checks import as_array, as_choice
from tensorkit._types import Array, Shape
from tensorkit.constraints import KINDS, Constraint, Fixed, Nonnegative, Orthogonal, Ridge
from tensorkit.data import Data
from tensorkit.losses import BY_NAME, Loss
from tensorkit.tensors import ObservedTensor


def as_loss(loss: Any) -> Loss:
    if isinstance(loss, type) and issubclass(loss, Loss):
        raise TypeError(f"loss must be an object, not its class: pass {loss.__name__}().")
    return loss if isinstance(loss, Loss) else BY_NAME[as_choice(loss, "loss", BY_NAME)]()


def as_constraints(
    constraints: Any, nonnegative: Any, loss: Loss, data: Data, ranks: Shape
) -> list[list[Constraint]]:
    """Each mode's constraints, with those that `nonnegative` and the loss ask for."""
    modes = range(len(data.shape))
    if isinstance(constraints, Constraint):
        constraints = dict.fromkeys(modes, constraints)
    if constraints is not None and not isinstance(constraints, Mapping):
        raise TypeError(
            f"constraints must be a dict from modes to constraints, not {constraints!r}."
        )
    if not isinstance(nonnegative, bool | np.bool_) and (
        isinstance(nonnegative, str) or not np.iterable(nonnegative)
    ):
        raise TypeError(f"nonnegative must be True, False or a list of modes, not {nonnegative!r}.")
    forced = modes if loss.needs_positive_model else ()
    listed = nonnegative if np.iterable(nonnegative) else modes if nonnegative else ()
    bounded = [(mode, Nonnegative()) for mode in (*listed, *forced)]
    by_mode: list[list[Constraint]] = [[] for _ in modes]
    for key, given in [*(constraints or {}).items(), *bounded]:
        mode = data.mode(key)
        for constraint in given if isinstance(given, list | tuple) else [given]:
            if not isinstance(constraint, KINDS):
                raise TypeError(
                    f"{constraint!r} is not a constraint, such as tk.constraints.Unimodal()."
                )
            if type(constraint) is not Nonnegative or constraint not in by_mode[mode]:
                by_mode[mode].append(constraint)
    for mode, chosen in enumerate(by_mode):
        _check_together(chosen, mode, (data.shape[mode], ranks[mode]))
    if all(any(isinstance(c, Fixed) for c in chosen) for chosen in by_mode):
        raise ValueError("constraints fix every mode, which leaves nothing to fit.")
    return by_mode


def _check_together(constraints: list[Constraint], mode: int, shape: tuple[int, int]) -> None:
    for one in constraints:
        others = [
            other for other in constraints if other is not one and not isinstance(other, Ridge)
        ]
        if isinstance(one, Fixed):
            if one.factor.shape != shape or one.factor.dtype.kind == "c":
                raise ValueError(
                    f"The fixed factor of mode {mode} must be real, of shape {shape}, but has "
                    f"shape {one.factor.shape}."
                )
            others = [o for o in others if type(o) is not Nonnegative or one.factor.min() < 0]
        if isinstance(one, Orthogonal) and shape[1] > shape[0]:
            raise ValueError(
                f"Mode {mode} has size {shape[0]}, too few for {shape[1]} orthogonal columns."
            )
        if isinstance(one, Fixed | Orthogonal) and others:
            raise ValueError(
                f"Mode {mode} cannot be both {type(one).__name__} and {type(others[0]).__name__}, "
                "which `nonnegative` or the loss may have asked for. Drop one of them."
            )


def as_entry_weights(weights: Any, data: Data) -> Array | None:
    """One for each of ``data.entries()``."""
    if weights is None:
        return None
    indices = data.entries()[0]
    if isinstance(weights, ObservedTensor):
        if weights.shape != data.shape or not np.array_equal(weights.indices, indices):
            raise ValueError("entry_weights must list exactly the entries that x does.")
        chosen = weights.values
    else:
        array = as_array(weights, "entry_weights")
        try:
            chosen = np.broadcast_to(array, data.shape)[tuple(indices.T)]
        except ValueError:
            raise ValueError(
                f"entry_weights has shape {array.shape}, which does not broadcast to {data.shape}."
            ) from None
    if chosen.dtype.kind == "c" or not (
        np.isfinite(chosen).all() and chosen.min() >= 0 and chosen.any()
    ):
        raise ValueError(
            "entry_weights must be finite and not negative, and not all zero, wherever x is known."
        )
    return chosen.astype(float)
