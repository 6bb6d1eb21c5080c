"""How many of 200 random CP problems each library fits to the noise floor, with its defaults."""

import contextlib
import io
import warnings

import numpy as np

import tensorkit as tk
from benchmarks.cases import relative_error
from benchmarks.problems import random_problem

N_PROBLEMS, SEED = 200, 2027


def tensorly(x, rank):
    from tensorly import cp_to_tensor
    from tensorly.decomposition import parafac

    return cp_to_tensor(parafac(x, rank, random_state=0))


def pyttb(x, rank):
    import pyttb as ttb

    return ttb.cp_als(ttb.tensor(x), rank, printitn=0)[0].full().data


def pytensorlab(x, rank):
    import pytensorlab as ptl

    return np.asarray(ptl.cpd(x, rank, print_steps=False)[0])


LIBRARIES = {
    "tensorkit `cp`": lambda x, rank: tk.cp(x, rank, rng=0).to_dense(),
    "tensorkit `cp_als`": lambda x, rank: tk.cp_als(x, rank, rng=0).to_dense(),
    "pyTensorlab `cpd`": pytensorlab,
    "pyttb `cp_als`": pyttb,
    "TensorLy `parafac`": tensorly,
}


def outcome(fit, x, rank, floor):
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            return "reached" if relative_error(x, fit(x, rank)) <= 1.01 * floor else "short"
    except Exception:
        return "raised"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(SEED)
    problems = [random_problem(rng) for _ in range(N_PROBLEMS)]
    print("| Call | Within 1 % of the noise floor | Raised an error |\n|---|--:|--:|")
    for name, fit in LIBRARIES.items():
        outcomes = [outcome(fit, *problem) for problem in problems]
        shares = (
            f"{100 * outcomes.count(kind) / N_PROBLEMS:g} %" for kind in ("reached", "raised")
        )
        print(f"| {name} | {' | '.join(shares)} |", flush=True)
