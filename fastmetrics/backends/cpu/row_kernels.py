"""The CPU's passes that count the rows, or number their cells.

Each takes the rows from one position to another, as `locate` orders them. It stops at the first
tile that it cannot count, and then returns the number of that tile's first row among all runs.
"""

from collections.abc import Callable
from functools import cache

import numba
import numpy as np
from numba import boolean, float64, int64, uint32, uint64

from fastmetrics.backends.cpu.bit_masks import (
    MASK_SPACE_WORDS,
    clear_space,
    count_masks,
)
from fastmetrics.backends.cpu.tiles import (
    CELLS,
    CODES,
    IGNORED,
    JOB_TYPES,
    KEPT,
    KEYS,
    LOW,
    SCRATCH_WORDS,
    SIZE,
    SPAN,
    STATES,
    TILE,
    UNSEEN,
    WEIGHTS,
    encode_column,
    encode_tile,
    inlined,
    is_valid,
    load_keys,
    load_weights,
    locate,
    with_trace,
)
from fastmetrics.backends.protocol import ADDRESS, STRIDE
from fastmetrics.runtime.bitsets import SET_ROWS
from fastmetrics.runtime.intrinsics import array_at, prefetch, stack_words
from fastmetrics.runtime.jit import Kernel, compile_kernel, unchecked, writes

FINISHED = -1
_PAIR = 1 << 31  # packs a true and a predicted code into one number
_TWO_TILES = 2 * TILE


