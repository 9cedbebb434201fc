"""Confidence intervals by the large-sample formula."""

from typing import Literal, Unpack, overload

import numpy as np

from fastmetrics.confusion import ConfusionMatrix, read_input, working_where
from fastmetrics.inference.drawing import estimate_scores
from fastmetrics.inference.influence import variance
from fastmetrics.inference.interval import Interval, make_interval
from fastmetrics.inference.methods import Summary, symmetric_ends
from fastmetrics.inference.ranges import metric_range, recognised
from fastmetrics.inference.sample import Sample, sample_of
from fastmetrics.inference.score_method import score_ends
from fastmetrics.inference.settings import check_level
from fastmetrics.inference.several import Intervals, as_asked
from fastmetrics.inference.student import normal_quantile
from fastmetrics.metrics.definition import Metric
from fastmetrics.metrics.register import MetricLike, SeveralMetrics, resolve_metrics
from fastmetrics.runtime.docstrings import documented
from fastmetrics.runtime.hints import ArrayLike, Axis, Label, MetricOptions, NanPolicy, RowOptions

type AsymptoticMethod = Literal["delta", "score"]


@overload
def asymptotic_interval(  # type: ignore[overload-overlap]  # a name is a sequence too
    y_true: ArrayLike | ConfusionMatrix,
    y_pred: ArrayLike | None = ...,
    *,
    metric: MetricLike,
    method: AsymptoticMethod = ...,
    by: ArrayLike | None = ...,
    **options: Unpack[RowOptions],
) -> Interval: ...


@overload
def asymptotic_interval(
    y_true: ArrayLike | ConfusionMatrix,
    y_pred: ArrayLike | None = ...,
    *,
    metric: SeveralMetrics,
    method: AsymptoticMethod = ...,
    by: ArrayLike | None = ...,
    **options: Unpack[RowOptions],
) -> Intervals: ...


@documented
def asymptotic_interval(
    y_true: ArrayLike | ConfusionMatrix,
    y_pred: ArrayLike | None = None,
    *,
    metric: MetricLike | SeveralMetrics,
    confidence_level: float = 0.95,
    method: AsymptoticMethod = "delta",
    by: ArrayLike | None = None,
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
    {inputs}
    {metric}
        A list or a dict of metrics gives a dict of intervals.
    confidence_level : float
        Between 0 and 1.
    method : {"delta", "score"}
        Lang's (2008) score interval holds the values that Pearson's test does not reject. It is
        Wilson's for a proportion, and Koopman's for a likelihood ratio. It takes no weights.
    {by}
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
    options = labels, sample_weight, ignore, nan_policy, axis, by
    given = read_input(y_true, y_pred, *options, for_resampling=True)
    with working_where(given):
        return as_asked(metric, _intervals(sample_of(given), metrics, level, method))


def _intervals(sample: Sample, metrics: list[Metric], level: float, method: str) -> list[Interval]:
    intervals, metrics = [], [recognised(each, sample) for each in metrics]
    for each, estimate in zip(metrics, estimate_scores(sample.table, metrics), strict=True):
        summary, no_scores = _delta_method(each, sample, estimate, level), np.empty((0, 0))
        if method == "score":
            low, high = score_ends(each, sample.table, estimate, normal_quantile(level))
            summary = summary._replace(low=low, high=high)
        about = each, "score" if method == "score" else "asymptotic", level
        intervals.append(make_interval(sample.table, estimate, summary, no_scores, *about))
    return intervals


def _delta_method(metric: Metric, sample: Sample, estimate: np.ndarray, level: float) -> Summary:
    low = high = error = np.full(estimate.shape, np.nan)
    if sample.table.counts.size and np.isfinite(estimate).any():
        with np.errstate(invalid="ignore"):
            error = np.sqrt(variance(metric, sample, estimate))
        error = np.where(np.isfinite(estimate), error, np.nan)
        bounds = metric_range(metric, sample, estimate)
        low, high = symmetric_ends(metric, estimate, normal_quantile(level) * error, *bounds)
    return Summary(low, high, error, np.zeros(estimate.shape, np.int64))
