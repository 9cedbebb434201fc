"""Sort the positives and the negatives apart, and merge them into a curve."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastmetrics.counts.curve import Curve, Side, descending_keys, interleave
from fastmetrics.curves.scored import DROPPED, Judged, Scored
from fastmetrics.runtime.arrays import Array


class Contrast(NamedTuple):
    """Some classes, each against the rest, whose rows are pooled in one curve."""

    places: tuple[int, ...]  # -1 for a class that the truth lacks
    is_reversed: bool = False  # low scores speak for it


def curve_of(
    scored: Scored, model: int, within: Array | None, contrast: Contrast, keeps_rows: bool
) -> Curve:
    """Take one model's scores of the rows ``within`` a group, or of all."""
    parts = [scored.judged(model, place) for place in contrast.places]
    positives, negatives = [], []
    for part, place in zip(parts, contrast.places, strict=True):
        truth = part.truth if within is None else part.truth[within]
        wanted = (1 if scored.classes.multilabel else place) if place >= 0 else DROPPED - 1
        is_positive = truth == wanted
        positives.append(is_positive)
        negatives.append((truth != DROPPED) > is_positive)
    (positive_keys, positive_side), (negative_keys, negative_side) = (
        _sorted_side(parts, flags, within, contrast.is_reversed, keeps_rows)
        for flags in (positives, negatives)
    )
    return Curve(positive_side, negative_side, *interleave(positive_keys, negative_keys))


def _sorted_side(
    parts: Sequence[Judged], flags: Sequence[Array], within: Array | None, is_reversed: bool,
    keeps_rows: bool,
) -> tuple[Array, Side]:  # fmt: skip
    weights = parts[0].weights
    needs_rows = keeps_rows or weights is not None
    all_rows, scores = [], []
    for part, own in zip(parts, flags, strict=True):
        rows = np.flatnonzero(own) if within is None else within[np.flatnonzero(own)]
        scores.append(part.scores[rows])
        all_rows.append(rows.astype(np.int32) if needs_rows else rows[:0].copy())
    rows, keys = _joined(all_rows), descending_keys(_joined(scores))
    del scores
    keys = ~keys if is_reversed else keys
    if needs_rows:
        rows = rows[np.argsort(keys)]
    keys.sort()
    return keys, Side(
        keys.size, rows if keeps_rows else None, None if weights is None else weights[rows]
    )


def _joined(arrays: list[Array]) -> Array:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
