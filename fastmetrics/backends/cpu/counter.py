"""Share a counting job among threads."""

from collections.abc import Iterator

import numpy as np

from fastmetrics.backends.cpu.bit_masks import most_classes, suits_masks
from fastmetrics.backends.cpu.byte_pairs import count_pairs, suits_byte_pairs
from fastmetrics.backends.cpu.row_kernels import (
    FINISHED,
    counting_kernel,
    encoding_kernel,
    folding_kernel,
)
from fastmetrics.backends.cpu.survey import ROWS_PER_STEP, CpuMiss
from fastmetrics.backends.cpu.tiles import TILE, job_tables
from fastmetrics.backends.protocol import ADDRESS, STRIDE, Job, Miss
from fastmetrics.counts.layouts import Sparse
from fastmetrics.counts.raw import RawCounts
from fastmetrics.counts.sums import merge_equal, sum_by
from fastmetrics.runtime.arrays import address
from fastmetrics.runtime.cores import threads_for
from fastmetrics.runtime.threads import run_tasks

ROWS_PER_THREAD = 1 << 17  # fewer do not repay waking a thread
_MASKS_SPEEDUP = 4
_SCORES_PER_ROW = 6  # so many take as long to compare as a row takes to count
_ROWS_PER_PART = 1 << 21  # threads take parts of about this size, so that none is left idle
_MOST_PARTS_PER_THREAD = 8
_ROWS_PER_SORT = 1 << 18
_PRIVATE_BINS = 1 << 24  # in all the threads' copies of the tables together
_MOST_BINS_WITH_SLOTS = 1 << 14
_GAP = 32  # bins between two threads' copies, so that they share no cache line
_BAND_ROWS = 1 << 16  # of all models together
_NO_WEIGHTS = np.empty(0)

Pile = tuple[np.ndarray, np.ndarray]  # ascending cells, and the total of each


class _Stopped(Exception):
    """A kernel met a tile that it cannot count, at this row."""


