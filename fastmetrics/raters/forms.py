"""Read ratings in each of their forms: wide, long, or as counts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fastmetrics.backends import backend_on
from fastmetrics.counts.numbering import GAP
from fastmetrics.inputs.column import Column
from fastmetrics.inputs.containers import (
    frame_columns,
    holds_named_columns,
    is_lazy,
    read_column,
)
from fastmetrics.inputs.distinct import number_names
from fastmetrics.inputs.keys import as_numbers
from fastmetrics.inputs.origin import common_origin, working_on
from fastmetrics.inputs.plans import read_ignore
from fastmetrics.inputs.row_order import check_row_order
from fastmetrics.labels.classes import Classes
from fastmetrics.labels.values import read_labels
from fastmetrics.raters import mistakes
from fastmetrics.raters.coding import code_ratings
from fastmetrics.raters.rated import Rated
from fastmetrics.runtime.arrays import Array, namespace, on_gpu, wait_for_gpu, widen_bfloat
from fastmetrics.runtime.hints import ArrayLike, Label
from fastmetrics.runtime.limits import MAX_RATINGS_OF_AN_ITEM


def read_wide(table: ArrayLike, labels: ArrayLike | None, ignore: Label = None) -> Rated:
    columns, names = _read_table(table, "ratings", "raters")
    rated = from_columns(columns, names, labels, ignore)
    if labels is None and not rated.classes.orders:
        with working_on(rated.origin):
            mistakes.check_not_transposed(rated)
            mistakes.check_not_counts(rated)
            mistakes.check_no_column_of_ids(rated)
    return rated


def from_columns(
    columns: Sequence[Column], names: np.ndarray | None, labels: ArrayLike | None, ignore: Label
) -> Rated:
    """Take a column for each rater, or one of items x raters."""
    origin, first = common_origin(column.origin for column in columns), columns[0].values
    items, raters = first.shape if first.ndim == 2 else (first.size, len(columns))
    declared = None if labels is None else read_labels(labels)
    ignored = None if ignore is None else read_ignore(ignore)
    by_rater = first.ndim == 1 or first.strides[0] < first.strides[1]
    if by_rater:  # then that is the order in which to go through memory
        columns = [replace(column, values=column.values.T) for column in columns]
    with working_on(origin):
        codes, classes, marks = code_ratings(columns, declared, ignored, origin)
        code = codes[0] if first.ndim == 2 else np.stack(codes)
        item, rater = (namespace(code).arange(size, dtype=np.int32) for size in (items, raters))
        item, rater = (item[None], rater[:, None]) if by_rater else (item[:, None], rater[None])
        names = np.arange(raters) if names is None else names
        index = next((column.index for column in columns if column.index is not None), None)
        return _checked(
            Rated(
                item, rater, code, None, classes, np.arange(items), names, raters, origin, index,
                missing_marks=marks,
            )
        )  # fmt: skip


def read_long(
    item: ArrayLike, rater: ArrayLike, rating: ArrayLike, labels: ArrayLike | None
) -> Rated:
    given = {"item": item, "rater": rater, "rating": rating}
    columns = [read_ratings_column(data, argument) for argument, data in given.items()]
    check_one_length(columns)
    origin = common_origin(column.origin for column in columns)
    declared = None if labels is None else read_labels(labels)
    with working_on(origin):
        (of_item, items), (of_rater, raters) = (number_names(own, origin) for own in columns[:2])
        for column, numbers in zip(columns, (of_item, of_rater), strict=False):
            if (lacking := numbers == GAP).any():
                raise ValueError(
                    f"{column.argument} has a missing value in row {int(lacking.argmax())}; drop "
                    "the ratings whose item or rater is unknown."
                )
        (code,), classes, marks = code_ratings(columns[2:], declared, None, origin)
        most = int(np.bincount(of_item).max()) if of_item.size else 0
        fields = of_item[None], of_rater[None], code[None], None
        rated = Rated(*fields, classes, items, raters, most, origin, None, True, marks)
        mistakes.check_no_repeats(rated)
        return _checked(rated)


def read_counts(table: ArrayLike, labels: ArrayLike | None) -> Rated:
    columns, names = _read_table(table, "counts", "classes")
    origin = common_origin(column.origin for column in columns)
    move = backend_on(None if origin is None else origin.gpu).asarray
    with working_on(origin):
        parts = [move(widen_bfloat(as_numbers(column))) for column in columns]
        count = _whole_counts(parts[0] if names is None else np.stack(parts, axis=1))
        (items, size), xp = count.shape, namespace(count)
        item, code = xp.arange(items, dtype=np.int32)[:, None], xp.arange(size, dtype=np.int32)
        if names is None and labels is not None:
            names, labels = read_labels(labels), None
            if names.size != size:
                raise ValueError(f"labels lists {names.size} classes, but counts has {size}.")
        named = np.arange(size) if names is None else names
        # Columns that a crosstab has put in alphabetical order are no ordinal scale.
        is_order = len(columns) == 1 or named.tolist() != sorted(named.tolist(), key=str)
        column = Column(code[None], "counts", named.tolist(), origin=origin)
        (code,), classes, _ = code_ratings([column], named, None, origin)
        most = int(count.sum(1).max()) if items else 0
        rated = Rated(
            item, None, code, count, classes if is_order else Classes(named), np.arange(items),
            None, most, origin, columns[0].index,
        )  # fmt: skip
        if labels is None and names is not None and len(columns) > 1:
            mistakes.check_no_column_of_totals(count, names)
        return _checked(rated.relabelled(labels, None))


def _whole_counts(values: Array) -> Array:
    if not ((values >= 0) & (values <= MAX_RATINGS_OF_AN_ITEM) & (values % 1 == 0)).all():
        raise ValueError(
            f"counts must hold whole numbers of raters, from 0 to {MAX_RATINGS_OF_AN_ITEM:,}. Fill "
            "empty cells with 0, and multiply shares by each item's number of raters."
        )
    return values.astype(np.int64)


def read_ratings_column(data: object, argument: str) -> Column:
    if is_lazy(data):
        raise TypeError(
            f"{argument} is a Dask collection, but agreement among many raters needs each item's "
            "ratings in one place; .compute() it first."
        )
    return read_column(data, argument)


def _read_table(
    table: object, argument: str, across: str
) -> tuple[list[Column], np.ndarray | None]:
    """Return one column of two dimensions; or several of one, and their names."""
    kind: type = type(table)
    if holds_named_columns(kind):
        named = frame_columns(table)
        if not named:
            raise ValueError(f"{argument} has no columns; it needs one for each of the {across}.")
        columns = [read_ratings_column(data, f"{argument}[{name!r}]") for name, data in named]
        check_one_length(columns)
        return columns, read_labels([name for name, _ in named], f"The header of {argument}")
    if (
        isinstance(table, list | tuple)
        and set(map(type, table)) <= {list, tuple}
        and len(set(map(len, table))) > 1
    ):
        raise ValueError(
            f"The rows of {argument} differ in length. Fill them with None where a rating is "
            "missing, or use fm.Ratings.from_long."
        )
    column = read_ratings_column(table, argument)
    if column.values.ndim != 2:
        raise ValueError(
            f"{argument} has shape {column.values.shape}, but must be items x {across}. One "
            "rater's ratings alone show no agreement."
        )
    return [column], None


def check_one_length(columns: Sequence[Column]) -> None:
    first = columns[0]
    for column in columns:
        if column.values.ndim != 1:
            raise ValueError(
                f"{column.argument} has shape {column.values.shape}, but must be flat."
            )
        if column.values.size != first.values.size:
            raise ValueError(
                f"{column.argument} has {column.values.size:,} values but {first.argument} has "
                f"{first.values.size:,}; they pair by position, so mark gaps with None or NaN."
            )
    check_row_order(columns)


def _checked(rated: Rated) -> Rated:
    if not rated.items.size:
        raise ValueError("There are no ratings; agreement needs an item that was rated twice.")
    if rated.raters is not None and rated.raters.size < 2:
        raise ValueError(
            "All the ratings are by one rater, and agreement needs two or more. In a wide table, "
            "each item is a row and each rater a column."
        )
    mistakes.check_raters_share_labels(rated)
    if on_gpu(rated.code):
        wait_for_gpu()  # so that any stream may read them
    return rated
