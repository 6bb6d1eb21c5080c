"""The rest of the public functions, and the other interfaces, on small, large and awkward input."""

import subprocess
import sys
import tempfile
from functools import partial
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from benchmarks.cases import OURS, Case, Entry, relative_error, times
from benchmarks.suites.sparse import skewed_indices

TEN = {"tol": 0, "max_iter": 10}
SCRIPT = (
    "import sys, numpy as np; from tensorly.decomposition import parafac; "
    "w, f = parafac(np.load(sys.argv[1]), int(sys.argv[2]), 10, tol=0); "
    "np.savez(sys.argv[3], w, *f)"
)


def planted(shape, rank, rng):
    import tensorly as tl

    truth, start = ([rng.random((size, rank)) for size in shape] for _ in range(2))
    x = tl.cp_to_tensor((None, truth))
    x += 0.01 * x.std() * rng.random(shape)
    return x, SimpleNamespace(rank=rank, truth=truth, start=start, ones=np.ones(rank))


def matrix(shape, count, rank, rng):
    from scipy.sparse import coo_array

    if not count:
        left, right = (rng.standard_normal((size, 2 * rank)) for size in shape)
        x = left * 0.8 ** np.arange(2 * rank) @ right.T + rng.standard_normal(shape)
    else:
        x = coo_array((rng.random(count), skewed_indices(rng, shape, count).T), shape).tocsr()
    return x, SimpleNamespace(rank=rank)


def contender(module, line, judged, x, w):
    """`line` takes the library, the data and the rest. A judged one gives a model."""
    import tensorly as tl

    def error(model):
        if hasattr(model, "to_dense"):
            return relative_error(x, model.to_dense())
        return relative_error(
            x, model.to_tensor() if hasattr(model, "to_tensor") else tl.tensor(model)
        )

    for part in {"tensorly": ("decomposition", "regression", "metrics")}.get(module, ()):
        import_module(f"{module}.{part}")
    return Entry(partial(line, import_module(module), x, w), error if judged else None)


def command(line, x, w):
    folder = tempfile.TemporaryDirectory()
    np.save(data := Path(folder.name, "x.npy"), x)
    arguments = [sys.executable, *line(str(data), str(w.rank), str(data.with_name("m.npz")))]
    return Entry(lambda: subprocess.run(arguments, check=True), None, folder)


# For each job: our line, TensorLy's, and whether they give a model to judge.
BESIDE_TENSORLY = {
    "cp_als from SVD": (
        lambda tk, x, w: tk.cp_als(x, w.rank, accelerate=False, **TEN),
        lambda tl, x, w: tl.decomposition.parafac(x, w.rank, 10, svd="randomized_svd", tol=0),
        True,
    ),
    "cp_nmu": (
        lambda tk, x, w: tk.cp_nmu(x, w.rank, init=tk.CPModel(None, w.start), **TEN),
        lambda tl, x, w: tl.decomposition.non_negative_parafac(
            x, w.rank, 10, init=(w.ones, [*w.start]), tol=0
        ),
        True,
    ),
    "nonnegative_tucker": (
        lambda tk, x, w: tk.nonnegative_tucker(x, 3, **TEN),
        lambda tl, x, w: tl.decomposition.non_negative_tucker_hals(
            x, [3] * x.ndim, 10, svd="randomized_svd", tol=0
        ),
        True,
    ),
    "npls": (
        lambda tk, x, w: tk.npls(x, w.truth[0][:, 0], 3),
        lambda tl, x, w: tl.regression.CP_PLSR(3).fit(x, w.truth[0][:, 0]),
        False,
    ),
    "to_dense": (
        lambda tk, x, w: tk.CPModel(w.ones, w.truth).to_dense(),
        lambda tl, x, w: tl.cp_to_tensor((w.ones, w.truth)),
        False,
    ),
    "estimators.CP": (
        lambda tk, x, w: import_module("tensorkit.estimators").CP(w.rank, **TEN).fit(x).result_,
        lambda tl, x, w: tl.decomposition.CP(w.rank, 10, svd="randomized_svd", tol=0).fit_transform(
            x
        ),
        True,
    ),
}
SVD = {
    OURS: partial(contender, "tensorkit", lambda tk, x, w: tk.svd(x, w.rank), False),
    "SciPy": partial(contender, "scipy.sparse.linalg", lambda sp, x, w: sp.svds(x, w.rank), False),
}
COMMANDS = {
    OURS: partial(
        command,
        lambda data, rank, out: (
            *("-m", "tensorkit", "fit", data, "--rank", rank, "--out", out),
            *("--method", "cp_als", "--tol", "0", "--max-iter", "10"),
        ),
    ),
    "TensorLy": partial(command, lambda *arguments: ("-c", SCRIPT, *arguments)),
}


def cases(sizes):
    small, large = sizes.near(21, 17, 25), sizes.near(170, 210, 150)
    for shape in small, large, sizes.near(13, 11, 12, 14, 10, 9)[: 4 if sizes.smoke else None]:
        make = partial(planted, shape, rank := sizes.rank(4, 7))
        label = f"{times(shape)}, rank {rank}"
        for job, (ours, theirs, judged) in BESIDE_TENSORLY.items():
            both = {
                OURS: partial(contender, "tensorkit", ours, judged),
                "TensorLy": partial(contender, "tensorly", theirs, judged),
            }
            yield Case("Other functions", f"{job}; {label}", 1 if shape is small else 2, make, both)
        if shape in (small, large):
            yield Case("Command line", f"fit; {label}", 0, make, COMMANDS)
    for shape, count in [
        (sizes.near(90, 70), 0),
        (sizes.near(6000, 1500), 0),
        (sizes.near(100_000, 20_000), sizes.count(3_000_000)),
    ]:
        rank, entries = sizes.rank(8, 20), f", {count:,} entries" * bool(count)
        label, goal = f"svd; {times(shape)}{entries}, rank {rank}", 1 + (shape[0] > 1000)
        yield Case("Other functions", label, goal, partial(matrix, shape, count, rank), SVD)
