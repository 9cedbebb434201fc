"""Find the thresholds that maximise a metric."""

import numpy as np

from fastmetrics.confusion import working_where
from fastmetrics.counts.layouts import Dense
from fastmetrics.metrics.agreement import cohen_kappa, quadratic_weighted_kappa
from fastmetrics.metrics.definition import Metric
from fastmetrics.metrics.disagreement import check_matrix_is_labelled
from fastmetrics.metrics.register import MetricLike, resolve_metric, with_options
from fastmetrics.metrics.scales import check_scale
from fastmetrics.runtime.arrays import namespace, rounded_to, to_host
from fastmetrics.runtime.docstrings import documented
from fastmetrics.runtime.hints import ArrayLike, Average, Axis, KappaWeights, Label, NanPolicy
from fastmetrics.tables.table import Table
from fastmetrics.tables.tally import tally_of
from fastmetrics.thresholds.cuts import Thresholds
from fastmetrics.thresholds.ordinal import best_cuts
from fastmetrics.thresholds.ranking import Ranked, rank_rows, read_scored_rows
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
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    metric: MetricLike,
    pos_label: Label = None,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
    **metric_options: Average | KappaWeights,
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
    {metric_options}

    Returns
    -------
    Thresholds

    Examples
    --------
    >>> found = fm.tune_thresholds([0, 0, 1, 2], [1, 2, 4, 8], metric="quadratic_weighted_kappa")
    >>> found.cuts.tolist(), found.score
    ([3.0, 6.0], 1.0)
    """
    chosen = resolve_metric(metric, metric_options)
    rows = read_scored_rows(
        y_true, y_score, labels=labels, sample_weight=sample_weight, ignore=ignore,
        nan_policy=nan_policy, axis=axis,
    )  # fmt: skip
    with working_where(rows):
        return _tune(rank_rows(rows), chosen, pos_label, labels)


def _tune(ranked: Ranked, chosen: Metric, pos_label: Label, labels: ArrayLike | None) -> Thresholds:
    classes, sizes = ranked.perfect.classes, ranked.perfect.counts.margins()[0].ravel()
    if np.count_nonzero(sizes) < 2:
        raise ValueError("y_true holds only one class, so there is nothing for a cut to separate.")
    is_kappa = chosen.function in (cohen_kappa, quadratic_weighted_kappa) and chosen.sign > 0
    on_scale = np.flatnonzero(classes.labels != classes.ignored)
    if is_kappa and on_scale.size > 2 and pos_label is None:
        check_matrix_is_labelled(chosen.options.get("weights"), None, labels)
        return _tune_grades(ranked, chosen, on_scale, sizes.astype(np.float64))
    two = true_labels(ranked)
    if two.size > 2:
        raise ValueError(
            f"y_true holds {two.size} classes. For more than two, the metric must be cohen_kappa "
            "or quadratic_weighted_kappa, and pos_label does not apply."
        )
    if pos_label is None:
        pos_label = chosen.options.get("pos_label")
    is_graded = chosen.function is quadratic_weighted_kappa or isinstance(
        chosen.options.get("weights"), str
    )
    if pos_label is None and (classes.ordinal or (is_graded and two.dtype != object)):
        pos_label = two.item(1) if classes.ordinal else two.max().item()
    return _tune_two(ranked, chosen, pos_label)


def _tune_two(ranked: Ranked, metric: Metric, pos_label: Label) -> Thresholds:
    sweep, classes, positive = two_class_sweep(ranked, pos_label)
    if "pos_label" in metric.options and metric.options["pos_label"] is None:
        metric = with_options(metric, pos_label=pos_label)
    # The metric's checks run once, here, and not on every table.
    metric.evaluate(tally_of(Table(Dense(np.eye(2, dtype=np.int64)), classes)))
    position, score = best_table(sweep, classes, metric)
    labels = classes.labels[[1 - positive, positive]]
    return Thresholds(_cuts_below(ranked, np.array([position])), labels, score)


def _tune_grades(
    ranked: Ranked, kappa: Metric, on_scale: np.ndarray, sizes: np.ndarray
) -> Thresholds:
    labels = ranked.perfect.classes.labels
    check_scale(tally_of(ranked.perfect))  # cuts need an order, under any costs
    if kappa.cost is None:
        costs = 1 - np.eye(labels.size)
    else:
        costs = kappa.cost(ranked.perfect.classes).matrix
    costs = np.ascontiguousarray(costs[:, on_scale], np.float64)
    classes, starts = to_host(ranked.classes), to_host(ranked.starts)
    row_weights = None if ranked.weights is None else to_host(ranked.weights)
    positions, score = best_cuts(classes, row_weights, starts, costs, sizes)
    return Thresholds(_cuts_below(ranked, positions), labels[on_scale], score)


def _cuts_below(ranked: Ranked, positions: np.ndarray) -> np.ndarray:
    """Place a cut just below each of these distinct scores; past the end, just above the last.

    The scores' own dtype holds each cut, since most libraries round to it before they compare.
    """
    scores, dtype = ranked.scores, ranked.score_dtype
    neighbours = np.stack([positions - 1, positions]).clip(0, scores.size - 1)
    below, above = to_host(scores[namespace(scores).asarray(neighbours)])
    midway = rounded_to(below / 2 + above / 2, dtype)
    cuts = np.where((below < midway) & (midway <= above), midway, above)
    return np.where(positions == scores.size, _next_up(above, dtype), cuts)


def _next_up(values: np.ndarray, dtype: str) -> np.ndarray:
    """Return the next number that the dtype holds, but none so small that it may be read as 0."""
    bits, least_normal = _PRECISION.get(dtype, _PRECISION["float64"])
    step = np.ldexp(1.0, np.frexp(values)[1] - bits) * (values != 0)
    return values + np.maximum(step, least_normal)
