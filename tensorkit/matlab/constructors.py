"""The Toolbox's small functions that make tensors and matrices."""

import math
from typing import Any

import numpy as np

import tensorkit.matlab as ttb
from tensorkit import ops
from tensorkit._arrays import symmetry
from tensorkit._arrays.norms import column_norms
from tensorkit._checks import as_array, as_choice, as_integer
from tensorkit._types import Array
from tensorkit.matlab import arguments, streams
from tensorkit.matlab.classes.dense import holding, zeros


def tenzeros(shape: Any, order: str = "F") -> ttb.tensor:
    as_choice(order, "order", ("F",))
    return holding(zeros(arguments.as_size(shape)))


def tenones(shape: Any, order: str = "F") -> ttb.tensor:
    ones = tenzeros(shape, order)
    ones.data.fill(1)
    return ones


def tenrand(shape: Any, order: str = "F") -> ttb.tensor:
    """Uniform on [0, 1)."""
    blank = tenzeros(shape, order).data
    return holding(streams.stream().random_sample(blank.size).reshape(blank.shape, order="F"))


def sptenrand(
    shape: Any, density: float | None = None, nonzeros: float | None = None
) -> ttb.sptensor:
    """Uniform values at random cells. As in MATLAB, a second argument above 1 is a count."""
    if (density is None) == (nonzeros is None):
        raise ValueError("Give density or nonzeros, and not both.")
    wanted: Any = nonzeros if density is None else density
    if density == 1:
        wanted = math.prod(arguments.as_size(shape))
    return ttb.sptensor.from_function(streams.stream().random_sample, shape, wanted)


def sptendiag(elements: Any, shape: Any = None) -> ttb.sptensor:
    """With `elements` on the superdiagonal. A shape that is too small grows."""
    values = as_array(elements, "elements").ravel()
    count = len(values)
    sizes = [
        max(size, count) for size in ([0] * count if shape is None else arguments.as_size(shape))
    ]
    return ttb.sptensor(np.tile(np.arange(count)[:, None], len(sizes)), values, sizes)


def tendiag(elements: Any, shape: Any = None, order: str = "F") -> ttb.tensor:
    as_choice(order, "order", ("F",))
    return sptendiag(elements, shape).to_tensor()


def teneye(ndims: int, size: int, order: str = "F") -> ttb.tensor:
    """The symmetric E for which ``E.ttsv(x, 0)`` is x, whenever x has norm 1."""
    if as_integer(ndims, "ndims") % 2:
        raise ValueError(f"An identity tensor has even order, but ndims={ndims}.")
    tenzeros([size] * ndims, order)
    return holding(symmetry.symmetrized(ops.outer(*[np.eye(size)] * (ndims // 2)), range(ndims)))


def tenrandblk(sizes: Any, norms: Any) -> ttb.tensor:
    """Nearly block diagonal, of norm 1. Each block has a row of `sizes` and a squared norm."""
    shares, draw = as_array(norms, "norms").ravel(), streams.stream().standard_normal
    blocks = [arguments.as_size(row) for row in np.atleast_2d(sizes)]
    if len(shares) != len(blocks) or shares.min() < 0 or shares.sum() > 1 + 1e-12:
        raise ValueError("norms must hold a share for each row of sizes, adding up to at most 1.")
    ends = np.cumsum(blocks, axis=0)
    places = [
        tuple(map(slice, end - size, end, strict=True))
        for end, size in zip(ends, blocks, strict=True)
    ]
    values = draw(ends[-1])
    for place in places:
        values[place] = 0
    values *= math.sqrt(max(1 - shares.sum(), 0)) / (np.linalg.norm(values) or 1)
    for place, size, share in zip(places, blocks, shares, strict=True):
        block = draw(size)
        values[place] = block * math.sqrt(share) / np.linalg.norm(block)
    return holding(values)


def matrandnorm(*source: Any) -> Array:
    """A matrix, or a normal one of the sizes given, with its columns scaled to norm 1."""
    if np.ndim(source[0]) == 2:
        matrix = as_array(source[0], "The matrix")
    else:
        matrix = streams.stream().standard_normal((source[0], source[-1]))
    return matrix / ((lengths := column_norms(matrix)) + (lengths == 0))


def matrandorth(n: int) -> Array:
    """An orthogonal matrix, drawn evenly from all of them."""
    return orthonormal_columns(streams.stream(), (as_integer(n, "n"), n))


def matrandcong(m: int, n: int, gamma: float) -> Array:
    """n unit columns of length m, any two of which have inner product `gamma`."""
    if not -1 / max(as_integer(n, "n") - 1, 1) < gamma < 1:
        raise ValueError(f"gamma={gamma} is not an inner product that {n} unit columns can share.")
    basis = orthonormal_columns(streams.stream(), (as_integer(m, "m"), n))
    return basis @ np.linalg.cholesky(gamma + (1 - gamma) * np.eye(n)).T


def orthonormal_columns(source: Any, shape: tuple[int, int]) -> Array:
    if shape[1] > shape[0]:
        raise ValueError(f"There are no {shape[1]} orthogonal columns of length {shape[0]}.")
    basis, triangle = np.linalg.qr(source.standard_normal(shape))
    return basis * np.sign(triangle.diagonal())


def khatrirao(*matrices: Any, reverse: bool = False) -> Array:
    """Of matrices or a list of them. The last one's row runs fastest, unless `reverse`."""
    if matrices and isinstance(matrices[-1], str):
        matrices, reverse = matrices[:-1], bool(as_choice(matrices[-1], "The flag", ("r",)))
    if (
        len(matrices) == 1
        and isinstance(matrices[0], list | tuple)
        and np.ndim(matrices[0][0]) == 2
    ):
        (matrices,) = matrices
    return ops.khatri_rao(*matrices[:: -1 if reverse else 1])
