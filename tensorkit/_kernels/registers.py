"""The host's vector registers, and the LLVM instructions that work on them."""

from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features

# numba keys its disk cache on these same features, so cached code never meets another width.
_FEATURES = (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(
    ","
)
REGISTER_BYTES = 64 if "+avx512f" in _FEATURES else 32 if "+avx" in _FEATURES else 16
REGISTER_COUNT = 32 if "+avx512f" in _FEATURES or "+neon" in _FEATURES else 16
CACHE_LINE = 64

_INT32 = ir.IntType(32)
_FUSE = ["contract"]


def integer(value: int) -> ir.Constant:
    return ir.Constant(ir.IntType(64), value)


def lanes_of(dtype: Any) -> int:
    """How many numbers of a numba dtype fill a register."""
    return REGISTER_BYTES * 8 // dtype.bitwidth


def vector_type(dtype: Any, lanes: int) -> ir.VectorType:
    parts = 2 if isinstance(dtype, types.Complex) else 1
    real = ir.DoubleType() if dtype.bitwidth == 64 * parts else ir.FloatType()
    return ir.VectorType(real, lanes * parts)


class Registers:
    """Emits operations on `lanes` numbers at once. Complex numbers lie as (real, imag) pairs."""

    def __init__(self, builder: ir.IRBuilder, dtype: Any, lanes: int) -> None:
        self.builder, self.lanes = builder, lanes
        self.type = vector_type(dtype, lanes)
        self.parts = self.type.count // lanes
        self._bits = dtype.bitwidth // self.parts
        self.zero = ir.Constant(self.type, None)

    def load(self, address: ir.Value, count: ir.Value | None = None) -> ir.Value:
        """With a count, lanes from there on are zero and their memory is not touched."""
        address = self.builder.bitcast(address, self.type.as_pointer())
        if count is None:
            return self.builder.load(address, align=1)
        return self._masked("load", self.type, [address, _INT32(1), self._mask(count), self.zero])

    def store(self, vector: ir.Value, address: ir.Value, count: ir.Value | None = None) -> None:
        address = self.builder.bitcast(address, self.type.as_pointer())
        if count is None:
            self.builder.store(vector, address, align=1)
        else:
            self._masked("store", ir.VoidType(), [vector, address, _INT32(1), self._mask(count)])

    def splat(self, scalar: ir.Value) -> ir.Value:
        vector = self.zero
        for part in range(self.parts):
            value = scalar if self.parts == 1 else self.builder.extract_value(scalar, part)
            vector = self.builder.insert_element(vector, value, _INT32(part))
        return self._shuffle(vector, vector, [i % self.parts for i in range(self.type.count)])

    def add(self, a: ir.Value, b: ir.Value) -> ir.Value:
        return self.builder.fadd(a, b, flags=_FUSE)

    def subtract(self, a: ir.Value, b: ir.Value) -> ir.Value:
        return self.builder.fsub(a, b, flags=_FUSE)

    def total(self, vector: ir.Value) -> ir.Value:
        """A vector whose first number is the sum of all."""
        slots = self.type.count
        for half in (self.lanes >> level for level in range(1, self.lanes.bit_length())):
            upper = [(slot + half * self.parts) % slots for slot in range(slots)]
            vector = self.add(vector, self._shuffle(vector, vector, upper))
        return vector

    def multiply(self, a: ir.Value, b: ir.Value) -> ir.Value:
        if self.parts == 1:
            return self.builder.fmul(a, b, flags=_FUSE)
        slots = range(self.type.count)
        real = self._shuffle(a, a, [i & ~1 for i in slots])
        imag = self._shuffle(a, a, [i | 1 for i in slots])
        i_times_b = self._shuffle(self.conjugate(b), b, [i ^ 1 for i in slots])
        return self.add(
            self.builder.fmul(real, b, flags=_FUSE), self.builder.fmul(imag, i_times_b, flags=_FUSE)
        )

    def conjugate(self, vector: ir.Value) -> ir.Value:
        if self.parts == 1:
            return vector
        return self.builder.fmul(vector, ir.Constant(self.type, [1.0, -1.0] * self.lanes))

    def inverse_root(self, vector: ir.Value) -> ir.Value:
        """1 / √x of the real parts, and 0 where they are not positive."""
        builder = self.builder
        root = _call(builder, f"llvm.sqrt.v{self.type.count}f{self._bits}", self.type, [vector])
        ones = ir.Constant(self.type, [1.0, 0.0][: self.parts] * self.lanes)
        positive = builder.fcmp_ordered(">", builder.fmul(vector, ones), self.zero)
        return builder.select(positive, builder.fdiv(ones, root), self.zero)

    def transpose(self, rows: list[ir.Value]) -> list[ir.Value]:
        """Transpose a square of `lanes` vectors, by log2(lanes) perfect shuffles."""
        half = self.lanes // 2
        interleavings = [
            [
                (source * self.lanes + start + lane) * self.parts + part
                for lane in range(half)
                for source in (0, 1)
                for part in range(self.parts)
            ]
            for start in (0, half)
        ]
        for _ in range(half.bit_length()):
            rows = [
                self._shuffle(rows[i], rows[i + half], order)
                for i in range(half)
                for order in interleavings
            ]
        return rows

    def _shuffle(self, a: ir.Value, b: ir.Value, order: list[int]) -> ir.Value:
        return self.builder.shuffle_vector(a, b, ir.VectorType(_INT32, len(order))(order))

    def _mask(self, count: ir.Value) -> ir.Value:
        builder, slots = self.builder, self.type.count
        full = builder.icmp_signed(">", count, integer(self.lanes))
        count = builder.trunc(builder.select(full, integer(self.lanes), count), _INT32)
        counts = ir.VectorType(_INT32, slots)
        first = builder.insert_element(counts(None), count, _INT32(0))
        lane_numbers = counts([slot // self.parts for slot in range(slots)])
        return builder.icmp_signed("<", lane_numbers, self._shuffle(first, first, [0] * slots))

    def _masked(self, action: str, result: ir.Type, arguments: list[ir.Value]) -> ir.Value:
        name = f"llvm.masked.{action}.v{self.type.count}f{self._bits}.p0"
        return _call(self.builder, name, result, arguments)


def prefetch_address(builder: ir.IRBuilder, address: ir.Value) -> None:
    """Ask for a cache line ahead of its use. Any address is safe: a prefetch cannot fault."""
    read, keep_close, data = _INT32(0), _INT32(3), _INT32(1)
    address = builder.bitcast(address, cgutils.voidptr_t)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), [address, read, keep_close, data])


def _call(builder: ir.IRBuilder, name: str, result: ir.Type, arguments: list[ir.Value]) -> ir.Value:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)
