"""A store with its axes named, and how such tables are added and picked from."""

from dataclasses import dataclass, replace
from functools import lru_cache
from math import prod
from operator import index as as_index
from typing import Any

import numpy as np

from fastmetrics.counts.layouts import Cells, Counts, Dense, Shape, Sparse, total_cells
from fastmetrics.inputs.origin import Origin
from fastmetrics.labels.classes import Classes
from fastmetrics.labels.values import (
    canonical,
    join,
    label_array,
    positions,
    same_labels,
    sorted_distinct,
)
from fastmetrics.runtime.limits import MAX_EXACT_COUNT, MAX_TOTAL_WEIGHT

_FEW_CLASSES = 64


@dataclass(slots=True)
class Table:
    counts: Counts
    classes: Classes
    models: np.ndarray | None = None  # names the first batch axis
    groups: np.ndarray | None = None  # names the last
    rows: int = 0  # no table of the batch was counted from more
    origin: Origin | None = None  # the library in which results are wanted
    derived: bool = False  # from data that has passed a metric's checks, as a resample is


def add(a: Table, b: Table) -> Table:
    total = _add_counts(a, b)
    total.rows, total.origin = a.rows + b.rows, a.origin or b.origin
    return total if total.rows < MAX_EXACT_COUNT else _kept_in_range(total)


def _kept_in_range(table: Table) -> Table:
    """Hold counts as weights once they are too large for exact arithmetic, before they overflow."""
    cells = table.counts.cells()
    largest = np.bincount(cells.table, cells.value).max(initial=0)
    if largest > MAX_TOTAL_WEIGHT:
        raise ValueError(f"The tables' weights total more than the limit, {MAX_TOTAL_WEIGHT}.")
    if table.counts.dtype.kind == "f":
        return replace(table, rows=MAX_EXACT_COUNT)
    if largest < MAX_EXACT_COUNT:
        return replace(table, rows=int(largest))
    weights = cells._replace(value=cells.value.astype(np.float64))
    store = total_cells(table.counts.batch, table.counts.size, weights)
    return replace(table, counts=store, rows=MAX_EXACT_COUNT)


def _add_counts(a: Table, b: Table) -> Table:
    first, second = a.counts, b.counts
    if (
        type(first) is Dense
        and type(second) is Dense
        and a.models is b.models
        and a.groups is b.groups
    ):
        left, right = first.values, second.values
        if a.classes is b.classes and left.shape == right.shape:
            return Table(Dense(left + right), a.classes, a.models, a.groups)
        if left.ndim == right.ndim == 2 and len(left) <= _FEW_CLASSES and left.dtype == right.dtype:
            cells = _cells_within(a.classes, b.classes) if len(right) <= len(left) else None
            if cells is not None:
                total = left.copy()
                total.ravel()[cells] += right.ravel()
                return Table(Dense(total), a.classes)
    return _add_by_key(a, b)


@lru_cache(256)
def _cells_within(outer: Classes, inner: Classes) -> np.ndarray | None:
    """Where the cells of ``inner`` lie in a table of ``outer``, if that has all it needs."""
    merged = outer | inner
    unchanged = (
        merged.labels.dtype == outer.labels.dtype
        and same_labels(merged.labels, outer.labels)
        and (len(merged.orders), merged.ordinal) == (len(outer.orders), outer.ordinal)
        and merged.ignored == outer.ignored
    )
    place = positions(inner.labels, outer.labels)
    return (place[:, None] * outer.labels.size + place).ravel() if unchanged else None


def _inner_axes(table: Table) -> Shape:
    return table.counts.batch[table.models is not None : -1 if table.groups is not None else None]


def _axes(table: Table) -> tuple[bool, Shape, bool]:
    return table.models is not None, _inner_axes(table), table.groups is not None


def _add_by_key(a: Table, b: Table) -> Table:
    classes = a.classes | b.classes
    parts = [a, b]
    if _axes(a) != _axes(b):
        parts = [t for t in parts if t.counts.batch or t.counts.cells().value.size]
        if len(parts) == 2:
            raise ValueError(
                f"Cannot add a table of {_describe(a)} to one of {_describe(b)}; count both with "
                "the same models and the same use of by=."
            )
    models, groups, batch = parts[0].models, parts[0].groups, _inner_axes(parts[0])
    if models is not None:
        names = join([t.models for t in parts if t.models is not None])
        models = label_array(list(dict.fromkeys(names.tolist())))
        batch = (models.size, *batch)
    if groups is not None:
        groups = sorted_distinct(join([t.groups for t in parts if t.groups is not None]), "by")
        batch = (*batch, groups.size)
    size = classes.labels.size
    if len(parts) == 2 and all(_lines_up(t, classes, models, groups) for t in parts):
        return Table(Dense(a.counts.dense() + b.counts.dense()), classes, models, groups)
    moved = [
        cells_in(table, classes, models, groups, batch, table.counts.cells()) for table in parts
    ]
    cells = Cells(*map(np.concatenate, zip(*moved, strict=True)))
    return Table(total_cells(batch, size, cells), classes, models, groups)


