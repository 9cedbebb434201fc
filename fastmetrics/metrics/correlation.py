"""Scores that are 0 for guessing: informedness, markedness and their correlation."""

import numpy as np

from fastmetrics.confusion import ConfusionMatrix
from fastmetrics.metrics.averaging import symmetric_average
from fastmetrics.metrics.calls import score
from fastmetrics.metrics.definition import Metric, definition
from fastmetrics.metrics.register import public
from fastmetrics.runtime.arrays import Array
from fastmetrics.runtime.hints import (
    ArrayLike,
    Average,
    Axis,
    Label,
    NanPolicy,
    Scores,
)
from fastmetrics.tables.tally import Tally


def covariance(t: Tally) -> Array:
    """Return N^2 times the covariance of truth and prediction, exactly 0 for a constant."""
    return (t.tp * t.tn - t.fp * t.fn).sum(0)


@definition
def _informedness(average: Average, classes: ArrayLike | None) -> Metric:
    def per_class(t: Tally) -> Array:
        return t.tp / t.support - t.fp / t.negatives

    return symmetric_average(per_class, (-1, 1), average, classes)


@public(_informedness)
def informedness(
    y_true: ArrayLike | ConfusionMatrix,
    y_pred: ArrayLike | None = None,
    *,
    average: Average = "macro",
    classes: ArrayLike | None = None,
    multilabel: bool = False,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Scores:
    """How far predictions beat guessing: ``recall + specificity - 1``, from -1 to 1.

    Also called Youden's J or bookmaker informedness. It is taken for each class against the
    rest, and does not change with the size of that class.

    Parameters
    ----------
    {inputs}
    {average}
    {classes}
    {multilabel}
    {row_options}

    {score}

    See Also
    --------
    markedness : The same, with truth and prediction swapped.
    balanced_accuracy : For two classes, it is (informedness + 1) / 2.

    References
    ----------
    Youden (1950), Cancer 3, 32-35. Powers (2011), Journal of Machine Learning Technologies 2,
    37-63.

    Examples
    --------
    >>> cm = fm.ConfusionMatrix([[950, 50], [20, 80]])
    >>> fm.informedness(cm)
    0.75
    """
    metric = _informedness(average, classes)
    return score(
        metric, y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis, multilabel
    )


@definition
def _markedness(average: Average, classes: ArrayLike | None) -> Metric:
    def per_class(t: Tally) -> Array:
        predicted, predicted_negatives = t.predicted, t.predicted_negatives
        one_sided = ((predicted == 0.0) | (predicted_negatives == 0.0)) & t.occurs
        return np.where(one_sided, 0.0, t.tp / predicted - t.fn / predicted_negatives)

    return symmetric_average(per_class, (-1, 1), average, classes)


@public(_markedness)
def markedness(
    y_true: ArrayLike | ConfusionMatrix,
    y_pred: ArrayLike | None = None,
    *,
    average: Average = "macro",
    classes: ArrayLike | None = None,
    multilabel: bool = False,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Scores:
    """How far predictions can be trusted: ``precision + NPV - 1``, from -1 to 1.

    Also called deltaP. It is taken for each class against the rest, and is 0 for a true class
    that is never predicted, or always.

    Parameters
    ----------
    {inputs}
    {average}
    {classes}
    {multilabel}
    {row_options}

    {score}

    See Also
    --------
    informedness : The same, with truth and prediction swapped.

    References
    ----------
    Powers (2011), Journal of Machine Learning Technologies 2, 37-63.

    Examples
    --------
    >>> cm = fm.ConfusionMatrix([[950, 50], [20, 80]])
    >>> fm.markedness(cm)
    0.5948
    """
    metric = _markedness(average, classes)
    return score(
        metric, y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis, multilabel
    )


@definition
def _matthews_corrcoef() -> Metric:
    def formula(t: Tally) -> Array:
        true_spread = (t.support * t.negatives).sum(0)
        predicted_spread = (t.predicted * t.predicted_negatives).sum(0)
        constant = (predicted_spread == 0.0) & (true_spread > 0.0)
        return np.where(constant, 0.0, covariance(t) / np.sqrt(true_spread * predicted_spread))

    return Metric(formula, (-1, 1))


@public(_matthews_corrcoef)
def matthews_corrcoef(
    y_true: ArrayLike | ConfusionMatrix,
    y_pred: ArrayLike | None = None,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Scores:
    """The correlation of truth and prediction over K classes, from -1 to 1.

    ``sum(TP TN - FP FN) / sqrt(sum(t (N - t)) sum(p (N - p)))``, where t and p are each class's
    true and predicted size. Also called MCC, Gorodkin's R_K and, for two classes, phi.

    Parameters
    ----------
    {inputs}
    {row_options}

    {score}

    See Also
    --------
    informedness, markedness : For two classes, its square is their product.

    References
    ----------
    Matthews (1975), Biochimica et Biophysica Acta 405, 442-451. For K classes, Gorodkin (2004),
    Computational Biology and Chemistry 28, 367-374.

    Examples
    --------
    >>> cm = fm.ConfusionMatrix([[950, 50], [20, 80]])
    >>> fm.matthews_corrcoef(cm)
    0.6679
    """
    return score(
        _matthews_corrcoef(), y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis
    )
