"""The arguments of a multi-label call, checked and lined up."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fastmetrics.backends import backend_on
from fastmetrics.confusion import ConfusionMatrix
from fastmetrics.dispatch import no_rows
from fastmetrics.inputs.column import Column
from fastmetrics.inputs.containers import frame_columns, holds_named_columns, is_frame
from fastmetrics.inputs.origin import Origin, common_origin, working_on
from fastmetrics.inputs.plans import read_ignore
from fastmetrics.inputs.row_order import check_row_order
from fastmetrics.inputs.rows import omits
from fastmetrics.inputs.views import ScoreView
from fastmetrics.labels.classes import Classes
from fastmetrics.labels.values import read_labels, same_labels
from fastmetrics.runtime.arrays import Shape, on_gpu, to_host, wait_for_gpu
from fastmetrics.runtime.hints import ArrayLike, Axis, Label, NanPolicy
from fastmetrics.tables.per_row import PerRow, read_per_row
from fastmetrics.tags.indicators import Flags, Indicators, as_flags, is_sparse, read_indicators


class Predicted(NamedTuple):
    ones: Flags
    skipped: Flags | None  # the entries that it or the truth lacks


@dataclass(frozen=True)
class Subject:
    """All of a multi-label call but its models' values."""

    truth: Flags
    unknown: Flags | None
    classes: Classes
    batch: Shape  # of the models alone
    models: np.ndarray | None
    per_row: PerRow
    origin: Origin | None

    @property
    def rows(self) -> int:
        return self.truth.shape[0]

    @property
    def shape(self) -> Shape:
        """That of the batch of tables, with any groups."""
        return self.batch + (() if self.per_row.groups is None else (self.per_row.tables,))


class Tagged(NamedTuple):
    subject: Subject
    predictions: list[Predicted]

    @property
    def origin(self) -> Origin | None:
        return self.subject.origin

    def complete(self) -> "Tagged":
        """Leave out, for every model, the entries that any model lacks."""
        lacking = [own.skipped for own in self.predictions if own.skipped is not None]
        skipped = sum(lacking[1:], lacking[0]) if lacking else None
        return self._replace(
            predictions=[own._replace(skipped=skipped) for own in self.predictions]
        )


def read_tagged(
    y_true: ArrayLike, y_pred: ArrayLike | None, labels: ArrayLike | None,
    sample_weight: ArrayLike | None, ignore: Label, nan_policy: NanPolicy, axis: Axis,
    by: ArrayLike | None = None, clusters: ArrayLike | None = None,
) -> Tagged:  # fmt: skip
    options = labels, sample_weight, ignore, nan_policy, axis, by, clusters
    subject, columns = read_subject(y_true, y_pred, *options)
    predictions = []
    with working_on(subject.origin):
        for column in columns:
            ones, skipped = as_flags(column, omits(nan_policy), None)
            if subject.unknown is not None:
                skipped = subject.unknown if skipped is None else skipped + subject.unknown
            predictions.append(Predicted(ones, skipped))
    return Tagged(subject, predictions)


def read_subject(
    y_true: ArrayLike, y_pred: ArrayLike | None, labels: ArrayLike | None,
    sample_weight: ArrayLike | None, ignore: Label, nan_policy: NanPolicy, axis: Axis,
    by: ArrayLike | None, clusters: ArrayLike | None, are_scores: bool = False,
) -> tuple[Subject, list[Column]]:  # fmt: skip
    """Also return each model's (N, L) values, where the work is to be done."""
    if isinstance(y_true, ConfusionMatrix) or y_pred is None:
        raise TypeError("multilabel=True needs the rows: y_true and y_pred, each of shape (N, L).")
    if axis is not None:
        raise TypeError("axis cannot go with multilabel=True, which takes (N, L) or (..., N, L).")
    truth = read_indicators(y_true, "y_true")
    shape = truth.column.values.shape
    if len(shape) != 2 or not shape[1]:
        raise ValueError(f"With multilabel=True, y_true must have shape (N, L), not {shape}.")
    if not shape[0]:
        raise no_rows()
    columns, batch, models = _read_models(y_pred, truth, are_scores)
    check_row_order([truth.column, *columns])
    origin = common_origin(column.origin for column in (truth.column, *columns))
    per_row = read_per_row(by, clusters, sample_weight, nan_policy, partial(_line_up, truth.column))
    with working_on(origin):
        true, *columns = _gathered([truth.column, *columns], origin, are_scores)
        ones, unknown = as_flags(true, omits(nan_policy), _read_mark(ignore))
    classes = Classes(_names(truth, labels), multilabel=True)
    return Subject(ones, unknown, classes, batch, models, per_row, origin), columns


