"""Confidence intervals by the large-sample formula."""

from typing import Literal, Unpack, overload

import numpy as np

from fastmetrics.confusion import ConfusionMatrix
from fastmetrics.inference.interval import Interval, make_interval
from fastmetrics.inference.methods import Summary, is_blank, symmetric_ends
from fastmetrics.inference.settings import check_level
from fastmetrics.inference.several import Intervals, as_asked
from fastmetrics.inference.statistic import Statistic
from fastmetrics.inference.student import normal_quantile
from fastmetrics.inference.studies import Arguments, Design, studying
from fastmetrics.metrics.register import MetricLike, SeveralMetrics, resolve_metrics
from fastmetrics.raters.ratings import Ratings
from fastmetrics.runtime.docstrings import documented
from fastmetrics.runtime.hints import ArrayLike, Axis, Label, MetricOptions, NanPolicy, RowOptions

type AsymptoticMethod = Literal["delta", "score"]


@overload
def asymptotic_interval(  # type: ignore[overload-overlap]  # a name is a sequence too
    y_true: ArrayLike | ConfusionMatrix | Ratings,
    y_pred: ArrayLike | None = ...,
    *,
    metric: MetricLike,
    method: AsymptoticMethod = ...,
    by: ArrayLike | None = ...,
    **options: Unpack[RowOptions],
) -> Interval: ...


@overload
def asymptotic_interval(
    y_true: ArrayLike | ConfusionMatrix | Ratings,
    y_pred: ArrayLike | None = ...,
    *,
    metric: SeveralMetrics,
    method: AsymptoticMethod = ...,
    by: ArrayLike | None = ...,
    **options: Unpack[RowOptions],
) -> Intervals: ...


@documented
def asymptotic_interval(
    y_true: ArrayLike | ConfusionMatrix | Ratings,
    y_pred: ArrayLike | None = None,
    *,
    metric: MetricLike | SeveralMetrics,
    confidence_level: float = 0.95,
    method: AsymptoticMethod = "delta",
    by: ArrayLike | None = None,
    multilabel: bool = False,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
    **metric_options: Unpack[MetricOptions],
) -> Interval | Intervals:
    """Return the large-sample interval that papers print: ``estimate +- z * standard_error``.

    The delta method's variance is the sum over rows of ``(weight * gradient)^2``, where the
    gradient is the metric's derivative in that row's cell. It needs plenty of rows and errors in
    every class. For a ratio, it is applied to the logarithm.

    Parameters
    ----------
    {inputs_or_ratings}
    {metric}
        A list or a dict of metrics gives a dict of intervals.
    confidence_level : float
        Between 0 and 1.
    method : {"delta", "score"}
        Lang's (2008) score interval holds the values that Pearson's test does not reject. It is
        Wilson's for a proportion, and Koopman's for a likelihood ratio. It takes no weights.
    {by}
    {multilabel}
    {row_options}
    {metric_options}

    Returns
    -------
    Interval or Intervals
        Kept within the metric's range.

    Examples
    --------
    >>> cm = fm.ConfusionMatrix([[45, 2], [2, 1]])
    >>> fm.asymptotic_interval(cm, metric="cohen_kappa").standard_error
    0.258277
    """
    metrics, level = resolve_metrics(metric, metric_options), check_level(confidence_level)
    if method not in ("delta", "score"):
        raise ValueError(f'method must be "delta" or "score", not {method!r}.')
    arguments = Arguments(y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis, by)
    with studying(arguments, metrics, Design(multilabel)) as study:
        return as_asked(
            metric, [_interval(own, level, method) for own in study.statistics], Intervals
        )


def _interval(statistic: Statistic, level: float, method: str) -> Interval:
    summary, no_scores = _delta_method(statistic, level), np.empty((0, 0))
    if method == "score":
        low, high = statistic.score_ends(normal_quantile(level))
        summary = summary._replace(low=low, high=high)
    name = "score" if method == "score" else "asymptotic"
    return make_interval(statistic, summary, no_scores, name, level)


def _delta_method(statistic: Statistic, level: float) -> Summary:
    estimate = statistic.estimate
    low = high = error = np.full(estimate.shape, np.nan)
    if not is_blank(statistic) and np.isfinite(estimate).any():
        with np.errstate(invalid="ignore"):
            error = np.where(np.isfinite(estimate), np.sqrt(statistic.variance()), np.nan)
        half_width = normal_quantile(level) * error
        low, high = symmetric_ends(statistic.metric, estimate, half_width, *statistic.range)
    return Summary(low, high, error, np.zeros(estimate.shape, np.int64))
