"""Tell a table from rows in memory or on Dask, and count the rows."""

from contextlib import AbstractContextManager
from dataclasses import replace

from fastmetrics.confusion import ConfusionMatrix, wrap
from fastmetrics.inputs.containers import LazyInput
from fastmetrics.inputs.origin import ON_HOST, working_on
from fastmetrics.inputs.partitions import read_partitions
from fastmetrics.inputs.rows import Rows, read_rows
from fastmetrics.inputs.sources import Source, reduced
from fastmetrics.runtime.docstrings import documented
from fastmetrics.runtime.hints import ArrayLike, Axis, Label, NanPolicy
from fastmetrics.tables.adding import add_all
from fastmetrics.tables.from_rows import count_partition, count_table
from fastmetrics.tables.overlap import check_labels_overlap
from fastmetrics.tables.table import Table

_ROW_OPTIONS = ("labels", "sample_weight", "ignore", "nan_policy", "axis", "by", "clusters")


@documented
def confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    by: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> ConfusionMatrix:
    """Count how often each true class meets each predicted class.

    ``counts[i, j]`` is the number, or the total weight, of rows with truth i and prediction j.

    Parameters
    ----------
    y_true : array-like of shape (N,)
        The true labels.
    y_pred : array-like of shape (N,) or (..., N), dict or data frame
        The predictions of one model or of many.
    {by}
    {row_options}

    Returns
    -------
    ConfusionMatrix

    Examples
    --------
    >>> fm.confusion_matrix(["cat", "cat", "dog"], ["cat", "dog", "dog"])
    ConfusionMatrix of 2 classes
    true \\ predicted  cat  dog
    cat                 1    1
    dog                 0    1
    """
    if isinstance(y_true, ConfusionMatrix):
        raise TypeError("y_true is a ConfusionMatrix already; pass rows to be counted.")
    given = read_input(y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis, by)
    with working_where(given):
        return wrap(table_of(given, may_be_empty=True))


def read_input(
    y_true: ArrayLike | ConfusionMatrix,
    y_pred: ArrayLike | None,
    labels: ArrayLike | None,
    sample_weight: ArrayLike | None,
    ignore: Label,
    nan_policy: NanPolicy,
    axis: Axis,
    by: ArrayLike | None = None,
    clusters: ArrayLike | None = None,
    for_resampling: bool = False,
) -> Table | Source[Rows]:
    """Tell what a call was given: a table, rows in memory, or rows in a Dask collection."""
    options = labels, sample_weight, ignore, nan_policy, axis, by, clusters
    if isinstance(y_true, ConfusionMatrix):
        all_unset = y_pred is labels is sample_weight is ignore is axis is by is clusters is None
        if not all_unset or nan_policy != "raise":
            _refuse_row_options(y_pred=y_pred, **dict(zip(_ROW_OPTIONS, options, strict=True)))
        return y_true._table
    try:
        return read_rows(y_true, y_pred, *options)
    except LazyInput:
        named = dict(zip(_ROW_OPTIONS, options, strict=True))
    return read_partitions(y_true, y_pred, for_resampling, **named)


def working_where(given: Table | Source[Rows]) -> AbstractContextManager[object]:
    """Put the work within where the input is. Each of Dask's partitions sees to that itself."""
    origin = given.plan.origin if isinstance(given, Rows) else getattr(given, "origin", None)
    return ON_HOST if origin is None else working_on(origin)


def _refuse_row_options(**options: object) -> None:
    for name, value in options.items():
        if value is not None and not (name == "nan_policy" and value == "raise"):
            raise TypeError(
                f"{name} applies to rows, and cannot go with a ConfusionMatrix; pass the rows "
                "instead, or use it when counting them."
            )


def table_of(
    given: Table | Source[Rows], margins_suffice: bool = False, may_be_empty: bool = False
) -> Table:
    if isinstance(given, Rows):
        table = count_table(given, margins_suffice)
    elif isinstance(given, Table):
        return given
    else:
        table = replace(reduced(given, count_partition, add_all), origin=None)
    if not (table.rows or may_be_empty):
        raise no_rows()
    if not (isinstance(given, Rows) and given.plan.declaration):
        check_labels_overlap(table)
    return table


def no_rows() -> ValueError:
    return ValueError("y_true and y_pred are empty; a score needs at least one row.")


def no_complete_rows() -> ValueError:
    return ValueError("No row has a prediction from every model, so they cannot be compared.")
