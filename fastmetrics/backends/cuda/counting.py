"""Launch count.cu, and fetch its counts and its complaints in one copy."""

from typing import Any, get_args

import numpy as np

from fastmetrics.backends.cuda.launch import KERNELS, TUNING, full_grid, launch, launch_over
from fastmetrics.backends.protocol import (
    ADDRESS,
    DTYPE,
    DTYPES,
    MISSING,
    STRIDE,
    Job,
    Layout,
    RawCounts,
    Strays,
)
from fastmetrics.runtime.arrays import cupy
from fastmetrics.runtime.limits import MAX_LABELS

SHARED_BYTES = 48 * 1024
_REPORT = 5  # words in a Report
# How many strays and sparse cells come back in the first copy, before their number is known.
_FIRST_STRAYS, _FIRST_CELLS = 1 << 12, 1 << 17
_FIRST_ROOM = 1 << 22
_LONGEST_CHUNK = 1 << 30


def count(job: Job, layout: Layout, device: int) -> RawCounts | Strays:
    room = min(job.rows, job.tables * job.cells, _FIRST_ROOM) if layout == "sparse" else 0
    while (outcome := _attempt(job, layout, device, room)) is None:
        room = min(8 * room, job.rows)
    return outcome


def encode(job: Job, device: int) -> Any:
    out = cupy().empty((len(job.plan), job.length), np.int64)
    described, _lists = _describe(job, job.length, [0] * 10)
    launch_over("encode_rows", device, job.rows, described, out)
    return out


def _slots(room: int) -> int:
    return 2 << max(room - 1, 0).bit_length()


def _attempt(job: Job, layout: Layout, device: int, cell_room: int) -> RawCounts | Strays | None:
    """Count once. Returns None if the sparse table needs more room."""
    bins = 3 * job.books[0].size if layout == "margins" else job.cells
    pieces = -(-full_grid(device) // len(job.plan))
    chunk = min(max(-(-job.length // (64 * pieces)), TUNING.threads) * 64, _LONGEST_CHUNK)
    # Shared floats are added by compare-and-swap, so give each lane of a warp its own if they fit.
    width, copies = (8, 32) if job.weighted else (4, TUNING.copies)
    while copies and (
        bins * copies * width > SHARED_BYTES or bins * copies > 8 * job.length + 4096
    ):
        copies //= 2
    copies *= layout != "sparse"

    stray_room = min(MAX_LABELS, job.rows * len(job.books))
    payload = 2 * cell_room if layout == "sparse" else job.tables * bins * (1 + job.weighted)
    start = 2 * stray_room
    buffer = cupy().empty(start + _REPORT + payload, np.int64)
    buffer[start : start + _REPORT + payload * (layout != "sparse")].fill(0)
    stray_table = cupy().zeros(2 * _slots(stray_room), np.int64)
    cell_table = cupy().zeros(3 * _slots(cell_room), np.int64)
    settings = [
        *(get_args(Layout).index(layout), bins, copies, buffer.data.ptr + 8 * start),
        *(stray_table.data.ptr, _slots(stray_room), stray_room),
        *(cell_table.data.ptr, _slots(cell_room), cell_room),
    ]
    described, _lists = _describe(job, chunk, settings)
    kernel = _pair_kernel(job) if copies else None
    blocks = len(job.plan) * -(-job.length // chunk)
    shared_bytes = -(-bins * copies * width // 8) * 8
    launch(kernel or "count_rows", device, blocks, described, shared_bytes=shared_bytes)
    if layout == "sparse":
        launch_over("gather_cells", device, cell_room, described)

    before = 2 * min(stray_room, _FIRST_STRAYS)
    after = min(payload, 2 * _FIRST_CELLS) if layout == "sparse" else payload
    fetched = buffer[start - before : start + _REPORT + after].get()
    strays, fault, lowest, highest, cells = fetched[before : before + _REPORT].tolist()
    if fault:
        row, column = divmod(~fault, len(job.books) + 1)
        return Strays.at(row // job.length, row % job.length, column)
    if strays:
        listed = min(strays, stray_room)
        low, high = ~lowest ^ MISSING, highest ^ MISSING
        pairs = fetched[max(before - 2 * listed, 0) : before]
        if pairs.size < 2 * listed:
            if job.truth == 0 and high - low < min(strays * 3 // 2, MAX_LABELS):
                return _filled_range(job, pairs, low, high)
            pairs = buffer[start - 2 * listed : start].get()
        return Strays(pairs[::2], 1 << pairs[1::2], overflow=strays > stray_room)
    values = fetched[before + _REPORT :]
    if layout != "sparse":
        values = values.view(np.float64).reshape(-1, 2).sum(1) if job.weighted else values
        return RawCounts(
            values.reshape((job.tables, -1, 3) if layout == "margins" else (job.tables, -1))
        )
    if cells > cell_room:
        return None
    if 2 * cells > values.size:
        values = buffer[start + _REPORT : start + _REPORT + 2 * cells].get()
    pairs = values[: 2 * cells].reshape(-1, 2)
    order = np.argsort(pairs[:, 0])
    return RawCounts(
        pairs[order, 1].view(np.float64 if job.weighted else np.int64), pairs[order, 0]
    )


def _filled_range(job: Job, pairs: np.ndarray, low: int, high: int) -> Strays:
    """Stand in for a long list of strays, which would take a second copy, by their range."""
    keys = np.setdiff1d(low + np.arange(high - low + 1), np.r_[job.books[0].keys(), pairs[::2]])
    return Strays(np.r_[pairs[::2], keys], np.r_[1 << pairs[1::2], np.ones_like(keys)])


def _describe(job: Job, chunk: int, settings: list[int]) -> tuple[Any, list[Any]]:
    """Upload a Job struct, and return it with the arrays that it points to."""
    lists = {id(b): cupy().asarray(b.listed) for b in job.books if b.listed is not None}
    books = [
        (b.low, b.span, b.size, b.ignored or 0, lists[id(b)].data.ptr if id(b) in lists else 0)
        for b in job.books
    ]
    tables = cupy().asarray(np.concatenate([job.plan.ravel(), np.ravel(np.array(books, np.int64))]))
    runs = len(job.plan)
    words = [
        *(tables.data.ptr, tables.data.ptr + job.plan.nbytes, runs, job.length, chunk),
        *(runs // job.tables, len(job.books), job.truth, job.weighted, job.omit, *settings),
    ]
    return cupy().asarray(np.array(words, np.int64)), [tables, *lists.values()]


def _pair_kernel(job: Job) -> str | None:
    """Name the kernel with vector loads, if the job is simple enough for one."""
    if len(job.books) > 2 or job.weighted or job.books[0].listed is not None:
        return None
    names = []
    for column in job.plan.transpose(1, 0, 2):
        dtype = DTYPES[column[0, DTYPE]]
        alike = (column[:, DTYPE] == column[0, DTYPE]) & (column[:, STRIDE] == dtype.itemsize)
        if not (alike & (column[:, ADDRESS] % dtype.itemsize == 0)).all():
            return None
        floating = {2: "half", 4: "float", 8: "double"}
        names.append(floating[dtype.itemsize] if dtype.kind == "f" else f"u{8 * dtype.itemsize}")
    kernel = f"count_pairs<{names[0]}, {names[1]}>"
    return kernel if kernel in KERNELS else None
