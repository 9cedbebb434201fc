"""Work out all the usual figures from one counting pass."""

from collections.abc import Iterable, Mapping
from typing import TypedDict, Unpack, overload

import numpy as np

from fastmetrics.confusion import ConfusionMatrix, wrap
from fastmetrics.counts.layouts import Dense
from fastmetrics.counts.margins import FP
from fastmetrics.curves.of_classes import read_scored
from fastmetrics.curves.of_tags import read_scored_tags
from fastmetrics.curves.scored import Scored
from fastmetrics.dispatch import read_input, table_of, working_where
from fastmetrics.display.sheets import (
    Columns,
)
from fastmetrics.inputs.origin import working_on
from fastmetrics.inputs.rows import Rows
from fastmetrics.inputs.views import ScoreView
from fastmetrics.labels.classes import Classes
from fastmetrics.labels.values import positions
from fastmetrics.metrics import agreement, correlation, rates, ratios
from fastmetrics.metrics.area_averages import area_scores
from fastmetrics.metrics.areas import roc_auc
from fastmetrics.metrics.averaging import names_positive
from fastmetrics.metrics.calls import warn_if_undefined
from fastmetrics.metrics.definition import Metric
from fastmetrics.metrics.register import resolve_metric, resolve_metrics, with_options
from fastmetrics.raters.items import read_items
from fastmetrics.raters.ratings import Ratings
from fastmetrics.reports.of_raters import AgreementReport, agreement_report
from fastmetrics.reports.result import Report, ReportAxes
from fastmetrics.runtime.alerts import expecting_nan
from fastmetrics.runtime.arrays import to_host
from fastmetrics.runtime.docstrings import documented
from fastmetrics.runtime.hints import ArrayLike, Axis, Label, NanPolicy
from fastmetrics.tables.table import Table
from fastmetrics.tables.tally import Tally, tally_of
from fastmetrics.tags.counting import count_tags
from fastmetrics.tags.tagged import Tagged, read_tagged

_PER_CLASS = (
    rates.precision,
    rates.recall,
    rates.specificity,
    rates.negative_predictive_value,
    rates.f1,
    correlation.informedness,
    correlation.markedness,
)
_BY_AVERAGE = {
    average: resolve_metrics(_PER_CLASS, {"average": average})
    for average in (None, "macro", "weighted", "micro")
}
_RATIOS = resolve_metrics([ratios.positive_likelihood_ratio, ratios.negative_likelihood_ratio])
_ACCURACY = resolve_metric(rates.accuracy)
_OVERALL = [
    resolve_metric(function)
    for function in (rates.balanced_accuracy, correlation.matthews_corrcoef, agreement.cohen_kappa)
]
_ORDINAL = resolve_metric(agreement.quadratic_weighted_kappa)


class _ReportOptions(TypedDict, total=False):
    ordinal: bool
    pos_label: Label
    multilabel: bool
    by: ArrayLike | None
    labels: ArrayLike | None
    sample_weight: ArrayLike | None
    ignore: Label
    nan_policy: NanPolicy
    axis: Axis


@overload
def report(y_true: Ratings, **options: Unpack[_ReportOptions]) -> AgreementReport: ...  # type: ignore[overload-overlap]


@overload
def report(
    y_true: ArrayLike | ConfusionMatrix, y_pred: ArrayLike | None = ...,
    **options: Unpack[_ReportOptions],
) -> Report: ...  # fmt: skip


