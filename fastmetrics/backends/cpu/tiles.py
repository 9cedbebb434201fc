"""Steps that the CPU's row kernels share. A tile is a few hundred rows, held in the fastest cache.

The steps pass addresses to each other, since a kernel that allocates nothing cannot pass arrays.
"""

import numpy as np
from numba import float64, int64, uint64
from numba.extending import register_jitable

from fastmetrics.backends.cpu.deciders import decider_address
from fastmetrics.backends.cpu.hashing import code_table, find_slot
from fastmetrics.backends.cpu.loaders import TILE, loader_address
from fastmetrics.backends.protocol import (
    ADDRESS,
    CLASS_STRIDE,
    DECODER,
    MISSING,
    STRIDE,
    TRACE_WEIGHT,
    Decoder,
    Encoding,
    Job,
)
from fastmetrics.runtime.arrays import address
from fastmetrics.runtime.intrinsics import array_at, call_address, read
from fastmetrics.runtime.jit import reads
from fastmetrics.runtime.limits import MAX_WEIGHT

# A kernel's scratch space has room for a tile of each of these, at so many bytes from its start.
KEYS, CODES, CELLS, STATES, WEIGHTS = range(0, 5 * 8 * TILE, 8 * TILE)
SCRATCH_WORDS = 5 * TILE
# The state of a row has these bits. A dropped row's other keys need no code.
KEPT, DROPPED, UNSEEN = 0, 1, 2

# Every row kernel starts with the runs, and with the job's decoders and encodings as two tables.
JOB_TYPES = (reads(int64, 3), reads(int64, 2), reads(int64, 2))
LOADER, LOOKUP, LOOKUP_SIZE, OMITS, DECIDER, CUTS, CHOICES = range(7)
LOW, SPAN, SIZE, IGNORED, DROPS_IGNORED, CLOSED, INDEX, INDEX_SIZE, HASHED = range(9)
_WIDEST_DIRECT_INDEX = 1 << 16  # listed keys that lie further apart are hashed

inlined = register_jitable(forceinline=True)


def job_tables(job: Job) -> tuple[np.ndarray, np.ndarray, list[np.ndarray | None]]:
    """Return a job's decoders and each column's encoding, and the arrays that they point into."""
    decoders = [_decoder_fields(decoder, job.omit) for decoder in job.decoders]
    indexes = [_index_of(encoding) for encoding in job.encodings]
    encodings = []
    for column, encoding in enumerate(job.by_column):
        low, index, hashed = indexes[min(column, job.truth)]
        drops = encoding.ignored is not None and column == job.truth
        ignoring = encoding.ignored or 0, drops, encoding.closed
        encodings.append((low, encoding.span, encoding.size, *ignoring, *_extent(index), hashed))
    arrays = [index for _, index, _ in indexes]
    return np.array(decoders, np.int64), np.array(encodings, np.int64), arrays


def _decoder_fields(decoder: Decoder, omit: bool) -> tuple[int, ...]:
    reading = *_extent(decoder.lookup), omit and decoder.can_be_missing
    if decision := decoder.decision:
        cuts = None if decision.cuts is None else np.frombuffer(decision.cuts, decision.dtype)
        choices = (0, decision.classes) if cuts is None else _extent(cuts)
        return 0, *reading, decider_address(decision), *choices
    as_it_is = decoder.dtype == (np.float64 if decoder.for_weights else np.int64)
    return 0 if as_it_is else loader_address(decoder.dtype, decoder.for_weights), *reading, 0, 0, 0


def _extent(array: np.ndarray | None) -> tuple[int, int]:
    return (0, 0) if array is None else (address(array), array.size)


def _index_of(encoding: Encoding) -> tuple[int, np.ndarray | None, bool]:
    """Return the lowest key, an index from keys to their codes plus one, and whether it hashes."""
    if encoding.listed is None:
        return encoding.low, None, False
    low, high = int(encoding.listed[0]), int(encoding.listed[-1])
    if high - low > _WIDEST_DIRECT_INDEX:
        return low, code_table(encoding.listed), True
    index = np.zeros(high - low + 2, np.int64)  # its last entry is for all keys outside it
    index[encoding.listed - low] = np.arange(1, encoding.span + 1)
    return low, index, False


@inlined
def locate(position: int, stop: int, runs: int, length: int, band: int) -> tuple[int, ...]:
    """Return the run and the rows that start at a position, and the position after them.

    Positions go through the first ``band`` rows of every run, then through the next, and so on.
    """
    stretch, within = position // band, position % band
    first_row, count = stretch // runs * band + within, min(band - within, stop - position)
    return stretch % runs, first_row, min(first_row + count, length), position + count


