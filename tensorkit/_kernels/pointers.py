"""Raw addresses for kernels.

An array view costs reference counts at run time and a tenth of a second at compile time. Kernels
describe a block as a `Block` tuple, (address, row step, column step), with steps in elements.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from tensorkit._kernels.registers import CACHE_LINE, integer, prefetch_address

type Pointer = Any
type Block = tuple[Pointer, int, int]


@intrinsic
def address(_: Any, array: Any, offset: Any) -> Any:
    """The address `offset` elements after the start of an array, or after another address."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        start = args[0]
        if isinstance(array, types.Array):
            start = context.make_array(array)(context, builder, start).data
        return builder.gep(start, [args[1]])

    return types.CPointer(array.dtype)(array, types.int64), emit


@intrinsic
def prefetch(_: Any, pointer: Any) -> Any:
    return types.void(pointer), lambda _, builder, __, args: prefetch_address(builder, args[0])


@intrinsic
def steps(_: Any, array: Any) -> Any:
    """An array's strides, in elements."""
    result = types.UniTuple(types.int64, array.ndim)

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        strides = context.make_array(array)(context, builder, args[0]).strides
        size = integer(array.dtype.bitwidth // 8)
        in_elements = [builder.sdiv(s, size) for s in cgutils.unpack_tuple(builder, strides)]
        return context.make_tuple(builder, result, in_elements)

    return result(array), emit


@intrinsic
def scratch(_: Any, like: Any, size: Any) -> Any:
    """Room for `size` numbers of `like`'s dtype, from a cache line on, until `release`."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        n_bytes = builder.mul(args[1], integer(like.dtype.bitwidth // 8))
        owner = context.nrt.meminfo_alloc_aligned(builder, n_bytes, CACHE_LINE)
        start = context.nrt.meminfo_data(builder, owner)
        start = builder.bitcast(start, context.get_value_type(signature.return_type[0]))
        return context.make_tuple(builder, signature.return_type, [start, owner])

    result = types.Tuple([types.CPointer(like.dtype), types.MemInfoPointer(types.voidptr)])
    return result(like, types.int64), emit


@intrinsic
def release(_: Any, owner: Any) -> Any:
    """Marks the end of a scratch area's life: numba frees a value after its last use."""
    return types.none(owner), lambda context, *_: context.get_dummy_value()


@intrinsic
def least(_: Any, a: Any, b: Any) -> Any:
    """`min` of two integers. The built-in is compiled anew, as a function, in every process."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        return builder.select(builder.icmp_signed("<", *args), *args)

    return types.int64(types.int64, types.int64), emit
