"""Launch the kernels that list what units add to, and those that draw and add them up."""

import numpy as np

from fastmetrics.backends.cuda.jobs import DTYPES
from fastmetrics.backends.cuda.launch import (
    SORTING_BYTES,
    card,
    launch,
    launch_over,
    light_grid,
    struct,
)
from fastmetrics.backends.protocol import BLOCK_BITS, Blocks, Listing, Piece, Segments
from fastmetrics.runtime.arrays import Array, cupy, to_host

_LISTING_THREADS = 512
_WARP = 32
_RESAMPLES_PER_THREAD = 16
_WIDEST_TEAM = 8  # its loads then span all the banks of shared memory


def list_segments(device: int, listing: Listing) -> Piece:
    xp, cells, weights = cupy(), listing.cells, listing.weights
    models, rows = cells.shape
    blocks, sides = len(listing.blocks.bits), 2 if listing.splits_errors else 1
    described = struct(
        models, rows, blocks, listing.cells_per_model, listing.classes, listing.hits is not None,
        sides, weights is not None, rows * (weights is not None and weights.ndim > 1),
    )  # fmt: skip
    inputs = (
        described, cells, listing.source, listing.blocks.start,
        cells if listing.hits is None else listing.hits.astype(cells.dtype),
        xp.empty(0) if weights is None else weights.ravel(),
    )  # fmt: skip
    across = min(blocks, light_grid(device))
    grid = across, min(models * sides, light_grid(device) // across)

    def run(writes: str, sizes: Array, entries: int, segments: int) -> tuple[Array, Array, Array]:
        lists = (
            xp.empty((segments, 4), np.int64),
            xp.empty(entries, np.uint16),
            xp.empty(0 if weights is None else entries),
        )
        name = f"list_segments<{DTYPES[cells.dtype]}, {writes}>"
        launch(
            name, device, grid, _LISTING_THREADS, *inputs, sizes, *lists, shared_bytes=SORTING_BYTES
        )
        return lists

    items = blocks * models * sides
    sizes = xp.empty(2 * items, np.int64)
    run("false", sizes, 0, 0)
    ends = sizes.cumsum()
    entries, entries_and_segments = to_host(ends[items - 1 :: items]).tolist()
    fields, offsets, own_weights = run("true", ends, entries, entries_and_segments - entries)
    numbers = fields[:, 1].copy()
    features = np.unique(numbers)
    fields[:, 1] = np.searchsorted(features, numbers)
    return Piece(to_host(features), fields, offsets, own_weights)


def each_unit_apart(blocks: Blocks) -> Segments:
    """Make every unit a feature of its own."""
    unit = cupy().arange(blocks.units)
    block = np.searchsorted(blocks.start, unit, side="right") - 1
    offsets = (unit - blocks.start[block]).astype(np.uint16)
    fields = np.stack([block, unit, unit, unit + 1], axis=1)
    return Segments(blocks.start, fields, offsets, cupy().empty(0), blocks.units)


def resample(
    device: int, blocks: Blocks, segments: Segments, draws: Array, seed: int, first: int, count: int
) -> Array:
    strata, block_count = len(blocks.strata) - 1, len(blocks.bits)
    totals = cupy().empty((block_count, count), np.int64)
    # Each thread draws a long chain of binomials, so they are spread as thinly as can be.
    launch_over(
        "draw_totals", device, strata * count,
        blocks.strata, strata, blocks.share, draws, draws.shape[1], seed, first, count, totals,
        threads=_WARP,
    )  # fmt: skip
    lists = blocks.bits, block_count, totals, segments.first, segments.fields
    # Whole numbers add up twice as fast, and no device could hold 2^32 units.
    weighted = segments.weights.size > 0
    out = cupy().zeros((segments.features, count), np.float64 if weighted else np.uint32)
    team = _WIDEST_TEAM
    while _RESAMPLES_PER_THREAD * team << BLOCK_BITS > card(device).shared_bytes:
        team //= 2
    tile = _RESAMPLES_PER_THREAD * team
    across = min(block_count, light_grid(device))
    launch(
        f"sum_segments<{team}, {DTYPES[out.dtype]}>", device,
        (across, min(-(-count // tile), 4 * light_grid(device) // across)), 1024,
        *lists, segments.offsets, segments.weights, seed, first, count, out,
        shared_bytes=tile << BLOCK_BITS,
    )  # fmt: skip
    out = out.astype(np.float64, copy=False)
    launch_over(
        "sum_single_units", device, totals.size, *lists, segments.weights, weighted, count, out
    )
    return out
