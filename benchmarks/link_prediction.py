"""Link prediction by ten-fold cross-validation over all cells. Prints a table."""

import numpy as np
from sklearn.metrics import auc, precision_recall_curve

import tensorkit as tk
from benchmarks import datasets

PUBLISHED = {"Kinships": 0.94, "Nations": 0.83, "UMLS": 0.95}
N_FOLDS, N_STARTS = 10, 3
# One setting for all three; docs/applications/links.md says how it was chosen.
SETTING = {
    "rank": 80,
    "loss": "bernoulli_logit",
    "constraints": tk.constraints.Ridge(0.0005),
    "max_starts": 1,
    "max_iter": 30,
    "tol": 0,
}


def area(truth, scores):
    precision, recall, _ = precision_recall_curve(truth, scores)
    return auc(recall, precision)


def areas(x, hidden):
    """Of one fit, and of the mean of several, on cells that none of them has seen."""
    known, cells = np.where(hidden, np.nan, x), np.argwhere(hidden)
    scores = [tk.cp(known, **SETTING, rng=start).predict(cells) for start in range(N_STARTS)]
    return area(x[hidden], scores[0]), area(x[hidden], np.mean(scores, axis=0))


if __name__ == "__main__":
    print(f"| Data | Shape | One fit | Mean of {N_STARTS} fits | Published CP |")
    print("|---|---|--:|--:|--:|")
    for name, published in PUBLISHED.items():
        x = datasets.relations(name.lower())
        folds = np.random.default_rng(0).permutation(x.size).reshape(x.shape) % N_FOLDS
        table = np.array([areas(x, folds == fold) for fold in range(N_FOLDS)])
        figures = [f"{column.mean():.3f} ± {column.std(ddof=1):.3f}" for column in table.T]
        cells = name, "×".join(map(str, x.shape)), *figures, str(published)
        print(f"| {' | '.join(cells)} |", flush=True)
