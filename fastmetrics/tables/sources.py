"""Count rows wherever they are: in memory, or in the blocks of a Dask collection."""

from typing import Any

from fastmetrics.inputs.origin import Origin
from fastmetrics.inputs.partitions import Partitions, is_partitioned
from fastmetrics.inputs.rows import read_rows
from fastmetrics.tables.counting import count_table
from fastmetrics.tables.table import Table, add


def count_any(
    y_true: Any, y_pred: Any, *, refuse_empty: bool = False, **options: Any
) -> tuple[Table, Origin | None]:
    if is_partitioned(y_true, y_pred, options):
        table, samples = Partitions(y_true, y_pred, options).reduce(_count_block, _add_blocks)
        origin = None
    else:
        rows = read_rows(y_true, y_pred, **options)
        table, samples, origin = count_table(rows), rows.samples, rows.origin
    if refuse_empty:
        check_not_empty(samples)
    return table, origin


def check_not_empty(samples: int) -> None:
    if not samples:
        raise ValueError("y_true and y_pred are empty; a score needs at least one row.")


def _count_block(y_true: Any, y_pred: Any, **options: Any) -> tuple[Table, int]:
    rows = read_rows(y_true, y_pred, **options)
    return count_table(rows), rows.samples


def _add_blocks(first: tuple[Table, int], second: tuple[Table, int]) -> tuple[Table, int]:
    return add(first[0], second[0]), first[1] + second[1]
