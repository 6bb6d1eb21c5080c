"""Least squares over known entries, one factor row at a time. See `groups` for the arguments."""

import math

from tensorkit._kernels.copy import clear, padded_width
from tensorkit._kernels.gram import add_upper_gram
from tensorkit._kernels.groups import BATCH, claim_entries, design_rows, output_row
from tensorkit._kernels.jit import (
    Counts,
    Counts2,
    Indices,
    Out1,
    Out2,
    Out3,
    Positions,
    Rows1,
    Rows2,
    Rows3,
    Sums1,
    helper,
)
from tensorkit._kernels.pointers import Pointer, address, least, release, scratch
from tensorkit._kernels.tasks import SharedKernel, first_task, next_task, share

# Directions of a row's equations this far below their trace count as undetermined.
_RIDGE = 1e-11


@SharedKernel
def row_equations(
    values: Rows1,
    indices: Indices,
    starts: Counts,
    table: Rows2,
    layout: Counts2,
    core: Rows2,
    out: Out3,
    heads: Counts,
    board: Counts,
) -> None:
    """For each group, add the upper triangle of [Z v]ᴴ[Z v] to `out`: design rows, then values."""
    size = out.shape[1]
    width = padded_width(address(table, 0), size)
    panel, owner = scratch(table, BATCH * (width + len(core)))
    room = address(panel, BATCH * width)
    clear(panel, BATCH * width)
    task = first_task(board)
    while task >= 0:
        first, stop, group = claim_entries(starts, heads, task, board)
        for batch in range(first, stop, BATCH):
            end = least(batch + BATCH, stop)
            design_rows(indices, (batch, end), table, layout, core, size - 1, room, panel, width)
            for entry in range(batch, end):
                panel[(entry - batch) * width + size - 1] = values[entry]
            entry = batch
            while entry < end:
                while starts[group + 1] <= entry:
                    group += 1
                depth = least(starts[group + 1], end) - entry
                target = address(out, output_row(starts, group, first, task) * size * size)
                add_upper_gram(address(panel, (entry - batch) * width), width, depth, size, target)
                entry += depth
        task = next_task(board)
    release(owner)


@SharedKernel
def model_values(
    first_factor: Rows2,
    rows: Positions,
    indices: Indices,
    table: Rows2,
    layout: Counts2,
    core: Rows2,
    out: Out1,
    board: Counts,
) -> None:
    """Each entry's design row times its row of `first_factor`."""
    rank = first_factor.shape[1]
    width = padded_width(address(table, 0), rank)
    panel, owner = scratch(table, BATCH * (width + len(core)))
    room = address(panel, BATCH * width)
    task = first_task(board)
    while task >= 0:
        first, stop = share(len(out), BATCH, task, board)
        for batch in range(first, stop, BATCH):
            end = least(batch + BATCH, stop)
            design_rows(indices, (batch, end), table, layout, core, rank, room, panel, width)
            for entry in range(batch, end):
                row, design = (
                    address(first_factor, rows[entry] * rank),
                    address(panel, (entry - batch) * width),
                )
                total = row[0] * design[0]
                for r in range(1, rank):
                    total += row[r] * design[r]
                out[entry] = total
        task = next_task(board)
    release(owner)


@helper
def _cholesky(upper: Pointer, step: int, rank: int, ridge: float, lower: Pointer) -> None:
    """L with LLᴴ = matrix + ridge · I. The diagonal is stored inverted."""
    for i in range(rank):
        for j in range(i + 1):
            total = upper[j * step + i].conjugate()
            for k in range(j):
                total -= lower[i * rank + k] * lower[j * rank + k].conjugate()
            if j < i:
                lower[i * rank + j] = total * lower[j * rank + j]
            else:
                pivot = total.real + ridge
                lower[i * rank + i] = 1 / math.sqrt(pivot) if pivot > 0 else 0


@helper
def _substitute(lower: Pointer, rank: int, x: Pointer) -> None:
    """Replace x by (LLᴴ)⁻¹ x."""
    for i in range(rank):
        total = x[i]
        for k in range(i):
            total -= lower[i * rank + k] * x[k]
        x[i] = total * lower[i * rank + i]
    for i in range(rank - 1, -1, -1):
        x[i] *= lower[i * rank + i]
        for k in range(i):
            x[k] -= lower[i * rank + k].conjugate() * x[i]


@SharedKernel
def solve_each(equations: Rows3, ridge: float, out: Out2, explained: Sums1, board: Counts) -> None:
    """Solve the equations of `row_equations`; a singular one gets its solution of least norm.

    That comes from a tiny ridge and one more step to remove its bias, with no pivoting. A `ridge`
    that is asked for stays. Each task also reports the squared norm that its solutions explain.
    """
    n_rows, rank = out.shape
    size = rank + 1
    lower, owner = scratch(out, rank * size)
    correction = address(lower, rank * rank)
    task = first_task(board)
    while task >= 0:
        total = 0.0
        for row in range(*share(n_rows, 1, task, board)):
            system, x = address(equations, row * size * size), address(out, row * rank)
            tiny = 0.0
            for r in range(rank):
                tiny += _RIDGE * system[r * size + r].real
                x[r] = system[r * size + rank]
            _cholesky(system, size, rank, ridge + tiny, lower)
            _substitute(lower, rank, x)
            for r in range(rank):
                correction[r] = tiny * x[r]
            _substitute(lower, rank, correction)
            for r in range(rank):
                x[r] += correction[r]
                total += (
                    x[r].conjugate()
                    * (system[r * size + rank] + ridge * x[r] + tiny * correction[r])
                ).real
        explained[task] = total
        task = next_task(board)
    release(owner)
