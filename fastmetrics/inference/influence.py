"""How much each unit moves a score: the delta method's variance, and BCa's acceleration."""

from collections.abc import Sequence
from math import prod
from typing import cast

import numpy as np

from fastmetrics.counts.layouts import Cells, Counts
from fastmetrics.counts.margins import true_negatives
from fastmetrics.inference.autodiff import Traced
from fastmetrics.inference.nearby import score_nearby
from fastmetrics.inference.sample import QUICK_JACKKNIFE, Sample
from fastmetrics.labels.values import positions
from fastmetrics.metrics.definition import Metric
from fastmetrics.runtime.arrays import Array, run_starts
from fastmetrics.runtime.limits import MAX_NEARBY_WORK
from fastmetrics.tables.table import Table
from fastmetrics.tables.tally import tally_of

_STEP = 1e-4


def variance(metric: Metric, sample: Sample, estimate: np.ndarray) -> np.ndarray:
    return _derivative_moments(metric, sample, estimate, [2])[0]


def acceleration(metric: Metric, sample: Sample, estimate: np.ndarray) -> np.ndarray:
    """Return BCa's acceleration: by the jackknife, or by its limit where rows are all distinct."""
    counts, clusters = sample.table.counts, sample.clusters
    if clusters is None and sample.single_rows is not None:
        clusters = sample.single_rows()
    cells = counts.cells()
    quick = cells.value.size * counts.size <= QUICK_JACKKNIFE or metric.opaque
    if clusters is not None:
        starts = run_starts(clusters.cells.table * clusters.stratum.size + clusters.cluster)
        table, stratum = clusters.cells.table[starts], clusters.stratum[clusters.cluster[starts]]
        unit = np.repeat(np.arange(starts.size), np.diff(starts, append=clusters.cluster.size))
        removed, sizes = clusters.cells._replace(value=-clusters.cells.value), np.ones(starts.size)
    elif sample.powered is None and quick:
        table, stratum, unit = (
            cells.table,
            cells.true * sample.stratify,
            np.arange(cells.table.size),
        )
        removed, sizes = cells._replace(value=-np.ones(unit.size)), cells.value
    else:
        second, third = _derivative_moments(metric, sample, estimate, [2, 3])
        return acceleration_from(second, third)
    without = _unit_scores(metric, sample.table, estimate, removed, unit, table)
    with np.errstate(invalid="ignore"):  # a ratio may be infinite
        falls = estimate[table] - without
    sizes = sizes.reshape(-1, *[1] * (falls.ndim - 1)) * np.isfinite(falls)
    falls = _centred(np.where(np.isfinite(falls), falls, 0), sizes, table, stratum, jackknife=True)
    return acceleration_from(
        *(_by_table(falls**power * sizes, table, len(estimate)) for power in (2, 3))
    )


def acceleration_from(second: np.ndarray, third: np.ndarray) -> np.ndarray:
    return np.where(second > 0, third / np.where(second > 0, 6 * second**1.5, 1), 0)


def _by_table(values: np.ndarray, table: np.ndarray, tables: int) -> np.ndarray:
    totals = np.zeros((tables, *values.shape[1:]))
    np.add.at(totals, table, values)
    return totals


def _centred(
    values: np.ndarray,
    sizes: np.ndarray,
    table: np.ndarray,
    stratum: np.ndarray,
    jackknife: bool = False,
) -> np.ndarray:
    key = table * (stratum.max(initial=0) + 1) + stratum
    group = np.unique(key, return_inverse=True)[1] if stratum.any() else table
    count, total = (
        _by_table(x, group, int(group.max(initial=0)) + 1)[group] for x in (sizes, sizes * values)
    )
    count = np.where(count > 0, count, 1)
    return (values - total / count) * ((count - 1) / count if jackknife else 1)


