"""The matrix product under every dense kernel: a tile of the result stays in registers.

BLAS copies both operands into its own layout first, which takes as long as the arithmetic when one
of them is thin. Here the left operand, usually the data, is read where it lies, with any strides.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from tensorkit._kernels.jit import helper
from tensorkit._kernels.pointers import Block, address, least
from tensorkit._kernels.registers import (
    REGISTER_COUNT,
    Registers,
    integer,
    lanes_of,
    prefetch_address,
)
from tensorkit._kernels.vectors import lanes

# Three quarters of the registers hold the tile; the rest hold its operands.
TILE_ROWS = REGISTER_COUNT // 4
TILE_VECTORS = 3
_PREFETCH_BYTES = 256

# Flags for `multiply_block`.
OVERWRITE, ACCUMULATE, CONJUGATE_LEFT = 0, 1, 2


@helper
def multiply_block(a: Block, b: Block, c: Block, shape: tuple[int, int, int], flags: int) -> None:
    """c = a @ b for shape = (rows, depth, columns).

    The rows of `b` and `c` are contiguous, and those of `b` are padded to whole vectors.
    """
    rows, depth, columns = shape
    width = lanes(a[0])
    row = 0
    while row < rows:
        left = (address(a[0], row * a[1]), a[1], a[2])
        column = 0
        while column < columns:
            remaining = (columns - column + width - 1) // width
            # Two and two keeps the multipliers busier than three and one.
            vectors = 2 if remaining == TILE_VECTORS + 1 else least(remaining, TILE_VECTORS)
            right = (address(b[0], column), b[1], 1)
            result = (address(c[0], row * c[1] + column), c[1], 1)
            _multiply_tile(
                left, right, result, (rows - row, depth, columns - column), vectors, flags
            )
            column += vectors * width
        row += TILE_ROWS


@intrinsic
def _multiply_tile(_: Any, a: Any, b: Any, c: Any, shape: Any, vectors: Any, flags: Any) -> Any:
    dtype = a[0].dtype

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> None:
        registers = Registers(builder, dtype, lanes_of(dtype))
        left, right, result, extents = (cgutils.unpack_tuple(builder, arg) for arg in args[:4])
        for count in range(1, TILE_VECTORS + 1):
            with builder.if_then(builder.icmp_signed("==", args[4], integer(count))):
                tile = _Tile(registers, count, left, right, result, extents, args[5])
                tile.multiply(_PREFETCH_BYTES * 8 // dtype.bitwidth)
                tile.write()

    return types.void(a, b, c, shape, types.int64, types.int64), emit


class _Tile:
    """Emits the product for TILE_ROWS rows and `vectors` registers of columns."""

    def __init__(
        self, registers: Registers, vectors: int, a: Any, b: Any, c: Any, shape: Any, flags: Any
    ) -> None:
        self.registers, self.builder = registers, registers.builder
        self.a, self.b, self.c, self.flags = a, b, c, flags
        self.rows, self.depth, self.columns = shape
        self.offsets = [integer(v * registers.lanes) for v in range(vectors)]
        self.totals = [
            [cgutils.alloca_once_value(self.builder, registers.zero) for _ in range(vectors)]
            for _ in range(TILE_ROWS)
        ]

    def multiply(self, lookahead: int) -> None:
        builder, registers = self.builder, self.registers
        starts = self._row_starts(self.a)
        # Each step fetches one line of the tile after this, whichever way `a` is laid out.
        distance = self._pick(">", builder.mul(self.a[1], integer(TILE_ROWS)), integer(lookahead))
        ahead, line_step = builder.gep(self.a[0], [distance]), self._pick(">", *self.a[1:])
        conjugate = self._flag(CONJUGATE_LEFT)
        with cgutils.for_range(builder, self.depth) as loop:
            line = builder.and_(loop.index, integer(TILE_ROWS - 1))
            group = self._step(ahead, builder.sub(loop.index, line), self.a[2])
            prefetch_address(builder, self._step(group, line, line_step))
            b_row = self._step(self.b[0], loop.index, self.b[1])
            rights = [registers.load(builder.gep(b_row, [offset])) for offset in self.offsets]
            for start, totals in zip(starts, self.totals, strict=True):
                left = registers.splat(builder.load(self._step(start, loop.index, self.a[2])))
                left = builder.select(conjugate, registers.conjugate(left), left)
                for right, total in zip(rights, totals, strict=True):
                    product = registers.multiply(left, right)
                    builder.store(registers.add(builder.load(total), product), total)

    def write(self) -> None:
        builder, registers = self.builder, self.registers
        counts = [None] * (len(self.offsets) - 1) + [builder.sub(self.columns, self.offsets[-1])]
        places = [
            (total, builder.gep(start, [offset]), count)
            for start, totals in zip(self._row_starts(self.c), self.totals, strict=True)
            for total, offset, count in zip(totals, self.offsets, counts, strict=True)
        ]
        # All loads come first: one that follows a masked store to the same line stalls.
        with builder.if_then(self._flag(ACCUMULATE)):
            for total, target, count in places:
                old = registers.load(target, count)
                builder.store(registers.add(builder.load(total), old), total)
        for total, target, count in places:
            registers.store(builder.load(total), target, count)

    def _row_starts(self, block: Any) -> list[ir.Value]:
        # Rows past the edge repeat the last one, so that nothing needs a branch.
        last = self.builder.sub(self.rows, integer(1))
        rows = [self._pick("<", integer(row), last) for row in range(TILE_ROWS)]
        return [self._step(block[0], row, block[1]) for row in rows]

    def _step(self, start: ir.Value, count: ir.Value, step: ir.Value) -> ir.Value:
        return self.builder.gep(start, [self.builder.mul(count, step)])

    def _pick(self, comparison: str, a: ir.Value, b: ir.Value) -> ir.Value:
        return self.builder.select(self.builder.icmp_signed(comparison, a, b), a, b)

    def _flag(self, flag: int) -> ir.Value:
        return cgutils.is_not_null(self.builder, self.builder.and_(self.flags, integer(flag)))
