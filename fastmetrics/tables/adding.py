"""Add tables, matching their classes, models and groups by name.

Merging a small table into a large one takes as long as the large one is. So large sums collect
their terms, and merge them only when they outweigh the total, or when the total is wanted.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from fastmetrics.counts.layouts import Cells, Dense, settled, total_cells
from fastmetrics.inputs.origin import Origin, working_on
from fastmetrics.labels.classes import Classes
from fastmetrics.labels.values import join, label_array, positions, same_labels, sorted_distinct
from fastmetrics.runtime.arrays import Shape, gpu_of
from fastmetrics.runtime.hints import Axis
from fastmetrics.runtime.limits import MAX_EXACT_COUNT, MAX_TOTAL_WEIGHT
from fastmetrics.tables.overlap import check_labels_overlap
from fastmetrics.tables.table import Table

_FEW_CLASSES = 64
_SMALL_SUM = 1 << 12  # cells; one this small is merged at once
_FEWEST_MERGED = 1 << 16  # cells
_CELLS_PER_TERM = 64  # a term's own overhead, in cells

# The latest term and those before it. Sums that grew from the same one share that part.
type Terms = tuple[Table, Terms] | None


class _Outline(NamedTuple):
    """All of a sum that can be known without merging it."""

    classes: Classes
    models: np.ndarray | None
    inner: Shape  # the batch axes that have no names
    some_groups: np.ndarray | None  # enough to tell their kind
    rows: int
    origin: Origin | None
    is_nothing: bool  # one empty table, which can be added to a batch of any shape

    @property
    def axes(self) -> tuple[bool, Shape, bool]:
        return self.models is not None, self.inner, self.some_groups is not None


@dataclass(frozen=True, slots=True)
class Sum:
    outline: _Outline
    merged: Table
    waiting: Terms = None
    waiting_cells: int = 0
    overlaps: bool = False  # every model is known to share a label with the truth

    def total(self) -> Table:
        tables, terms = [self.merged], self.waiting
        while terms is not None:
            table, terms = terms
            tables.append(table)
        return _merge(tables, self.outline)


def add(a: Table | Sum, b: Table | Sum) -> Table | Sum:
    if isinstance(a, Table) and isinstance(b, Table) and (total := _add_within(a, b)):
        check_labels_overlap(total)
        return total
    first, second = _as_sum(a), _as_sum(b)
    outline = _joined(first.outline, second.outline)
    larger, smaller = sorted([first, second], key=_cells_held, reverse=True)
    term = smaller.total() if smaller.waiting else smaller.merged
    overlaps = larger.overlaps and outline.models is larger.outline.models
    if total := _add_alike(larger.merged, term, outline):
        grown = Sum(outline, total, larger.waiting, larger.waiting_cells, overlaps)
    else:
        cells = larger.waiting_cells + term.counts.values.size + _CELLS_PER_TERM
        grown = Sum(outline, larger.merged, (term, larger.waiting), cells, overlaps)
    is_small = prod(grown.merged.counts.batch) * outline.classes.labels.size**2 <= _SMALL_SUM
    is_due = grown.waiting_cells > max(grown.merged.counts.values.size, _FEWEST_MERGED)
    if overlaps and not (is_small or is_due) and outline.rows < MAX_EXACT_COUNT:
        return grown
    total = grown.total()
    overlaps = overlaps or check_labels_overlap(total)
    return total if is_small else Sum(_outline(total), total, overlaps=overlaps)


def add_all(tables: Sequence[Table]) -> Table:
    return _merge(tables, reduce(_joined, map(_outline, tables)))


def pooled(table: Table, axis: Axis) -> Table:
    """Add up the tables along some axes of a batch; by default, along all."""
    batch, counts = table.counts.batch, table.counts
    axes = normalize_axis_tuple(range(len(batch)) if axis is None else axis, len(batch), "axis")
    kept = [a for a in range(len(batch)) if a not in axes]
    shape, rows = tuple(batch[a] for a in kept), table.rows * prod(batch[a] for a in axes)
    with working_on(table.origin):
        if isinstance(counts, Dense) and rows < MAX_EXACT_COUNT:
            total = settled(Dense(counts.values.sum(axes)))
        else:
            cells = table.on_host().counts.cells()
            numbers = np.expand_dims(np.arange(prod(shape)).reshape(shape), axes)
            cells = cells._replace(table=np.broadcast_to(numbers, batch).flat[cells.table])
            if np.bincount(cells.table, cells.value).max(initial=0) >= MAX_EXACT_COUNT:
                cells = cells._replace(value=cells.value.astype(np.float64))
            total = total_cells(shape, counts.size, cells)
    models = table.models if 0 in kept else None
    groups = table.groups if len(batch) - 1 in kept else None
    return _kept_in_range(Table(total, table.classes, models, groups, rows, table.origin))


def _add_within(a: Table, b: Table) -> Table | None:
    """Add dense tables on the host, if the first has all the second's classes."""
    left, right, rows = a.counts.values, b.counts.values, a.rows + b.rows
    if not (type(a.counts) is type(b.counts) is Dense and type(left) is type(right) is np.ndarray):
        return None
    if a.models is not b.models or a.groups is not b.groups or rows >= MAX_EXACT_COUNT:
        return None
    if a.classes is b.classes and left.shape == right.shape:
        total = left + right
    else:
        is_small = left.ndim == right.ndim == 2 and len(right) <= len(left) <= _FEW_CLASSES
        cells = _cells_within(a.classes, b.classes) if is_small else None
        if cells is None or left.dtype != right.dtype:
            return None
        total = left.copy()
        total.ravel()[cells] += right.ravel()
    return Table(Dense(total), a.classes, a.models, a.groups, rows, a.origin or b.origin)


