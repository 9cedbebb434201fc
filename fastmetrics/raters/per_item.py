"""Read the arguments that have one value for each item: groups, clusters and weights."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastmetrics.counts.numbering import GAP
from fastmetrics.inputs.column import Column
from fastmetrics.inputs.containers import read_column
from fastmetrics.inputs.groupings import read_groups
from fastmetrics.inputs.keys import numbers_on_host
from fastmetrics.inputs.row_order import check_row_order
from fastmetrics.labels.values import canonical, is_single_label, label_array, positions
from fastmetrics.raters.coding import number_names
from fastmetrics.raters.rated import Rated
from fastmetrics.runtime.arrays import to_host
from fastmetrics.runtime.hints import ArrayLike
from fastmetrics.runtime.limits import MAX_WEIGHT
from fastmetrics.tables.search import bad_weight


class PerItem(NamedTuple):
    """Host arrays. An item that is left out has the weight 0."""

    groups: np.ndarray | None = None
    group: np.ndarray | None = None
    cluster: np.ndarray | None = None
    weight: np.ndarray | None = None  # at most 1
    is_weighted: bool = False  # by the user
    looks_counted: bool = False  # the user's weights were whole numbers, and some were above 1

    @property
    def tables(self) -> int:
        return 1 if self.groups is None else self.groups.size


def read_per_item(
    rated: Rated, by: ArrayLike | None, clusters: ArrayLike | None,
    sample_weight: ArrayLike | None, omit: bool,
) -> PerItem:  # fmt: skip
    found = PerItem()
    if sample_weight is not None:
        column = _read(rated, sample_weight, "sample_weight")
        weight = numbers_on_host(column).astype(np.float64)
        if (bad := ~((weight >= 0) & (weight <= MAX_WEIGHT))).any():
            raise bad_weight(weight[bad][0])
        weight = _by_item(rated, column, weight)
        looks_counted = bool(weight.max() > 1 and (weight % 1 == 0).all())
        found = PerItem(None, None, None, weight / (weight.max() or 1), True, looks_counted)
    for argument, given in (("by", by), ("clusters", clusters)):
        if given is None:
            continue
        column = _read(rated, given, argument)
        numbers, names = number_names(column, None)
        numbers = _by_item(rated, column, numbers).astype(np.int64)
        if (lacking := numbers == GAP).any():
            if not omit or lacking.all():
                raise ValueError(
                    f"{argument} has a missing value for the item "
                    f'{rated.items.item(lacking.argmax())!r}. Pass nan_policy="omit" to drop such '
                    "items."
                )
            kept = np.where(lacking, 0.0, 1.0 if found.weight is None else found.weight)
            found, numbers = found._replace(weight=kept), np.where(lacking, numbers.max(), numbers)
        used, numbers = np.unique(numbers, return_inverse=True)
        if argument == "by":
            found = found._replace(groups=names[used], group=numbers)
        else:
            found = found._replace(cluster=numbers)
    return found


def _read(rated: Rated, given: ArrayLike, argument: str) -> Column:
    if isinstance(given, Mapping) and is_single_label(next(iter(given.values()), None)):
        by_name = {canonical(name): value for name, value in given.items()}
        names = rated.items if rated.index is None else rated.index
        given = [by_name.get(canonical(name)) for name in names.tolist()]
    column = read_groups(given) if argument == "by" else read_column(given, argument)
    if column.values.ndim != 1:
        raise ValueError(f"{argument} has shape {column.values.shape}; give one value per item.")
    return column


def _by_item(rated: Rated, column: Column, values: np.ndarray) -> np.ndarray:
    """Put a column's values in the order of the items."""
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
