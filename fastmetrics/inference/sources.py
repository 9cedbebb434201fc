"""Make a sample of whatever an interval or a comparison was called with."""

from typing import Any

from fastmetrics.confusion import ConfusionMatrix, refuse_row_options
from fastmetrics.inference.partitioned import partitioned_sample
from fastmetrics.inference.sample import Sample, complete_rows, rows_sample, table_sample
from fastmetrics.inputs.partitions import is_partitioned
from fastmetrics.inputs.rows import read_rows
from fastmetrics.tables.overlap import check_labels_overlap
from fastmetrics.tables.sources import check_not_empty


def read_sample(
    y_true: Any, y_pred: Any, *, stratify: bool = False, complete: bool = False, **options: Any
) -> Sample:
    """``complete`` drops a row for all models if any of them lacks it."""
    if isinstance(y_true, ConfusionMatrix):
        refuse_row_options(y_pred, **options)
        return table_sample(y_true._table, y_true._table.origin, stratify)
    if is_partitioned(y_true, y_pred, options):
        sample = partitioned_sample(y_true, y_pred, stratify, complete, options)
    else:
        rows = read_rows(y_true, y_pred, **options)
        check_not_empty(rows.samples)
        if complete and not (rows := complete_rows(rows)).samples:
            raise ValueError(
                "No row has a prediction from every model, so they cannot be compared."
            )
        sample = rows_sample(rows, stratify)
    check_labels_overlap(sample.table)
    return sample
