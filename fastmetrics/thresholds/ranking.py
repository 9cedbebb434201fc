"""Sort one table's rows by score, where they live."""

from typing import NamedTuple

import numpy as np

from fastmetrics.backends import as_doubles
from fastmetrics.counts.sorting import sort_floats
from fastmetrics.curves.scored import DROPPED, Scored
from fastmetrics.labels.classes import Classes
from fastmetrics.runtime.arrays import Array, run_starts, to_host
from fastmetrics.runtime.limits import MAX_CUT_CLASSES

_HAS_LABEL = Classes(np.array([False, True]))


class Ranked(NamedTuple):
    """Rows in ascending order of score."""

    rows: Array
    classes: Array  # their places among the `classes_cut`
    weights: Array | None
    scores: Array  # float64
    starts: Array  # the first row of each distinct score
    score_dtype: str  # in which the user holds them

    def take(self, kept: Array, weights: Array) -> "Ranked":
        scores = self.scores[kept]
        return Ranked(
            self.rows[kept],
            self.classes[kept],
            weights,
            scores,
            run_starts(scores),
            self.score_dtype,
        )


class Place(NamedTuple):
    """Where one set of thresholds stands in a batch."""

    model: int
    within: Array | None  # the rows of its group
    label: int


def places_of(scored: Scored) -> list[Place]:
    """List what is cut, in the order of the batch."""
    if scored.per_class and not scored.classes.multilabel:
        raise TypeError(
            "y_score takes one number a row, but this fm.from_scores has one for each class. Pass "
            "the positive class's column."
        )
    labels = range(scored.classes.labels.size if scored.classes.multilabel else 1)
    return [Place(*table, label) for table in scored.tables for label in labels]


def classes_cut(scored: Scored) -> Classes:
    classes = _HAS_LABEL if scored.classes.multilabel else scored.classes
    if classes.labels.size > MAX_CUT_CLASSES:
        raise ValueError(
            f"y_true has {classes.labels.size:,} classes, and the limit for thresholds is "
            f"{MAX_CUT_CLASSES:,}. Are y_true and y_score the right way round?"
        )
    return classes


def rank_rows(scored: Scored, place: Place) -> Ranked:
    scores, truth, weights, dtype_name = scored.judged(place.model, place.label)
    rows = place.within
    if (is_dropped := (truth if rows is None else truth[rows]) == DROPPED).any():
        rows = np.flatnonzero(~is_dropped) if rows is None else rows[~is_dropped]
    scores, order = sort_floats(as_doubles(scores if rows is None else scores[rows]))
    if (
        scores.size
        and abs(to_host(scores[:: max(scores.size - 1, 1)])).max() >= np.finfo(np.float64).max
    ):
        raise ValueError("y_score holds an infinite value; clip it, so that a cut can lie beyond.")
    rows = order if rows is None else rows[order]
    weights = None if weights is None else weights[rows] * scored.weight_unit
    return Ranked(rows, truth.take(rows), weights, scores, run_starts(scores), dtype_name)
