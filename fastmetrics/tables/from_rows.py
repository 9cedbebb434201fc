"""Turn rows into a labelled table."""

from math import prod
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.protocol import Codebook
from fastmetrics.counts.layouts import (
    Cells,
    Dense,
    Margins,
    check_margins_size,
    total_cells,
)
from fastmetrics.inputs.rows import Grouping, Rows
from fastmetrics.labels.classes import Classes
from fastmetrics.labels.values import join, positions, same_labels, sorted_distinct
from fastmetrics.tables.joint import (
    Joint,
    count_joint,
    digits,
    fractional,
    undeclared,
    without_traces,
)
from fastmetrics.tables.table import Table

_NO_KEYS = np.empty(0, np.int64)


class Named(NamedTuple):
    """The labels that occur in a book's codes, and where each code stands among them."""

    labels: np.ndarray
    place: np.ndarray  # -1 for a code that does not occur


def name_classes(rows: Rows, book: Codebook, used: np.ndarray) -> tuple[Classes, np.ndarray]:
    """Return the classes, and each code's position among them (-1 if it does not occur)."""
    keys = book.keys()[used]
    occurring = rows.space.labels(keys)
    if rows.declared is None:
        _refuse_fractions(rows, occurring)
    else:
        unlisted = (positions(occurring, rows.declared) < 0) & (keys != rows.space.ignored)
        if unlisted.any():
            raise undeclared("y_true or y_pred", occurring[unlisted], rows)
    wanted = occurring
    if rows.space.any_boolean and not rows.orders:
        wanted = join([occurring, np.array([b for b in (False, True) if b != rows.ignored])])
    classes = Classes.arrange(wanted, rows.orders, rows.ordinal, rows.ignored)
    return classes, _places(used, occurring, classes.labels)


def name_groups(grouping: Grouping, book: Codebook, used: np.ndarray) -> Named:
    occurring = grouping.space.labels(book.keys()[used])
    groups = sorted_distinct(occurring, grouping.argument)
    return Named(groups, _places(used, occurring, groups))


def _places(used: np.ndarray, occurring: np.ndarray, labels: np.ndarray) -> np.ndarray:
    place = np.full(used.size, -1)
    unmoved = same_labels(occurring, labels)
    place[used] = np.arange(labels.size) if unmoved else positions(occurring, labels)
    return place


def _refuse_fractions(rows: Rows, occurring: np.ndarray) -> None:
    if occurring.dtype.kind in "bi":
        return
    allowed = {label for order in rows.orders for label in order.tolist()} | {rows.ignored}
    for label in occurring.tolist():
        if isinstance(label, float) and not label.is_integer() and label not in allowed:
            raise fractional("y_true or y_pred", label)


def used_codes(size: int, *codes: np.ndarray) -> np.ndarray:
    used = np.zeros(size, bool)
    for column in codes:
        used[column] = True
    return used


def count_table(rows: Rows) -> Table:
    if not rows.samples * prod(rows.batch):
        classes, _ = name_classes(rows, Codebook(0, 0), np.zeros(0, bool))
        value = np.zeros(0, np.int64 if rows.weights is None else np.float64)
        batch = (*rows.batch, *[0] * len(rows.groupings))
        store = total_cells(batch, classes.labels.size, Cells(_NO_KEYS, _NO_KEYS, _NO_KEYS, value))
        groups = _NO_KEYS if rows.groupings else None
        return Table(store, classes, rows.models, groups, rows.samples)
    return table_of(count_joint(rows))


def count_margins(rows: Rows) -> Table:
    """Count no more than the hits, misses and false alarms, where that is quicker."""
    joint = count_joint(rows, margins_suffice=True) if prod(rows.batch) else None
    if joint is None or joint.layout != "margins":
        return count_table(rows) if joint is None else table_of(joint)
    by_code = joint.counts.values.transpose(2, 1, 0)
    used = (by_code[0] + by_code[1] + by_code[2]).any(axis=1)
    classes, place = name_classes(joint.rows, joint.job.books[0], used)
    size = classes.labels.size
    if not _unmoved(place, size):
        check_margins_size(joint.job.tables, size)
        by_code, counted = np.zeros((3, size, joint.job.tables), by_code.dtype), by_code
        by_code[:, place[used]] = counted[:, used]
    by_class = without_traces(np.ascontiguousarray(by_code[:, :size]))
    store: Any = Margins(by_class.reshape(3, size, *rows.batch))
    return Table(store, classes, rows.models, None, rows.samples)


def _unmoved(place: np.ndarray, size: int) -> bool:
    """Whether the first ``size`` codes already stand for the classes, and no others occur."""
    in_place = (place == np.arange(place.size)) | (place < 0)
    return size <= place.size and bool(in_place.all())


def table_of(joint: Joint) -> Table:
    return label_joint(joint)[0]


def label_joint(joint: Joint) -> tuple[Table, list[np.ndarray]]:
    """Return the table, and the places of the codes of each grouping and then of the labels.

    Each grouping adds a batch axis, and the first one names it.
    """
    rows, job, layout, (values, index) = joint
    book, batch = job.books[-1], rows.batch
    if layout == "dense" and not rows.groupings:
        counts = values.reshape(-1, book.size, book.size)
        pooled = counts[0] if len(counts) == 1 else counts.sum(0)
        used = (pooled.sum(0) + pooled.sum(1)) > 0
        classes, place = name_classes(rows, book, used)
        size = classes.labels.size
        if size <= book.size:
            if not _unmoved(place, size):
                codes, counted = np.flatnonzero(used), counts
                counts = np.zeros((len(counts), size, size), counts.dtype)
                counts[:, place[codes, None], place[codes]] = counted[:, codes[:, None], codes]
            counts = without_traces(np.ascontiguousarray(counts[:, :size, :size]))
            dense = Dense(counts.reshape(*batch, size, size))
            return Table(dense, classes, rows.models, None, rows.samples), [place]
    if index is None:
        values = values.ravel()
        index = np.flatnonzero(values != 0)
        values = values[index]
    table, *group_codes, true, predicted = digits(index, [b.size for b in job.books])
    classes, place = name_classes(rows, book, used_codes(book.size, true, predicted))
    named = []
    for grouping, book, codes in zip(rows.groupings, job.books, group_codes, strict=False):
        named.append(name_groups(grouping, book, used_codes(book.size, codes)))
        table = table * named[-1].labels.size + named[-1].place[codes]
        batch = (*batch, named[-1].labels.size)
    if not _unmoved(place, classes.labels.size):
        true, predicted = place[true], place[predicted]
    store = total_cells(
        batch, classes.labels.size, Cells(table, true, predicted, without_traces(values))
    )
    groups = named[0].labels if named else None
    labelled = Table(store, classes, rows.models, groups, rows.samples)
    return labelled, [*(n.place for n in named), place]
