"""Give codes to ratings, and numbers to the names of items, raters and groups.

Only a column's distinct values go through the rules for labels that tables follow.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastmetrics.backends import backend_on
from fastmetrics.backends.protocol import MISSING
from fastmetrics.counts.numbering import GAP, number_values, renumbered
from fastmetrics.inputs.column import Column
from fastmetrics.inputs.keys import KeySpace, unify
from fastmetrics.inputs.origin import Origin, working_on
from fastmetrics.inputs.plans import coded, read_order
from fastmetrics.labels.classes import Classes
from fastmetrics.labels.values import join, positions, sorted_distinct
from fastmetrics.runtime.arrays import Array, widen_bfloat
from fastmetrics.runtime.hints import Label

_MANY_NUMBERS = 1 << 12  # more are measurements, which stay in NumPy


class Coded(NamedTuple):
    codes: list[Array]  # of each column: places among the classes, or GAP
    classes: Classes
    missing_marks: tuple[str, ...] = ()  # the text that was read as a missing rating


def code_ratings(
    columns: Sequence[Column], declared: np.ndarray | None, ignored: Label, origin: Origin | None
) -> Coded:
    numbers, distinct = zip(*(_numbered(column, origin) for column in columns), strict=True)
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
    keys, space = _keys(distinct, declared, ignored, are_classes=True)
    used = np.setdiff1d(np.concatenate(keys), [GAP, GAP if ignored is None else space.ignored])
    found = space.labels(used)
    classes = _classes(columns, found, declared, ignored, space.any_boolean)
    places = np.full(used.max(initial=0) + 3, GAP)  # with room for an ignored key, and for GAP
    places[used] = positions(found, classes.labels)
    lookups = [places[np.minimum(own, places.size - 1)] for own in keys]
    return Coded(list(map(renumbered, numbers, lookups)), classes, space.missing_marks)


def number_names(column: Column, origin: Origin | None) -> tuple[Array, np.ndarray]:
    """Return each entry's position among the sorted names, or GAP; and those names."""
    numbers, distinct = _numbered(column, origin)
    if distinct.dictionary is None and np.can_cast(distinct.values.dtype, np.int64):
        return numbers, distinct.values.astype(bool if column.boolean else np.int64)
    (keys,), space = _keys([distinct], None, None, are_classes=False)
    found = space.labels(keys[keys != GAP])
    names = sorted_distinct(found, column.argument)
    keys[keys != GAP] = positions(found, names)
    return renumbered(numbers, keys), names


def _numbered(column: Column, origin: Origin | None) -> tuple[Array, Column]:
    """Return the entries' numbers, where the work is done, and a column of what they stand for."""
    was_bfloat = column.dtype_name == "bfloat16"
    with working_on(column.origin):
        numbers, distinct = number_values(widen_bfloat(column.values))
    numbers = backend_on(None if origin is None else origin.gpu).asarray(numbers)
    return numbers, replace(column, values=distinct, origin=None, was_bfloat=was_bfloat)


def _keys(
    columns: Sequence[Column], declared: np.ndarray | None, ignored: Label, are_classes: bool
) -> tuple[list[np.ndarray], KeySpace]:
    columns = coded(columns, declared, ignored)
    lookups, space = unify(columns, declared, ignored, are_classes=are_classes)
    keys = [
        column.values.astype(np.int64) if lookup is None else lookup[column.values]
        for column, lookup in zip(columns, lookups, strict=True)
    ]
    return [np.where(own == MISSING, GAP, own) for own in keys], space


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
