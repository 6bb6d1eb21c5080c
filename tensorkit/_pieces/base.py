"""Running a job on every piece, and adding up what comes back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from copy import copy
from functools import partial
from typing import Any, Self

from tensorkit._pieces.spill import Spill

type Job = Callable[[Any], Callable[..., Any]]
"""Given a piece's place, the function to call on that piece. Only the function travels."""
type Key = Callable[[Any], Hashable]
type Sums = dict[Any, Any]


class Pieces(ABC):
    """Sums are taken in the order of `places`, so no timing can change their bits."""

    places: Sequence[Any]
    is_remote = False
    _steps: tuple[Job, ...] = ()

    @abstractmethod
    def _run(self, functions: Iterable[Callable[..., Sums]], shared: tuple[Any, ...]) -> Sums: ...

    def mapped(self, step: Job) -> Self:
        """Pieces that pass through `step` whenever they are read."""
        other = copy(self)
        other._steps = (*self._steps, step)
        return other

    def gather(self, job: Job, *shared: Any) -> Sums:
        """Each function gives a dict, and the dicts are added. `shared` follows the piece."""
        return self._run((self.function(job, place) for place in self.places), shared)

    def sums(self, job: Job, key: Key, *shared: Any) -> Sums:
        """The results, added up over the places that have the same key."""
        return self.gather(lambda place: partial(_keyed, key(place), job(place)), *shared)

    def total(self, job: Job, *shared: Any) -> Any:
        return self.sums(job, lambda _: None, *shared)[None]

    def kept(self, job: Job, key: Key = lambda place: place, on_disk: bool = False) -> Pieces:
        """The results as new pieces, whose places are the keys. Some may have been added up."""
        spill = Spill() if on_disk else None
        found = self.sums(lambda place: spill.writing(job(place)) if spill else job(place), key)
        return LocalPieces([*found], lambda at: spill.read(found[at]) if spill else found[at])

    def function(self, job: Job, place: Any) -> Callable[..., Any]:
        """For the piece as it is stored."""
        return partial(_chain, [step(place) for step in self._steps], job(place))


class LocalPieces(Pieces):
    """One piece at a time. The kernels bring their own threads."""

    def __init__(self, places: Sequence[Any], read: Callable[[Any], Any]) -> None:
        self.places, self._read = places, read

    def _run(self, functions: Iterable[Callable[..., Sums]], shared: tuple[Any, ...]) -> Sums:
        pairs = zip(functions, self.places, strict=True)
        return added((function(self._read(at), *shared) for function, at in pairs), in_place=True)


def added(parts: Iterable[Sums], in_place: bool = False) -> Sums:
    sums: Sums = {}
    for part in parts:
        for key, value in part.items():
            if key not in sums:
                sums[key] = value
            elif in_place:
                sums[key] += value
            else:
                sums[key] = sums[key] + value
    return sums


def everywhere(function: Callable[..., Any], *arguments: Any, **options: Any) -> Job:
    """The same call on every piece. The piece comes after `arguments`."""
    return lambda _: partial(function, *arguments, **options)


def _chain(steps: Sequence[Callable[[Any], Any]], last: Any, piece: Any, *shared: Any) -> Any:
    for step in steps:
        piece = step(piece)
    return last(piece, *shared)


def _keyed(key: Hashable, function: Callable[..., Any], *arguments: Any) -> Sums:
    return {key: function(*arguments)}
