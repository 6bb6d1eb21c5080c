"""`symktensor`: a Kruskal tensor with the same factor in every mode."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import tensorkit.matlab as ttb
from tensorkit._arrays import symmetry
from tensorkit._checks import as_array, as_integer, as_nonnegative, as_positive
from tensorkit._types import Array, Shape
from tensorkit.matlab import arguments, streams
from tensorkit.matlab.classes import indexing
from tensorkit.matlab.classes.base import Multiway, is_number, shown, size_text
from tensorkit.solvers import symmetric
from tensorkit.solvers.gradient.objectives import Objective


class Setup(NamedTuple):
    """What `fg` needs. The objective takes the weights above the factor, in one table."""

    objective: Objective
    nolambda: bool


class symktensor(Multiway):
    """From weights, a matrix and an order; a `ktensor`; a rank and a tensor; or `tovec`'s vector.

    A vector goes with a `symktensor` of the right size, or with an order and a rank. If it holds
    no weights, the last argument is True.
    """

    weights: Array
    u: Array
    m: int

    def __init__(self, source: Any, *more: Any) -> None:
        if not more:
            whole = ttb.ktensor(source)
            whole = whole if whole.issymmetric() else whole.symmetrize()
            source, more = whole.weights, (whole.U[0], whole.ndims)
        if isinstance(more[0], Multiway) and is_number(source):
            rank, draw = as_integer(source, "The rank"), streams.stream().random_sample
            arguments.equal_modes(more[0].shape, range(more[0].ndims))
            source, more = draw(rank), (draw((more[0].shape[0], rank)), more[0].ndims)
        if isinstance(more[0], symktensor):
            more = more[0].m, more[0].ncomponents, *more[1:]
        if len(more) not in (2, 2 + is_number(more[0])):
            raise TypeError(
                "symktensor takes weights, a matrix and an order; or a vector, an order and a rank."
            )
        if is_number(more[0]):
            order, rank, nolambda = (*more, False)[:3]
            vector = np.append(np.ones(rank * nolambda), as_array(source, "The vector"))
            if len(vector) % rank:
                raise ValueError(
                    f"A vector of length {np.size(source)} cannot hold {rank} components."
                )
            source, more = vector[:rank], (vector[rank:].reshape((-1, rank), order="F"), order)
        single = ttb.ktensor([more[0]], source)
        self.weights, self.u, self.m = single.weights, single.U[0], as_integer(more[1], "The order")

    @property
    def U(self) -> Array:
        return self.u

    @property
    def shape(self) -> Shape:  # type: ignore[override]
        return (len(self.u),) * self.m

    @property
    def ncomponents(self) -> int:
        return len(self.weights)

    def __repr__(self) -> str:
        return (
            f"symktensor of size {size_text(self.shape)}"
            + shown("weights", self.weights)
            + shown("u", self.u)
        )

    def __tensorkit__(self) -> Any:
        return ttb.ktensor(self).__tensorkit__()

    def to_tensor(self) -> ttb.tensor:
        return self.full().to_tensor()

    def full(self) -> ttb.symtensor:
        return ttb.symtensor(
            self._at(symmetry.distinct_subscripts(self.m, len(self.u))), self.m, len(self.u)
        )

    def _at(self, subs: Array) -> Array:
        return ttb.ktensor(self)._at(subs)

    def entry(self, subs: Any) -> Any:
        """The entry at one subscript, or those at rows of them."""
        values = self._at(indexing.cells(subs, self.shape))
        return values if np.ndim(subs) == 2 else values.item()

    def __mul__(self, other: Any) -> symktensor:
        return (
            symktensor(self.weights * other, self.u, self.m) if is_number(other) else NotImplemented
        )

    __rmul__ = __mul__

    def __neg__(self) -> symktensor:
        return self * -1

    def issymmetric(self) -> bool:
        return True

    def permute(self, order: Any) -> symktensor:
        arguments.as_permutation(order, self.m, "order")
        return self.copy()

    def normalize(self, weight_factor: Any = None) -> symktensor:
        """With unit columns or, given 0 or "all", with weights of 1 and −1."""
        weights, factor = symmetric.symmetric_normalized(self.weights, self.u, self.m)
        if weight_factor not in (None, 0, "all"):
            raise ValueError(f"weight_factor must be 'all' or left out, but is {weight_factor!r}.")
        if weight_factor is not None:
            weights, factor = np.sign(weights), factor * np.abs(weights) ** (1 / self.m)
        return symktensor(weights, factor, self.m)

    def arrange(self, permutation: Any = None) -> symktensor:
        """Normalized and sorted by the size of the weights, or only reordered."""
        if permutation is None:
            normalized = self.normalize()
            return normalized.arrange(np.argsort(-np.abs(normalized.weights), kind="stable"))
        order = arguments.as_permutation(permutation, self.ncomponents, "permutation")
        return symktensor(self.weights[order], self.u[:, order], self.m)

    def score(self, other: Multiway, **options: Any) -> tuple[float, symktensor, bool, Array]:
        """As `ktensor.score`."""
        score, _, is_good, order = ttb.ktensor(self).score(ttb.ktensor(other), **options)
        return score, self.normalize().arrange(order), is_good, order

    def tovec(self, nolambda: bool = False) -> Array:
        return _vector(self._table(), nolambda)

    def update(self, vector: Any) -> symktensor:
        """A `symktensor` of this size from `tovec`'s vector, with or without weights."""
        if np.size(vector) not in (self.u.size, self.u.size + self.ncomponents):
            raise ValueError(
                f"A vector of length {np.size(vector)} does not suit "
                f"a factor of shape {self.u.shape}."
            )
        return symktensor(vector, self, np.size(vector) == self.u.size)

    def randextract(self, count: int) -> symktensor:
        """Components drawn with replacement, and weighted so that the expected sum is the whole."""
        chosen = streams.stream().randint(self.ncomponents, size=as_integer(count, "count"))
        return symktensor(
            self.weights[chosen] * self.ncomponents / count, self.u[:, chosen], self.m
        )

    def ttsv(self, vector: Any, skip_dim: int | None = None) -> Any:
        """As `tensor.ttsv`. With three modes or more left, it gives a `symktensor`."""
        kept = 0 if skip_dim is None else arguments.as_one_mode(skip_dim, self.m, "skip_dim") + 1
        if len(x := as_array(vector, "vector").ravel()) != len(self.u):
            raise ValueError(f"vector has length {len(x)}, but the tensor has shape {self.shape}.")
        weights = self.weights * (x @ self.u) ** (self.m - kept)
        if not kept:
            return weights.sum().item()
        rest = symktensor(weights, self.u, kept)
        return rest.double() if kept < 3 else rest

    def _times_columns(self, factor: Array) -> Array:
        """The product with each column, in all modes but one."""
        return self.u * self.weights @ (self.u.T @ factor) ** (self.m - 1)

    def _table(self) -> Array:
        return np.vstack([self.weights, self.u])

    @arguments.options()
    def fg_setup(
        self,
        A: Multiway,
        unique: bool = True,
        fast: bool = True,
        nolambda: bool = False,
        l1weight: float = 0,
        l1param: float = 10,
        l2weight: float = 0,
        weights: Any = None,
    ) -> Setup:
        """Prepare `fg`, with the options of `cp_sym`. `fast` changes no result."""
        self._require_same_shape(A, "fg_setup")
        if not _is_symmetric(A):
            raise ValueError("A must be symmetric. Use A.full().symmetrize().")
        if unique or weights is not None or not fast:
            subs = symmetry.distinct_subscripts(self.m, len(self.u))
            if weights is None:
                weights = 1.0 if unique else symmetry.multiplicities(subs)
            elif np.size(weights := as_array(weights, "weights").ravel()) != len(subs):
                raise ValueError(
                    f"weights must hold a number for each of {len(subs)} distinct entries."
                )
            objective = symmetric.distinct_error(subs, A._at(subs), np.asarray(weights))
        else:
            objective = implicit_objective(A, A.norm() ** 2)
        strengths = as_nonnegative(l1weight, "l1weight"), as_nonnegative(l2weight, "l2weight")
        if any(strengths):
            objective = symmetric.penalised(
                objective, strengths[0], as_positive(l1param, "l1param"), strengths[1]
            )
        return Setup(objective, bool(nolambda))

    def fg(self, data: Setup) -> tuple[float, Array]:
        """The objective, and its gradient in the order of `tovec`."""
        value, gradient = data.objective(self._table())
        return value, _vector(gradient, data.nolambda)

    def fg_explicit(self, A: Multiway, Anormsqr: float = 0.0) -> tuple[float, Array]:
        """‖A − M‖², with `Anormsqr` standing for ‖A‖², and its gradient."""
        self._require_same_shape(A, "The objective")
        return self.fg(Setup(implicit_objective(A, Anormsqr), False))

    fg_implicit = fg_explicit

    def f_implicit(self, A: Multiway, Anormsqr: float = 0.0) -> float:
        return self.fg_explicit(A, Anormsqr)[0]

    def g_implicit(self, A: Multiway) -> Array:
        return self.fg_explicit(A)[1]


