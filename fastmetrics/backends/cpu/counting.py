"""Share a counting job among threads."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from fastmetrics.backends.cpu import kernels
from fastmetrics.backends.cpu.byte_kernels import byte_counter, suits_bytes
from fastmetrics.backends.cpu.hashing import empty_table
from fastmetrics.backends.cpu.tiles import TILE, job_arguments
from fastmetrics.backends.protocol import MISSING, STRIDE, Job, Layout, RawCounts, Strays
from fastmetrics.counts.sums import merge_equal
from fastmetrics.runtime.cores import thread_count
from fastmetrics.runtime.limits import MAX_LABELS
from fastmetrics.runtime.threads import run_tasks

Span = tuple[int, int, int, int]

ROWS_PER_THREAD = 100_000  # fewer do not repay waking a thread
ROWS_PER_STEP = 1 << 23  # between steps, Python can take a Ctrl-C
_ROWS_PER_SORT = 1 << 18
_PRIVATE_BYTES = 1 << 27
_NO_WEIGHTS = np.empty((0, 0))


class _Failed(Exception):
    """A kernel met a row that it cannot count."""


def count(job: Job, layout: Layout) -> RawCounts | Strays:
    try:
        return _count_sparse(job) if layout == "sparse" else _count_binned(job, layout)
    except _Failed:
        strays = _survey(job)
    if strays.keys.size or strays.fault or layout == "sparse":
        return strays
    # The byte kernel balks at odd predictions even in ignored rows, where they do no harm.
    try:
        return _count_binned(job, layout, tries_bytes=False)
    except _Failed:
        return strays


def encode(job: Job) -> np.ndarray:
    out = np.empty((len(job.plan), job.length), np.int64)
    arguments, _lookups = job_arguments(job)

    def work(span: Span, worker: int) -> Iterator[None]:
        cells = out[span[0] : span[1], span[2] : span[3]]
        if not kernels.encode(*arguments, *span, cells, _NO_WEIGHTS):
            raise RuntimeError("The input changed while it was being read.")
        yield

    run_tasks(work, _spans((0, len(job.plan), 0, job.length), _ROWS_PER_SORT), _threads(job))
    return out


def _threads(job: Job, rows_per_thread: int = 0) -> int:
    wanted = job.rows // (rows_per_thread or ROWS_PER_THREAD)
    return 1 if wanted < 2 else min(wanted, thread_count())


def _spans(whole: Span, rows: int) -> Iterator[Span]:
    """Cut a span into pieces of about ``rows`` rows, each within one run or of whole runs."""
    first_run, last_run, first_row, last_row = whole
    runs = max(1, rows // max(1, last_row - first_row))
    for run in range(first_run, last_run, runs):
        for row in range(first_row, last_row, rows):
            yield run, min(run + runs, last_run), row, min(row + rows, last_row)


def _cuts(total: int, pieces: int, multiple: int = 1) -> list[tuple[int, int]]:
    edges = {total * piece // pieces // multiple * multiple for piece in range(pieces)}
    return list(pairwise(sorted(edges | {total})))


def _count_binned(job: Job, layout: Layout, tries_bytes: bool = True) -> RawCounts:
    margins = layout == "margins"
    bins = (3 * job.books[0].size if margins else job.cells) + 1
    runs = len(job.plan)
    for_bytes = tries_bytes and suits_bytes(job, margins)
    if for_bytes:
        size = job.books[0].size
        kernel = byte_counter(margins, 1 if size <= 2 else 4 if size <= 16 else 5)
    else:
        kernel = kernels.counter(job.plain, job.weighted, margins)
    arguments, _lookups = job_arguments(job, not for_bytes)
    spread = not for_bytes and bins <= min(1 << 14, job.rows // job.tables >> 5)
    slots = (4 if spread else 1) * (2 if job.weighted else 1)
    shape, dtype = (job.tables, bins * slots), np.float64 if job.weighted else np.int64

    threads = _threads(job, ROWS_PER_THREAD * (4 if for_bytes else 1))
    copies = min(_PRIVATE_BYTES // 8, job.rows // 2) // (job.tables * bins * slots)
    shared = job.tables >= 4 * threads or copies < min(threads, job.tables)
    threads = min(threads, job.tables if shared else max(copies, 1))
    pieces = 1 if threads == 1 else threads * min(8, 1 + job.rows // threads // 2_000_000)
    if shared or runs >= 4 * threads:
        multiple = runs // job.tables if shared else 1
        tasks = [(*cut, 0, job.length) for cut in _cuts(runs, pieces, multiple)]
    else:
        tasks = [(0, runs, *cut) for cut in _cuts(job.length, pieces, TILE)]
    outs: list[np.ndarray] = [np.zeros(shape, dtype) for _ in range(1 if shared else threads)]
    # Models stored side by side share cache lines, so take all of them a few rows at a time.
    interleaved = runs > 1 and abs(job.plan[0, len(job.books) - 1, STRIDE]) > 8
    band = max(2 * TILE, (1 << 16) // runs) if interleaved else job.length

    def work(task: Span, worker: int) -> Iterator[None]:
        out = outs[0 if shared else worker]
        for row in range(task[2], task[3], band):
            for span in _spans((*task[:2], row, min(row + band, task[3])), ROWS_PER_STEP):
                if not kernel(*arguments, *span, out, slots):
                    raise _Failed
                yield

    run_tasks(work, tasks, threads)
    total = outs[0]
    for other in outs[1:]:
        total += other
    for _ in range(slots.bit_length() - 1):
        total = total[:, ::2] + total[:, 1::2]
    return RawCounts(total[:, :-1].reshape(job.tables, -1, 3) if margins else total[:, :-1])


def _count_sparse(job: Job) -> RawCounts:
    arguments, _lookups = job_arguments(job)
    threads = _threads(job)
    runs_per_table = len(job.plan) // job.tables
    piles: list[list[tuple[np.ndarray, np.ndarray]]] = [[] for _ in range(threads)]

    def work(span: Span, worker: int) -> Iterator[None]:
        cells = np.empty((span[1] - span[0], span[3] - span[2]), np.int64)
        weights = np.empty(cells.shape) if job.weighted else _NO_WEIGHTS
        if not kernels.encode(*arguments, *span, cells, weights):
            raise _Failed
        kept = cells >= 0
        if job.tables > 1:
            cells += (np.arange(*span[:2]) // runs_per_table * job.cells)[:, None]
        pile = piles[worker]
        pile.append(merge_equal(cells[kept], weights[kept] if job.weighted else None))
        # Merging piles of like size keeps memory near the number of occupied cells. Pieces of
        # whole tables share no cell, so nothing would be gained there.
        whole_tables = runs_per_table == 1 and job.length <= _ROWS_PER_SORT
        while not whole_tables and len(pile) > 1 and pile[-2][0].size <= 2 * pile[-1][0].size:
            pile[-2:] = [_merge_piles(pile[-2:])]
        yield

    run_tasks(work, _spans((0, len(job.plan), 0, job.length), _ROWS_PER_SORT), threads)
    parts = [piles[worker].pop() for worker in range(threads) for _ in range(len(piles[worker]))]
    cells, values = _merge_piles(parts)
    return RawCounts(values, cells)


def _merge_piles(parts: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    if len(parts) == 1:
        return parts[0]
    parts.sort(key=lambda part: part[0][:1].tolist())
    cells, values = (np.concatenate(column) for column in zip(*parts, strict=True))
    parts.clear()
    return merge_equal(cells, values, in_runs=True)


def _survey(job: Job) -> Strays:
    arguments, _lookups = job_arguments(job)
    for room in (1 << 10, 1 << 16, MAX_LABELS):
        found, report = empty_table(room), np.array([room, 0, 0, 0])
        outcome = kernels.SURVEYED
        for span in _spans((0, len(job.plan), 0, job.length), ROWS_PER_STEP):
            outcome = kernels.survey(*arguments, *span, found, report)
            if outcome != kernels.SURVEYED:
                break
        if outcome == kernels.FAULT:
            return Strays.at(*report[1:].tolist())
        if outcome == kernels.SURVEYED:
            break
    filled = found.reshape(-1, 2)[found[::2] != 0]
    return Strays(filled[:, 0] ^ MISSING, filled[:, 1], overflow=outcome == kernels.FULL)
