"""After a count has failed, find out which keys the rows hold, or which value is at fault."""

from collections.abc import Iterator

import numpy as np
from numba import float64, int64, uint8, uint64

from fastmetrics.backends.cpu.hashing import empty_table, find_slot, keys_in
from fastmetrics.backends.cpu.tiles import (
    CLOSED,
    CODES,
    DROPPED,
    IGNORED,
    JOB_TYPES,
    KEYS,
    SCRATCH_WORDS,
    SIZE,
    SPAN,
    STATES,
    TILE,
    UNSEEN,
    WEIGHTS,
    encode_tile,
    is_valid,
    load_keys,
    load_weights,
    locate,
    look_up,
)
from fastmetrics.backends.protocol import IRREGULAR, MISSING, Fault, Job
from fastmetrics.runtime.intrinsics import array_at, stack_words
from fastmetrics.runtime.jit import kernel, writes

ROWS_PER_STEP = 1 << 23  # between steps, Python can take a Ctrl-C
_SAMPLED_TILES = 8
_HIGHEST = 2**63 - 1
_NO_FAULT = -1


class CpuMiss:
    """Looks at the tile that failed and a few others, or at every row if that is asked or cheap."""

    def __init__(
        self, job: Job, arguments: tuple[np.ndarray, np.ndarray, np.ndarray, int], failed_at: int,
        thorough: bool,
    ) -> None:  # fmt: skip
        self._job, self._arguments, self._failed_at = job, arguments, failed_at
        runs, *_, length = arguments
        self._rows = len(runs) * length
        self.fault: Fault | None = None
        found = np.array([_HIGHEST, MISSING] * len(job.encodings))
        fault = self._scan(found, thorough)
        if fault != _NO_FAULT and not thorough:  # an earlier row may have been skipped
            fault = self._scan(found, thorough=True)
        if fault != _NO_FAULT:
            row, column = divmod(fault, runs.shape[1])
            self.fault = Fault(row // length, row % length, column)
        self.extremes: list[list[int]] = found.reshape(-1, 2).tolist()

    def _scan(self, extremes: np.ndarray, thorough: bool) -> int:
        for span in self._spans(thorough):
            if (fault := _find_extremes(*self._arguments, *span, extremes)) != _NO_FAULT:
                return fault
        return _NO_FAULT

    def _spans(self, thorough: bool) -> Iterator[tuple[int, int, int]]:
        """Yield a first row, an end, and how many rows to skip after each tile."""
        skip = (self._rows - TILE) // _SAMPLED_TILES - TILE
        if thorough or skip <= 0:
            for start in range(0, self._rows, ROWS_PER_STEP):
                yield start, min(start + ROWS_PER_STEP, self._rows), 0
        else:
            yield self._failed_at, min(self._failed_at + TILE, self._rows), 0
            # Sorted keys have their extremes at the two ends.
            yield 0, self._rows, skip

    def keys(self, number: int, most: int, thorough: bool) -> np.ndarray | None:
        encoding = self._job.encodings[number]
        last_column = len(self._job.by_column) if number == self._job.truth else number + 1
        for room in sorted({min(most, size) for size in (1 << 10, 1 << 16, most)}):
            unseen, seen = empty_table(room), np.zeros(encoding.span, np.uint8)
            for span in self._spans(thorough):
                room = _find_keys(*self._arguments, *span, number, last_column, seen, unseen, room)
                if room < 0:
                    break
            else:
                keys = np.concatenate([encoding.keys_of(np.flatnonzero(seen)), keys_in(unseen)])
                return np.sort(keys) if keys.size <= most else None
        return None


@kernel(*JOB_TYPES, int64, int64, int64, int64, writes(int64))
def _find_extremes(
    runs: np.ndarray, decoders: np.ndarray, encodings: np.ndarray, length: int, position: int,
    stop: int, skip: int, extremes: np.ndarray,
) -> int:  # fmt: skip
    """Widen each encoding's pair of extremes. Return ``row * columns + column`` of any fault."""
    scratch, columns = stack_words(SCRATCH_WORDS), runs.shape[1]
    while position < stop:
        end = min(position + TILE, stop)
        run, row, last_row, position = locate(position, end, runs.shape[0], length, length)
        position, n = position + skip, last_row - row
        encode_tile(runs, decoders, encodings, run, row, n, scratch)
        states, fault = array_at(scratch + STATES, n, int64), n * columns
        for column in range(encodings.shape[0]):
            keys_at = load_keys(runs, decoders, run, column, row, n, scratch + KEYS)
            keys, pair = array_at(keys_at, n, int64), min(2 * column, extremes.size - 2)
            span, ignored = uint64(encodings[column, SPAN]), encodings[column, IGNORED]
            ignores = encodings[column, SIZE] > encodings[column, SPAN]
            low, high = extremes[pair], extremes[pair + 1]
            for i in range(n):
                counts = (states[i] & DROPPED == 0) & ~(ignores & (keys[i] == ignored))
                low = min(low, keys[i] if counts else _HIGHEST)
                high = max(high, keys[i] if counts else MISSING)
            extremes[pair], extremes[pair + 1] = low, high
            if low <= IRREGULAR or encodings[column, CLOSED]:
                numbers_at, base = look_up(keys_at, n, encodings, column, scratch + CODES)
                numbers = array_at(numbers_at, n, int64)
                for i in range(n):
                    has_code = uint64(numbers[i]) - base < span or (ignores and keys[i] == ignored)
                    hopeless = keys[i] <= IRREGULAR or encodings[column, CLOSED]
                    if states[i] == UNSEEN and hopeless and not has_code:
                        fault = min(fault, i * columns + column)
        if columns > encodings.shape[0]:
            weights_at = load_weights(runs, decoders, run, row, n, scratch + WEIGHTS)
            weights = array_at(weights_at, n, float64)
            for i in range(n):
                if not (is_valid(weights[i]) or states[i] & DROPPED):
                    fault = min(fault, i * columns + columns - 1)
        if fault < n * columns:
            return (run * length + row) * columns + fault
    return _NO_FAULT


@kernel(*JOB_TYPES, *[int64] * 6, writes(uint8), writes(int64), int64)
def _find_keys(
    runs: np.ndarray, decoders: np.ndarray, encodings: np.ndarray, length: int, position: int,
    stop: int, skip: int, first_column: int, last_column: int, seen: np.ndarray,
    unseen: np.ndarray, room: int,
) -> int:  # fmt: skip
    """Flag the codes that some columns hold, and gather their other keys. Return the room left."""
    scratch = stack_words(SCRATCH_WORDS)
    ignores = encodings[first_column, SIZE] > encodings[first_column, SPAN]
    while position < stop:
        end = min(position + TILE, stop)
        run, row, last_row, position = locate(position, end, runs.shape[0], length, length)
        position, n = position + skip, last_row - row
        encode_tile(runs, decoders, encodings, run, row, n, scratch)
        states = array_at(scratch + STATES, n, int64)
        for column in range(first_column, last_column):
            keys_at = load_keys(runs, decoders, run, column, row, n, scratch + KEYS)
            numbers_at, base = look_up(keys_at, n, encodings, column, scratch + CODES)
            keys, numbers = array_at(keys_at, n, int64), array_at(numbers_at, n, int64)
            for i in range(n):
                key, code = keys[i], uint64(numbers[i]) - base
                if states[i] & DROPPED or (ignores and key == encodings[column, IGNORED]):
                    continue
                if code < uint64(seen.size):
                    seen[code] = 1
                elif key > IRREGULAR:  # any other is a fault, which the next count will meet
                    slot = find_slot(unseen, key)
                    if unseen[slot] == 0:
                        if room == 0:
                            return -1
                        unseen[slot], room = key ^ MISSING, room - 1
    return room