def implicit_objective(A: Multiway, squared_norm: float) -> Objective:
    times: Callable[[Array], Array]
    if isinstance(A, symktensor):
        times = A._times_columns
    else:
        whole = A.to_tensor() if isinstance(A, ttb.symtensor) else A
        times = lambda factor: whole.mttkrp([factor] * A.ndims, 0)  # noqa: E731
    return partial(symmetric.implicit_error, times, squared_norm, A.ndims)


def _is_symmetric(A: Multiway) -> bool:
    if isinstance(A, ttb.sptensor):
        # An exchange and a rotation generate every order of the modes.
        orders = [1, 0, *range(2, A.ndims)], [*range(1, A.ndims), 0]
        return A.ndims < 2 or all(A.permute(order).isequal(A) for order in orders)
    if isinstance(A, ttb.tensor | ttb.symtensor | symktensor):
        return A.issymmetric()
    if isinstance(A, ttb.ktensor) and A.issymmetric():
        return True
    # Multiplying a model out rounds each entry differently.
    whole = A.to_tensor()
    rounding = 100 * np.finfo(whole.data.dtype).eps * whole.norm()
    return bool((whole - whole.symmetrize()).norm() <= rounding)


def _vector(table: Array, nolambda: bool) -> Array:
    return np.concatenate([table[0]] * (not nolambda) + [table[1:].ravel("F")])
