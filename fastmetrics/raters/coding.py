"""Give each rating the code of its class."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from fastmetrics.counts.numbering import GAP, renumbered
from fastmetrics.inputs.column import Column
from fastmetrics.inputs.distinct import keys_of, numbered
from fastmetrics.inputs.origin import Origin
from fastmetrics.inputs.plans import labels_key, read_order
from fastmetrics.labels.classes import Classes
from fastmetrics.labels.values import join, positions
from fastmetrics.runtime.arrays import Array
from fastmetrics.runtime.hints import Label
from fastmetrics.runtime.memo import Memo

_MANY_NUMBERS = 1 << 12  # more are measurements, which stay in NumPy


class Coded(NamedTuple):
    codes: list[Array]  # of each column: places among the classes, or GAP
    classes: Classes
    missing_marks: tuple[str, ...] = ()  # the text that was read as a missing rating


_CODINGS: Memo[Coded] = Memo()


def code_ratings(
    columns: Sequence[Column], declared: np.ndarray | None, ignored: Label, origin: Origin | None
) -> Coded:
    numbers, distinct = zip(*(numbered(column, origin) for column in columns), strict=True)
    key = (
        None if declared is None else labels_key(declared),
        labels_key([ignored]),
        *map(_column_key, distinct),
    )
    found = _CODINGS.get(key)
    if found is None:
        size = sum(own.values.size + len(own.dictionary or ()) for own in distinct)
        found = _CODINGS.keep(key, _coding(distinct, declared, ignored), size)
    return Coded(list(map(renumbered, numbers, found.codes)), found.classes, found.missing_marks)


def _column_key(column: Column) -> Hashable:
    labels = column.values, column.dictionary, *column.orders
    return (
        column.boolean,
        column.was_bfloat,
        *(None if own is None else labels_key(own) for own in labels),
    )


def _coding(distinct: Sequence[Column], declared: np.ndarray | None, ignored: Label) -> Coded:
    """Code each column's distinct values."""
    are_numbers = declared is None and all(own.dictionary is None for own in distinct)
    if are_numbers and max(own.values.size for own in distinct) > _MANY_NUMBERS:
        values = [own.values.astype(np.float64) for own in distinct]
        labels = np.unique(np.concatenate(values))
        labels = labels if ignored is None else labels[labels != ignored]
        return Coded(
            [np.where(own == ignored, GAP, labels.searchsorted(own)) for own in values],
            Classes(labels),
        )
    keys, space = keys_of(distinct, declared, ignored, are_classes=True)
    used = np.setdiff1d(
        np.concatenate(keys), [GAP, GAP if space.ignored is None else space.ignored]
    )
    found = space.labels(used)
    classes = _classes(distinct, found, declared, ignored, space.any_boolean)
    places = np.append(positions(found, classes.labels), GAP)
    return Coded([places[positions(own, used)] for own in keys], classes, space.missing_marks)


def _classes(
    columns: Sequence[Column], found: np.ndarray, declared: np.ndarray | None, ignored: Label,
    any_boolean: bool,
) -> Classes:  # fmt: skip
    orders = [read_order(order, column.argument) for column in columns for order in column.orders]
    ordinal = bool(orders)
    if declared is not None:
        orders, unlisted = [declared], found[positions(found, declared) < 0]
        if unlisted.size:
            listed = np.array2string(declared, separator=", ", threshold=12)
            raise ValueError(
                f"The ratings hold {unlisted.item(0)!r}, which is not in labels={listed}. List "
                "every class there; if it marks a missing rating, replace it by None or NaN."
            )
    elif any_boolean and not orders:
        found = join([found, np.array([flag for flag in (False, True) if flag != ignored])])
    if ignored is not None:
        orders = [order[order != ignored] for order in orders]
    return Classes.arrange(found, orders, ordinal)