@lru_cache(256)
def _cells_within(outer: Classes, inner: Classes) -> np.ndarray | None:
    if (outer | inner) is not outer:
        return None
    place = positions(inner.labels, outer.labels)
    return (place[:, None] * outer.labels.size + place).ravel()


def _add_alike(a: Table, b: Table, outline: _Outline) -> Table | None:
    """Add dense tables that have the same labels on every axis, where they are."""
    left, right = a.counts.values, b.counts.values
    if not (type(a.counts) is type(b.counts) is Dense and left.shape == right.shape):
        return None
    pairs = (a.classes.labels, b.classes.labels), (a.models, b.models), (a.groups, b.groups)
    for own, other in pairs:
        if own is not other and (own is None or other is None or not same_labels(own, other)):
            return None
    if gpu_of(left) != gpu_of(right) or outline.rows >= MAX_EXACT_COUNT:
        return None
    with working_on(a.origin):
        return replace(a, counts=settled(Dense(left + right)))


def _as_sum(held: Table | Sum) -> Sum:
    return held if isinstance(held, Sum) else Sum(_outline(held), held)


def _cells_held(held: Sum) -> int:
    return held.merged.counts.values.size + held.waiting_cells


def _outline(table: Table) -> _Outline:
    batch, groups = table.counts.batch, table.groups
    inner = batch[table.models is not None : None if groups is None else -1]
    some_groups = None if groups is None else groups[:1]
    is_nothing = not batch and _is_empty(table)
    about = table.rows, table.origin, is_nothing
    return _Outline(table.classes, table.models, inner, some_groups, *about)


def _is_empty(table: Table) -> bool:
    values = table.counts.values
    return not values.size or (gpu_of(values) is None and not values.any())


