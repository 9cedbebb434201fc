"""The CuPy back end, bound to one GPU."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from math import isqrt
from typing import Any

import numpy as np

from fastmetrics.backends.cuda.launch import launch_over
from fastmetrics.backends.cuda.passes import SHARED_BYTES, CudaCounter
from fastmetrics.backends.protocol import Blocks, Counter, Job, Segments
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

    def first_span(self, tables: int, samples: int, margins_suffice: bool) -> int:
        # Empty cells cross the bus too.
        cells = max(
            min(max(samples >> 4, 4096 // max(tables, 1)), (1 << 19) // max(tables, 1)), 144
        )
        return min(isqrt(cells), 104)

    def prefers_margins(self, job: Job) -> bool:
        return 4 * job.cells > SHARED_BYTES or job.tables * job.cells > 1 << 16

    def prepare(self, job: Job) -> Counter:
        return CudaCounter(job, self.device)

    def resample(
        self, blocks: Blocks, segments: Segments, draws: Array, seed: int, first: int, count: int
    ) -> Array:
        strata, block_count, pitch = len(blocks.strata) - 1, len(blocks.bits), -(-count // 4) * 4
        totals = cupy().empty((block_count, count), np.int64)
        drawn = cupy().zeros((blocks.units, pitch), np.uint8)
        out = cupy().zeros((segments.features, count), np.float64)
        launch_over(
            "draw_totals", self.device, strata * count,
            blocks.strata, strata, blocks.share, draws, draws.shape[1], seed, first, count, totals,
        )  # fmt: skip
        launch_over(
            "draw_units", self.device, block_count * count,
            blocks.bits, blocks.start, block_count, totals, seed, first, count, pitch, drawn,
        )  # fmt: skip
        launch_over(
            "add_segments", self.device, len(segments.fields) * pitch // 4,
            segments.fields, len(segments.fields), segments.offsets, segments.weights,
            segments.weights.size, blocks.bits, blocks.start, totals, drawn, count, pitch, out,
        )  # fmt: skip
        return out

    def add_rows(self, out: Array, index: Array, values: Array, scale: Array) -> None:
        rows, count = index.size, values.shape[1]
        launch_over("add_rows", self.device, rows * count, out, index, values, scale, rows, count)
