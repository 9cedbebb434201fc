"""Metrics of the scores' order: the areas under the ROC and the precision-recall curves."""

from typing import Literal

from fastmetrics.counts.curve import Area
from fastmetrics.curves.of_classes import read_scored
from fastmetrics.curves.of_tags import read_scored_tags
from fastmetrics.curves.scored import Scored
from fastmetrics.inputs.origin import deliver, working_on
from fastmetrics.metrics.area_averages import area_scores
from fastmetrics.metrics.averaging import read_average
from fastmetrics.metrics.definition import Metric, Ranking, definition, needs_scores
from fastmetrics.metrics.register import public
from fastmetrics.runtime.arrays import Array
from fastmetrics.runtime.hints import ArrayLike, Average, Axis, Label, NanPolicy, Scores
from fastmetrics.tables.tally import Tally

type AreaAverageName = Average | Literal["auto"]


def _area(
    area: Area, average: AreaAverageName, pos_label: Label, classes: ArrayLike | None
) -> Metric:
    def refuse(tally: Tally) -> Array:
        raise needs_scores()

    return Metric(
        refuse, (0, 1), per_class=average is None, macro=average in ("macro", "auto"),
        chosen=read_average("macro" if average == "auto" else average, classes),
        suits_multilabel=average != "binary", ranking=Ranking(area, average, pos_label),
    )  # fmt: skip


def _delivered(metric: Metric, scored: Scored) -> Scores:
    with working_on(scored.origin):
        return deliver(area_scores(metric, scored), scored.origin)


@definition
def _roc_auc(average: AreaAverageName, pos_label: Label, classes: ArrayLike | None) -> Metric:
    return _area("roc", average, pos_label, classes)


@public(_roc_auc)
def roc_auc(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: AreaAverageName = "auto",
    pos_label: Label = None,
    classes: ArrayLike | None = None,
    multilabel: bool = False,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Scores:
    """The area under the ROC curve: ``P(positive's score > negative's) + P(tie) / 2``.

    Also called AUC, AUROC and the c-statistic. It runs from 0 to 1, and guessing gives 0.5. For
    hard predictions it is ``(informedness + 1) / 2``.

    Parameters
    ----------
    {scored_inputs}
    {pos_label}
    {classes}
    {multilabel}
    {row_options}

    {score}

    See Also
    --------
    average_precision : Weighs the top of the ranking more.
    plot_roc : Draws the curve.

    References
    ----------
    Hanley and McNeil (1982), Radiology 143, 29-36. Its standard error is from DeLong, DeLong and
    Clarke-Pearson (1988), Biometrics 44, 837-845.

    Examples
    --------
    >>> fm.roc_auc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.75
    """
    read = read_scored_tags if multilabel else read_scored
    scored = read(y_true, y_score, labels, sample_weight, ignore, nan_policy, axis)
    return _delivered(_roc_auc(average, pos_label, classes), scored)


@definition
def _average_precision(
    average: AreaAverageName, pos_label: Label, classes: ArrayLike | None
) -> Metric:
    return _area("precision", average, pos_label, classes)


@public(_average_precision)
def average_precision(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: AreaAverageName = "auto",
    pos_label: Label = None,
    classes: ArrayLike | None = None,
    multilabel: bool = False,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Scores:
    """The mean, over the positives, of ``TP / (TP + FP)`` at that positive's score, from 0 to 1.

    Also called AP or AUPRC, and mAP when it is averaged. Nothing is interpolated. Guessing gives
    about the share of positives.

    Parameters
    ----------
    {scored_inputs}
    {pos_label}
    {classes}
    {multilabel}
    {row_options}

    {score}

    See Also
    --------
    roc_auc : Does not change with the share of positives.

    References
    ----------
    Manning, Raghavan and Schuetze (2008), Introduction to Information Retrieval, section 8.4.

    Examples
    --------
    >>> fm.average_precision([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.8333
    """
    read = read_scored_tags if multilabel else read_scored
    scored = read(y_true, y_score, labels, sample_weight, ignore, nan_policy, axis)
    return _delivered(_average_precision(average, pos_label, classes), scored)
