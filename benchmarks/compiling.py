"""How long each first call takes with no compiled kernels, beyond the same call in a later process.

Prints a table, and fails if a later process compiles anything.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

SCRIPT = """
import time, warnings, numpy as np, tensorkit as tk
warnings.simplefilter("ignore")
rng = np.random.default_rng(0)
x = np.einsum("ir,jr,kr->ijk", *rng.random((3, 80, 3))) + 0.01 * rng.random((80, 80, 80))
holes, cells = np.where(rng.random(x.shape) < 0.3, np.nan, x), rng.integers(0, 300, (50_000, 3))
began = time.perf_counter()
sparse = lambda: tk.SparseTensor(cells, np.ones(len(cells)), [300] * 3)
observed = lambda: tk.ObservedTensor(cells, rng.random(len(cells)), [300] * 3, "mean")
tk.{}
print(time.perf_counter() - began)
"""
CALLS = {
    "`cp`, dense": "cp(x, 3)",
    "`cp`, nonnegative, float32": "cp(x.astype('f4'), 3, nonnegative=True, max_iter=3)",
    "`cp`, sparse": "cp(sparse(), 3, max_iter=3)",
    "`hooi`, observed entries": "hooi(observed(), 3, max_iter=3)",
    "`pmf`": "pmf(observed(), 3, max_iter=3)",
    "`complete`": "complete(holes[:30, :30, :30], rng=0)",
}


def seconds(call, cache):
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    taken = subprocess.check_output([sys.executable, "-c", SCRIPT.format(call)], env=environment)
    return float(taken), sorted(Path(cache).rglob("*.nbc"))


if __name__ == "__main__":
    print("| First call | Compiling |\n|---|--:|")
    for name, call in CALLS.items():
        with tempfile.TemporaryDirectory() as folder:
            (cold, compiled), (warm, later) = seconds(call, folder), seconds(call, folder)
        if later != compiled:
            sys.exit(f"{name} compiled again.")
        print(f"| {name} | {cold - warm:.1f} s |", flush=True)