def _read_mark(ignore: Label) -> Label:
    mark = None if ignore is None else read_ignore(ignore)
    if mark in (0, 1) or not isinstance(mark, int | float | None):
        raise ValueError(
            "With multilabel=True, ignore is the number that marks an unknown entry, such as -1, "
            f"and not {ignore!r}. To leave a label out, list the others in classes=."
        )
    return mark


def _names(truth: Indicators, labels: ArrayLike | None) -> np.ndarray:
    count = truth.column.values.shape[1]
    if labels is None:
        return np.arange(count) if truth.names is None else truth.names
    names = read_labels(labels)
    if names.size != count or not (truth.names is None or same_labels(names, truth.names)):
        raise ValueError(
            f"With multilabel=True, labels names y_true's {count:,} columns, in their order. To "
            "score only some, list those in classes=."
        )
    return names


def _read_models(
    y_pred: ArrayLike, truth: Indicators, are_scores: bool
) -> tuple[list[Column], Shape, np.ndarray | None]:
    kind: type = type(y_pred)
    models, outer = None, []
    given = [("y_pred", y_pred)]
    if holds_named_columns(kind) and not is_frame(y_pred) and not is_sparse(y_pred):
        named = frame_columns(y_pred)
        given = [(f"y_pred[{name!r}]", data) for name, data in named]
        models, outer = read_labels([name for name, _ in named], "y_pred"), [len(named)]
    elif isinstance(y_pred, list | tuple) and y_pred and len(getattr(y_pred[0], "shape", ())) > 1:
        given, outer = [(f"y_pred[{m}]", data) for m, data in enumerate(y_pred)], [len(y_pred)]
    columns, inner, shape = [], set(), truth.column.values.shape
    for argument, data in given:
        if are_scores and isinstance(data, ScoreView):
            column = data._widened(argument)
        else:
            column = read_indicators(data, argument).in_order_of(truth)
        own = column.values.shape
        inner.add(own[:-2])
        if own[-2:] != shape or len(inner) > 1:
            raise ValueError(f"{argument} has shape {own}, which does not fit y_true's {shape}.")
        each = (
            [column.values[model] for model in np.ndindex(own[:-2])]
            if own[:-2]
            else [column.values]
        )
        columns += [replace(column, values=values) for values in each]
    if not columns:
        raise ValueError("y_pred holds no models; give it at least one.")
    return columns, (*outer, *inner.pop()), models


def _gathered(columns: list[Column], origin: Origin | None, are_scores: bool) -> list[Column]:
    """Put all in one kind of array. Flags are never made dense, but scores must be."""
    for column in columns:
        if on_gpu(column.values) and column.origin != origin:
            with working_on(column.origin):
                wait_for_gpu()
    if not are_scores and any(is_sparse(column.values) for column in columns):
        from scipy.sparse import csr_array

        return [replace(own, values=csr_array(to_host(own.values))) for own in columns]
    move = backend_on(None if origin is None else origin.gpu).asarray
    return [
        own if is_sparse(own.values) else replace(own, values=move(own.values)) for own in columns
    ]


def _line_up(truth: Column, column: Column, values: np.ndarray) -> np.ndarray:
    rows = truth.values.shape[0]
    if values.shape != (rows,):
        raise ValueError(
            f"{column.argument} has shape {values.shape}; give one value for each of the "
            f"{rows:,} rows."
        )
    check_row_order([truth, column])
    return values
