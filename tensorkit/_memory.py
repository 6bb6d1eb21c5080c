"""Refusing work that cannot fit in memory, before any of it starts."""

import math
import os

from tensorkit._types import DType, Shape

# Windows has no sysconf, but it does not overcommit either: allocation fails at once there.
PHYSICAL_BYTES = (
    os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf
)


class TooLargeError(MemoryError, ValueError):
    """The work asked for needs more memory than the machine has."""


def require_memory(shape: Shape, dtype: DType, what: str, advice: str) -> None:
    n_bytes = math.prod(shape) * dtype.itemsize
    if n_bytes > PHYSICAL_BYTES:
        raise TooLargeError(
            f"{what} would need {_size(n_bytes)} of memory for shape {shape}, and this machine "
            f"has {_size(PHYSICAL_BYTES)}. {advice}"
        )


def _size(n_bytes: float) -> str:
    power = min(int(math.log10(n_bytes)) // 3, 6)
    return f"{n_bytes / 1000**power:.3g} {' kMGTPE'[power].strip()}B"
