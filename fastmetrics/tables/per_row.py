"""Read groups, clusters and weights for rows that no confusion matrix counts."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastmetrics.counts.numbering import GAP, number_values
from fastmetrics.inputs.column import Column
from fastmetrics.inputs.containers import read_column
from fastmetrics.inputs.distinct import number_names
from fastmetrics.inputs.groupings import read_groups
from fastmetrics.inputs.keys import numbers_on_host
from fastmetrics.inputs.rows import omits
from fastmetrics.runtime.hints import ArrayLike, NanPolicy
from fastmetrics.runtime.limits import MAX_WEIGHT
from fastmetrics.tables.search import bad_weight

# Checks that a column has a value for each row, and puts those values in the rows' order.
type LineUp = Callable[[Column, np.ndarray], np.ndarray]


class PerRow(NamedTuple):
    """Host arrays. A row that is left out has the weight 0."""

    groups: np.ndarray | None = None
    group: np.ndarray | None = None
    cluster: np.ndarray | None = None
    weight: np.ndarray | None = None  # at most 1
    unit: float | None = None  # the user's weights are these times this, if any were given

    @property
    def tables(self) -> int:
        return 1 if self.groups is None else self.groups.size

    def check_not_counts(self) -> None:
        if self.unit is None or self.weight is None or self.unit <= 1:
            return
        given = self.weight * self.unit
        if np.allclose(given, given.round(), rtol=1e-14, atol=0):
            raise weights_look_counted()


def weights_look_counted() -> ValueError:
    return ValueError(
        "sample_weight looks like counts, but an interval would draw each row once. If they are "
        "counts, repeat the rows with np.repeat; if they weigh single rows, divide them by "
        "their sum."
    )


def read_per_row(
    by: ArrayLike | None, clusters: ArrayLike | None, sample_weight: ArrayLike | None,
    nan_policy: NanPolicy, line_up: LineUp,
) -> PerRow:  # fmt: skip
    found, omit = PerRow(), omits(nan_policy)
    if sample_weight is not None:
        column = read_column(sample_weight, "sample_weight")
        weight = numbers_on_host(column).astype(np.float64)
        if (bad := ~((weight >= 0) & (weight <= MAX_WEIGHT))).any():
            raise bad_weight(weight[bad][0])
        weight = line_up(column, weight)
        unit = float(weight.max(initial=0)) or 1.0
        found = PerRow(weight=weight / unit, unit=unit)
    for argument, given in (("by", by), ("clusters", clusters)):
        if given is None:
            continue
        column = read_groups(given) if argument == "by" else read_column(given, argument)
        numbers, names = number_names(column, None)
        numbers = line_up(column, numbers)
        if (lacking := numbers == GAP).any():
            if not omit or lacking.all():
                raise ValueError(
                    f"{argument} has a missing value in row {lacking.argmax()}. Pass "
                    'nan_policy="omit" to drop such rows.'
                )
            kept = np.where(lacking, 0.0, 1.0 if found.weight is None else found.weight)
            found, numbers = found._replace(weight=kept), np.where(lacking, numbers.max(), numbers)
        numbers, used = number_values(numbers)
        if argument == "by":
            found = found._replace(groups=names[used], group=numbers.astype(np.int64))
        else:
            found = found._replace(cluster=numbers.astype(np.int64))
    return found
