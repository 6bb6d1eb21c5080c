"""Test problems with known answers, in pyttb's spelling and in the Toolbox's."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import tensorkit.matlab as ttb
from tensorkit._checks import as_choice, as_integer, as_nonnegative
from tensorkit._entries.lookup import distinct_cells
from tensorkit._types import Array, Shape
from tensorkit.matlab import streams
from tensorkit.matlab.arguments import (
    as_integers,
    as_size,
    equal_modes,
    options,
    takes_two,
    with_defaults,
)
from tensorkit.matlab.constructors import orthonormal_columns

_TRIES = 100


@dataclass
class CPProblem:
    """A generator is a function of a shape, or "randn", "rand", "orthogonal" or "stochastic".

    `noise` is the norm of the noise over that of the solution. `sparse_generation` instead draws so
    many counts or, below 1, that share of the cells. `symmetric` lists groups of modes.
    """

    shape: Any
    factor_generator: Any = "randn"
    symmetric: Any = None
    num_factors: Any = 2
    noise: float = 0.1
    weight_generator: Any = "rand"
    sparse_generation: float | None = None


@dataclass
class TuckerProblem:
    shape: Any
    factor_generator: Any = "randn"
    symmetric: Any = None
    num_factors: Any = None
    noise: float = 0.1
    core_generator: Any = "randn"


@dataclass
class ExistingSolution:
    solution: Any
    noise: float = 0.1
    sparse_generation: float | None = None


ExistingCPSolution = ExistingTuckerSolution = ExistingSolution
Problem = CPProblem | TuckerProblem | ExistingSolution


@dataclass
class MissingData:
    """A share of the entries, or a pattern, 1 where known. `sparse_model` lists only those."""

    missing_ratio: float = 0.0
    missing_pattern: Any = None
    sparse_model: bool = False

    def get_pattern(self, shape: Shape, source: Any = np.random) -> Any:
        """None if nothing is missing. Every slice keeps an entry."""
        if self.missing_pattern is not None:
            if self.missing_ratio:
                raise ValueError("Give missing_ratio or missing_pattern, not both.")
            if (sizes := np.shape(self.missing_pattern)) != tuple(shape):
                raise ValueError(f"The pattern has shape {sizes}, but the problem has {shape}.")
            is_sparse = self.sparse_model or isinstance(self.missing_pattern, ttb.sptensor)
            return (ttb.sptensor if is_sparse else ttb.tensor)(self.missing_pattern)
        if as_nonnegative(self.missing_ratio, "The share missing") >= 1:
            raise ValueError(f"The share missing must be below 1, but is {self.missing_ratio}.")
        if not self.missing_ratio:
            return None
        count, rng = round((1 - self.missing_ratio) * math.prod(shape)), streams.generator(source)
        for _ in range(_TRIES):
            subs = distinct_cells(shape, count, rng)
            if all(
                np.bincount(at, minlength=size).all()
                for at, size in zip(subs.T, shape, strict=True)
            ):
                pattern = ttb.sptensor(subs, 1, shape)
                return pattern if self.sparse_model else pattern.to_tensor()
        raise ValueError(
            f"With {self.missing_ratio} missing, some slice of shape {shape} is left empty."
        )


_DEFAULTS = {
    **{"Type": "CP", "Size": (100, 100, 100), "Num_Factors": 2, "Noise": 0.1, "Symmetric": None},
    **{"Factor_Generator": "randn", "Lambda_Generator": "rand", "Core_Generator": "randn"},
    **{"M": 0, "Sparse_M": False, "Sparse_Generation": 0, "Soln": None, "State": None},
}


@options(*_DEFAULTS)
def create_problem(
    problem_params: Problem | None = None, missing_params: MissingData | None = None, **given: Any
) -> tuple[Any, Any]:
    """Given pyttb's objects, the solution and the data.

    Given the Toolbox's options, a dict of "Soln", "Data" and any "Pattern"; and options that make
    the same problem again.
    """
    if problem_params is not None:
        with_defaults(given, {}, "a problem that is given as an object")
        return _made(problem_params, missing_params or MissingData(), streams.stream())[:2]
    if missing_params is not None:
        raise TypeError("missing_params goes with problem_params. With options, use M.")
    params: dict[str, Any] = _DEFAULTS | {
        name: value for name, value in given.items() if not (isinstance(value, list) and not value)
    }
    _refuse_idle_options(params)
    source = streams.stream(params["State"])
    params["State"] = source.get_state()
    common = [
        params[name] for name in ("Size", "Factor_Generator", "Symmetric", "Num_Factors", "Noise")
    ]
    problem: Problem
    if params["Soln"] is not None:
        problem = ExistingSolution(params["Soln"], params["Noise"], params["Sparse_Generation"])
    elif as_choice(params["Type"].lower(), "Type", ("cp", "tucker")) == "cp":
        problem = CPProblem(*common, params["Lambda_Generator"], params["Sparse_Generation"])  # type: ignore[call-arg]
    elif params["Sparse_Generation"]:
        raise ValueError("Sparse_Generation needs Type='CP'.")
    else:
        problem = TuckerProblem(*common, params["Core_Generator"])  # type: ignore[call-arg]
    is_share = not np.shape(params["M"])
    missing = (
        MissingData(params["M"], None, params["Sparse_M"])
        if is_share
        else MissingData(0, params["M"], params["Sparse_M"])
    )
    solution, data, pattern = _made(problem, missing, source)
    return {"Soln": solution, "Data": data} | (
        {} if pattern is None else {"Pattern": pattern}
    ), params


def _refuse_idle_options(params: dict[str, Any]) -> None:
    """Defaults pass, so that the options that come back can be given again."""
    if (solution := params["Soln"]) is not None:
        why, idle = "a given Soln", ["Symmetric", *(n for n in params if n.endswith("_Generator"))]
        if as_size(params["Size"]) not in (_DEFAULTS["Size"], solution.shape):
            raise ValueError(f"Size={params['Size']}, but Soln has shape {solution.shape}.")
    else:
        why = f"Type={params['Type']!r}"
        idle = ["Core_Generator" if params["Type"].lower() == "cp" else "Lambda_Generator"]
    for name in idle:
        if not (isinstance(params[name], str | None) and params[name] == _DEFAULTS[name]):
            raise TypeError(f"The option {name!r} does not apply to {why}.")


def _made(problem: Problem, missing: MissingData, source: Any) -> tuple[Any, Any, Any]:
    solution = (
        problem.solution.copy()
        if isinstance(problem, ExistingSolution)
        else _solution(problem, source)
    )
    groups, pattern = (
        getattr(problem, "symmetric", None),
        missing.get_pattern(solution.shape, source),
    )
    n_counts = getattr(problem, "sparse_generation", None)
    if sum(map(bool, (n_counts, pattern is not None, groups is not None))) > 1:
        raise ValueError("Missing data, symmetry and sparse generation do not go together.")
    if n_counts:
        return *_counts(solution, n_counts, source), None
    truth: Any
    noise: Any
    if isinstance(pattern, ttb.sptensor):
        truth = pattern._with_values(solution.mask(pattern))
        noise = pattern._with_values(source.standard_normal(pattern.nnz))
    else:
        truth, noise = (
            solution.to_tensor(),
            ttb.tensor(source.standard_normal(solution.shape), copy=False),
        )
        if pattern is not None:
            truth, noise = truth * pattern, noise * pattern
    noise = noise if groups is None else noise.symmetrize(groups)
    data = truth + noise * (as_nonnegative(problem.noise, "noise") * truth.norm() / noise.norm())
    return solution, data if groups is None else data.symmetrize(groups), pattern


def _solution(problem: CPProblem | TuckerProblem, source: Any) -> Any:
    shape = as_size(problem.shape)
    given = as_integers(2 if problem.num_factors is None else problem.num_factors, "Num_Factors")
    ranks = [
        as_integer(rank, "Num_Factors") for rank in given * (len(shape) if len(given) == 1 else 1)
    ]
    if len(ranks) != len(shape):
        raise ValueError(f"Num_Factors must be one number, or one for each of {len(shape)} modes.")
    factors = list(
        map(generator_of(problem.factor_generator, source), zip(shape, ranks, strict=True))
    )
    groups = problem.symmetric
    for group in [] if groups is None else groups if np.iterable(groups[0]) else [groups]:
        for mode in equal_modes(shape, group):
            factors[mode] = factors[group[0]]
    if isinstance(problem, CPProblem):
        return ttb.ktensor(factors, generator_of(problem.weight_generator, source)((ranks[0], 1)))
    if len(ranks) != 2 and str(problem.core_generator).lower() == "orthogonal":
        raise ValueError("Core_Generator cannot be 'orthogonal', which makes only matrices.")
    core = ttb.tensor(generator_of(problem.core_generator, source)(tuple(ranks)), ranks)
    return ttb.ttensor(core if groups is None else core.symmetrize(groups), factors)


def generator_of(kind: Any, source: Any) -> Callable[[Any], Array]:
    def stochastic(shape: Shape) -> Array:
        return (matrix := source.random_sample(shape)) / matrix.sum(axis=0)

    named = {
        "randn": source.standard_normal,
        "rand": source.random_sample,
        "stochastic": stochastic,
    }
    named["orthogonal"] = partial(orthonormal_columns, source)
    if not callable(kind):
        return named[as_choice(str(kind).lower(), "A generator", named)]
    # MATLAB's generators take the rows and the columns, and pyttb's a shape.
    takes_sizes = kind in (np.random.rand, np.random.randn) or takes_two(kind)
    return (lambda shape: kind(*shape)) if takes_sizes else kind


def _counts(solution: Any, wanted: float, source: Any) -> tuple[ttb.ktensor, ttb.sptensor]:
    """Events drawn from a nonnegative model, and that model scaled to their number."""
    if (
        not isinstance(solution, ttb.ktensor)
        or min(a.min() for a in (solution.weights, *solution.U)) < 0
    ):
        raise ValueError(
            "Sparse generation needs a ktensor with no negative entry: use the generator 'rand'."
        )
    total = round(wanted * math.prod(solution.shape) if wanted < 1 else wanted)
    model, rng = solution.normalize(normtype=1), streams.generator(source)
    model.weights *= total / model.weights.sum()
    events = [
        np.transpose([rng.choice(len(f), count, p=f[:, r]) for f in model.U])
        for r, count in enumerate(rng.multinomial(total, model.weights / total))
        if count
    ]
    return model, ttb.sptensor(np.concatenate(events), 1, model.shape)


@options()
def create_guess(
    *,
    Factor_Generator: Any = "rand",
    Size: Any = None,
    Num_Factors: Any = None,
    Data: Any = None,
    Soln: Any = None,
    Pertubation: float = 0.1,
    Skip: int | None = None,
    State: Any = None,
) -> list[Any]:
    """Starting factors: random, "nvecs" of `Data`, or a "pertubation" of `Soln`.

    Mode `Skip` gets None. `Size` and `Num_Factors` come from `Soln` or `Data` if they are left out.
    """
    source, like = streams.stream(State), Data if Soln is None else Soln
    kind = Factor_Generator.lower() if isinstance(Factor_Generator, str) else Factor_Generator
    if (like is None and Size is None) or (Soln is None and Num_Factors is None):
        raise ValueError("create_guess needs Soln, or else Num_Factors with Size or Data.")
    if (kind == "nvecs" and Data is None) or (kind == "pertubation" and Soln is None):
        raise ValueError("The generator 'nvecs' needs Data, and 'pertubation' needs Soln.")
    shape = like.shape if Size is None else as_size(Size)
    ranks = (
        [f.shape[1] for f in Soln.U]
        if Num_Factors is None
        else as_integers(Num_Factors, "Num_Factors")
    )

    def guess(mode: int, size: int, rank: int) -> Array:
        if kind == "nvecs":
            return Data.nvecs(mode, rank)
        if kind != "pertubation":
            return generator_of(kind, source)((size, rank))
        noise = source.standard_normal(Soln.U[mode].shape)
        return Soln.U[mode] + noise * Pertubation * np.linalg.norm(Soln.U[mode]) / np.linalg.norm(
            noise
        )

    pairs = enumerate(zip(shape, np.broadcast_to(ranks, len(shape)), strict=True))
    return [None if mode == Skip else guess(mode, *pair) for mode, pair in pairs]


@options()
def create_problem_binary(
    sz: Any,
    R: int,
    *,
    loprob: float = 0.01,
    hiprob: float = 0.9,
    density: float | None = None,
    spgen: bool = False,
    Mtrue: Any = None,
    verbosity: int = 1,
    state: Any = None,
) -> tuple[ttb.sptensor, ttb.ktensor, dict[str, Any]]:
    """A 0/1 tensor drawn from a low-rank model of the odds; that model; and a dict.

    One component gives every cell the probability `loprob`. Each other one has odds of about
    `hiprob` on a `density` of each mode's indices.
    """
    source, shape, rank = streams.stream(state), as_size(sz), as_integer(R, "R")
    info = {"state": source.get_state()}
    if spgen:
        raise ValueError("spgen=True is not supported: every cell is drawn.")
    if Mtrue is not None and Mtrue.shape != shape:
        raise ValueError(f"Mtrue has shape {Mtrue.shape}, but sz is {shape}.")
    if not 0 <= loprob <= hiprob < 1:
        raise ValueError("The probabilities must satisfy 0 ≤ loprob ≤ hiprob < 1.")
    if Mtrue is None:
        low, high = ((p / (1 - p)) ** (1 / len(shape)) for p in (loprob, hiprob))
        sizes = [(size, rank - 1) for size in shape]
        peaks = [
            (source.random_sample(s) < (density or 1 / rank))
            * np.abs(source.normal(high, 0.1 * high, s))
            for s in sizes
        ]
        Mtrue = ttb.ktensor([np.pad(peak, ((0, 0), (0, 1)), constant_values=low) for peak in peaks])
    odds = Mtrue.double()
    X = ttb.tensor(source.random_sample(shape) < odds / (1 + odds), copy=False).to_sptensor()
    if verbosity > 0:
        print(f"A binary tensor of shape {shape}, with {X.nnz} ones")
    return X, Mtrue.copy(), info
