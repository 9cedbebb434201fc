"""Find the thresholds that maximise a metric."""

from dataclasses import replace
from functools import partial
from inspect import signature
from typing import Any

import numpy as np

from fastmetrics.backends import backend_of
from fastmetrics.confusion import InnerMatrix
from fastmetrics.inputs.rows import Axis, NanPolicy
from fastmetrics.metrics.agreement import cohen_kappa, quadratic_weighted_kappa
from fastmetrics.metrics.disagreement import check_weights, cost_matrix
from fastmetrics.metrics.register import Metric, resolve_metric
from fastmetrics.metrics.scales import grades_of
from fastmetrics.runtime.arrays import namespace, rounded_to, to_host
from fastmetrics.runtime.docstrings import documented
from fastmetrics.tables.stores import Dense
from fastmetrics.tables.table import Table
from fastmetrics.thresholds.cuts import Thresholds
from fastmetrics.thresholds.ordinal import best_cuts
from fastmetrics.thresholds.ranking import Ranked, rank_rows
from fastmetrics.thresholds.sweep import best_table, true_labels, two_class_sweep

# The significant bits and the least normal number of each float.
_PRECISION = {
    "float64": (53, 2.0**-1022),
    "float32": (24, 2.0**-126),
    "float16": (11, 2.0**-14),
    "bfloat16": (8, 2.0**-126),
}


@documented
def tune_thresholds(
    y_true: Any,
    y_score: Any,
    *,
    metric: Any,
    pos_label: Any = None,
    labels: Any = None,
    sample_weight: Any = None,
    ignore: Any = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Thresholds:
    """Find the cuts that give ``max metric(y_true, Thresholds(cuts).predict(y_score))``, exactly.

    Any metric can be tuned for two classes, and Cohen's kappa, with any weights, for K ordered
    ones. The optimum is in-sample: judge the thresholds on other rows.

    Parameters
    ----------
    y_true : array-like of shape (N,)
        The true labels.
    y_score : array-like of shape (N,)
        Finite numbers, higher for the positive class or for higher grades.
    {metric}
    {pos_label}
    {row_options}

    Returns
    -------
    Thresholds

    Examples
    --------
    >>> found = fm.tune_thresholds([0, 0, 1, 2], [1, 2, 4, 8], metric="quadratic_weighted_kappa")
    >>> found.cuts.tolist(), found.score
    ([3.0, 6.0], 1.0)
    """
    chosen = resolve_metric(metric)
    ranked = rank_rows(
        y_true, y_score, labels=labels, sample_weight=sample_weight, ignore=ignore,
        nan_policy=nan_policy, axis=axis,
    )  # fmt: skip
    classes, sizes = ranked.perfect.classes, ranked.perfect.store.margins()[0].ravel()
    if np.count_nonzero(sizes) < 2:
        raise ValueError("y_true holds only one class, so there is nothing for a cut to separate.")
    is_kappa = chosen.base in (cohen_kappa, quadratic_weighted_kappa)
    weights = (
        "quadratic" if chosen.base is quadratic_weighted_kappa else chosen.options.get("weights")
    )
    on_scale = np.flatnonzero(classes.labels != classes.ignored)
    if is_kappa and on_scale.size > 2 and pos_label is None:
        check_weights(weights, None, labels)
        return _tune_grades(ranked, weights, on_scale, sizes.astype(np.float64))
    two = true_labels(ranked)
    if two.size > 2:
        raise ValueError(
            f"y_true holds {two.size} classes. For more than two, the metric must be cohen_kappa "
            "or quadratic_weighted_kappa, and pos_label does not apply."
        )
    if pos_label is None:
        pos_label = chosen.options.get("pos_label")
    if pos_label is None and (
        classes.ordinal or (isinstance(weights, str) and two.dtype != object)
    ):
        pos_label = two.item(1) if classes.ordinal else two.max().item()
    return _tune_two(ranked, chosen, pos_label)


def _tune_two(ranked: Ranked, metric: Metric, pos_label: Any) -> Thresholds:
    sweep, classes, positive = two_class_sweep(ranked, pos_label)
    takes_positive = metric.base is not None and "pos_label" in signature(metric.base).parameters
    if takes_positive and metric.options.get("pos_label") is None:
        metric = replace(metric, function=partial(metric.function, pos_label=pos_label))  # type: ignore[call-arg]
    # The metric's checks run once, here, and not on every table.
    metric(InnerMatrix(Table(Dense(np.eye(2, dtype=np.int64)), classes), derived=False))
    position, score = best_table(sweep, classes, metric)
    labels = classes.labels[[1 - positive, positive]]
    return Thresholds(_cuts_below(ranked, np.array([position])), labels, score)


def _tune_grades(
    ranked: Ranked, weights: Any, on_scale: np.ndarray, sizes: np.ndarray
) -> Thresholds:
    labels = ranked.perfect.classes.labels
    grades = grades_of(InnerMatrix(ranked.perfect, derived=False)._tally())
    distance = abs(grades[:, None] - grades)
    if weights is None or isinstance(weights, str):
        costs = {None: distance > 0, "linear": distance, "quadratic": distance**2}[weights]
    else:
        costs = cost_matrix(weights, labels)
    costs = np.ascontiguousarray(costs[:, on_scale], np.float64)
    with backend_of(ranked.scores).activate():
        classes, row_weights, starts = map(to_host, ranked[1:4])
    positions, score = best_cuts(classes, row_weights, starts, costs, sizes)
    return Thresholds(_cuts_below(ranked, positions), labels[on_scale], score)


def _cuts_below(ranked: Ranked, positions: np.ndarray) -> np.ndarray:
    """Place a cut just below each of these distinct scores; past the end, just above the last.

    The scores' own dtype holds each cut, since most libraries round to it before they compare.
    """
    scores, dtype = ranked.scores, ranked.score_dtype
    neighbours = np.stack([positions - 1, positions]).clip(0, scores.size - 1)
    with backend_of(scores).activate():
        below, above = to_host(scores[namespace(scores).asarray(neighbours)])
    midway = rounded_to(below / 2 + above / 2, dtype)
    cuts = np.where((below < midway) & (midway <= above), midway, above)
    return np.where(positions == scores.size, _next_up(above, dtype), cuts)


def _next_up(values: np.ndarray, dtype: str) -> np.ndarray:
    """Return the next number that the dtype holds, but none so small that it may be read as 0."""
    bits, least_normal = _PRECISION.get(dtype, _PRECISION["float64"])
    step = np.ldexp(1.0, np.frexp(values)[1] - bits) * (values != 0)
    return values + np.maximum(step, least_normal)
