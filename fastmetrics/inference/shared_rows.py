"""Panels for rows that several models share, or that have weights."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from math import prod

import numpy as np

from fastmetrics.backends.protocol import Backend, Job, Strays
from fastmetrics.counts.layouts import Counts
from fastmetrics.inference.panels import ARRAYS_PER_SCORE, PANEL_WORDS, Panel, Part, assemble
from fastmetrics.inference.resampled import ELSEWHERE
from fastmetrics.inference.units import Piece, arrange_pools, arrange_rows, make_piece
from fastmetrics.inputs.rows import Rows
from fastmetrics.runtime.arrays import Array, namespace, on_gpu
from fastmetrics.runtime.cores import thread_count
from fastmetrics.runtime.threads import run_tasks
from fastmetrics.tables.codebooks import cover
from fastmetrics.tables.joint import Joint, choose_layout, digits


def row_panels(
    joint: Joint, places: list[np.ndarray], store: Counts, stratify: bool, backend: Backend, *,
    needs_cells: bool = True, needs_hits: bool = False,
) -> list[Panel]:  # fmt: skip
    """Make units of the patterns of predictions if they are few, and otherwise of the rows.

    A stratum's number is its group's position times the classes, plus its class if stratified.
    """
    shared = _SharedRows(joint, places, store, stratify)
    job, units = shared.job, shared.units
    errors_only = shared.alike and job.tables > 1 and not (job.weighted or needs_hits)
    by_margins = not needs_cells and shared.width > 16 and job.tables * job.cells < 2**60
    parts: dict[int, Part] = {}

    def work(models: range, worker: int) -> Iterator[None]:
        parts[models.start] = shared.part(models, errors_only, by_margins)
        yield

    threads = 1 if on_gpu(units.slot) else min(len(shared.chunks), thread_count(), 4)
    run_tasks(work, shared.chunks, threads)
    ordered = [parts[models.start] for models in shared.chunks]
    return assemble(units, ordered, store, backend, shared.class_sizes() if errors_only else None)


class _SharedRows:
    """The units, and the cell that each falls in for every model, numbered by the job's codes."""

    def __init__(
        self, joint: Joint, places: list[np.ndarray], store: Counts, stratify: bool
    ) -> None:
        rows = joint.rows
        one_truth = _is_shared(rows, rows.truth)
        if (stratify and not one_truth) or not all(
            _is_shared(rows, g.keys) for g in rows.groupings
        ):
            raise ValueError(
                "To resample within classes or groups, all tables must share y_true and by."
            )
        job, self.places = _tightened(joint.job, places)
        self.job, self.width, self.groups = job, job.books[-1].size, prod(store.batch) // job.tables
        self.weights = None if rows.weights is None else _weights_by_model(rows)
        self.cells_of, sizes = _patterns(job, rows) or (_encoder(job, rows.backend), None)

        entries = 1 << (26 if on_gpu(rows.truth) else 19)
        step = min(
            entries // (rows.samples if sizes is None else sizes.size),
            PANEL_WORDS // 4 // (ARRAYS_PER_SCORE * self.groups * store.size),
        )
        models, step = range(job.tables), max(step, 1)
        self.chunks = [models[first : first + step] for first in models[::step]]

        # Any model that keeps a unit can tell its group and its true class.
        reference = self.cells_of(range(1))[0]
        self.alike = one_truth  # whether all models have the same rows and the same truth
        for chunk in self.chunks if job.omit or not one_truth else ():
            cells = self.cells_of(chunk)
            self.alike &= not ((cells < 0) != (reference < 0)).any()
            reference = np.maximum(reference, cells.max(0))
        xp, group_and_truth = namespace(reference), reference // self.width
        group, true = group_and_truth // self.width, group_and_truth % self.width
        stratum = xp.asarray(self.places[-1])[true] * stratify
        if rows.groupings:
            stratum = stratum + xp.asarray(self.places[0])[group] * store.size
        self.units = (
            arrange_rows(stratum, true, reference >= 0)
            if sizes is None
            else arrange_pools(stratum, sizes)
        )
        self.right = (group_and_truth * self.width + true)[self.units.source]

    def part(self, models: range, errors_only: bool, by_margins: bool) -> Part:
        units = self.units
        cells = self.cells_of(models).take(units.source, axis=1)
        entry = np.flatnonzero(cells != self.right if errors_only else cells >= 0)
        model = entry // self.right.size
        unit = entry - model * self.right.size
        number, slot = cells.take(entry) + model * self.job.cells, units.slot[unit]
        weight = self.weights(model + models.start, units.source[unit]) if self.weights else None
        if by_margins:
            number, slot, weight = _split_errors(number, slot, weight, self.width)
        piece = make_piece(units, number, slot, weight)
        table, true, predicted = self._decode(piece.cells >> 2 * by_margins, models.start)
        if by_margins:
            true[piece.cells & 2 != 0] = predicted[piece.cells & 1 != 0] = ELSEWHERE
        tables = range(models.start * self.groups, models.stop * self.groups)
        return tables, piece, (table, true, predicted)

    def class_sizes(self) -> tuple[Piece, int, np.ndarray]:
        piece = make_piece(self.units, self.right, self.units.slot, None)
        group, true, _ = self._decode(piece.cells, 0)
        return piece, self.groups, true * self.groups + group

    def _decode(self, numbers: np.ndarray, first_model: int) -> tuple[np.ndarray, ...]:
        model, *group, true, predicted = digits(numbers, [book.size for book in self.job.books])
        table = (model + first_model) * self.groups + (self.places[0][group[0]] if group else 0)
        return table, self.places[-1][true], self.places[-1][predicted]


