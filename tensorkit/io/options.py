"""What a user may say about a file that is to be read."""

from collections.abc import Sequence
from typing import NamedTuple

from tensorkit.tensors.entries import Duplicates


class Options(NamedTuple):
    """See `load`."""

    variable: str | None = None
    modes: Sequence[str] | None = None
    value: str | None = None
    absent: str | None = None
    duplicates: Duplicates | None = None
    decimal: str | None = None
    dates: str | bool = True
    case: str | None = None
    encoding: str = "utf-8"
    lazy: bool | str = False
