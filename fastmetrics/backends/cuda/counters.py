"""Count rows on a GPU. A small result is on the host after one launch and one wait."""

from math import isqrt

import numpy as np

from fastmetrics.backends.cuda.jobs import DTYPES, DeviceJob
from fastmetrics.backends.cuda.launch import TUNING, card, compiled, struct
from fastmetrics.backends.cuda.survey import (
    EXTENT,
    REPORT_WORDS,
    CudaMiss,
    has_missed,
    new_outbox,
)
from fastmetrics.backends.protocol import ADDRESS, STRIDE, Job, Miss, Totals
from fastmetrics.counts.layouts import HOST_WORDS
from fastmetrics.counts.raw import RawCounts
from fastmetrics.counts.sums import merge_equal, without_dropped
from fastmetrics.runtime.arrays import Array, address, cupy, is_capturing, wait_for_gpu

_ROWS_SORTED_ON_HOST = 1 << 12
_ROWS_PER_SORT = 1 << 26
_ROWS_PER_SHARED_BIN = 4  # fewer do not repay clearing it and adding it up
_FEWEST_SHARED_BINS = 64
_CELL_DTYPES = tuple(map(np.dtype, ("i1", "i2", "i4", "i8")))


class _Counter:
    def __init__(self, job: Job, device: int) -> None:
        self.job, self._on_device = job, DeviceJob(job, device)
        self._codes = np.array([encoding.size for encoding in job.encodings])
        self._dtype = np.dtype(np.float64 if job.weighted else np.int64)

    def _launch(
        self, name: str, runs: np.ndarray, length: int, tables: int, shared_bytes: int,
        *arguments: object,
    ) -> None:  # fmt: skip
        on_device = self._on_device
        columns, lanes = on_device.reading(runs)
        kernel = compiled(name.format(columns), on_device.device)
        # CuPy reuses freed memory only for later work on the same stream.
        rows, _uploaded = on_device.pack_rows(runs, length, tables, lanes)
        arguments = on_device.struct, rows, *arguments
        kernel(on_device.grid, (on_device.threads,), arguments, shared_mem=shared_bytes)

    def _encode(
        self, runs: np.ndarray, length: int, table_step: int, dtype: np.dtype, cells_at: int,
        weights_at: int,
    ) -> list[int]:  # fmt: skip
        """Write the cells to an address, and return the report."""
        report, (outbox, outbox_at) = cupy().zeros(REPORT_WORDS, np.int64), new_outbox(REPORT_WORDS)
        try:  # it writes to the host's memory, so wait for it even on Ctrl-C
            self._launch(
                f"encode_rows<{{}}, {DTYPES[dtype]}>", runs, length,
                self.job.tables if table_step else len(runs), 8 * REPORT_WORDS,
                table_step, cells_at, weights_at, address(report), outbox_at,
            )  # fmt: skip
        finally:
            wait_for_gpu()
        return outbox.tolist()

    def encode(self, runs: np.ndarray, length: int) -> Array:
        dtype = next(own for own in _CELL_DTYPES if self.job.cells <= np.iinfo(own).max)
        cells = cupy().empty((len(runs), length), dtype)
        if has_missed(self._encode(runs, length, 0, dtype, address(cells), 0)):
            raise RuntimeError("The input changed while it was being read.")
        return cells


class BinCounter(_Counter):
    """Adds each row to its bin of a dense table, or of the margins."""

    def __init__(self, job: Job, device: int) -> None:
        super().__init__(job, device)
        self._name = f"count_rows<{{}}, {job.layout.upper()}>"
        self._squares = job.tables * self._on_device.groups
        self._words = REPORT_WORDS + job.tables * job.bins * (2 if job.weighted else 1)
        self._room = min(job.tables * job.bins, HOST_WORDS)
        self._caching, self._shared_bytes = _share_out_memory(self._on_device)

    def count(self, runs: np.ndarray, length: int, thorough: bool) -> RawCounts | Miss:
        job, counted = self.job, cupy().zeros(self._words, np.int64)
        outbox, outbox_at = new_outbox(REPORT_WORDS + self._room)
        try:  # it writes to the host's memory, so wait for it even on Ctrl-C
            self._launch(
                self._name, runs, length, job.tables, self._shared_bytes, self._caching,
                counted.data.ptr, counted.data.ptr + 8 * REPORT_WORDS, outbox_at, self._room,
            )  # fmt: skip
        finally:
            wait_for_gpu()
        report = outbox[:REPORT_WORDS].tolist()
        if has_missed(report):
            return CudaMiss(self._on_device, runs, length, [(0, length, report)])
        codes, extent = self._codes.copy(), report[EXTENT] or 1
        codes[-1], width = extent, 3 if job.layout == "margins" else extent
        words = self._squares * extent * width
        if words <= self._room:
            values = outbox[REPORT_WORDS : REPORT_WORDS + words].view(self._dtype)
            return RawCounts(job.layout, codes, values)
        shape = self._squares, job.encodings[-1].size, -1, 2 if job.weighted else 1
        bins = counted[REPORT_WORDS:].view(self._dtype).reshape(shape)[:, :extent, :width]
        values = bins[..., 0] + bins[..., 1] if job.weighted else bins
        return RawCounts(job.layout, codes, values.ravel())

    def add(self, runs: np.ndarray, length: int, totals: Totals) -> bool:
        self._launch(
            self._name, runs, length, self.job.tables, self._shared_bytes, self._caching,
            address(totals.report), address(totals.bins), 0, 0,
        )  # fmt: skip
        return True


