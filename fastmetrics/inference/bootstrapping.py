"""The two ways to an interval: resampling, and the large-sample formula."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastmetrics.inference.drawing import Method, Settings, check_level, draw_scores, estimate
from fastmetrics.inference.influence import variance
from fastmetrics.inference.interval import Interval, make_interval
from fastmetrics.inference.methods import Summary, summarise
from fastmetrics.inference.smoothing import metric_range, normal_quantile
from fastmetrics.inference.sources import read_sample
from fastmetrics.inputs.rows import Axis, NanPolicy
from fastmetrics.metrics.definition import Metric
from fastmetrics.metrics.register import resolve_metric
from fastmetrics.runtime.docstrings import documented
from fastmetrics.runtime.hints import ArrayLike, Label, Seed


def _read_metrics(metric: Any) -> list[Metric]:
    if isinstance(metric, Mapping):
        metrics = [resolve_metric(given, name) for name, given in metric.items()]
    else:
        metrics = list(
            map(resolve_metric, metric if isinstance(metric, list | tuple) else [metric])
        )
    names = [each.name for each in metrics]
    if not names or len(set(names)) < len(names):
        raise ValueError(
            f"metric must list metrics of distinct names, not {names}; name them in a dict."
        )
    return metrics


def _as_asked(metric: Any, intervals: list[Interval]) -> Any:
    several = isinstance(metric, Mapping | list | tuple)
    return {interval.metric: interval for interval in intervals} if several else intervals[0]


@documented
def bootstrap(
    y_true: Any,
    y_pred: ArrayLike | None = None,
    *,
    metric: Any,
    n_resamples: int = 9999,
    confidence_level: float = 0.95,
    method: Method = "smoothed",
    clusters: ArrayLike | None = None,
    stratify: bool = False,
    rng: Seed | None = None,
    progress: bool = True,
    by: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Any:
    """Put a confidence interval on a score by resampling the rows.

    Each end of the default interval lies ``drift + sqrt(spread^2 + reach^2)`` from the
    estimate: the drift allows for bias, the spread is the bootstrap's own, and the reach is how
    far z^2 more rows could move the score.
    All models share each resample, except in a ready table.

    Parameters
    ----------
    {inputs}
    {metric}
        A list or a dict of metrics gives a dict of intervals, from the same resamples.
    {resampling}
    {by}
    {row_options}

    Returns
    -------
    Interval or dict of Interval

    Examples
    --------
    >>> perfect = fm.ConfusionMatrix([[6, 0], [0, 6]])
    >>> interval = fm.bootstrap(perfect, metric="accuracy", rng=0)
    >>> interval.low, interval.high
    (0.7575, 1.0)
    """
    metrics = _read_metrics(metric)
    settings = Settings.checked(n_resamples, confidence_level, method, stratify, rng, progress)
    sample = read_sample(
        y_true, y_pred, stratify=stratify, by=by, clusters=clusters, labels=labels,
        sample_weight=sample_weight, ignore=ignore, nan_policy=nan_policy, axis=axis,
    )  # fmt: skip
    intervals = []
    for each, value, scores in zip(metrics, *draw_scores(sample, metrics, settings), strict=True):
        summary = summarise(each, sample, value, scores, settings)
        about = each.name, settings.method, settings.level
        intervals.append(make_interval(sample.table, sample.origin, value, summary, scores, *about))
    return _as_asked(metric, intervals)


@documented
def asymptotic_interval(
    y_true: Any,
    y_pred: ArrayLike | None = None,
    *,
    metric: Any,
    confidence_level: float = 0.95,
    by: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Any:
    """Return the large-sample interval that papers print: ``estimate +- z * standard_error``.

    The delta method's variance is the sum over rows of ``(weight * slope)^2``, where the slope is
    the metric's derivative in that row's cell. It needs plenty of rows and errors in every class.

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
    metrics, level = _read_metrics(metric), check_level(confidence_level)
    sample = read_sample(
        y_true, y_pred, by=by, labels=labels, sample_weight=sample_weight, ignore=ignore,
        nan_policy=nan_policy, axis=axis,
    )  # fmt: skip
    intervals = []
    for each, value in zip(metrics, estimate(sample.table, metrics)[0], strict=True):
        low = high = error = np.full(value.shape, np.nan)
        if sample.table.counts.size and not np.isnan(value).all():
            error = np.where(np.isnan(value), np.nan, np.sqrt(variance(each, sample, value)))
            reach, (lowest, highest) = (
                normal_quantile(level) * error,
                metric_range(each, sample, value),
            )
            low, high = np.maximum(value - reach, lowest), np.minimum(value + reach, highest)
        summary = Summary(low, high, error, np.zeros(value.shape, np.int64))
        no_scores, about = np.empty((*value.shape, 0)), (each.name, "asymptotic", level)
        intervals.append(
            make_interval(sample.table, sample.origin, value, summary, no_scores, *about)
        )
    return _as_asked(metric, intervals)
