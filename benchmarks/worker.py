"""Times one library on one suite, in a process of its own."""

import json
import os
import sys
import timeit
import tracemalloc
import warnings
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.cases import Case, Sizes
from benchmarks.suites import SUITES

_SECONDS_FOR_REPEATS = 1.0


def measure(case: Case, library: str, seed: int, smoke: bool) -> dict[str, Any]:
    arguments = case.make(np.random.default_rng(seed))
    call, error_of, owner = case.contenders[library](*arguments)
    with owner or nullcontext():
        # tracemalloc sees neither GenTen's memory nor that of other processes.
        is_traced = library != "GenTen" and owner is None
        return _timed(call, error_of, is_traced and getattr(arguments[0], "nbytes", 0), smoke)


def _timed(call, error_of, size, smoke):
    result = call()
    error = error_of(result) if error_of else None
    del result
    seconds = timeit.timeit(call, number=1)
    if not smoke and seconds < 4 * _SECONDS_FOR_REPEATS:
        number = max(1, int(0.002 / seconds))
        repeat = int(np.clip(_SECONDS_FOR_REPEATS / seconds / number, 2, 30))
        seconds = min(seconds, min(timeit.repeat(call, number=number, repeat=repeat)) / number)
    if not size:
        return {"seconds": seconds, "error": error, "memory": None}
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {"seconds": seconds, "error": error, "memory": peak / size}


if __name__ == "__main__":
    suite, library, seed, smoke, output = json.loads(sys.argv[1])
    warnings.simplefilter("ignore")
    measured = [
        measure(case, library, seed, smoke) if library in case.contenders else None
        for case in SUITES[suite](Sizes(seed, smoke))
    ]
    Path(output).write_text(json.dumps(measured))
    os._exit(0)  # GenTen can abort in its exit handler.
