"""Early stopping on any metric, in LightGBM and XGBoost."""

from collections.abc import Callable
from typing import Any, Unpack, cast

import numpy as np

from fastmetrics.deciding import from_scores
from fastmetrics.dispatch import confusion_matrix
from fastmetrics.inputs.views import ScoreView
from fastmetrics.integrations.outputs import predicted_labels
from fastmetrics.labels.values import read_labels
from fastmetrics.metrics.calls import score
from fastmetrics.metrics.custom import CustomMetric
from fastmetrics.metrics.register import MetricLike, Options, resolve_metric
from fastmetrics.runtime.docstrings import documented
from fastmetrics.runtime.hints import ArrayLike, MetricOptions
from fastmetrics.thresholds.cuts import Thresholds


class _BoosterMetric:
    """A class and not a closure, so that a model that holds one can be pickled."""

    def __init__(
        self,
        metric: MetricLike,
        thresholds: Thresholds | None,
        labels: ArrayLike | None,
        options: Options,
    ) -> None:
        self.given, self.options = metric, options  # unlike a Metric, these can be pickled
        self.thresholds = thresholds
        resolved = resolve_metric(metric, options)
        self.name, self.greater_is_better = resolved.name, resolved.greater_is_better
        self.labels = None if labels is None else read_labels(labels)

    def score(self, first: Any, second: Any, weights: Any, encoded: bool) -> float:
        """Score (outputs, data set) from a native interface, or (truth, outputs) from the other."""
        truth, outputs = first, second
        if hasattr(second, "get_label"):
            truth, outputs, weights, encoded = second.get_label(), first, second.get_weight(), True
        truth, outputs = np.asarray(truth).reshape(-1), np.asarray(outputs)
        weights = weights if weights is not None and len(weights) else None
        seen = np.unique(truth)
        predicted: ArrayLike
        if self.thresholds is not None and outputs.size == truth.size:
            predicted = from_scores(outputs.reshape(-1), threshold=self.thresholds)
        else:
            predicted = predicted_labels(outputs, seen, self.labels, encoded)
        labels = None
        if isinstance(predicted, ScoreView) and not set(seen.tolist()) <= set(
            predicted.labels.tolist()
        ):
            labels = np.union1d(seen, predicted.labels)  # a grade that the cuts never predict
        table = confusion_matrix(truth, predicted, labels=labels, sample_weight=weights)
        metric = resolve_metric(self.given, self.options)
        value = (
            metric.function(table)
            if isinstance(metric.function, CustomMetric)
            else score(metric, table)
        )
        return float(cast(float, value))


class _LightGbmMetric(_BoosterMetric):
    # LightGBM counts the parameters to decide whether to pass the weights.
    def __call__(
        self, first: object, second: object, weight: ArrayLike | None = None
    ) -> tuple[str, float, bool]:
        # LGBMClassifier numbers the classes of eval_set=, but passes eval_y= as it is.
        return self.name, self.score(first, second, weight, encoded=False), self.greater_is_better


class _XgBoostMetric(_BoosterMetric):
    def __init__(
        self,
        metric: MetricLike,
        thresholds: Thresholds | None,
        labels: ArrayLike | None,
        options: Options,
    ) -> None:
        super().__init__(metric, thresholds, labels, options)
        self.__name__ = f"one_minus_{self.name}" if self.greater_is_better else self.name

    def __call__(
        self, first: object, second: object, sample_weight: ArrayLike | None = None
    ) -> float | tuple[str, float]:
        value = self.score(first, second, sample_weight, encoded=True)
        loss = 1 - value if self.greater_is_better else value
        return (self.__name__, loss) if hasattr(second, "get_label") else loss


@documented
def lightgbm_metric(
    metric: MetricLike,
    *,
    thresholds: Thresholds | None = None,
    labels: ArrayLike | None = None,
    **metric_options: Unpack[MetricOptions],
) -> Callable[..., tuple[str, float, bool]]:
    """Make an ``eval_metric`` or ``feval`` for LightGBM, which seeks the best ``metric``.

    Parameters
    ----------
    {metric}
    {thresholds}
    {metric_options}

    Returns
    -------
    callable

    Examples
    --------
    >>> from fastmetrics.integrations import lightgbm_metric
    >>> lightgbm_metric("cohen_kappa")([0, 1], [0.2, 0.9])
    ('cohen_kappa', 1.0, True)
    """
    return _LightGbmMetric(metric, thresholds, labels, metric_options)


@documented
def xgboost_metric(
    metric: MetricLike,
    *,
    thresholds: Thresholds | None = None,
    labels: ArrayLike | None = None,
    **metric_options: Unpack[MetricOptions],
) -> Callable[..., float | tuple[str, float]]:
    """Make an ``eval_metric`` or ``custom_metric`` for XGBoost, which minimises ``1 - metric``.

    A metric for which lower is better is reported as it is.

    Parameters
    ----------
    {metric}
    {thresholds}
    {metric_options}

    Returns
    -------
    callable

    Examples
    --------
    >>> from fastmetrics.integrations import xgboost_metric
    >>> xgboost_metric("cohen_kappa")([0, 1], [0.2, 0.9])
    0.0
    """
    return _XgBoostMetric(metric, thresholds, labels, metric_options)
