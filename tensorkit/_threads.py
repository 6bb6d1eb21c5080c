"""Who gets the cores: one pool of our own, with BLAS held to one thread while a solver runs.

numba's own threading layers abort after a fork or when two Python threads call in, and idle BLAS
threads spin against ours. A pool of plain threads running `nogil` kernels has neither fault.
"""

import contextvars
import itertools
import os
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from queue import SimpleQueue
from typing import Any

type Job = tuple[Callable[..., object], tuple[Any, ...]]


@cache
def _blas_libraries() -> list[Any]:
    # SciPy brings a second BLAS, which has to be loaded before it can be found.
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


@cache
def _core_limit() -> int:
    from numba import config

    # NUMBA_NUM_THREADS defaults to the cores in the process's affinity mask.
    return config.NUMBA_NUM_THREADS


class _SerialBlas:
    """Hold BLAS to one thread. The setting is process-wide, so the last one out restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._user_limits: list[int] = []

    def user_limits(self) -> list[int]:
        if self._holders:
            return self._user_limits
        return [library.get_num_threads() for library in _blas_libraries()]

    def __enter__(self) -> None:
        with self._lock:
            self._user_limits = self.user_limits()
            self._holders += 1
            for library in _blas_libraries():
                library.set_num_threads(1)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            if self._holders == 1:
                self._restore()
            self._holders = max(self._holders - 1, 0)

    def _restore(self) -> None:
        for library, limit in zip(_blas_libraries(), self._user_limits, strict=True):
            library.set_num_threads(limit)

    def after_fork(self) -> None:
        if self._holders:
            self._restore()
        self._lock, self._holders = threading.Lock(), 0


class _Pool:
    """Threads that run what they are sent, and report nothing back.

    An executor's futures cost more than a mid-sized kernel takes, and callers have no use for them:
    they work through the same tasks themselves and watch a counter.
    """

    def __init__(self) -> None:
        self.after_fork()

    def send(self, job: Job, copies: int) -> None:
        while len(self._threads) < copies:
            thread = threading.Thread(target=self._serve, name="tensorkit", daemon=True)
            thread.start()
            self._threads.append(thread)
        for _ in range(copies):
            self._jobs.put(job)

    def _serve(self) -> None:
        while True:
            function, arguments = self._jobs.get()
            # A job can only fail before it claims a task, as when it starts so late that its arrays
            # have been made read-only. The caller does every task that is left.
            with suppress(Exception):
                function(*arguments)
            del arguments  # An idle thread must not keep the caller's arrays alive.

    def after_fork(self) -> None:
        self._jobs: SimpleQueue[Job] = SimpleQueue()
        self._threads: list[threading.Thread] = []


serial_blas = _SerialBlas()
pool = _Pool()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=serial_blas.after_fork)
    os.register_at_fork(after_in_child=pool.after_fork)


def thread_count() -> int:
    """The threads that we may use: no more than the user allows numba or BLAS."""
    return min([_core_limit(), *serial_blas.user_limits()])


def in_threads[T](function: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
    """`map`, shared with the pool. It pays for long NumPy calls, which release the GIL."""
    items = list(items)
    if len(items) < 2:
        return list(map(function, items))
    claims, context = itertools.count(), contextvars.copy_context()
    outcomes: SimpleQueue[tuple[int, Any, Exception | None]] = SimpleQueue()

    def work() -> None:
        while (i := next(claims)) < len(items):
            try:
                outcomes.put((i, context.copy().run(function, items[i]), None))
            except Exception as error:
                outcomes.put((i, None, error))

    with serial_blas:
        pool.send((work, ()), min(thread_count(), len(items)) - 1)
        try:
            work()
            finished = sorted(outcomes.get() for _ in items)
        finally:
            items.clear()  # After Ctrl-C, the pool must not carry on alone.
    for _, _, error in finished:
        if error:
            raise error
    return [result for _, result, _ in finished]
