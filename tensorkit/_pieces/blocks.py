"""A dense tensor as a grid of blocks. A block's place is its range in each mode."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from copy import copy
from functools import partial
from typing import Any, Self

from tensorkit._arrays import host
from tensorkit._checks import working_dtype
from tensorkit._pieces.base import Job, Pieces
from tensorkit._types import Array, DType, Shape

type Region = tuple[range, ...]


class Blocks(ABC):
    """Jobs see each block compact and in a working dtype, after any steps from `mapped`."""

    arithmetic: Any = host
    """The module whose functions work on a block."""
    few_cells = 1 << 23
    """A result of up to so many cells is worth bringing into this process's memory."""
    room = 1.0
    """For partial results, as a multiple of what a process that reads from disk may take."""

    def __init__(self, array: Any, dtype: DType) -> None:
        self.array, self.shape, self.dtype = array, tuple(array.shape), working_dtype(dtype)
        self._steps: tuple[Job, ...] = ()

    @abstractmethod
    def _cut(self, spanned: Collection[int]) -> Pieces: ...

    @abstractmethod
    def contracted(self, basis: Array, mode: int) -> Blocks:
        """One mode summed against the rows of a matrix, with the result held as the data is."""

    def whole(self) -> Any:
        raise TypeError("This needs all of x at once, but x stays in pieces.")

    def pieces(self, spanned: Collection[int] = ()) -> Pieces:
        """Every block holds the whole of the `spanned` modes."""
        pieces = self._cut(spanned)
        for step in self._steps:
            pieces = pieces.mapped(step)
        return pieces

    def mapped(self, step: Job, dtype: DType | None = None) -> Self:
        other = copy(self)
        other._steps, other.dtype = (*self._steps, step), dtype or self.dtype
        return other

    def contraction(self, basis: Array, mode: int) -> Job:
        return sliced(self.arithmetic.contract_modes, {mode: basis})


def regions(chunks: Sequence[Sequence[int]]) -> list[Region]:
    """In C order, from the blocks' sizes along each mode."""
    edges = (itertools.pairwise(itertools.accumulate(sizes, initial=0)) for sizes in chunks)
    return list(itertools.product(*([range(*pair) for pair in pairs] for pairs in edges)))


def as_slice(rows: range) -> slice:
    return slice(rows.start, rows.stop)


def as_slices(region: Region) -> tuple[slice, ...]:
    return tuple(map(as_slice, region))


def without(region: Region, modes: Collection[int]) -> Region:
    """The place of a block once these modes have been summed over."""
    return tuple(range(0) if mode in modes else rows for mode, rows in enumerate(region))


def sliced(function: Callable[..., Any], matrices: dict[int, Array]) -> Job:
    """A job that is sent only the rows that its block needs."""
    return lambda region: partial(
        function, matrices={m: matrix[as_slice(region[m])] for m, matrix in matrices.items()}
    )


def even_sizes(size: int, step: int) -> Shape:
    return (step,) * (size // step) + (size % step,) * bool(size % step)
