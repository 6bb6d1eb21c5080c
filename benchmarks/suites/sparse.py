"""Sparse CP-ALS and HOOI on skewed data: the same sweeps from the same start.

tensorkit's time includes building its tensor from unsorted entries. The peers' does not.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks.cases import OURS, Case, Entry, times

CP_SWEEPS, HOOI_SWEEPS = 30, 3


class Entries(NamedTuple):
    indices: np.ndarray
    values: np.ndarray
    shape: tuple[int, ...]

    @property
    def nbytes(self):
        return self.indices.nbytes + self.values.nbytes


def skewed_indices(rng, shape, count, power=3):
    """With power 3, a tenth of each mode's slices hold about half of the entries."""
    columns = [rng.permutation(n)[(n * rng.random(count) ** power).astype(int)] for n in shape]
    return np.stack(columns, axis=1)


def make(shape, count, rank, power, rng):
    indices = rng.permutation(np.unique(skewed_indices(rng, shape, count, power), axis=0))
    start = [rng.random((size, rank)) for size in shape]
    start = [np.linalg.qr(factor)[0] if len(factor) >= rank else factor for factor in start]
    return Entries(indices, 1.0 + rng.poisson(0.5, len(indices)), shape), start


def as_sptensor(x):
    import pyttb as ttb

    return ttb.sptensor(x.indices, x.values[:, None], x.shape)


def cp_error(x, weights, factors):
    rows = np.prod([factor[at] for factor, at in zip(factors, x.indices.T, strict=True)], axis=0)
    squares = weights @ np.prod([factor.T @ factor for factor in factors], axis=0) @ weights
    return float(np.sqrt(1 + (squares - 2 * x.values @ rows @ weights) / (x.values @ x.values)))


def tucker_error(x, core):
    return float(np.sqrt(1 - np.sum(core**2) / (x.values @ x.values)))


def our_cp(x, start):
    import tensorkit as tk

    options = {
        "init": tk.CPModel(None, start),
        "accelerate": False,
        "tol": 0,
        "max_iter": CP_SWEEPS,
    }
    return Entry(
        lambda: tk.cp_als(tk.SparseTensor(*x), start[0].shape[1], **options),
        lambda result: cp_error(x, *result.model),
    )


def genten_cp(x, start):
    import pygenten as gt
    import pyttb as ttb

    tensor = gt.make_gt_sptensor(as_sptensor(x), copy=True)
    init = gt.make_gt_ktensor(ttb.ktensor(start), copy=True)
    options = {"maxiters": CP_SWEEPS, "tol": 1e-300, "printitn": 0}
    return Entry(
        lambda: gt.make_ttb_ktensor(
            gt.cp_als(tensor, init=init, rank=start[0].shape[1], **options)[0], copy=True
        ),
        lambda model: cp_error(x, model.weights, model.factor_matrices),
    )


def our_hooi(x, start):
    import tensorkit as tk

    ranks = [factor.shape[1] for factor in start]
    options = {"init": tk.TuckerModel(np.ones(ranks), start), "tol": 0, "max_iter": HOOI_SWEEPS}
    return Entry(
        lambda: tk.hooi(tk.SparseTensor(*x), ranks, **options),
        lambda result: tucker_error(x, result.model.core),
    )


def pyttb_hooi(x, start):
    import pyttb as ttb

    tensor, ranks = as_sptensor(x), [factor.shape[1] for factor in start]
    return Entry(
        lambda: ttb.tucker_als(tensor, ranks, 0, HOOI_SWEEPS, init=list(start), printitn=0)[0],
        lambda model: tucker_error(x, model.core.data),
    )


def cases(sizes):
    cp, hooi = {OURS: our_cp, "GenTen": genten_cp}, {OURS: our_hooi, "pyttb": pyttb_hooi}
    for job, contenders, shape, count, rank, power in [
        ("Sparse CP-ALS", cp, sizes.near(12_000, 9000, 28_000), 3_000_000, sizes.rank(8, 12), 3),
        ("Sparse CP-ALS", cp, sizes.near(5000, 5000, 5000), 2_000_000, sizes.rank(13, 20), 1),
        ("Sparse CP-ALS", cp, sizes.near(90_000, 20_000, 400), 5_000_000, sizes.rank(32, 32), 3),
        ("Sparse CP-ALS", cp, sizes.near(2500, 2800, 14_000, 17), 3_000_000, sizes.rank(14, 24), 3),
        ("Sparse HOOI", hooi, sizes.near(300, 300, 300), 100_000, sizes.rank(4, 6), 3),
        ("Sparse HOOI", hooi, sizes.near(1500, 1000, 400), 500_000, sizes.rank(7, 10), 3),
    ]:
        label = f"{times(shape)}, {count / 1e6:g} million{' skewed' * (power > 1)}, rank {rank}"
        yield Case(
            job, label, 10, partial(make, shape, sizes.count(count), rank, power), contenders
        )
