"""Dense CP-ALS: the same sweeps from the same start."""

from functools import partial

import numpy as np

from benchmarks.cases import OURS, Case, Entry, relative_error, times

SWEEPS = 20


def make(shape, rank, dtype, order, rng):
    x = np.asarray(rng.random(shape), dtype, order)
    return x, [rng.random((size, rank)).astype(dtype) for size in shape]


def ours(x, start):
    import tensorkit as tk

    init = tk.CPModel(None, start)
    return Entry(
        lambda: tk.cp_als(x, init.rank, init=init, accelerate=False, tol=0, max_iter=SWEEPS),
        lambda result: relative_error(x, result.to_dense()),
    )


def pyttb(x, start):
    import pyttb as ttb

    tensor, init = ttb.tensor(x), ttb.ktensor([factor.astype(float) for factor in start])
    return Entry(
        lambda: ttb.cp_als(tensor, init.ncomponents, 0, SWEEPS, init=init, printitn=0)[0],
        lambda model: relative_error(x, model.full().data),
    )


def tensorly(x, start):
    from tensorly import cp_to_tensor
    from tensorly.decomposition import parafac

    weights = np.ones_like(start[0][0])
    return Entry(
        lambda: parafac(x, len(weights), SWEEPS, init=(weights, list(start)), tol=0),
        lambda model: relative_error(x, cp_to_tensor(model)),
    )


def genten(x, start):
    import pygenten as gt
    import pyttb as ttb

    tensor = gt.make_gt_tensor(ttb.tensor(x.astype(float)), copy=True)
    init = gt.make_gt_ktensor(ttb.ktensor([factor.astype(float) for factor in start]), copy=True)
    options = {"maxiters": SWEEPS, "tol": 1e-300, "printitn": 0, "mttkrp_method": gt.MttkrpPhan}
    return Entry(
        lambda: gt.cp_als(tensor, init=init, rank=start[0].shape[1], **options)[0],
        lambda model: relative_error(x, gt.make_ttb_ktensor(model).full().data),
    )


def cases(sizes):
    contenders = {OURS: ours, "pyttb": pyttb, "TensorLy": tensorly, "GenTen": genten}
    for shape, rank, goal, dtype, order in [
        (sizes.exactly(30, 30, 30), sizes.rank(3, 10), 3, "float64", "C"),
        (sizes.near(110, 100, 120), sizes.rank(5, 20), 4, "float64", "C"),
        (sizes.near(240, 220, 200), sizes.rank(3, 9), 4, "float64", "C"),
        (sizes.near(240, 220, 200), sizes.rank(20, 20), 4, "float64", "C"),
        (sizes.near(200, 200, 200), sizes.rank(10, 19), 4, "float64", "F"),
        (sizes.near(200, 200, 200), sizes.rank(10, 19), 4, "float32", "C"),
        (sizes.near(3000, 50, 40), sizes.rank(5, 20), 4, "float64", "C"),
        (sizes.near(55, 50, 45, 60), sizes.rank(10, 20), 4, "float64", "C"),
        (sizes.near(200, 200, 200), sizes.rank(64, 64), 2.5, "float64", "C"),
    ]:
        notes = ", float32" * (dtype == "float32") + ", Fortran order" * (order == "F")
        label = f"{times(shape)}, rank {rank}{notes}"
        yield Case("CP-ALS", label, goal, partial(make, shape, rank, dtype, order), contenders)
