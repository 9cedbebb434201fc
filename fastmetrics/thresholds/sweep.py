"""The two-class table at every threshold."""

from dataclasses import dataclass, replace
from math import prod
from typing import NamedTuple

import numpy as np

from fastmetrics.confusion import ConfusionMatrix, wrap
from fastmetrics.counts.layouts import Cells, Cost, Dense, Shape, settled
from fastmetrics.curves.of_classes import read_scored
from fastmetrics.curves.scored import Scored
from fastmetrics.dispatch import no_rows
from fastmetrics.inputs.origin import deliver, working_on
from fastmetrics.labels.classes import Classes
from fastmetrics.labels.values import canonical, join, label_array
from fastmetrics.metrics.averaging import check_positive, find_positive
from fastmetrics.metrics.definition import Metric
from fastmetrics.metrics.register import with_options
from fastmetrics.runtime.arrays import Array, namespace
from fastmetrics.runtime.docstrings import documented
from fastmetrics.runtime.hints import ArrayLike, Axis, Label, NanPolicy
from fastmetrics.tables.table import Table
from fastmetrics.tables.tally import tally_of
from fastmetrics.thresholds.ranking import Ranked, classes_cut, places_of, rank_rows


@dataclass(slots=True)
class Sweep:
    """A batch of two-class tables, with one array for each cell in row-major order."""

    by_cell: list[Array]
    size: int = 2

    @property
    def values(self) -> Array:
        return self.by_cell[0]

    @property
    def batch(self) -> Shape:
        return self.by_cell[0].shape

    @property
    def dtype(self) -> np.dtype:
        return self.by_cell[0].dtype

    def margins(self) -> Array:
        a, b, c, d = self.by_cell
        return np.stack([a, d, b, c, c, b], dtype=np.float64).reshape(3, 2, -1)

    def total_cost(self, cost: Cost) -> Array:
        true = namespace(self.by_cell[0]).arange(2)
        costs = cost(true, 1 - true)
        return self.by_cell[1] * costs[0] + self.by_cell[2] * costs[1]

    def dense(self) -> Array:
        return np.stack(self.by_cell, axis=1).reshape(-1, 2, 2)

    def cells(self) -> Cells:
        return Dense(self.dense()).cells()

    def part(self, which: slice) -> "Sweep":
        return Sweep([cell[which] for cell in self.by_cell])


class TwoClasses(NamedTuple):
    """The classes of a sweep's tables."""

    classes: Classes
    positive: int  # its place among those
    as_ranked: int  # and among the classes of the ranked rows, or -1

    def sweep(self, ranked: Ranked) -> Sweep:
        """Table i predicts positive from the i-th distinct score upwards, and the last for none."""
        is_positive = ranked.classes == self.as_ranked
        tn, fp = _below_and_above(~is_positive, ranked)
        fn, tp = _below_and_above(is_positive, ranked)
        return Sweep([tn, fp, fn, tp] if self.positive else [tp, fn, fp, tn])


def true_labels(scored: Scored) -> np.ndarray:
    """Return the classes that rows can have: those declared, if two, or else those that occur."""
    classes = classes_cut(scored)
    labels = classes.labels[classes.labels != classes.ignored]
    return labels if labels.size <= 2 else classes.labels[scored.support() > 0]


def two_classes(scored: Scored, pos_label: Label) -> TwoClasses:
    labels, known = true_labels(scored), classes_cut(scored)
    if labels.size > 2:
        raise ValueError(
            f"y_true holds {labels.size} classes, but a single threshold separates two."
        )
    if pos_label is None and scored.sides is not None:
        pos_label = scored.sides.item(-1)
    check_positive(labels, pos_label)
    if labels.size < 2:
        usual = [0, 1] if labels.tolist() != [-1] else [-1, 1]
        wanted = label_array(usual if pos_label is None else [canonical(pos_label)])
        labels = Classes.arrange(join([labels, wanted])).labels
    if labels.size < 2:
        raise ValueError(f"y_true holds only {labels.tolist()}; name both classes in labels=.")
    classes = replace(known, labels=labels, orders=(labels,) if known.orders else (), ignored=None)
    return TwoClasses(classes, find_positive(classes, pos_label), find_positive(known, pos_label))


def for_two_classes(metric: Metric, two: TwoClasses) -> Metric:
    """Tell a metric the positive class, and run its checks, which the sweep's tables skip."""
    if "pos_label" in metric.options and metric.options["pos_label"] is None:
        metric = with_options(metric, pos_label=two.classes.labels.item(two.positive))
    if metric.evaluate(tally_of(Table(Dense(np.eye(2, dtype=np.int64)), two.classes))).ndim:
        raise ValueError(f"metric {metric.name!r} gives several values a table; a cut needs one.")
    return metric


def _below_and_above(in_class: Array, ranked: Ranked) -> tuple[Array, Array]:
    xp = namespace(in_class)

    def running(values: Array) -> Array:
        totals = xp.zeros(values.size + 1, np.int64 if ranked.weights is None else np.float64)
        totals[1:] = values
        return totals.cumsum()

    if ranked.weights is None:
        below = running(in_class)
        above = below[-1] - below
    else:  # summed from both ends, since a difference of sums would not reach exactly zero
        weights = in_class * ranked.weights
        below, above = running(weights), running(weights[::-1])[::-1]
    if ranked.starts.size == in_class.size:
        return below, above
    edges = np.concatenate([ranked.starts, xp.asarray([in_class.size])])
    return below[edges], above[edges]


@documented
def confusion_matrix_at_thresholds(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Label = None,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> tuple[ConfusionMatrix, np.ndarray]:
    """Count one table for each distinct score, predicting positive at ``score >= threshold``.

    Parameters
    ----------
    y_true : array-like of shape (N,)
        The true labels, of two classes.
    y_score : array-like of shape (N,)
        Finite numbers, higher for the positive class.
    {pos_label}
    {row_options}

    Returns
    -------
    tables : ConfusionMatrix
        A batch with one table for each threshold.
    thresholds : array
        The distinct scores, highest first.

    Examples
    --------
    >>> tables, thresholds = fm.confusion_matrix_at_thresholds([0, 1, 1], [0.2, 0.4, 0.9])
    >>> thresholds.tolist(), fm.informedness(tables).tolist()
    ([0.9, 0.4, 0.2], [0.5, 1.0, 0.0])
    """
    scored = read_scored(y_true, y_score, labels, sample_weight, ignore, nan_policy, axis)
    if prod(scored.batch) != 1:
        raise ValueError(
            "Models differ in their thresholds, so pass one at a time; list every axis in axis=."
        )
    with working_on(scored.origin):
        two, ranked = two_classes(scored, pos_label), rank_rows(scored, *places_of(scored))
        if not ranked.rows.size:
            raise no_rows()
        counts = settled(Dense(two.sweep(ranked).part(slice(-2, None, -1)).dense()))
        thresholds = deliver(ranked.scores[ranked.starts[::-1]], scored.origin)
    return wrap(Table(counts, two.classes, origin=scored.origin)), thresholds
