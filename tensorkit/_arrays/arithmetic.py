"""Which functions work on an array."""

from typing import Any

import numpy as np

from tensorkit._arrays import device, host


def arithmetic_for(x: Any) -> Any:
    """The module `host` or `device`."""
    return host if isinstance(x, np.ndarray) else device
