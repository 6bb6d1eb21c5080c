"""A loss as pyttb spells it: two functions and a lower bound."""

from collections.abc import Callable
from typing import Any

from tensorkit._types import Array
from tensorkit.data import as_real_data
from tensorkit.matlab.gcp.handles import as_loss, lower_bound
from tensorkit.solvers.cp.weighted import require_loss_applies
from tensorkit.solvers.gradient.objectives import shift_of

type Handle = Callable[[Array, Array], Array]


def setup(
    objective: Any, data: Any = None, additional_parameter: float | None = None
) -> tuple[Handle, Handle, float]:
    loss = as_loss(objective, additional_parameter)
    if data is not None:
        require_loss_applies(loss, as_real_data(data, "gcp_opt"))
    shift = shift_of(loss)
    return (
        lambda x, m: loss.value(x, m + shift),
        lambda x, m: loss.gradient(x, m + shift),
        lower_bound(loss),
    )
