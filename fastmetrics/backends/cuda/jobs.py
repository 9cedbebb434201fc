"""Describe a job and its rows to the kernels, as the structs in keys.cuh."""

from struct import Struct

import numpy as np

from fastmetrics.backends.cuda.launch import (
    INLINE_COLUMNS,
    MOST_ENCODINGS,
    TUNING,
    card,
    struct,
    struct_type,
)
from fastmetrics.backends.protocol import DECODER, FIELDS, Job
from fastmetrics.runtime.arrays import Array, address, cupy

# Each dtype's name in the kernels, in the order of their Dtype.
DTYPES = {
    np.dtype(dtype): name
    for dtype, name in {
        "?": "Bool", "u1": "u8", "i1": "i8", "u2": "u16", "i2": "i16", "u4": "u32", "i4": "i32",
        "u8": "u64", "i8": "i64", "f2": "Half", "f4": "Single", "f8": "double",
    }.items()
}  # fmt: skip
_ENCODING_WORDS = 6
_ROWS_HEAD = Struct("5q")
_ROWS_TYPE = struct_type(_ROWS_HEAD.size // 8 + FIELDS * INLINE_COLUMNS)
_FEWEST_THREADS = 64
_ROWS_PER_THREAD = 8  # fewer do not repay another block's clearing and adding up
_WAVES = 8  # of blocks, where the tables do not share the device out evenly
_ROWS_PER_WAVE = 1 << 17  # in each block
_MOST_ROWS_PER_BLOCK = 1 << 30


class DeviceJob:
    """A job with its look-ups on one device, and the grid that suits its size."""

    def __init__(self, job: Job, device: int) -> None:
        self.job, self.device = job, device
        self._arrays: list[Array] = []  # which the struct points into
        # `asarray` has made these of the dtypes that a GPU lacks.
        self._dtypes = [
            np.dtype("f4") if decoder.dtype.kind == "V" else decoder.dtype.newbyteorder("=")
            for decoder in job.decoders
        ]
        self.groups = job.cells // job.encodings[-1].size ** 2
        self.struct = self._pack_job()
        self.threads, self.grid = _grid_for(job, device)
        self._typed_names: dict[bytes, str] = {}
        weights = "Mixed" if job.weighted else "Absent"
        self._general_name = f"Columns<Absent, Mixed, Mixed, {weights}, false>"

    def _pack_job(self) -> np.ndarray:
        job, decoders, encodings = self.job, [], [0] * _ENCODING_WORDS * MOST_ENCODINGS
        for decoder, dtype in zip(job.decoders, self._dtypes, strict=True):
            lookup_size = 0 if decoder.lookup is None else decoder.lookup.size
            omits = job.omit and decoder.can_be_missing
            decoders.append(
                (list(DTYPES).index(dtype), self._upload(decoder.lookup), lookup_size, omits)
            )
        for number, own in enumerate(job.encodings):
            listed = self._upload(own.listed)
            words = own.low, own.span, own.size, own.ignored or 0, listed, own.closed
            encodings[number * _ENCODING_WORDS : (number + 1) * _ENCODING_WORDS] = words
        columns = job.truth, len(job.by_column), job.weighted, job.omit
        return struct(self._upload(np.array(decoders, np.int64)), *columns, self.groups, *encodings)

    def _upload(self, words: np.ndarray | None) -> int:
        if words is None:
            return 0
        self._arrays.append(cupy().asarray(words))
        return address(self._arrays[-1])

    def pack_rows(
        self, runs: np.ndarray, length: int, tables: int
    ) -> tuple[np.ndarray, Array | None]:
        """Return the Rows struct, and any array that must be kept until it has been launched."""
        uploaded = cupy().asarray(runs) if runs.size > FIELDS * INLINE_COLUMNS else None
        runs_per_table, threads = len(runs) // max(tables, 1), self.grid[0] * self.threads
        # A short run gets only as many threads as can each load a few of its rows.
        wanted = max(threads // max(runs_per_table, 1), 1 << (length // 16).bit_length())
        head = tables, runs_per_table, length, wanted if 8 * wanted <= threads else threads
        if uploaded is None:
            packed = _ROWS_HEAD.pack(*head, 0) + runs.tobytes()
        else:
            packed = _ROWS_HEAD.pack(*head, address(uploaded))
        return np.frombuffer(packed.ljust(_ROWS_TYPE.itemsize, b"\0"), _ROWS_TYPE), uploaded

    def columns_name(self, runs: np.ndarray) -> str:
        """Name the Columns in rows.cuh that can read these runs."""
        decoders = runs[..., DECODER]
        first = decoders[:1].tobytes()
        if len(self._dtypes) > 1 and decoders.tobytes() != first * len(runs):
            return self._general_name
        if first not in self._typed_names:
            self._typed_names[first] = self._name_for(decoders[:1].ravel().tolist())
        return self._typed_names[first]

    def _name_for(self, decoders: list[int]) -> str:
        job = self.job
        has_lookups = any(job.decoders[number].lookup is not None for number in decoders)
        has_lists = any(encoding.listed is not None for encoding in job.encodings)
        if has_lookups or has_lists or job.truth > 1 or job.predictions > 1 or not decoders:
            return self._general_name
        names = [DTYPES[self._dtypes[number]] for number in decoders]
        names = ["Absent"] * (job.truth == 0) + names + ["Absent"] * (not job.weighted)
        ignores = "false" if job.encodings[-1].ignored is None else "true"
        return f"Columns<{', '.join(names)}, {ignores}>"


def _grid_for(job: Job, device: int) -> tuple[int, tuple[int, int]]:
    """Return the threads in a block, the blocks that share a table, and how many tables at once."""
    resident, tables = card(device).processors * TUNING.blocks_per_processor, max(job.tables, 1)
    threads = TUNING.threads
    if tables > resident:
        threads = min(threads, max(job.samples // _ROWS_PER_THREAD, _FEWEST_THREADS))
    blocks = min(resident // tables, job.samples // (threads * _ROWS_PER_THREAD))
    if tables > resident // _WAVES + 1:
        blocks = max(blocks, min(_WAVES * resident // tables, job.samples // _ROWS_PER_WAVE))
    blocks = max(blocks, 1 + job.samples // _MOST_ROWS_PER_BLOCK)
    return threads, (blocks, min(tables, _WAVES * resident * (TUNING.threads // threads)))
