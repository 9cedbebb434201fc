"""Panels for rows that several models share, or that have weights."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastmetrics.backends import as_doubles, backend_of
from fastmetrics.backends.protocol import FALSE_ALARM, MISS, TAG_BITS, Encoding, Listing, Piece
from fastmetrics.counts.layouts import split_index
from fastmetrics.inference.panels import (
    ARRAYS_PER_SCORE,
    PANEL_WORDS,
    Panel,
    Part,
    assemble,
    bundle,
)
from fastmetrics.inference.patterns import find_patterns
from fastmetrics.inference.resampled import ELSEWHERE, EVERY
from fastmetrics.inference.units import arrange_pools, arrange_rows
from fastmetrics.inputs.rows import Rows
from fastmetrics.labels.values import positions
from fastmetrics.runtime.arrays import Array, namespace, on_gpu
from fastmetrics.runtime.cores import thread_count
from fastmetrics.runtime.threads import run_tasks
from fastmetrics.tables.encodings import cover
from fastmetrics.tables.from_rows import Counted

_FEW_CLASSES = 16  # their cells are hardly more than their margins
_ENTRIES_AT_ONCE = 1 << 19  # on the host, where they should stay in cache
_BYTES_PER_ENTRY = 8  # on a GPU, with its cell and its share of a segment
_MOST_THREADS = 4


class Whole(NamedTuple):
    """What all partitions must agree on."""

    labels: np.ndarray
    groups: np.ndarray | None
    stratify: bool
    errors_only: bool  # all models share their supports, so their hits need not be drawn
    in_memory: bool  # if not, each panel would cost a pass, and all tables go in one
    pools: bool  # rows that are alike may be drawn as one unit


def row_panels(whole: Whole, needs_cells: bool, counted: Counted) -> list[Panel]:
    """Make units of the patterns of predictions if they are few, and otherwise of the rows."""
    rows, backend = counted.rows, counted.rows.plan.backend
    must_be_shared = [*rows.groupings, rows.truth] if whole.stratify else rows.groupings
    if not all(map(rows.is_shared, must_be_shared)):
        raise ValueError(
            "To resample within classes or groups, all tables must share y_true and by."
        )
    if (counted.places[-1] < 0).all():
        return []
    shared = _SharedRows(counted, whole)
    job = shared.job
    splits_errors = not needs_cells and shared.width > _FEW_CLASSES
    splits_errors &= job.tables * job.cells < 2 ** (62 - TAG_BITS)
    found: dict[int, Part] = {}

    def work(models: range, worker: int) -> Iterator[None]:
        found[models.start] = shared.part(models, whole.errors_only, splits_errors)
        yield

    threads = min(len(shared.model_ranges), thread_count(), _MOST_THREADS)
    run_tasks(work, shared.model_ranges, 1 if on_gpu(shared.units.slot) else threads)
    parts, size = [found[models.start] for models in shared.model_ranges], whole.labels.size
    bundles = bundle(parts, size, shared.units, backend) if whole.in_memory else [parts]
    supports = shared.supports() if whole.errors_only else None
    panels = assemble(shared.units, bundles, size, counted.table.counts.dtype, backend, supports)
    return [replace(panel, partition=rows.partition.number) for panel in panels]


class _SharedRows:
    """The units, and the cell that each falls in for every model, numbered by the job's codes.

    A stratum's number is its group's position times the classes, plus its class if stratified.
    """

    def __init__(self, counted: Counted, whole: Whole) -> None:
        rows, size = counted.rows, whole.labels.size
        encodings, self._places = tightened(counted, whole.labels, whole.groups)
        self.job = job = replace(counted.counter.job, encodings=encodings, layout="sparse")
        self.width, self._groups = (
            encodings[-1].size,
            1 if whole.groups is None else whole.groups.size,
        )
        self._rows, self._runs = rows, rows.runs()
        self._counter = rows.plan.backend.prepare(job)
        self._patterns = find_patterns(rows, job, self._runs) if whole.pools else None
        self._weights = weights_by_model(rows) if job.weighted and not self._patterns else None

        entries = _ENTRIES_AT_ONCE
        if on_gpu(rows.truth.values):
            entries = rows.plan.backend.working_bytes() // _BYTES_PER_ENTRY
        unit_count = rows.samples if self._patterns is None else self._patterns.sizes.size
        fitting_a_panel = PANEL_WORDS // 4 // (ARRAYS_PER_SCORE * self._groups * size)
        step, models = max(min(entries // unit_count, fitting_a_panel), 1), range(job.tables)
        self.model_ranges = [models[first : first + step] for first in models[::step]]

        # Any model that keeps a unit can tell its group and its true class.
        reference = self._cells_of(range(1))[0].astype(np.int64, copy=False)
        may_differ = job.tables > 1 and (job.omit or not rows.is_shared(rows.truth))
        for models in self.model_ranges if may_differ and not whole.errors_only else ():
            reference = np.maximum(reference, self._cells_of(models).max(0))
        xp, (group, true, _) = namespace(reference), split_index(reference, self.width)
        stratum = xp.asarray(self._places[-1])[true] * whole.stratify
        if rows.groupings:
            stratum = stratum + xp.asarray(self._places[0])[group] * size
        if self._patterns is None:
            self.units = arrange_rows(stratum, true, reference >= 0)
        else:
            self.units = arrange_pools(stratum, self._patterns.sizes)
        self._hits = (group * self.width + true) * self.width + true

    def _cells_of(self, models: range) -> Array:
        if self._patterns is not None:
            return self._patterns.cells_of(models)
        per_model = len(self._runs) // self.job.tables
        runs = self._runs[models.start * per_model : models.stop * per_model]
        return self._counter.encode(runs, self._rows.sample_shape[-1]).reshape(len(models), -1)

    def _piece(
        self, cells: Array, hits: Array | None = None, weights: Array | None = None,
        splits_errors: bool = False,
    ) -> Piece:  # fmt: skip
        units = self.units
        listing = Listing(
            cells, self.job.cells, self.width, units.blocks, units.source, units.slot, hits,
            weights, splits_errors,
        )  # fmt: skip
        return backend_of(cells).list_segments(listing)

    def part(self, models: range, errors_only: bool, splits_errors: bool) -> Part:
        weights = self._weights if self._patterns is None else self._patterns.weights
        if weights is not None and weights.ndim > 1:
            weights = weights[models.start : models.stop]
        hits = self._hits[self.units.source] if errors_only else None
        piece = self._piece(self._cells_of(models), hits, weights, splits_errors)
        table, true, predicted = self._decode(piece.features >> TAG_BITS * splits_errors, models)
        if splits_errors:
            true[piece.features & FALSE_ALARM != 0] = ELSEWHERE
            predicted[piece.features & MISS != 0] = ELSEWHERE
        tables = range(models.start * self._groups, models.stop * self._groups)
        return Part(tables, piece, table, true, predicted)

    def supports(self) -> Part:
        piece = self._piece(self._hits[None])
        group, true, _ = self._decode(piece.features, range(1))
        return Part(range(self._groups), piece, group, true, np.full_like(true, EVERY))

    def _decode(
        self, numbers: np.ndarray, models: range
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        model, true, predicted = split_index(numbers, self.width)
        table = model + models.start
        if self.job.truth:
            model, group = np.divmod(model, self.job.encodings[0].size)
            table = (model + models.start) * self._groups + self._places[0][group]
        return table, self._places[-1][true], self._places[-1][predicted]


def tightened(
    counted: Counted, labels: np.ndarray, groups: np.ndarray | None
) -> tuple[tuple[Encoding, ...], list[np.ndarray]]:
    """Encode just the keys that occur, and give their codes' places in the whole table."""
    table = counted.table
    axes = [(table.classes.labels, labels)]
    if table.groups is not None and groups is not None:
        axes.insert(0, (table.groups, groups))
    encodings, places = [], []
    for wide, place, (own, every) in zip(
        counted.counter.job.encodings, counted.places, axes, strict=True
    ):
        if own is not every:
            place = np.append(positions(own, every), -1)[place]
        occurring = np.flatnonzero(place >= 0)
        keys = wide.keys_of(occurring)
        tight = cover(keys[occurring < wide.span], wide.ignored)
        among_keys = positions(tight.keys_of(np.arange(tight.size)), keys)
        encodings.append(tight)
        places.append(np.append(place[occurring], -1)[among_keys])
    return tuple(encodings), places


def weights_by_model(rows: Rows) -> Array:
    """Return the weights as (samples,) if all models share them, and else as (models, samples)."""
    column = rows.columns[-1]
    weights = as_doubles(rows.flat(column))
    if rows.is_shared(column):
        return weights.reshape(-1)
    return np.broadcast_to(weights, (*rows.batch, rows.samples)).reshape(-1, rows.samples)
