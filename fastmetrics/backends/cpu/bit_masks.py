"""Count one-byte labels of a few values, 64 rows to a machine word.

Each value becomes a bit mask over the rows, and a cell is the number of bits that the masks of its
two values share. Nothing is scattered, so skew costs nothing.
"""

from functools import cache

import numpy as np
from numba import int64, uint8
from numba.core.registry import cpu_target
from numba.extending import register_jitable

from fastmetrics.backends.cpu.tiles import (
    CELLS,
    KEPT,
    SIZE,
    STATES,
    UNSEEN,
    encode_column,
    inlined,
)
from fastmetrics.backends.protocol import ADDRESS, DECODER, Decoder, Job
from fastmetrics.counts.margins import FN, FP, TP
from fastmetrics.counts.raw import Layout
from fastmetrics.runtime.bitsets import (
    SET_ROWS,
    SET_WORDS,
    first_row,
    load_set,
    repeated,
    set_size,
    store_set,
)
from fastmetrics.runtime.intrinsics import array_at, gather_bit, prefetch, read

_MOST_CLASSES = 34
_MOST_VALUES = 2 * _MOST_CLASSES  # in one column, with those that drop their rows
_FEWEST_ROWS = 1 << 11
_DROPS = -1  # in place of a value's class

# The space that `count_masks` works in, by word. Parts of two are the truth's and the model's.
_PLANES = 0  # for each bit that differs among the bytes, the rows that have it
_KEPT = _PLANES + 8 * SET_WORDS  # the rows that are not dropped
_MASKS = _KEPT + SET_WORDS  # the rows of each class
_PLANE_BITS = _MASKS + 2 * _MOST_CLASSES * SET_WORDS
# The rest is what earlier rows have taught, and holds as long as the decoders stay the same.
_DECODERS = _PLANE_BITS + 8
_CLASS_COUNT = _DECODERS + 2
_CODES = _CLASS_COUNT + 1  # of each class
_VALUE_COUNTS = _CODES + _MOST_CLASSES
_BYTES = _VALUE_COUNTS + 2  # of each value
_CLASSES = _BYTES + 2 * _MOST_VALUES  # of each value
MASK_SPACE_WORDS = _CLASSES + 2 * _MOST_VALUES


@cache
def most_classes(layout: Layout) -> int:
    """The work grows with the classes, or their square; it pays longer if vectors count bits."""
    _, _, features = cpu_target.target_context.codegen().magic_tuple()
    if "+avx512vpopcntdq" in features:
        return _MOST_CLASSES if layout == "margins" else 18
    return 18 if layout == "margins" else 7


def are_bytes(decoders: tuple[Decoder, ...]) -> bool:
    return all(decoder.dtype.itemsize == 1 and not decoder.decision for decoder in decoders)


def suits_masks(job: Job) -> bool:
    is_pair = len(job.by_column) == 2 and not job.weighted
    return are_bytes(job.decoders) and is_pair and job.samples >= _FEWEST_ROWS


@inlined
def clear_space(space_at: int) -> None:
    space = array_at(space_at, MASK_SPACE_WORDS, int64)
    space[_DECODERS] = space[_DECODERS + 1] = -1


@inlined
def _mask_at(space_at: int, column: int, number: int) -> int:
    return space_at + 8 * (_MASKS + (2 * number + column) * SET_WORDS)


