"""Count the combinations of groups, truth and predictions, finding their labels on the way."""

from collections.abc import Sequence
from math import isqrt, prod
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.protocol import Codebook, Job, Layout, RawCounts, Strays
from fastmetrics.counts.layouts import check_margins_size
from fastmetrics.inputs.rows import Rows
from fastmetrics.labels.values import canonical
from fastmetrics.runtime.arrays import Array, on_gpu, to_host, widen_bfloat
from fastmetrics.runtime.limits import (
    MAX_LABELS,
    MAX_TABLES_BY_CLASSES,
    MAX_WEIGHT,
    MIN_WEIGHT,
    too_many_labels,
)
from fastmetrics.tables.codebooks import cover, guess
from fastmetrics.tables.plans import make_plan

_ATTEMPTS = 6
_DENSE_BINS = 1 << 24


class Joint(NamedTuple):
    rows: Rows  # as finally keyed
    job: Job
    layout: Layout
    counts: RawCounts


def count_joint(rows: Rows, *, margins_suffice: bool = False) -> Joint:
    """Count one table per batch entry, over the groupings, the truth and the prediction."""
    books = _first_books(rows)
    for _ in range(_ATTEMPTS):
        job = make_job(rows, books)
        layout = choose_layout(job, margins_suffice)
        if margins_suffice and layout == "dense" and rows.backend.prefers_margins(job):
            layout = "margins"
        with rows.backend.activate():
            outcome = rows.backend.count(job, layout)
            if isinstance(outcome, RawCounts):
                return Joint(rows, job, layout, outcome)
            if outcome.fault is None:
                books = _widen(rows, job, outcome)
            else:
                rows = _mend_or_refuse(rows, job, *outcome.fault)
                books = _first_books(rows)
    raise RuntimeError("The input kept changing while it was being counted.")


def _outer_shape(rows: Rows) -> tuple[int, ...]:
    axes = max(rows.truth.ndim, rows.predictions[0].ndim) - rows.sample_axes
    return (*rows.batch[len(rows.batch) - axes :], *rows.truth.shape[-rows.sample_axes : -1])


def _blocks(rows: Rows) -> list[list[Array]]:
    before = [*(grouping.keys for grouping in rows.groupings), rows.truth]
    after = [] if rows.weights is None else [rows.weights]
    return [[*before, block, *after] for block in rows.predictions]


def make_job(rows: Rows, books: Sequence[Codebook]) -> Job:
    """Describe the rows; ``books`` has one entry per grouping, then one for the labels."""
    blocks = _blocks(rows)
    plan = make_plan(blocks, _outer_shape(rows))
    length, truth = rows.truth.shape[-1], len(rows.groupings)
    return Job(plan, length, prod(rows.batch), (*books, books[-1]), truth, rows.omit, blocks)


