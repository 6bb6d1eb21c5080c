"""`tensorkit.matlab` beside pyttb: the same line of a script, run with each as `ttb`."""

from functools import cache, partial
from importlib import import_module
from types import SimpleNamespace

import numpy as np

from benchmarks.cases import OURS, Case, Entry, times
from benchmarks.suites.sparse import skewed_indices

SECOND, ENDS = np.array([1]), np.array([0, 2])
# pyttb compares every entry of one sparse tensor with every entry of the other.
_FOR_PAIRS = 8000
QUIET = {"printitn": 0}


def every_mode(product):
    return lambda w: [product(w, n) for n in range(3)]


def gcp(w, x, optimizer, **settings):
    chosen = getattr(w.ttb.gcp.optimizers, optimizer)(**settings)
    poisson = w.ttb.gcp.handles.Objectives.POISSON
    return w.ttb.gcp_opt(x, w.rank, poisson, chosen, init=w.K.copy(), **QUIET)


def apr(w, x, algorithm):
    return w.ttb.cp_apr(x, w.rank, algorithm, maxiters=2, init=w.K.copy(), **QUIET)


# X and Y are dense or sparse, as the input says.
EITHER = {
    "ttv": every_mode(lambda w, n: w.X.ttv(w.U[n][:, 0].copy(), n)),
    "ttm": lambda w: w.X.ttm(w.U, exclude_dims=0, transpose=True),
    "mttkrp": every_mode(lambda w, n: w.X.mttkrp(w.U, n)),
    "nvecs": lambda w: w.X.nvecs(1, w.rank),
    "X + Y": lambda w: w.X + w.Y,
    "X * Y": lambda w: w.X * w.Y,
    "innerprod": lambda w: w.X.innerprod(w.Y),
    "innerprod with a ktensor": lambda w: w.X.innerprod(w.K),
    "norm": lambda w: w.X.norm(),
    "permute": lambda w: w.X.permute(np.array([1, 2, 0])),
    "reshape": lambda w: w.X.reshape((w.shape[0] * w.shape[1], w.shape[2])),
    "collapse": lambda w: w.X.collapse(SECOND),
    "scale": lambda w: w.X.scale(w.U[1][:, 0].copy(), SECOND),
    "slice": lambda w: w.X[:, 1:3, :],
    "cp_als": lambda w: w.ttb.cp_als(w.X, w.rank, 0, 10, init=w.K, **QUIET),
    "tucker_als": lambda w: w.ttb.tucker_als(w.X, w.rank, 0, 2, init=list(w.U), **QUIET),
    "cp_apr, mu": lambda w: apr(w, w.X, "mu"),
}
DENSE = EITHER | {
    "ttt": lambda w: w.X.ttt(w.Y, ENDS, ENDS),
    "to_tenmat": every_mode(lambda w, n: w.X.to_tenmat(np.array([n]))),
    "tenmat.to_tensor": lambda w: w.A.to_tensor(),
    "ktensor.full": lambda w: w.K.full(),
    "ktensor.norm": lambda w: w.K.norm(),
    "ktensor.arrange": lambda w: w.K.copy().arrange(),
    "ktensor.score": lambda w: w.K.score(w.K),
    "ttensor.full": lambda w: w.T.full(),
    "ttensor.innerprod": lambda w: w.T.innerprod(w.X),
    "ttensor.mttkrp": lambda w: w.T.mttkrp(w.U, 1),
    "sumtensor.mttkrp": lambda w: w.both.mttkrp(w.U, 1),
    "hosvd": lambda w: w.ttb.hosvd(w.X, 0, 0, ranks=[w.rank] * 3),
    "gcp_opt, L-BFGS-B": lambda w: gcp(w, w.X, "LBFGSB", maxiter=5, pgtol=0.0, m=5),
}
SPARSE = EITHER | {
    "from_aggregator": lambda w: w.ttb.sptensor.from_aggregator(*w.entries, w.shape),
    "to_sptenmat": lambda w: w.X.to_sptenmat(SECOND),
    "sptenmat.to_sptensor": lambda w: w.A.to_sptensor(),
    "cp_apr, pdnr": lambda w: apr(w, w.X, "pdnr"),
    "gcp_opt, Adam": lambda w: gcp(w, w.X, "Adam", max_iters=1, epoch_iters=50, **QUIET),
}


@cache
def workspace(module, shape, count, rank, seed):
    ttb, rng = import_module(module), np.random.default_rng(seed)
    import_module(f"{module}.gcp.optimizers")
    w = SimpleNamespace(ttb=ttb, shape=shape, rank=rank)
    w.U = [np.asfortranarray(rng.random((size, rank))) for size in shape]
    w.K, w.T = ttb.ktensor(w.U), ttb.ttensor(ttb.tensor(rng.random((rank,) * 3)), w.U)
    for name in "XY":
        if count:
            subs = skewed_indices(rng, shape, count)
            w.entries = subs, 1.0 + rng.poisson(0.5, (count, 1))
            setattr(w, name, ttb.sptensor.from_aggregator(*w.entries, shape))
        else:
            setattr(w, name, ttb.tensor(np.asfortranarray(rng.poisson(2, shape), float)))
    w.A, w.both = (w.X.to_sptenmat if count else w.X.to_tenmat)(SECOND), ttb.sumtensor([w.X, w.K])
    return w


def contender(module, line, *inputs):
    return Entry(partial(line, workspace(module, *inputs)))


def cases(sizes):
    for kind, lines, shape, most, rank, goal in [
        ("dense", DENSE, sizes.near(190, 200, 210), 0, sizes.rank(8, 14), 2),
        ("sparse", SPARSE, sizes.near(900, 700, 500), sizes.count(300_000), sizes.rank(8, 14), 10),
        ("small dense", DENSE, (9, 11, 8), 0, 3, 1),
        ("small sparse", SPARSE, (19, 21, 18), 200, 3, 1),
    ]:
        for name, line in lines.items():
            count = min(most, _FOR_PAIRS) if name in ("X * Y", "innerprod") else most
            contenders = {
                OURS: partial(contender, "tensorkit.matlab", line),
                "pyttb": partial(contender, "pyttb", line),
            }
            make = partial(
                lambda *inputs: (*inputs[:-1], int(inputs[-1].integers(2**31))), shape, count, rank
            )
            entries = f", {count:,} entries" * bool(count)
            yield Case(
                f"ttb, {kind}",
                f"{name}; {times(shape)}{entries}, rank {rank}",
                goal,
                make,
                contenders,
            )
