"""What a report on a classifier holds, and how it is shown."""

from dataclasses import dataclass, field, replace
from math import prod
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.confusion import ConfusionMatrix
from fastmetrics.display.names import label_text
from fastmetrics.display.sheets import (
    Columns,
    Displayed,
    Sheet,
    batch_columns,
    column_sheet,
    number_text,
)
from fastmetrics.reports.bands import interpret_kappa
from fastmetrics.runtime.arrays import Shape
from fastmetrics.runtime.hints import Label
from fastmetrics.stored import describe_labels, encode_numbers

_SHORT = {
    "negative_predictive_value": "npv",
    "matthews_corrcoef": "mcc",
    "cohen_kappa": "kappa",
    "quadratic_weighted_kappa": "quadratic_kappa",
    "balanced_accuracy": "balanced",
    "majority_accuracy": "majority",
    "positive_likelihood_ratio": "lr+",
    "negative_likelihood_ratio": "lr-",
    "roc_auc": "auc",
}


class ReportAxes(NamedTuple):
    batch: Shape
    models: np.ndarray | None
    groups: np.ndarray | None
    labels: np.ndarray
    positive: Label = None  # the class that the likelihood ratios are for

    def names(self, which: np.ndarray) -> Columns:
        return batch_columns(self.batch, self.models, self.groups, which)


@dataclass(frozen=True, repr=False, eq=False)
class Report(Displayed):
    """What `report` returns. Each dict maps a metric's name to a NumPy array.

    Attributes
    ----------
    table : ConfusionMatrix
        For multi-label data, its last batch axis has each label's two-class table.
    per_class : dict of arrays of shape (..., K)
    macro, weighted, overall : dict of arrays of shape (...)
        For multi-label data, `overall` has the micro averages.
    """

    table: ConfusionMatrix
    per_class: Columns
    macro: Columns
    weighted: Columns
    overall: Columns
    _axes: ReportAxes = field(kw_only=True)

    def to_dict(self) -> dict[str, Any]:
        """Return every figure and name, JSON-ready, with None for NaN."""
        names = {
            axis: describe_labels(getattr(self._axes, axis))
            for axis in ("labels", "models", "groups")
        }
        figures = {
            part: {name: encode_numbers(values) for name, values in getattr(self, part).items()}
            for part in ("per_class", "macro", "weighted", "overall")
        }
        if self._banded not in self.overall:
            return names | figures
        band = np.asarray(interpret_kappa(self.overall[self._banded])).tolist()
        return names | figures | {"kappa_band": band}

    @property
    def _banded(self) -> str:
        """The kappa to read: for ordered grades, the one that knows a near miss from a far one."""
        ordinal = "quadratic_weighted_kappa" in self.overall
        return "quadratic_weighted_kappa" if ordinal else "cohen_kappa"

    def _columns(self) -> Columns:
        tables, labels = prod(self._axes.batch), self._axes.labels.astype(object)
        summaries = {f"{name}_macro": values for name, values in self.macro.items()}
        summaries |= {f"{name}_weighted": values for name, values in self.weighted.items()}
        summaries |= self.overall
        label = np.concatenate([np.tile(labels, len(self.per_class)), [None] * len(summaries)])
        metric = np.array([*self.per_class, *summaries], object)
        metric = metric.repeat([labels.size] * len(self.per_class) + [1] * len(summaries))
        parts = [values.reshape(tables, labels.size) for values in self.per_class.values()]
        parts += [values.reshape(tables, 1) for values in summaries.values()]
        figures = {"label": np.tile(label, tables), "metric": np.tile(metric, tables)}
        names = self._axes.names(np.arange(tables).repeat(metric.size))
        return names | figures | {"estimate": np.hstack(parts, dtype=np.float64).ravel()}

    def _sheets(self) -> list[Sheet]:
        support, notes = self.per_class["support"], []
        smallest = np.where(support > 0, support, np.inf).min(-1, initial=np.inf)
        band = {}
        if self._banded in self.overall:
            band["band"] = np.asarray(interpret_kappa(self.overall[self._banded]), object)
            if (smallest < support.max(-1, initial=0) / 4).any():
                notes.append("The classes are imbalanced: read kappa rather than accuracy.")
        if self._axes.positive is not None:
            notes.append(f"The positive class is {label_text(self._axes.positive)}.")
        if support.ndim > 1:
            chance_corrected = {name: self.macro[name] for name in ("informedness", "markedness")}
            figures = {"n": support.sum(-1)} | chance_corrected | self.overall | band
            names = self._axes.names(np.arange(prod(self._axes.batch)))
            return [column_sheet("", names, _shortened(figures), notes, most=32)]
        rates = {name: self.per_class[name] for name in (*self.macro, "support")}
        by_class = column_sheet("", {"class": self._axes.labels}, _shortened(rates))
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
            "positive_likelihood_ratio": "positive likelihood ratio",
            "negative_likelihood_ratio": "negative likelihood ratio",
            "roc_auc": "AUC",
        }
        wording[self._banded] += f" ({band.get('band')})"
        overall = [
            [wording.get(name, name), number_text(x.item())] for name, x in self.overall.items()
        ]
        overall += [
            [f"{wording[name]} of {label_text(label)}", number_text(value)]
            for name, values in self.per_class.items()
            if name not in rates and name not in self.overall
            for label, value in zip(self._axes.labels.tolist(), values.tolist(), strict=True)
        ]
        return [
            replace(by_class, rows=[*by_class.rows, *averages]),
            Sheet("", (), overall, notes=notes),
        ]


def _shortened(figures: Columns) -> Columns:
    return {_SHORT.get(name, name): values.ravel() for name, values in figures.items()}
