"""`cp`: the time to the right answer, by least squares, nonnegative, and for counts.

A peer whose defaults stop short or run on is given the fewest iterations that get it to the target,
found outside the timed call. tensorkit stops by itself, except in the rows marked "to the target",
where it is treated as the peer is.
"""

import logging
from functools import partial

import numpy as np

from benchmarks.cases import OURS, Case, Entry, times
from benchmarks.problems import collinear_factor, dense_cp, with_noise
from benchmarks.suites import missing, sparse


def collinear(shape, rank, rng):
    factors = [collinear_factor(rng, size, rank, 0.9) for size in shape]
    x, floor = with_noise(rng, dense_cp(np.ones(rank), factors), 0.01)
    return x, rank, floor


def positive(shape, rank, rng):
    x, floor = with_noise(
        rng, dense_cp(np.ones(rank), [rng.random((n, rank)) for n in shape]), 0.05
    )
    return x, rank, floor


def kinetic(rng):
    from tensorly.datasets import load_kinetic

    data = load_kinetic()
    return np.where(data.missing_values_position, np.nan, data.tensor), 4, np.sqrt(1 - 0.999)


def ours(x, rank, target, **options):
    import tensorkit as tk

    return Entry(
        lambda: tk.cp(x, rank, rng=0, **options), lambda r: missing.error_on_known(x, r.to_dense())
    )


def pytensorlab(x, rank, target):
    import pytensorlab as ptl

    return Entry(
        lambda: ptl.cpd(x, rank, print_steps=False)[0],
        lambda model: missing.error_on_known(x, np.asarray(model)),
    )


def ours_to_target(x, rank, target):
    import tensorkit as tk

    return missing.with_fewest_iterations(
        lambda n_iter: tk.cp(x, rank, nonnegative=True, max_iter=n_iter, rng=0),
        lambda result: missing.error_on_known(x, result.to_dense()),
        target,
    )


def tensorly_nonnegative(x, rank, target):
    from tensorly import cp_to_tensor
    from tensorly.decomposition import non_negative_parafac_hals

    return missing.with_fewest_iterations(
        lambda n_iter: non_negative_parafac_hals(x, rank, n_iter, tol=1e-300, random_state=0),
        lambda model: missing.error_on_known(x, cp_to_tensor(model)),
        target,
    )


def pyttb_nonnegative(x, rank, target):
    """TensorLy's HALS takes no mask, and its masked multiplicative updates stall far off."""
    import pyttb as ttb
    from pyttb.gcp.handles import gaussian, gaussian_grad
    from pyttb.gcp.optimizers import LBFGSB

    logging.disable(logging.WARNING)  # It logs each copy that it makes.
    tensor, mask = ttb.tensor(np.nan_to_num(x)), ttb.tensor(1.0 * ~np.isnan(x))
    start = [np.random.default_rng(0).random((size, rank)) for size in x.shape]
    share = (tensor.norm() / ttb.ktensor(start).norm()) ** (1 / x.ndim)

    def fit(n_iter):
        init = ttb.ktensor([factor * share for factor in start])
        solver = LBFGSB(maxiter=n_iter)
        return ttb.gcp_opt(
            tensor, rank, (gaussian, gaussian_grad, 0), solver, init, mask, printitn=0
        )[0]

    return missing.with_fewest_iterations(
        fit, lambda m: missing.error_on_known(x, m.full().data), target
    )


def counts(shape, rank, n_events, rng):
    """Events drawn from a mixture of skewed distributions, and the loss of that mixture on them."""
    factors = [rng.dirichlet(np.full(size, 0.1), rank).T for size in shape]
    weights = n_events * rng.dirichlet(np.full(rank, 5.0))
    events = [
        np.stack([rng.choice(len(f), count, p=f[:, r]) for f in factors], axis=1)
        for r, count in enumerate(rng.poisson(weights))
    ]
    indices, values = np.unique(np.concatenate(events), axis=0, return_counts=True)
    x = sparse.Entries(indices, values.astype(float), shape)
    return x, rank, poisson_loss(x, weights, factors)


def poisson_loss(x, weights, factors):
    """For each event."""
    rows = np.prod([factor[at] for factor, at in zip(factors, x.indices.T, strict=True)], axis=0)
    total = weights @ np.prod([factor.sum(axis=0) for factor in factors], axis=0)
    return float((total - x.values @ np.log(rows @ weights + 1e-300)) / x.values.sum())


def our_poisson(x, rank, target):
    import tensorkit as tk

    return Entry(
        lambda: tk.cp(tk.SparseTensor(*x), rank, "poisson", rng=0),
        lambda r: poisson_loss(x, *r.model),
    )


def pyttb_poisson(x, rank, target):
    """Multiplicative updates."""
    import pyttb as ttb

    tensor, rng = sparse.as_sptensor(x), np.random.default_rng(0)
    start = [rng.random((size, rank)) for size in x.shape]
    return missing.with_fewest_iterations(
        lambda n: ttb.cp_apr(tensor, rank, maxiters=n, init=ttb.ktensor(start), printitn=0)[0],
        lambda model: poisson_loss(x, model.weights, model.factor_matrices),
        target,
        most=16,
    )


def cases(sizes):
    for size in 100, 200:
        shape, rank = sizes.exactly(size, size, size), sizes.rank(10, 10)
        label = f"{times(shape)}, rank {rank}, cosine 0.9"
        yield Case(
            "CP to the noise floor",
            label,
            3,
            partial(collinear, shape, rank),
            {OURS: ours, "pyTensorlab": pytensorlab},
        )
    nonnegative = {OURS: partial(ours, nonnegative=True), "TensorLy": tensorly_nonnegative}
    for shape, rank in (
        (sizes.near(100, 100, 100), sizes.rank(8, 12)),
        (sizes.near(30, 30, 30), sizes.rank(3, 6)),
    ):
        yield Case(
            "Nonnegative CP",
            f"{times(shape)}, rank {rank}",
            3,
            partial(positive, shape, rank),
            nonnegative,
        )
    for label, goal, own in [
        ("kinetic data, rank 4, to the target", 10, ours_to_target),
        ("kinetic data, rank 4", 0, nonnegative[OURS]),
    ] * (not sizes.smoke):
        yield Case("Nonnegative CP", label, goal, kinetic, {OURS: own, "pyttb": pyttb_nonnegative})
    shape, rank, n_events = sizes.near(1000, 800, 300), sizes.rank(8, 12), sizes.count(100_000)
    label = f"{times(shape)}, {n_events:,} events, rank {rank}"
    yield Case(
        "Poisson CP",
        label,
        3,
        partial(counts, shape, rank, n_events),
        {OURS: our_poisson, "pyttb": pyttb_poisson},
    )
