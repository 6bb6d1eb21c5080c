"""The Khatri-Rao product of two matrices."""

from tensorkit._kernels.jit import Counts, Out2, Rows2
from tensorkit._kernels.pointers import address
from tensorkit._kernels.tasks import SharedKernel, first_task, next_task, share
from tensorkit._kernels.vectors import lanes, load, store


@SharedKernel
def pair(slow: Rows2, fast: Rows2, out: Out2, board: Counts) -> None:
    rows, rank = out.shape
    left, right, target = address(slow, 0), address(fast, 0), address(out, 0)
    task = first_task(board)
    while task >= 0:
        first, stop = share(rows, 1, task, board)
        i, j = first // len(fast), first % len(fast)
        for row in range(first, stop):
            for r in range(0, rank, lanes(left)):
                product = load(left, i * rank + r, rank - r) * load(right, j * rank + r, rank - r)
                store(product, target, row * rank + r, rank - r)
            i, j = (i, j + 1) if j + 1 < len(fast) else (i + 1, 0)
        task = next_task(board)
