"""Sort the rows by score, where they live."""

from math import prod
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.counts.sorting import sort_floats
from fastmetrics.inputs.origin import Origin
from fastmetrics.inputs.partitions import is_partitioned
from fastmetrics.inputs.rows import read_rows
from fastmetrics.runtime.arrays import Array, namespace, run_starts
from fastmetrics.runtime.limits import MAX_CUT_CLASSES
from fastmetrics.tables.counting import label_joint
from fastmetrics.tables.joint import count_joint
from fastmetrics.tables.sources import check_not_empty
from fastmetrics.tables.table import Table


class Ranked(NamedTuple):
    """Rows in ascending order of score."""

    perfect: Table  # the truth against itself, which names and sizes the classes
    classes: Array  # int16 positions among them
    weights: Array | None
    starts: Array  # the first row of each distinct score
    scores: Array  # the distinct scores, in float64
    origin: Origin | None
    score_dtype: str  # in which the user holds them


def rank_rows(y_true: Any, y_score: Any, **options: Any) -> Ranked:
    if is_partitioned(y_true, y_score, options):
        raise TypeError(
            "Exact thresholds sort all the rows in one place; .compute() Dask input first."
        )
    if y_score is None:
        raise TypeError("y_score is missing: pass one number per row.")
    rows = read_rows(y_true, None, y_score=y_score, **options)
    if prod(rows.batch) != 1:
        raise ValueError("Thresholds are found for one model at a time; list every axis in axis=.")
    with rows.backend.activate():
        if rows.omit:
            rows = rows.take(np.flatnonzero(~np.isnan(rows.flat(rows.scores).ravel())))
        check_not_empty(rows.samples)
        joint = count_joint(rows)
        perfect, (place,) = label_joint(joint)
        if perfect.counts.size > MAX_CUT_CLASSES:
            raise ValueError(
                f"y_true has {perfect.counts.size:,} classes, and the limit for thresholds is "
                f"{MAX_CUT_CLASSES:,}. Are y_true and y_score the right way round?"
            )
        cells = rows.backend.encode(joint.job).ravel()
        scores = rows.flat(rows.scores).ravel()
        weights = None if rows.weights is None else rows.flat(rows.weights).ravel()
        if rows.omit or rows.ignored is not None:
            kept = np.flatnonzero(cells >= 0)
            check_not_empty(kept.size)
            cells, scores, weights = (
                cells[kept],
                scores[kept],
                None if weights is None else weights[kept],
            )
        classes = namespace(cells).asarray(place.astype(np.int16)).take(cells // (place.size + 1))
        scores, order = sort_floats(scores)
        _check_finite(float(scores[0]), float(scores[-1]))
        starts = run_starts(scores)
        weights = None if weights is None else weights.take(order).astype(np.float64, copy=False)
        distinct = scores if starts.size == scores.size else scores[starts]
        return Ranked(
            perfect, classes.take(order), weights, starts, distinct, rows.origin, rows.score_dtype
        )


def _check_finite(lowest: float, highest: float) -> None:
    if highest != highest:
        raise ValueError('y_score has a missing value. Pass nan_policy="omit" to drop such rows.')
    if max(-lowest, highest) >= np.finfo(np.float64).max:
        raise ValueError("y_score holds an infinite value; clip it, so that a cut can lie beyond.")