@register_jitable
def load_keys(
    runs: np.ndarray, decoders: np.ndarray, run: int, column: int, row: int, n: int, buffer: int
) -> int:
    """Return the address of ``n`` keys: that of the input itself, or of the buffer."""
    stride, decoder = runs[run, column, STRIDE], runs[run, column, DECODER]
    source, keys = runs[run, column, ADDRESS] + row * stride, array_at(buffer, n, int64)
    if decoders[decoder, LOADER]:
        call_address(decoders[decoder, LOADER], (source, stride, n, buffer))
    elif decoders[decoder, DECIDER]:
        where = decoders[decoder, CUTS] or runs[run, column, CLASS_STRIDE]
        choices = decoders[decoder, CHOICES]
        call_address(decoders[decoder, DECIDER], (source, stride, n, buffer, where, choices))
    elif stride == 8 and source & 7 == 0 and not decoders[decoder, LOOKUP]:
        return source
    else:
        for i in range(n):
            keys[i] = read(source, i * stride, int64)
    if decoders[decoder, LOOKUP]:
        lookup = array_at(decoders[decoder, LOOKUP], decoders[decoder, LOOKUP_SIZE], int64)
        for i in range(n):
            keys[i] = lookup[min(uint64(keys[i]), uint64(lookup.size - 1))]
    return buffer


@inlined
def load_weights(
    runs: np.ndarray, decoders: np.ndarray, run: int, row: int, n: int, buffer: int
) -> int:
    """Return the address of ``n`` float64 weights, as `load_keys` does for keys."""
    column = runs.shape[1] - 1
    stride, loader = runs[run, column, STRIDE], decoders[runs[run, column, DECODER], LOADER]
    source = runs[run, column, ADDRESS] + row * stride
    if loader:
        call_address(loader, (source, stride, n, buffer))
    elif stride == 8 and source & 7 == 0:
        return source
    else:
        weights = array_at(buffer, n, float64)
        for i in range(n):
            weights[i] = read(source, i * stride, float64)
    return buffer


@inlined
def is_valid(weight: float) -> bool:
    return (weight >= 0.0) & (weight <= MAX_WEIGHT)


@inlined
def with_trace(weight: float) -> float:
    return weight if weight > TRACE_WEIGHT else TRACE_WEIGHT


@inlined
def look_up(
    keys_at: int, n: int, encodings: np.ndarray, column: int, buffer: int
) -> tuple[int, int]:
    """Return the address of numbers, and a base. Their difference is a code, if below the span."""
    low = uint64(encodings[column, LOW])
    if not encodings[column, INDEX]:
        return keys_at, low
    keys, numbers = array_at(keys_at, n, int64), array_at(buffer, n, int64)
    index = array_at(encodings[column, INDEX], encodings[column, INDEX_SIZE], int64)
    if encodings[column, HASHED]:
        for i in range(n):
            numbers[i] = index[uint64(find_slot(index, keys[i]) + 1)]
    else:
        for i in range(n):
            numbers[i] = index[min(uint64(keys[i]) - low, uint64(index.size - 1))]
    return buffer, uint64(1)


@register_jitable
def encode_column(
    runs: np.ndarray, decoders: np.ndarray, encodings: np.ndarray, run: int, column: int, row: int,
    n: int, radix: int, scratch: int,
) -> None:  # fmt: skip
    """Append a column's codes to the rows' cells, as digits; with a radix of 0, start afresh."""
    keys_at = load_keys(runs, decoders, run, column, row, n, scratch + KEYS)
    numbers_at, base = look_up(keys_at, n, encodings, column, scratch + CODES)
    keys, numbers = array_at(keys_at, n, int64), array_at(numbers_at, n, int64)
    cells, states = array_at(scratch + CELLS, n, int64), array_at(scratch + STATES, n, int64)
    span, ignored = encodings[column, SPAN], encodings[column, IGNORED]
    ignores, drops = encodings[column, SIZE] > span, encodings[column, DROPS_IGNORED] != 0
    omits, earlier = decoders[runs[run, column, DECODER], OMITS] != 0, -1 if radix else 0
    if not (ignores or omits):
        for i in range(n):
            code = uint64(numbers[i]) - base
            states[i] = (states[i] & earlier) | (KEPT if code < uint64(span) else UNSEEN)
            cells[i] = cells[i] * radix + int64(code)
        return
    for i in range(n):
        is_ignored, code = ignores & (keys[i] == ignored), uint64(numbers[i]) - base
        dropped = (is_ignored & drops) | (omits & (keys[i] == MISSING))
        state = DROPPED if dropped else (KEPT if is_ignored | (code < uint64(span)) else UNSEEN)
        states[i] = (states[i] & earlier) | state
        cells[i] = cells[i] * radix + (span if is_ignored else int64(code))


@inlined
def encode_tile(
    runs: np.ndarray, decoders: np.ndarray, encodings: np.ndarray, run: int, row: int, n: int,
    scratch: int,
) -> None:  # fmt: skip
    """Give each row its cell and its state, in the scratch space."""
    for column in range(encodings.shape[0]):
        radix = encodings[column, SIZE] if column else 0
        encode_column(runs, decoders, encodings, run, column, row, n, radix, scratch)
