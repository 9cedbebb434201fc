"""The sum of many batches, at a cost for each that does not depend on those before it.

A batch whose codes are known beforehand is added in place, to a running total. Any other is
counted into a table of its own, which is added as `ConfusionMatrix` adds.
"""

from collections.abc import Hashable
from math import prod
from typing import NamedTuple

import numpy as np

from fastmetrics.backends.protocol import Adder, Encoding
from fastmetrics.inputs.plans import Plan
from fastmetrics.inputs.rows import Rows
from fastmetrics.runtime.limits import MAX_LABELS
from fastmetrics.runtime.memo import Memo
from fastmetrics.tables.adding import Sum, add, add_all
from fastmetrics.tables.from_rows import count_table
from fastmetrics.tables.overlap import check_labels_overlap
from fastmetrics.tables.running import (
    Running,
    declared_encoding,
    has_bins,
    job_for,
    new_totals,
    prepare_adder,
)
from fastmetrics.tables.table import Table

_NARROWEST_WINDOW = 16
_LARGEST_IN_WINDOW = 1 << 60


class _Route(NamedTuple):
    adder: Adder
    running: Running


class Accumulation:
    def __init__(self) -> None:
        # It has an empty term for each running total, so that a batch that clashes is refused.
        self._counted: Table | Sum | None = None
        self._form: tuple[bool, bool] | None = None  # whether there are models, and groups
        self._running: dict[Hashable, Running] = {}
        self._routes: Memo[_Route] = Memo()
        self._in_use: set[Running] = set()
        self._window: range | None = None  # holds every label so far, if those are integers

    def add_rows(self, rows: Rows) -> None:
        samples, models = prod(rows.sample_shape), rows.models
        key = rows.plan, samples.bit_length(), None if models is None else tuple(models.tolist())
        route = self._routes.get(key) or self._new_route(key, rows)
        if route is None or not self._add_in_place(route, rows, samples):
            table = count_table(rows)  # this raises for a value that is at fault
            self.add_table(table)
            if not rows.groupings and rows.plan.gpu is None:
                self._widen(table)

    def _add_in_place(self, route: _Route, rows: Rows, samples: int) -> bool:
        adder, running = route
        joined = None if running in self._in_use else self._sum_with(running.empty_table())
        if not adder.add(rows.runs(), rows.sample_shape[-1], running.totals):
            return False
        running.rows += samples
        if joined is not None:
            self._counted, self._form = joined, (running.models is not None, False)
            self._in_use.add(running)
        if rows.plan.borrows:
            running.hold_until_read(rows)
        if running.totals.piles:
            running.merge_if_due()
        return True

    def add_table(self, table: Table) -> None:
        self._counted, self._form = self._sum_with(table), _form_of(table)

    def _sum_with(self, table: Table) -> Table | Sum:
        if self._counted is None:
            check_labels_overlap(table)
            return table
        if _form_of(table) != self._form:
            raise ValueError(
                "This batch differs from the earlier ones in its use of by=, or of a dict of "
                "models. Pass every batch alike, or reset first."
            )
        return add(self._counted, table)

    def _new_route(self, key: Hashable, rows: Rows) -> _Route | None:
        plan = rows.plan
        encoding = None if rows.groupings else declared_encoding(plan) or self._open_encoding(plan)
        if encoding is None:
            return None
        job = job_for(rows, encoding)
        adder = prepare_adder(plan, job, has_bins(job))
        meaning = _meaning(rows, encoding), job.weighted
        running = self._running.get(meaning) or Running(
            plan, job, rows.models, new_totals(plan, job)
        )
        self._running[meaning] = running
        if plan.gpu is not None and all(decoder.lookup is None for decoder in job.decoders):
            running.captured.append(adder)
        return self._routes.keep(key, _Route(adder, running), 0)

    def _open_encoding(self, plan: Plan) -> Encoding | None:
        window, space = self._window, plan.spaces[-1]
        if window is None or plan.gpu is not None or space.vocabulary is not None:
            return None
        return Encoding(window.start, len(window), None, space.ignored)

    def _widen(self, table: Table) -> None:
        """Make room for a table's labels. The window at least doubles, so this is seldom needed."""
        labels, window = table.classes.labels, self._window or range(0)
        if labels.dtype.kind not in "bi" or not (labels != table.classes.ignored).any():
            return
        labels = labels[labels != table.classes.ignored]
        ends = [int(labels.min()), int(labels.max()), *window[:1], *window[-1:]]
        low, high = min(ends), max(ends)
        if low in window and high in window:
            return
        low = 0 if 0 <= low <= high // 2 + _NARROWEST_WINDOW else low
        span = max(1 << (high - low).bit_length(), _NARROWEST_WINDOW)
        if span > MAX_LABELS or max(-low, high) > _LARGEST_IN_WINDOW:
            return
        for meaning, running in list(self._running.items()):
            if not running.job.encodings[0].closed:
                self.add_table(running.table())
                self._in_use.discard(self._running.pop(meaning))
        self._routes.clear()
        self._window = range(low, low + span)

    def total(self) -> Table | None:
        tables = [running.table() for running in self._running.values()]
        counted = self._counted.total() if isinstance(self._counted, Sum) else self._counted
        tables = [table for table in tables if table.rows]
        if counted is not None and (counted.rows or len(tables) != 1 or len(self._in_use) > 1):
            tables.insert(0, counted)
        return add_all(tables) if tables else None

    def clear(self) -> None:
        """A GPU's totals stay where they are, for any CUDA graph that adds to them."""
        self._running = {
            meaning: running
            for meaning, running in self._running.items()
            if running.plan.gpu is not None
        }
        for running in self._running.values():
            running.clear()
        for key in [key for key, route in self._routes.items() if route.running.plan.gpu is None]:
            del self._routes[key]
        self._counted = self._form = self._window = None
        self._in_use.clear()


def _form_of(table: Table) -> tuple[bool, bool]:
    return table.models is not None, table.groups is not None


def _meaning(rows: Rows, encoding: Encoding) -> Hashable:
    """Return all that goes into labelling a batch's counts. Batches that agree can share bins."""
    plan, space = rows.plan, rows.plan.spaces[-1]
    named = [space.labels(encoding.keys_of(np.arange(encoding.size))), *plan.orders]
    models = None if rows.models is None else tuple(rows.models.tolist())
    labels = [
        (own.dtype, tuple(own.tolist()) if own.dtype == object else own.tobytes()) for own in named
    ]
    return (
        tuple(labels),
        models,
        encoding.closed,
        plan.ordinal,
        space.any_boolean,
        space.all_boolean,
        plan.origin,
    )
