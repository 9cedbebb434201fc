"""Receive a pass's report and, after a miss, find out which keys the rows hold."""

import numpy as np

from fastmetrics.backends.cuda.jobs import DeviceJob
from fastmetrics.backends.cuda.launch import MOST_ENCODINGS, launch_over
from fastmetrics.backends.protocol import IRREGULAR, MISSING, Culprit, Fault
from fastmetrics.runtime.arrays import cupy, to_host

# The words of a Report in keys.cuh.
EXTENT, FAULT, _LOWEST, _HIGHEST = 1, 2, 3, 3 + MOST_ENCODINGS
_CULPRITS = _HIGHEST + MOST_ENCODINGS
REPORT_WORDS = _CULPRITS + 2
_SAMPLED_ROWS = 1 << 18


def new_outbox(words: int) -> tuple[np.ndarray, int]:
    """Return host memory that a kernel can write to, which saves a copy, and its address."""
    memory = cupy().cuda.alloc_pinned_memory(8 * words)
    return np.frombuffer(memory, np.int64, words), memory.ptr


def has_missed(report: list[int]) -> bool:
    return any(report[FAULT:])


def culprit_in(report: list[int]) -> Culprit | None:
    for argument, word in zip(("y_true", "y_pred"), report[_CULPRITS:], strict=True):
        if word:
            return Culprit(argument, ~word ^ MISSING)
    return Culprit("sample_weight", IRREGULAR) if report[FAULT] else None


class CudaMiss:
    """The reports of one or more passes, each with the row of every run at which it started."""

    def __init__(
        self, on_device: DeviceJob, runs: np.ndarray, length: int,
        reports: list[tuple[int, int, list[int]]],
    ) -> None:  # fmt: skip
        self._on_device, self._runs, self._length = on_device, runs, length
        self.fault: Fault | None = None
        for first_row, rows, report in reports:
            if report[FAULT] and self.fault is None:
                position, column = divmod(~report[FAULT], runs.shape[1])
                self.fault = Fault(position // rows, first_row + position % rows, column)
        self._reports = [report for _, _, report in reports]
        self.extremes = list(map(self._extremes_of, range(len(on_device.job.encodings))))

    def _extremes_of(self, number: int) -> list[int]:
        """Rows that were counted are known only to lie within the codes, up to the extent."""
        job = self._on_device.job
        lows = [~report[_LOWEST + number] ^ MISSING for report in self._reports]
        highs = [report[_HIGHEST + number] ^ MISSING for report in self._reports]
        if extent := max(report[EXTENT] for report in self._reports):
            encoding = job.encodings[number]
            last = min(extent, encoding.span) if number == job.truth else encoding.span
            low, high = encoding.keys_of(np.array([0, last - 1])).tolist()
            lows, highs = [*lows, low], [*highs, high]
        return [min(lows), max(highs)]

    def keys(self, number: int, most: int, thorough: bool) -> np.ndarray | None:
        on_device, rows = self._on_device, len(self._runs) * self._length
        step = 1 if thorough else rows // _SAMPLED_ROWS | 1
        room = min(most, rows * len(on_device.job.by_column))
        table = cupy().zeros(2 << room.bit_length(), np.int64)
        found = cupy().zeros(1 + room, np.int64)
        packed, _uploaded = on_device.pack_rows(self._runs, self._length, on_device.job.tables)
        launch_over(
            "find_keys", on_device.device, rows // step + 1,
            on_device.struct, packed, number, step, table, table.size, found, room,
        )  # fmt: skip
        count = int(found[0])
        return None if count > room else np.sort(to_host(found[1 : 1 + count]))
