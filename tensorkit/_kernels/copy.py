"""Copies that change the layout: packing a block for the tile, and permuting a whole array."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from tensorkit._kernels.jit import Counts, In2, Out1, helper
from tensorkit._kernels.pointers import Block, Pointer, address, least, steps
from tensorkit._kernels.registers import Registers, integer, lanes_of
from tensorkit._kernels.tasks import SharedKernel, first_task, next_task, share
from tensorkit._kernels.vectors import lanes, load, store

_SIDE = 64


@intrinsic
def _transpose_square(
    _: Any, source: Any, source_step: Any, target: Any, target_step: Any, rows: Any, columns: Any
) -> Any:
    """Write up to a register's width of rows and columns; the source's columns are contiguous."""
    width = lanes_of(target.dtype)

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> None:
        reader, writer = (Registers(builder, end.dtype, width) for end in (source, target))

        def lines(start: Any, step: Any, n_lines: Any, length: Any) -> Any:
            for line in map(integer, range(width)):
                count = builder.select(builder.icmp_signed("<", line, n_lines), length, integer(0))
                yield builder.gep(start, [builder.mul(line, step)]), count

        def move(masked: bool) -> None:
            reads = lines(args[0], args[1], args[5], args[4])
            square = [reader.load(at, count if masked else None) for at, count in reads]
            if source.dtype != target.dtype:
                square = [builder.fpext(vector, writer.type) for vector in square]
            writes = lines(args[2], args[3], args[4], args[5])
            for vector, (at, count) in zip(writer.transpose(square), writes, strict=True):
                writer.store(vector, at, count if masked else None)

        edges = [builder.icmp_signed("<", extent, integer(width)) for extent in args[4:]]
        with builder.if_else(builder.or_(*edges), likely=False) as (at_an_edge, inside):
            with at_an_edge:
                move(masked=True)
            with inside:
                move(masked=False)

    return types.void(source, types.int64, target, *[types.int64] * 3), emit


@helper
def copy_block(source: Block, target: Pointer, step: int, rows: int, columns: int) -> None:
    """Copy a block with any strides into contiguous rows that lie `step` apart."""
    start, row_step, column_step = source
    if column_step == 1:
        for row in range(rows):
            for column in range(0, columns, lanes(start)):
                values = load(start, row * row_step + column, columns - column)
                store(values, target, row * step + column, columns - column)
    elif row_step == 1:
        for column in range(0, columns, lanes(target)):
            for row in range(0, rows, lanes(target)):
                corner = address(start, row + column * column_step)
                into = address(target, row * step + column)
                _transpose_square(corner, column_step, into, step, rows - row, columns - column)
    else:
        for row in range(rows):
            for column in range(columns):
                target[row * step + column] = start[row * row_step + column * column_step]


@helper
def padded_width(like: Pointer, columns: int) -> int:
    """A row length of whole vectors. An odd count spreads the rows over all cache sets."""
    return ((columns + lanes(like) - 1) // lanes(like) | 1) * lanes(like)


@helper
def clear(target: Pointer, size: int) -> None:
    for i in range(size):
        target[i] = 0


@SharedKernel
def copy_planes(
    plane: In2, sources: Counts, out: Out1, targets: Counts, step: int, board: Counts
) -> None:
    """Copy planes shaped like `plane`, at offsets `sources` from it, to `targets` in `out`."""
    rows, columns = plane.shape
    row_step, column_step = steps(plane)
    bands = (rows + _SIDE - 1) // _SIDE
    task = first_task(board)
    while task >= 0:
        first, stop = share(len(sources) * bands, 1, task, board)
        for unit in range(first, stop):
            which, row = unit // bands, unit % bands * _SIDE
            source = (address(plane, sources[which] + row * row_step), row_step, column_step)
            target = address(out, targets[which] + row * step)
            copy_block(source, target, step, least(_SIDE, rows - row), columns)
        task = next_task(board)
