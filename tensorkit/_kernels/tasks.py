"""Sharing a kernel's work between threads.

Work is cut into tasks by its size alone, and each task writes its own part of the output, so the
bits depend neither on the number of threads nor on which of them takes a task. Threads claim tasks
from a shared board. The caller starts at once, and never waits for a thread that is slow to wake.
"""

import time
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from tensorkit._kernels.jit import Counts, Kernel, helper
from tensorkit._threads import pool, thread_count

_TOTAL, _FINISHED, _CLAIMED, _FROM_FRONT, _FROM_BACK, _SLOTS = range(6)
# Waking a thread takes about as long as this many multiply-adds.
_WORK_FOR_A_SECOND_THREAD = 2_500_000
_WORK_PER_TASK = 600_000
# Streaming one number through memory takes about as long as this many.
MEMORY_WORK = 12
_SPINS = 200_000
_PAUSE_SECONDS = 2e-5


def task_count(work: float, most: int = 128) -> int:
    """How many tasks to cut `work` multiply-adds into."""
    if work < _WORK_FOR_A_SECOND_THREAD:
        return 1
    return max(1, min(int(work / _WORK_PER_TASK), most))


class SharedKernel(Kernel):
    """A kernel whose last parameter is the board. Callers pass the number of tasks in its place."""

    def __call__(self, *arguments: Any) -> Any:
        compiled, n_tasks = self[arguments[0].dtype], arguments[-1]
        if n_tasks == 1:
            return compiled(*arguments[:-1], _ALONE)
        board = np.array((n_tasks, 0, 0, 0, 0, 0), np.int64)
        pool.send((compiled, (*arguments[:-1], board)), min(thread_count(), n_tasks) - 1)
        # The caller's view of the board is one slot shorter, which is how a thread knows its role.
        result = compiled(*arguments[:-1], board[:_SLOTS])
        while board[_FINISHED] < n_tasks and not _spin_until_finished(board):
            time.sleep(_PAUSE_SECONDS)
        return result


# The board of a single task is never written, so all callers share this one.
_ALONE = np.ones(1, np.int64)


@intrinsic
def _fetch_and_add(_: Any, board: Any, slot: Any, amount: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        data = context.make_array(board)(context, builder, args[0]).data
        return builder.atomic_rmw("add", builder.gep(data, [args[1]]), args[2], "seq_cst")

    return types.int64(board, types.int64, types.int64), emit


@helper
def first_task(board: Counts) -> int:
    """Claim a task; negative when none is left."""
    if board[_TOTAL] == 1:
        return 0
    if _fetch_and_add(board, _CLAIMED, 1) >= board[_TOTAL]:
        return -1
    # Working from opposite ends keeps each thread on the data that its cache already holds.
    if len(board) == _SLOTS:
        return _fetch_and_add(board, _FROM_FRONT, 1)
    return board[_TOTAL] - 1 - _fetch_and_add(board, _FROM_BACK, 1)


@helper
def next_task(board: Counts) -> int:
    """Report the present task finished and claim another; negative when none is left."""
    if board[_TOTAL] == 1:
        return -1
    _fetch_and_add(board, _FINISHED, 1)
    return first_task(board)


@helper
def share(size: int, step: int, task: int, board: Counts) -> tuple[int, int]:
    """The task's part of ``range(size)``, cut at multiples of `step`."""
    steps = (size + step - 1) // step
    stop = steps * (task + 1) // board[_TOTAL] * step
    return steps * task // board[_TOTAL] * step, stop if stop < size else size


@Kernel
def _spin_until_finished(board: Counts) -> bool:
    spins = 0
    while spins < _SPINS and _fetch_and_add(board, _FINISHED, 0) < board[_TOTAL]:
        spins += 1
    return spins < _SPINS
