"""Launch histogram.cu, and fetch its counts and its complaints in one copy."""

from dataclasses import dataclass
from typing import get_args

import numpy as np

from fastmetrics.backends.cuda.launch import KERNELS, TUNING, full_grid, launch, launch_over
from fastmetrics.backends.protocol import ADDRESS, DECODER, MISSING, STRIDE, Fault, Job, Miss
from fastmetrics.counts.raw import Layout, RawCounts
from fastmetrics.runtime.arrays import Array, address, cupy
from fastmetrics.runtime.limits import MAX_LABELS

SHARED_BYTES = 48 * 1024
_DTYPES = [np.dtype(name) for name in "i8 ? u1 i1 u2 i2 u4 i4 u8 f2 f4 f8".split()]  # noqa: SIM905
_REPORT = 5  # words in a Report
# How many unseen keys and sparse cells come back in the first copy, before their number is known.
_FIRST_KEYS, _FIRST_CELLS = 1 << 12, 1 << 17
_FIRST_ROOM = 1 << 22
_LONGEST_CHUNK = 1 << 30


@dataclass
class _Miss:
    fault: Fault | None
    extremes: list[list[int]]
    found: list[np.ndarray | None]

    def keys(self, number: int, most: int, thorough: bool) -> np.ndarray | None:
        keys = self.found[number]
        return None if keys is None or keys.size > most else keys