@register_jitable
def count_masks(
    runs: np.ndarray, decoders: np.ndarray, encodings: np.ndarray, run: int, row: int, words: int,
    margins: bool, most: int, scratch: int, space_at: int, table: np.ndarray, slots: int,
) -> bool:  # fmt: skip
    """Add ``64 * words`` adjacent rows to the table, unless one has no code or classes are many."""
    space = array_at(space_at, MASK_SPACE_WORDS, int64)
    true_decoder, predicted_decoder = runs[run, 0, DECODER], runs[run, 1, DECODER]
    if space[_DECODERS] != true_decoder or space[_DECODERS + 1] != predicted_decoder:
        space[_DECODERS], space[_DECODERS + 1] = true_decoder, predicted_decoder
        space[_CLASS_COUNT] = space[_VALUE_COUNTS] = space[_VALUE_COUNTS + 1] = 0
    for word in range(SET_WORDS):
        space[_KEPT + word] = -1 if word < words else 0
    for column in range(2):
        if not _make_masks(
            runs, decoders, encodings, run, column, row, words, most, scratch, space_at
        ):
            return False

    for number in range(space[_CLASS_COUNT]):
        code = space[_CODES + number]
        true = load_set(_mask_at(space_at, 0, number)) & load_set(space_at + 8 * _KEPT)
        support = set_size(true)
        if margins:
            predicted = load_set(_mask_at(space_at, 1, number))
            hits = set_size(true & predicted)
            table[(3 * code + TP) * slots] += hits
            table[(3 * code + FN) * slots] += support - hits
            table[(3 * code + FP) * slots] += set_size(predicted) - hits
        elif support:
            for other in range(space[_CLASS_COUNT]):
                cell = code * encodings[0, SIZE] + space[_CODES + other]
                table[cell * slots] += set_size(true & load_set(_mask_at(space_at, 1, other)))
    return True


@inlined
def _make_masks(
    runs: np.ndarray, decoders: np.ndarray, encodings: np.ndarray, run: int, column: int, row: int,
    words: int, most: int, scratch: int, space_at: int,
) -> bool:  # fmt: skip
    """Sort a column's kept rows into the masks of their classes, if that can be done."""
    space = array_at(space_at, MASK_SPACE_WORDS, int64)
    source = runs[run, column, ADDRESS] + row
    labels = array_at(source, 64 * words, uint8)
    first_label, varying, planes = labels[0], uint8(0), 0
    for i in range(labels.size):
        varying = uint8(varying | labels[i] ^ first_label)
    for bit in range(8):
        if varying >> bit & 1:
            plane = space[_PLANES + planes * SET_WORDS :]
            for word in range(words):
                plane[word] = gather_bit(source + 64 * word, 1 << bit)
                prefetch(source + SET_ROWS + 64 * word)
            space[_PLANE_BITS + planes], planes = bit, planes + 1

    left, values = load_set(space_at + 8 * _KEPT), column * _MOST_VALUES
    for value in range(_MOST_VALUES):
        if value == space[_VALUE_COUNTS + column]:
            offset = first_row(left)
            if offset >= SET_ROWS:
                return True
            encode_column(runs, decoders, encodings, run, column, row + offset, 1, 0, scratch)
            state, code = read(scratch, STATES, int64), read(scratch, CELLS, int64)
            if state == UNSEEN or not _learn(space_at, column, labels[offset], state, code, most):
                return False
        byte, number = space[_BYTES + values + value], space[_CLASSES + values + value]
        may_occur = not (byte ^ first_label) & ~int64(varying)
        mask = left if may_occur else repeated(0)
        for plane_number in range(planes):
            lacks_bit = (byte >> space[_PLANE_BITS + plane_number] & 1) - 1
            plane_at = space_at + 8 * (_PLANES + plane_number * SET_WORDS)
            mask = mask & (load_set(plane_at) ^ repeated(lacks_bit))
        left = left ^ mask
        if number == _DROPS:
            store_set(space_at + 8 * _KEPT, load_set(space_at + 8 * _KEPT) ^ mask)
        else:
            store_set(_mask_at(space_at, column, number), mask)
    return False


@register_jitable
def _learn(space_at: int, column: int, byte: int, state: int, code: int, most: int) -> bool:
    """Note a new value of a column. A class can have only one value in each column."""
    space = array_at(space_at, MASK_SPACE_WORDS, int64)
    values, count, number = column * _MOST_VALUES, space[_VALUE_COUNTS + column], _DROPS
    if state == KEPT:
        number = 0
        while number < space[_CLASS_COUNT] and space[_CODES + number] != code:
            number += 1
        if number == most:
            return False
        if number == space[_CLASS_COUNT]:
            space[_CODES + number], space[_CLASS_COUNT] = code, number + 1
            for side in range(2):
                store_set(_mask_at(space_at, side, number), repeated(0))
        for value in range(count):
            if space[_CLASSES + values + value] == number:
                return False
    space[_BYTES + values + count], space[_CLASSES + values + count] = byte, number
    space[_VALUE_COUNTS + column] = count + 1
    return True
