"""Compare scores of any dtype by their heights: signed integers of their width, in their order.

Both zeros have one height, and every NaN has the greatest. So half precision needs no widening,
and subnormal floats stay distinct in a thread that PyTorch has set to read them as 0.

Kernels name a dtype by the integer type that holds its bits and, for a float, the bits of its
infinity. For any other dtype that is 0.
"""

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from fastmetrics.runtime.intrinsics import fetch_early, splat

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_BYTES_AHEAD = 2048


def _larger(builder: ir.IRBuilder, first: ir.Value, second: ir.Value) -> ir.Value:
    return builder.select(builder.icmp_signed(">", first, second), first, second)


def _heights(builder: ir.IRBuilder, bits: ir.Value, kind: types.Integer, infinity: int) -> ir.Value:
    """Work on one value, or on a vector of them."""
    greatest = bits.type((1 << kind.bitwidth - 1) - 1)
    if not infinity:
        return bits if kind.signed else builder.xor(bits, bits.type(-1 << kind.bitwidth - 1))
    size, zero = builder.and_(bits, greatest), bits.type(0)
    signed = builder.select(builder.icmp_signed("<", bits, zero), builder.sub(zero, size), size)
    return builder.select(builder.icmp_signed(">", size, bits.type(infinity)), greatest, signed)


@intrinsic(prefer_literal=True)
def height_of(_: object, bits: types.Integer, infinity: types.IntegerLiteral) -> object:
    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: list[ir.Value]
    ) -> ir.Value:
        return _heights(builder, arguments[0], bits, infinity.literal_value)

    return types.Integer.from_bitwidth(bits.bitwidth)(bits, infinity), generate


def _reduced(builder: ir.IRBuilder, operation: str, vector: ir.Value) -> ir.Value:
    item = vector.type.element
    name = f"llvm.vector.reduce.{operation}.v{vector.type.count}{item}"
    kind = ir.FunctionType(item, [vector.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [vector])


@intrinsic(prefer_literal=True)
def highest_adjacent(
    _: object, address: types.Integer, count: types.Integer, dtype: types.NumberClass,
    infinity: types.IntegerLiteral, lanes: types.IntegerLiteral,
) -> object:  # fmt: skip
    """Return the position and the height of the first highest of at least ``lanes`` scores.

    The last vector overlaps the one before it, so nothing past the scores is read.
    """
    kind, width = dtype.instance_type, lanes.literal_value
    item = ir.IntType(kind.bitwidth)

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: list[ir.Value]
    ) -> ir.Value:
        scores, last_start = (
            builder.inttoptr(arguments[0], item.as_pointer()),
            builder.sub(arguments[1], _I64(width)),
        )

        def load(start: ir.Value) -> ir.Value:
            place = builder.gep(scores, [start])
            fetch_early(builder, builder.add(builder.ptrtoint(place, _I64), _I64(_BYTES_AHEAD)))
            vector = builder.bitcast(place, ir.VectorType(item, width).as_pointer())
            return _heights(builder, builder.load(vector, align=1), kind, infinity.literal_value)

        # For each lane, its highest score so far, and the start of the vector that held it.
        positions = ir.VectorType(_I32, width)
        best = cgutils.alloca_once_value(builder, load(_I64(0)))
        found_at = cgutils.alloca_once_value(builder, positions(0))
        with cgutils.for_range_slice(builder, _I64(width), arguments[1], _I64(width)) as (step, _):
            start = builder.select(builder.icmp_signed("<", step, last_start), step, last_start)
            heights, earlier = load(start), builder.load(best)
            starts = splat(builder, builder.trunc(start, _I32), width)
            is_higher = builder.icmp_signed(">", heights, earlier)
            builder.store(builder.select(is_higher, starts, builder.load(found_at)), found_at)
            builder.store(_larger(builder, heights, earlier), best)
        highest = _reduced(builder, "smax", builder.load(best))
        is_highest = builder.icmp_signed("==", builder.load(best), splat(builder, highest, width))
        own = builder.add(builder.load(found_at), positions(list(range(width))))
        first = _reduced(builder, "umin", builder.select(is_highest, own, positions(-1)))
        found = builder.zext(first, _I64), highest
        return context.make_tuple(builder, signature.return_type, found)

    result = types.Tuple((types.int64, types.Integer.from_bitwidth(kind.bitwidth)))
    return result(types.int64, types.int64, dtype, infinity, lanes), generate