def _is_shared(rows: Rows, array: Array) -> bool:
    return prod(array.shape[: array.ndim - rows.sample_axes]) == 1


def _tightened(job: Job, places: list[np.ndarray]) -> tuple[Job, list[np.ndarray]]:
    """Shrink the books to the keys that occur, now that they are known."""
    books, tight_places = [], []
    for book, place in zip(job.books, places, strict=False):
        occurs = place[: book.span] >= 0
        keys = book.keys()[: book.span][occurs]
        tight = cover(keys, book.ignored, 0)
        tight_place = np.full(tight.size, -1)
        tight_place[np.searchsorted(tight.keys()[: tight.span], keys)] = place[: book.span][occurs]
        tight_place[tight.span :] = place[book.span :]
        books.append(tight)
        tight_places.append(tight_place)
    return replace(job, books=(*books, books[-1])), tight_places


def _encoder(job: Job, backend: Backend) -> Callable[[range], Array]:
    runs = len(job.plan) // job.tables

    def cells_of(models: range) -> Array:
        part = replace(
            job, plan=job.plan[models.start * runs : models.stop * runs], tables=len(models)
        )
        return backend.encode(part).reshape(len(models), -1)

    return cells_of


def _patterns(job: Job, rows: Rows) -> tuple[Callable[[range], Array], np.ndarray] | None:
    """Pool the rows on which the truth and every prediction are alike, if that can be done."""
    book, models = job.books[-1], job.tables
    if job.weighted or models > 60 or not _is_shared(rows, rows.truth):
        return None
    if rows.lacking_predictions() is not None:
        return None
    by_model = job.plan.reshape(models, -1, *job.plan.shape[1:])
    plan = np.concatenate([by_model[0, :, :-1], by_model[:, :, -1].transpose(1, 0, 2)], axis=1)
    joint = replace(
        job, plan=np.ascontiguousarray(plan), tables=1, books=(*job.books[:-1], *[book] * models)
    )
    if joint.cells >= 2**62:
        return None
    layout = choose_layout(joint)
    if layout == "sparse" and on_gpu(rows.truth):  # so many patterns are as good as the rows
        return None
    counts = rows.backend.count(joint, layout)
    if isinstance(counts, Strays):
        raise RuntimeError("The input changed while it was being read.")
    numbers = np.flatnonzero(counts.values[0]) if counts.cells is None else counts.cells
    sizes = counts.values[0][numbers] if counts.cells is None else counts.values
    row_of_table = numbers // book.size**models * book.size

    def cells_of(chosen: range) -> np.ndarray:
        powers = np.array([book.size ** (models - 1 - model) for model in chosen])
        return row_of_table + numbers // powers[:, None] % book.size

    return cells_of, sizes


def _weights_by_model(rows: Rows) -> Callable[[Array, Array], Array]:
    weights = rows.flat(rows.weights).astype(np.float64, copy=False)
    if _is_shared(rows, rows.weights):
        return lambda model, row: weights.reshape(-1)[row]
    by_model = np.broadcast_to(weights, (*rows.batch, rows.samples)).reshape(-1, rows.samples)
    return lambda model, row: by_model[model, row]


def _split_errors(
    number: Array, slot: Array, weight: Array | None, width: int
) -> tuple[Array, ...]:
    """Enter each error as a miss (tagged 1) and a false alarm (2), in 2K cells and not K^2."""
    rest = number // width
    predicted, true = number - rest * width, rest - rest // width * width
    wrong = true != predicted
    misses = np.where(wrong, (number - predicted) * 4 + 1, number * 4)
    alarms = ((number - true * width) * 4 + 2)[wrong]
    weight = None if weight is None else np.concatenate([weight, weight[wrong]])
    return np.concatenate([misses, alarms]), np.concatenate([slot, slot[wrong]]), weight
