"""Confidence intervals by the large-sample formula."""

from typing import overload

import numpy as np

from fastmetrics.confusion import ConfusionMatrix, read_input, working_where
from fastmetrics.inference.drawing import estimate_scores
from fastmetrics.inference.influence import variance
from fastmetrics.inference.interval import Interval, as_asked, make_interval
from fastmetrics.inference.methods import Summary
from fastmetrics.inference.sample import Sample, sample_of
from fastmetrics.inference.settings import check_level
from fastmetrics.inference.smoothing import metric_range, normal_quantile
from fastmetrics.metrics.definition import Metric
from fastmetrics.metrics.register import MetricLike, SeveralMetrics, resolve_metrics
from fastmetrics.runtime.docstrings import documented
from fastmetrics.runtime.hints import ArrayLike, Axis, Label, NanPolicy


@overload
def asymptotic_interval(  # type: ignore[overload-overlap]  # a name is a sequence too
    y_true: ArrayLike | ConfusionMatrix,
    y_pred: ArrayLike | None = ...,
    *,
    metric: MetricLike,
    confidence_level: float = ...,
    by: ArrayLike | None = ...,
    labels: ArrayLike | None = ...,
    sample_weight: ArrayLike | None = ...,
    ignore: Label = ...,
    nan_policy: NanPolicy = ...,
    axis: Axis = ...,
) -> Interval: ...


@overload
def asymptotic_interval(
    y_true: ArrayLike | ConfusionMatrix,
    y_pred: ArrayLike | None = ...,
    *,
    metric: SeveralMetrics,
    confidence_level: float = ...,
    by: ArrayLike | None = ...,
    labels: ArrayLike | None = ...,
    sample_weight: ArrayLike | None = ...,
    ignore: Label = ...,
    nan_policy: NanPolicy = ...,
    axis: Axis = ...,
) -> dict[str, Interval]: ...


@documented
def asymptotic_interval(
    y_true: ArrayLike | ConfusionMatrix,
    y_pred: ArrayLike | None = None,
    *,
    metric: MetricLike | SeveralMetrics,
    confidence_level: float = 0.95,
    by: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Interval | dict[str, Interval]:
    """Return the large-sample interval that papers print: ``estimate +- z * standard_error``.

    The delta method's variance is the sum over rows of ``(weight * gradient)^2``, where the
    gradient is the metric's derivative in that row's cell. It needs plenty of rows and errors in
    every class.

    Parameters
    ----------
    {inputs}
    {metric}
        A list or a dict of metrics gives a dict of intervals.
    confidence_level : float
        Between 0 and 1.
    {by}
    {row_options}

    Returns
    -------
    Interval or dict of Interval
        Kept within the metric's range.

    Examples
    --------
    >>> cm = fm.ConfusionMatrix([[45, 2], [2, 1]])
    >>> fm.asymptotic_interval(cm, metric="cohen_kappa").standard_error
    0.258277
    """
    metrics, level = resolve_metrics(metric), check_level(confidence_level)
    options = labels, sample_weight, ignore, nan_policy, axis, by
    given = read_input(y_true, y_pred, *options, for_resampling=True)
    with working_where(given):
        return as_asked(metric, _intervals(sample_of(given), metrics, level))


def _intervals(sample: Sample, metrics: list[Metric], level: float) -> list[Interval]:
    intervals = []
    for each, estimate in zip(metrics, estimate_scores(sample.table, metrics), strict=True):
        summary, no_scores = _delta_method(each, sample, estimate, level), np.empty((0, 0))
        about = each.name, "asymptotic", level
        intervals.append(make_interval(sample.table, estimate, summary, no_scores, *about))
    return intervals


def _delta_method(metric: Metric, sample: Sample, estimate: np.ndarray, level: float) -> Summary:
    low = high = error = np.full(estimate.shape, np.nan)
    if sample.table.counts.size and np.isfinite(estimate).any():
        error = np.where(np.isfinite(estimate), np.sqrt(variance(metric, sample, estimate)), np.nan)
        half_width = normal_quantile(level) * error
        lowest, highest = metric_range(metric, sample, estimate)
        low = np.maximum(estimate - half_width, lowest)
        high = np.minimum(estimate + half_width, highest)
    return Summary(low, high, error, np.zeros(estimate.shape, np.int64))
