"""Score many tables that each differ from the data in a few cells."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod

import numpy as np

from fastmetrics.counts.layouts import Cells, Cost, Counts, Dense, Shape, Sparse, cell_index
from fastmetrics.counts.sums import merge_equal
from fastmetrics.inference.panels import ARRAYS_PER_SCORE
from fastmetrics.metrics.definition import Metric
from fastmetrics.tables.table import Table
from fastmetrics.tables.tally import tally_of

_WORDS = 1 << 22


@dataclass(slots=True)
class Nearby:
    base: Counts
    base_margins: np.ndarray
    changes: Sparse  # of batch (tables, variants), in any order and with repeats
    dtype: np.dtype = np.dtype(np.float64)  # noqa: RUF009

    @property
    def values(self) -> np.ndarray:
        return self.changes.values

    @property
    def batch(self) -> Shape:
        return self.changes.batch

    @property
    def size(self) -> int:
        return self.base.size

    def margins(self) -> np.ndarray:
        return _changed(self.base_margins.reshape(3, self.size, -1, 1), self.changes.margins())

    def total_cost(self, cost: Cost) -> np.ndarray:
        return _changed(self.base.total_cost(cost).reshape(-1, 1), self.changes.total_cost(cost))

    def dense(self) -> np.ndarray:
        size, changes = self.size, self.changes
        summed = Sparse(self.batch, size, *merge_equal(changes.index, changes.values))
        return _changed(self.base.dense().reshape(-1, 1, size, size), summed.dense())

    def cells(self) -> Cells:
        return Dense(self.dense()).cells()


def _changed(base: np.ndarray, change: np.ndarray) -> np.ndarray:
    total = base + change
    # Taking away all that was there must leave exactly nothing.
    return np.where(total > 1e-13 * base, total, 0.0)


def score_nearby(
    metric: Metric, table: Table, changes: Cells, variant: np.ndarray
) -> Iterator[tuple[int, np.ndarray]]:
    """Score each variant of the table. Yields a first variant, and (tables, variants, ...)."""
    counts = table.counts
    tables, size, margins = prod(counts.batch), counts.size, counts.margins()
    step = max(1, _WORDS // (tables * size * (ARRAYS_PER_SCORE + 4 * size * metric.opaque)))
    count = int(variant.max(initial=-1)) + 1
    if count > step:
        order = np.argsort(variant, kind="stable")
        changes, variant = changes.take(order), variant[order]
    for first in range(0, count, step):
        variants = min(step, count - first)
        chosen = (
            slice(*np.searchsorted(variant, [first, first + step])) if count > step else slice(None)
        )
        number, true, predicted, value = changes.take(chosen)
        index = cell_index(number * variants + variant[chosen] - first, true, predicted, size)
        nearby = Nearby(
            counts, margins, Sparse((tables, variants), size, index, value.astype(np.float64))
        )
        yield first, metric.evaluate(tally_of(Table(nearby, table.classes, derived=True)))
