"""A run's state on disk. The file is a saved result, with what the solver needs to go on."""

import math
import os
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from tensorkit.data import Data
from tensorkit.fit import Decomposition
from tensorkit.io import archive
from tensorkit.io.atomic import check_destination, replacing
from tensorkit.io.options import Options

# Writing takes at most this part of the run's time.
_SHARE = 0.05
_MAY_CHANGE = "tol", "max_iter", "max_time", "rng", "init"


class CheckpointFile:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise TypeError(f"checkpoint must be a path, but is {path!r}.")
        self._path, self._due = Path(path).expanduser(), 0.0
        check_destination(self._path)

    def read(self, method: str, data: Data, options: dict[str, Any]) -> Decomposition[Any] | None:
        """The run so far. Any other file is refused, so that it is not written over."""
        self._marks = [*data.shape, data.dtype.name, data.n_unknown]
        self._norm = math.sqrt(data.squared_norm) * data.scale
        if not self._path.exists():
            return None
        found = archive.read(self._path, Options())
        if not isinstance(found, Decomposition) or "checkpoint" not in found.info:
            raise ValueError(f"{self._path} exists and is no checkpoint. Give another name.")
        stored = found.info["checkpoint"]
        same_norm = math.isclose(stored["norm"], self._norm, rel_tol=1e-9)
        changed = ["data"] * (stored["marks"] != self._marks or not same_norm)
        changed += [
            name
            for name, value in (options | {"method": method}).items()
            if name not in _MAY_CHANGE
            and repr(value) != repr((found.options | {"method": found.method}).get(name))
        ]
        if changed:
            raise ValueError(
                f"The checkpoint {self._path} is of a run that differs in {', '.join(changed)}. "
                "Delete it, or give another name."
            )
        return found

    def write(self, build: Callable[[], Decomposition[Any]], is_last: bool) -> None:
        if not is_last and time.perf_counter() < self._due:
            return
        began, result = time.perf_counter(), build()
        stored = {**result.info["checkpoint"], "marks": self._marks, "norm": self._norm}
        with replacing(self._path) as draft:
            archive.write(draft, replace(result, info=result.info | {"checkpoint": stored}))
        self._due = began + (time.perf_counter() - began) / _SHARE


def as_checkpoint(path: str | os.PathLike[str] | None) -> CheckpointFile | None:
    return None if path is None else CheckpointFile(path)
