"""All the usual figures from one counting pass, and words for a kappa."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import prod
from typing import Any, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from fastmetrics.confusion import ConfusionMatrix, read_input, table_of, working_where, wrap
from fastmetrics.counts.margins import FP
from fastmetrics.display.sheets import (
    Columns,
    Displayed,
    Sheet,
    column_sheet,
    number_text,
)
from fastmetrics.inputs.containers import read_whole
from fastmetrics.inputs.keys import numbers_on_host
from fastmetrics.inputs.origin import working_on
from fastmetrics.metrics import agreement, correlation, rates
from fastmetrics.metrics.calls import warn_if_undefined
from fastmetrics.metrics.definition import Metric
from fastmetrics.metrics.register import resolve_metric, with_options
from fastmetrics.rater_report import AgreementReport, agreement_report
from fastmetrics.raters.items import read_items
from fastmetrics.raters.ratings import Ratings
from fastmetrics.runtime.arrays import to_host
from fastmetrics.runtime.docstrings import documented
from fastmetrics.runtime.hints import ArrayLike, Axis, Label, NanPolicy
from fastmetrics.stored import describe_labels, encode_numbers
from fastmetrics.tables.table import Table
from fastmetrics.tables.tally import tally_of

_BANDS = np.array(
    ["none", "slight", "fair", "moderate", "substantial", "almost perfect", "undefined"], object
)
_PER_CLASS = (
    rates.precision,
    rates.recall,
    rates.specificity,
    rates.negative_predictive_value,
    rates.f1,
    correlation.informedness,
    correlation.markedness,
)
_BY_AVERAGE = [
    [with_options(resolve_metric(function), average=average) for function in _PER_CLASS]
    for average in (None, "macro", "weighted")
]
_ACCURACY = resolve_metric(rates.accuracy)
_OVERALL = [
    resolve_metric(function)
    for function in (rates.balanced_accuracy, correlation.matthews_corrcoef, agreement.cohen_kappa)
]
_ORDINAL = resolve_metric(agreement.quadratic_weighted_kappa)
_SHORT = {
    "negative_predictive_value": "npv",
    "matthews_corrcoef": "mcc",
    "cohen_kappa": "kappa",
    "quadratic_weighted_kappa": "quadratic_kappa",
    "balanced_accuracy": "balanced",
    "majority_accuracy": "majority",
}


@overload
def interpret_kappa(value: float) -> str: ...


@overload
def interpret_kappa(value: ArrayLike) -> NDArray[np.object_]: ...


def interpret_kappa(value: float | ArrayLike) -> str | NDArray[np.object_]:
    """Name a kappa's band, after Landis and Koch.

    Up to 0 is "none". Then, by steps of 0.2 with the upper end included, come "slight", "fair",
    "moderate", "substantial" and "almost perfect". NaN is "undefined".

    Parameters
    ----------
    value : float or array-like
        At most 1.

    Returns
    -------
    str, or an array of them

    Examples
    --------
    >>> fm.interpret_kappa(0.6)
    'moderate'
    """
    # Rounding keeps a computed 0.6000000000000001 in the band of 0.6.
    kappa = numbers_on_host(read_whole(value, "value")).astype(np.float64).round(12)
    if (kappa > 1).any():
        raise ValueError(f"value holds {np.nanmax(kappa)}, but no kappa is above 1.")
    return _BANDS[np.searchsorted([0, 0.2, 0.4, 0.6, 0.8, 1], kappa)]


@dataclass(frozen=True, repr=False, eq=False)
class Report(Displayed):
    """What `report` returns. Each dict maps a metric's name to a NumPy array.

    Attributes
    ----------
    table : ConfusionMatrix
    per_class : dict of arrays of shape (..., K)
    macro, weighted, overall : dict of arrays of shape (...)
    """

    table: ConfusionMatrix
    per_class: Columns
    macro: Columns
    weighted: Columns
    overall: Columns

    def to_dict(self) -> dict[str, Any]:
        """Return every figure and name, JSON-ready, with None for NaN."""
        names = {
            axis: describe_labels(getattr(self.table, axis))
            for axis in ("labels", "models", "groups")
        }
        figures = {
            part: {name: encode_numbers(values) for name, values in getattr(self, part).items()}
            for part in ("per_class", "macro", "weighted", "overall")
        }
        band = np.asarray(interpret_kappa(self.overall[self._banded])).tolist()
        return names | figures | {"kappa_band": band}

    @property
    def _banded(self) -> str:
        """The kappa to read: for ordered grades, the one that knows a near miss from a far one."""
        ordinal = "quadratic_weighted_kappa" in self.overall
        return "quadratic_weighted_kappa" if ordinal else "cohen_kappa"

    def _columns(self) -> Columns:
        tables, labels = prod(self.table.shape[:-2]), self.table.labels.astype(object)
        summaries = {f"{name}_macro": values for name, values in self.macro.items()}
        summaries |= {f"{name}_weighted": values for name, values in self.weighted.items()}
        summaries |= self.overall
        label = np.concatenate([np.tile(labels, len(self.per_class)), [None] * len(summaries)])
        metric = np.array([*self.per_class, *summaries], object)
        metric = metric.repeat([labels.size] * len(self.per_class) + [1] * len(summaries))
        parts = [values.reshape(tables, labels.size) for values in self.per_class.values()]
        parts += [values.reshape(tables, 1) for values in summaries.values()]
        figures = {"label": np.tile(label, tables), "metric": np.tile(metric, tables)}
        names = self.table._names(np.arange(tables).repeat(metric.size))
        return names | figures | {"estimate": np.hstack(parts, dtype=np.float64).ravel()}

    def _sheets(self) -> list[Sheet]:
        support, notes = self.per_class["support"], []
        smallest = np.where(support > 0, support, np.inf).min(-1, initial=np.inf)
        if (smallest < support.max(-1, initial=0) / 4).any():
            notes.append("The classes are imbalanced: read kappa rather than accuracy.")
        band = interpret_kappa(self.overall[self._banded])
        if support.ndim > 1:
            chance_corrected = {name: self.macro[name] for name in ("informedness", "markedness")}
            figures = {"n": support.sum(-1)} | chance_corrected | self.overall | {"band": band}
            names = self.table._names(np.arange(band.size))
            return [column_sheet("", names, _shortened(figures), notes, most=32)]
        by_class = column_sheet("", {"class": self.table.labels}, _shortened(self.per_class))
        total = number_text(support.sum().item())
        averages = [
            [name, *(number_text(value.item()) for value in getattr(self, name).values()), total]
            for name in ("macro", "weighted")
        ]
        wording = {
            "majority_accuracy": "  always guessing the largest class",
            "balanced_accuracy": "balanced accuracy",
            "matthews_corrcoef": "Matthews correlation",
            "cohen_kappa": "kappa",
            "quadratic_weighted_kappa": "quadratic kappa",
        }
        wording[self._banded] += f" ({band})"
        overall = [
            [wording.get(name, name), number_text(x.item())] for name, x in self.overall.items()
        ]
        return [
            replace(by_class, rows=[*by_class.rows, *averages]),
            Sheet("", (), overall, notes=notes),
        ]


def _shortened(figures: Columns) -> Columns:
    return {_SHORT.get(name, name): values.ravel() for name, values in figures.items()}


class _ReportOptions(TypedDict, total=False):
    ordinal: bool
    by: ArrayLike | None
    labels: ArrayLike | None
    sample_weight: ArrayLike | None
    ignore: Label
    nan_policy: NanPolicy
    axis: Axis


@overload
def report(y_true: Ratings, **options: Unpack[_ReportOptions]) -> AgreementReport: ...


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
    by: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Report | AgreementReport:
    """Count once, and give every rate for each class, their averages and the overall scores.

    Accuracy stands beside ``max(support) / N``, the accuracy of always guessing the largest class.
    For `Ratings`, it gives the observed agreement and every coefficient of many raters.

    Parameters
    ----------
    {inputs_or_ratings}
    ordinal : bool
        Add quadratic kappa, and name its band. An ordered categorical or an Enum does so too.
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
    given = read_input(y_true, y_pred, *options)
    with working_where(given):
        return _report_of(table_of(given), ordinal)


def _report_of(table: Table, ordinal: bool) -> Report:
    tally = tally_of(table)

    def figures(metrics: Iterable[Metric]) -> Columns:
        return {metric.name: np.asarray(to_host(metric.evaluate(tally))) for metric in metrics}

    per_class, macro, weighted = map(figures, _BY_AVERAGE)
    support = per_class["support"] = np.moveaxis(to_host(table.counts.margins()[:FP].sum(0)), 0, -1)
    with np.errstate(invalid="ignore"):
        majority = np.asarray(support.max(-1, initial=0) / support.sum(-1))
    overall = figures([_ACCURACY]) | {"majority_accuracy": majority} | figures(_OVERALL)
    if ordinal or table.classes.ordinal:
        overall |= figures([_ORDINAL])
    warn_if_undefined(tally, np.sum(list(overall.values()), axis=0))
    return Report(wrap(table), per_class, macro, weighted, overall)
