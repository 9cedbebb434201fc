"""The CuPy back end, bound to one GPU."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmetrics.backends.cuda import counting
from fastmetrics.backends.cuda.launch import launch_over
from fastmetrics.backends.protocol import Blocks, Job, Layout, RawCounts, Segments, Strays
from fastmetrics.runtime.arrays import Array, cupy, on_gpu, widen_bfloat


@dataclass(frozen=True)
class CudaBackend:
    device: int

    def activate(self) -> AbstractContextManager[Any]:
        return cupy().cuda.Device(self.device)

    def asarray(self, array: Array) -> Array:
        if on_gpu(array):
            return array
        array = widen_bfloat(array)
        return cupy().asarray(np.asarray(array, array.dtype.newbyteorder("="), order="C"))

    def prefers_margins(self, job: Job) -> bool:
        return 4 * job.cells > counting.SHARED_BYTES or job.tables * job.cells > 1 << 16

    def count(self, job: Job, layout: Layout) -> RawCounts | Strays:
        return counting.count(job, layout, self.device)

    def encode(self, job: Job) -> Array:
        return counting.encode(job, self.device)

    def resample(
        self, blocks: Blocks, segments: Segments, draws: Array, seed: int, first: int, lanes: int
    ) -> Array:
        strata, count, pitch = len(blocks.strata) - 1, len(blocks.bits), -(-lanes // 4) * 4
        totals = cupy().empty((count, lanes), np.int64)
        drawn = cupy().zeros((blocks.units, pitch), np.uint8)
        out = cupy().zeros((segments.cells, lanes), np.float64)
        launch_over(
            "draw_totals", self.device, strata * lanes,
            blocks.strata, strata, blocks.share, draws, draws.shape[1], seed, first, lanes, totals,
        )  # fmt: skip
        launch_over(
            "draw_units", self.device, count * lanes,
            blocks.bits, blocks.start, count, totals, seed, first, lanes, pitch, drawn,
        )  # fmt: skip
        launch_over(
            "add_segments", self.device, len(segments.fields) * pitch // 4,
            segments.fields, len(segments.fields), segments.offsets, segments.weights,
            segments.weights.size, blocks.bits, blocks.start, totals, drawn, lanes, pitch, out,
        )  # fmt: skip
        return out

    def add_rows(self, out: Array, index: Array, values: Array, scale: Array) -> None:
        rows, lanes = index.size, values.shape[1]
        launch_over("add_rows", self.device, rows * lanes, out, index, values, scale, rows, lanes)
