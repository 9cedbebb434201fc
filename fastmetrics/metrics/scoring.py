"""Run a formula on whatever a metric was called with."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastmetrics.confusion import ConfusionMatrix, InnerMatrix, refuse_row_options
from fastmetrics.inputs.origin import deliver
from fastmetrics.inputs.partitions import is_partitioned
from fastmetrics.inputs.rows import NAN_POLICIES, Axis, NanPolicy, read_rows
from fastmetrics.runtime.alerts import UndefinedMetricWarning, warn
from fastmetrics.runtime.arrays import Array
from fastmetrics.tables.counting import count_margins
from fastmetrics.tables.overlap import check_labels_overlap
from fastmetrics.tables.short import count_if_short
from fastmetrics.tables.sources import check_not_empty, count_any
from fastmetrics.tables.tally import Tally, tally_of

# From a tally to scores shaped (*batch), or (K, *batch) for one per class. 0 / 0 is a quiet NaN.
Formula = Callable[[Tally], Array]


def score(
    formula: Formula,
    y_true: Any,
    y_pred: Any,
    labels: Any,
    sample_weight: Any,
    ignore: Any,
    nan_policy: NanPolicy,
    axis: Axis,
    *,
    needs_cells: bool = False,
) -> Any:
    """Score rows or a table. A formula that calls ``total_cost`` needs the cells."""
    plain = sample_weight is axis is None and nan_policy in NAN_POLICIES
    counted = count_if_short(y_true, y_pred, labels, ignore) if plain else None
    if counted is not None:
        tally, origin = tally_of(counted[0].store, counted[0].classes), counted[1]
    else:
        options: dict[str, Any] = {
            "labels": labels,
            "sample_weight": sample_weight,
            "ignore": ignore,
            "nan_policy": nan_policy,
            "axis": axis,
        }
        if isinstance(y_true, ConfusionMatrix):
            refuse_row_options(y_pred, **options)
            tally, origin = y_true._tally(), y_true._origin
        elif needs_cells or is_partitioned(y_true, y_pred, options):
            table, origin = count_any(y_true, y_pred, refuse_empty=True, **options)
            tally = tally_of(table.store, table.classes)
        else:
            rows = read_rows(y_true, y_pred, **options)
            check_not_empty(rows.samples)
            table = count_margins(rows)
            check_labels_overlap(table)
            tally, origin = tally_of(table.store, table.classes), rows.origin
    with np.errstate(divide="ignore", invalid="ignore"):
        result = formula(tally)
    per_class = result.ndim == tally.tp.ndim
    if per_class:
        result = np.moveaxis(result, 0, -1)
    if isinstance(y_true, InnerMatrix):
        return result
    if not per_class and (np.isnan(result).any() if result.ndim else result != result):
        warn_undefined(tally, np.isnan(result))
    return deliver(result, origin)


def warn_undefined(tally: Tally, undefined: np.ndarray) -> None:
    """Say why the first of the undefined tables has no score."""
    first = np.unravel_index(np.argmax(undefined), undefined.shape)
    true_classes = np.count_nonzero(tally.actual[:, *first])
    reason = "the positive class is absent from y_true, or no disagreement is expected by chance"
    if true_classes < 2:
        reason = "y_true holds only one class" if true_classes else "no rows with weight are left"
    where = f" for {undefined.sum():,} of {undefined.size:,} tables" if undefined.ndim else ""
    warn(f"The score is undefined (NaN){where}: {reason}.", UndefinedMetricWarning)
