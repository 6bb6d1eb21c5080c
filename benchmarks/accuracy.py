"""Each rating method's mean RMSE over five folds, with default settings. Prints a table."""

import warnings
from functools import partial

import numpy as np

import tensorkit as tk
from benchmarks import datasets

METHODS = {
    "`grouplens`, by user": tk.grouplens,
    "`grouplens`, by item": partial(tk.grouplens, by="item"),
    "`em_svd`, rank 10": partial(tk.em_svd, rank=10, rng=0),
    "`matrix_factorization`, ALS": partial(tk.matrix_factorization, rng=0),
    "`matrix_factorization`, SGD": partial(tk.matrix_factorization, method="sgd", rng=0),
    "`trace_norm_completion`, penalty 15, biases": partial(
        tk.trace_norm_completion, penalty=15, biases=True
    ),
    "`pmf`, MAP": partial(tk.pmf, inference="map", rng=0),
    "`pmf`, variational": partial(tk.pmf, rng=0),
    "`pmf`, Gibbs": partial(tk.pmf, inference="gibbs", rng=0),
}


def scores(method, fold):
    result = method(tk.ObservedTensor(fold.indices, fold.values, fold.shape))
    test = tk.ObservedTensor(fold.test_indices, fold.test_values, fold.shape)
    if result.method != "pmf":
        return tk.metrics.rmse(result, test), np.nan
    low, high = result.interval(test.indices, 0.9)
    return tk.metrics.rmse(result, test), np.mean((low <= test.values) & (test.values <= high))


def cell(method, folds):
    rmse, covered = np.mean([scores(method, fold) for fold in folds], axis=0)
    return f"{rmse:.4f}" + f" ({100 * covered:.1f} %)" * bool(covered > 0)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    data = datasets.movielens(), datasets.insteval()
    print("| Method | MovieLens-100K | InstEval |\n|---|---|---|")
    for name, method in METHODS.items():
        print(f"| {name} | {' | '.join(cell(method, folds) for folds in data)} |", flush=True)
