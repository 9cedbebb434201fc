"""Sort what the units of a bootstrap add to each feature into segments."""

import numpy as np

from fastmetrics.backends.protocol import (
    BLOCK_BITS,
    FALSE_ALARM,
    HIT,
    MISS,
    TAG_BITS,
    Blocks,
    Listing,
    Piece,
)
from fastmetrics.counts.sorting import sort_keys
from fastmetrics.runtime.arrays import run_starts


def list_segments(listing: Listing) -> Piece:
    units, weights = listing.source.size, listing.weights
    cells = listing.cells.take(listing.source, axis=1)
    entry = np.flatnonzero(cells >= 0 if listing.hits is None else cells != listing.hits)
    model = entry // units
    unit = entry - model * units
    number, slot = cells.take(entry) + model * listing.cells_per_model, listing.slot[unit]
    if weights is not None:
        rows = listing.source[unit]
        weights = weights[rows] if weights.ndim == 1 else weights[model, rows]
    if listing.splits_errors:
        number, slot, weights = _split_errors(number, slot, weights, listing.classes)
    return make_piece(listing.blocks, number, slot, weights)


def _split_errors(
    number: np.ndarray, slot: np.ndarray, weights: np.ndarray | None, width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Enter each error as a miss and as a false alarm, which take 2K features and not K^2."""
    rest = number // width
    predicted, true = number - rest * width, rest - rest // width * width
    wrong = true != predicted
    by_truth = np.where(wrong, (number - predicted) << TAG_BITS | MISS, number << TAG_BITS | HIT)
    false_alarms = ((number - true * width) << TAG_BITS | FALSE_ALARM)[wrong]
    weights = None if weights is None else np.concatenate([weights, weights[wrong]])
    return np.concatenate([by_truth, false_alarms]), np.concatenate([slot, slot[wrong]]), weights


def make_piece(
    blocks: Blocks, feature: np.ndarray, slot: np.ndarray, weights: np.ndarray | None
) -> Piece:
    """Sort entries, which say that the unit in ``slot`` adds its weight to ``feature``."""
    shift = BLOCK_BITS + (len(blocks.bits) - 1).bit_length()
    numbers = None
    if feature.size and int(feature.max()) >> (63 - shift):
        numbers = np.unique(feature)
        feature = np.searchsorted(numbers, feature)
    key, order = sort_keys(feature << shift | slot, weights is not None, BLOCK_BITS)
    weights = None if weights is None else weights.take(order)
    starts = run_starts(key >> BLOCK_BITS)
    offsets = key.astype(np.uint16) & (1 << BLOCK_BITS) - 1
    heads, entries = key[starts], key.size
    del key, order
    feature_starts = run_starts(heads >> shift)
    fields = np.zeros((starts.size, 4), np.int64)
    fields[feature_starts[1:], 1] = 1
    fields[:, 1] = fields[:, 1].cumsum()
    fields[:, 0], fields[:, 2] = (heads & (1 << shift) - 1) >> BLOCK_BITS, starts
    fields[:-1, 3], fields[-1:, 3] = starts[1:], entries
    features = heads[feature_starts] >> shift
    features = features if numbers is None else numbers[features]
    return Piece(features, fields, offsets, np.empty(0) if weights is None else weights)
