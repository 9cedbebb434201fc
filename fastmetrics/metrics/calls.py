"""What a public metric function does: count its input, evaluate the metric, deliver the score."""

from math import isnan

import numpy as np

from fastmetrics.dispatch import read_input, table_of, working_where
from fastmetrics.inputs.origin import deliver, working_on
from fastmetrics.metrics.definition import Metric
from fastmetrics.runtime.alerts import UndefinedMetricWarning, warn
from fastmetrics.runtime.arrays import Array, to_host
from fastmetrics.runtime.hints import ArrayLike, Axis, Label, NanPolicy, Scores
from fastmetrics.tables.tally import Tally, tally_of
from fastmetrics.tags.counting import count_tags
from fastmetrics.tags.tagged import read_tagged


def score(
    metric: Metric,
    y_true: ArrayLike,
    y_pred: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
    multilabel: bool = False,
) -> Scores:
    if multilabel:
        check_suits_multilabel(metric)
        tagged = read_tagged(y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis)
        with working_on(tagged.origin):
            return _delivered(metric, count_tags(tagged))
    given = read_input(y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis)
    with working_where(given):
        return _delivered(metric, tally_of(table_of(given, not metric.needs_cells)))


def _delivered(metric: Metric, tally: Tally) -> Scores:
    scores = metric.evaluate(tally)
    if not (metric.per_class or tally.table.derived):
        warn_if_undefined(tally, scores)
    return deliver(scores, tally.table.origin)


def check_suits_multilabel(metric: Metric) -> None:
    if metric.suits_multilabel:
        return
    raise ValueError(
        'multilabel=True needs a metric that takes average=, with "micro", "weighted", None or '
        '"macro", as in average="macro".'
    )


def warn_if_undefined(tally: Tally, scores: Array) -> bool:
    """Say why the first table with a NaN has no score, and return whether there is one."""
    if not (np.isnan(scores).any() if scores.ndim else isnan(scores)):
        return False
    undefined = to_host(np.isnan(scores))
    true_classes = to_host(tally.true_classes).ravel()[np.argmax(undefined)]
    reason = (
        "the positive class is absent from y_true, no disagreement is expected by chance, or a "
        "ratio is 0 / 0"
    )
    if tally.table.classes.multilabel:
        reason = "y_true gives a label to no row, or to every row"
    elif true_classes < 2:
        reason = "y_true holds only one class" if true_classes else "no rows with weight are left"
    where = f" for {undefined.sum():,} of {undefined.size:,} tables" if undefined.ndim else ""
    warn(f"The score is undefined (NaN){where}: {reason}.", UndefinedMetricWarning)
    return True
