"""How often `select_rank` finds a planted rank, and how long it takes on the amino acids."""

import timeit
import warnings
from pathlib import Path

import numpy as np

import tensorkit as tk
from benchmarks.problems import collinear_factor, dense_cp, with_noise

SHARED = Path(__file__).parents[2] / "shared" / "data"


def problem(rng):
    order, rank = rng.choice([3, 3, 4]), int(rng.integers(1, 7))
    shape = rng.integers(8, {3: 40, 4: 16}[order], order)
    cosine = rng.choice([0, 0.3, 0.5, 0.7])
    truth = dense_cp(
        rng.uniform(0.3, 1, rank), [collinear_factor(rng, n, rank, cosine) for n in shape]
    )
    return with_noise(rng, truth, rng.choice([0.01, 0.05, 0.1, 0.2]))[0], rank


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(2027)
    errors = [tk.select_rank(x, 8, rng=0).rank - rank for x, rank in map(problem, [rng] * 100)]
    print("Too low, right and too high, of 100:", np.bincount(np.sign(errors) + 1, minlength=3))
    if (SHARED / "amino.mat").exists():
        x = tk.load(SHARED / "amino.mat")
        seconds = timeit.repeat(lambda: tk.select_rank(x, 6), number=1, repeat=7)
        print(f"Amino acids, ranks 1 to 6: median {np.median(seconds):.2f} s")
