"""The result of an interval estimate."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.display import plots
from fastmetrics.display.sheets import (
    Columns,
    Displayed,
    Sheet,
    batch_columns,
    column_sheet,
    label_text,
    percent,
)
from fastmetrics.inference.methods import Summary
from fastmetrics.inputs.origin import deliver
from fastmetrics.metrics.register import MetricLike, SeveralMetrics, are_several
from fastmetrics.runtime.arrays import Array, to_host
from fastmetrics.runtime.hints import Scores
from fastmetrics.stored import describe_labels, encode_numbers
from fastmetrics.tables.table import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_NUMBERS = ("estimate", "low", "high", "standard_error", "n_undefined")


@dataclass(frozen=True, repr=False, eq=False)
class Interval(Displayed):
    """A score with its confidence interval. Each number is shaped like the metric's result.

    Attributes
    ----------
    estimate, low, high, standard_error : float or array
    n_undefined : int or array
        The resamples on which the metric was undefined, and which were left out.
    distribution : array
        The resampled scores, along a last axis. That axis is empty for an asymptotic interval.
    metric, method : str
    confidence_level : float
    """

    estimate: Scores
    low: Scores
    high: Scores
    standard_error: Scores
    n_undefined: int | NDArray[np.int64]
    distribution: NDArray[np.float64]
    metric: str
    method: str
    confidence_level: float
    _host: dict[str, np.ndarray] = field(kw_only=True)
    _about: "_Names" = field(kw_only=True)

    def to_dict(self) -> dict[str, Any]:
        """Return the figures and their names, JSON-ready, with None for NaN."""
        about = {
            "metric": self.metric,
            "method": self.method,
            "confidence_level": self.confidence_level,
        }
        names = {
            name: describe_labels(getattr(self._about, name))
            for name in ("models", "groups", "labels")
        }
        return about | names | {name: encode_numbers(self._host[name]) for name in _NUMBERS}

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the resampled distribution, or several intervals as a forest; return the axes."""
        estimate, low, high = (self._host[name].ravel() for name in _NUMBERS[:3])
        level = percent(self.confidence_level)
        if estimate.size == 1 and self._host["distribution"].size:
            scores = self._host["distribution"].ravel()
            return plots.histogram(ax, scores, estimate[0], low[0], high[0], self.metric, level)
        columns = [column.tolist() for column in self._names().values()] or [[self.metric]]
        names = [" / ".join(map(label_text, parts)) for parts in zip(*columns, strict=True)]
        return plots.forest(
            ax, names, estimate, low, high, f"{self.metric}, with {level} intervals"
        )

    def _names(self) -> Columns:
        axes, shape = self._about, self._host["estimate"].shape
        per_table = int(np.prod(shape[len(axes.batch) :]))
        table, entry = np.divmod(np.arange(self._host["estimate"].size), max(per_table, 1))
        names = batch_columns(axes.batch, axes.models, axes.groups, table)
        if len(shape) > len(axes.batch):
            names |= {"entry": entry} if axes.labels is None else {"label": axes.labels[entry]}
        return names

    def _columns(self) -> Columns:
        figures = {name: self._host[name].ravel() for name in _NUMBERS[:3]}
        return (
            self._names() | {"metric": np.full(figures["low"].size, self.metric, object)} | figures
        )

    def _sheets(self) -> list[Sheet]:
        shown = _NUMBERS if self._host["n_undefined"].any() else _NUMBERS[:4]
        title = f"{self.metric}, {percent(self.confidence_level)} interval ({self.method})"
        return [
            column_sheet(title, self._names(), {name: self._host[name].ravel() for name in shown})
        ]


@dataclass(frozen=True)
class _Names:
    batch: tuple[int, ...]
    models: np.ndarray | None
    groups: np.ndarray | None
    labels: np.ndarray | None


def make_interval(
    table: Table, estimate: np.ndarray, summary: Summary, scores: Array,
    metric: str, method: str, level: float,
) -> Interval:  # fmt: skip
    batch, labels = table.counts.batch, table.classes.labels
    shape = (*batch, *estimate.shape[1:])
    host = {name: x.reshape(shape) for name, x in zip(_NUMBERS, (estimate, *summary), strict=True)}
    distribution = scores.reshape(*shape, scores.shape[-1])
    axes = _Names(
        batch, table.models, table.groups, labels if estimate.shape[1:] == labels.shape else None
    )
    delivered = {name: deliver(values, table.origin) for name, values in host.items()}
    delivered["distribution"] = deliver(distribution, table.origin)
    if estimate.size == 1:  # only a single distribution is plotted
        host["distribution"] = to_host(distribution)
    return Interval(
        **delivered, metric=metric, method=method, confidence_level=level, _host=host, _about=axes
    )


def as_asked(
    metric: MetricLike | SeveralMetrics, intervals: list[Interval]
) -> Interval | dict[str, Interval]:
    return {each.metric: each for each in intervals} if are_several(metric) else intervals[0]
