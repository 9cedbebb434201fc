"""Add up resamples a feature at a time, for features that few units of any one block add to.

Adding a block's units then costs less than fetching each feature's sums again for every block. And
all the panels can share one draw.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numba import float64, int32, int64, uint8, uint64

from fastmetrics.backends.cpu.draw_kernels import MOST_DRAWN_BYTES, count_draws
from fastmetrics.backends.protocol import Blocks, Segments
from fastmetrics.runtime.intrinsics import LANES, add_lanes, prefetch
from fastmetrics.runtime.jit import kernel, reads, writes

_SHORT_SEGMENT = 4  # entries, on average
_FEWEST_BLOCKS = 8
_AHEAD = 16  # units, whose draws are fetched early


class _Lists(NamedTuple):
    starts: np.ndarray  # each feature's first entry, and one past the last
    units: np.ndarray
    weights: np.ndarray


def suits_feature_sums(blocks: Blocks, draws: int, segments: int, entries: int) -> bool:
    has_no_pools = draws == blocks.units
    fits = len(blocks.bits) >= _FEWEST_BLOCKS and blocks.units * LANES <= MOST_DRAWN_BYTES
    return has_no_pools and fits and entries < _SHORT_SEGMENT * segments


class FeatureSums:
    def __init__(self, blocks: Blocks, panels: Sequence[Segments]) -> None:
        self._blocks, self._lists = blocks, [_by_feature(blocks, own) for own in panels]

    def __call__(
        self, draws: np.ndarray, seed: int, first: int, count: int
    ) -> Iterator[np.ndarray]:
        drawn = [
            count_draws(self._blocks, draws, seed, first + base, LANES)
            for base in range(0, count, LANES)
        ]
        for lists in self._lists:
            out = np.empty((len(drawn), lists.starts.size - 1, LANES))
            for own, sums in zip(drawn, out, strict=True):
                _add_features(own, *lists, sums)
            yield np.ascontiguousarray(out.transpose(1, 0, 2).reshape(out.shape[1], -1)[:, :count])


def _by_feature(blocks: Blocks, segments: Segments) -> _Lists:
    """The entries are in the order of their features already."""
    block, feature, start, stop = segments.fields.T
    steps = np.zeros(segments.offsets.size + 1, np.int32)
    steps[start] = blocks.start[block]
    steps[stop] -= blocks.start[block].astype(np.int32)
    sizes = np.bincount(feature, stop - start, segments.features).astype(np.int64)
    units = steps[:-1].cumsum(dtype=np.int32) + segments.offsets
    return _Lists(np.append(0, sizes.cumsum()), units, segments.weights)


@kernel(reads(uint8, 2), reads(int64), reads(int32), reads(float64), writes(float64, 2))
def _add_features(
    drawn: np.ndarray, starts: np.ndarray, units: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    drawn_at, units_at = int64(drawn.ctypes.data), int64(units.ctypes.data)
    for feature in range(len(out)):
        start, stop = starts[feature], starts[feature + 1]
        for ahead in range(start + _AHEAD, min(stop + _AHEAD, start + 4 * _AHEAD, units.size)):
            prefetch(drawn_at + LANES * units[uint64(ahead)])
        out[feature] = 0
        out_at, own_at = int64(out.ctypes.data) + 8 * LANES * feature, units_at + 4 * start
        if weights.size:
            weights_at = int64(weights.ctypes.data) + 8 * start
            add_lanes(out_at, drawn_at, own_at, weights_at, stop - start, LANES, int32)
        else:
            add_lanes(out_at, drawn_at, own_at, None, stop - start, LANES, int32)
