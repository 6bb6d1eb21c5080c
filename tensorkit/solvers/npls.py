"""Multilinear partial least squares (Bro, 1996; Bro, Smilde and de Jong, 2001)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorkit._arrays.products import contract_vectors, khatri_rao
from tensorkit._arrays.subspace import leading_subspace
from tensorkit._checks import as_integer
from tensorkit._types import Array
from tensorkit.models.base import phases
from tensorkit.tensors.convert import as_dense

_TOLERANCE, _MOST_STEPS = 1e-12, 500
# Stopping here keeps a hole that the known entries hardly determine near its first guess.
_FILLING_STEPS = 30
# The threshold of the first filling falls to about 1e-5 of the norm.
_FALL, _FALLING_STEPS = 0.9, 100


@dataclass(frozen=True, eq=False)
class PLSModel:
    """A regression of y on x, with samples along mode 0 of both.

    Attributes
    ----------
    x_factors, y_factors : list of matrices
        The scores, and then each other mode's weights, with unit columns.
    inner : upper triangular matrix
        The y scores are about the x scores times it.
    """

    x_factors: list[Array]
    y_factors: list[Array]
    inner: Array

    def scores(self, x: Any) -> Array:
        """Of new samples. NaN is unknown."""
        x, shape = _as_samples(x, "x"), tuple(map(len, self.x_factors[1:]))
        if x.shape[1:] != shape:
            raise ValueError(f"x must hold samples of shape {shape}, but has shape {x.shape}.")
        weights = self.x_factors[1:]
        holey = np.isnan(x).reshape(len(x), -1).any(axis=1)
        if holey.any():
            x, filled = x.copy(), _first_guess(x[holey], weights)
            for _ in range(_FILLING_STEPS):
                filled = np.where(np.isnan(x[holey]), _projected(filled, weights), filled)
            x[holey] = filled
        return x.reshape(len(x), -1) @ khatri_rao(weights)

    def predict(self, x: Any) -> Array:
        """The y of new samples. It is a vector if there is one response."""
        flat = self.scores(x) @ self.inner @ khatri_rao(self.y_factors[1:]).T
        shape = tuple(map(len, self.y_factors[1:]))
        return flat[:, 0] if shape == (1,) else flat.reshape(len(flat), *shape)

    def truncated(self, rank: int) -> PLSModel:
        """The model of the first `rank` components."""
        x, y = ([f[:, :rank] for f in side] for side in (self.x_factors, self.y_factors))
        return PLSModel(x, y, self.inner[:rank, :rank])


def npls(x: Any, y: Any, rank: int) -> PLSModel:
    """Regress y on a tensor through `rank` components that covary most with it.

    Samples lie along mode 0, and NaN is unknown: in x it is filled in from the model, by turns with
    fitting it. Nothing is centred: see `standardize`.

    Examples
    --------
    >>> import tensorkit as tk
    >>> x = tk.outer([1, 2, 3], [1, 2], [3, 1])
    >>> tk.npls(x, [10, 20, 30], 1).predict(4 * x[:1]).round(6)
    array([40.])
    """
    x, y, rank = _as_samples(x, "x"), _as_samples(y, "y"), as_integer(rank, "rank")
    if len(x) != len(y):
        raise ValueError(f"x has {len(x)} samples along mode 0, but y has {len(y)}.")
    for name, values in ("x", x), ("y", y):
        if np.isnan(values).all():
            raise ValueError(f"{name} has no known entries: all of them are NaN or masked.")
    if not (unknown := np.isnan(x)).any():
        return _fit(x, y, rank)
    filled = _filled_gently(x, rank)
    for _ in range(_FILLING_STEPS):
        model = _fit(filled, y, rank)
        filled = np.where(unknown, _projected(filled, model.x_factors), x)
    return model


def _filled_gently(x: Array, rank: int) -> Array:
    """x, with holes filled by components that are let in one by one, as a threshold falls.

    With few samples, a fit that starts at full strength explains its own first guesses.
    """
    unknown, unit = np.isnan(x), np.nanmax(np.abs(x)) or 1.0
    filled = np.where(unknown, 0, x / unit)
    for threshold in np.linalg.norm(filled) / 2 * _FALL ** np.arange(1, _FALLING_STEPS + 1):
        model = filled
        for mode, size in enumerate(x.shape):
            left, right = _shrinker(np.moveaxis(filled, mode, 0).reshape(size, -1), rank, threshold)
            model = np.moveaxis(
                np.tensordot(left, np.tensordot(right, model, (0, mode)), 1), 0, mode
            )
        np.copyto(filled, model, where=unknown)
    return np.where(unknown, filled * unit, x)


def _shrinker(matrix: Array, rank: int, threshold: float) -> tuple[Array, Array]:
    """Thin A and B such that A Bᵀ shrinks each singular value s of `matrix` to s − t² / s.

    t is the threshold, or the first value beyond `rank` if that is larger.
    """
    is_wide = matrix.shape[0] <= matrix.shape[1]
    squares, vectors = np.linalg.eigh(matrix @ matrix.T if is_wide else matrix.T @ matrix)
    least = squares[:-rank].max(initial=threshold**2)
    squares, vectors = squares[squares > least], vectors[:, squares > least]
    if not is_wide:
        vectors = matrix @ vectors / np.sqrt(squares)
    return vectors * (1 - least / squares), vectors


def _first_guess(x: Array, weights: list[Array]) -> Array:
    """x, with holes filled from the first component."""
    first = khatri_rao([factor[:, :1] for factor in weights])
    return np.where(np.isnan(x), (_Rows(x).scores(first) @ first.T).reshape(x.shape), x)


def _projected(x: Array, factors: list[Array]) -> Array:
    """The part of x in the span of the factors, which are those of its last modes."""
    modes = list(enumerate(factors, x.ndim - len(factors)))
    for mode, matrix in [*((mode, np.linalg.pinv(f, 1e-10)) for mode, f in modes), *modes]:
        x = np.moveaxis(np.tensordot(matrix, x, (1, mode)), 0, mode)
    return x


def _fit(x: Array, y: Array, rank: int) -> PLSModel:
    samples, left = _Rows(x), y
    answered = ~np.isnan(y).reshape(len(y), -1).all(axis=1)
    x_parts, y_parts, inner = [], [], np.zeros((rank, rank))
    for r in range(rank):
        x_part, y_part = _most_covariant(samples, _Rows(left))
        x_parts.append(x_part)
        y_parts.append(y_part)
        x_factors, y_factors = (
            [*map(np.column_stack, zip(*parts, strict=True))] for parts in (x_parts, y_parts)
        )
        inner[: r + 1, r] = np.linalg.lstsq(x_factors[0][answered], y_part[0][answered])[0]
        left = y - (x_factors[0] @ inner[: r + 1, : r + 1] @ khatri_rao(y_factors[1:]).T).reshape(
            y.shape
        )
    return PLSModel(x_factors, y_factors, inner)


def _as_samples(values: Any, name: str) -> Array:
    array = as_dense(values, name)
    if array.dtype.kind == "c" or not array.size or not array.ndim or np.isinf(array).any():
        raise ValueError(
            f"{name} must hold samples of real numbers: not complex, infinite or none."
        )
    return array.astype(float, copy=False).reshape(array.shape + (1,) * (array.ndim == 1))


class _Rows:
    """Samples as the rows of a matrix, with zeros where they are unknown."""

    def __init__(self, x: Array) -> None:
        self.shape, self.values = x.shape[1:], x.reshape(len(x), -1)
        unknown = np.isnan(self.values)
        self._known = 1.0 - unknown if unknown.any() else None
        if self._known is not None:
            self.values = np.where(unknown, 0, self.values)

    def scores(self, weights: Array) -> Array:
        """Each row's regression on each unit column of `weights`."""
        return _ratio(
            self.values @ weights, 1.0 if self._known is None else self._known @ weights**2
        )

    def component(self, scores: Array) -> list[Array]:
        """New scores, and the vectors whose outer product best follows the `scores` given."""
        scores = _ratio(scores, np.abs(scores).max())
        covariance = scores @ self.values
        if self._known is not None:
            covariance = _ratio(covariance, scores**2 @ self._known)
        vectors = _rank_one(covariance.reshape(self.shape))
        return [self.scores(khatri_rao([v[:, None] for v in vectors]))[:, 0], *vectors]


