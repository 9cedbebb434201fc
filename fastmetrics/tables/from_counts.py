"""Check a table that the user has counted already."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastmetrics.counts.layouts import Cells, Dense, total_cells
from fastmetrics.inputs.containers import is_frame, read_column, read_whole
from fastmetrics.inputs.keys import numbers_on_host
from fastmetrics.inputs.origin import working_on
from fastmetrics.inputs.row_order import check_row_order
from fastmetrics.inputs.rows import read_rows
from fastmetrics.labels.classes import Classes
from fastmetrics.labels.spelling import marks_missing
from fastmetrics.labels.values import join, positions, read_labels
from fastmetrics.runtime.hints import ArrayLike
from fastmetrics.runtime.limits import MAX_EXACT_COUNT, MAX_TOTAL_WEIGHT
from fastmetrics.tables.crosstabs import (
    check_crosstab_has_no_totals,
    check_no_totals,
    check_truth_in_rows,
)
from fastmetrics.tables.from_rows import count_table
from fastmetrics.tables.overlap import check_labels_overlap
from fastmetrics.tables.table import Table


def read_table(counts: Any, labels: Any) -> Table:
    declared = None if labels is None else read_labels(labels)
    if is_frame(counts):
        return _read_crosstab(counts, declared)
    column = read_whole(counts, "counts")
    values = checked_counts(numbers_on_host(column))
    if values.ndim < 2 or values.shape[-1] != values.shape[-2]:
        raise ValueError(
            f"counts has shape {values.shape}, but must be (..., K, K). To count rows, call "
            "fm.confusion_matrix(y_true, y_pred)."
        )
    size = values.shape[-1]
    if declared is not None and declared.size != size:
        raise ValueError(f"labels lists {declared.size} classes, but counts has {size}.")
    if declared is None:
        check_no_totals(values)
        classes = Classes(np.arange(size))
    else:
        classes = Classes.arrange(declared, (declared,))
    return Table(Dense(values), classes, rows=rows_behind(values), origin=column.origin)


def read_cells(
    true: ArrayLike,
    predicted: ArrayLike,
    count: ArrayLike,
    labels: ArrayLike | None,
    by: ArrayLike | None,
) -> Table:
    """Count the cells as weighted rows, and then take their sums for numbers of rows."""
    column = read_column(count, "count")
    counts = checked_counts(numbers_on_host(column), "count")
    if counts.dtype.kind == "f":
        raise ValueError(
            "count must hold whole numbers of rows that total less than 2**53. For sums of "
            "weights, call fm.confusion_matrix with sample_weight=."
        )
    truth = read_column(true, "true")
    if counts.shape != truth.values.shape:
        raise ValueError(f"count has shape {counts.shape}, but true has {truth.values.shape}.")
    rows = read_rows(true, predicted, labels, counts, by=by)
    check_row_order([column, *rows.columns])
    with working_on(rows.plan.origin):
        table = count_table(rows).on_host()
    cells = table.counts.cells()
    whole = total_cells(
        table.counts.batch, table.counts.size, cells._replace(value=cells.value.astype(np.int64))
    )
    table = replace(table, counts=whole, rows=rows_behind(counts))
    check_labels_overlap(table, rows_per_label=2)
    return table


def rows_behind(counts: np.ndarray) -> int:
    """Bound the rows in any one table. Sums of weights do not tell, and count as a single row."""
    return int(counts.sum()) if counts.dtype.kind == "i" else 1


def checked_counts(values: np.ndarray, argument: str = "counts") -> np.ndarray:
    """Return a copy: int64 if all are whole numbers, and float64 otherwise."""
    invalid = ~((values >= 0) & (values.astype(np.float64) <= MAX_TOTAL_WEIGHT))
    if invalid.any():
        raise ValueError(
            f"{argument} holds {values[invalid][0]}; counts must be finite and not negative "
            "(fill empty cells with 0)."
        )
    whole = values.dtype.kind != "f" or (values == np.floor(values)).all()
    fits = values.sum(dtype=np.float64) < MAX_EXACT_COUNT
    return np.array(values, np.int64 if whole and fits else np.float64, order="C")


def _read_crosstab(frame: Any, declared: np.ndarray | None) -> Table:
    if not hasattr(frame, "index"):
        raise TypeError(
            "counts is a data frame with no index to name the true classes; pass its numbers "
            "as an array, with labels=."
        )
    values = checked_counts(frame.to_numpy(np.float64, na_value=np.nan))
    true, predicted = (
        read_labels(frame.index, "counts.index"),
        read_labels(frame.columns, "counts.columns"),
    )
    check_truth_in_rows(frame.index.name, frame.columns.name)
    axes = [axis for axis in (frame.index, frame.columns) if getattr(axis, "ordered", False)]
    orders = [read_labels(a.categories) for a in axes] if declared is None else [declared]
    if declared is None:
        check_crosstab_has_no_totals(values, true.tolist(), predicted.tolist())
    for label in set(join([true, predicted]).tolist()).difference(*(o.tolist() for o in orders)):
        if isinstance(label, str) and marks_missing(label):
            raise ValueError(
                f"counts has the class {label!r}, which is read as a missing value. Drop its row "
                "and column; or, if it is a class, list every class in labels=."
            )
    classes = Classes.arrange(join([true, predicted]), orders, bool(axes))
    if declared is not None and classes.labels.size > declared.size:
        raise ValueError(f"counts has the class {classes.labels[-1]!r}, which is not in labels.")
    rows, columns = np.nonzero(values)
    cells = Cells(
        np.zeros_like(rows),
        positions(true, classes.labels)[rows],
        positions(predicted, classes.labels)[columns],
        values[rows, columns],
    )
    table = Table(total_cells((), classes.labels.size, cells), classes, rows=rows_behind(values))
    # A crosstab is no passing batch, so a class that repeats at all is evidence enough.
    check_labels_overlap(table, rows_per_label=0 if values.dtype.kind == "f" else 2)
    return table
