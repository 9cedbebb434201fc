"""Give each rating the code of its class."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastmetrics.counts.numbering import GAP, renumbered
from fastmetrics.inputs.column import Column
from fastmetrics.inputs.distinct import keys_of, numbered
from fastmetrics.inputs.origin import Origin
from fastmetrics.inputs.plans import read_order
from fastmetrics.labels.classes import Classes
from fastmetrics.labels.values import join, positions
from fastmetrics.runtime.arrays import Array
from fastmetrics.runtime.hints import Label

_MANY_NUMBERS = 1 << 12  # more are measurements, which stay in NumPy


class Coded(NamedTuple):
    codes: list[Array]  # of each column: places among the classes, or GAP
    classes: Classes
    missing_marks: tuple[str, ...] = ()  # the text that was read as a missing rating


def code_ratings(
    columns: Sequence[Column], declared: np.ndarray | None, ignored: Label, origin: Origin | None
) -> Coded:
    numbers, distinct = zip(*(numbered(column, origin) for column in columns), strict=True)
    are_numbers = all(own.dictionary is None for own in distinct)
    if (
        are_numbers
        and declared is None
        and max(own.values.size for own in distinct) > _MANY_NUMBERS
    ):
        values = [own.values.astype(np.float64) for own in distinct]
        labels = np.unique(np.concatenate(values))
        labels = labels if ignored is None else labels[labels != ignored]
        lookups = [np.where(own == ignored, GAP, labels.searchsorted(own)) for own in values]
        return Coded(list(map(renumbered, numbers, lookups)), Classes(labels))
    keys, space = keys_of(distinct, declared, ignored, are_classes=True)
    used = np.setdiff1d(np.concatenate(keys), [GAP, GAP if ignored is None else space.ignored])
    found = space.labels(used)
    classes = _classes(columns, found, declared, ignored, space.any_boolean)
    places = np.full(used.max(initial=0) + 3, GAP)  # with room for an ignored key, and for GAP
    places[used] = positions(found, classes.labels)
    lookups = [places[np.minimum(own, places.size - 1)] for own in keys]
    return Coded(list(map(renumbered, numbers, lookups)), classes, space.missing_marks)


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
