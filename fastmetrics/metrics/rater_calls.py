"""What a coefficient's public function does, for two raters' rows or for many raters' ratings."""

from collections.abc import Sequence

from fastmetrics.confusion import ConfusionMatrix
from fastmetrics.inputs.origin import deliver, working_on
from fastmetrics.metrics.calls import score
from fastmetrics.metrics.definition import Metric
from fastmetrics.metrics.terms import summed, warn_if_no_agreement
from fastmetrics.raters.items import are_two_raters, read_items
from fastmetrics.raters.ratings import Ratings
from fastmetrics.runtime.hints import ArrayLike, Axis, Label, NanPolicy, Scores
from fastmetrics.tables.search import HasNoCell


def are_ratings(metrics: Sequence[Metric], y_true: object, y_pred: object) -> bool:
    """Whether a plain array, given alone, is items x raters."""
    is_alone = y_pred is None and not isinstance(y_true, ConfusionMatrix)
    return is_alone and any(metric.coefficient for metric in metrics)


def can_be_ratings(
    metrics: Sequence[Metric], y_true: object, y_pred: object, ignore: Label
) -> bool:
    """Whether rows that no table can count may be read as the ratings of two raters."""
    are_coefficients = all(metric.coefficient for metric in metrics)
    return are_coefficients and ignore is None and are_two_raters(y_true, y_pred)


def score_agreement(
    metric: Metric, ratings: ArrayLike | Ratings | ConfusionMatrix, y_pred: ArrayLike | None,
    labels: ArrayLike | None, sample_weight: ArrayLike | None, ignore: Label,
    nan_policy: NanPolicy, axis: Axis,
) -> Scores:  # fmt: skip
    options = labels, sample_weight, ignore, nan_policy, axis
    if not (isinstance(ratings, Ratings) or are_ratings([metric], ratings, y_pred)):
        try:
            return score(metric, ratings, y_pred, *options)
        except HasNoCell:
            if not can_be_ratings([metric], ratings, y_pred, ignore):
                raise
    items = read_items(ratings, y_pred, *options)
    with working_on(items.rated.origin):
        terms, totals = summed(metric, items)
        scores = terms.score(totals)
        warn_if_no_agreement(scores, totals)
        return deliver(scores.reshape(()), items.rated.origin)