@cache
def counting_kernel(
    is_pair: bool,
    ignores: bool,
    weighted: bool,
    margins: bool,
    most_masks: int,
    byte: np.dtype | None,
) -> Kernel:
    """Compile the kernel that adds rows to ``out``, which is flat (tables, bins, slots).

    Neighbouring rows add to different slots of a bin, so that skewed data does not wait on one
    counter. Under weights, every second slot keeps the rounding error of the one before.
    A pair is one truth and one prediction in a window, with nothing to omit; it may ignore a key.
    If a ``byte`` is given, its keys are such bytes, and adjacent ones are read without widening.
    """
    in_bytes, byte_type = byte is not None, np.dtype(byte or np.uint8).type

    def count(
        runs: np.ndarray, decoders: np.ndarray, encodings: np.ndarray, length: int, band: int,
        position: int, stop: int, out: np.ndarray, bins: int, slots: int,
    ) -> int:  # fmt: skip
        scratch = stack_words(SCRATCH_WORDS)
        # A row is added at one place or, for margins, at two. Its second is a tile further on.
        places = array_at(stack_words(TILE), _TWO_TILES, uint32)
        weights = array_at(stack_words(_TWO_TILES), _TWO_TILES, float64)
        if most_masks:
            mask_space, tries_masks = stack_words(MASK_SPACE_WORDS), True
            clear_space(mask_space)
        runs_per_table = runs.shape[0] * bins * slots // out.size
        while position < stop:
            run, row, last_row, position = locate(position, stop, runs.shape[0], length, band)
            table = out[run // runs_per_table * bins * slots :][: bins * slots]
            if most_masks and runs[run, 0, STRIDE] == runs[run, 1, STRIDE] == 1:
                while tries_masks and last_row - row >= 64:
                    words = min(SET_ROWS, last_row - row) >> 6
                    tries_masks = count_masks(
                        runs, decoders, encodings, run, row, words, margins, most_masks, scratch,
                        mask_space, table, slots,
                    )  # fmt: skip
                    row += 64 * words * tries_masks
            for first in range(row, last_row, TILE):
                n = min(TILE, last_row - first)
                if weighted:
                    weights_at = load_weights(runs, decoders, run, first, n, scratch + WEIGHTS)
                    given = array_at(weights_at, n, float64)
                step, spread = uint32(slots), uint32(slots - (2 if weighted else 1))

                def place(entry: int, i: int, bin_: int, counts: bool) -> int:
                    """To avoid a branch, an entry that does not count adds to the last bin."""
                    bin_ = uint32(bin_) if counts else uint32(bins - 1)
                    places[entry] = uint32(bin_) * step + (uint32(i) & spread)
                    if weighted:
                        weights[entry] = with_trace(given[i]) if counts else 0.0
                    return int64(not counts)

                def place_margins(i: int, true: int, predicted: int, kept: bool) -> int:
                    wrong = true != predicted
                    surplus = place(i, i, 3 * true + wrong, kept)
                    return surplus + place(TILE + i, i, 3 * predicted + 2, kept & wrong)

                failed, surplus = False, 0

                def place_pairs(
                    truth: np.ndarray, guess: np.ndarray, word: Callable[[int], int]
                ) -> tuple[bool, int]:
                    low, span = word(encodings[0, LOW]), word(encodings[0, SPAN])
                    size, ignored = uint32(encodings[0, SIZE]), word(encodings[0, IGNORED])
                    any_fails, unwanted = False, uint32(0)
                    for i in range(n):
                        true_key, predicted_key = word(truth[i]), word(guess[i])
                        true, predicted = word(true_key - low), word(predicted_key - low)
                        kept, has_codes = True, (true < span) & (predicted < span)
                        if ignores:
                            kept = true_key != ignored
                            has_codes |= (true < span) & (predicted_key == ignored)
                            predicted = span if predicted_key == ignored else predicted
                        any_fails |= kept & (not has_codes)
                        if margins:
                            unwanted += place_margins(i, int64(true), int64(predicted), kept)
                        else:
                            unwanted += place(i, i, uint32(true) * size + uint32(predicted), kept)
                        if weighted:
                            any_fails |= kept & (not is_valid(given[i]))
                    return any_fails, int64(unwanted)

                if in_bytes and runs[run, 0, STRIDE] == runs[run, 1, STRIDE] == 1:
                    failed, surplus = place_pairs(
                        array_at(runs[run, 0, ADDRESS] + first, n, byte_type),
                        array_at(runs[run, 1, ADDRESS] + first, n, byte_type),
                        uint32,
                    )
                elif is_pair:
                    truth_at = load_keys(runs, decoders, run, 0, first, n, scratch + KEYS)
                    guess_at = load_keys(runs, decoders, run, 1, first, n, scratch + CODES)
                    keys = array_at(truth_at, n, int64), array_at(guess_at, n, int64)
                    failed, surplus = place_pairs(keys[0], keys[1], uint64)
                else:
                    cells = array_at(scratch + CELLS, n, int64)
                    states = array_at(scratch + STATES, n, int64)
                    for column in range(encodings.shape[0]):
                        radix = (_PAIR if margins else encodings[column, SIZE]) if column else 0
                        encode_column(
                            runs, decoders, encodings, run, column, first, n, radix, scratch
                        )
                    for i in range(n):
                        cell, kept = cells[i], states[i] == KEPT
                        failed |= states[i] == UNSEEN
                        if margins:
                            surplus += place_margins(i, cell // _PAIR, cell & (_PAIR - 1), kept)
                        else:
                            surplus += place(i, i, cell, kept)
                        if weighted:
                            failed |= kept & (not is_valid(given[i]))
                if failed:
                    return run * length + first

                def scatter(entry: int) -> None:
                    slot = uint64(places[uint64(entry)])
                    if weighted:
                        weight = weights[uint64(entry)]
                        total = table[slot] + weight
                        table[slot + uint64(1)] += weight - (total - table[slot])
                        table[slot] = total
                    else:
                        table[slot] += 1

                # The next tile streams in from memory while this one is scattered.
                last_column = runs.shape[1] - 1
                ahead = (
                    _next_tile(runs, run, 0, first),
                    _next_tile(runs, run, 1, first),
                    _next_tile(runs, run, last_column, first),
                    _next_tile(runs, run, min(2, last_column), first),
                )
                for eighth in range(n >> 3):
                    start = 8 * eighth
                    prefetch(ahead[0][0] + start * ahead[0][1])
                    prefetch(ahead[1][0] + start * ahead[1][1])
                    if weighted or not is_pair:
                        prefetch(ahead[2][0] + start * ahead[2][1])
                    if not is_pair:
                        prefetch(ahead[3][0] + start * ahead[3][1])
                    for i in range(8):
                        scatter(start + i)
                        if margins:
                            scatter(TILE + start + i)
                for i in range(n & ~7, n):
                    scatter(i)
                    if margins:
                        scatter(TILE + i)
                if not weighted:
                    table[(bins - 1) * slots] -= surplus
        return FINISHED

    out = writes(float64 if weighted else int64)
    signature = (*JOB_TYPES, int64, int64, int64, int64, out, int64, int64)
    variant = f"{is_pair:d}{ignores:d}{weighted:d}{margins:d}_{most_masks}_{byte}"
    return unchecked(compile_kernel(count, signature, variant))


@inlined
def _next_tile(runs: np.ndarray, run: int, column: int, row: int) -> tuple[int, int]:
    stride = runs[run, column, STRIDE]
    return runs[run, column, ADDRESS] + (row + TILE) * stride, stride


@cache
def folding_kernel(dtype: np.dtype) -> Kernel:
    def fold(counted: np.ndarray, pitch: int, slots: int, out: np.ndarray) -> None:
        """Total the slots of each bin, over copies of the tables that start a pitch apart."""
        for start in range(0, counted.size, pitch):
            own = counted[start:]

            def add_slots(count: int) -> None:
                for bin_ in range(out.size):
                    total = own[uint64(bin_ * count)]
                    for slot in range(1, count):
                        total += own[uint64(bin_ * count + slot)]
                    out[bin_] += total

            # A constant number of slots lets the loop use vectors.
            if slots == 1:
                add_slots(1)
            elif slots == 2:
                add_slots(2)
            elif slots == 4:
                add_slots(4)
            else:
                add_slots(8)

    item = numba.from_dtype(dtype)
    return unchecked(compile_kernel(fold, (writes(item), int64, int64, writes(item)), dtype.name))


@cache
def encoding_kernel() -> Kernel:
    signature = (*JOB_TYPES, int64, int64, int64, int64, boolean, writes(int64), writes(float64))
    return unchecked(compile_kernel(_encode, signature))


def _encode(
    runs: np.ndarray, decoders: np.ndarray, encodings: np.ndarray, length: int, position: int,
    stop: int, tables: int, kept_only: bool, out: np.ndarray, out_weights: np.ndarray,
) -> tuple[int, int]:  # fmt: skip
    """Write each row's cell, or -1 if it is dropped; also return how many were written.

    If ``kept_only``, the cells of all tables are numbered in turn, and weights are written too.
    """
    scratch, written, cells_per_table = stack_words(SCRATCH_WORDS), 0, 1
    for column in range(encodings.shape[0]):
        cells_per_table *= encodings[column, SIZE]
    while position < stop:
        run, first_row, last_row, position = locate(position, stop, runs.shape[0], length, length)
        for row in range(first_row, last_row, TILE):
            n = min(TILE, last_row - row)
            encode_tile(runs, decoders, encodings, run, row, n, scratch)
            cells, states = (
                array_at(scratch + CELLS, n, int64),
                array_at(scratch + STATES, n, int64),
            )
            failed, target = False, out[written:]
            for i in range(n):
                failed |= states[i] == UNSEEN
                target[i] = cells[i] if states[i] == KEPT else -1
            if out_weights.size:
                weights_at = load_weights(runs, decoders, run, row, n, scratch + WEIGHTS)
                weights, filled = array_at(weights_at, n, float64), written
                for i in range(n):
                    failed |= (states[i] == KEPT) & (not is_valid(weights[i]))
                    out_weights[uint64(filled)] = with_trace(weights[i])
                    filled += states[i] == KEPT
            if failed:
                return run * length + row, written
            if kept_only:
                first_cell = run * tables // runs.shape[0] * cells_per_table
                for i in range(n):
                    out[uint64(written)] = first_cell + cells[i]
                    written += states[i] == KEPT
            else:
                written += n
    return FINISHED, written
