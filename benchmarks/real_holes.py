"""`complete` beside convex completion, on real data with entries hidden at random. Prints a table.

It takes the folder that holds hangzhou_metro.mat and birmingham_parking.mat, as arranged by Xinyu
Chen. Zeros there count as missing. Hangzhou's mask is that of Chen's published results.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import scipy.io
import skimage.data

import tensorkit as tk


def traffic(path, order):
    x = scipy.io.loadmat(path)["tensor"].transpose(order).astype(float)
    return np.where(x == 0, np.nan, x)


def row(name, whole, hidden_share):
    kept = np.random.RandomState(1000).rand(*whole.shape) > hidden_share
    x, scored = np.where(kept, whole, np.nan), ~kept & ~np.isnan(whole)
    start = time.perf_counter()
    result = tk.complete(x, rng=0)
    seconds = time.perf_counter() - start
    convex = tk.trace_norm_completion(x, tol=1e-2)
    ours, theirs = (np.sqrt(np.mean((r.to_dense() - whole)[scored] ** 2)) for r in (result, convex))
    figures = f"{ours:.2f} | {result.info['expected_rmse']:.2f} | {seconds:.0f} s | {theirs:.2f}"
    return f"| {name} | {100 * hidden_share:g} % | {figures} |"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder = Path(sys.argv[1])
    print(
        "| Data | Hidden | RMSE | `expected_rmse` | Time | Convex RMSE |\n|---|--:|--:|--:|--:|--:|"
    )
    for name, whole in {
        "Hangzhou metro": traffic(folder / "hangzhou_metro.mat", (0, 2, 1)),
        "Birmingham parking": traffic(folder / "birmingham_parking.mat", (0, 1, 2)),
        "Astronaut photograph": skimage.data.astronaut().astype(float),
    }.items():
        for share in 0.3, 0.7, 0.9:
            print(row(name, whole, share), flush=True)
