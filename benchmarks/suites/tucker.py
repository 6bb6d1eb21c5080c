"""HOSVD to given ranks, and HOOI's same sweeps from the same start."""

from functools import partial

import numpy as np

from benchmarks.cases import OURS, Case, Entry, planted_tucker, relative_error, times

SWEEPS = 5


def planted(shape, ranks, dtype, order, rng):
    return with_start(np.asarray(planted_tucker(rng, shape, ranks, 0.1), dtype, order), ranks, rng)


def indian_pines(shape, ranks, rng):
    from tensorly.datasets import load_indian_pines

    return with_start(
        load_indian_pines().tensor[tuple(map(slice, shape))].astype(float), ranks, rng
    )


def with_start(x, ranks, rng):
    start = [
        np.linalg.qr(rng.standard_normal(pair))[0] for pair in zip(x.shape, ranks, strict=True)
    ]
    return x, ranks, [factor.astype(x.dtype) for factor in start]


def our_hosvd(x, ranks, start):
    import tensorkit as tk

    return Entry(lambda: tk.hosvd(x, ranks), lambda result: relative_error(x, result.to_dense()))


def pyttb_hosvd(x, ranks, start):
    import pyttb as ttb

    tensor = ttb.tensor(x)
    return Entry(
        lambda: ttb.hosvd(tensor, 1e-9, verbosity=0, ranks=ranks),
        lambda model: relative_error(x, model.full().data),
    )


def pytensorlab_hosvd(x, ranks, start):
    import pytensorlab as tl

    return Entry(lambda: tl.mlsvd_rsi(x, ranks)[0], lambda m: relative_error(x, np.array(m)))


def our_hooi(x, ranks, start):
    import tensorkit as tk

    init = tk.TuckerModel(np.zeros(ranks, x.dtype), start)
    return Entry(
        lambda: tk.hooi(x, ranks, init=init, tol=0, max_iter=SWEEPS),
        lambda result: relative_error(x, result.to_dense()),
    )


def pyttb_hooi(x, ranks, start):
    import pyttb as ttb

    tensor = ttb.tensor(x)
    return Entry(
        lambda: ttb.tucker_als(tensor, ranks, 0, SWEEPS, init=start, printitn=0)[0],
        lambda model: relative_error(x, model.full().data),
    )


def pytensorlab_hooi(x, ranks, start):
    import pytensorlab as tl

    options = tl.LMLRAHooiOptions(maxiter=SWEEPS, tol_subspace=None, display=0)
    return Entry(
        lambda: tl.lmlra_hooi(x, start, options)[0], lambda m: relative_error(x, np.array(m))
    )


def tensorly_hooi(x, ranks, start):
    from tensorly import tucker_to_tensor
    from tensorly.decomposition import tucker

    core = np.zeros(ranks, x.dtype)
    return Entry(
        lambda: tucker(x, ranks, init=(core, list(start)), n_iter_max=SWEEPS, tol=0),
        lambda model: relative_error(x, tucker_to_tensor(model)),
    )


def cases(sizes):
    inputs = {}
    for shape, low, high, dtype, order in [
        (sizes.exactly(30, 30, 30), 3, 8, "float64", "C"),
        (sizes.near(110, 100, 120), 5, 15, "float64", "C"),
        (sizes.near(280, 260, 240), 20, 20, "float64", "C"),
        (sizes.near(200, 200, 200), 5, 20, "float32", "F"),
        (sizes.near(3000, 50, 40), 5, 15, "float64", "C"),
        (sizes.near(55, 50, 45, 60), 5, 12, "float64", "C"),
    ]:
        ranks = tuple(sizes.rank(low, high) for _ in shape)
        notes = ", float32" * (dtype == "float32") + ", Fortran order" * (order == "F")
        label = f"{times(shape)} to {times(ranks)}{notes}"
        inputs[label] = partial(planted, shape, ranks, dtype, order)
    ranks = tuple(sizes.rank(10, 30) for _ in range(3))
    scene = partial(indian_pines, sizes.exactly(145, 145, 200), ranks)
    inputs[f"Indian Pines to {times(ranks)}"] = scene
    hosvd = {OURS: our_hosvd, "pyttb": pyttb_hosvd, "pyTensorlab": pytensorlab_hosvd}
    hooi = {
        OURS: our_hooi,
        "pyttb": pyttb_hooi,
        "pyTensorlab": pytensorlab_hooi,
        "TensorLy": tensorly_hooi,
    }
    for job, contenders in ("HOSVD", hosvd), ("HOOI", hooi):
        for label, make in inputs.items():
            yield Case(job, label, 3, make, contenders)
