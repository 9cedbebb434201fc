"""Walk down a curve once for many resamples, each in a lane of its own."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numba import float64, int32, int64, uint8, uint64

from fastmetrics.backends.cpu.draw_kernels import MOST_DRAWN_BYTES, count_draws
from fastmetrics.backends.protocol import Blocks
from fastmetrics.counts.curve import NEGATIVES, OWN_SUM, POSITIVES, Area, Curve
from fastmetrics.runtime.intrinsics import LANES, add_lanes, array_at, prefetch, stack_words
from fastmetrics.runtime.jit import Kernel, compile_kernel, reads, writes

_AHEAD = 12  # units, whose draws are fetched early
_NO_WEIGHTS = np.empty(0)


def resample_curves(
    blocks: Blocks, curves: Sequence[tuple[Curve, Area]], draws: np.ndarray, seed: int, first: int,
    count: int,
) -> np.ndarray:  # fmt: skip
    # With more than a million units, fewer resamples are drawn at once.
    lanes = next((n for n in (LANES, 16) if n * blocks.units <= MOST_DRAWN_BYTES), 4)
    out = np.zeros((-(-count // lanes), len(curves), 3, lanes))
    for step, of_step in enumerate(out):
        drawn = count_draws(blocks, draws, seed, first + step * lanes, lanes)
        for (curve, area), sums in zip(curves, of_step, strict=True):
            positives, negatives, *ranks = curve
            weights = [
                _NO_WEIGHTS if s.weights is None else s.weights for s in (positives, negatives)
            ]
            walk = _walk_kernel(lanes, area, positives.weights is not None)
            walk(drawn, positives.rows, negatives.rows, *weights, *ranks, sums)
        del drawn  # before the next is made
    return out.transpose(2, 1, 0, 3).reshape(3, len(curves), -1)[..., :count]


@cache
def _walk_kernel(lanes: int, area: Area, weighted: bool) -> Kernel:
    is_roc = area == "roc"

    def walk(
        drawn: np.ndarray, positives: np.ndarray, negatives: np.ndarray,
        positive_weights: np.ndarray, negative_weights: np.ndarray, above: np.ndarray,
        reached: np.ndarray, found: np.ndarray, sums: np.ndarray,
    ) -> None:  # fmt: skip
        own, true, false = sums[OWN_SUM], sums[POSITIVES], sums[NEGATIVES]
        gained = array_at(stack_words(LANES), lanes, float64)

        drawn_at = int64(drawn.ctypes.data)
        gained[:] = 0

        def add(
            totals: np.ndarray, units: np.ndarray, weights: np.ndarray, start: int, stop: int
        ) -> None:
            for ahead in range(start + _AHEAD, min(stop + _AHEAD, units.size)):
                prefetch(drawn_at + lanes * units[uint64(ahead)])
            totals_at, units_at = int64(totals.ctypes.data), int64(units.ctypes.data) + 4 * start
            if weighted:
                weights_at = int64(weights.ctypes.data) + 8 * start
                add_lanes(totals_at, drawn_at, units_at, weights_at, stop - start, lanes, int32)
            else:
                add_lanes(totals_at, drawn_at, units_at, None, stop - start, lanes, int32)

        first = passed = 0
        while first < positives.size:
            last, is_tied = int64(found[first]), reached[first] > above[first]
            if is_roc and not is_tied:  # positives with no negative between them count alike
                while last < positives.size and reached[last] == reached[first]:
                    last += 1
            add(gained, positives, positive_weights, first, last)
            if is_roc and is_tied:
                add(false, negatives, negative_weights, passed, int64(above[first]))
                passed = int64(above[first])
                for lane in range(lanes):
                    own[lane] += 0.5 * gained[lane] * false[lane]
            add(false, negatives, negative_weights, passed, int64(reached[first]))
            share = 0.5 if is_tied else 1.0
            for lane in range(lanes):
                true[lane] += gained[lane]
                if is_roc:
                    own[lane] += share * gained[lane] * false[lane]
                else:
                    called = true[lane] + false[lane]
                    own[lane] += gained[lane] * (true[lane] / (called if called > 0 else 1.0))
                gained[lane] = 0
            first, passed = last, int64(reached[first])
        add(false, negatives, negative_weights, passed, negatives.size)

    units, weights = reads(int32), reads(float64)
    signature = (
        reads(uint8, 2),
        units,
        units,
        weights,
        weights,
        units,
        units,
        units,
        writes(float64, 2),
    )
    return compile_kernel(walk, signature, f"{lanes}_{area}_{weighted:d}")
