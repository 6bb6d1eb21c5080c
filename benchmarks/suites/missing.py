"""CP with unknown entries: the time to come within 1 % of the best error on the known ones.

Every library uses its own default start. A peer is given the fewest iterations that get it there,
found outside the timed call; tensorkit has to stop by itself, with default settings.
"""

from functools import partial

import numpy as np

from benchmarks.cases import OURS, Case, Entry, times

MARGIN = 1.01
MOST_ITERATIONS = 512


def error_on_known(x, fitted):
    known = ~np.isnan(x)
    return float(np.linalg.norm((x - fitted)[known]) / np.linalg.norm(x[known]))


def kinetic(rank, explained, rng):
    from tensorly.datasets import load_kinetic

    data = load_kinetic()
    x = np.where(data.missing_values_position, np.nan, data.tensor)
    return np.delete(x, data.outlier_measurements_idx, 0), rank, np.sqrt(1 - explained / 100)


def planted(shape, rank, known, rng):
    truth = np.einsum("ir,jr,kr->ijk", *(rng.standard_normal((size, rank)) for size in shape))
    x = truth + 0.01 * truth.std() * rng.standard_normal(shape)
    x[rng.random(shape) > known] = np.nan
    return x, rank, error_on_known(x, truth)


def ours(x, rank, best):
    import tensorkit as tk

    return Entry(lambda: tk.cp_als(x, rank), lambda result: error_on_known(x, result.to_dense()))


def with_fewest_iterations(fit, error, target, most=MOST_ITERATIONS):
    low, high = 0, 1
    while high < most and error(fit(high)) > target:
        low, high = high, 2 * high
    while high < most and high - low > max(1, high // 8):
        middle = (low + high) // 2
        low, high = (middle, high) if error(fit(middle)) > target else (low, middle)
    return Entry(partial(fit, high), error)


def tensorly(x, rank, best):
    from tensorly import cp_to_tensor
    from tensorly.decomposition import parafac

    zeroed, known = np.nan_to_num(x), ~np.isnan(x)
    return with_fewest_iterations(
        lambda n_iter: parafac(zeroed, rank, n_iter, mask=known, tol=1e-300, random_state=0),
        lambda model: error_on_known(x, cp_to_tensor(model)),
        MARGIN * best,
    )


def pytensorlab(x, rank, best):
    import pytensorlab as ptl

    known = ~np.isnan(x)
    tensor = ptl.IncompleteTensor(x[known], np.nonzero(known), x.shape)
    return Entry(
        lambda: ptl.cpd(tensor, rank, print_steps=False)[0],
        lambda model: error_on_known(x, np.asarray(model)),
    )


def cases(sizes):
    contenders = {OURS: ours, "TensorLy": tensorly, "pyTensorlab": pytensorlab}
    job = "CP, missing entries"
    for rank, explained in [(2, 99.800), (4, 99.922)] * (not sizes.smoke):
        yield Case(
            job, f"kinetic data, rank {rank}", 20, partial(kinetic, rank, explained), contenders
        )
    for known in 0.05, 0.5:
        shape, rank = sizes.near(100, 100, 100), sizes.rank(4, 8)
        label = f"{times(shape)}, rank {rank}, {100 * known:g} % known"
        yield Case(job, label, 20, partial(planted, shape, rank, known), contenders)
