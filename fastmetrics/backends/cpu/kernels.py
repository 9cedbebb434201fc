"""The CPU's passes over the rows: count them, number their cells, or find what is amiss.

Each works on a span: runs ``first_run`` to ``last_run``, rows ``first_row`` to ``last_row``.
"""

from functools import cache
from typing import Any

import numpy as np
from numba import float64, int64, uint32, uint64

from fastmetrics.backends.cpu.hashing import find_slot
from fastmetrics.backends.cpu.tiles import (
    DROPPED,
    IGNORED,
    JOB_TYPES,
    KEPT,
    LOW,
    SIZE,
    SPAN,
    TILE,
    UNKNOWN,
    encode_tile,
    load_keys,
    load_weights,
    look_up,
)
from fastmetrics.backends.protocol import ADDRESS, IRREGULAR, MISSING, STRIDE
from fastmetrics.runtime.intrinsics import array_at, prefetch, stack_words
from fastmetrics.runtime.jit import Kernel, compile_kernel, kernel, writes

SPAN_TYPES = (int64,) * 4
_SCRATCH_WORDS = 6 * TILE
_PAIR = 1 << 31  # packs a true and a predicted code into one number


@cache
def counter(plain: bool, weighted: bool, margins: bool) -> Kernel:
    """Compile the counting kernel, which returns False at the first row it cannot count.

    ``out`` is (tables, bins x slots), and the last bin takes what is not to be counted.
    Neighbouring rows add to different slots of a bin, so that skewed data does not wait on one
    counter. Under weights, every second slot keeps the rounding error of the one before.
    """

    def count(
        plan: Any, addresses: Any, books: Any, first_run: int, last_run: int, first_row: int,
        last_row: int, out: Any, slots: int,
    ) -> bool:  # fmt: skip
        scratch = stack_words(_SCRATCH_WORDS)
        places = array_at(scratch + 40 * TILE, 2 * TILE, uint32)
        weights = array_at(scratch + 32 * TILE, TILE, float64)
        low, size = uint64(books[0, LOW]), uint64(books[0, SIZE])
        step, spread = uint32(slots), uint32(slots - (2 if weighted else 1))
        nowhere = uint32(out.shape[1] // slots - 1)
        for run in range(first_run, last_run):
            table = out[run // (plan.shape[0] // out.shape[0])]
            for row in range(first_row, last_row, TILE):
                n = min(TILE, last_row - row)

                def place(i: int, position: int, bin_: Any) -> None:
                    places[position] = uint32(bin_) * step + (uint32(i) & spread)

                def place_pair(i: int, true: Any, predicted: Any, kept: bool) -> None:
                    if margins:
                        wrong = true != predicted
                        place(i, i, uint32(3 * true + wrong) if kept else nowhere)
                        place(i, TILE + i, uint32(3 * predicted + 2) if kept & wrong else nowhere)
                    else:
                        place(i, i, uint32(true) * uint32(size) + uint32(predicted))

                def scatter(position: int, i: int) -> None:
                    slot = uint64(places[uint64(position)])
                    if weighted:
                        weight = weights[uint64(i)]
                        total = table[slot] + weight
                        table[slot + uint64(1)] += weight - (total - table[slot])
                        table[slot] = total
                    else:
                        table[slot] += 1

                failed = False
                if weighted:
                    load_weights(plan, addresses, run, row, n, scratch + 32 * TILE)
                if plain:
                    truth = load_keys(plan, addresses, run, 0, row, n, scratch)
                    guess = load_keys(plan, addresses, run, 1, row, n, scratch + 8 * TILE)
                    for i in range(n):
                        true, predicted = uint64(truth[i]) - low, uint64(guess[i]) - low
                        failed |= (true >= size) | (predicted >= size)
                        place_pair(i, int64(true), int64(predicted), True)
                        if weighted:
                            failed |= weights[i] < 0.0
                else:
                    cells = array_at(scratch + 16 * TILE, n, int64)
                    states = array_at(scratch + 24 * TILE, n, int64)
                    radix = _PAIR if margins else 0
                    encode_tile(plan, addresses, books, run, row, radix, scratch, cells, states)
                    for i in range(n):
                        kept = states[i] == KEPT
                        failed |= states[i] == UNKNOWN
                        if margins:
                            place_pair(i, cells[i] // _PAIR, cells[i] & (_PAIR - 1), kept)
                        else:
                            place(i, i, uint32(cells[i]) if kept else nowhere)
                        if weighted:
                            failed |= kept & (weights[i] < 0.0)
                if failed:
                    return False

                # The next tile streams in from memory while this one is scattered.
                def ahead(column: int) -> tuple[int, int]:
                    stride = plan[run, column, STRIDE]
                    return plan[run, column, ADDRESS] + (row + TILE) * stride, stride

                first, second, last = ahead(0), ahead(1), ahead(plan.shape[1] - 1)
                third = ahead(min(2, plan.shape[1] - 1))
                for eighth in range(n >> 3):
                    start = 8 * eighth
                    prefetch(first[0] + start * first[1])
                    prefetch(second[0] + start * second[1])
                    if weighted or not plain:
                        prefetch(last[0] + start * last[1])
                    if not plain:
                        prefetch(third[0] + start * third[1])
                    for i in range(8):
                        scatter(start + i, start + i)
                        if margins:
                            scatter(TILE + start + i, start + i)
                for i in range(n & ~7, n):
                    scatter(i, i)
                    if margins:
                        scatter(TILE + i, i)
        return True

    signature = (*JOB_TYPES, *SPAN_TYPES, writes(float64 if weighted else int64, 2), int64)
    return compile_kernel(count, signature, f"{plain:d}{weighted:d}{margins:d}", allocates=True)


@kernel(*JOB_TYPES, *SPAN_TYPES, writes(int64, 2), writes(float64, 2), allocates=True)
def encode(
    plan: Any, addresses: Any, books: Any, first_run: int, last_run: int, first_row: int,
    last_row: int, out: Any, out_weights: Any,
) -> bool:  # fmt: skip
    """Write each row's cell (-1 if dropped), and its weight if there is room for one."""
    scratch = stack_words(_SCRATCH_WORDS)
    for run in range(first_run, last_run):
        for row in range(first_row, last_row, TILE):
            n = min(TILE, last_row - row)
            cells = array_at(scratch + 16 * TILE, n, int64)
            states = array_at(scratch + 24 * TILE, n, int64)
            encode_tile(plan, addresses, books, run, row, 0, scratch, cells, states)
            failed = 0
            target = out[run - first_run, row - first_row :]
            for i in range(n):
                failed |= int64(states[i] == UNKNOWN)
                target[i] = cells[i] if states[i] == KEPT else -1
            if out_weights.size:
                weights = load_weights(plan, addresses, run, row, n, scratch + 32 * TILE)
                weight_target = out_weights[run - first_run, row - first_row :]
                for i in range(n):
                    failed |= int64((states[i] == KEPT) & (weights[i] < 0.0))
                    weight_target[i] = weights[i]
            if failed:
                return False
    return True


SURVEYED, FULL, FAULT = range(3)


@kernel(*JOB_TYPES, *SPAN_TYPES, writes(int64), writes(int64), allocates=True)
def survey(
    plan: Any, addresses: Any, books: Any, first_run: int, last_run: int, first_row: int,
    last_row: int, found: np.ndarray, report: np.ndarray,
) -> int:  # fmt: skip
    """Gather the keys of kept rows that have no code, each with a bit for every column.

    ``report`` holds the room left in ``found``, then the run, row and column of a fault.
    """
    scratch = stack_words(_SCRATCH_WORDS)
    for run in range(first_run, last_run):
        report[1] = run
        for row in range(first_row, last_row, TILE):
            n = min(TILE, last_row - row)
            codes = array_at(scratch + 16 * TILE, n, int64)
            states = array_at(scratch + 24 * TILE, n, int64)
            encode_tile(plan, addresses, books, run, row, 0, scratch, codes, states)
            if plan.shape[1] > books.shape[0]:
                weights = load_weights(plan, addresses, run, row, n, scratch + 32 * TILE)
                for i in range(n):
                    if weights[i] < 0.0 and not states[i] & DROPPED:
                        report[2], report[3] = row + i, books.shape[0]
                        return FAULT
            unknown = 0
            for i in range(n):
                unknown |= int64(states[i] == UNKNOWN)
            for column in range(books.shape[0] if unknown else 0):
                keys = load_keys(plan, addresses, run, column, row, n, scratch)
                offsets, low = look_up(keys, books, column, codes)
                span, ignores = (
                    uint64(books[column, SPAN]),
                    books[column, SIZE] > books[column, SPAN],
                )
                for i in range(n):
                    key = keys[i]
                    if states[i] != UNKNOWN or uint64(offsets[i]) - low < span:
                        continue
                    if ignores and key == books[column, IGNORED]:
                        continue
                    if key <= IRREGULAR:
                        report[2], report[3] = row + i, column
                        return FAULT
                    slot = find_slot(found, key)
                    if found[slot] == 0:
                        if report[0] == 0:
                            return FULL
                        report[0] -= 1
                        found[slot] = key ^ MISSING
                    found[slot + 1] |= 1 << min(column, 62)
    return SURVEYED
