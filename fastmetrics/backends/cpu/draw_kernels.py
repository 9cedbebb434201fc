"""Draw bootstrap resamples 64 at a time, one byte lane each, and add them up by feature."""

import numpy as np
from numba import float64, int64, uint8, uint16, uint64
from numba.extending import register_jitable

from fastmetrics.backends.cpu.random_streams import STEP, binomial, mix, quick_binomial, stream
from fastmetrics.backends.protocol import BLOCK_BITS, Blocks, Segments
from fastmetrics.runtime.arrays import address
from fastmetrics.runtime.intrinsics import LANES, add_lanes, array_at, prefetch, stack_words
from fastmetrics.runtime.jit import kernel, reads, writes

_BLOCK_WORDS = (LANES << BLOCK_BITS) // 8
_PICKS = 64 // BLOCK_BITS  # units picked by one random word
MOST_DRAWN_BYTES = 64 << 20  # for the counts of all units, in each thread
_CACHE_LINE = 64
_NO_COUNTS = np.empty((0, 0), np.uint8)


def resample(
    blocks: Blocks, segments: Segments, draws: np.ndarray, seed: int, first: int, count: int
) -> np.ndarray:
    # The kernel adds 64 lanes even to a narrower row; the extra ones are zero.
    out = np.zeros(segments.features * count + LANES)
    _resample(*blocks[:3], *segments[:4], draws, seed, first, count, out, _NO_COUNTS)
    return out[:-LANES].reshape(segments.features, count)


def count_draws(blocks: Blocks, draws: np.ndarray, seed: int, first: int, count: int) -> np.ndarray:
    no_segments = (
        np.zeros(len(blocks.bits) + 1, np.int64), np.empty((0, 4), np.int64),
        np.empty(0, np.uint16), np.empty(0),
    )  # fmt: skip
    # Units are read in a random order, so none should straddle two cache lines.
    room = np.empty(blocks.units * count + _CACHE_LINE, np.uint8)
    counts = room[-address(room) % _CACHE_LINE :][: blocks.units * count].reshape(-1, count)
    _resample(*blocks[:3], *no_segments, draws, seed, first, count, np.empty(0), counts)
    return counts


@kernel(
    *(reads(int64), reads(float64), reads(int64)),
    *(reads(int64), reads(int64, 2), reads(uint16), reads(float64)),
    *(reads(int64, 2), int64, int64, int64, writes(float64), writes(uint8, 2)),
)
def _resample(
    strata: np.ndarray, share: np.ndarray, bits: np.ndarray, first_segment: np.ndarray,
    fields: np.ndarray, offsets: np.ndarray, weights: np.ndarray, draws: np.ndarray, seed: int,
    first: int, count: int, out: np.ndarray, counts: np.ndarray,
) -> None:  # fmt: skip
    """Unless ``counts`` is empty, also write there how often each unit was drawn."""
    # A unit is drawn about once, so a byte holds it, and 16 bits hold a whole block.
    drawn_at = stack_words(_BLOCK_WORDS)
    remaining, totals = (
        array_at(stack_words(LANES), LANES, int64),
        array_at(stack_words(LANES), LANES, int64),
    )
    offsets_at, weights_at = int64(offsets.ctypes.data), int64(weights.ctypes.data)
    for base in range(0, count, LANES):
        width, next_unit = min(LANES, count - base), 0
        for stratum in range(strata.size - 1):
            for lane in range(width):
                remaining[lane] = draws[stratum, base + lane if draws.shape[1] > 1 else 0]
            for block in range(strata[stratum], strata[stratum + 1]):
                chance = share[block]
                for lane in range(width):
                    state = stream(seed, first + base + lane, 2 * block)
                    totals[lane] = quick_binomial(state, remaining[lane], chance)
                for lane in range(width):
                    if totals[lane] < 0:
                        state, left = stream(seed, first + base + lane, 2 * block), remaining[lane]
                        totals[lane] = binomial(state, left, chance) if chance < 1 else left
                    remaining[lane] -= totals[lane]
                begin, end = first_segment[block], first_segment[block + 1]
                if (bits[block] == 0 or begin == end) and not counts.size:
                    for segment in range(begin, end):
                        weight = weights[fields[segment, 2]] if weights.size else 1.0
                        target = out[fields[segment, 1] * count + base :]
                        for lane in range(width):
                            target[lane] += weight * totals[lane]
                    continue
                drawn = array_at(drawn_at, LANES << bits[block], uint8)
                for i in range(drawn.size):
                    drawn[i] = 0
                mask = uint64((1 << bits[block]) - 1)
                for lane in range(width):
                    state = stream(seed, first + base + lane, 2 * block + 1)

                    def pick(word: int, picks: int) -> None:
                        for place in range(picks):
                            unit = (word >> uint64(BLOCK_BITS * place)) & mask
                            drawn[unit * uint64(LANES) + uint64(lane)] += uint8(1)

                    for _ in range(totals[lane] // _PICKS):
                        state += STEP
                        pick(mix(state), _PICKS)
                    pick(mix(state + STEP), totals[lane] % _PICKS)
                if counts.size:
                    _copy_lanes(drawn, counts[next_unit:], base, width)
                    next_unit += 1 << bits[block]
                for segment in range(begin, end):
                    prefetch(offsets_at + 2 * fields[min(segment + 4, end - 1), 2])
                    entry, entries = fields[segment, 2], fields[segment, 3] - fields[segment, 2]
                    target_at = int64(out.ctypes.data) + 8 * (fields[segment, 1] * count + base)
                    if weights.size:
                        add_lanes(
                            target_at,
                            drawn_at,
                            offsets_at + 2 * entry,
                            weights_at + 8 * entry,
                            entries,
                            LANES,
                            uint16,
                        )
                    else:
                        add_lanes(
                            target_at,
                            drawn_at,
                            offsets_at + 2 * entry,
                            None,
                            entries,
                            LANES,
                            uint16,
                        )


@register_jitable
def _copy_lanes(drawn: np.ndarray, counts: np.ndarray, base: int, width: int) -> None:
    for unit in range(drawn.size // LANES):
        source, target = drawn[unit * LANES :], counts[unit, base:]
        for lane in range(uint64(width)):
            target[lane] = source[lane]


@kernel(writes(float64, 2), reads(int64), reads(float64, 2), reads(float64))
def add_rows(out: np.ndarray, index: np.ndarray, values: np.ndarray, scale: np.ndarray) -> None:
    for row in range(index.size):
        if index[row] >= 0:
            target, source, factor = out[index[row]], values[row], scale[row]
            for lane in range(source.size):
                target[lane] += factor * source[lane]


def binomials(
    trials: np.ndarray, chances: np.ndarray, seed: int, first: int, purposes: np.ndarray
) -> np.ndarray:
    """Draw binomials for (purposes, resamples), each from the stream of its own pair."""
    out = np.empty_like(trials)
    _binomials(trials, chances, seed, first, purposes, out)
    return out


@kernel(reads(int64, 2), reads(float64), int64, int64, reads(int64), writes(int64, 2))
def _binomials(
    trials: np.ndarray, chances: np.ndarray, seed: int, first: int, purposes: np.ndarray,
    out: np.ndarray,
) -> None:  # fmt: skip
    for row in range(purposes.size):
        for resample in range(trials.shape[1]):
            state, n = stream(seed, first + resample, purposes[row]), trials[row, resample]
            quick = quick_binomial(state, n, chances[row])
            out[row, resample] = quick if quick >= 0 else binomial(state, n, chances[row])
