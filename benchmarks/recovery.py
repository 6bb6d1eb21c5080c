"""Tomioka, Hayashi and Kashima's experiment (2010). Writes docs/recovery.png."""

import numpy as np
from matplotlib.figure import Figure

import tensorkit as tk
from benchmarks.cases import planted_tucker, relative_error
from benchmarks.report import DOCS

PERCENTS = [10, 15, 20, 25, 27.5, 30, 32.5, 35, 37.5, 40, 45, 50, 60]
SEEDS = range(10)


def hidden_error(percent, seed):
    rng = np.random.default_rng(seed)
    truth = planted_tucker(rng, (50, 50, 20), (7, 8, 9), 0)
    hidden = rng.random(truth.shape) >= percent / 100
    completed = tk.trace_norm_completion(np.where(hidden, np.nan, truth)).to_dense()
    return relative_error(truth[hidden], completed[hidden])


if __name__ == "__main__":
    errors = np.array([[hidden_error(percent, seed) for seed in SEEDS] for percent in PERCENTS])
    for percent, row in zip(PERCENTS, errors, strict=True):
        print(f"{percent:5} %  median {np.median(row):.1e}  worst {row.max():.1e}")
    figure = Figure(figsize=(6, 3.4), layout="constrained")
    axes = figure.subplots()
    axes.fill_between(PERCENTS, errors.min(1), errors.max(1), alpha=0.25, label="best to worst")
    axes.semilogy(PERCENTS, np.median(errors, axis=1), "o-", label=f"median of {len(SEEDS)} seeds")
    axes.axhline(1e-3, color="grey", linestyle=":")
    axes.set(xlabel="Known entries (%)", ylabel="Relative error on the hidden entries")
    axes.legend(frameon=False)
    figure.savefig(DOCS / "recovery.png", dpi=110)