def _unit_scores(
    metric: Metric, base: Table, estimate: np.ndarray, changes: Cells, unit: np.ndarray,
    table: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """Score each unit's table after that unit's changes. Units are ordered by table."""
    variant = np.arange(table.size) - np.searchsorted(table, table)
    work = (variant.max(initial=0) + 1) * len(estimate) * base.counts.size
    if work > MAX_NEARBY_WORK or table.size * estimate[0].size > MAX_NEARBY_WORK >> 5:
        raise ValueError(
            f"This interval must score {table.size:,} tables of {base.counts.size:,} "
            "classes, one for each cell or cluster, which passes the limit. Use fm.bootstrap "
            "with its default method."
        )
    scores = np.empty((table.size, *estimate.shape[1:]))
    for first, chunk in score_nearby(metric, base, changes, variant[unit]):
        chosen = np.flatnonzero((variant >= first) & (variant < first + chunk.shape[1]))
        scores[chosen] = chunk[table[chosen], variant[chosen] - first]
    return scores


def _derivative_moments(
    metric: Metric, sample: Sample, estimate: np.ndarray, powers: Sequence[int]
) -> list[np.ndarray]:
    """Sum, over the rows, each power of a row's weight times the score's gradient in its cell."""
    counts, classes = sample.table.counts, sample.table.classes
    cells = counts.cells()
    powered = [counts if sample.powered is None else sample.powered(power) for power in powers]
    if metric.per_class:
        by_count = (
            np.stack(_formula_gradients(metric, sample.table, cells)[0]) * sample.weight_scale
        )
        scored = positions(metric.labels_scored(classes.labels), classes.labels)
        return [
            (by_count**power * _four(table)).sum(0).T[:, scored]
            for power, table in zip(powers, powered, strict=True)
        ]
    gradients = centred_gradients(metric, sample, estimate, cells)
    column = (-1, *[1] * (gradients.ndim - 1))
    return [
        _by_table(
            gradients**power * _values_at(table, cells).reshape(column), cells.table, len(estimate)
        )
        for power, table in zip(powers, powered, strict=True)
    ]


def centred_gradients(
    metric: Metric, sample: Sample, estimate: np.ndarray, cells: Cells
) -> np.ndarray:
    """Return how far a row of ``weight_scale`` in each occupied cell pulls the score."""
    gradients = cell_gradients(metric, sample.table, estimate, cells, cells.value * _STEP)
    sizes = cells.value.reshape(-1, *[1] * (gradients.ndim - 1)) / sample.weight_scale
    strata = cells.true * sample.stratify
    return _centred(gradients * sample.weight_scale, sizes, cells.table, strata)


def cell_gradients(
    metric: Metric, table: Table, estimate: np.ndarray, cells: Cells, step: np.ndarray
) -> np.ndarray:
    """Differentiate the score in some cells. A user's function is tried a ``step`` either way."""
    if metric.opaque:
        units, fall = np.arange(step.size), np.minimum(step, cells.value / 2)
        up, down = (
            _unit_scores(metric, table, estimate, cells._replace(value=change), units, cells.table)
            for change in (step, -fall)
        )
        with np.errstate(invalid="ignore"):
            return ((up - down).T / (step + fall)).T
    (tp, fn, fp, tn), by_cost = _formula_gradients(metric, table, cells)
    true, predicted = (cells.true, cells.table), (cells.predicted, cells.table)
    own = np.where(
        cells.true == cells.predicted, tp[true], fn[true] + fp[predicted] - tn[predicted]
    )
    return own + tn.sum(0)[cells.table] - tn[true] + by_cost


def _four(counts: Counts) -> list[np.ndarray]:
    margins = counts.margins().reshape(3, counts.size, -1)
    return [*margins, true_negatives(*margins)]


def _values_at(counts: Counts, cells: Cells) -> np.ndarray:
    """Return the values of some counts in these cells, which include all that it occupies."""
    own = counts.cells()
    if own.value.size == cells.value.size:
        return own.value
    wanted, held = cells.flat_index(counts.size), own.flat_index(counts.size)
    values = np.zeros(wanted.size)
    values[np.searchsorted(wanted, held)] = own.value
    return values


def _formula_gradients(
    metric: Metric, table: Table, cells: Cells
) -> tuple[list[np.ndarray], np.ndarray | float]:
    """Return the gradient in the four counts, as (K, tables), and in each cell by its cost."""
    counts, tally = table.counts, tally_of(table)
    leaves = [Traced(count) for count in (tally.tp, tally.fn, tally.fp, tally.tn)]
    traced = tally.with_counts(*cast(list[Array], leaves))
    cost = None if metric.cost is None else metric.cost(table.classes)
    if cost is not None:
        total_cost = Traced(counts.total_cost(cost) / tally.scale)
        traced = traced.with_total_cost(cast(Array, total_cost))
    with np.errstate(all="ignore"):
        cast(Traced, metric.formula(traced)).differentiate()
    # A weighted tally is scaled, and a gradient must be per unit of the original weight.
    shape = (counts.size, prod(counts.batch))
    four = [
        np.broadcast_to(leaf.gradient / tally.scale, tally.tp.shape).reshape(shape)
        for leaf in leaves
    ]
    if cost is None:
        return four, 0.0
    by_table = np.ravel(total_cost.gradient / tally.scale)
    return four, by_table[cells.table] * cost(cells.true, cells.predicted)
