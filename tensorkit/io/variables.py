"""Choosing the tensor in a file that holds several variables."""

from collections.abc import Mapping
from pathlib import Path

from tensorkit._types import Shape


def listing(shapes: Mapping[str, Shape]) -> str:
    return ", ".join(f"{name} {shape}" for name, shape in list(shapes.items())[:20]) or "none"


def choose(shapes: Mapping[str, Shape], variable: str | None, path: Path) -> str:
    """The one named, or else the only one of the highest order."""
    listed = listing(shapes)
    if variable is not None:
        if variable not in shapes:
            raise ValueError(f"{path} has no variable {variable!r}. It has {listed}.")
        return variable
    orders = {name: sum(size > 1 for size in shape) for name, shape in shapes.items()}
    highest = [name for name, order in orders.items() if order == max(orders.values())]
    if len(highest) != 1:
        raise ValueError(
            f"{path} has no one clear tensor. Give one of these as variable: {listed}."
        )
    return highest[0]