def choose_layout(job: Job, margins_suffice: bool = False) -> Layout:
    per_table, size = job.rows // job.tables, job.books[-1].size
    roomy = job.cells <= max(2 * per_table, 256, 4096 // job.tables)
    dense = roomy and job.tables * job.cells <= max(
        _DENSE_BINS, min(job.rows // 4, 4 * _DENSE_BINS)
    )
    if margins_suffice and not (dense and job.cells <= max(1 << 16, per_table >> 5)):
        if job.tables * size <= MAX_TABLES_BY_CLASSES:
            return "margins"
    elif dense:
        return "dense"
    if job.tables * job.cells >= 2**63:
        check_margins_size(job.tables * job.cells // size**2, size)
    return "sparse"


def _windows(rows: Rows) -> list[int]:
    """Return how wide a window each book may take before its empty cells cost much."""
    tables = prod(rows.batch)
    cells = max(rows.samples >> 4, 4096 // tables, 16)
    if on_gpu(rows.truth):  # empty cells cross the bus too
        cells = max(min(cells, (1 << 19) // tables), 144)
    if rows.groupings:
        return [min(cells, 64)] * len(rows.groupings) + [16]
    return [min(isqrt(cells), 256)]


def _first_books(rows: Rows) -> list[Codebook]:
    columns = [([g.keys], g.space) for g in rows.groupings]
    columns.append(([rows.truth, rows.predictions[0]], rows.space))
    return [
        guess(arrays, space, window, rows.samples)
        for (arrays, space), window in zip(columns, _windows(rows), strict=True)
    ]


def _widen(rows: Rows, job: Job, strays: Strays) -> list[Codebook]:
    labelled = strays.columns >> job.truth
    if rows.declared is not None and labelled.any():
        first = int(np.flatnonzero(labelled)[0])
        argument = "y_true" if labelled[first] & 1 else "y_pred"
        raise undeclared(argument, rows.space.labels(strays.keys[first : first + 1]), rows)
    books = []
    holders = [(strays.columns >> c) & 1 for c in range(job.truth)] + [labelled]
    if strays.overflow:
        names = [g.argument for g in rows.groupings] + ["y_true with y_pred"]
        raise too_many_labels(names[int(np.argmax([np.count_nonzero(h) for h in holders]))])
    for book, held, window in zip(job.books, holders, _windows(rows), strict=False):
        if held.any():
            keys = np.sort(np.concatenate([book.keys()[: book.span], strays.keys[held != 0]]))
            book = cover(keys, book.ignored, window)
        if book.span > MAX_LABELS + (MAX_LABELS >> 3):
            raise too_many_labels("y_true with y_pred")
        books.append(book)
    return books


def undeclared(argument: str, found: np.ndarray, rows: Rows) -> ValueError:
    assert rows.declared is not None
    listed = np.array2string(rows.declared, separator=", ", threshold=12)
    return ValueError(
        f"{argument} holds {found.tolist()[0]!r}, which is not in labels={listed}. "
        "List every class in labels=, so that every row counts; to score only some classes, pick "
        "their values from average=None."
    )


def _mend_or_refuse(rows: Rows, job: Job, run: int, row: int, column: int) -> Rows:
    """Explain a value that kernels cannot count, or key the rows so that they can."""
    outer = _outer_shape(rows)
    block, within = divmod(run, prod(outer))
    array = np.broadcast_to(_blocks(rows)[block][column], (*outer, job.length))
    index: Any = (*map(int, np.unravel_index(within, outer)), slice(row, row + 1))
    value = canonical(to_host(widen_bfloat(array[index]))[0])
    names = [*(g.argument for g in rows.groupings), "y_true", rows.arguments[block]]
    if column == len(names):
        raise ValueError(
            f"sample_weight holds {'a missing value' if value is None else value}; weights must "
            f"be finite and not negative (and at most {MAX_WEIGHT})."
        )
    if value is None:
        where = f" in row {row}" if rows.sample_axes == 1 and rows.truth.ndim == 1 else ""
        mend = 'Pass nan_policy="omit" to drop such rows.'
        if column >= job.truth and (marks := rows.space.missing_marks):
            mend += (
                f" The text {' or '.join(map(repr, marks))} is read as missing; if it is a class, "
                "list every class in labels=."
            )
        raise ValueError(f"{names[column]} has a missing value{where}. {mend}")
    if column < job.truth:
        return rows.by_vocabulary(names[column])
    if isinstance(value, float):
        raise fractional(names[column], value)
    return rows.by_vocabulary("labels")


def fractional(argument: str, value: float) -> ValueError:
    return ValueError(
        f"{argument} holds {value!r}, which is not a whole number. If these are scores or "
        "probabilities, turn them into classes with argmax or fm.tune_thresholds; if they are "
        "labels, list them in labels=."
    )


def digits(cells: np.ndarray, sizes: Sequence[int]) -> list[np.ndarray]:
    """Split cell numbers into their columns' codes, with the table's number first."""
    codes = []
    for size in reversed(sizes):
        rest = cells // size
        codes.append(cells - rest * size)
        cells = rest
    return [cells, *reversed(codes)]


def without_traces(values: np.ndarray) -> np.ndarray:
    """Zero what only rows of weight zero have added to."""
    return np.where(values < MIN_WEIGHT, 0.0, values) if values.dtype.kind == "f" else values
