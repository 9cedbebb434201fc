"""Tables that share their cells and differ along a last batch axis of resamples."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastmetrics.backends import backend_of
from fastmetrics.counts.layouts import Cells, Cost, Dense, Shape, check_dense_size
from fastmetrics.runtime.arrays import Array, namespace, to_host

ELSEWHERE = -1  # as a class: some other one, where only margins are wanted


class Frame(NamedTuple):
    """Which cell each row of resampled values belongs to, in the values' memory."""

    tables: int
    size: int
    dtype: np.dtype
    table: Array
    true: Array
    predicted: Array
    # Where every model shares the truth, only wrong cells are drawn, and then the class sizes:
    groups: int = 0
    class_sizes: Array | None = None  # their positions in (K, groups)


@dataclass(slots=True)
class Resampled:
    frame: Frame
    values: Array  # (cells and then class sizes, lanes)

    @property
    def batch(self) -> Shape:
        return self.frame.tables, self.values.shape[1]

    @property
    def size(self) -> int:
        return self.frame.size

    @property
    def dtype(self) -> np.dtype:
        return self.frame.dtype

    def _sum(self, rows: int, *indices: Array, scale: Array | None = None, start: int = 0) -> Array:
        xp, backend = namespace(self.values), backend_of(self.values)
        out = xp.zeros((rows, self.values.shape[1]))
        for index in indices:
            values = self.values[start : start + index.size]
            backend.add_rows(out, index, values, xp.ones(index.size) if scale is None else scale)
        return out

    def margins(self) -> Array:
        tables, size, _, table, true, predicted, groups, class_sizes = self.frame
        plane, wrong = size * tables, true != predicted
        by_truth = np.where(true >= 0, wrong * plane + true * tables + table, -1)
        alarms = np.where(wrong & (predicted >= 0), 2 * plane + predicted * tables + table, -1)
        margins = self._sum(3 * plane, by_truth, alarms)
        if class_sizes is not None:
            actual = self._sum(size * groups, class_sizes, start=table.size).reshape(size, 1, -1)
            by_model = margins.reshape(3, size, tables // groups, -1)
            by_model[0] = actual - by_model[1]
        return margins.reshape(3, size, *self.batch)

    def total_cost(self, cost: Cost) -> Array:
        frame = self.frame
        return self._sum(frame.tables, frame.table, scale=cost(frame.true, frame.predicted))

    def dense(self) -> Array:
        tables, size, dtype, table, true, predicted = self.frame[:6]
        check_dense_size(self.batch, size)
        counts = self._sum(tables * size * size, (table * size + true) * size + predicted)
        counts = counts.reshape(tables, size * size, -1)
        counts[:, :: size + 1] = self.margins()[0].transpose(1, 0, 2)
        return counts.transpose(0, 2, 1).reshape(*self.batch, size, size).astype(dtype, copy=False)

    def cells(self) -> Cells:
        return Dense(to_host(self.dense())).cells()
