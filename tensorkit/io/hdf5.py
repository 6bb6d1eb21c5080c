"""HDF5 files, through h5py."""

from typing import Any

from tensorkit._memory import require_memory
from tensorkit._types import Array


def read_dataset(dataset: Any) -> Array:
    advice = "Pass the h5py dataset itself to a solver, which reads it in slabs."
    require_memory(dataset.shape, dataset.dtype, f"Reading {dataset.name}", advice)
    return dataset[...]
