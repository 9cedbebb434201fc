"""Read the arguments that have one value for each item: groups, clusters and weights."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from fastmetrics.inputs.column import Column
from fastmetrics.inputs.row_order import check_row_order
from fastmetrics.labels.values import canonical, is_single_label, label_array, positions
from fastmetrics.raters.rated import Rated
from fastmetrics.runtime.arrays import to_host
from fastmetrics.runtime.hints import ArrayLike, NanPolicy
from fastmetrics.tables.per_row import PerRow, read_per_row


def read_per_item(
    rated: Rated, by: ArrayLike | None, clusters: ArrayLike | None,
    sample_weight: ArrayLike | None, nan_policy: NanPolicy,
) -> PerRow:  # fmt: skip
    by, clusters, sample_weight = (_listed(rated, given) for given in (by, clusters, sample_weight))
    return read_per_row(by, clusters, sample_weight, nan_policy, partial(_by_item, rated))


def _listed(rated: Rated, given: ArrayLike | None) -> ArrayLike | None:
    """Look each item up in a dict of single values."""
    if not (isinstance(given, Mapping) and is_single_label(next(iter(given.values()), None))):
        return given
    by_name = {canonical(name): value for name, value in given.items()}
    names = rated.items if rated.index is None else rated.index
    return [by_name.get(canonical(name)) for name in names.tolist()]


def _by_item(rated: Rated, column: Column, values: np.ndarray) -> np.ndarray:
    """Put a column's values in the order of the items."""
    if values.ndim != 1:
        raise ValueError(f"{column.argument} has shape {values.shape}; give one value per item.")
    if rated.is_long and values.size == rated.item.size > rated.items.size:
        return _from_rows(rated, column.argument, values)
    if rated.is_long and column.index is not None:
        index = column.index
        names = (
            index.to_numpy() if index.dtype == np.int64 else label_array([*map(canonical, index)])
        )
        found = positions(rated.items, names)
        if (found >= 0).all() and index.is_unique:
            return values[found]
        if not (np.array_equal(names, np.arange(names.size)) or _come_sorted(rated)):
            raise ValueError(
                f"The index of {column.argument} does not name every item once, so its order is "
                "unclear. Index it by item, or pass the long table's own column."
            )
    if values.size != rated.items.size:
        or_rows = ", or one per row of the long table" * rated.is_long
        raise ValueError(
            f"{column.argument} has {values.size:,} values, but there are {rated.items.size:,} "
            f"items. Give one value per item, in the order of ratings.items{or_rows}."
        )
    check_row_order([replace(column, argument="ratings", index=rated.index), column])
    return values


def _come_sorted(rated: Rated) -> bool:
    """Whether the items first appear in their sorted order."""
    highest = np.maximum.accumulate(to_host(rated.item).ravel())
    return bool((np.diff(highest, prepend=-1) <= 1).all())


def _from_rows(rated: Rated, argument: str, values: np.ndarray) -> np.ndarray:
    item, of_item = to_host(rated.item).ravel(), np.empty(rated.items.size, values.dtype)
    of_item[item] = values
    if (differs := of_item[item] != values).any():
        raise ValueError(
            f"{argument} differs among the rows of the item "
            f"{rated.items.item(item[differs.argmax()])!r}, but must have one value per item."
        )
    return of_item
