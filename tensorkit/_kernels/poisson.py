"""Poisson CP, one mode at a time. See `groups` for the arguments.

Each row u of the factor lowers Σ u − Σ x log(u · p) over its own entries x, where p is the product
of the other factors' rows. Their columns add up to 1.
"""

import math
from typing import Any

from tensorkit._kernels.copy import clear
from tensorkit._kernels.gram import add_upper_gram
from tensorkit._kernels.groups import (
    BATCH,
    claim_entries,
    claim_groups,
    output_row,
    row_lookup,
    row_product,
)
from tensorkit._kernels.jit import (
    Counts,
    Counts2,
    Indices,
    Out2,
    Rows1,
    Rows2,
    Sums2,
    helper,
    inlined,
)
from tensorkit._kernels.pointers import Pointer, address, least, release, scratch
from tensorkit._kernels.tasks import SharedKernel, first_task, next_task
from tensorkit._kernels.vectors import get, lanes, put, splat, total, wide, zeros

_SUFFICIENT, _MOST_HALVINGS = 1e-4, 40
# What `improve_rows` reports of each row.
VIOLATION, STEPS, EVALUATIONS = range(3)


@helper
def _gather(entries: Any, first: int, count: int, width: int, panel: Pointer) -> None:
    """The vectors p of some entries, one after another, `width` numbers each."""
    indices, table, layout = entries
    one = wide(table, 1)
    for r in range(0, width, lanes(table)):
        lookup = row_lookup(indices, table, layout, r)
        for i in range(count):
            put(address(panel, i * width + r), 0, row_product(one, lookup, first + i))


