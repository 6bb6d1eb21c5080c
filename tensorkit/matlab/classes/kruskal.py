"""`ktensor`: a weighted sum of outer products."""

from collections.abc import Callable
from typing import Any

import numpy as np

import tensorkit.matlab as ttb
from tensorkit import plot
from tensorkit._arrays.norms import column_norms
from tensorkit._checks import as_array, as_integer
from tensorkit._extras import require
from tensorkit._types import Array, Shape
from tensorkit.data import as_real_data
from tensorkit.diagnostics.matching import best_pairs, congruences
from tensorkit.matlab import arguments
from tensorkit.matlab.classes import indexing
from tensorkit.matlab.classes.base import Multiway, is_number, shown, size_text
from tensorkit.matlab.classes.factored import Factored, as_factors
from tensorkit.models import CPModel
from tensorkit.models.base import phases
from tensorkit.models.cp import cp_norm
from tensorkit.solvers.gradient.objectives import factors_of, squared_error


class ktensor(Factored):
    """A Kruskal tensor, from factors and weights, a `symktensor` or a `CPModel`.

    `normalize`, `arrange`, `fixsigns`, `redistribute` and `update` change it and return it. Their
    function forms, such as ``ttb.normalize(K)``, work on a copy.

    Examples
    --------
    >>> import tensorkit.matlab as ttb
    >>> ttb.ktensor([[[3], [4]], [[0], [2]]], [-1]).normalize().weights
    array([10.])
    """

    weights: Array

    def __init__(self, factor_matrices: Any = None, weights: Any = None, copy: bool = True) -> None:
        source: Any = factor_matrices
        if weights is not None and isinstance(source, Multiway | CPModel):
            raise TypeError(f"weights go with a list of factors, not a {type(source).__name__}.")
        if isinstance(source, ttb.symktensor):
            weights, source = source.weights, [source.u] * source.m
        elif isinstance(source, ktensor):
            weights, source = source.weights, source.factor_matrices
        elif isinstance(source, CPModel):
            weights, source = source
        self.factor_matrices = as_factors([] if source is None else source, copy)
        widths = [factor.shape[1] for factor in self.factor_matrices]
        self.weights = (
            np.ones(max(widths, default=0))
            if weights is None
            else as_array(weights, "weights").flatten()
        )
        if set(widths) - {len(self.weights)} or (len(self.weights) and not widths):
            raise ValueError(
                f"There are {len(self.weights)} weights, but the factors have {widths} columns."
            )

    @classmethod
    def from_function(
        cls, function_handle: Callable[[Shape], Any], shape: Any, num_components: int
    ) -> ktensor:
        rank = as_integer(num_components, "num_components")
        return cls([function_handle((size, rank)) for size in arguments.as_size(shape)])

    @classmethod
    def from_vector(cls, data: Any, shape: Any, contains_weights: bool) -> ktensor:
        """The reverse of `tovec`."""
        sizes = arguments.as_size(shape)
        rank = max(np.size(data) // (sum(sizes) + bool(contains_weights)), 1)
        blank = cls.from_function(np.zeros, sizes, rank)
        return blank.update(range(-1 if contains_weights else 0, len(sizes)), data)

    @property
    def ncomponents(self) -> int:
        return len(self.weights)

    def __repr__(self) -> str:
        return (
            f"ktensor of size {size_text(self.shape)}"
            + shown("weights", self.weights)
            + self._factors_text()
        )

    def _model(self) -> CPModel:
        factors = self.factor_matrices
        return CPModel(
            self.weights,
            factors if len(factors) > 1 else [*factors, np.ones((1, self.ncomponents))],
        )

    def _with_factors(self, factors: list[Array]) -> ktensor:
        return self._of(weights=self.weights.copy(), factor_matrices=factors)

    def norm(self) -> float:
        return cp_norm(self.weights, self.factor_matrices) if self.factor_matrices else 0.0

    def copy(self) -> ktensor:
        return self._with_factors([factor.copy() for factor in self.factor_matrices])

    def __getitem__(self, key: Any) -> Any:
        """One entry, or those at rows of subscripts."""
        where = indexing.parse(key, self.shape)
        if isinstance(where, indexing.Cells):
            return self._at(where.subs).item() if where.is_scalar else self._at(where.subs)
        if where.sizes:
            raise IndexError("A ktensor gives single entries. For a block, index its full().")
        return self._at(np.array([where.choices])).item()

    def __add__(self, other: Any) -> ktensor:
        if not isinstance(other, ktensor):
            return NotImplemented
        self._require_same_shape(other, "A sum")
        factors = [np.concatenate(pair, axis=1) for pair in zip(self.U, other.U, strict=True)]
        return self._of(
            weights=np.concatenate([self.weights, other.weights]), factor_matrices=factors
        )

    def __sub__(self, other: Any) -> ktensor:
        if not isinstance(other, ktensor):
            return NotImplemented
        return self + self._of(weights=-other.weights, factor_matrices=other.U)

    def __mul__(self, other: Any) -> Any:
        if not is_number(other):
            return other * self if isinstance(other, ttb.tensor | ttb.sptensor) else NotImplemented
        product = self.copy()
        product.weights = self.weights * other
        return product

    __rmul__ = __mul__

    def permute(self, order: Any) -> ktensor:
        return self._with_factors(
            [self.U[m].copy() for m in arguments.as_permutation(order, self.ndims, "order")]
        )

    def extract(self, idx: Any = None) -> ktensor:
        """The components named."""
        chosen = arguments.as_integers(range(self.ncomponents) if idx is None else idx, "idx")
        if not chosen or not 0 <= min(chosen) <= max(chosen) < self.ncomponents:
            raise ValueError(
                f"idx must name components from 0 to {self.ncomponents - 1}, but is {chosen}."
            )
        return self._of(
            weights=self.weights[chosen], factor_matrices=[f.take(chosen, axis=1) for f in self.U]
        )

    def _ttv(self, vectors: dict[int, Array]) -> Any:
        weights = self.weights
        for mode, vector in vectors.items():
            weights = weights * (vector @ self.factor_matrices[mode])
        factors = [f.copy() for mode, f in enumerate(self.factor_matrices) if mode not in vectors]
        return (
            self._of(weights=weights, factor_matrices=factors) if factors else weights.sum().item()
        )

    def normalize(
        self,
        weight_factor: Any = None,
        sort: bool = False,
        normtype: float = 2,
        mode: int | None = None,
    ) -> ktensor:
        """Give the columns unit norm, in all modes or in one, and move their norms to the weights.

        Over all modes, a negative weight passes its sign to mode 0. `weight_factor` then moves the
        weights into that mode or, if "all", evenly into every mode.
        """
        if not isinstance(sort, bool | np.bool_):
            raise TypeError(
                f"sort must be True or False, but is {sort!r}. "
                "For MATLAB's normalize(K, [], p, n), pass normtype=p and mode=n."
            )
        if isinstance(weight_factor, str) and weight_factor == "sort":
            weight_factor, sort = None, True
        is_spread = isinstance(weight_factor, str) and weight_factor == "all"
        if weight_factor is not None and not is_spread:
            weight_factor = arguments.as_one_mode(weight_factor, self.ndims, "weight_factor")
        if mode is not None and (sort or weight_factor is not None):
            raise ValueError("With mode, normalize takes neither sort nor weight_factor.")
        for m in (
            range(self.ndims) if mode is None else [arguments.as_one_mode(mode, self.ndims, "mode")]
        ):
            factor = self.factor_matrices[m]
            lengths = (
                column_norms(factor) if normtype == 2 else np.linalg.norm(factor, normtype, axis=0)
            )
            self.factor_matrices[m], self.weights = (
                factor / (lengths + (lengths == 0)),
                self.weights * lengths,
            )
        if mode is None and (self.weights.real < 0).any():
            signs = np.where(self.weights.real < 0, -1, 1)
            self.factor_matrices[0], self.weights = (
                self.factor_matrices[0] * signs,
                self.weights * signs,
            )
        if sort:
            self.arrange(permutation=np.argsort(-self.weights, kind="stable"))
        if is_spread:
            self.factor_matrices, self.weights = self.tolist(), np.ones(self.ncomponents)
        return self if weight_factor is None or is_spread else self.redistribute(weight_factor)

    def arrange(self, weight_factor: Any = None, permutation: Any = None) -> ktensor:
        """Normalize and sort, or only reorder by `permutation`.

        As in the Toolbox's code, any `weight_factor` moves the weights into the last mode.
        """
        if weight_factor is not None and permutation is not None:
            raise ValueError("Pass weight_factor or permutation, not both.")
        if np.size(weight_factor) > 1:
            weight_factor, permutation = None, weight_factor
        if permutation is not None:
            self.__dict__ = vars(
                self.extract(arguments.as_permutation(permutation, self.ncomponents, "permutation"))
            )
            return self
        if weight_factor is not None:
            arguments.as_one_mode(weight_factor, self.ndims, "weight_factor")
        return self.normalize(None if weight_factor is None else self.ndims - 1, sort=True)

    def redistribute(self, mode: int) -> ktensor:
        """Move the weights into one mode."""
        mode = arguments.as_one_mode(mode, self.ndims, "mode")
        self.factor_matrices[mode], self.weights = (
            self.factor_matrices[mode] * self.weights,
            np.ones(self.ncomponents),
        )
        return self

    def fixsigns(self, other: ktensor | None = None) -> ktensor:
        """Flip columns in pairs, to make their largest entries positive or to match `other`'s."""
        if other is None:
            flips = np.array([phases(factor).real < 0 for factor in self.factor_matrices])
            flips &= flips.cumsum(axis=0) <= flips.sum(axis=0) // 2 * 2
        else:
            self._require_same_shape(other, "fixsigns")
            if other.ncomponents > self.ncomponents:
                raise ValueError("fixsigns was given a ktensor with more components than its own.")
            pairs = zip(self.normalize().U, other.copy().normalize().U, strict=True)
            cosines = np.ones((self.ndims, self.ncomponents))
            cosines[:, : other.ncomponents] = [
                np.sum(a[:, : b.shape[1]] * b, axis=0) for a, b in pairs
            ]
            flips = cosines < 0
            # With an odd count, the mode that cares least goes the other way.
            flips[np.abs(cosines).argmin(axis=0), range(self.ncomponents)] ^= (
                flips.sum(axis=0) % 2 == 1
            )
        self.factor_matrices = [
            np.where(flip, -f, f) for f, flip in zip(self.U, flips, strict=True)
        ]
        return self

    def tolist(self, mode: int | None = None) -> list[Array]:
        """Factors that hold the weights: evenly or, after normalizing, in one mode."""
        if mode is not None:
            return self.copy().normalize(mode).factor_matrices
        share = np.abs(self.weights) ** (1 / self.ndims)
        return [f * (share if m else share * np.sign(self.weights)) for m, f in enumerate(self.U)]

    tocell = tolist

    def tovec(self, include_weights: bool = True) -> Array:
        """The weights, and then each factor by columns."""
        return np.concatenate(
            [self.weights] * bool(include_weights) + [f.ravel("F") for f in self.U]
        )

    def update(self, modes: Any, data: Any) -> ktensor:
        """Replace parts from a vector like `tovec`'s. Mode −1 stands for the weights."""
        chosen, values = arguments.as_integers(modes, "modes"), as_array(data, "data").flatten("F")
        if chosen != sorted(set(chosen)) or not set(chosen) <= set(range(-1, self.ndims)):
            raise ValueError(
                f"modes must rise, from -1 to at most {self.ndims - 1}, but is {chosen}."
            )
        ends = np.cumsum(
            [0] + [self.ncomponents * (self.shape[m] if m >= 0 else 1) for m in chosen]
        )
        if len(values) != ends[-1]:
            raise ValueError(f"data has {len(values)} numbers, but modes {chosen} need {ends[-1]}.")
        for mode, part in zip(chosen, np.split(values, ends[1:-1]), strict=False):
            if mode < 0:
                self.weights = part
            else:
                self.factor_matrices[mode] = part.reshape((-1, self.ncomponents), order="F")
        return self

    @arguments.options(lambda_penalty="weight_penalty")
    def score(
        self,
        other: ktensor,
        weight_penalty: bool = True,
        threshold: float | None = None,
        greedy: bool = True,
    ) -> tuple[float, ktensor, bool, Array]:
        """How well the components match `other`'s, from 0 to 1.

        Also gives a normalized copy in the matching order, whether every pair reaches `threshold`
        (always so if `greedy`), and that order.
        """
        self._require_same_shape(other, "score")
        if self.ncomponents < other.ncomponents:
            raise ValueError(f"score needs at least the other's {other.ncomponents} components.")
        a, b = self.copy().normalize(), ktensor(other).normalize()
        scores = congruences(b.U, a.U)
        if weight_penalty:
            larger = np.maximum.outer(b.weights, a.weights)
            scores *= 1 - np.abs(b.weights[:, None] - a.weights) / (larger + (larger == 0))
        matches = _greedy_matches(scores.copy()) if greedy else best_pairs(scores)[1]
        best = scores[range(len(scores)), matches]
        order = np.array([*matches, *arguments.other_modes(matches, a.ncomponents)])
        is_good = greedy or best.min() >= (0.99**self.ndims if threshold is None else threshold)
        return float(best.mean()), a.extract(order), bool(is_good), order

    def issymmetric(self, return_diffs: bool = False) -> Any:
        """Whether all factors are equal and, if asked, the distances between them.

        Those fill the upper triangle of a matrix, and are Inf where the shapes differ.
        """
        is_symmetric = all(np.array_equal(factor, self.U[0]) for factor in self.U)
        if not return_diffs:
            return is_symmetric
        distances = [
            [np.linalg.norm(a - b) if a.shape == b.shape else np.inf for b in self.U]
            for a in self.U
        ]
        return is_symmetric, np.triu(np.array(distances))

    def symmetrize(self) -> ktensor:
        """With the mean of the normalized factors, turned to agree, in every mode."""
        arguments.equal_modes(self.shape, range(self.ndims))
        factors = self.copy().normalize("all").U
        signs = [np.where(np.sum(factor * factors[0], axis=0) < 0, -1.0, 1.0) for factor in factors]
        weights = np.prod(signs, axis=0)
        mean = np.mean([factor * sign for factor, sign in zip(factors, signs, strict=True)], axis=0)
        if self.ndims % 2:
            mean, weights = mean * weights, np.abs(weights)
        return ktensor([mean] * self.ndims, weights)

    def fg(self, X: Multiway, scale: float = 1.0) -> tuple[float, list[Array]]:
        """‖X − K‖² / scale, and its gradient by each factor matrix."""
        self._require_same_shape(X, "fg")
        table = np.concatenate([self.U[0] * self.weights, *self.U[1:]])
        value, gradient = squared_error(as_real_data(X, "fg"), self.ncomponents)(table)
        first, *rest = factors_of(gradient / scale, self.shape)
        return value / scale, [first * self.weights, *rest]

    def datadisp(
        self, labels: Any, maxentries: int = 10, printneg: bool = False, threshold: float = 1e-4
    ) -> None:
        """Print each component's largest entries in each mode, with their labels."""
        if tuple(map(len, labels)) != self.shape:
            raise ValueError(f"labels must be a list for each mode, of lengths {self.shape}.")
        for r, weight in enumerate(self.weights):
            print(f"Component {r}, weight {weight:.6g}")
            for mode, column in enumerate(factor[:, r] for factor in self.U):
                for sign in (1, -1) if printneg else (1,):
                    for i in np.argsort(-sign * column, kind="stable")[:maxentries]:
                        if sign * column[i] > threshold:
                            print(f"  mode {mode}  {column[i]: .7f}  {i:6d}  {labels[mode][i]}")

    @arguments.options(modetitles="mode_titles")
    def viz(
        self, mode_titles: Any = None, title: str | None = None, show_figure: bool = True
    ) -> tuple[Any, Any]:
        """Draw the components with `tk.plot.components`. Gives the figure and its axes."""
        figure = plot.components(self._model().normalized(), names=mode_titles)
        if title:
            figure.suptitle(title, parse_math=False)
        if show_figure:
            require("matplotlib.pyplot", "plot").show()
        return figure, np.array(figure.axes).reshape(-1, self.ndims)


def _greedy_matches(scores: Array) -> Array:
    matches = np.empty(len(scores), int)
    for _ in range(len(scores)):
        row, column = divmod(int(scores.argmax()), scores.shape[1])
        matches[row], scores[row], scores[:, column] = column, -1, -1
    return matches
