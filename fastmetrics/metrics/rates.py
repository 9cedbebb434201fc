"""Rates of one class against the rest, and accuracy."""

from dataclasses import replace

import numpy as np

from fastmetrics.confusion import ConfusionMatrix
from fastmetrics.metrics.averaging import averaged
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

_SHARE = (0, 1)


def _share(right: Array, claimed: Array, available: Array) -> Array:
    """Return right / claimed. Claiming none scores 0 if there were some to find."""
    return np.where((claimed == 0.0) & (available > 0.0), 0.0, right / claimed)


@definition
def _accuracy() -> Metric:
    def formula(t: Tally) -> Array:
        return t.tp.sum(0) / t.support.sum(0)

    return Metric(formula, _SHARE)


@public(_accuracy)
def accuracy(
    y_true: ArrayLike | ConfusionMatrix,
    y_pred: ArrayLike | None = None,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Scores:
    """The share of rows that are right: ``sum(TP) / N``, from 0 to 1.

    Also called observed agreement, and one minus the error rate.

    Parameters
    ----------
    {inputs}
    {row_options}

    {score}

    See Also
    --------
    cohen_kappa : Accuracy, corrected for chance.
    balanced_accuracy : Gives every class the same weight.

    References
    ----------
    Sokolova and Lapalme (2009), Information Processing and Management 45, 427-437.

    Examples
    --------
    >>> fm.accuracy([0, 0, 0, 1], [0, 0, 0, 0])
    0.75
    """
    return score(_accuracy(), y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis)


@definition
def _balanced_accuracy() -> Metric:
    return _recall("macro", None, None)


@public(_balanced_accuracy)
def balanced_accuracy(
    y_true: ArrayLike | ConfusionMatrix,
    y_pred: ArrayLike | None = None,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Scores:
    """The mean of ``TP / (TP + FN)`` over the classes in the truth, from 0 to 1.

    Also called macro recall, and unweighted average recall.

    Parameters
    ----------
    {inputs}
    {row_options}

    {score}

    See Also
    --------
    informedness : Is 0 for guessing.
    geometric_mean : Punishes a neglected class more.

    References
    ----------
    Brodersen, Ong, Stephan and Buhmann (2010), 20th International Conference on Pattern
    Recognition, 3121-3124.

    Examples
    --------
    >>> fm.balanced_accuracy([0, 0, 0, 1], [0, 0, 0, 0])
    0.5
    """
    return score(
        _balanced_accuracy(), y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis
    )


@definition
def _geometric_mean(classes: ArrayLike | None) -> Metric:
    mean_log = averaged(lambda t: np.log(t.tp / t.support), _SHARE, "macro", None, classes)
    return replace(
        mean_log, formula=lambda tally: np.exp(mean_log.formula(tally)), suits_multilabel=False
    )


@public(_geometric_mean)
def geometric_mean(
    y_true: ArrayLike | ConfusionMatrix,
    y_pred: ArrayLike | None = None,
    *,
    classes: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Scores:
    """The K-th root of the product of the recalls of the K classes in the truth, from 0 to 1.

    Also called G-mean. For two classes it is ``sqrt(recall * specificity)``. It is 0 if any class
    is never found.

    Parameters
    ----------
    {inputs}
    {classes}
    {row_options}

    {score}

    See Also
    --------
    balanced_accuracy : The arithmetic mean of the recalls.

    References
    ----------
    Kubat and Matwin (1997), Proceedings of the 14th International Conference on Machine Learning.

    Examples
    --------
    >>> fm.geometric_mean(fm.ConfusionMatrix([[9, 1], [6, 4]]))
    0.6
    """
    metric = _geometric_mean(classes)
    return score(metric, y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis)


@definition
def _precision(average: Average, pos_label: Label, classes: ArrayLike | None) -> Metric:
    def per_class(t: Tally) -> Array:
        return _share(t.tp, t.predicted, t.support)

    return averaged(per_class, _SHARE, average, pos_label, classes)


@public(_precision)
def precision(
    y_true: ArrayLike | ConfusionMatrix,
    y_pred: ArrayLike | None = None,
    *,
    average: Average = "binary",
    pos_label: Label = None,
    classes: ArrayLike | None = None,
    multilabel: bool = False,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Scores:
    """The share of a class's predictions that are right: ``TP / (TP + FP)``, from 0 to 1.

    Also called positive predictive value. It is 0 for a true class that is never predicted.

    Parameters
    ----------
    {inputs}
    {average}
    {pos_label}
    {classes}
    {multilabel}
    {row_options}

    {score}

    See Also
    --------
    recall, f1, markedness

    References
    ----------
    van Rijsbergen (1979), Information Retrieval, chapter 7.

    Examples
    --------
    >>> cm = fm.ConfusionMatrix([[950, 50], [20, 80]])
    >>> fm.precision(cm)
    0.6154
    """
    metric = _precision(average, pos_label, classes)
    return score(
        metric, y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis, multilabel
    )


@definition
def _recall(average: Average, pos_label: Label, classes: ArrayLike | None) -> Metric:
    def per_class(t: Tally) -> Array:
        return t.tp / t.support

    return averaged(per_class, _SHARE, average, pos_label, classes)


@public(_recall)
def recall(
    y_true: ArrayLike | ConfusionMatrix,
    y_pred: ArrayLike | None = None,
    *,
    average: Average = "binary",
    pos_label: Label = None,
    classes: ArrayLike | None = None,
    multilabel: bool = False,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Scores:
    """The share of a class that is found: ``TP / (TP + FN)``, from 0 to 1.

    Also called sensitivity, or the true positive rate.

    Parameters
    ----------
    {inputs}
    {average}
    {pos_label}
    {classes}
    {multilabel}
    {row_options}

    {score}

    See Also
    --------
    precision, specificity, informedness

    References
    ----------
    Yerushalmy (1947), Public Health Reports 62, 1432-1449.

    Examples
    --------
    >>> cm = fm.ConfusionMatrix([[950, 50], [20, 80]])
    >>> fm.recall(cm)
    0.8
    """
    metric = _recall(average, pos_label, classes)
    return score(
        metric, y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis, multilabel
    )


@definition
def _specificity(average: Average, pos_label: Label, classes: ArrayLike | None) -> Metric:
    def per_class(t: Tally) -> Array:
        return t.tn / t.negatives

    return averaged(per_class, _SHARE, average, pos_label, classes)


@public(_specificity)
def specificity(
    y_true: ArrayLike | ConfusionMatrix,
    y_pred: ArrayLike | None = None,
    *,
    average: Average = "binary",
    pos_label: Label = None,
    classes: ArrayLike | None = None,
    multilabel: bool = False,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Scores:
    """The share of the other classes that is left alone: ``TN / (TN + FP)``, from 0 to 1.

    Also called the true negative rate.

    Parameters
    ----------
    {inputs}
    {average}
    {pos_label}
    {classes}
    {multilabel}
    {row_options}

    {score}

    See Also
    --------
    recall, informedness

    References
    ----------
    Yerushalmy (1947), Public Health Reports 62, 1432-1449.

    Examples
    --------
    >>> cm = fm.ConfusionMatrix([[950, 50], [20, 80]])
    >>> fm.specificity(cm)
    0.95
    """
    metric = _specificity(average, pos_label, classes)
    return score(
        metric, y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis, multilabel
    )


@definition
def _negative_predictive_value(
    average: Average, pos_label: Label, classes: ArrayLike | None
) -> Metric:
    def per_class(t: Tally) -> Array:
        return _share(t.tn, t.predicted_negatives, t.negatives)

    return averaged(per_class, _SHARE, average, pos_label, classes)


@public(_negative_predictive_value)
def negative_predictive_value(
    y_true: ArrayLike | ConfusionMatrix,
    y_pred: ArrayLike | None = None,
    *,
    average: Average = "binary",
    pos_label: Label = None,
    classes: ArrayLike | None = None,
    multilabel: bool = False,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Scores:
    """The share of a class's rejections that are right: ``TN / (TN + FN)``, from 0 to 1.

    Also called NPV. It is 0 for a class that is always predicted although others occur.

    Parameters
    ----------
    {inputs}
    {average}
    {pos_label}
    {classes}
    {multilabel}
    {row_options}

    {score}

    See Also
    --------
    precision, markedness

    References
    ----------
    Vecchio (1966), New England Journal of Medicine 274, 1171-1173.

    Examples
    --------
    >>> cm = fm.ConfusionMatrix([[950, 50], [20, 80]])
    >>> fm.negative_predictive_value(cm)
    0.9794
    """
    metric = _negative_predictive_value(average, pos_label, classes)
    return score(
        metric, y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis, multilabel
    )


@definition
def _f1(average: Average, pos_label: Label, classes: ArrayLike | None) -> Metric:
    def per_class(t: Tally) -> Array:
        return 2.0 * t.tp / (t.support + t.predicted)

    return averaged(per_class, _SHARE, average, pos_label, classes)


@public(_f1)
def f1(
    y_true: ArrayLike | ConfusionMatrix,
    y_pred: ArrayLike | None = None,
    *,
    average: Average = "binary",
    pos_label: Label = None,
    classes: ArrayLike | None = None,
    multilabel: bool = False,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Scores:
    """The harmonic mean of precision and recall: ``2 TP / (2 TP + FP + FN)``, from 0 to 1.

    Also called the Dice coefficient.

    Parameters
    ----------
    {inputs}
    {average}
    {pos_label}
    {classes}
    {multilabel}
    {row_options}

    {score}

    See Also
    --------
    jaccard : Ranks one class's predictions in the same order.
    matthews_corrcoef : Also counts the true negatives.

    References
    ----------
    Dice (1945), Ecology 26, 297-302. van Rijsbergen (1979), Information Retrieval, chapter 7.

    Examples
    --------
    >>> cm = fm.ConfusionMatrix([[950, 50], [20, 80]])
    >>> fm.f1(cm)
    0.6957
    """
    metric = _f1(average, pos_label, classes)
    return score(
        metric, y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis, multilabel
    )


@definition
def _jaccard(average: Average, pos_label: Label, classes: ArrayLike | None) -> Metric:
    def per_class(t: Tally) -> Array:
        return t.tp / (t.support + t.fp)

    return averaged(per_class, _SHARE, average, pos_label, classes)


@public(_jaccard)
def jaccard(
    y_true: ArrayLike | ConfusionMatrix,
    y_pred: ArrayLike | None = None,
    *,
    average: Average = "binary",
    pos_label: Label = None,
    classes: ArrayLike | None = None,
    multilabel: bool = False,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Scores:
    """Intersection over union: ``TP / (TP + FP + FN)``, from 0 to 1.

    Also called IoU, the Tanimoto coefficient, and the threat score.

    Parameters
    ----------
    {inputs}
    {average}
    {pos_label}
    {classes}
    {multilabel}
    {row_options}

    {score}

    See Also
    --------
    f1 : Ranks one class's predictions in the same order.

    References
    ----------
    Jaccard (1912), New Phytologist 11, 37-50.

    Examples
    --------
    >>> cm = fm.ConfusionMatrix([[950, 50], [20, 80]])
    >>> fm.jaccard(cm)
    0.5333
    """
    metric = _jaccard(average, pos_label, classes)
    return score(
        metric, y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis, multilabel
    )
