"""Choosing the tensor in a file that holds several variables."""

from collections.abc import Mapping
from pathlib import Path

from tensorkit._types import Shape


def choose(shapes: Mapping[str, Shape], variable: str | None, path: Path, least: int = 2) -> str:
    """The one named, or else the only one of the highest order, which must be `least` or more."""
    listed = ", ".join(f"{name} {shape}" for name, shape in list(shapes.items())[:20]) or "none"
    if variable is not None:
        if variable not in shapes:
            raise ValueError(f"{path} has no variable {variable!r}. It has {listed}.")
        return variable
    orders = {name: sum(size > 1 for size in shape) for name, shape in shapes.items()}
    highest = [name for name, order in orders.items() if order == max(orders.values())]
    if len(highest) != 1 or (orders[highest[0]] < least and (len(shapes) > 1 or least > 2)):
        raise ValueError(
            f"{path} is a file that tensorkit did not save, with no one clear tensor. Give one of "
            f"its variables as variable: {listed}."
        )
    return highest[0]