class CudaCounter:
    def __init__(self, job: Job, device: int) -> None:
        self.job, self._device = job, device
        with cupy().cuda.Device(device):
            lookups = [_upload(decoder.lookup) for decoder in job.decoders]
            lists = [_upload(encoding.listed) for encoding in job.by_column]
        self._arrays = lookups, lists
        self._dtypes = [
            np.dtype("f4") if d.dtype.kind == "V" else d.dtype.newbyteorder("=")
            for d in job.decoders
        ]
        self._decoders = np.array(
            [
                (_DTYPES.index(dtype), address(lookup) * bool(lookup.size), lookup.size)
                for dtype, lookup in zip(self._dtypes, lookups, strict=True)
            ]
        )
        self._books = np.array(
            [
                (e.low, e.span, e.size, e.ignored or 0, address(keys) * bool(keys.size), e.closed)
                for e, keys in zip(job.by_column, lists, strict=True)
            ],
            np.int64,
        )
        self._codes = np.array([encoding.size for encoding in job.encodings])

    def count(self, runs: np.ndarray, length: int, thorough: bool) -> RawCounts | Miss:
        job, rows = self.job, len(runs) * length
        room = min(rows, job.tables * job.cells, _FIRST_ROOM) if job.layout == "sparse" else 0
        with cupy().cuda.Device(self._device):
            while (outcome := self._attempt(runs, length, room)) is None:
                room = min(8 * room, rows)
        return outcome

    def encode(self, runs: np.ndarray, length: int) -> Array:
        out = cupy().empty((len(runs), length), np.int64)
        described, _tables = self._describe(runs, length, length, [0] * 10)
        launch_over("encode_rows", self._device, out.size, described, out)
        return out

    def _attempt(self, runs: np.ndarray, length: int, cell_room: int) -> RawCounts | Miss | None:
        """Count once. Returns None if the sparse table needs more room."""
        job, device, layout, bins = self.job, self._device, self.job.layout, self.job.bins
        pieces = -(-full_grid(device) // max(len(runs), 1))
        chunk = min(max(-(-length // (64 * pieces)), TUNING.threads) * 64, _LONGEST_CHUNK)
        # Shared floats are added by compare-and-swap, so give each lane its own if they fit.
        width, copies = (8, 32) if job.weighted else (4, TUNING.copies)
        while copies and (
            bins * copies * width > SHARED_BYTES or bins * copies > 8 * length + 4096
        ):
            copies //= 2
        copies *= layout != "sparse"

        key_room = min(MAX_LABELS, len(runs) * length * len(job.by_column))
        payload = 2 * cell_room if layout == "sparse" else job.tables * bins * (1 + job.weighted)
        start = 2 * key_room
        buffer = cupy().empty(start + _REPORT + payload, np.int64)
        buffer[start : start + _REPORT + payload * (layout != "sparse")].fill(0)
        key_table = cupy().zeros(2 * _slots(key_room), np.int64)
        cell_table = cupy().zeros(3 * _slots(cell_room), np.int64)
        settings = [
            *(get_args(Layout).index(layout), bins, copies, address(buffer) + 8 * start),
            *(address(key_table), _slots(key_room), key_room),
            *(address(cell_table), _slots(cell_room), cell_room),
        ]
        described, _tables = self._describe(runs, length, chunk, settings)
        kernel = self._pair_kernel(runs) if copies and len(runs) else None
        blocks = len(runs) * -(-length // chunk)
        shared_bytes = -(-bins * copies * width // 8) * 8
        launch(kernel or "count_rows", device, blocks, described, shared_bytes=shared_bytes)
        if layout == "sparse":
            launch_over("gather_cells", device, cell_room, described)

        before = 2 * min(key_room, _FIRST_KEYS)
        after = min(payload, 2 * _FIRST_CELLS) if layout == "sparse" else payload
        fetched = buffer[start - before : start + _REPORT + after].get()
        unseen, fault, lowest, highest, cells = fetched[before : before + _REPORT].tolist()
        if fault:
            row, column = divmod(~fault, len(job.by_column) + 1)
            return _Miss(Fault(row // length, row % length, column), [], [])
        if unseen:
            listed = min(unseen, key_room)
            low, high = ~lowest ^ MISSING, highest ^ MISSING
            pairs = fetched[max(before - 2 * listed, 0) : before]
            if pairs.size < 2 * listed:
                if job.truth == 0 and high - low < min(unseen * 3 // 2, MAX_LABELS):
                    keys = low + np.arange(high - low + 1)  # saves a second copy
                    return self._miss(keys, np.zeros_like(keys), False)
                pairs = buffer[start - 2 * listed : start].get()
            return self._miss(pairs[::2], pairs[1::2], unseen > key_room)
        values = fetched[before + _REPORT :]
        if layout != "sparse":
            values = values.view(np.float64).reshape(-1, 2).sum(1) if job.weighted else values
            return RawCounts(layout, self._codes, values)
        if cells > cell_room:
            return None
        if 2 * cells > values.size:
            values = buffer[start + _REPORT : start + _REPORT + 2 * cells].get()
        pairs = values[: 2 * cells].reshape(-1, 2)
        order = np.argsort(pairs[:, 0])
        totals = pairs[order, 1].view(np.float64 if job.weighted else np.int64)
        return RawCounts(layout, self._codes, totals, pairs[order, 0])

    def _miss(self, unseen: np.ndarray, columns: np.ndarray, overflow: bool) -> Miss:
        owners, found = np.minimum(columns, self.job.truth), []
        for number, encoding in enumerate(self.job.encodings):
            known = encoding.keys_of(np.arange(encoding.span))
            found.append(np.union1d(known, unseen[owners == number]))
        extremes = [[int(keys[0]), int(keys[-1])] for keys in found]
        if not overflow:
            return _Miss(None, extremes, list(found))
        fullest = np.bincount(owners).argmax()
        extremes[fullest] = [MISSING, -MISSING - 1]
        return _Miss(None, extremes, [None if n == fullest else k for n, k in enumerate(found)])

    def _describe(
        self, runs: np.ndarray, length: int, chunk: int, settings: list[int]
    ) -> tuple[Array, Array]:
        """Upload a Job struct, and return it with the array that it points into."""
        job = self.job
        columns = np.concatenate([runs[..., :DECODER], self._decoders[runs[..., DECODER]]], axis=-1)
        tables = cupy().asarray(np.concatenate([columns.ravel(), self._books.ravel()]))
        words = [
            *(address(tables), address(tables) + columns.nbytes, len(runs), length, chunk),
            *(len(runs) // max(job.tables, 1), len(job.by_column), job.truth, job.weighted),
            *(job.omit, *settings),
        ]
        return cupy().asarray(np.array(words, np.int64)), tables

    def _pair_kernel(self, runs: np.ndarray) -> str | None:
        """Name the kernel with vector loads, if the job is simple enough for one."""
        job = self.job
        if len(job.by_column) > 2 or job.weighted or job.encodings[0].listed is not None:
            return None
        names = []
        for column in runs.transpose(1, 0, 2):
            decoder = column[0, DECODER]
            dtype = self._dtypes[decoder]
            alike = (column[:, DECODER] == decoder) & (column[:, STRIDE] == dtype.itemsize)
            aligned = column[:, ADDRESS] % dtype.itemsize == 0
            if job.decoders[decoder].lookup is not None or not (alike & aligned).all():
                return None
            floating = {2: "half", 4: "float", 8: "double"}
            names.append(
                floating[dtype.itemsize] if dtype.kind == "f" else f"u{8 * dtype.itemsize}"
            )
        kernel = f"count_pairs<{names[0]}, {names[1]}>"
        return kernel if kernel in KERNELS else None


def _upload(keys: np.ndarray | None) -> Array:
    return cupy().asarray(np.empty(0, np.int64) if keys is None else keys)


def _slots(room: int) -> int:
    return 2 << max(room - 1, 0).bit_length()
