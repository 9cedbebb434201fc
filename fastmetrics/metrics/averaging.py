"""From a value for each class against the rest, to the score that was asked for."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fastmetrics.labels.chosen import ChosenClasses
from fastmetrics.labels.classes import Classes
from fastmetrics.labels.values import canonical
from fastmetrics.metrics.definition import Formula, Metric
from fastmetrics.runtime.arrays import Array, to_host
from fastmetrics.runtime.hints import ArrayLike, Average, Label
from fastmetrics.tables.tally import Tally


def averaged(
    per_class: Formula, bounds: tuple[float, float], average: Average, pos_label: Label = None,
    classes: ArrayLike | None = None,
) -> Metric:  # fmt: skip
    chosen = read_average(average, classes)
    if average == "binary":
        formula = partial(_of_positive_class, per_class, pos_label)
        return Metric(formula, bounds, check=partial(_check_binary, pos_label))
    return Metric(
        partial(_AVERAGES[average], per_class, chosen), bounds, per_class=average is None,
        macro=average == "macro", chosen=chosen, suits_multilabel=True,
        check=None if chosen is None else lambda tally: chosen.check(tally.table.classes),
    )  # fmt: skip


def read_average(average: Average, classes: ArrayLike | None) -> ChosenClasses | None:
    if not (average is None or (isinstance(average, str) and average in (*_AVERAGES, "binary"))):
        raise ValueError(
            f'average must be "macro", "weighted", "micro", "binary" or None, not {average!r}.'
        )
    if average == "binary" and classes is not None:
        raise ValueError(
            'classes= needs an average over them: "macro", "weighted", "micro" or None, as in '
            'average="macro".'
        )
    return None if classes is None else ChosenClasses(classes)


def symmetric_average(
    per_class: Formula, bounds: tuple[float, float], average: Average, classes: ArrayLike | None
) -> Metric:
    """Average a value that two classes share, and that needs two classes in the truth."""
    is_plain_binary = average == "binary" and classes is None
    mean = averaged(per_class, bounds, "macro" if is_plain_binary else average, None, classes)

    def formula(tally: Tally) -> Array:
        if tally.table.classes.multilabel:
            return mean.formula(tally)
        return np.where(tally.true_classes > 1, mean.formula(tally), np.nan)

    if is_plain_binary:
        return Metric(formula, bounds, check=_check_two_classes)
    return replace(mean, formula=formula)


def _among(chosen: ChosenClasses | None, tally: Tally, flags: Array) -> Array:
    """Leave the classes that were not chosen out of some (K, *batch) flags."""
    if chosen is None:
        return flags
    is_chosen = tally.constant(chosen.flags(tally.table.classes))
    return flags & is_chosen.reshape(-1, *[1] * (flags.ndim - 1))


def _each(per_class: Formula, chosen: ChosenClasses | None, tally: Tally) -> Array:
    if chosen is None:
        return per_class(tally)
    places = tally.constant(chosen.places(tally.table.classes))
    is_there = (places >= 0).reshape(-1, *[1] * tally.scale.ndim)
    return np.where(is_there, per_class(tally)[places], np.nan)


def _macro(per_class: Formula, chosen: ChosenClasses | None, tally: Tally) -> Array:
    if chosen is None:
        counted, count = tally.support > 0.0, tally.true_classes
    else:
        counted = _among(chosen, tally, tally.support > 0.0)
        count = counted.sum(0)
    return np.where(counted, per_class(tally), 0.0).sum(0) / count


def _weighted(per_class: Formula, chosen: ChosenClasses | None, tally: Tally) -> Array:
    counted = _among(chosen, tally, tally.support > 0.0)
    support = tally.support * counted
    return (np.where(counted, per_class(tally), 0.0) * support).sum(0) / support.sum(0)


def _micro(per_class: Formula, chosen: ChosenClasses | None, tally: Tally) -> Array:
    # A class that occurs nowhere is no class, but a label that no row has is still a label.
    counted = _among(chosen, tally, tally.occurs | tally.table.classes.multilabel)
    pooled = ((count * counted).sum(0) for count in (tally.tp, tally.fn, tally.fp, tally.tn))
    return per_class(tally.with_counts(*pooled))


_AVERAGES = {"macro": _macro, "weighted": _weighted, "micro": _micro, None: _each}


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
    if labels.size == 2 and names_positive(labels.tolist(), pos_label):
        return  # whichever of the two occur
    _check_two_classes(tally)
    in_any_table = tally.occurs.reshape(labels.size, tally.scale.size).sum(1) > 0
    check_positive(labels[to_host(in_any_table)], pos_label)


def names_positive(labels: Sequence[Label], pos_label: Label) -> bool:
    if pos_label is None:
        return set(labels) <= {0, 1} or set(labels) <= {-1, 1}
    return canonical(pos_label) in labels


def check_positive(occurring: np.ndarray, pos_label: Label) -> None:
    labels = occurring.tolist()
    if names_positive(labels, pos_label):
        return
    if pos_label is None:
        raise ValueError(
            f"The labels are {labels}. Say which is positive, as in pos_label={labels[-1]!r}."
        )
    pos_label = canonical(pos_label)
    if len(labels) > 1 or any(isinstance(x, str) != isinstance(pos_label, str) for x in labels):
        raise ValueError(f"pos_label={pos_label!r} is not one of the labels, {labels}.")
