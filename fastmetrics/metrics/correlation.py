"""Scores that are 0 for guessing: informedness, markedness and their correlation."""

from typing import Any

import numpy as np

from fastmetrics.inputs.rows import Axis, NanPolicy
from fastmetrics.metrics.averaging import Average, symmetric_average
from fastmetrics.metrics.register import metric
from fastmetrics.metrics.scoring import score
from fastmetrics.runtime.arrays import Array
from fastmetrics.tables.tally import Tally


def covariance(t: Tally) -> Array:
    """Return N^2 times the covariance of truth and prediction, exactly 0 for a constant."""
    return (t.tp * t.tn - t.fp * t.fn).sum(0)


@metric(lowest=-1)
def informedness(
    y_true: Any,
    y_pred: Any = None,
    *,
    average: Average = "macro",
    labels: Any = None,
    sample_weight: Any = None,
    ignore: Any = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Any:
    """How far predictions beat guessing: ``recall + specificity - 1``, from -1 to 1.

    Also called Youden's J or bookmaker informedness. It is taken for each class against the
    rest, and does not change with the size of that class.

    Parameters
    ----------
    {inputs}
    {average}
    {row_options}

    {score}

    Examples
    --------
    >>> cm = fm.ConfusionMatrix([[950, 50], [20, 80]])
    >>> fm.informedness(cm)
    0.75
    """

    def per_class(t: Tally) -> Array:
        return t.tp / t.actual - t.fp / t.others

    formula = symmetric_average(per_class, average)
    return score(formula, y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis)


@metric(lowest=-1)
def markedness(
    y_true: Any,
    y_pred: Any = None,
    *,
    average: Average = "macro",
    labels: Any = None,
    sample_weight: Any = None,
    ignore: Any = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Any:
    """How far predictions can be trusted: ``precision + NPV - 1``, from -1 to 1.

    Also called deltaP. It is taken for each class against the rest, and is 0 for a true class
    that is never predicted, or always.

    Parameters
    ----------
    {inputs}
    {average}
    {row_options}

    {score}

    Examples
    --------
    >>> cm = fm.ConfusionMatrix([[950, 50], [20, 80]])
    >>> fm.markedness(cm)
    0.5948
    """

    def per_class(t: Tally) -> Array:
        called, uncalled = t.called, t.uncalled
        one_sided = ((called == 0) | (uncalled == 0)) & t.occurs
        return np.where(one_sided, 0.0, t.tp / called - t.fn / uncalled)

    formula = symmetric_average(per_class, average)
    return score(formula, y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis)


@metric(lowest=-1)
def matthews_corrcoef(
    y_true: Any,
    y_pred: Any = None,
    *,
    labels: Any = None,
    sample_weight: Any = None,
    ignore: Any = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Any:
    """The correlation of truth and prediction over K classes, from -1 to 1.

    ``sum(TP TN - FP FN) / sqrt(sum(t (N - t)) sum(p (N - p)))``, where t and p are each class's
    true and predicted size. For two classes it is the phi coefficient.

    Parameters
    ----------
    {inputs}
    {row_options}

    {score}

    Examples
    --------
    >>> cm = fm.ConfusionMatrix([[950, 50], [20, 80]])
    >>> fm.matthews_corrcoef(cm)
    0.6679
    """

    def formula(t: Tally) -> Array:
        true_spread, spread = (t.actual * t.others).sum(0), (t.called * t.uncalled).sum(0)
        constant = (spread == 0) & (true_spread > 0)
        return np.where(constant, 0.0, covariance(t) / np.sqrt(true_spread * spread))

    return score(formula, y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis)
