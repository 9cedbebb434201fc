"""The result of an interval estimate."""

from dataclasses import dataclass, field
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.display import plots
from fastmetrics.display.names import distinct_texts
from fastmetrics.display.sheets import (
    Columns,
    Displayed,
    Sheet,
    batch_columns,
    column_sheet,
    percent,
)
from fastmetrics.inference.absent import Absent, absent_notes
from fastmetrics.inference.methods import Summary
from fastmetrics.inference.statistic import Statistic
from fastmetrics.inputs.containers import read_column
from fastmetrics.inputs.origin import Origin, deliver, working_on
from fastmetrics.labels.values import positions_by_label
from fastmetrics.runtime.arrays import Array, namespace, to_host
from fastmetrics.runtime.hints import BatchIndex, Label, Scores
from fastmetrics.stored import describe_labels, encode_numbers
from fastmetrics.tables.picking import locate, names_a_group

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_NUMBERS = ("estimate", "low", "high", "standard_error", "n_undefined")


@dataclass(frozen=True, repr=False, eq=False)
class Interval(Displayed):
    """A score with its confidence interval. Each number is shaped like the metric's result.

    It is indexed like its table, as ``interval["forest", "north"]``, and then by class.
    ``f"{interval:.2f}"`` gives ``0.75 [0.67, 0.82]``.

    Attributes
    ----------
    estimate, low, high, standard_error : float or array
    n_undefined : int or array
        The resamples on which the metric was undefined, and which were left out.
    distribution : array
        The resampled scores, along a last axis. That axis is empty for an asymptotic interval.
    metric, method : str
    confidence_level : float
    absent_classes : array
        For a macro average, the declared or predicted classes that the truth lacks, in any table.
        The average leaves them out, so it may differ from that over all classes.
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

    @property
    def absent_classes(self) -> np.ndarray:
        return self._about.absent.labels_in(slice(None))

    def __getitem__(self, key: BatchIndex | tuple[BatchIndex, ...]) -> "Interval":
        about, shape = self._about, self._host["estimate"].shape
        batch_key, entries = self._split(key)
        tables, models, groups = locate(about.batch, about, batch_key)
        numbers = np.arange(prod(shape)).reshape(prod(about.batch), *shape[len(about.batch) :])
        numbers = np.asarray(numbers[tables] if entries is None else numbers[tables][..., entries])
        labels = about.labels
        if labels is not None and entries is not None:
            labels = None if numbers.ndim == tables.ndim else labels[entries]
        absent = about.absent._replace(flags=about.absent.flags[:, tables.ravel()])
        names = _Names(tables.shape, models, groups, labels, absent)
        host = {name: np.asarray(self._host[name].ravel()[numbers]) for name in _NUMBERS}
        held = read_column(self.distribution, "distribution")
        with working_on(held.origin):
            scores = held.values.reshape(prod(shape), held.values.shape[-1])
            scores = scores[namespace(scores).asarray(numbers)]
            title = self.metric, self.method, self.confidence_level
            return _assembled(host, scores, *title, names, held.origin)

    def _split(self, key: object) -> tuple[object, int | slice | list[int] | None]:
        """Tell the part of a key that is for the batch from any that is for the classes."""
        about, keys = self._about, key if isinstance(key, tuple) else (key,)
        has_entries = self._host["estimate"].ndim == len(about.batch) + 1
        if not has_entries or len(keys) != len(about.batch) + 1:
            return key, None
        if about.groups is not None and names_a_group(key, about, len(about.batch)):
            return key, None
        entries = keys[-1]
        if isinstance(entries, str):
            known = {} if about.labels is None else positions_by_label(about.labels)
            if entries not in known:
                raise KeyError(f"No class is named {entries!r}.")
            entries = known[entries]
        return (key, None) if keys[-1] is ... else (keys[:-1], entries)

    def __format__(self, spec: str) -> str:
        if not spec:
            return str(self)
        ends = zip(*(self._host[name].ravel().tolist() for name in _NUMBERS[:3]), strict=True)
        lines = [f"{estimate:{spec}} [{low:{spec}}, {high:{spec}}]" for estimate, low, high in ends]
        if not self._host["estimate"].ndim:
            return lines[0]
        return "\n".join(
            f"{name}: {line}" for name, line in zip(self._titles(), lines, strict=True)
        )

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
        names["absent_classes"] = describe_labels(self.absent_classes)
        return about | names | {name: encode_numbers(self._host[name]) for name in _NUMBERS}

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the resampled distribution, or several intervals as a forest; return the axes."""
        estimate, low, high = (self._host[name].ravel() for name in _NUMBERS[:3])
        level = percent(self.confidence_level)
        if (
            estimate.size == 1
            and self._host["distribution"].size
            and np.isfinite([low, high]).all()
        ):
            scores = self._host["distribution"].ravel()
            return plots.histogram(ax, scores, estimate[0], low[0], high[0], self.metric, level)
        title = f"{self.metric}, with {level} intervals"
        return plots.forest(ax, self._titles() or [self.metric], estimate, low, high, title)

    def _titles(self) -> list[str]:
        columns = [distinct_texts(column.tolist()) for column in self._names().values()]
        return [" / ".join(parts) for parts in zip(*columns, strict=True)]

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
        figures = {name: self._host[name].ravel() for name in shown}
        return [column_sheet(title, self._names(), figures, absent_notes(self.absent_classes))]


@dataclass
class _Names:
    batch: tuple[int, ...]
    models: np.ndarray | None
    groups: np.ndarray | None
    labels: np.ndarray | None
    absent: Absent
    by_name: tuple[dict[Label, int], ...] = ()


def make_interval(
    statistic: Statistic, summary: Summary, scores: Array, method: str, level: float
) -> Interval:
    batch, estimate, metric = statistic.batch, statistic.estimate, statistic.metric
    shape = (*batch.shape, *estimate.shape[1:])
    figures = *(metric.unit * x for x in (estimate, *summary[:3])), summary.undefined
    host = {name: x.reshape(shape) for name, x in zip(_NUMBERS, figures, strict=True)}
    labels = metric.labels_scored(batch.labels)
    by_class = labels if estimate.shape[1:] == labels.shape else None
    names = _Names(batch.shape, batch.models, batch.groups, by_class, statistic.absent)
    distribution = scores.reshape(*shape, scores.shape[-1])
    if metric.unit != 1:
        distribution *= metric.unit
    return _assembled(host, distribution, metric.name, method, level, names, batch.origin)


def _assembled(
    host: Columns, distribution: Array, metric: str, method: str, level: float, names: _Names,
    origin: Origin | None,
) -> Interval:  # fmt: skip
    delivered = {name: deliver(values, origin) for name, values in host.items()}
    delivered["distribution"] = deliver(distribution, origin)
    if host["estimate"].size == 1:  # only a single distribution is plotted
        host["distribution"] = to_host(distribution)
    return Interval(
        **delivered, metric=metric, method=method, confidence_level=level, _host=host, _about=names
    )
