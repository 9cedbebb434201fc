"""A Numba type for a set of a few thousand rows, one bit each, that lives in vector registers.

Kernels combine such sets with ``&`` and ``^``.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from fastmetrics.runtime.intrinsics import LANES, splat

SET_WORDS = LANES
SET_ROWS = 64 * SET_WORDS
_WORD = ir.IntType(64)
_WORDS = ir.VectorType(_WORD, SET_WORDS)


class _BitSetType(types.Type):
    def __init__(self) -> None:
        super().__init__("BitSet")


_BIT_SET = _BitSetType()


@register_model(_BitSetType)
class _BitSetModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _WORDS)


def _define_operator(python_operator: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, first: Any, second: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments)

        return _BIT_SET(_BIT_SET, _BIT_SET), generate

    @overload(python_operator, inline="always")
    def choose(first, second):  # type: ignore[no-untyped-def]  # it must match the lambda
        return (lambda first, second: apply(first, second)) if first == second == _BIT_SET else None


_define_operator(operator.and_, "and_")
_define_operator(operator.xor, "xor")


@intrinsic
def load_set(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], _WORDS.as_pointer()), align=8)

    return _BIT_SET(types.int64), generate


@intrinsic
def store_set(_: Any, address: Any, rows: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[1], builder.inttoptr(arguments[0], _WORDS.as_pointer()), align=8)
        return context.get_dummy_value()

    return types.void(types.int64, _BIT_SET), generate


@intrinsic
def repeated(_: Any, word: Any) -> Any:
    """Return the set that has these 64 bits in every word."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return splat(builder, arguments[0])

    return _BIT_SET(types.int64), generate


@intrinsic
def set_size(_: Any, rows: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def call(name: str, result: Any, operand: Any) -> Any:
            kind, full_name = ir.FunctionType(result, [_WORDS]), f"llvm.{name}.v{SET_WORDS}i64"
            function = cgutils.get_or_insert_function(builder.module, kind, full_name)
            return builder.call(function, [operand])

        return call("vector.reduce.add", _WORD, call("ctpop", _WORDS, arguments[0]))

    return types.int64(_BIT_SET), generate


@intrinsic
def first_row(_: Any, rows: Any) -> Any:
    """Return the lowest row in a set; if it is empty, `SET_ROWS` or more."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zero_is_undefined = ir.IntType(1)(0)
        occupied = builder.bitcast(builder.icmp_unsigned("!=", arguments[0], _WORDS(None)), _WORD)
        position = builder.cttz(occupied, zero_is_undefined)
        word = builder.extract_element(arguments[0], builder.and_(position, _WORD(SET_WORDS - 1)))
        return builder.add(builder.mul(position, _WORD(64)), builder.cttz(word, zero_is_undefined))

    return types.int64(_BIT_SET), generate
