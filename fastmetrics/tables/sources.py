"""Count rows wherever they are: in memory, or in the blocks of a Dask collection."""

from dataclasses import replace
from typing import Any

from fastmetrics.inputs.partitions import Partitions, is_partitioned
from fastmetrics.inputs.rows import read_rows
from fastmetrics.tables.counting import count_table
from fastmetrics.tables.overlap import check_labels_overlap
from fastmetrics.tables.table import Table, add


def count_any(y_true: Any, y_pred: Any, *, refuse_empty: bool = False, **options: Any) -> Table:
    if is_partitioned(y_true, y_pred, options):
        table = replace(Partitions(y_true, y_pred, options).reduce(_count_block, add), origin=None)
    else:
        rows = read_rows(y_true, y_pred, **options)
        table = replace(count_table(rows), origin=rows.origin)
    if refuse_empty:
        check_not_empty(table.rows)
    check_labels_overlap(table)
    return table


def check_not_empty(samples: int) -> None:
    if not samples:
        raise ValueError("y_true and y_pred are empty; a score needs at least one row.")


def _count_block(y_true: Any, y_pred: Any, **options: Any) -> Table:
    return count_table(read_rows(y_true, y_pred, **options))
