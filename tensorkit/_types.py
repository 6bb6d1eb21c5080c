"""Type aliases that every layer shares."""

from typing import Any

import numpy as np

type Array = np.ndarray[Any, np.dtype[Any]]
type DType = np.dtype[Any]
type Shape = tuple[int, ...]
type RngLike = int | np.random.Generator | np.random.SeedSequence | None
