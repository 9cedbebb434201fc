"""Steps that the CPU's row kernels share. A tile is a few hundred rows held in L1."""

from typing import Any

import numpy as np
from numba import float64, int64, uint64
from numba.extending import register_jitable

from fastmetrics.backends.cpu import loaders
from fastmetrics.backends.cpu.hashing import code_table, find_slot
from fastmetrics.backends.protocol import (
    ADDRESS,
    DTYPE,
    MISSING,
    STRIDE,
    TRACE_WEIGHT,
    Job,
)
from fastmetrics.runtime.intrinsics import array_at, call_address
from fastmetrics.runtime.jit import reads
from fastmetrics.runtime.limits import MAX_WEIGHT

TILE = 256
KEPT, DROPPED, UNKNOWN = 0, 1, 2
# The fields of one column's row in the ``books`` argument.
LOW, SPAN, SIZE, IGNORED, DROPS_IGNORED, OMITS, LOOKUP, LOOKUP_SIZE = range(8)
# Every row kernel starts with these: the plan, the loaders, the books.
JOB_TYPES = (reads(int64, 3), reads(int64, 2), reads(int64, 2))
_FLOAT_CODES = sum(1 << code for code, dtype in enumerate(loaders.DTYPES) if dtype.kind in "fV")

inlined = register_jitable(forceinline=True)


def job_arguments(job: Job, needs_loaders: bool = True) -> tuple[tuple[Any, ...], list[Any]]:
    """Return the arguments that describe a job, and the lookup tables they point into."""
    if needs_loaders:
        for column, codes in enumerate(job.plan[:, :, DTYPE].T):
            for code in set(codes.tolist()):
                if code or column == len(job.books):
                    loaders.prepare(code, column == len(job.books))
        if (job.plan[:, : len(job.books), STRIDE] != 8).any() or (job.plan[..., ADDRESS] & 7).any():
            loaders.prepare(0, False)
    lookups: dict[int, np.ndarray] = {}
    books = []
    for column, book in enumerate(job.books):
        lookup = (0, 0)
        if book.listed is not None:
            if id(book) not in lookups:
                lookups[id(book)] = code_table(book.listed)
            lookup = (lookups[id(book)].ctypes.data, lookups[id(book)].size)
        ignoring = (book.ignored or 0, book.ignored is not None and column == job.truth)
        books.append((book.low, book.span, book.size, *ignoring, job.omit, *lookup))
    return (job.plan, loaders.ADDRESSES, np.array(books, np.int64)), list(lookups.values())


@inlined
def load_keys(plan: Any, addresses: Any, run: int, column: int, row: int, n: int, to: int) -> Any:
    stride, code = plan[run, column, STRIDE], plan[run, column, DTYPE]
    source = plan[run, column, ADDRESS] + row * stride
    if code == 0 and stride == 8 and source & 7 == 0:
        to = source
    else:
        call_address(addresses[0, code], source, stride, n, to)
    return array_at(to, n, int64)


@inlined
def load_weights(plan: Any, addresses: Any, run: int, row: int, n: int, to: int) -> Any:
    """Load weights, with -1 in place of any that is negative, too large or not a number."""
    column = plan.shape[1] - 1
    stride = plan[run, column, STRIDE]
    source = plan[run, column, ADDRESS] + row * stride
    call_address(addresses[1, plan[run, column, DTYPE]], source, stride, n, to)
    weights = array_at(to, n, float64)
    for i in range(n):
        weight = weights[i]
        valid = (weight >= 0.0) & (weight <= MAX_WEIGHT)
        weights[i] = (weight if weight > TRACE_WEIGHT else TRACE_WEIGHT) if valid else -1.0
    return weights


@inlined
def look_up(keys: Any, books: Any, column: int, buffer: Any) -> tuple[Any, Any]:
    """Return numbers and a base whose difference is each key's code, if it is below the span."""
    if not books[column, LOOKUP]:
        return keys, uint64(books[column, LOW])
    table = array_at(books[column, LOOKUP], books[column, LOOKUP_SIZE], int64)
    for i in range(keys.size):
        buffer[i] = table[uint64(find_slot(table, keys[i]) + 1)]
    return buffer, uint64(1)


@register_jitable
def encode_tile(
    plan: Any, addresses: Any, books: Any, run: int, row: int, radix: int, scratch: int,
    cells: Any, states: Any,
) -> None:  # fmt: skip
    """Give each row its cell and its state. ``radix``, if not 0, replaces the books' sizes."""
    n = cells.size
    buffer = array_at(scratch + 8 * TILE, n, int64)
    for column in range(books.shape[0]):
        keys = load_keys(plan, addresses, run, column, row, n, scratch)
        numbers, base = look_up(keys, books, column, buffer)
        span, ignored = books[column, SPAN], books[column, IGNORED]
        ignores, drops = books[column, SIZE] > span, books[column, DROPS_IGNORED] != 0
        # Only floats can be missing: in an integer column that key is a very low number.
        omits = books[column, OMITS] & (_FLOAT_CODES >> plan[run, column, DTYPE]) & 1 != 0
        size, earlier = (radix if radix else books[column, SIZE], -1) if column else (0, 0)
        for i in range(n):
            void, code = ignores & (keys[i] == ignored), uint64(numbers[i]) - base
            dropped = (void & drops) | (omits & (keys[i] == MISSING))
            state = DROPPED if dropped else (KEPT if void | (code < uint64(span)) else UNKNOWN)
            states[i] = (states[i] & earlier) | state
            cells[i] = cells[i] * size + (span if void else int64(code))
