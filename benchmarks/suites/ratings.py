"""MovieLens-100K: the time for all five folds, and the mean RMSE on their test ratings.

tensorkit's time includes building its tensor. Prediction is timed only for the neighbour methods.
"""

from functools import partial

import numpy as np

from benchmarks import datasets
from benchmarks.cases import OURS, Case, Entry

RANK, PENALTY, TRACE_PENALTY, GAP = 10, 12, 15, 1e-4


def make(smoke, rng):
    if not smoke:
        return (datasets.movielens(),)
    cells = rng.permutation(np.argwhere(np.ones((30, 40))))
    return (datasets.five_folds(cells, rng.integers(1, 6, len(cells)).astype(float)),)


def over_folds(folds, fit, predict=lambda predictions, fold: predictions, prepare=None):
    inputs = [prepare(fold) for fold in folds] if prepare else folds

    def error(models):
        misses = (
            predict(m, fold) - fold.test_values for m, fold in zip(models, folds, strict=True)
        )
        return float(np.mean([np.sqrt(np.mean(miss**2)) for miss in misses]))

    return Entry(lambda: [fit(data) for data in inputs], error)


def ours(solver, folds, **options):
    import tensorkit as tk

    def fit(fold):
        result = getattr(tk, solver)(
            tk.ObservedTensor(fold.indices, fold.values, fold.shape), **options
        )
        return result.predict(fold.test_indices) if solver == "grouplens" else result

    if solver == "grouplens":
        return over_folds(folds, fit)
    return over_folds(folds, fit, lambda result, fold: result.predict(fold.test_indices))


def triples(fold):
    return [(*cell, value) for cell, value in zip(fold.indices.tolist(), fold.values, strict=True)]


def surprise(by, folds):
    import pandas as pd
    from surprise import Dataset, KNNWithMeans, Reader

    def prepare(fold):
        table = Dataset.load_from_df(pd.DataFrame(triples(fold)), Reader())
        return table.build_full_trainset(), fold.test_indices.tolist()

    def fit(data):
        options = {"name": "pearson", "user_based": by == "user"}
        model = KNNWithMeans(sim_options=options, verbose=False).fit(data[0])
        return np.array([model.predict(*cell).est for cell in data[1]])

    return over_folds(folds, fit, prepare=prepare)


def as_scipy(fold, values=None):
    from scipy.sparse import coo_matrix

    return coo_matrix((fold.values if values is None else values, fold.indices.T), fold.shape)


def cmfrec(folds):
    from cmfrec import CMF

    options = {"lambda_": PENALTY, "verbose": False, "precompute_for_predictions": False}
    return over_folds(
        folds,
        lambda x: CMF(k=RANK, **options).fit(x),
        lambda model, fold: model.predict(*fold.test_indices.T),
        as_scipy,
    )


def cornac(folds):
    from cornac.data import Dataset
    from cornac.models import MF

    def predict(model, fold):
        users, items = model.uid_map, model.iid_map
        return np.array(
            [
                model.rate(users[u], items[i]) if i in items else model.global_mean
                for u, i in fold.test_indices.tolist()
            ],
            float,
        )

    return over_folds(
        folds,
        lambda data: MF(k=RANK, max_iter=50, lambda_reg=0.1).fit(data),
        predict,
        lambda fold: Dataset.from_uir(triples(fold)),
    )


def myfm(name, n_iter, folds):
    import myfm
    from scipy.sparse import csr_matrix

    def one_hot(indices, shape):
        columns = np.add(indices, [0, shape[0]]).ravel()
        starts = np.arange(0, len(columns) + 1, 2)
        return csr_matrix((np.ones(len(columns)), columns, starts), (len(indices), sum(shape)))

    options = {"n_iter": n_iter, "group_shapes": list(folds[0].shape)}
    return over_folds(
        folds,
        lambda data: getattr(myfm, name)(rank=RANK).fit(*data, **options, callback=silent),
        lambda model, fold: model.predict(one_hot(fold.test_indices, fold.shape)),
        lambda fold: (one_hot(fold.indices, fold.shape), fold.values),
    )


def silent(*_):
    return False, None


def soft_impute(folds):
    """Mazumder, Hastie and Tibshirani (2010), with one power step for each SVD.

    It is told the rank and the optimum, and stops once it is as close as tensorkit must prove.
    """
    import tensorkit as tk
    from tensorkit._entries.biases import fit_biases
    from tensorkit._entries.listing import LocalListing

    def prepare(fold):
        x = tk.ObservedTensor(fold.indices, fold.values, fold.shape)
        best = tk.trace_norm_completion(x, TRACE_PENALTY, biases=True)
        biases = fit_biases(LocalListing(x.indices, x.values, x.shape))
        rest = biases.residual(x.indices, x.values)
        matrix = as_scipy(fold._replace(indices=x.indices), rest).tocsr()
        return x.indices.T, matrix, biases, best.model.rank + 2, best.info["objective"]

    def fit(data):
        (i, j), residual, biases, rank, optimum = data
        rest, residual, left = residual.data, residual.copy(), np.zeros((residual.shape[0], rank))
        right = np.linalg.qr(np.random.default_rng(0).standard_normal((residual.shape[1], rank)))[0]
        for _ in range(1000):
            basis = np.linalg.qr(residual @ right + left)[0]
            right, values, turn = np.linalg.svd(
                residual.T @ basis + right @ (left.T @ basis), False
            )
            values = np.maximum(values - TRACE_PENALTY, 0)
            left = basis @ turn.T * values
            residual.data = rest - np.einsum("er,er->e", left[i], right[j])
            if residual.data @ residual.data / 2 + TRACE_PENALTY * values.sum() < optimum * (
                1 + GAP
            ):
                break
        return [np.hstack(pair) for pair in zip((left, right), biases.as_factors(), strict=True)]

    def predict(factors, fold):
        return np.einsum(
            "er,er->e", *map(np.ndarray.__getitem__, factors, fold.test_indices.T, strict=True)
        )

    return over_folds(folds, fit, predict, prepare)


def cases(sizes):
    factorize = partial(ours, "matrix_factorization", rank=RANK, penalty=PENALTY, rng=0)
    bayes = partial(ours, "pmf", rank=RANK, rng=0)
    for label, goal, own, peer, theirs in [
        *(
            (
                f"GroupLens by {by}",
                10,
                partial(ours, "grouplens", by=by),
                "Surprise",
                partial(surprise, by),
            )
            for by in ("user", "item")
        ),
        ("ALS", 2, factorize, "cmfrec", cmfrec),
        ("SGD", 2, partial(factorize, method="sgd"), "cornac", cornac),
        (
            "trace norm",
            3,
            partial(ours, "trace_norm_completion", penalty=TRACE_PENALTY, biases=True),
            "soft-impute",
            soft_impute,
        ),
        ("variational", 5, bayes, "myfm", partial(myfm, "VariationalFMRegressor", 100)),
        (
            "Gibbs",
            2,
            partial(bayes, inference="gibbs"),
            "myfm",
            partial(myfm, "MyFMRegressor", 200),
        ),
    ]:
        yield Case(
            "Ratings",
            f"MovieLens, {label}",
            goal,
            partial(make, sizes.smoke),
            {OURS: own, peer: theirs},
        )
