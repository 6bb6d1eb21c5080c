"""Data that is larger than the memory allowed, and what a sweep sends. Prints tables.

It writes about 25 GB to the temporary folder. Arguments choose parts: dense, entries, traffic.
"""

import sys
import tempfile
import threading
import time
import warnings
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil

import tensorkit as tk
from benchmarks.suites.chunked import local_cluster
from benchmarks.suites.sparse import skewed_indices

DENSE, RANK = (850, 820, 800), 8
LISTED, N_FILES, ROWS_PER_FILE = (200_000, 50_000, 1000), 50, 4_000_000
# Of one worker, and of the scheduler in a sweep. Both were fitted to an earlier run of `traffic`.
FLOPS, SECONDS_PER_BLOCK = 11e9, 0.015
HEADER = """| Job | Route | Time | Own memory: driver, largest worker | Relative error |
|---|---|--:|--:|--:|"""


@contextmanager
def watching():
    """The peak memory of this process and of its largest child, less what maps files."""
    peaks, done, own = [0, 0], threading.Event(), psutil.Process()

    def watch():
        while not done.wait(0.05):
            for process in own, *own.children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    memory, slot = process.memory_info(), process is not own
                    peaks[slot] = max(peaks[slot], memory.rss - memory.shared)

    (thread := threading.Thread(target=watch)).start()
    try:
        yield peaks
    finally:
        done.set()
        thread.join()


def report(job, route, call):
    with watching() as peaks:
        began, result = time.perf_counter(), call()
        seconds = time.perf_counter() - began
    memory = ", ".join(f"{peak / 1e9:.2f} GB" for peak in peaks[: 1 + ("workers" in route)])
    print(f"| {job} | {route} | {seconds:.1f} s | {memory} | {result.relative_error:.5f} |")


def dense(folder):
    rng, path = np.random.default_rng(0), folder / "x.npy"
    a, b, c = (rng.standard_normal((size, RANK)) for size in DENSE)
    stored = np.lib.format.open_memmap(path, "w+", float, DENSE)
    for row, matrix in zip(a, stored, strict=True):
        matrix[:] = (b * row) @ c.T + 0.1 * RANK**0.5 * rng.standard_normal(matrix.shape)
    stored.flush()
    print(f"\n{stored.nbytes / 1e9:.2f} GB\n\n{HEADER}")
    for route, lazy in ("memory map", True), ("2 workers of 1 GB", "dask"):
        with local_cluster(memory_limit="1GB") if lazy == "dask" else nullcontext():
            x = tk.load(path, lazy=lazy)
            report("`hosvd`", route, lambda x=x: tk.hosvd(x, RANK))
            report("`hosvd`, randomized", route, lambda x=x: tk.hosvd(x, RANK, randomized=True))
            report("`cp`", route, lambda x=x: tk.cp(x, RANK))


def entries(folder):
    rng, path = np.random.default_rng(0), folder / "entries"
    model = tk.CPModel(None, [rng.random((size, 3)) for size in LISTED])
    path.mkdir()
    for number in range(N_FILES):
        cells = skewed_indices(rng, LISTED, ROWS_PER_FILE, 2).astype(np.int32)
        values = model.predict(cells) + 0.02 * rng.standard_normal(len(cells))
        frame = pd.DataFrame(cells, columns=[*"ijk"]).assign(v=values)
        frame.to_parquet(path / f"{number}.parquet")
    del cells, values, frame
    print(f"\n{N_FILES * ROWS_PER_FILE:,} entries\n\n{HEADER}")

    def fit(x):
        start = tk.CPModel(None, [rng.random((size, 3)) for size in x.shape])
        return tk.cp_als(x, 3, init=start, tol=0, max_iter=5)

    x = tk.load(path, modes=[*"ijk"], value="v", absent="missing", duplicates="mean")
    report("`cp_als`, sorting and 5 sweeps", "one process", lambda: fit(x))
    report("5 sweeps again", "one process", lambda: fit(x))


def traffic(_):
    """The difference between a long and a short run, on the loopback interface."""
    print("\n| Data | Rank | Traffic: formula | Measured | Time: formula | Measured |")
    print("|---|--:|--:|--:|--:|--:|")
    with local_cluster():
        for size, side, rank in (400, 200, 10), (400, 200, 40), (400, 100, 10), (600, 200, 20):
            x = da.random.default_rng(0).random((size,) * 3, chunks=side).persist()
            n_blocks = (size // side) ** 3
            seconds = 3 * size**3 * rank / (2 * FLOPS) + n_blocks * SECONDS_PER_BLOCK
            label = f"{size}³ in blocks of {side}³"
            _compare(label, x, rank, 5 * n_blocks * 3 * side * rank * 8, f"{seconds:.2f} s")
        cells = skewed_indices(np.random.default_rng(0), LISTED, ROWS_PER_FILE, 2)
        frame = dd.from_pandas(pd.DataFrame(cells, columns=[*"ijk"]), 4)
        x = tk.from_table(frame, [*"ijk"], absent="zero")
        _compare(f"{ROWS_PER_FILE:,} entries", x, 8, (3 * 2 + 5) * sum(x.shape) * 8 * 8, "")


def _compare(label, x, rank, n_bytes, time_expected):
    _, short, long = (_sent(x, rank, n_sweeps) for n_sweeps in (2, 4, 14))
    sent, seconds = (long - short) / 10
    print(
        f"| {label} | {rank} | {n_bytes / 1e6:.1f} MB | {sent / 1e6:.1f} MB "
        f"| {time_expected} | {seconds:.2f} s |"
    )


def _sent(x, rank, n_sweeps):
    def now():
        return np.array([psutil.net_io_counters(pernic=True)["lo"].bytes_sent, time.perf_counter()])

    before = now()
    tk.cp_als(x, rank, init="random", accelerate=False, tol=0, max_iter=n_sweeps, rng=0)
    return now() - before


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sys.stdout.reconfigure(line_buffering=True)
    for part in dense, entries, traffic:
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch))
