"""Pieces that Dask schedules: in threads, or on the workers of the current client."""

import uuid
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from tensorkit._extras import require
from tensorkit._pieces.base import Job, Key, Pieces, Sums, added
from tensorkit._threads import serial_blas

# Results are added on the workers, so many at a time, until this few are left for the driver.
_FAN_IN = 16


class DaskPieces(Pieces):
    """Tasks never change what they are given, so Dask can repeat any that a lost worker held."""

    _origin: Any = None

    def __init__(self, graph: Mapping[Any, Any], sources: Sequence[Any], places: Any) -> None:
        """A piece's source is a reference into the graph, or a future."""
        self._graph, self._sources, self.places = graph, sources, places
        self._get = (
            require("dask.base", "dask").get_scheduler() or require("dask.threaded", "dask").get
        )
        self.is_remote = current_client() is not None

    @classmethod
    def of(cls, collection: Any, places: Any) -> DaskPieces:
        """The blocks of an array in C order, or the partitions of a frame."""
        dask = require("dask", "dask")
        is_frame = hasattr(collection, "optimize")
        lowered = collection.optimize() if is_frame else dask.optimize(collection)[0]
        sources = map(_spec().TaskRef, dask.core.flatten(lowered.__dask_keys__()))
        pieces = cls(dict(lowered.__dask_graph__()), [*sources], places)
        pieces._origin = collection  # Optimizing drops the futures that keep persisted data alive.
        return pieces

    def _run(self, functions: Iterable[Callable[..., Sums]], shared: tuple[Any, ...]) -> Sums:
        graph, keys = self._tasks(functions, shared)
        while len(keys) > _FAN_IN:
            name, starts = _name("add"), range(0, len(keys), _FAN_IN)
            level = {(name, at): (added, keys[at : at + _FAN_IN]) for at in starts}
            graph, keys = graph | level, [*level]
        return added(self._submit(graph, keys))

    def kept(self, job: Job, key: Key = lambda place: place, on_disk: bool = False) -> Pieces:
        if not self.is_remote:
            return super().kept(job, key, on_disk)
        graph, keys = self._tasks((self.function(job, place) for place in self.places), ())
        return DaskPieces({}, self._submit(graph, keys, sync=False), [*map(key, self.places)])

    def _tasks(
        self, functions: Iterable[Callable[..., Any]], shared: tuple[Any, ...]
    ) -> tuple[dict[Any, Any], list[Any]]:
        spec, name = _spec(), _name("piece")
        # As a task of its own, what all pieces share is sent once to each worker.
        common = [spec.Task(_name("shared"), partial(tuple, shared))] if shared else []
        tasks = [
            spec.Task((name, i), partial(_call, function), source, *(c.ref() for c in common))
            for i, (function, source) in enumerate(zip(functions, self._sources, strict=True))
        ]
        return {**self._graph, **{t.key: t for t in common + tasks}}, [t.key for t in tasks]

    def _submit(self, graph: dict[Any, Any], keys: list[Any], **options: Any) -> Any:
        with warnings.catch_warnings():
            # It advises scattering the factors, but what is scattered dies with its worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._get(graph, keys, **options)


def current_client() -> Any:
    scheduler = require("dask.base", "dask").get_scheduler()
    client = getattr(scheduler, "__self__", None)
    return client if hasattr(client, "scheduler_info") else None


def _spec() -> Any:
    return require("dask.task_spec", "dask")


def _name(kind: str) -> str:
    return f"tensorkit-{kind}-{uuid.uuid4().hex}"


def _call(function: Callable[..., Any], piece: Any, shared: tuple[Any, ...] = ()) -> Any:
    with serial_blas:
        return function(piece, *shared)
