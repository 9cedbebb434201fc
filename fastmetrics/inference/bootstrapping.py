"""Confidence intervals by resampling."""

from math import prod
from typing import Unpack, overload

from fastmetrics.confusion import ConfusionMatrix
from fastmetrics.inference.interval import Interval, make_interval
from fastmetrics.inference.methods import Summariser
from fastmetrics.inference.settings import Method, Settings, check_scores_fit
from fastmetrics.inference.several import Intervals, as_asked
from fastmetrics.inference.studies import Arguments, Design, studying
from fastmetrics.metrics.register import MetricLike, SeveralMetrics, resolve_metrics
from fastmetrics.raters.ratings import Ratings
from fastmetrics.runtime.docstrings import documented
from fastmetrics.runtime.hints import (
    ArrayLike,
    Axis,
    Label,
    MetricOptions,
    NanPolicy,
    ResamplingOptions,
    Seed,
)


@overload
def bootstrap(  # type: ignore[overload-overlap]  # a name is a sequence too
    y_true: ArrayLike | ConfusionMatrix | Ratings,
    y_pred: ArrayLike | None = ...,
    *,
    metric: MetricLike,
    method: Method = ...,
    by: ArrayLike | None = ...,
    **options: Unpack[ResamplingOptions],
) -> Interval: ...


@overload
def bootstrap(
    y_true: ArrayLike | ConfusionMatrix | Ratings,
    y_pred: ArrayLike | None = ...,
    *,
    metric: SeveralMetrics,
    method: Method = ...,
    by: ArrayLike | None = ...,
    **options: Unpack[ResamplingOptions],
) -> Intervals: ...


@documented
def bootstrap(
    y_true: ArrayLike | ConfusionMatrix | Ratings,
    y_pred: ArrayLike | None = None,
    *,
    metric: MetricLike | SeveralMetrics,
    n_resamples: int = 9999,
    confidence_level: float = 0.95,
    method: Method = "smoothed",
    clusters: ArrayLike | None = None,
    stratify: bool = False,
    rng: Seed | None = None,
    progress: bool = True,
    by: ArrayLike | None = None,
    multilabel: bool = False,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
    **metric_options: Unpack[MetricOptions],
) -> Interval | Intervals:
    """Put a confidence interval on a score by resampling the rows.

    Each end of the default interval lies ``drift + sqrt(spread^2 + allowance^2)`` from the
    estimate: the drift allows for bias, the spread is the bootstrap's own, and the allowance is
    how far z^2 more rows could move the score.
    All models share each resample, except in a ready table.

    Parameters
    ----------
    {inputs_or_ratings}
    {metric}
        A list or a dict of metrics gives a dict of intervals, from the same resamples.
    {resampling}
    {by}
    {multilabel}
    {row_options}
    {metric_options}

    Returns
    -------
    Interval or Intervals

    Examples
    --------
    >>> perfect = fm.ConfusionMatrix([[6, 0], [0, 6]])
    >>> interval = fm.bootstrap(perfect, metric="accuracy", rng=0)
    >>> interval.low, interval.high
    (0.7575, 1.0)
    """
    metrics = resolve_metrics(metric, metric_options)
    settings = Settings.checked(n_resamples, confidence_level, method, stratify, rng, progress)
    options = labels, sample_weight, ignore, nan_policy, axis, by, clusters
    arguments = Arguments(y_true, y_pred, *options)
    design = Design(
        multilabel, stratify, lambda batch: check_scores_fit(settings.resamples, prod(batch))
    )
    with studying(arguments, metrics, design) as study:
        check_scores_fit(settings.resamples, sum(own.estimate.size for own in study.statistics))
        summarisers = [Summariser(statistic, settings) for statistic in study.statistics]
        intervals = []
        for statistic, summariser, scores in zip(
            study.statistics, summarisers, study.draw(settings), strict=True
        ):
            about = settings.method, settings.level
            intervals.append(make_interval(statistic, summariser.summarise(scores), scores, *about))
    return as_asked(metric, intervals, Intervals)
