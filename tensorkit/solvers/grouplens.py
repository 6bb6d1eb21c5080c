"""Prediction from neighbours, weighted by correlation."""

from collections.abc import Iterator
from typing import Any, Literal

from tensorkit._arrays.norms import squared_norm
from tensorkit._checks import as_choice, as_integer, as_nonnegative, require_matrix
from tensorkit.data import Data, as_ratings
from tensorkit.fit import Controls, Decomposition, State, run
from tensorkit.fit.gauge import relative
from tensorkit.models import NeighbourModel
from tensorkit.solvers.ratings.arguments import require_listable


def grouplens(
    x: Any, by: Literal["user", "item"] = "user", k: int | None = 40, *, shrinkage: float = 25.0
) -> Decomposition[NeighbourModel]:
    """Predict a rating from those of like-minded users, or from those of similar items.

    By user, the prediction for user i and item j is ȳᵢ + Σₖ ρᵢₖ (yₖⱼ − ȳₖ) / Σₖ |ρᵢₖ|, over other
    users k who rated j (Resnick, Iacovou, Suchak, Bergstrom and Riedl, 1994). ρ is the Pearson
    correlation over the items that both rated, or 0 where that is undefined.

    Parameters
    ----------
    x : ObservedTensor, or an array that is NaN or masked where unknown
        A matrix of users × items.
    by : "user" or "item"
        Whose correlations to use. By item, users and items change places in the formula.
    k : int or None
        Use the `k` raters with the highest correlations. None uses them all.
    shrinkage : float
        A correlation over n ratings is multiplied by ``n / (n + shrinkage)``.

    Returns
    -------
    Decomposition
        Its `model` is a `NeighbourModel`. No user is their own neighbour in `relative_error`.

    Examples
    --------
    >>> import numpy as np, tensorkit as tk
    >>> ratings = [[1, 3, np.nan], [2, 3, 4]]  # The second user likes the last item by 1 more.
    >>> tk.grouplens(ratings).predict([[0, 2]]).round(6)
    array([3.])
    """
    mode = int(as_choice(by, "by", ("user", "item")) == "item")
    k = None if k is None else as_integer(k, "k")
    shrinkage = as_nonnegative(shrinkage, "shrinkage")
    data = as_ratings(x, "grouplens")
    require_matrix(data.shape, "grouplens", "pmf")
    require_listable(data, "grouplens")
    indices, values = data.entries()
    model = NeighbourModel(indices, values.copy(), data.shape, mode, k, shrinkage)
    options, controls = {"by": by, "k": k, "shrinkage": shrinkage}, Controls(tol=1.0, max_iter=1)
    return run(
        "grouplens", data, _states(data, model), controls, options, predicts_empty_slices=True
    )


def _states(data: Data, model: NeighbourModel) -> Iterator[State[NeighbourModel]]:
    squares = squared_norm(model.predict(model.indices) - model.values)
    yield State(lambda: model, relative(data, squares), 0.0)
