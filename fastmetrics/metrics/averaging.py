"""From a value for each class against the rest, to the score that was asked for."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fastmetrics.labels.classes import Classes
from fastmetrics.labels.values import canonical
from fastmetrics.metrics.definition import Formula, Metric
from fastmetrics.runtime.arrays import Array, to_host
from fastmetrics.runtime.hints import Average, Label
from fastmetrics.tables.tally import Tally


def averaged(
    per_class: Formula, bounds: tuple[float, float], average: Average, pos_label: Label = None
) -> Metric:
    if average is None:
        return Metric(per_class, bounds, per_class=True)
    if average == "binary":
        formula = partial(_of_positive_class, per_class, pos_label)
        return Metric(formula, bounds, check=partial(_check_binary, pos_label))
    if not isinstance(average, str) or average not in _AVERAGES:
        raise ValueError(
            f'average must be "macro", "weighted", "micro", "binary" or None, not {average!r}.'
        )
    return Metric(partial(_AVERAGES[average], per_class), bounds, macro=average == "macro")


def symmetric_average(per_class: Formula, bounds: tuple[float, float], average: Average) -> Metric:
    """Average a value that two classes share, and that needs two classes in the truth."""
    mean = averaged(per_class, bounds, "macro" if average == "binary" else average)

    def formula(tally: Tally) -> Array:
        return np.where(tally.true_classes > 1, mean.formula(tally), np.nan)

    if average == "binary":
        return replace(mean, formula=formula, macro=False, check=_check_two_classes)
    return replace(mean, formula=formula)


def _macro(per_class: Formula, tally: Tally) -> Array:
    return np.where(tally.support > 0.0, per_class(tally), 0.0).sum(0) / tally.true_classes


def _weighted(per_class: Formula, tally: Tally) -> Array:
    support = tally.support
    return (np.where(support > 0.0, per_class(tally), 0.0) * support).sum(0) / support.sum(0)


def _micro(per_class: Formula, tally: Tally) -> Array:
    tn = np.where(tally.occurs, tally.tn, 0.0).sum(0)
    return per_class(tally.with_counts(tally.tp.sum(0), tally.fn.sum(0), tally.fp.sum(0), tn))


_AVERAGES = {"macro": _macro, "weighted": _weighted, "micro": _micro}


def _of_positive_class(per_class: Formula, pos_label: Label, tally: Tally) -> Array:
    place = find_positive(tally.table.classes, pos_label)
    if place < 0:
        nothing = tally.tp.sum(0) * 0.0
        return per_class(tally.with_counts(nothing, nothing, nothing, tally.support.sum(0)))
    counts = tally.tp[place], tally.fn[place], tally.fp[place], tally.tn[place]
    return per_class(tally.with_counts(*counts))


def find_positive(classes: Classes, pos_label: Label) -> int:
    return classes.find(1 if pos_label is None else canonical(pos_label))


def _check_two_classes(tally: Tally) -> None:
    if len(tally.tp) > 2 and (most := to_host(tally.occurs.sum(0)).max(initial=0)) > 2:
        raise ValueError(
            f'{most} classes occur, but average="binary" allows two. Choose "macro", "weighted", '
            '"micro" or None, as in average="macro".'
        )


def _check_binary(pos_label: Label, tally: Tally) -> None:
    labels = tally.table.classes.labels
    if labels.size == 2 and _names_positive(labels.tolist(), pos_label):
        return  # whichever of the two occur
    _check_two_classes(tally)
    in_any_table = tally.occurs.reshape(labels.size, tally.scale.size).sum(1) > 0
    check_positive(labels[to_host(in_any_table)], pos_label)


def _names_positive(labels: Sequence[Label], pos_label: Label) -> bool:
    if pos_label is None:
        return set(labels) <= {0, 1} or set(labels) <= {-1, 1}
    return canonical(pos_label) in labels


def check_positive(occurring: np.ndarray, pos_label: Label) -> None:
    labels = occurring.tolist()
    if _names_positive(labels, pos_label):
        return
    if pos_label is None:
        raise ValueError(
            f"The labels are {labels}. Say which is positive, as in pos_label={labels[-1]!r}."
        )
    pos_label = canonical(pos_label)
    if len(labels) > 1 or any(isinstance(x, str) != isinstance(pos_label, str) for x in labels):
        raise ValueError(f"pos_label={pos_label!r} is not one of the labels, {labels}.")