def _share_out_memory(on_device: DeviceJob) -> tuple[np.ndarray, int]:
    """Return the Caching struct of bins.cu, and the shared bytes that it takes."""
    job, groups = on_device.job, on_device.groups
    span, bin_bytes = job.encodings[-1].span, 16 if job.weighted else 4
    most_bytes = min(TUNING.shared_bytes, card(on_device.device).shared_bytes) - 8 * REPORT_WORDS
    room = most_bytes // 8 * 8 // bin_bytes
    worthwhile = max(job.samples // on_device.grid[0] // _ROWS_PER_SHARED_BIN, _FEWEST_SHARED_BINS)
    per_class = 3 if job.layout == "margins" else 1
    border = min(span, worthwhile * _ROWS_PER_SHARED_BIN, room // 2 // per_class) * (groups == 1)
    cells = min(room - border * per_class, worthwhile) // groups
    copies = TUNING.copies if job.weighted else 1
    while copies > 1 and cells // copies < min(span * span, _FEWEST_SHARED_BINS):
        copies //= 2
    # With an even corner, the hits of neighbouring classes lie in different banks.
    corner = min(span, isqrt(cells // copies) // 2 * 2)
    bins = groups * corner * corner * copies + border * per_class
    return struct(corner, copies, border), 8 * REPORT_WORDS + -(-bins * bin_bytes // 8) * 8


class SortCounter(_Counter):
    """Sorts the rows' cells, for tables that would be mostly empty."""

    def count(self, runs: np.ndarray, length: int, thorough: bool) -> RawCounts | Miss:
        step = max(_ROWS_PER_SORT // max(len(runs), 1), 1)
        reports, missed, total = [], False, None
        for start in range(0, max(length, 1), step):
            rows, later = min(step, length - start), runs.copy()
            later[..., ADDRESS] += start * runs[..., STRIDE]
            cells, weights, report = self._cells_of(later, rows, len(runs) * length)
            reports.append((start, rows, report))
            missed = missed or has_missed(report)
            if missed:
                continue
            pile = merge_equal(*without_dropped(cells, weights))
            if total is not None:
                pile = merge_equal(*map(np.concatenate, zip(total, pile, strict=True)))
            total = pile
        if missed or total is None:
            return CudaMiss(self._on_device, runs, length, reports)
        return RawCounts("sparse", self._codes, total[1], total[0])

    def add(self, runs: np.ndarray, length: int, totals: Totals) -> bool:
        if is_capturing():
            raise RuntimeError(
                "So many classes are counted by sorting, which no CUDA graph can do."
            )
        job, rows = self.job, len(runs) * length
        cells, weights = cupy().empty(rows, np.int64), cupy().empty(rows * job.weighted)
        self._launch(
            "encode_rows<{}, i64>", runs, length, job.tables, 8 * REPORT_WORDS, job.cells,
            address(cells), address(weights) if job.weighted else 0, address(totals.report), 0,
        )  # fmt: skip
        totals.piles.append((cells, weights if job.weighted else None))
        return True

    def _cells_of(
        self, runs: np.ndarray, length: int, all_rows: int
    ) -> tuple[Array, Array | None, list[int]]:
        job, rows = self.job, len(runs) * length
        words = max(rows * (2 if job.weighted else 1), 1)
        if all_rows <= _ROWS_SORTED_ON_HOST:
            out, out_at = new_outbox(words)
        else:
            out = cupy().empty(words, np.int64)
            out_at = address(out)
        weights_at = out_at + 8 * rows if job.weighted else 0
        report = self._encode(runs, length, job.cells, out.dtype, out_at, weights_at)
        return out[:rows], out[rows : 2 * rows].view(np.float64) if job.weighted else None, report
