"""Each operation beside the plain NumPy way; MTTKRP beside the libraries too."""

from functools import partial, reduce

import numpy as np

from benchmarks.cases import OURS, Case, Entry, times


def make(shape, rank, rng):
    return rng.random(shape), [rng.random((size, rank)) for size in shape]


def timed(function):
    return lambda x, factors: Entry(partial(function, x, factors))


def timed_in_tensorkit(function):
    def contender(x, factors):
        import tensorkit as tk

        return Entry(partial(function, tk, x, factors))

    return contender


def plain_mode_product(x, matrix, mode):
    return np.moveaxis(np.tensordot(matrix, x, (1, mode)), 0, mode)


def plain_fold(matrix, mode, shape):
    moved = (shape[mode], *shape[:mode], *shape[mode + 1 :])
    return np.moveaxis(matrix.reshape(moved, order="F"), 0, mode)


def plain_khatri_rao(a, b):
    return (a[:, None] * b).reshape(-1, a.shape[1])


# Each job's goal, our way and NumPy's. Those that take a mode do every mode in turn.
JOBS = {
    "unfold": (
        1.5,
        lambda tk, x, f: [tk.unfold(x, n) for n in range(x.ndim)],
        lambda x, f: [
            np.moveaxis(x, n, 0).reshape((len(f[n]), -1), order="F") for n in range(x.ndim)
        ],
    ),
    "fold": (
        1,
        lambda tk, x, f: tk.fold(x.reshape(len(x), -1), 0, x.shape),
        lambda x, f: plain_fold(x.reshape(len(x), -1), 0, x.shape),
    ),
    "mode_product": (
        1,
        lambda tk, x, f: [tk.mode_product(x, f[n].T, n) for n in range(x.ndim)],
        lambda x, f: [plain_mode_product(x, f[n].T, n) for n in range(x.ndim)],
    ),
    "multi_mode_product": (
        1,
        lambda tk, x, f: tk.multi_mode_product(x, f, transpose=True),
        lambda x, f: reduce(lambda y, n: plain_mode_product(y, f[n].T, n), range(x.ndim), x),
    ),
    "outer": (
        1,
        lambda tk, x, f: tk.outer(*[factor[:, 0] for factor in f]),
        lambda x, f: reduce(np.multiply.outer, [factor[:, 0] for factor in f]),
    ),
    "khatri_rao": (
        1,
        lambda tk, x, f: tk.khatri_rao(*f[1:]),
        lambda x, f: reduce(plain_khatri_rao, f[1:]),
    ),
    "norm": (1, lambda tk, x, f: tk.norm(x), lambda x, f: np.linalg.norm(x)),
    "inner": (1, lambda tk, x, f: tk.inner(x, x), lambda x, f: np.vdot(x, x)),
}


def plain_mttkrp(x, factors):
    return [
        np.moveaxis(x, n, 0).reshape(x.shape[n], -1)
        @ reduce(plain_khatri_rao, factors[:n] + factors[n + 1 :])
        for n in range(x.ndim)
    ]


def pyttb_mttkrp(x, factors):
    import pyttb as ttb

    tensor, factors = ttb.tensor(x), [np.asfortranarray(factor) for factor in factors]
    return Entry(lambda: [tensor.mttkrp(factors, n) for n in range(x.ndim)])


def pytensorlab_mttkrp(x, factors):
    import pytensorlab as tl

    return Entry(lambda: [tl.mtkrprod(x, factors, n) for n in range(x.ndim)])


def cases(sizes):
    shapes = [sizes.exactly(30, 30, 30), sizes.near(240, 220, 200), sizes.near(55, 50, 45, 60)]
    inputs = [(shape, sizes.rank(5, 20)) for shape in shapes]
    mttkrp = {
        OURS: timed_in_tensorkit(lambda tk, x, f: [tk.mttkrp(x, f, n) for n in range(x.ndim)]),
        "NumPy": timed(plain_mttkrp),
        "pyttb": pyttb_mttkrp,
        "pyTensorlab": pytensorlab_mttkrp,
    }
    for shape, rank in inputs:
        yield Case("mttkrp", f"{times(shape)}, rank {rank}", 2, partial(make, shape, rank), mttkrp)
    for job, (goal, ours, plain) in JOBS.items():
        contenders = {OURS: timed_in_tensorkit(ours), "NumPy": timed(plain)}
        for shape, rank in inputs[:2]:
            label = times(shape) + f", rank {rank}" * ("product" in job or job == "khatri_rao")
            yield Case(job, label, goal, partial(make, shape, rank), contenders)