def _ratio(a: Array, b: Any) -> Array:
    return a / np.where(b > 0, b, 1)


def _most_covariant(x: _Rows, y: _Rows) -> tuple[list[Array], list[Array]]:
    y_part = [y.values[:, np.abs(y.values).sum(axis=0).argmax()]]
    for _ in range(_MOST_STEPS):
        x_part, before = x.component(y_part[0]), y_part[0]
        y_part = y.component(x_part[0])
        if np.abs(y_part[0] - before).max() <= _TOLERANCE * np.abs(before).max():
            break
    return x_part, y_part


def _rank_one(z: Array) -> list[Array]:
    """Unit vectors whose outer product is a positive multiple of z's best rank-one fit."""
    z = _ratio(z, np.abs(z).max())
    if z.ndim == 1:
        return [z / np.linalg.norm(z) if z.any() else np.eye(len(z), 1)[:, 0]]
    bases = (leading_subspace(z, mode, rank=1).basis for mode in range(z.ndim))
    vectors = [(basis * phases(basis))[:, 0] for basis in bases]
    for _ in range(_MOST_STEPS):
        before = vectors[0]
        for mode in range(z.ndim):
            image = contract_vectors(z, {m: v for m, v in enumerate(vectors) if m != mode})
            vectors[mode] = image / np.linalg.norm(image) if image.any() else vectors[mode]
        if np.abs(vectors[0] - before).max() < _TOLERANCE:
            break
    return vectors
