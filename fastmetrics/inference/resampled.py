"""A batch of resampled tables, held as the sums of their features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fastmetrics.backends import CPU, backend_of
from fastmetrics.backends.protocol import Backend
from fastmetrics.counts.layouts import (
    Cells,
    Cost,
    Dense,
    cell_index,
    check_dense_size,
    split_index,
)
from fastmetrics.counts.margins import FN, FP, TP
from fastmetrics.runtime.arrays import Array, Shape, namespace

# Where only margins are wanted, an error is two features, each with this as its other class.
ELSEWHERE = -1
# As a predicted class, this marks a true class's support in one group, which all models share.
EVERY = -2
_NOWHERE = -1  # `add_rows` skips a feature with a negative index


@dataclass(frozen=True)
class Features:
    """What each resampled sum counts: a cell of one table, or else as the marks above say."""

    tables: int
    size: int
    dtype: np.dtype
    table: Array
    true: Array
    predicted: Array
    # If not 0, the supports of so many groups are features, and the hits are what errors leave.
    groups: int = 0

    def moved(self, backend: Backend) -> "Features":
        table, true, predicted = map(backend.asarray, (self.table, self.true, self.predicted))
        unmoved = table is self.table
        return self if unmoved else replace(self, table=table, true=true, predicted=predicted)

    @cached_property
    def in_margins(self) -> tuple[Array, Array]:
        """Where each adds to the flat margins: by its true class, and by its predicted class."""
        plane, wrong = self.size * self.tables, self.true != self.predicted
        by_truth = wrong * plane + self.true * self.tables + self.table
        by_prediction = FP * plane + self.predicted * self.tables + self.table
        return (
            np.where((self.true >= 0) & (self.predicted != EVERY), by_truth, _NOWHERE),
            np.where(wrong & (self.predicted >= 0), by_prediction, _NOWHERE),
        )

    @cached_property
    def in_supports(self) -> Array:
        return np.where(self.predicted == EVERY, self.true * self.groups + self.table, _NOWHERE)

    @cached_property
    def as_cells(self) -> tuple[Array, Array, Array]:
        """The table and the classes of each, where a support is in no table."""
        table = np.where(self.predicted == EVERY, _NOWHERE, self.table)
        return table, self.true, np.maximum(self.predicted, 0)


@dataclass(slots=True)
class Resampled:
    features: Features
    values: Array  # (features, resamples)

    @property
    def batch(self) -> Shape:
        return self.features.tables, self.values.shape[1]

    @property
    def size(self) -> int:
        return self.features.size

    @property
    def dtype(self) -> np.dtype:
        return self.features.dtype

    def _sum(self, rows: int, *indices: Array, scale: Array | None = None) -> Array:
        xp, backend = namespace(self.values), backend_of(self.values)
        out = xp.zeros((rows, self.values.shape[1]))
        scale = xp.ones(len(self.values)) if scale is None else scale
        for index in indices:
            backend.add_rows(out, index, self.values, scale)
        return out

    def margins(self) -> Array:
        features, size = self.features, self.size
        margins = self._sum(3 * size * features.tables, *features.in_margins)
        if features.groups:
            support = self._sum(size * features.groups, features.in_supports)
            by_model = margins.reshape(3, size, features.tables // features.groups, -1)
            by_model[TP] = support.reshape(size, 1, -1) - by_model[FN]
        return margins.reshape(3, size, *self.batch)

    def total_cost(self, cost: Cost) -> Array:
        table, true, predicted = self.features.as_cells
        return self._sum(self.features.tables, table, scale=cost(true, predicted))

    def dense(self) -> Array:
        features, size = self.features, self.size
        check_dense_size(self.batch, size)
        counts = self._sum(features.tables * size * size, cell_index(*features.as_cells, size))
        counts = counts.reshape(features.tables, size * size, -1)
        counts[:, :: size + 1] = self.margins()[TP].transpose(1, 0, 2)
        counts = counts.transpose(0, 2, 1).reshape(*self.batch, size, size)
        return counts.astype(self.dtype, copy=False)

    def cells(self) -> Cells:
        return Dense(self.dense()).cells()


def add_resampled(given: Sequence[Resampled | None]) -> Resampled | None:
    """Add up the same resamples of several partitions, on the host. An empty one gives None."""
    parts = [part for part in given if part is not None]
    if len(parts) < 2:
        return parts[0] if parts else None
    width = parts[0].size - EVERY
    keys = [
        cell_index(own.table, own.true - EVERY, own.predicted - EVERY, width)
        for own in (part.features for part in parts)
    ]
    distinct = np.unique(np.concatenate(keys))
    total = np.zeros((distinct.size, parts[0].values.shape[1]))
    for part, own_keys in zip(parts, keys, strict=True):
        CPU.add_rows(
            total, np.searchsorted(distinct, own_keys), part.values, np.ones(own_keys.size)
        )
    table, true, predicted = split_index(distinct, width)
    features = replace(
        parts[0].features, table=table, true=true + EVERY, predicted=predicted + EVERY
    )
    return Resampled(features, total)
