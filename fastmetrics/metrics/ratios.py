"""The ratios of a diagnostic test. Each runs from 0 to infinity, and is 1 for guessing."""

from dataclasses import replace

from fastmetrics.confusion import ConfusionMatrix
from fastmetrics.metrics.averaging import averaged
from fastmetrics.metrics.calls import score
from fastmetrics.metrics.definition import RATIO, Metric, definition
from fastmetrics.metrics.register import public
from fastmetrics.runtime.arrays import Array
from fastmetrics.runtime.hints import ArrayLike, Average, Axis, Label, NanPolicy, Scores
from fastmetrics.tables.tally import Tally


@definition
def _positive_likelihood_ratio(
    average: Average, pos_label: Label, classes: ArrayLike | None
) -> Metric:
    def per_class(t: Tally) -> Array:
        return (t.tp / t.support) / (t.fp / t.negatives)

    return averaged(per_class, RATIO, average, pos_label, classes)


@public(_positive_likelihood_ratio)
def positive_likelihood_ratio(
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
    """How much a positive call multiplies the odds: ``recall / (1 - specificity)``.

    Also called LR+. It is infinite if there are true positives and no false ones, and undefined
    if nothing is called positive.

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
    negative_likelihood_ratio : The same for a negative call.

    References
    ----------
    Simel, Samsa and Matchar (1991), Journal of Clinical Epidemiology 44, 763-770.

    Examples
    --------
    >>> fm.positive_likelihood_ratio(fm.ConfusionMatrix([[950, 50], [20, 80]]))
    16.0
    """
    metric = _positive_likelihood_ratio(average, pos_label, classes)
    return score(
        metric, y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis, multilabel
    )


@definition
def _negative_likelihood_ratio(
    average: Average, pos_label: Label, classes: ArrayLike | None
) -> Metric:
    def per_class(t: Tally) -> Array:
        return (t.fn / t.support) / (t.tn / t.negatives)

    return replace(averaged(per_class, RATIO, average, pos_label, classes), greater_is_better=False)


@public(_negative_likelihood_ratio)
def negative_likelihood_ratio(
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
    """How much a negative call multiplies the odds: ``(1 - recall) / specificity``.

    Also called LR-. Lower is better, and it is undefined if nothing is called negative.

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
    positive_likelihood_ratio : The same for a positive call.

    References
    ----------
    Simel, Samsa and Matchar (1991), Journal of Clinical Epidemiology 44, 763-770.

    Examples
    --------
    >>> fm.negative_likelihood_ratio(fm.ConfusionMatrix([[950, 50], [20, 80]]))
    0.2105
    """
    metric = _negative_likelihood_ratio(average, pos_label, classes)
    return score(
        metric, y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis, multilabel
    )


@definition
def _diagnostic_odds_ratio(average: Average, pos_label: Label, classes: ArrayLike | None) -> Metric:
    def per_class(t: Tally) -> Array:
        return (t.tp * t.tn) / (t.fp * t.fn)

    return averaged(per_class, RATIO, average, pos_label, classes)


@public(_diagnostic_odds_ratio)
def diagnostic_odds_ratio(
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
    """The one likelihood ratio over the other: ``(TP * TN) / (FP * FN)``.

    Also called DOR. It is infinite if either kind of error is absent.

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
    positive_likelihood_ratio, negative_likelihood_ratio

    References
    ----------
    Glas, Lijmer, Prins, Bonsel and Bossuyt (2003), Journal of Clinical Epidemiology 56, 1129-1135.

    Examples
    --------
    >>> fm.diagnostic_odds_ratio(fm.ConfusionMatrix([[950, 50], [20, 80]]))
    76.0
    """
    metric = _diagnostic_odds_ratio(average, pos_label, classes)
    return score(
        metric, y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis, multilabel
    )
