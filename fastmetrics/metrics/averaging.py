"""From a value for each class against the rest, to the score that was asked for."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from fastmetrics.labels.classes import Classes
from fastmetrics.labels.values import canonical
from fastmetrics.metrics.register import OptionNeeded
from fastmetrics.metrics.scoring import Formula
from fastmetrics.runtime.arrays import Array
from fastmetrics.tables.tally import Tally

Average = Literal["binary", "macro", "weighted", "micro"] | None


def averaged(per_class: Formula, average: Average, pos_label: Any = None) -> Formula:
    if average not in ("binary", "macro", "weighted", "micro", None):
        raise ValueError(
            f'average must be "macro", "weighted", "micro", "binary" or None, not {average!r}.'
        )

    def formula(tally: Tally) -> Array:
        if average is None:
            return per_class(tally)
        if average == "binary":
            return per_class(_positive_class(tally, pos_label))
        if average == "micro":
            tn = np.where(tally.occurs, tally.tn, 0.0).sum(0)
            return per_class(
                replace(tally, tp=tally.tp.sum(0), fn=tally.fn.sum(0), fp=tally.fp.sum(0), tn=tn)
            )
        actual = tally.actual
        in_truth = actual > 0
        values = np.where(in_truth, per_class(tally), 0.0)
        if average == "weighted":
            return (values * actual).sum(0) / actual.sum(0)
        return values.sum(0) / in_truth.sum(0)

    return formula


def symmetric_average(per_class: Formula, average: Average) -> Formula:
    """Average a value that two classes share, and that needs two classes in the truth."""
    mean = averaged(per_class, "macro" if average == "binary" else average)

    def formula(tally: Tally) -> Array:
        if average == "binary":
            _check_binary(tally)
        return np.where((tally.actual > 0).sum(0) > 1, mean(tally), np.nan)

    return formula


def _check_binary(tally: Tally) -> None:
    if not tally.derived and tally.classes.labels.size > 2 and (tally.occurs.sum(0) > 2).any():
        raise OptionNeeded(
            f'{tally.occurs.sum(0).max()} classes occur, but average="binary" allows two. Choose '
            '"macro", "weighted", "micro" or None',
            'average="macro"',
        )


def _positive_class(tally: Tally, pos_label: Any) -> Tally:
    _check_binary(tally)
    if not tally.derived:
        occurs = tally.occurs
        check_positive(tally.classes.labels[occurs.any(tuple(range(1, occurs.ndim)))], pos_label)
    place = find_positive(tally.classes, pos_label)
    if place < 0:
        nothing = tally.tp.sum(0) * 0.0
        return replace(tally, tp=nothing, fn=nothing, fp=nothing, tn=tally.actual.sum(0))
    return replace(
        tally, tp=tally.tp[place], fn=tally.fn[place], fp=tally.fp[place], tn=tally.tn[place]
    )


def find_positive(classes: Classes, pos_label: Any) -> int:
    return classes.find(1 if pos_label is None else canonical(pos_label))


def check_positive(occurring: np.ndarray, pos_label: Any) -> None:
    labels = occurring.tolist()
    if pos_label is None:
        if not (set(labels) <= {0, 1} or set(labels) <= {-1, 1}):
            raise OptionNeeded(
                f"The labels are {labels}. Say which is positive", f"pos_label={labels[-1]!r}"
            )
    elif (pos_label := canonical(pos_label)) not in labels and (
        len(labels) > 1 or any(isinstance(x, str) != isinstance(pos_label, str) for x in labels)
    ):
        raise ValueError(f"pos_label={pos_label!r} is not one of the labels, {labels}.")