@inlined
def _dot(a: Pointer, b: Pointer, width: int) -> float:
    sums = zeros(a)
    for slot in range(width // lanes(a)):
        sums = sums + get(a, slot) * get(b, slot)
    return total(sums)


@inlined
def _add_rows(panel: Pointer, weights: Pointer, count: int, width: int, out: Pointer) -> None:
    for r in range(0, width, lanes(panel)):
        sums = get(address(out, r), 0)
        for i in range(count):
            sums = sums + splat(panel, weights[i]) * get(address(panel, i * width + r), 0)
        put(address(out, r), 0, sums)


@SharedKernel
def ratio_sums(
    values: Rows1,
    indices: Indices,
    starts: Counts,
    table: Rows2,
    layout: Counts2,
    rows: Rows2,
    floor: float,
    out: Out2,
    heads: Counts,
    board: Counts,
) -> None:
    """For each group, Σ p · x / max(u · p, floor). `rows` and `out` are padded."""
    width, step = rows.shape[1], lanes(table)
    used = (layout[0, 1] + step - 1) // step * step
    panel, owner = scratch(table, BATCH * (used + 1))
    ratios = address(panel, BATCH * used)
    task = first_task(board)
    while task >= 0:
        first, stop, group = claim_entries(starts, heads, task, board)
        for batch in range(first, stop, BATCH):
            entry, end = batch, least(batch + BATCH, stop)
            _gather((indices, table, layout), batch, end - batch, used, panel)
            while entry < end:
                while starts[group + 1] <= entry:
                    group += 1
                count = least(starts[group + 1], end) - entry
                part = address(panel, (entry - batch) * used)
                for i in range(count):
                    fitted = _dot(address(part, i * used), address(rows, group * width), used)
                    ratios[i] = values[entry + i] / (fitted if fitted > floor else floor)
                target = address(out, output_row(starts, group, first, task) * width)
                _add_rows(part, ratios, count, used, target)
                entry += count
        task = next_task(board)
    release(owner)


@helper
def _rise(problem: Any, fitted: Pointer, step: Pointer, shifts: Pointer) -> float:
    """What a step adds to the objective. `shifts` gets what it adds to each fitted value."""
    x, panel, count, rank, width = problem
    rise = 0.0
    for r in range(rank):
        rise += step[r]
    for i in range(count):
        shifts[i] = _dot(address(panel, i * width), step, width)
    for i in range(count):
        share = shifts[i] / fitted[i]
        rise -= x[i] * math.log1p(share) if share > -1 + 1e-12 else -math.inf
    return rise


@helper
def _newton(problem: Any, fitted: Pointer, free: Pointer, damping: float, work: Any) -> None:
    """Multiply `direction` by the inverse of the damped Hessian of the free variables."""
    x, panel, count, rank, width = problem
    direction, hessian, scaled = work
    clear(hessian, rank * rank)
    for batch in range(0, count, BATCH):
        depth = least(BATCH, count - batch)
        for i in range(depth):
            root = splat(panel, math.sqrt(x[batch + i]) / fitted[batch + i])
            source, target = address(panel, (batch + i) * width), address(scaled, i * width)
            for slot in range(width // lanes(panel)):
                put(target, slot, root * get(source, slot) * get(free, slot))
        add_upper_gram(scaled, width, depth, rank, hessian)
    for k in range(rank):
        hessian[k * rank + k] = hessian[k * rank + k] * (1 + 1e-12) + damping
    for k in range(rank):
        for i in range(k + 1, rank):
            multiplier = hessian[k * rank + i] / hessian[k * rank + k]
            direction[i] -= multiplier * direction[k]
            for j in range(i, rank):
                hessian[i * rank + j] -= multiplier * hessian[k * rank + j]
    for k in range(rank - 1, -1, -1):
        for j in range(k + 1, rank):
            direction[k] -= hessian[k * rank + j] * direction[j]
        direction[k] /= hessian[k * rank + k]


@helper
def _quasi_newton(problem: Any, fitted: Pointer, free: Pointer, history: Any, work: Any) -> None:
    """`_newton` by L-BFGS, from the diagonal matrix of the Hessian's row sums."""
    x, panel, count, rank, width = problem
    direction, diagonal, weights, shares = work
    pairs, n_pairs, memory = history
    clear(diagonal, width)
    for i in range(count):
        weights[i] = x[i] / fitted[i] / fitted[i] * _dot(address(panel, i * width), free, width)
    _add_rows(panel, weights, count, width, diagonal)
    held = least(n_pairs, memory)
    for turn in range(2 * held + 1):
        if turn == held:
            for r in range(rank):
                direction[r] /= diagonal[r] + 1e-100
            continue
        age = turn if turn < held else 2 * held - turn
        step = address(pairs, (n_pairs - 1 - age) % memory * 2 * width)
        change = address(step, width)
        along, other = (step, change) if turn < held else (change, step)
        curvature = share = 0.0
        for r in range(rank):
            curvature += step[r] * change[r] * free[r]
            share += along[r] * direction[r]
        share = share / curvature if curvature > 0 else 0.0
        if turn < held:
            shares[age] = share
        for r in range(rank):
            direction[r] -= (share if turn < held else share - shares[age]) * other[r] * free[r]


@SharedKernel
def improve_rows(
    values: Rows1,
    indices: Indices,
    starts: Counts,
    table: Rows2,
    layout: Counts2,
    longest: int,
    most_steps: int,
    memory: int,
    tolerance: float,
    floor: float,
    near_zero: float,
    first_damping: float,
    rows: Out2,
    report: Sums2,
    board: Counts,
) -> None:
    """Projected steps on each padded row: damped Newton's or, with a `memory`, L-BFGS's.

    The method is that of Hansen, Plantenga and Kolda (2015). `longest` is the largest group's size.
    """
    rank, width = layout[0, 1], rows.shape[1]
    n_vectors = longest + BATCH + rank + 2 * memory + 4
    panel, owner = scratch(table, n_vectors * width + 2 * longest + memory)
    scaled = address(panel, longest * width)
    hessian = address(scaled, BATCH * width)
    pairs = address(hessian, rank * width)
    gradient = address(pairs, 2 * memory * width)
    free, direction = address(gradient, width), address(gradient, 2 * width)
    step, fitted = address(gradient, 3 * width), address(gradient, 4 * width)
    weights, shares = address(fitted, longest), address(fitted, 2 * longest)
    clear(pairs, (2 * memory + 4) * width)
    task = first_task(board)
    while task >= 0:
        for group in range(*claim_groups(starts, task, board)):
            count, row = starts[group + 1] - starts[group], address(rows, group * width)
            x, damping = address(values, starts[group]), first_damping
            problem = (x, panel, count, rank, width)
            _gather((indices, table, layout), starts[group], count, width, panel)
            for n_steps in range(most_steps):
                newest = address(pairs, (n_steps + memory - 1) % (memory or 1) * 2 * width)
                for i in range(count):
                    value = _dot(address(panel, i * width), row, width)
                    fitted[i] = value if value > floor else floor
                    weights[i] = -x[i] / fitted[i]
                for r in range(rank):
                    direction[r], gradient[r] = gradient[r], 1.0
                _add_rows(panel, weights, count, width, gradient)
                violation = 0.0
                for r in range(rank):
                    slack = abs(row[r] if row[r] < gradient[r] else gradient[r])
                    violation = slack if slack > violation else violation
                    if memory:
                        newest[r], newest[width + r] = step[r], gradient[r] - direction[r]
                    free[r] = 0.0 if row[r] <= near_zero and gradient[r] > 0 else 1.0
                    direction[r] = -gradient[r] * free[r]
                if not n_steps:
                    report[group, VIOLATION] = violation
                if violation < tolerance:
                    break
                if memory:
                    work = (direction, hessian, weights, shares)
                    _quasi_newton(problem, fitted, free, (pairs, n_steps, memory), work)
                else:
                    _newton(problem, fitted, free, damping, (direction, hessian, scaled))
                length, is_better = 1.0, False
                for _ in range(_MOST_HALVINGS):
                    slope = 0.0
                    for r in range(rank):
                        moved = length * direction[r]
                        step[r] = moved if free[r] and moved > -row[r] else -row[r]
                        slope += step[r] * gradient[r]
                    report[group, EVALUATIONS] += 1
                    if slope < 0 and _rise(problem, fitted, step, weights) <= _SUFFICIENT * slope:
                        is_better = True
                        break
                    length *= 0.5
                for r in range(rank):
                    # A multiplicative update never raises the objective.
                    step[r] = step[r] if is_better else -row[r] * gradient[r]
                    row[r] += step[r]
                damping = damping / 3.5 + 1e-100 if length == 1 else damping * 3.5
                report[group, STEPS] += 1
        task = next_task(board)
    release(owner)
