"""Sort the rows by score, where they live."""

from math import prod
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends import as_doubles
from fastmetrics.confusion import no_rows
from fastmetrics.counts.sorting import sort_floats
from fastmetrics.inputs.containers import LazyInput
from fastmetrics.inputs.origin import Origin
from fastmetrics.inputs.rows import Rows, read_rows
from fastmetrics.runtime.arrays import Array, namespace, run_starts
from fastmetrics.runtime.hints import ArrayLike
from fastmetrics.runtime.limits import MAX_CUT_CLASSES
from fastmetrics.tables.from_rows import count_for_reuse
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


def read_scored_rows(y_true: ArrayLike, y_score: ArrayLike, **options: Any) -> Rows:
    if y_score is None:
        raise TypeError("y_score is missing: pass one number per row.")
    try:
        rows = read_rows(y_true, None, y_score=y_score, **options)
    except LazyInput:
        raise TypeError(
            "Exact thresholds sort all the rows in one place; .compute() Dask input first."
        ) from None
    if prod(rows.batch) != 1:
        raise ValueError("Thresholds are found for one model at a time; list every axis in axis=.")
    return rows


def rank_rows(rows: Rows) -> Ranked:
    if rows.plan.omit:
        rows = rows.take(np.flatnonzero(~np.isnan(rows.flat(rows.columns[-1]).ravel())))
    perfect, rows, counter, (place,) = count_for_reuse(rows)
    if perfect.counts.size > MAX_CUT_CLASSES:
        raise ValueError(
            f"y_true has {perfect.counts.size:,} classes, and the limit for thresholds is "
            f"{MAX_CUT_CLASSES:,}. Are y_true and y_score the right way round?"
        )
    cells = counter.encode(rows.runs(), rows.sample_shape[-1]).ravel()
    score_column, weight_column = rows.columns[-1], rows.column("sample_weight")
    scores = rows.flat(score_column).ravel()
    weights = None if weight_column is None else rows.flat(weight_column).ravel()
    if rows.plan.omit or rows.plan.ignored is not None:
        kept = np.flatnonzero(cells >= 0)
        cells, scores = cells[kept], scores[kept]
        weights = None if weights is None else weights[kept]
    if not cells.size:
        raise no_rows()
    classes = namespace(cells).asarray(place.astype(np.int16)).take(cells // (place.size + 1))
    scores, order = sort_floats(as_doubles(scores))
    _check_finite(float(scores[0]), float(scores[-1]))
    starts = run_starts(scores)
    weights = None if weights is None else as_doubles(weights.take(order))
    distinct = scores if starts.size == scores.size else scores[starts]
    about = rows.plan.origin, score_column.dtype_name
    return Ranked(perfect.on_host(), classes.take(order), weights, starts, distinct, *about)


def _check_finite(lowest: float, highest: float) -> None:
    if highest != highest:
        raise ValueError('y_score has a missing value. Pass nan_policy="omit" to drop such rows.')
    if max(-lowest, highest) >= np.finfo(np.float64).max:
        raise ValueError("y_score holds an infinite value; clip it, so that a cut can lie beyond.")