@documented
def report(
    y_true: ArrayLike | ConfusionMatrix | Ratings,
    y_pred: ArrayLike | None = None,
    *,
    ordinal: bool = False,
    pos_label: Label = None,
    multilabel: bool = False,
    by: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Report | AgreementReport:
    """Count once, and give every rate for each class, their averages and the overall scores.

    Accuracy stands beside ``max(support) / N``, the accuracy of always guessing the largest class.
    Two classes also get their likelihood ratios, and a `from_scores` view gets its AUC.
    For `Ratings`, it gives the observed agreement and every coefficient of many raters.

    Parameters
    ----------
    {inputs_or_ratings}
    ordinal : bool
        Add quadratic kappa, and name its band. An ordered categorical or an Enum does so too.
    pos_label : label, optional
        The positive one of two classes, for the likelihood ratios. If the labels do not tell, the
        ratios are given for each class.
    {multilabel}
    {by}
    {row_options}

    Returns
    -------
    Report or AgreementReport

    Examples
    --------
    >>> fm.report(fm.ConfusionMatrix([[1000, 0], [100, 0]])).to_dict()["kappa_band"]
    'none'
    """
    options = labels, sample_weight, ignore, nan_policy, axis, by
    if isinstance(y_true, Ratings):
        items = read_items(y_true, y_pred, *options)
        with working_on(items.rated.origin):
            return agreement_report(items, ordinal)
    if multilabel:
        tagged = read_tagged(y_true, y_pred, *options)
        with working_on(tagged.origin):
            found = _of_tags(tagged)
    else:
        given = read_input(y_true, y_pred, *options)
        with working_where(given):
            found = _of_table(table_of(given), ordinal, pos_label)
        if not (isinstance(given, Rows) and all(map(given.is_shared, given.groupings))):
            return found
    if _have_curves(_views_in(y_pred), found._axes, multilabel):
        read = read_scored_tags if multilabel else read_scored
        scored = read(y_true, y_pred, *options)
        with working_on(scored.origin), expecting_nan():
            found.overall["roc_auc"] = _areas(scored, found._axes)
    return found


def _figures(metrics: Iterable[Metric], tally: Tally) -> Columns:
    return {metric.name: np.asarray(to_host(metric.evaluate(tally))) for metric in metrics}


def _of_table(table: Table, ordinal: bool, pos_label: Label) -> Report:
    tally, labels = tally_of(table), table.classes.labels
    per_class, macro, weighted = (
        _figures(_BY_AVERAGE[own], tally) for own in (None, "macro", "weighted")
    )
    support = per_class["support"] = np.moveaxis(to_host(table.counts.margins()[:FP].sum(0)), 0, -1)
    with np.errstate(invalid="ignore"):
        majority = np.asarray(support.max(-1, initial=0) / support.sum(-1))
    overall = (
        _figures([_ACCURACY], tally) | {"majority_accuracy": majority} | _figures(_OVERALL, tally)
    )
    if ordinal or table.classes.ordinal:
        overall |= _figures([_ORDINAL], tally)
    warn_if_undefined(tally, np.sum(list(overall.values()), axis=0))
    if labels.size == 2:
        per_class |= _figures((with_options(own, average=None) for own in _RATIOS), tally)
        if pos_label is None and names_positive(labels.tolist(), None):
            pos_label = labels.max().item()
    elif pos_label is not None and labels.size > 2:
        raise ValueError(f"pos_label applies to two classes, and there are {labels.size}; drop it.")
    if pos_label is not None:
        overall |= _figures((with_options(own, pos_label=pos_label) for own in _RATIOS), tally)
    axes = ReportAxes(table.counts.batch, table.models, table.groups, labels, pos_label)
    return Report(wrap(table), per_class, macro, weighted, overall, _axes=axes)


def _of_tags(tagged: Tagged) -> Report:
    subject, tally = tagged.subject, count_tags(tagged)
    per_class, macro, weighted, micro = (_figures(own, tally) for own in _BY_AVERAGE.values())
    warn_if_undefined(tally, macro["informedness"])
    unit, cells = subject.per_row.unit, np.stack([tally.tn, tally.fp, tally.fn, tally.tp], axis=-1)
    cells = np.moveaxis(cells.astype(np.int64) if unit is None else cells * unit, 0, -2)
    per_class["support"] = cells[..., 2:].sum(-1)
    counts, names = Dense(cells.reshape(*cells.shape[:-1], 2, 2).copy()), subject.classes.labels
    table = Table(
        counts,
        Classes(np.array([False, True])),
        subject.models,
        names,
        subject.rows,
        subject.origin,
    )
    axes = ReportAxes(subject.shape, subject.models, subject.per_row.groups, names)
    overall = {f"{name}_micro": values for name, values in micro.items()}
    return Report(wrap(table), per_class, macro, weighted, overall, _axes=axes)


def _views_in(y_pred: object) -> list[ScoreView]:
    """Return every model's scores, if all have them."""
    models: Iterable[object] = y_pred if isinstance(y_pred, list | tuple) else [y_pred]
    views = []
    for model in y_pred.values() if isinstance(y_pred, Mapping) else models:
        if not isinstance(model, ScoreView):
            return []
        views.append(model)
    return views


def _have_curves(views: list[ScoreView], axes: ReportAxes, multilabel: bool) -> bool:
    """Whether all have a score for each class, or all one score that is cut between two."""
    if multilabel or all(view._rule.cuts is None for view in views):
        return bool(views)
    return (
        all(
            view._rule.cuts is not None and view.labels.tolist() == views[0].labels.tolist()
            for view in views
        )
        and views[0].labels.size == axes.labels.size == 2
    )


def _areas(scored: Scored, axes: ReportAxes) -> np.ndarray:
    (metric,) = resolve_metrics(roc_auc, {"pos_label": axes.positive})
    areas = area_scores(metric, scored)
    if axes.groups is None or scored.groups is None:
        return areas
    return areas[..., positions(axes.groups, scored.groups)]
