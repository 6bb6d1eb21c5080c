"""Work space on disk, for a single machine. A cluster's workers have their own."""

import pickle
import shutil
import tempfile
import uuid
import weakref
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tensorkit._types import Array, DType, Shape

type Receipt = tuple[bytes, list[Path]]


class Spill:
    """A private folder that lasts as long as this object. Arrays come back as memory maps."""

    def __init__(self) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="tensorkit-"))
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)

    def writing(self, function: Callable[..., Any]) -> Callable[..., Receipt]:
        return partial(_write, self._folder, function)

    def read(self, receipt: Receipt) -> Any:
        frame, paths = receipt
        # Mapped copy-on-write, since kernels take some inputs only as writable arrays.
        return pickle.loads(frame, buffers=[np.load(path, mmap_mode="c") for path in paths])


def _write(folder: Path, function: Callable[..., Any], *arguments: Any) -> Receipt:
    buffers: list[pickle.PickleBuffer] = []
    frame = pickle.dumps(function(*arguments), protocol=5, buffer_callback=buffers.append)
    paths = [folder / f"{uuid.uuid4().hex}.npy" for _ in buffers]
    for path, buffer in zip(paths, buffers, strict=True):
        np.save(path, np.frombuffer(buffer.raw(), np.uint8))
    return frame, paths


def scratch_array(shape: Shape, dtype: DType) -> Array:
    """Zeros in a file with no name, which goes when the array does."""
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, dtype, "w+", shape=shape)
