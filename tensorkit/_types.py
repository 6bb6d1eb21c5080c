"""Type aliases that every layer shares."""

from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
DType: TypeAlias = np.dtype[Any]
Shape: TypeAlias = tuple[int, ...]
RngLike: TypeAlias = "int | np.random.Generator | np.random.SeedSequence | None"
