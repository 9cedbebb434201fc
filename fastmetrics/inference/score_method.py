"""Lang's (2008) score interval: the values that Pearson's test of the table does not reject.

An end is the metric's value on the table p, most likely among those with that value, whose Pearson
statistic against the data is z^2. With g the metric's gradient there, p is proportional to
observed / (max g - g + t). As g depends on p, the two are worked out in turn until p settles.
"""

from dataclasses import replace
from math import prod
from types import EllipsisType

import numpy as np

from fastmetrics.counts.layouts import Cells, Dense
from fastmetrics.inference.influence import cell_gradients
from fastmetrics.inference.squashing import (
    needs_squashing,
    squashed_if_needed,
    unsquash,
)
from fastmetrics.metrics.definition import Metric
from fastmetrics.runtime.limits import MAX_SCORE_METHOD_CELLS
from fastmetrics.tables.table import Table
from fastmetrics.tables.tally import tally_of

_MOST_ROUNDS = 300
_SETTLED = 1e-7  # the change in p, as a share of its distance from the data
_FIRST_ROWS = 0.01  # spread over the empty cells, where a ratio may have no gradient
_STEP = 1e-4  # rows
_HALVINGS, _LOG_T = 48, (-40.0, 25.0)


def score_ends(
    metric: Metric, table: Table, estimate: np.ndarray, z: float
) -> tuple[np.ndarray, np.ndarray]:
    counts = table.counts
    if counts.dtype.kind == "f":
        raise ValueError(
            'method="score" needs counts of rows, and not weights. Use method="delta", or '
            "fm.bootstrap."
        )
    if estimate.size * counts.size**2 > MAX_SCORE_METHOD_CELLS:
        raise ValueError(
            f'method="score" would work on {estimate.size:,} tables of {counts.size:,} classes, '
            f"which passes its limit of {MAX_SCORE_METHOD_CELLS:,} cells. Use fm.bootstrap."
        )
    is_ratio = needs_squashing(metric)
    metric, estimate = squashed_if_needed(metric, estimate)
    observed = counts.dense().reshape(prod(counts.batch), counts.size, counts.size)
    low, high = np.full((2, *estimate.shape), np.nan)
    for entry in np.ndindex(estimate.shape[1:]):
        (defined,) = np.nonzero(~np.isnan(estimate[:, *entry]))
        for end, sign in ((low, -1), (high, 1)) if defined.size else ():
            end[defined, *entry] = _end(
                _one_entry(metric, entry), table, observed[defined], sign, z
            )
    low, high = np.fmin(low, estimate), np.fmax(high, estimate)
    return (unsquash(low), unsquash(high)) if is_ratio else (low, high)


def _one_entry(metric: Metric, entry: tuple[int, ...]) -> Metric:
    if not entry:
        return metric
    index: tuple[int | EllipsisType, ...] = entry if metric.per_class else (..., *entry)
    return replace(metric, formula=lambda tally: metric.formula(tally)[index], per_class=False)


@np.errstate(divide="ignore", invalid="ignore")
def _end(metric: Metric, table: Table, observed: np.ndarray, sign: int, z: float) -> np.ndarray:
    rows, possible = observed.sum((1, 2), keepdims=True), _possible_cells(observed)
    shares, where = observed / rows, np.nonzero(possible)
    fitted = shares + (possible & (observed == 0)) * _FIRST_ROWS / rows / observed[0].size

    def as_table(fitted: np.ndarray) -> Table:
        return Table(Dense(fitted * rows), table.classes, derived=True)

    pace, last_change = np.ones(rows.shape), np.zeros(shares.shape)
    for _ in range(_MOST_ROUNDS):
        own, gradient = as_table(fitted), np.full(shares.shape, -np.inf)
        cells = Cells._make((*where, own.counts.values[where]))
        steps = np.maximum(cells.value, 1) * _STEP
        found = cell_gradients(metric, own, rows.ravel(), cells, steps)
        gradient[where] = sign * np.nan_to_num(found, posinf=0, neginf=0)
        change = _furthest_table(shares, gradient, z**2 / rows) - fitted
        # A step that undoes the last one has overshot, or hops between two empty cells.
        overshot = _total(change * last_change) < 0
        pace = np.where(overshot, pace / (1 + pace), pace)
        fitted, last_change = fitted + pace * change, change
        if (_total(abs(change)) <= _SETTLED * _total(abs(fitted - shares)) + 1e-15).all():
            break
    return metric.evaluate(tally_of(as_table(fitted)))


def _total(cells: np.ndarray) -> np.ndarray:
    return cells.sum((1, 2), keepdims=True)


def _possible_cells(observed: np.ndarray) -> np.ndarray:
    """A new row belongs to classes that the table has, unless that leaves it no choice."""
    in_truth = observed.any(2)
    occurs = in_truth | observed.any(1)
    occurs |= occurs.sum(1, keepdims=True) < 2
    true = np.where(in_truth.sum(1, keepdims=True) > 1, in_truth, occurs)
    return true[:, :, None] & occurs[:, None, :]


def _furthest_table(shares: np.ndarray, gradient: np.ndarray, statistic: np.ndarray) -> np.ndarray:
    """Go as far along the gradient as Pearson's statistic, over the rows, allows."""
    steepest = gradient.max((1, 2), keepdims=True)
    gaps = np.where(shares > 0, steepest - gradient, 0.0)
    widest = gaps.max((1, 2), keepdims=True)
    gaps = gaps / np.where(widest > 0, widest, 1)
    mean_gap = _total(shares * gaps)

    def pearson_plus_one(t: np.ndarray) -> np.ndarray:
        return _total(shares / (gaps + t)) * (mean_gap + t)

    low, high = (np.full(statistic.shape, end) for end in _LOG_T)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        too_far = pearson_plus_one(np.exp(middle)) > 1 + statistic
        low, high = np.where(too_far, middle, low), np.where(too_far, high, middle)
    t = np.exp(high)
    fitted = shares / (gaps + t)
    # Any slack that is left as t nears 0 goes to the steepest cells, which are then empty ones.
    slack, targets = (1 - pearson_plus_one(t) / (1 + statistic)).clip(0), gradient == steepest
    return (1 - slack) * fitted / _total(fitted) + slack * targets / _total(targets)
