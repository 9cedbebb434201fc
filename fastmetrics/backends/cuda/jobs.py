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
from fastmetrics.backends.protocol import ADDRESS, DECODER, FIELDS, Decision, Job
from fastmetrics.runtime.arrays import Array, address, cupy

# Each dtype's name in the kernels, in the order of their Dtype.
DTYPES = {
    np.dtype(dtype): name
    for dtype, name in {
        "?": "Bool", "u1": "u8", "i1": "i8", "u2": "u16", "i2": "i16", "u4": "u32", "i4": "i32",
        "u8": "u64", "i8": "i64", "f2": "Half", "f4": "Single", "f8": "double",
        "V2": "Bfloat",
    }.items()
}  # fmt: skip
_ENCODING_WORDS = 6
_BY_HIGHEST, _BY_CUTS = 1, 2
_ROWS_HEAD = Struct("7q")
_NO_STEPS = bytes(8 * INLINE_COLUMNS)
_ROWS_TYPE = struct_type(_ROWS_HEAD.size // 8 + (1 + FIELDS) * INLINE_COLUMNS)
_WARP = 32
_BYTES_PER_LANE = 48  # each thread that shares a row of scores gets at least so many of them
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
            np.dtype("f4")
            if decoder.dtype.kind == "V" and not decoder.decision
            else decoder.dtype.newbyteorder("=")
            for decoder in job.decoders
        ]
        self.groups = job.cells // job.encodings[-1].size ** 2
        self.struct = self._pack_job()
        self.threads, self.grid = _grid_for(job, device)
        self._readings: dict[bytes, tuple[str, int]] = {}
        self._decides = any(decoder.decision for decoder in job.decoders)
        truth, weights = "Mixed" + "Scores" * self._decides, "Mixed" if job.weighted else "Absent"
        self._general = f"Columns<Absent, {truth}, Mixed, {weights}, false>", 1

    def _pack_job(self) -> np.ndarray:
        job, decoders, encodings = self.job, [], [0] * _ENCODING_WORDS * MOST_ENCODINGS
        for decoder, dtype in zip(job.decoders, self._dtypes, strict=True):
            lookup_size = 0 if decoder.lookup is None else decoder.lookup.size
            omits = job.omit and decoder.can_be_missing
            reading = list(DTYPES).index(dtype), self._upload(decoder.lookup), lookup_size, omits
            decoders.append((*reading, *self._decision_words(decoder.decision)))
        for number, own in enumerate(job.encodings):
            listed = self._upload(own.listed)
            words = own.low, own.span, own.size, own.ignored or 0, listed, own.closed
            encodings[number * _ENCODING_WORDS : (number + 1) * _ENCODING_WORDS] = words
        columns = job.truth, len(job.by_column), job.weighted, job.omit
        return struct(self._upload(np.array(decoders, np.int64)), *columns, self.groups, *encodings)

    def _decision_words(self, decision: Decision | None) -> tuple[int, int, int]:
        if decision is None:
            return 0, 0, 0
        if decision.cuts is None:
            return _BY_HIGHEST, 0, decision.classes
        cuts = np.frombuffer(decision.cuts, f"u{decision.dtype.itemsize}").astype(np.uint64)
        return _BY_CUTS, self._upload(cuts), cuts.size

    def _upload(self, words: np.ndarray | None) -> int:
        if words is None:
            return 0
        self._arrays.append(cupy().asarray(words))
        return address(self._arrays[-1])

    def pack_rows(
        self, runs: np.ndarray, length: int, tables: int, lanes: int = 1
    ) -> tuple[np.ndarray, Array | None]:
        """Return the Rows struct, and any array that must be kept until it has been launched."""
        runs_per_table, threads = len(runs) // (tables or 1), self.grid[0] * self.threads
        team = threads // (runs_per_table or 1)
        if self._decides:  # each row is much work, so share them out evenly
            team = min(max(team, _WARP), threads) // lanes * lanes
        else:  # a short run gets only as many threads as can each load a few of its rows
            team = max(team, 1 << (length // 16).bit_length())
            team = team if 8 * team <= threads else threads
        fits = runs.size <= FIELDS * INLINE_COLUMNS
        repeats, described = (1, _NO_STEPS + runs.tobytes()) if fits else _spaced(runs, tables)
        uploaded = None if described else cupy().asarray(runs)
        uploaded_at = 0 if uploaded is None else address(uploaded)
        head = _ROWS_HEAD.pack(tables, runs_per_table, length, team, lanes, uploaded_at, repeats)
        packed = (head + described).ljust(_ROWS_TYPE.itemsize, b"\0")
        return np.frombuffer(packed, _ROWS_TYPE), uploaded

    def reading(self, runs: np.ndarray) -> tuple[str, int]:
        """Name the Columns in rows.cuh that can read these runs, and a row's threads."""
        formats = runs[..., DECODER:]
        first = formats[:1].tobytes()
        if len(runs) > 1 and len(self._dtypes) > 1 and formats.tobytes() != first * len(runs):
            distinct = {run.tobytes(): run for run in formats}.values()
            found = {self._reading_of(run) for run in distinct}
            return found.pop() if len(found) == 1 else self._general
        if first not in self._readings:
            self._readings[first] = self._reading_of(formats[0]) if len(runs) else self._general
        return self._readings[first]

    def _reading_of(self, formats: np.ndarray) -> tuple[str, int]:
        job, names, lanes = self.job, [], 1
        has_lists = any(encoding.listed is not None for encoding in job.encodings)
        if has_lists or job.truth > 1 or job.predictions != 1:
            return self._general
        for number, class_stride in formats.tolist():
            decoder, name = job.decoders[number], DTYPES[self._dtypes[number]]
            if decoder.lookup is not None:
                return self._general
            if decision := decoder.decision:
                name = f"{'Highest' if decision.cuts is None else 'Cut'}<{name}>"
                if class_stride == decoder.dtype.itemsize:
                    most = min(
                        decision.classes * class_stride // _BYTES_PER_LANE, _WARP, self.threads
                    )
                    lanes = max(lanes, 1 << most.bit_length() >> 1)
            names.append(name)
        names = ["Absent"] * (job.truth == 0) + names + ["Absent"] * (not job.weighted)
        ignores = "false" if job.encodings[-1].ignored is None else "true"
        return f"Columns<{', '.join(names)}, {ignores}>", lanes


def _spaced(runs: np.ndarray, tables: int) -> tuple[int, bytes]:
    """Describe runs that are evenly spaced, in all or in each table; or else give no bytes."""
    for stretches in dict.fromkeys((1, tables)):
        if stretches * runs.shape[1] <= INLINE_COLUMNS:
            by_stretch = runs.reshape(stretches, -1, *runs.shape[1:])
            changes = by_stretch[:, 1:] - by_stretch[:, :-1]
            if not (changes[:, 0, :, ADDRESS + 1 :].any() or (changes != changes[:, :1]).any()):
                steps = changes[:, 0, :, ADDRESS].tobytes().ljust(len(_NO_STEPS), b"\0")
                return len(runs) // stretches, steps + by_stretch[:, 0].tobytes()
    return 1, b""


def _grid_for(job: Job, device: int) -> tuple[int, tuple[int, int]]:
    """Return the threads in a block, the blocks that share a table, and how many tables at once."""
    resident, tables = card(device).processors * TUNING.blocks_per_processor, max(job.tables, 1)
    threads, work = TUNING.threads, job.samples * job.scores_per_row
    if tables > resident:
        threads = min(threads, max(work // _ROWS_PER_THREAD // _WARP * _WARP, _FEWEST_THREADS))
    blocks = min(resident // tables, work // (threads * _ROWS_PER_THREAD))
    if tables > resident // _WAVES + 1:
        blocks = max(blocks, min(_WAVES * resident // tables, work // _ROWS_PER_WAVE))
    blocks = max(blocks, 1 + job.samples // _MOST_ROWS_PER_BLOCK)
    return threads, (blocks, min(tables, _WAVES * resident * (TUNING.threads // threads)))
