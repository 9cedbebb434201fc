"""The machine operations that kernels need and Numba does not offer."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 64
_I32, _I64 = ir.IntType(32), ir.IntType(64)


@intrinsic
def array_at(_: Any, address: Any, length: Any, dtype: Any) -> Any:
    """View ``length`` aligned items at an integer address as an array."""
    kind = types.Array(dtype.instance_type, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(kind)(context, builder)
        item = context.get_data_type(kind.dtype)
        size = _I64(context.get_abi_sizeof(item))
        data = builder.inttoptr(arguments[0], item.as_pointer())
        context.populate_array(
            array, data=data, shape=[arguments[1]], strides=[size], itemsize=size, meminfo=None
        )
        return array._getvalue()

    return kind(types.int64, types.int64, dtype), generate


@intrinsic(prefer_literal=True)
def stack_words(_: Any, count: Any) -> Any:
    """Reserve a constant number of 64-bit words on the stack, and return their address."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        words = cgutils.alloca_once(builder, _I64, size=count.literal_value)
        words.align = 64
        return builder.ptrtoint(words, _I64)

    return types.int64(count), generate


@intrinsic
def read(_: Any, address: Any, offset: Any, dtype: Any) -> Any:
    """Read one item ``offset`` bytes from an address, aligned or not."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = builder.inttoptr(arguments[0], ir.IntType(8).as_pointer())
        item = context.get_data_type(dtype.instance_type)
        place = builder.bitcast(builder.gep(start, [arguments[1]]), item.as_pointer())
        return builder.load(place, align=1)

    return dtype.instance_type(types.int64, types.int64, dtype), generate


@intrinsic
def swap_bytes(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], ir.IntType(value.bitwidth))
        return builder.bitcast(builder.bswap(bits), arguments[0].type)

    return value(value), generate


@intrinsic
def reinterpret(_: Any, value: Any, dtype: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_data_type(dtype.instance_type))

    return dtype.instance_type(value, dtype), generate


@intrinsic
def call_address(_: Any, function: Any, integers: Any) -> Any:
    """Call a compiled callback with a tuple of integers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [_I64] * len(integers))
        callback = builder.inttoptr(arguments[0], kind.as_pointer())
        builder.call(callback, cgutils.unpack_tuple(builder, arguments[1]))
        return context.get_dummy_value()

    return types.void(types.int64, types.UniTuple(types.int64, len(integers))), generate


@intrinsic
def prefetch(_: Any, address: Any) -> Any:
    """Start fetching a cache line. Any address is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        fetch_early(builder, arguments[0])
        return context.get_dummy_value()

    return types.void(types.int64), generate


@intrinsic
def gather_bit(_: Any, address: Any, mask: Any) -> Any:
    """Pack a word with one bit for each of 64 bytes: whether it shares any bit with the mask."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), 64)
        values = builder.load(builder.inttoptr(arguments[0], vector.as_pointer()), align=1)
        masked = builder.and_(values, splat(builder, builder.trunc(arguments[1], vector.element)))
        return builder.bitcast(builder.icmp_unsigned("!=", masked, vector(None)), _I64)

    return types.int64(types.int64, types.int64), generate


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), generate


@intrinsic(prefer_literal=True)
def add_lanes(
    _: Any, out: Any, draws: Any, offsets: Any, weights: Any, count: Any, lanes: Any, dtype: Any
) -> Any:
    """Add ``count`` rows of so many bytes, each times its weight, to as many floats at ``out``.

    The first four are addresses: ``offsets`` of row numbers in ``dtype``, which also holds the sums
    of ones, and ``weights`` of floats, or None for ones. The sums stay in registers, which Numba's
    own loops do not manage.
    """
    weighted, width = not isinstance(weights, types.NoneType), lanes.literal_value
    floats, row = ir.VectorType(ir.DoubleType(), width), ir.VectorType(ir.IntType(8), width)
    whole = ir.IntType(dtype.instance_type.bitwidth)
    sums_type = floats if weighted else ir.VectorType(whole, width)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def load(address: Any, kind: Any, index: Any) -> Any:
            place = builder.gep(builder.inttoptr(address, kind.as_pointer()), [index])
            return builder.load(place, align=1)

        sums = cgutils.alloca_once_value(builder, sums_type(None))
        with cgutils.for_range(builder, arguments[4]) as loop:
            unit = builder.zext(load(arguments[2], whole, loop.index), _I64)
            drawn = load(arguments[1], row, unit)
            if weighted:
                weight = splat(builder, load(arguments[3], floats.element, loop.index), width)
                terms = builder.fmul(builder.uitofp(drawn, floats), weight, flags=["contract"])
                builder.store(builder.fadd(builder.load(sums), terms, flags=["contract"]), sums)
            else:
                builder.store(builder.add(builder.load(sums), builder.zext(drawn, sums_type)), sums)
        total = builder.load(sums) if weighted else builder.sitofp(builder.load(sums), floats)
        target = builder.inttoptr(arguments[0], floats.as_pointer())
        builder.store(builder.fadd(builder.load(target, align=8), total), target, align=8)
        return context.get_dummy_value()

    integer = types.int64
    return types.void(
        integer, integer, integer, integer if weighted else weights, integer, lanes, dtype
    ), generate


def fetch_early(builder: ir.IRBuilder, address: ir.Value) -> None:
    place = builder.inttoptr(address, ir.IntType(8).as_pointer())
    kind = ir.FunctionType(ir.VoidType(), [place.type, _I32, _I32, _I32])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [place, _I32(0), _I32(3), _I32(1)])


def splat(builder: Any, value: Any, lanes: int = LANES) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, lanes)(None))
