"""A vector of numbers as a numba value: load it, add and multiply it, store it.

Loops over a handful of components are too short for the compiler to vectorise on its own.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from tensorkit._kernels.registers import (
    CACHE_LINE,
    Registers,
    integer,
    lanes_of,
    prefetch_address,
    vector_type,
)


class Vector(types.Type):
    def __init__(self, dtype: Any, used: int) -> None:
        # LLVM moves vectors through memory unless their length is a power of two.
        self.dtype, self.used, self.lanes = dtype, used, 1 << (used - 1).bit_length()
        super().__init__(f"Vector({dtype}, {used})")

    def registers(self, builder: ir.IRBuilder) -> Registers:
        return Registers(builder, self.dtype, self.lanes)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector_type(vector.dtype, vector.lanes))


def _register_of(like: Any) -> Vector:
    return like if isinstance(like, Vector) else Vector(like.dtype, lanes_of(like.dtype))


@intrinsic
def lanes(_: Any, like: Any) -> Any:
    """How many numbers of `like`'s dtype fill a register."""
    count = lanes_of(like.dtype)
    return types.int64(like), lambda context, *_: context.get_constant(types.int64, count)


@intrinsic
def zeros(_: Any, like: Any) -> Any:
    vector = _register_of(like)
    return vector(like), lambda _, builder, *__: vector.registers(builder).zero


@intrinsic(prefer_literal=True)
def wide(_: Any, like: Any, registers: Any) -> Any:
    """Zeros that span a constant number of registers."""
    vector = Vector(like.dtype, lanes_of(like.dtype) * registers.literal_value)
    return vector(like, registers), lambda _, builder, *__: vector.registers(builder).zero


@intrinsic
def load_whole(_: Any, like: Any, source: Any, offset: Any) -> Any:
    """As many numbers from ``source[offset:]`` as the vector `like` holds."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        count = integer(like.used) if like.used < like.lanes else None
        return like.registers(builder).load(builder.gep(args[1], [args[2]]), count)

    return like(like, source, types.int64), emit


@intrinsic
def prefetch_whole(_: Any, like: Any, source: Any, offset: Any) -> Any:
    """Ask for the cache lines that `load_whole` would read."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> None:
        for lane in range(0, like.used, CACHE_LINE * 8 // like.dtype.bitwidth):
            prefetch_address(builder, builder.gep(args[1], [builder.add(args[2], integer(lane))]))

    return types.void(like, source, types.int64), emit


@intrinsic
def load(_: Any, source: Any, offset: Any, count: Any) -> Any:
    """Up to `count` numbers from ``source[offset:]``; any further lanes are zero."""
    vector = _register_of(source)

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        return vector.registers(builder).load(builder.gep(args[0], [args[1]]), args[2])

    return vector(source, types.int64, types.int64), emit


@intrinsic
def store(_: Any, vector: Any, target: Any, offset: Any, count: Any) -> Any:
    """Write up to `count` lanes to ``target[offset:]``, widening them if it holds doubles."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> None:
        registers = Registers(builder, target.dtype, vector.lanes)
        values = args[0] if vector.dtype == target.dtype else builder.fpext(args[0], registers.type)
        registers.store(values, builder.gep(args[1], [args[2]]), args[3])

    return types.void(vector, target, types.int64, types.int64), emit


@intrinsic
def splat(_: Any, like: Any, number: Any) -> Any:
    """A vector of `like`'s dtype with `number` in every lane."""
    vector = _register_of(like)
    return vector(like, like.dtype), lambda _, builder, __, args: vector.registers(builder).splat(
        args[1]
    )


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        registers = vector.registers(builder)
        sums = registers.total(args[0])
        parts = [builder.extract_element(sums, integer(part)) for part in range(registers.parts)]
        return cgutils.make_anonymous_struct(builder, parts) if len(parts) > 1 else parts[0]

    return vector.dtype(vector), emit


@intrinsic
def where_known(_: Any, entries: Any, values: Any) -> Any:
    """`values`, with zeros in the lanes where `entries` is NaN."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        known = builder.fcmp_ordered("ord", args[0], args[0])
        return builder.select(known, args[1], values.registers(builder).zero)

    return values(entries, values), emit


@intrinsic
def conjugate(_: Any, vector: Any) -> Any:
    return vector(vector), lambda _, builder, __, args: vector.registers(builder).conjugate(*args)


@intrinsic
def inverse_root(_: Any, vector: Any) -> Any:
    return vector(vector), lambda _, builder, __, args: vector.registers(builder).inverse_root(
        *args
    )


@intrinsic
def positive_part(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        zero = vector.registers(builder).zero
        return builder.select(builder.fcmp_ordered(">", args[0], zero), args[0], zero)

    return vector(vector), emit


@intrinsic
def get(_: Any, source: Any, slot: Any) -> Any:
    """The vector in a slot of memory that holds one whole vector after another."""
    vector = _register_of(source)

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        offset = builder.mul(args[1], integer(vector.lanes))
        return vector.registers(builder).load(builder.gep(args[0], [offset]))

    return vector(source, types.int64), emit


@intrinsic
def put(_: Any, target: Any, slot: Any, vector: Any) -> Any:
    """The reverse of `get`."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> None:
        offset = builder.mul(args[1], integer(vector.lanes))
        vector.registers(builder).store(args[2], builder.gep(args[0], [offset]))

    return types.void(target, types.int64, vector), emit


def _define(python_operator: Any, operation: Any) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return a(a, b), lambda _, builder, __, args: operation(a.registers(builder), *args)

    @overload(python_operator)
    def _(a: Any, b: Any) -> Any:
        def on_vectors(a: Any, b: Any) -> Any:
            return apply(a, b)

        return on_vectors if isinstance(a, Vector) and a == b else None


_define(operator.add, Registers.add)
_define(operator.sub, Registers.subtract)
_define(operator.mul, Registers.multiply)