class _Counter:
    def __init__(self, job: Job, rows_per_thread: int = ROWS_PER_THREAD) -> None:
        self.job = job
        self._decoders, self._encodings, self._pointed_into = job_tables(job)
        self._codes = np.array([encoding.size for encoding in job.encodings])
        self._rows_per_thread = max(rows_per_thread // -(-job.scores_per_row // _SCORES_PER_ROW), 1)

    def _threads(self, rows: int) -> int:
        return threads_for(rows, self._rows_per_thread)

    def _miss(self, runs: np.ndarray, length: int, failed_at: int, thorough: bool) -> Miss:
        arguments = runs, self._decoders, self._encodings, length
        return CpuMiss(self.job, arguments, failed_at, thorough)

    def encode(self, runs: np.ndarray, length: int) -> np.ndarray:
        out = np.empty(len(runs) * length, np.int64)

        def work(start: int, worker: int) -> Iterator[None]:
            cells = out[start : start + _ROWS_PER_SORT]
            failed_at, _ = encoding_kernel()(
                runs, self._decoders, self._encodings, length, start, start + cells.size,
                self.job.tables, False, cells, _NO_WEIGHTS,
            )  # fmt: skip
            if failed_at != FINISHED:
                raise RuntimeError("The input changed while it was being read.")
            yield

        run_tasks(work, range(0, out.size, _ROWS_PER_SORT), self._threads(out.size))
        return out.reshape(len(runs), length)


class BinCounter(_Counter):
    """Adds each row to its bin of a dense table, or of the margins."""

    def __init__(self, job: Job) -> None:
        by_masks, classes = suits_masks(job), job.encodings[-1]
        super().__init__(job, ROWS_PER_THREAD * (_MASKS_SPEEDUP if by_masks else 1))
        omits = job.omit and any(
            decoder.can_be_missing for decoder in job.decoders if not decoder.for_weights
        )
        is_pair = len(job.by_column) == 2 and classes.listed is None and not omits
        most_masks = most_classes(job.layout) if by_masks else 0
        ignores, margins = classes.ignored is not None, job.layout == "margins"
        self._kernel = counting_kernel(
            is_pair,
            is_pair and ignores,
            job.weighted,
            margins,
            most_masks,
            _byte_keys(job) if is_pair and by_masks else None,
        )
        self._bins, self._dtype = job.bins, np.dtype(np.float64 if job.weighted else np.int64)
        self._slots = _slots_for(job) * (2 if job.weighted else 1)
        self._total_bins = job.tables * job.bins
        self._size = self._total_bins * self._slots
        self._by_pairs = suits_byte_pairs(job)

    def count(self, runs: np.ndarray, length: int, thorough: bool) -> RawCounts | Miss:
        rows = len(runs) * length
        if self._by_pairs and (by_pairs := self._count_pairs(runs, length)) is not None:
            return RawCounts(self.job.layout, self._codes, by_pairs)
        if rows < 2 * self._rows_per_thread:  # a single step, which needs no schedule
            counted = np.zeros(self._size, self._dtype)
            failed_at = self._kernel(
                runs, self._decoders, self._encodings, length, length, 0, rows, counted,
                self._bins, self._slots,
            )  # fmt: skip
        else:
            counted, failed_at = self._count_in_parts(runs, length)
        if failed_at != FINISHED:
            return self._miss(runs, length, failed_at, thorough)
        if counted.size > self._total_bins:
            copies, counted = counted, np.zeros(self._total_bins, self._dtype)
            folding_kernel(self._dtype)(copies, self._size + _GAP, self._slots, counted)
        return RawCounts(self.job.layout, self._codes, counted)

    def _count_pairs(self, runs: np.ndarray, length: int) -> np.ndarray | None:
        """Give None if some row cannot be counted so. The general kernel then finds that row."""
        if (found := count_pairs(runs, length, self.job.layout, self._threads(length))) is None:
            return None
        (pairs, counts), of_pairs = found, runs.copy()
        of_pairs[0, :, ADDRESS] = [address(side) for side in pairs]
        cells = np.empty(counts.size, np.int64)
        failed_at, _ = encoding_kernel()(
            of_pairs, self._decoders, self._encodings, cells.size, 0, cells.size, 1, False, cells,
            _NO_WEIGHTS,
        )  # fmt: skip
        if failed_at != FINISHED:
            return None
        cells, counts, size = cells[cells >= 0], counts[cells >= 0], self.job.encodings[-1].size
        if self.job.layout == "dense":
            return sum_by(cells, counts, self._bins)
        return Sparse((), size, cells, counts).margins().T.ravel()

    def _count_in_parts(self, runs: np.ndarray, length: int) -> tuple[np.ndarray, int]:
        band, positions, part_size, threads, copies = self._division(runs, length)
        counted = np.zeros(copies * (self._size + _GAP) - _GAP, self._dtype)

        def work(part_start: int, worker: int) -> Iterator[None]:
            # A copy for each part, and not each worker, fixes the order in which weights add up.
            copy = (part_start // part_size if self.job.weighted else worker) % copies
            out = counted[copy * (self._size + _GAP) :][: self._size]
            part_stop = min(part_start + part_size, positions)
            for start in range(part_start, part_stop, ROWS_PER_STEP):
                failed_at = self._kernel(
                    runs, self._decoders, self._encodings, length, band, start,
                    min(start + ROWS_PER_STEP, part_stop), out, self._bins, self._slots,
                )  # fmt: skip
                if failed_at != FINISHED:
                    raise _Stopped(failed_at)
                yield

        try:
            run_tasks(work, range(0, positions, part_size), threads)
        except _Stopped as stopped:
            return counted, stopped.args[0]
        return counted, FINISHED

    def _division(self, runs: np.ndarray, length: int) -> tuple[int, int, int, int, int]:
        """Return the band, the positions in all and in a part, the threads and the copies."""
        run_count, tables = len(runs), self.job.tables
        band, rows = length, run_count * length
        threads = copies = parts = self._threads(rows)
        if threads > 1:
            affordable = max(min(_PRIVATE_BINS, rows // 8) // self._size, 1)
            if affordable < min(threads, tables):  # each part then takes whole tables
                parts = min(threads * _MOST_PARTS_PER_THREAD, tables)
                return band, rows, -(-tables // parts) * (rows // tables), threads, 1
            threads = copies = parts = min(
                threads, max(affordable, min(rows // 2 // self._size, 2))
            )
            if not self.job.weighted:
                parts *= min(_MOST_PARTS_PER_THREAD, 1 + rows // threads // _ROWS_PER_PART)
        # Models stored side by side share cache lines, so take all of them a few rows at a time.
        if run_count > 1 and abs(runs[0, self.job.truth + 1, STRIDE]) > 8:
            band = min(band, max(2 * TILE, _BAND_ROWS // run_count))
            rows = run_count * band * -(-length // band)
        return band, rows, -(-rows // parts), threads, copies


def _byte_keys(job: Job) -> np.dtype | None:
    """Return the one dtype of a pair's columns, if 32-bit arithmetic on its bytes gives codes."""
    (decoder, *others), classes = job.decoders, job.encodings[-1]
    is_small = max(abs(classes.low), classes.span, abs(classes.ignored or 0)) < 2**30
    is_key = decoder.lookup is None and decoder.dtype.kind in "iu"
    return decoder.dtype if is_key and is_small and not others else None


def _slots_for(job: Job) -> int:
    """Slots must be cleared and added up, so they pay only if each bin gets enough rows."""
    rows_per_bin = job.samples // job.bins if job.bins <= _MOST_BINS_WITH_SLOTS else 0
    return 4 if rows_per_bin >= 32 else 2 if rows_per_bin >= 4 else 1


class SortCounter(_Counter):
    """Sorts the rows' cells, for tables that would be mostly empty."""

    def count(self, runs: np.ndarray, length: int, thorough: bool) -> RawCounts | Miss:
        job, rows = self.job, len(runs) * length
        threads = self._threads(rows)
        piles: list[list[Pile]] = [[] for _ in range(threads)]
        # Pieces of whole tables share no cell, so nothing would be gained by merging them early.
        rows_per_table = max(rows // max(job.tables, 1), 1)
        whole_tables = rows_per_table <= _ROWS_PER_SORT
        step = _ROWS_PER_SORT - (_ROWS_PER_SORT % rows_per_table if whole_tables else 0)

        def work(start: int, worker: int) -> Iterator[None]:
            cells = np.empty(min(step, rows - start), np.int64)
            weights = np.empty(cells.size) if job.weighted else _NO_WEIGHTS
            failed_at, kept = encoding_kernel()(
                runs, self._decoders, self._encodings, length, start, start + cells.size,
                job.tables, True, cells, weights,
            )  # fmt: skip
            if failed_at != FINISHED:
                raise _Stopped(failed_at)
            own = piles[worker]
            own.append(merge_equal(cells[:kept], weights[:kept] if job.weighted else None))
            # Merging piles of like size keeps memory near the number of occupied cells.
            while not whole_tables and len(own) > 1 and own[-2][0].size <= 2 * own[-1][0].size:
                own[-2:] = [_merged([own[-2:]])]
            yield

        try:
            run_tasks(work, range(0, max(rows, 1), step), threads)
        except _Stopped as stopped:
            return self._miss(runs, length, stopped.args[0], thorough)
        cells, totals = _merged(piles)
        return RawCounts("sparse", self._codes, totals, cells)


def _merged(lists: list[list[Pile]]) -> Pile:
    """Merge piles. Their lists are emptied, to free the memory before the merge needs more."""
    piles = [own.pop() for own in lists for _ in range(len(own))]
    if len(piles) == 1:
        return piles[0]
    piles.sort(key=lambda pile: pile[0][:1].tolist())
    cells, totals = (np.concatenate(column) for column in zip(*piles, strict=True))
    piles.clear()
    return merge_equal(cells, totals, in_runs=True)