def _joined(a: _Outline, b: _Outline) -> _Outline:
    """Join two outlines, and raise whatever adding their tables would."""
    classes, rows, origin = a.classes | b.classes, a.rows + b.rows, a.origin or b.origin
    if a.axes != b.axes:
        if not (a.is_nothing or b.is_nothing):
            raise ValueError(
                f"Cannot add a table of {_describe(a)} to one of {_describe(b)}; count both with "
                "the same models and the same use of by=."
            )
        return (b if a.is_nothing else a)._replace(classes=classes, rows=rows, origin=origin)
    models, some_groups = a.models, a.some_groups
    if models is not None and b.models is not None and not same_labels(models, b.models):
        names = dict.fromkeys(join([models, b.models]).tolist())
        models = models if len(names) == models.size else label_array(list(names))
    if some_groups is not None and b.some_groups is not None:
        some_groups = sorted_distinct(join([some_groups, b.some_groups]), "by")[:1]
    is_nothing = a.is_nothing and b.is_nothing
    return _Outline(classes, models, a.inner, some_groups, rows, origin, is_nothing)


def _describe(outline: _Outline) -> str:
    named_models = () if outline.models is None else (outline.models.size,)
    text = f"batch shape {(*named_models, *outline.inner)}" + " with named models" * len(
        named_models
    )
    return text if outline.some_groups is None else f"{text}, in groups"


def _merge(tables: Sequence[Table], outline: _Outline) -> Table:
    classes, models, batch = outline.classes, outline.models, outline.inner
    only = tables[0]
    if len(tables) == 1 and only.classes is classes and only.models is models:
        return _kept_in_range(replace(only, rows=outline.rows, origin=outline.origin))
    has_batch = outline.axes != (False, (), False)
    tables = [table.on_host() for table in tables if table.counts.batch or not has_batch]
    groups, group_places = None, [np.zeros(1, np.int64)] * len(tables)
    if outline.some_groups is not None:
        own_groups = [table.groups for table in tables if table.groups is not None]
        every_group = join(own_groups)
        groups = sorted_distinct(every_group, "by")
        ends = np.cumsum(list(map(len, own_groups)))
        group_places = np.split(positions(every_group, groups), ends[:-1])
    width = 1 if groups is None else groups.size
    moved = [
        _moved_cells(table, outline, places, width)
        for table, places in zip(tables, group_places, strict=True)
    ]
    batch = (
        *(() if models is None else models.shape),
        *batch,
        *(() if groups is None else groups.shape),
    )
    cells = Cells(*map(np.concatenate, zip(*moved, strict=True)))
    counts = total_cells(batch, classes.labels.size, cells)
    return _kept_in_range(Table(counts, classes, models, groups, outline.rows, outline.origin))


def _moved_cells(table: Table, outline: _Outline, group_places: np.ndarray, groups: int) -> Cells:
    """Number a table's cells as in the sum, which has so many groups."""
    number, true, predicted, value = table.counts.cells()
    if table.classes is not outline.classes:
        class_places = positions(table.classes.labels, outline.classes.labels)
        true, predicted = class_places[true], class_places[predicted]
    outer, group = np.divmod(number, max(group_places.size, 1))
    if table.models is not None and outline.models is not None:
        per_model = max(prod(outline.inner), 1)
        model, inner = np.divmod(outer, per_model)
        outer = positions(table.models, outline.models)[model] * per_model + inner
    return Cells(outer * groups + group_places[group], true, predicted, value)


def _kept_in_range(table: Table) -> Table:
    """Hold counts as weights once they are too large for exact arithmetic, before they overflow."""
    if table.rows < MAX_EXACT_COUNT:
        return table
    cells = table.on_host().counts.cells()
    largest = np.bincount(cells.table, cells.value).max(initial=0)
    if largest > MAX_TOTAL_WEIGHT:
        raise ValueError(f"The tables' weights total more than the limit, {MAX_TOTAL_WEIGHT}.")
    if table.counts.dtype.kind == "f":
        return replace(table, rows=MAX_EXACT_COUNT)
    if largest < MAX_EXACT_COUNT:
        return replace(table, rows=int(largest))
    weights = cells._replace(value=cells.value.astype(np.float64))
    counts = total_cells(table.counts.batch, table.counts.size, weights)
    return replace(table, counts=counts, rows=MAX_EXACT_COUNT)
