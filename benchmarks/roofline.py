"""The share of memory bandwidth and of peak arithmetic that the main kernels reach. Prints a table.

The ceilings are measured: BLAS's dot product of a long vector, and its product of square matrices.
Run it with OPENBLAS_CORETYPE unset, or the second is too low.
"""

import timeit

import numpy as np

from benchmarks.suites.sparse import skewed_indices
from tensorkit._arrays.layout import as_matrix
from tensorkit._arrays.products import contract_mode, mode_gram
from tensorkit._entries.equations import Sample
from tensorkit._entries.listing import LocalListing
from tensorkit._threads import serial_blas
from tensorkit.data import as_data
from tensorkit.tensors import SparseTensor

DENSE, SPARSE, N_ENTRIES, RANK = (410, 390, 402), (20_000, 9000, 25_000), 10_000_000, 16


def seconds(call):
    return min(timeit.repeat(call, number=1, repeat=15))


def kernels(rng, x):
    """Each with the bytes that it has to move through memory, and its operations."""
    for rank in 4, 16, 32:
        thin = rng.random((x.shape[1], rank))
        moved, work = x.nbytes * (1 + rank / len(thin)), 2 * x.size * rank
        yield f"Data times a matrix of {rank} columns", moved, work, (contract_mode, x, thin, 1)
    yield "Gram matrix", x.nbytes, x.size * x.shape[1], (mode_gram, x, 1)
    yield "Unfolding", 2 * x.nbytes, 0, (as_matrix, x, (1,), (2, 0))
    indices = skewed_indices(rng, SPARSE, N_ENTRIES, 2)
    data = as_data(SparseTensor(indices, rng.random(N_ENTRIES), SPARSE))
    listing = LocalListing(*data.nonzeros(), SPARSE)
    factors, n = [rng.random((size, RANK)) for size in SPARSE], listing.count
    yield f"Sparse MTTKRP, rank {RANK}", 16 * n, 3 * n * RANK, (data.mttkrps(RANK), factors, 1)
    equations = Sample(listing, [RANK] * 3).equations
    call = (lambda: sum(1 for _ in equations(factors, 1)),)
    yield f"Rows' normal equations, rank {RANK}", 16 * n, n * RANK * (RANK + 4), call


def main():
    rng = np.random.default_rng(0)
    x, square = rng.random(DENSE), rng.random((2500, 2500))
    bandwidth = x.nbytes / seconds(lambda: np.vdot(x, x))
    peak = 2 * len(square) ** 3 / seconds(lambda: square @ square)
    print(f"Ceilings: {bandwidth / 1e9:.0f} GB/s and {peak / 1e9:.0f} GFLOP/s.\n")
    print("| Kernel | Bandwidth | Arithmetic |\n|---|--:|--:|")
    with serial_blas:
        for name, moved, work, (function, *arguments) in kernels(rng, x):
            taken = seconds(lambda f=function, a=arguments: f(*a))
            print(f"| {name} | {moved / taken / bandwidth:.0%} | {work / taken / peak:.0%} |")


if __name__ == "__main__":
    main()
