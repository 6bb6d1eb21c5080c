"""Reading an HDF5 data set, or a Zarr array, into memory."""

from typing import Any

from tensorkit._memory import require_memory
from tensorkit._types import Array

LAZY_ADVICE = "Load it with lazy=True, and solvers read it in slabs."


def read_dataset(dataset: Any) -> Array:
    require_memory(dataset.shape, dataset.dtype, f"Reading {dataset.name}", LAZY_ADVICE)
    return dataset[...]
