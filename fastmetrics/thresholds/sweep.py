"""The two-class table at every threshold."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fastmetrics.confusion import ConfusionMatrix, working_where, wrap
from fastmetrics.counts.layouts import Cells, Cost, Dense, Shape, settled
from fastmetrics.inputs.origin import deliver
from fastmetrics.labels.classes import Classes
from fastmetrics.labels.values import canonical, join, label_array
from fastmetrics.metrics.averaging import check_positive, find_positive
from fastmetrics.metrics.definition import Metric
from fastmetrics.runtime.arrays import Array, namespace, on_gpu, to_host
from fastmetrics.runtime.cores import thread_count
from fastmetrics.runtime.docstrings import documented
from fastmetrics.runtime.hints import ArrayLike, Axis, Label, NanPolicy
from fastmetrics.runtime.threads import run_tasks
from fastmetrics.tables.table import Table
from fastmetrics.tables.tally import tally_of
from fastmetrics.thresholds.ranking import Ranked, rank_rows, read_scored_rows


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
        return Dense(to_host(self.dense())).cells()

    def part(self, which: slice) -> "Sweep":
        return Sweep([cell[which] for cell in self.by_cell])


def true_labels(ranked: Ranked) -> np.ndarray:
    """Return the classes that rows can have: those declared, if two, or else those that occur."""
    classes = ranked.perfect.classes
    labels = classes.labels[classes.labels != classes.ignored]
    return (
        labels
        if labels.size <= 2
        else classes.labels[ranked.perfect.counts.margins()[0].ravel() > 0]
    )


def two_class_sweep(ranked: Ranked, pos_label: Label) -> tuple[Sweep, Classes, int]:
    """Return the tables, their classes and the positive one's position.

    Table i predicts positive from the i-th distinct score upwards, and the last predicts none.
    """
    labels = true_labels(ranked)
    if labels.size > 2:
        raise ValueError(
            f"y_true holds {labels.size} classes, but a single threshold separates two."
        )
    check_positive(labels, pos_label)
    if labels.size < 2:
        usual = [0, 1] if labels.tolist() != [-1] else [-1, 1]
        wanted = label_array(usual if pos_label is None else [canonical(pos_label)])
        labels = Classes.arrange(join([labels, wanted])).labels
    if labels.size < 2:
        raise ValueError(f"y_true holds only {labels.tolist()}; name both classes in labels=.")
    known = ranked.perfect.classes
    classes = replace(known, labels=labels, orders=(labels,) if known.orders else (), ignored=None)
    positive = find_positive(classes, pos_label)
    is_positive = ranked.classes == find_positive(known, pos_label)
    tn, fp = _below_and_above(~is_positive, ranked)
    fn, tp = _below_and_above(is_positive, ranked)
    return Sweep([tn, fp, fn, tp] if positive else [tp, fn, fp, tn]), classes, positive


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


def best_table(sweep: Sweep, classes: Classes, metric: Metric) -> tuple[int, float]:
    """Return the position and score of the best table; of equals, the highest threshold."""
    local = not on_gpu(sweep.by_cell[0])
    step, found = 1 << (14 if local else 22), []

    def work(first: int, worker: int) -> Iterator[None]:
        tables = Table(sweep.part(slice(first, first + step)), classes, derived=True)
        scores = metric.evaluate(tally_of(tables))
        if scores.ndim != 1:
            raise ValueError(
                f"metric {metric.name!r} gives several values a table; tuning needs one."
            )
        scores = np.where(scores == scores, metric.sign * scores, -np.inf)
        position = scores.size - 1 - int(scores[::-1].argmax())
        found.append((float(scores[position]), first + position))
        yield

    starts = range(0, sweep.batch[0], step)
    run_tasks(work, starts, min(thread_count(), len(starts)) if local and not metric.opaque else 1)
    score, position = max(found)
    if score == -np.inf:
        raise ValueError(f"metric {metric.name!r} is undefined at every threshold.")
    return position, metric.sign * score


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
    rows = read_scored_rows(
        y_true, y_score, labels=labels, sample_weight=sample_weight, ignore=ignore,
        nan_policy=nan_policy, axis=axis,
    )  # fmt: skip
    with working_where(rows):
        ranked = rank_rows(rows)
        sweep, classes, _ = two_class_sweep(ranked, pos_label)
        counts = settled(Dense(sweep.part(slice(-2, None, -1)).dense()))
        thresholds = deliver(ranked.scores[::-1].copy(), ranked.origin)
    return wrap(Table(counts, classes, origin=ranked.origin)), thresholds
