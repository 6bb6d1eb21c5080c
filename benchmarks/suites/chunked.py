"""The routes for data beyond memory, on data that fits: beside an array, and beside plain Dask."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.cases import OURS, Case, Entry, planted_tucker, times
from benchmarks.suites.sparse import skewed_indices

SWEEPS = 10


def local_cluster(**options):
    from distributed import Client

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    return Client(n_workers=2, threads_per_worker=1, **loopback, **options)


def dense(shape, rank, rng):
    x = np.ascontiguousarray(planted_tucker(rng, shape, (rank,) * 3, 0.1))
    return x, [rng.random((size, rank)) for size in shape]


def entries(shape, count, rank, rng):
    import pandas as pd

    frame = pd.DataFrame(skewed_indices(rng, shape, count, 2), columns=[*"ijk"])
    frame["v"] = rng.random(count)
    return frame, [rng.random((frame[name].nunique(), rank)) for name in "ijk"]


def stored(route, x):
    """The data as that route takes it, and whatever has to live as long."""
    import dask.array as da
    import dask.dataframe as dd

    import tensorkit as tk

    if route in ("memory map", "HDF5"):
        folder = tempfile.TemporaryDirectory()
        tk.save(path := Path(folder.name, "x.h5" if route == "HDF5" else "x.npy"), x)
        return tk.load(path, lazy=True), folder
    if route == "Dask frame":
        return dd.from_pandas(x, 4, sort=False), None
    if route == "in memory":
        return x, None
    client = local_cluster() if route == "Dask cluster" else None
    return da.from_array(x, "auto", name=False).map_blocks(np.copy).persist(), client


def ours(solver, route, x, start):
    import tensorkit as tk

    data, owner = stored(route, x)
    init = tk.CPModel(None, start)

    def call():
        tensor = data
        if hasattr(data, "columns"):
            tensor = tk.from_table(data, [*"ijk"], "v", absent="zero")
        if solver == "hosvd":
            return tk.hosvd(tensor, init.rank)
        if solver == "hooi":
            return tk.hooi(tensor, init.rank, tol=0, max_iter=SWEEPS)
        return tk.cp_als(tensor, init.rank, init=init, accelerate=False, tol=0, max_iter=SWEEPS)

    return Entry(call, lambda result: result.relative_error, owner)


def plain_als(route, x, start):
    """One `einsum` of Dask's for each mode, and the small solves in NumPy."""
    import dask.array as da

    data, owner = stored(route, x)

    def call():
        factors = list(start)
        for _ in range(SWEEPS):
            for mode, spec in enumerate(["ijk,jr,kr->ir", "ijk,ir,kr->jr", "ijk,ir,jr->kr"]):
                a, b = factors[:mode] + factors[mode + 1 :]
                product = da.einsum(spec, data, a, b, optimize="optimal").compute()
                factors[mode] = np.linalg.solve((a.T @ a) * (b.T @ b), product.T).T
        return factors

    def error(factors):
        fitted = np.einsum("ir,jr,kr->ijk", *factors, optimize=True)
        return float(np.linalg.norm(x - fitted) / np.linalg.norm(x))

    return Entry(call, error, owner)


def cases(sizes):
    shape, rank = sizes.near(420, 400, 380), sizes.rank(8, 16)
    make, label = partial(dense, shape, rank), f"{times(shape)}, rank {rank}"
    for route, solver in [
        *(("memory map", solver) for solver in ("cp_als", "hosvd", "hooi")),
        ("HDF5", "cp_als"),
        *(("Dask threads", solver) for solver in ("cp_als", "hosvd", "hooi")),
        ("Dask cluster", "cp_als"),
    ]:
        both = {OURS: partial(ours, solver, route), "in memory": partial(ours, solver, "in memory")}
        yield Case(f"Chunked {solver}", f"{label}, {route}", 0.67, make, both)
    for route in "Dask threads", "Dask cluster":
        both = {OURS: partial(ours, "cp_als", route), "dask.array": partial(plain_als, route)}
        yield Case("CP-ALS on Dask", f"{label}, {route}", 5, make, both)
    shape, count = sizes.near(50_000, 20_000, 500), sizes.count(10_000_000)
    both = {
        name: partial(ours, "cp_als", route)
        for name, route in [(OURS, "Dask frame"), ("in memory", "in memory")]
    }
    label = f"{count:,} entries, rank {rank}, Dask frame"
    yield Case("Chunked cp_als", label, 0.67, partial(entries, shape, count, rank), both)
