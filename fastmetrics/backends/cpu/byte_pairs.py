"""Count long runs of one-byte labels of many classes by their raw bytes.

Only the pairs of bytes that occur are then checked and given their codes.
"""

from collections.abc import Iterator
from ctypes import string_at

import numpy as np
from numba import int64, uint8, uint16, uint32, uint64

from fastmetrics.backends.cpu.bit_masks import most_classes, suits_masks
from fastmetrics.backends.cpu.survey import ROWS_PER_STEP
from fastmetrics.backends.protocol import ADDRESS, STRIDE, Job
from fastmetrics.counts.raw import Layout
from fastmetrics.runtime.intrinsics import array_at, stack_words
from fastmetrics.runtime.jit import kernel, writes
from fastmetrics.runtime.threads import run_tasks

_PAIRS = 1 << 16
_GAP = 16  # between two copies of the counts, so that they fall in different cache sets
_FEWEST_ROWS = 1 << 19  # repay clearing and searching the counts
_TILE = 512
_SAMPLED_ROWS = 1 << 11


def suits_byte_pairs(job: Job) -> bool:
    is_one_run = job.tables == 1 and _FEWEST_ROWS <= job.samples < 2**31
    return suits_masks(job) and is_one_run and job.encodings[-1].span > most_classes(job.layout)


def count_pairs(
    runs: np.ndarray, length: int, layout: Layout, threads: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the two bytes of each pair that occurs, as (2, pairs), and its count.

    Give None unless the rows are one run of adjacent bytes, of too many classes for bit masks.
    """
    if len(runs) > 1 or (runs[0, :, STRIDE] != 1).any():
        return None
    truth_at, guess_at = runs[0, :, ADDRESS].tolist()
    if len(set(string_at(guess_at, min(length, _SAMPLED_ROWS)))) <= most_classes(layout):
        return None
    counts = np.zeros((threads, 2, _PAIRS + _GAP), np.uint32)
    step = min(-(-length // (4 * threads)), ROWS_PER_STEP)

    def work(start: int, worker: int) -> Iterator[None]:
        _add_pairs(truth_at + start, guess_at + start, min(step, length - start), counts[worker])
        yield

    run_tasks(work, range(0, length, step), threads)
    totals = counts.sum((0, 1), dtype=np.uint32)
    pairs = np.flatnonzero(totals > 0)
    return np.array([pairs >> 8, pairs & 0xFF], np.uint8), totals[pairs].astype(np.int64)


@kernel(int64, int64, int64, writes(uint32, 2))
def _add_pairs(truth_at: int, guess_at: int, rows: int, counts: np.ndarray) -> None:
    """Neighbouring rows add to different copies, so that skewed data does not wait on one count."""
    pairs, even, odd = array_at(stack_words(_TILE), _TILE, uint16), counts[0], counts[1]
    for first in range(0, rows, _TILE):
        n = min(_TILE, rows - first)
        truth, guess = array_at(truth_at + first, n, uint8), array_at(guess_at + first, n, uint8)
        for i in range(n):
            pairs[i] = uint16(truth[i]) << 8 | guess[i]
        for eighth in range(n >> 3):
            for i in range(0, 8, 2):
                even[pairs[uint64(8 * eighth + i)]] += uint32(1)
                odd[pairs[uint64(8 * eighth + i + 1)]] += uint32(1)
        for i in range(n & ~7, n):
            even[pairs[i]] += uint32(1)
