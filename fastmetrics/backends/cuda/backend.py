"""The CuPy back end, bound to one GPU. That must be the current device whenever it is used."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import isqrt

import numpy as np

from fastmetrics.backends.cuda import resampling
from fastmetrics.backends.cuda.counters import BinCounter, SortCounter
from fastmetrics.backends.cuda.launch import launch_over
from fastmetrics.backends.cuda.survey import culprit_in
from fastmetrics.backends.protocol import (
    Adder,
    Blocks,
    Counter,
    Culprit,
    Decoder,
    Job,
    Listing,
    Piece,
    Segments,
    Summer,
    Totals,
)
from fastmetrics.counts.curve import Area, Curve, Side, area_sums
from fastmetrics.runtime.arrays import Array, cupy, on_gpu, widen_bfloat

# Bins that no row falls in cost only their zeroing, so the first windows are generous.
_FIRST_CLASSES = {True: 4096, False: 2048}  # for margins, and for whole tables
_FIRST_BINS = 1 << 23
_FREE_CELLS = 1 << 14
_SHARE_OF_MEMORY = 4
_MOST_WORKING_BYTES = 4 << 30  # larger chunks are no quicker


@dataclass(frozen=True)
class CudaBackend:
    device: int

    def asarray(self, array: Array) -> Array:
        if on_gpu(array):
            return array
        array = widen_bfloat(array)
        return cupy().asarray(np.asarray(array, array.dtype.newbyteorder("="), order="C"))

    def as_doubles(self, array: Array) -> Array:
        if array.dtype != np.float32:
            return array.astype(np.float64, copy=False)
        out = cupy().empty(array.shape)
        launch_over("widen_singles", self.device, out.size, array.ravel(), out.size, out)
        return out

    def working_bytes(self) -> int:
        free, _ = cupy().cuda.Device(self.device).mem_info
        free += cupy().get_default_memory_pool().free_bytes()
        return min(free // _SHARE_OF_MEMORY, _MOST_WORKING_BYTES)

    def first_span(
        self, decoders: tuple[Decoder, ...], tables: int, samples: int, margins_suffice: bool
    ) -> int:
        bins = _FIRST_BINS // max(tables, 1)
        if margins_suffice:
            span = bins // 6
        else:  # with one code to spare for an ignored label
            span = isqrt(min(bins, max(4 * samples, _FREE_CELLS // max(tables, 1)))) - 1
        return max(min(span, _FIRST_CLASSES[margins_suffice]), 2)

    def prefers_margins(self, job: Job) -> bool:
        return True

    def prepare(self, job: Job) -> Counter:
        return (SortCounter if job.layout == "sparse" else BinCounter)(job, self.device)

    def prepare_adder(self, job: Job, dense: bool) -> Adder:
        if dense:
            return BinCounter(replace(job, layout="dense"), self.device)
        return SortCounter(replace(job, layout="sparse"), self.device)

    def find_culprit(self, totals: Totals) -> Culprit | None:
        cupy().cuda.Device(self.device).synchronize()
        return culprit_in(totals.report.tolist())

    def list_segments(self, listing: Listing) -> Piece:
        return resampling.list_segments(self.device, listing)

    def resample(
        self, blocks: Blocks, segments: Segments, draws: Array, seed: int, first: int, count: int
    ) -> Array:
        return resampling.resample(self.device, blocks, segments, draws, seed, first, count)

    def prepare_sums(self, blocks: Blocks, panels: Sequence[Segments], draws: int) -> Summer:
        return lambda *resamples: (self.resample(blocks, own, *resamples) for own in panels)

    def count_draws(self, blocks: Blocks, draws: Array, seed: int, first: int, count: int) -> Array:
        return self.resample(blocks, resampling.each_unit_apart(blocks), draws, seed, first, count)

    def resample_curves(
        self, blocks: Blocks, curves: Sequence[tuple[Curve, Area]], draws: Array, seed: int,
        first: int, count: int,
    ) -> Array:  # fmt: skip
        drawn = self.count_draws(blocks, draws, seed, first, count)

        def weights(side: Side) -> Array:
            return (
                drawn[side.rows]
                if side.weights is None
                else drawn[side.rows] * side.weights[:, None]
            )

        sums = [
            area_sums(own, area, weights(own.positives), weights(own.negatives))
            for own, area in curves
        ]
        return np.stack(sums, axis=1)

    def add_rows(self, out: Array, index: Array, values: Array, scale: Array) -> None:
        rows, count = index.size, values.shape[1]
        launch_over("add_rows", self.device, rows * count, out, index, values, scale, rows, count)

    def largest_leads(self, centred: Array, scale: float, inverse: Array) -> Array:
        centred = (centred / scale).astype(np.float32, order="C")
        out = cupy().empty(centred.shape, np.float32)
        launch_over("largest_leads", self.device, out.size, centred, inverse, *out.shape, out)
        return out
