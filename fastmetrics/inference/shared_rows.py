"""Panels for rows that several models share, or that have weights."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from math import prod

import numpy as np

from fastmetrics.backends.protocol import Backend, Job, Strays
from fastmetrics.inference.panels import ARRAYS_PER_SCORE, PANEL_WORDS, Panel, Part, assemble
from fastmetrics.inference.resampled import ELSEWHERE
from fastmetrics.inference.units import arrange_pools, arrange_rows, make_piece
from fastmetrics.inputs.rows import Rows
from fastmetrics.runtime.arrays import Array, namespace, on_gpu
from fastmetrics.runtime.threads import run_tasks, thread_count
from fastmetrics.tables.codebooks import cover
from fastmetrics.tables.joint import Joint, choose_layout, digits
from fastmetrics.tables.stores import Store


def row_panels(
    joint: Joint, places: list[np.ndarray], store: Store, stratify: bool, backend: Backend, *,
    needs_cells: bool = True, needs_hits: bool = False,
) -> list[Panel]:  # fmt: skip
    """Make units of the patterns of predictions if they are few, and otherwise of the rows.

    A stratum's number is its group's position times the classes, plus its class if stratified.
    """
    rows = joint.rows
    job, places = _tightened(joint.job, places)
    width, models = job.books[-1].size, job.tables
    groups = prod(store.batch) // models
    shared = _is_shared(rows, rows.truth)
    if (stratify and not shared) or not all(_is_shared(rows, g.keys) for g in rows.groupings):
        raise ValueError(
            "To resample within classes or groups, all tables must share y_true and by."
        )
    cells_of, sizes = _patterns(job, rows) or (_encoder(job, rows.backend), None)

    step = 1 if sizes is not None else (1 << (26 if on_gpu(rows.truth) else 19)) // rows.samples
    step = max(1, min(step, PANEL_WORDS // 4 // (ARRAYS_PER_SCORE * groups * store.size)))
    chunks = [range(first, min(first + step, models)) for first in range(0, models, step)]
    reference, ragged = cells_of(range(1))[0], False
    for chunk in chunks if job.omit or not shared else ():
        cells = cells_of(chunk)
        ragged |= bool(((cells < 0) != (reference < 0)).any())
        reference = np.maximum(reference, cells.max(0))
    xp = namespace(reference)
    row_of_table = reference // width
    true_code = row_of_table % width
    stratum = xp.asarray(places[-1])[true_code] * stratify
    if rows.groupings:
        stratum = stratum + xp.asarray(places[0])[row_of_table // width] * store.size
    if sizes is None:
        units = arrange_rows(stratum, true_code, reference >= 0)
    else:
        units = arrange_pools(stratum, sizes)
    right = (row_of_table * width + true_code)[units.source]
    errors_only = shared and models > 1 and not (ragged or job.weighted or needs_hits)
    by_margins = not needs_cells and width > 16 and job.tables * job.cells < 2**60
    weights = None if rows.weights is None else _weights_by_model(rows)

    def decode(numbers: np.ndarray, first: int) -> tuple[np.ndarray, ...]:
        model, *group, true, predicted = digits(numbers, [book.size for book in job.books])
        table = (model + first) * groups + (places[0][group[0]] if group else 0)
        return table, places[-1][true], places[-1][predicted]

    def part_of(chunk: range) -> Part:
        cells = cells_of(chunk).take(units.source, axis=1)
        entry = np.flatnonzero(cells != right if errors_only else cells >= 0)
        model = entry // right.size
        unit = entry - model * right.size
        number, slot = cells.take(entry) + model * job.cells, units.slot[unit]
        weight = None if weights is None else weights(model + chunk.start, units.source[unit])
        if by_margins:
            number, slot, weight = _split_errors(number, slot, weight, width)
        piece = make_piece(units, number, slot, weight)
        table, true, predicted = decode(piece.cells >> 2 * by_margins, chunk.start)
        if by_margins:
            true[piece.cells & 2 != 0] = predicted[piece.cells & 1 != 0] = ELSEWHERE
        return range(chunk.start * groups, chunk.stop * groups), piece, (table, true, predicted)

    parts: dict[int, Part] = {}

    def work(chunk: range, worker: int) -> Iterator[None]:
        parts[chunk.start] = part_of(chunk)
        yield

    run_tasks(
        work,
        chunks,
        1 if on_gpu(right) or sizes is not None else min(len(chunks), thread_count(), 4),
    )
    class_sizes = None
    if errors_only:
        piece = make_piece(units, right, units.slot, None)
        group, true, _ = decode(piece.cells, 0)
        class_sizes = piece, groups, true * groups + group
    return assemble(units, [parts[chunk.start] for chunk in chunks], store, backend, class_sizes)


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
