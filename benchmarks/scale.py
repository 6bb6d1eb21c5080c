"""Time and memory for each entry, at one and at ten times the size. Prints a table."""

import sys
import time
import tracemalloc
import warnings

import numpy as np

import tensorkit as tk
from benchmarks.suites.sparse import skewed_indices

SHAPE, RANK, SWEEPS = (200_000, 50_000, 1000), 10, 10
RATINGS = 140_000, 27_000


def sparse_cp(indices, values):
    tk.cp_als(tk.SparseTensor(indices, values, SHAPE), RANK, tol=0, max_iter=SWEEPS)


def observed_cp(indices, values):
    tk.cp_als(tk.ObservedTensor(indices, values, SHAPE, "last"), RANK, tol=0, max_iter=SWEEPS)


def rating_job(solver, **options):
    def job(indices, values):
        solver(
            tk.ObservedTensor(indices, values, RATINGS, "last"),
            RANK,
            tol=0,
            max_iter=SWEEPS,
            **options,
        )

    return job, RATINGS, 20_000_000


JOBS = {
    "`SparseTensor` and `cp_als`": (sparse_cp, SHAPE, 50_000_000),
    "`ObservedTensor` and `cp_als`": (observed_cp, SHAPE, 50_000_000),
    "Ratings, ALS, penalty chosen": rating_job(tk.matrix_factorization),
    "Ratings, SGD": rating_job(tk.matrix_factorization, method="sgd", penalty=10),
    "Ratings, variational": rating_job(tk.pmf),
    "Ratings, Gibbs": rating_job(tk.pmf, inference="gibbs"),
}


def measure(job, shape, count):
    rng = np.random.default_rng(0)
    indices = skewed_indices(rng, shape, count, 2)
    model = tk.CPModel(None, [rng.random((size, 3)) for size in shape])
    values = model.predict(indices) + 0.1 * rng.standard_normal(count)
    tracemalloc.start()
    start = time.perf_counter()
    job(indices, values)
    seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    each = f"{1e9 * seconds / count:.0f} | {peak / count:.0f}"
    return f"{count / 1e6:g} million | {seconds:.1f} s | {each}"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| Job | Entries | Time | Nanoseconds an entry | Bytes an entry |\n|---|--:|--:|--:|--:|")
    for name, (job, shape, count) in JOBS.items():
        if all(word in name for word in sys.argv[1:]):
            measure(job, shape, 100_000)  # Loads the kernels.
            for size in count // 10, count:
                print(f"| {name} | {measure(job, shape, size)} |", flush=True)
