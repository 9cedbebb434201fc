"""Count one-byte labels of a few values, 64 rows to a machine word.

Each value becomes a bit mask over the rows, and a cell is the number of bits that the masks of its
two values share. Nothing is scattered, so skew costs nothing.
"""

from functools import cache

import numpy as np
from numba import int64, uint8, uint64
from numba.core.registry import cpu_target
from numba.extending import register_jitable

from fastmetrics.backends.cpu.tiles import (
    CELLS,
    DROPPED,
    KEPT,
    SIZE,
    STATES,
    encode_column,
    inlined,
)
from fastmetrics.backends.protocol import ADDRESS, DECODER, Job
from fastmetrics.counts.raw import Layout
from fastmetrics.runtime.intrinsics import array_at, count_bits, equal_bytes, prefetch, read

_WORDS = 64
MASK_ROWS = 64 * _WORDS
_MOST_VALUES = 34
_FEWEST_ROWS = 1 << 10

# The space that `count_masks` works in, by word. Each part is first the truth's, then the model's.
_MASKS = 0  # of each value that was found
_COVERED = _MASKS + 2 * _MOST_VALUES * _WORDS  # the rows that have any of those values
_KEPT = _COVERED + _WORDS  # the rows that are not dropped
_CODES = _KEPT + _WORDS  # of each value that was found
_KNOWN = _CODES + 2 * _MOST_VALUES  # the code of each of the 256 bytes, once it is worked out
_DECODERS = _KNOWN + 2 * 256  # for which those hold
MASK_SPACE_WORDS = _DECODERS + 2
_NOT_KNOWN, _DROPS, _NO_CODE = -1, -2, -3


@cache
def most_values(layout: Layout) -> int:
    """The work grows with the values, or their square; it pays longer if vectors count bits."""
    _, _, features = cpu_target.target_context.codegen().magic_tuple()
    if "+avx512vpopcntdq" in features:
        return _MOST_VALUES if layout == "margins" else 18
    return 18 if layout == "margins" else 7


def suits_masks(job: Job) -> bool:
    all_bytes = all(decoder.dtype.itemsize == 1 for decoder in job.decoders)
    is_pair = len(job.by_column) == 2 and not job.weighted
    return all_bytes and is_pair and job.samples >= _FEWEST_ROWS


@inlined
def clear_space(space_at: int) -> None:
    space = array_at(space_at, MASK_SPACE_WORDS, int64)
    space[_DECODERS] = space[_DECODERS + 1] = -1


@register_jitable
def count_masks(
    runs: np.ndarray, decoders: np.ndarray, encodings: np.ndarray, run: int, row: int, words: int,
    margins: bool, most: int, scratch: int, space_at: int, table: np.ndarray, slots: int,
) -> bool:  # fmt: skip
    """Add ``64 * words`` adjacent rows to the table, unless one has no code or values are many."""
    space = array_at(space_at, MASK_SPACE_WORDS, int64)
    covered, kept = space[_COVERED:], space[_KEPT:]

    def mask_at(column: int, value: int) -> int:
        return _MASKS + (column * _MOST_VALUES + value) * _WORDS

    def code_of(column: int, byte: int, offset: int) -> int:
        known = _KNOWN + 256 * column + byte
        if space[known] == _NOT_KNOWN:
            encode_column(runs, decoders, encodings, run, column, row + offset, 1, 0, scratch)
            state, code = read(scratch, STATES, int64), read(scratch, CELLS, int64)
            space[known] = code if state == KEPT else _DROPS if state == DROPPED else _NO_CODE
        return space[known]

    def find_values(column: int) -> int:
        """Make a mask for each value in the kept rows; return how many, or -1."""
        if space[_DECODERS + column] != runs[run, column, DECODER]:
            space[_DECODERS + column] = runs[run, column, DECODER]
            for byte in range(256):
                space[_KNOWN + 256 * column + byte] = _NOT_KNOWN
        source, found = runs[run, column, ADDRESS] + row, 0
        for word in range(words):
            covered[word] = ~kept[word]
        for open_word in range(words):
            while covered[open_word] != -1:
                first_open = ~covered[open_word] & (covered[open_word] + 1)
                offset = 64 * open_word + count_bits(first_open - 1)
                byte = int64(read(source, offset, uint8))
                code = code_of(column, byte, offset)
                if code == _NO_CODE or found == most:
                    return -1
                mask = space[mask_at(column, found) :]
                for word in range(words):
                    mask[word] = equal_bytes(source + 64 * word, byte)
                    if found == 0:
                        prefetch(source + MASK_ROWS + 64 * word)
                # Each row is in exactly one mask, even if another thread is changing it.
                mask[open_word] |= first_open
                for word in range(words):
                    mask[word] &= ~covered[word]
                    covered[word] |= mask[word]
                if code == _DROPS:
                    for word in range(words):
                        kept[word] &= ~mask[word]
                else:
                    space[_CODES + column * _MOST_VALUES + found] = code
                    found += 1
        return found

    def shared_bits(first: int, second: int) -> int:
        total = 0
        for word in range(words):
            total += count_bits(
                space[uint64(first + word)] & space[uint64(second + word)] & kept[word]
            )
        return total

    for word in range(words):
        kept[word] = -1
    for column in range(2):
        found = find_values(column)
        if found < 0:
            return False
        if column == 0:
            true_values = found
    true_codes, predicted_codes = space[_CODES:], space[_CODES + _MOST_VALUES :]
    for i in range(true_values):
        true = true_codes[i]
        if margins:
            table[(3 * true + 1) * slots] += shared_bits(mask_at(0, i), mask_at(0, i))
        for j in range(found):
            predicted = predicted_codes[j]
            if not margins:
                cell = true * encodings[0, SIZE] + predicted
                table[cell * slots] += shared_bits(mask_at(0, i), mask_at(1, j))
            elif predicted == true:
                hits = shared_bits(mask_at(0, i), mask_at(1, j))
                table[3 * true * slots] += hits
                table[(3 * true + 1) * slots] -= hits
                table[(3 * true + 2) * slots] -= hits
    for j in range(found if margins else 0):
        table[(3 * predicted_codes[j] + 2) * slots] += shared_bits(mask_at(1, j), mask_at(1, j))
    return True
