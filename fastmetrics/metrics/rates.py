"""Rates of one class against the rest, and accuracy."""

from typing import Any

import numpy as np

from fastmetrics.inputs.rows import Axis, NanPolicy
from fastmetrics.metrics.averaging import Average, averaged
from fastmetrics.metrics.register import metric
from fastmetrics.metrics.scoring import score
from fastmetrics.runtime.arrays import Array
from fastmetrics.tables.tally import Tally


def _recall(t: Tally) -> Array:
    return t.tp / t.actual


def _share(right: Array, claimed: Array, available: Array) -> Array:
    """Return right / claimed. Claiming none scores 0 if there were some to find."""
    return np.where((claimed == 0) & (available > 0), 0.0, right / claimed)


@metric(lowest=0)
def accuracy(
    y_true: Any,
    y_pred: Any = None,
    *,
    labels: Any = None,
    sample_weight: Any = None,
    ignore: Any = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Any:
    """The share of rows that are right: ``sum(TP) / N``, from 0 to 1.

    Parameters
    ----------
    {inputs}
    {row_options}

    {score}

    Examples
    --------
    >>> fm.accuracy([0, 0, 0, 1], [0, 0, 0, 0])
    0.75
    """

    def formula(t: Tally) -> Array:
        return t.tp.sum(0) / t.actual.sum(0)

    return score(formula, y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis)


@metric(lowest=0)
def balanced_accuracy(
    y_true: Any,
    y_pred: Any = None,
    *,
    labels: Any = None,
    sample_weight: Any = None,
    ignore: Any = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Any:
    """The mean of ``TP / (TP + FN)`` over the classes in the truth, from 0 to 1.

    Parameters
    ----------
    {inputs}
    {row_options}

    {score}

    Examples
    --------
    >>> fm.balanced_accuracy([0, 0, 0, 1], [0, 0, 0, 0])
    0.5
    """
    formula = averaged(_recall, "macro")
    return score(formula, y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis)


@metric(lowest=0)
def precision(
    y_true: Any,
    y_pred: Any = None,
    *,
    average: Average = "binary",
    pos_label: Any = None,
    labels: Any = None,
    sample_weight: Any = None,
    ignore: Any = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Any:
    """The share of a class's predictions that are right: ``TP / (TP + FP)``, from 0 to 1.

    Also called positive predictive value. It is 0 for a true class that is never predicted.

    Parameters
    ----------
    {inputs}
    {average}
    {pos_label}
    {row_options}

    {score}

    Examples
    --------
    >>> cm = fm.ConfusionMatrix([[950, 50], [20, 80]])
    >>> fm.precision(cm)
    0.6154
    """
    formula = averaged(lambda t: _share(t.tp, t.called, t.actual), average, pos_label)
    return score(formula, y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis)


@metric(lowest=0)
def recall(
    y_true: Any,
    y_pred: Any = None,
    *,
    average: Average = "binary",
    pos_label: Any = None,
    labels: Any = None,
    sample_weight: Any = None,
    ignore: Any = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Any:
    """The share of a class that is found: ``TP / (TP + FN)``, from 0 to 1.

    Also called sensitivity, or the true positive rate.

    Parameters
    ----------
    {inputs}
    {average}
    {pos_label}
    {row_options}

    {score}

    Examples
    --------
    >>> cm = fm.ConfusionMatrix([[950, 50], [20, 80]])
    >>> fm.recall(cm)
    0.8
    """
    formula = averaged(_recall, average, pos_label)
    return score(formula, y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis)


@metric(lowest=0)
def specificity(
    y_true: Any,
    y_pred: Any = None,
    *,
    average: Average = "binary",
    pos_label: Any = None,
    labels: Any = None,
    sample_weight: Any = None,
    ignore: Any = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Any:
    """The share of the other classes that is left alone: ``TN / (TN + FP)``, from 0 to 1.

    Also called the true negative rate.

    Parameters
    ----------
    {inputs}
    {average}
    {pos_label}
    {row_options}

    {score}

    Examples
    --------
    >>> cm = fm.ConfusionMatrix([[950, 50], [20, 80]])
    >>> fm.specificity(cm)
    0.95
    """
    formula = averaged(lambda t: t.tn / t.others, average, pos_label)
    return score(formula, y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis)


@metric(lowest=0)
def negative_predictive_value(
    y_true: Any,
    y_pred: Any = None,
    *,
    average: Average = "binary",
    pos_label: Any = None,
    labels: Any = None,
    sample_weight: Any = None,
    ignore: Any = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Any:
    """The share of a class's rejections that are right: ``TN / (TN + FN)``, from 0 to 1.

    It is 0 for a class that is always predicted although others occur.

    Parameters
    ----------
    {inputs}
    {average}
    {pos_label}
    {row_options}

    {score}

    Examples
    --------
    >>> cm = fm.ConfusionMatrix([[950, 50], [20, 80]])
    >>> fm.negative_predictive_value(cm)
    0.9794
    """
    formula = averaged(lambda t: _share(t.tn, t.uncalled, t.others), average, pos_label)
    return score(formula, y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis)


@metric(lowest=0)
def f1(
    y_true: Any,
    y_pred: Any = None,
    *,
    average: Average = "binary",
    pos_label: Any = None,
    labels: Any = None,
    sample_weight: Any = None,
    ignore: Any = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Any:
    """The harmonic mean of precision and recall: ``2 TP / (2 TP + FP + FN)``, from 0 to 1.

    Also called the Dice coefficient.

    Parameters
    ----------
    {inputs}
    {average}
    {pos_label}
    {row_options}

    {score}

    Examples
    --------
    >>> cm = fm.ConfusionMatrix([[950, 50], [20, 80]])
    >>> fm.f1(cm)
    0.6957
    """
    formula = averaged(lambda t: 2 * t.tp / (t.actual + t.called), average, pos_label)
    return score(formula, y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis)


@metric(lowest=0)
def jaccard(
    y_true: Any,
    y_pred: Any = None,
    *,
    average: Average = "binary",
    pos_label: Any = None,
    labels: Any = None,
    sample_weight: Any = None,
    ignore: Any = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Any:
    """Intersection over union: ``TP / (TP + FP + FN)``, from 0 to 1.

    Parameters
    ----------
    {inputs}
    {average}
    {pos_label}
    {row_options}

    {score}

    Examples
    --------
    >>> cm = fm.ConfusionMatrix([[950, 50], [20, 80]])
    >>> fm.jaccard(cm)
    0.5333
    """
    formula = averaged(lambda t: t.tp / (t.actual + t.fp), average, pos_label)
    return score(formula, y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis)
