"""Add a batch to running totals: all of it or, if a row cannot be counted, none of it."""

from functools import cache

import numpy as np
from numba import float64, int64

from fastmetrics.backends.cpu.row_kernels import FINISHED, encoding_kernel
from fastmetrics.backends.cpu.tiles import job_tables
from fastmetrics.backends.protocol import Counter, Totals
from fastmetrics.counts.raw import RawCounts
from fastmetrics.runtime.jit import Kernel, compile_kernel, reads, unchecked, writes

_FEW_ROWS = 1 << 12  # so few are added one by one, and more are first counted apart
_FEW_SCORES = 1 << 20


class CpuAdder:
    """It keeps buffers between batches, so only one thread at a time may use it."""

    def __init__(self, counter: Counter) -> None:
        self._counter, job = counter, counter.job
        self._decoders, self._encodings, self._pointed_into = job_tables(job)
        self._encode, self._scatter = encoding_kernel(), _scattering_kernel(job.weighted)
        room = min(2 * job.tables * job.samples, _FEW_ROWS, _FEW_SCORES // job.scores_per_row)
        self._cells, self._weights = np.empty(room, np.int64), np.empty(room * job.weighted)
        self._amounts: np.ndarray = self._weights if job.weighted else np.ones(room, np.int64)

    def add(self, runs: np.ndarray, length: int, totals: Totals) -> bool:
        rows, cells, amounts = len(runs) * length, self._cells, self._amounts
        if rows <= cells.size:
            failed_at, count = self._encode(
                runs, self._decoders, self._encodings, length, 0, rows, self._counter.job.tables,
                True, cells, self._weights,
            )  # fmt: skip
            if failed_at != FINISHED:
                return False
        else:
            raw = self._counter.count(runs, length, False)
            if not isinstance(raw, RawCounts):
                return False
            cells = np.flatnonzero(raw.values != 0) if raw.index is None else raw.index
            amounts, count = raw.values[cells] if raw.index is None else raw.values, cells.size
        if totals.bins.size:
            self._scatter(cells, amounts, count, totals.bins)
        else:
            totals.piles.append((cells[:count].copy(), amounts[:count].copy()))
        return True


@cache
def _scattering_kernel(weighted: bool) -> Kernel:
    def scatter(cells: np.ndarray, amounts: np.ndarray, count: int, bins: np.ndarray) -> None:
        for entry in range(count):
            cell, amount = cells[entry], amounts[entry]
            if weighted:
                total = bins[2 * cell] + amount
                bins[2 * cell + 1] += amount - (total - bins[2 * cell])
                bins[2 * cell] = total
            else:
                bins[cell] += amount

    item = float64 if weighted else int64
    signature = reads(int64), reads(item), int64, writes(item)
    return unchecked(compile_kernel(scatter, signature, item.name))
