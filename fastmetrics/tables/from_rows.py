"""Turn rows into a labelled table."""

from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np

from fastmetrics.backends.protocol import Counter, Job
from fastmetrics.counts.layouts import total_cells
from fastmetrics.counts.raw import Placing, RawCounts, occurring, placed
from fastmetrics.inputs.plans import Naming, Plan
from fastmetrics.inputs.rows import Rows
from fastmetrics.labels.classes import Classes
from fastmetrics.labels.values import join, positions, sorted_distinct
from fastmetrics.tables.search import count_codes, fractional, undeclared
from fastmetrics.tables.table import Table


def count_table(rows: Rows, margins_suffice: bool = False) -> Table:
    """Count one table for each batch entry. Each grouping adds an axis, which the first names."""
    rows, counter, raw, flags = count_codes(rows, margins_suffice)
    naming = rows.plan.namings.get((counter.job, flags)) or _name(rows.plan, counter.job, flags)
    return _table(rows, raw, naming)


def label_counts(
    plan: Plan, job: Job, raw: RawCounts, models: np.ndarray | None, rows: int
) -> Table:
    """Label the counts of one model, or of named ones, whose rows are gone."""
    flags = occurring(raw, job.declared)
    naming = plan.namings.get((job, flags)) or _name(plan, job, flags)
    counts = placed(raw, naming.placing, () if models is None else models.shape)
    return Table(counts, naming.classes, models, None, rows, plan.origin)


class Counted(NamedTuple):
    """A table, with all that is needed to go over its rows again."""

    table: Table
    rows: Rows
    counter: Counter
    places: list[np.ndarray]  # of the codes of each grouping, and then of the classes


def count_for_reuse(rows: Rows) -> Counted:
    rows, counter, raw, _ = count_codes(rows, margins_suffice=False)
    flags = occurring(raw, bytes(len(counter.job.declared)))
    naming = rows.plan.namings.get((counter.job, flags)) or _name(rows.plan, counter.job, flags)
    places = np.split(naming.placing.places, raw.codes.cumsum()[:-1])
    return Counted(_table(rows, raw, naming), rows, counter, places)


def count_partition(rows: Rows) -> Table:
    """Count a partition, in its place among the tables of the whole collection."""
    table = count_table(rows).on_host()
    _, corner, whole = rows.partition
    if not corner:
        return table
    cells, own = table.counts.cells(), table.counts.batch
    first = len(rows.batch) - len(corner)  # named models come before those axes
    batch = (*own[:first], *whole, *own[len(rows.batch) :])
    offsets = (0,) * first + corner + (0,) * len(rows.groupings)
    if cells.table.size:
        where = np.array(np.unravel_index(cells.table, own)) + np.array(offsets)[:, None]
        cells = cells._replace(table=np.asarray(np.ravel_multi_index(tuple(where), batch)))
    return replace(table, counts=total_cells(batch, table.counts.size, cells))


def _table(rows: Rows, raw: RawCounts, naming: Naming) -> Table:
    counts = placed(raw, naming.placing, rows.batch)
    groups = naming.groups[0] if naming.groups else None
    return Table(
        counts, naming.classes, rows.models, groups, prod(rows.sample_shape), rows.plan.origin
    )


def _name(plan: Plan, job: Job, flags: bytes) -> Naming:
    """Label the codes that occur, and put them in order."""
    all_used = np.frombuffer(flags, bool)
    places, start = np.empty(len(flags), np.int64), 0
    places.fill(-1)
    groups, keeps_order = [], True
    for position, (encoding, space) in enumerate(zip(job.encodings, plan.spaces, strict=True)):
        stop = start + encoding.size
        (used,) = all_used[start:stop].nonzero()
        keys = encoding.keys_of(used)
        found = space.labels(keys)
        if position < plan.truth:
            labels = sorted_distinct(found, plan.arguments[position])
            groups.append(labels)
        else:
            classes = _classes(plan, found, keys)
            labels = classes.labels
        own_places = np.arange(used.size) if labels is found else positions(found, labels)
        keeps_order &= labels is found or bool((own_places[1:] > own_places[:-1]).all())
        places[start:stop][used], start = own_places, stop
    shape = (*map(len, groups), labels.size)
    naming = Naming(classes, groups, Placing(places, shape, np.array(shape), keeps_order))
    return plan.namings.keep((job, flags), naming, len(flags))


def _classes(plan: Plan, found: np.ndarray, keys: np.ndarray) -> Classes:
    space = plan.spaces[-1]
    if plan.declaration is None:
        _refuse_fractions(plan, found)
    else:
        unlisted = (positions(found, plan.declaration.labels) < 0) & (keys != space.ignored)
        if unlisted.any():
            raise undeclared("y_true or y_pred", found[unlisted].tolist()[0], plan.declaration)
        if not plan.declaration.is_order:
            found = join([plan.declaration.labels, found])
    if space.any_boolean and not plan.orders and plan.declaration is None:
        found = join([found, np.array([b for b in (False, True) if b != plan.ignored])])
    return Classes.arrange(found, plan.orders, plan.ordinal, plan.ignored)


def _refuse_fractions(plan: Plan, found: np.ndarray) -> None:
    if found.dtype.kind in "bi":
        return
    allowed = {label for order in plan.orders for label in order.tolist()} | {plan.ignored}
    for label in found.tolist():
        if isinstance(label, float) and not label.is_integer() and label not in allowed:
            raise fractional("y_true or y_pred", label)
