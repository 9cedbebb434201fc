"""What resampling cannot see: how far a few more rows, of kinds the data lack, would move a score.

Ten positives that were all found resample to ten that are all found. So we add z^2 rows to the
table as hits, as misses or as false alarms, class by class, and keep the largest move each way.
For a proportion with no errors, that is exactly Wilson's bound.
"""

from collections.abc import Iterator
from math import pi, prod
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from fastmetrics.counts.layouts import Cells
from fastmetrics.counts.sums import sum_by
from fastmetrics.inference.nearby import score_nearby
from fastmetrics.inference.sample import Clusters, Sample
from fastmetrics.metrics.definition import Metric
from fastmetrics.runtime.arrays import run_starts

_PROBED = 16  # classes probed one by one: the smallest, since they move a score most
_LEAST_CLUMP = 4
_SPREAD_OVER = 64
_PARTNERS = 8  # other classes over which a probe's errors are spread


class Allowance(NamedTuple):
    down: np.ndarray
    up: np.ndarray
    stretch: np.ndarray  # by how much few units widen an interval


def normal_quantile(level: float) -> float:
    return NormalDist().inv_cdf((1 + level) / 2)


def allowance(metric: Metric, sample: Sample, estimate: np.ndarray, level: float) -> Allowance:
    row_mass, units, strata = _unit_sizes(sample)
    lowest, highest = probe(metric, sample, estimate, normal_quantile(level) ** 2 * row_mass)
    freedom = np.maximum(units - strata, 1)
    stretch = (
        _student_quantile(level, freedom)
        / normal_quantile(level)
        * np.sqrt(np.maximum(units / freedom, 1))
    )
    return Allowance(
        estimate - lowest, highest - estimate, stretch.reshape(-1, *[1] * (estimate.ndim - 1))
    )


def metric_range(
    metric: Metric, sample: Sample, estimate: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a metric's range; for one that declares none, what it reaches on extreme tables."""
    if metric.bounds is not None:
        return np.asarray(metric.bounds[0]), np.asarray(metric.bounds[1])
    support = _margins(sample)[:2].sum(0)
    return probe(metric, sample, estimate, np.broadcast_to(1e9 * support.sum(0), support.shape))


def _margins(sample: Sample) -> np.ndarray:
    counts = sample.table.counts
    return counts.margins().reshape(3, counts.size, prod(counts.batch)).astype(np.float64)


def _ratio(top: np.ndarray, bottom: np.ndarray, otherwise: np.ndarray | float) -> np.ndarray:
    return np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1), otherwise)


def _unit_sizes(sample: Sample) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return what one more unit would weigh in each class, and the effective units and strata."""
    scale = sample.weight_scale
    support = _margins(sample)[:2].sum(0) / scale
    size, tables = support.shape
    squares = support if sample.powered is None else sample.powered(2).margins()[:2].sum(0)
    squares = squares.reshape(size, tables)
    mass = _ratio(squares, support, _ratio(squares.sum(0), support.sum(0), 1))
    total_squares = squares.sum(0)
    if sample.clusters is not None:
        mass, total_squares = _cluster_sizes(sample.clusters, scale, mass)
    strata = (support > 0).sum(0) if sample.stratify else np.ones(tables)
    return mass * scale, _ratio(support.sum(0) ** 2, total_squares, 0), strata


def _cluster_sizes(
    clusters: Clusters, scale: float, row_mass: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mass of a clump of errors in each class, and each table's sum of squared sizes."""
    (table, true, predicted, value), cluster, _ = clusters
    value, tables = value / scale, row_mass.shape[1]
    of_table = run_starts(table * (cluster.max(initial=0) + 1) + cluster)
    squares = sum_by(table[of_table], np.add.reduceat(value, of_table) ** 2, tables)
    opens = np.zeros(table.size, bool)
    opens[of_table] = opens[run_starts(true)] = True
    of_class = np.flatnonzero(opens)
    place = (true * tables + table)[of_class]
    sizes, errors = (np.add.reduceat(x, of_class) for x in (value, value * (true != predicted)))

    def total(values: np.ndarray) -> np.ndarray:
        return sum_by(place, values, row_mass.size).reshape(row_mass.shape)

    # A clump is how far a cluster's errors stray from its share: in this class; failing that, in
    # any class; and with no errors to learn from, a whole cluster.
    surprise = abs(errors - sizes * _ratio(total(errors), total(sizes), 0).ravel()[place])
    cubed, squared, whole = (
        total(surprise**3),
        total(surprise**2),
        _ratio(total(sizes**2), total(sizes), 0),
    )
    overall = _ratio(cubed.sum(0), squared.sum(0), np.where(total(errors).any(0), 0, np.inf))
    clump = _ratio(cubed, squared, np.minimum(overall, whole))
    # A few clusters may simply have missed the bad ones, so always allow a small clump.
    least = np.clip(np.sqrt(whole * row_mass), row_mass, _LEAST_CLUMP * row_mass)
    return np.maximum(clump, least), squares