def _lines_up(table: Table, classes: Classes, models: Any, groups: Any) -> bool:
    pairs = (table.classes.labels, classes.labels), (table.models, models), (table.groups, groups)
    return isinstance(table.counts, Dense) and all(
        own is None or same_labels(own, wanted) for own, wanted in pairs
    )


def cells_in(
    table: Table, classes: Classes, models: Any, groups: Any, batch: Shape, cells: Cells
) -> Cells:
    """Number some cells of a table as in one with these wider axes."""
    place = positions(table.classes.labels, classes.labels)
    number = cells.table
    if number.size and (table.models is not None or table.groups is not None):
        where = list(np.unravel_index(number, table.counts.batch))
        if table.models is not None:
            where[0] = positions(table.models, models)[where[0]]
        if table.groups is not None:
            where[-1] = positions(table.groups, groups)[where[-1]]
        number = np.asarray(np.ravel_multi_index(where, batch))
    return Cells(number, place[cells.true], place[cells.predicted], cells.value)


def _describe(table: Table) -> str:
    named = [name for name in ("models", "groups") if getattr(table, name) is not None]
    return f"batch shape {table.counts.batch}" + "".join(f" with named {name}" for name in named)


def pick(table: Table, key: Any) -> Table:
    """Index the batch axes, each on its own, by position or by a text name."""
    store, batch = table.counts, table.counts.batch
    keys = list(key) if isinstance(key, tuple) else [key]
    if isinstance(key, str) and table.groups is not None:
        keys = keys if table.models is not None and key in table.models.tolist() else [..., key]
    gap = next((i for i, k in enumerate(keys) if k is ...), len(keys))
    keys[gap : gap + 1] = []
    if len(keys) > len(batch):
        raise IndexError(f"Too many indices for a batch of shape {batch}; .counts has the cells.")
    keys[gap:gap] = [slice(None)] * (len(batch) - len(keys))
    names: list[Any] = [None] * len(batch)
    for axis, known in ((0, table.models), (-1, table.groups)):
        if known is not None:
            names[axis] = known
    numbers = np.zeros((), np.int64)
    for axis, (length, entry) in enumerate(zip(batch, keys, strict=True)):
        chosen = _positions_on_axis(entry, length, names[axis])
        numbers = np.add.outer(numbers * length, chosen)
        if names[axis] is not None:
            names[axis] = names[axis][chosen] if chosen.ndim else None
    models = None if table.models is None else names[0]
    groups = None if table.groups is None else names[-1]
    return Table(
        take_tables(store, np.asarray(numbers)),
        table.classes,
        models,
        groups,
        table.rows,
        table.origin,
    )


def _positions_on_axis(entry: Any, length: int, names: np.ndarray | None) -> np.ndarray:
    if isinstance(entry, str):
        if names is None or canonical(entry) not in names.tolist():
            raise KeyError(f"No model or group is named {entry!r}.")
        return np.asarray(names.tolist().index(entry))
    if np.ndim(entry) == 0 and not isinstance(entry, slice):
        return np.asarray(range(length)[as_index(entry)])
    if np.ndim(entry) > 1:
        raise IndexError("Index each batch axis with a number, a name, a slice or a flat list.")
    return np.arange(length)[entry]


def take_tables(store: Counts, numbers: np.ndarray) -> Counts:
    """Gather tables by their flat positions in the batch."""
    size = store.size
    if not isinstance(store, Sparse):
        return Dense(store.dense().reshape(prod(store.batch), size, size)[numbers])
    area, flat = size * size, numbers.ravel()
    starts, stops = (np.searchsorted(store.index, (flat + end) * area) for end in (0, 1))
    owner = np.repeat(np.arange(flat.size), stops - starts)
    chosen = np.arange(owner.size) + (stops - np.cumsum(stops - starts))[owner]
    index = store.index[chosen] + (owner - flat[owner]) * area
    return Sparse(numbers.shape, size, index, store.values[chosen])
