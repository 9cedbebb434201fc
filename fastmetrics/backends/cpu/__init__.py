"""The Numba back end."""

from collections.abc import Sequence
from math import isqrt

import numpy as np

from fastmetrics.backends.cpu import curve_kernels, draw_kernels, feature_sums, leads, segments
from fastmetrics.backends.cpu.adder import CpuAdder
from fastmetrics.backends.cpu.bit_masks import are_bytes, most_classes, suits_masks
from fastmetrics.backends.cpu.counter import BinCounter, SortCounter
from fastmetrics.backends.protocol import (
    Adder,
    Blocks,
    Counter,
    Decoder,
    Job,
    Segments,
    Summer,
    Totals,
)
from fastmetrics.runtime.arrays import Array, to_host

WORKING_BYTES = 160 << 20
_USUAL_CLASSES = 32
_CACHED_BINS = 1 << 16
_CHEAP_BINS = 1 << 11  # so few are cleared and searched in about a microsecond


class CpuBackend:
    resample = staticmethod(draw_kernels.resample)
    count_draws = staticmethod(draw_kernels.count_draws)
    resample_curves = staticmethod(curve_kernels.resample_curves)
    add_rows = staticmethod(draw_kernels.add_rows)
    list_segments = staticmethod(segments.list_segments)
    largest_leads = staticmethod(leads.largest_leads)

    def prepare_sums(self, blocks: Blocks, panels: Sequence[Segments], draws: int) -> Summer:
        # Each panel may list all the units once more, for the supports.
        entries = sum(own.offsets.size - blocks.units for own in panels)
        sizes = sum(len(own.fields) for own in panels), entries
        if len(panels) > 1 and feature_sums.suits_feature_sums(blocks, draws, *sizes):
            return feature_sums.FeatureSums(blocks, panels)
        return lambda *resamples: (self.resample(blocks, own, *resamples) for own in panels)

    def asarray(self, array: Array) -> Array:
        return to_host(array)

    def as_doubles(self, array: Array) -> Array:
        return array.astype(np.float64, copy=False)

    def working_bytes(self) -> int:
        return WORKING_BYTES

    def first_span(
        self, decoders: tuple[Decoder, ...], tables: int, samples: int, margins_suffice: bool
    ) -> int:
        bins = max(samples, _CHEAP_BINS // max(tables, 1))
        if margins_suffice and samples < _USUAL_CLASSES**2:
            return max(bins // 16, min(samples, 16), 2)
        span = min(isqrt(bins), _USUAL_CLASSES)
        if margins_suffice and are_bytes(decoders):  # bit masks count margins only up to here
            span = min(span, most_classes("margins"))
        return max(span, 2)

    def prefers_margins(self, job: Job) -> bool:
        few_bytes = suits_masks(job) and job.encodings[-1].span <= most_classes("margins")
        return few_bytes or job.cells > min(job.samples, max(_CACHED_BINS, job.samples // 32))

    def prepare(self, job: Job) -> Counter:
        return SortCounter(job) if job.layout == "sparse" else BinCounter(job)

    def prepare_adder(self, job: Job, dense: bool) -> Adder:
        return CpuAdder(self.prepare(job))

    def find_culprit(self, totals: Totals) -> None:
        """A batch with one was refused."""
