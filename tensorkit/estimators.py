"""scikit-learn estimators, for pipelines and grid searches.

Samples lie along mode 0 of X. Where an earlier step needs them flat, give `sample_shape`.
"""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    RegressorMixin,
    TransformerMixin,
)
from sklearn.utils.validation import check_is_fitted, validate_data

import tensorkit as tk
from tensorkit._checks import as_ranks
from tensorkit._types import Array, RngLike


class _OfTensors(BaseEstimator):
    sample_shape: Sequence[int] | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.allow_nan = True
        return tags

    def _samples(self, X: Any, is_first: bool = False) -> Array:
        if not is_first:
            check_is_fitted(self)
        if isinstance(X, tk.SparseTensor | tk.ObservedTensor):
            X = X.to_dense()
        kinds = [np.float64, np.float32]
        X = validate_data(
            self, X, reset=is_first, allow_nd=True, dtype=kinds, ensure_all_finite="allow-nan"
        )
        if self.sample_shape is None:
            return X
        if X[0].size != math.prod(self.sample_shape):
            raise ValueError(f"X has shape {X.shape}, but sample_shape is {self.sample_shape}.")
        return X.reshape(len(X), *self.sample_shape)


class _Features(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _OfTensors):
    """A sample's features are its scores in `model_`."""

    def transform(self, X: Any) -> Array:
        samples = self._samples(X)
        return tk.project(self._projector(), samples)

    def inverse_transform(self, X: Any) -> Array:
        """The samples that these features stand for."""
        check_is_fitted(self)
        coefficients, (_, *others) = model = self.model_
        if np.shape(X)[1:] != (self._n_features_out,):
            raise ValueError(
                f"X has shape {np.shape(X)}, but needs {self._n_features_out} columns."
            )
        scores = np.asarray(X) / self._weights()
        dense = self.result_.loss.mean(type(model)(coefficients, [scores, *others]).to_dense())
        return dense if self.sample_shape is None else dense.reshape(len(dense), -1)

    def score(self, X: Any, y: Any = None) -> float:
        """The share of the sum of squares that the features explain."""
        samples = self._samples(X)
        fitted = self.inverse_transform(self.transform(X)).reshape(samples.shape)
        known = ~np.isnan(samples)
        return 1 - (tk.norm((samples - fitted)[known]) / (tk.norm(samples[known]) or 1)) ** 2

    @property
    def _n_features_out(self) -> int:
        return self.model_.factors[0].shape[1]

    def _projector(self) -> Any:
        return self.model_

    def _weights(self) -> Any:
        return 1


class CP(_Features):
    """Each sample's scores on `rank` CP components. `result_` is the fit by `tk.cp`.

    Examples
    --------
    >>> import tensorkit as tk
    >>> from tensorkit.estimators import CP
    >>> CP(rank=1).fit_transform(tk.outer([1, 2], [3, 4], [0, 1])).round(6).tolist()
    [[5.0], [10.0]]
    """

    def __init__(
        self,
        rank: int = 2,
        *,
        nonnegative: bool = False,
        loss: str = "gaussian",
        sample_shape: Sequence[int] | None = None,
        tol: float = 1e-8,
        max_iter: int = 2000,
        rng: RngLike = 0,
    ) -> None:
        self.rank, self.nonnegative, self.loss = rank, nonnegative, loss
        self.sample_shape, self.tol, self.max_iter, self.rng = sample_shape, tol, max_iter, rng

    def fit(self, X: Any, y: Any = None) -> Self:
        options = {k: v for k, v in self.get_params().items() if k != "sample_shape"}
        self.result_ = tk.cp(self._samples(X, True), progress=False, **options)
        self.model_, self.n_iter_ = self.result_.model, self.result_.n_iter
        return self

    def _projector(self) -> Any:
        return self.result_

    def _weights(self) -> Any:
        return self.model_.weights + (self.model_.weights == 0)


class Tucker(_Features):
    """Each sample's own core, flattened, in bases that all samples share (multilinear PCA).

    `ranks` has one number for each mode of a sample. `result_` is the fit by `tk.hooi`.
    """

    def __init__(
        self,
        ranks: int | Sequence[int] = 2,
        *,
        sample_shape: Sequence[int] | None = None,
        tol: float = 1e-8,
        max_iter: int = 500,
        rng: RngLike = 0,
    ) -> None:
        self.ranks, self.sample_shape = ranks, sample_shape
        self.tol, self.max_iter, self.rng = tol, max_iter, rng

    def fit(self, X: Any, y: Any = None) -> Self:
        samples = self._samples(X, True)
        ranks = as_ranks(self.ranks, samples.shape[1:])
        n_features = math.prod(ranks)
        self.result_ = tk.hooi(
            samples,
            (min(n_features, len(samples)), *ranks),
            tol=self.tol,
            max_iter=self.max_iter,
            rng=self.rng,
            progress=False,
        )
        core, (first, *bases) = self.result_.model
        cores = first @ core.reshape(len(core), -1)
        identity = np.eye(n_features, dtype=core.dtype).reshape(n_features, *ranks)
        self.model_, self.n_iter_ = tk.TuckerModel(identity, [cores, *bases]), self.result_.n_iter
        return self


class NPLS(RegressorMixin, _OfTensors):
    """Regression by `tk.npls`, with X and y centred across the samples."""

    def __init__(self, rank: int = 2, *, sample_shape: Sequence[int] | None = None) -> None:
        self.rank, self.sample_shape = rank, sample_shape

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        samples, self.x_scaling_ = tk.standardize(self._samples(X, True), center=0)
        responses = validate_data(self, y=y, multi_output=True, y_numeric=True, reset=False)
        responses, self.y_scaling_ = tk.standardize(responses, center=0)
        self.model_ = tk.npls(samples, responses, self.rank)
        return self

    def predict(self, X: Any) -> Array:
        samples = self._samples(X)
        predicted = self.model_.predict(self.x_scaling_.apply(samples))
        return self.y_scaling_.undo(predicted.reshape(-1, *self.y_scaling_.means[0].shape[1:]))