def _student_quantile(level: float, freedom: np.ndarray) -> np.ndarray:
    """Exact for one and two degrees of freedom, and a Cornish-Fisher series from three."""
    z = normal_quantile(level)
    terms = [
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    ]
    series = np.polyval(terms[::-1], 1 / np.maximum(freedom, 3))
    exact = np.tan(pi * level / 2), level * np.sqrt(2 / (1 - level**2))
    return np.where(
        freedom < 3, np.interp(freedom, [1, 2, 3], [*exact, np.polyval(terms[::-1], 1 / 3)]), series
    )


def probe(
    metric: Metric, sample: Sample, estimate: np.ndarray, mass: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the lowest and highest score after adding ``mass`` (K, tables) of rows."""
    lowest = highest = estimate
    for changes, variant in _probes(_margins(sample), mass, per_class=estimate.ndim > 1):
        for _, scores in score_nearby(metric, sample.table, changes, variant):
            lowest = np.fmin(lowest, np.fmin.reduce(scores, axis=1))
            highest = np.fmax(highest, np.fmax.reduce(scores, axis=1))
    return lowest, highest


def _probes(
    margins: np.ndarray, mass: np.ndarray, per_class: bool
) -> Iterator[tuple[Cells, np.ndarray]]:
    tp, fn, fp = margins.transpose(0, 2, 1)
    occurs, in_truth = tp + fn + fp > 0, tp + fn > 0
    # Classes are taken by rank among those that occur, so that unused labels change nothing.
    table, label = np.nonzero(occurs)
    count = occurs.sum(1)
    first = (count.cumsum() - count)[table]
    rank = np.arange(table.size) - first
    # A new row belongs to a class of the truth, unless that leaves it no choice.
    possible = np.where(in_truth.sum(1, keepdims=True) > 1, in_truth, occurs)[table, label]
    weight = mass[label, table] * possible

    def changes(
        focus: np.ndarray, variant: np.ndarray, share: np.ndarray | float, partners: int
    ) -> tuple[Cells, np.ndarray]:
        """Add hits, misses and false alarms for each class in focus, in three variants."""
        others = count[table[focus], None] - 1
        used = np.minimum(others, partners)
        step = np.arange(used.max(initial=0))
        offset = 1 + (2 * step + 1) * others // np.maximum(2 * used, 1)
        partner = first[focus, None] + (rank[focus, None] + offset) % (others + 1)
        own = np.broadcast_to(focus[:, None], partner.shape)
        valid = step < used
        misses = valid * weight[own] / np.maximum(used, 1)
        alarms = (
            valid
            * weight[partner]
            / np.maximum((valid & possible[partner]).sum(1, keepdims=True), 1)
        )
        true = np.concatenate([focus[:, None], own, partner], axis=1)
        predicted = np.concatenate([focus[:, None], partner, own], axis=1)
        value = np.concatenate([weight[focus, None], misses, alarms], axis=1) * share
        variants = 3 * variant[:, None] + np.repeat([0, 1, 2], [1, step.size, step.size])
        true, predicted = true.ravel(), predicted.ravel()
        return Cells(table[true], label[true], label[predicted], value.ravel()), variants.ravel()

    if per_class:
        partners = _PARTNERS if table.size < 1 << 16 else 1
        yield changes(np.arange(table.size), rank % _PROBED, 1.0, partners)
        return
    smallness = np.where(in_truth, np.minimum(tp + fn, tp + fp), np.inf)[table, label]
    by_size = np.lexsort((smallness, table))
    yield changes(by_size[rank < _PROBED], rank[rank < _PROBED], 1.0, _PARTNERS)
    if count.max(initial=0) > 2:
        # Rows in one small class soon saturate it, so spread them over classes of every size too.
        step = 1 + count // _SPREAD_OVER
        focus = by_size[rank % step[table] == 0]
        share = 1 / -(-count // step)[table[focus], None]
        yield changes(focus, np.zeros_like(focus), share, _PARTNERS)
