"""A batch of K x K tables on the host, held densely or as its occupied cells."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from typing import NamedTuple, Protocol

import numpy as np

from fastmetrics.backends.sums import merge_equal, sum_by
from fastmetrics.runtime.arrays import Array
from fastmetrics.runtime.limits import MAX_DENSE_CELLS, MAX_TABLES_BY_CLASSES
from fastmetrics.tables.host_kernels import dense_margins

Shape = tuple[int, ...]
# The cost of each pair of true and predicted class positions.
Cost = Callable[[Array, Array], Array]


class Cells(NamedTuple):
    """Occupied cells: the flat position in the batch, the two classes, and the count."""

    table: np.ndarray
    true: np.ndarray
    predicted: np.ndarray
    value: np.ndarray

    def take(self, which: np.ndarray | slice) -> "Cells":
        return Cells(*(column[which] for column in self))


class Store(Protocol):
    @property
    def batch(self) -> Shape: ...

    @property
    def size(self) -> int:
        """The number of classes."""

    @property
    def dtype(self) -> np.dtype: ...

    def margins(self) -> Array:
        """Return the hits, misses and false alarms, as (3, K, *batch)."""

    def total_cost(self, cost: Cost) -> Array: ...

    def dense(self) -> Array: ...

    def cells(self) -> Cells: ...


def check_dense_size(batch: Shape, size: int) -> None:
    if prod(batch) * size * size > MAX_DENSE_CELLS:
        raise ValueError(
            f"Counts of shape {(*batch, size, size)} would pass the limit of {MAX_DENSE_CELLS:,} "
            "cells. Use .tp, .fp, .fn and .tn, or .to_frame() for the occupied cells."
        )


def check_margins_size(tables: int, size: int) -> None:
    if tables * size > MAX_TABLES_BY_CLASSES:
        raise ValueError(
            f"{tables:,} tables (models times groups) of {size:,} classes pass the limit of "
            f"{MAX_TABLES_BY_CLASSES:,} for their product. Score fewer at a time, and check that "
            "no row ids were passed as labels or groups."
        )


@dataclass(slots=True)
class Dense:
    counts: np.ndarray

    @property
    def batch(self) -> Shape:
        return self.counts.shape[:-2]

    @property
    def size(self) -> int:
        return self.counts.shape[-1]

    @property
    def dtype(self) -> np.dtype:
        return self.counts.dtype

    def margins(self) -> np.ndarray:
        return dense_margins(self.counts)

    def total_cost(self, cost: Cost) -> np.ndarray:
        classes = np.arange(self.size)
        costs = cost(classes[:, None], classes).ravel()
        return np.einsum("...c,c->...", self.counts.reshape(*self.batch, costs.size), costs)

    def dense(self) -> np.ndarray:
        return self.counts

    def cells(self) -> Cells:
        flat = self.counts.ravel()
        occupied = np.flatnonzero(flat != 0)
        return Sparse(self.batch, self.size, occupied, flat[occupied]).cells()


@dataclass(slots=True)
class Sparse:
    batch: Shape
    size: int
    index: np.ndarray  # ascending positions in the flattened (*batch, K, K) array
    value: np.ndarray

    @property
    def dtype(self) -> np.dtype:
        return self.value.dtype

    def margins(self) -> np.ndarray:
        tables = prod(self.batch)
        check_margins_size(tables, self.size)
        table, true, predicted, value = self.cells()
        wrong = true != predicted
        plane = self.size * tables
        out = sum_by(wrong * plane + true * tables + table, value, 3 * plane)
        out[2 * plane :] = sum_by(predicted * tables + table, value * wrong, plane)
        return out.reshape(3, self.size, *self.batch)

    def total_cost(self, cost: Cost) -> np.ndarray:
        table, true, predicted, value = self.cells()
        return sum_by(table, value * cost(true, predicted), prod(self.batch)).reshape(self.batch)

    def dense(self) -> np.ndarray:
        check_dense_size(self.batch, self.size)
        counts = np.zeros((*self.batch, self.size, self.size), self.dtype)
        counts.reshape(-1)[self.index] = self.value
        return counts

    def cells(self) -> Cells:
        size = max(self.size, 1)
        row = self.index // size
        table = row // size
        return Cells(table, row - table * size, self.index - row * size, self.value)


@dataclass(slots=True)
class MarginsOnly:
    """All that most metrics need. It lives only inside a call, and never reaches a user."""

    by_class: np.ndarray

    @property
    def batch(self) -> Shape:
        return self.by_class.shape[2:]

    @property
    def size(self) -> int:
        return self.by_class.shape[1]

    @property
    def dtype(self) -> np.dtype:
        return self.by_class.dtype

    def total_cost(self, cost: Cost) -> np.ndarray:
        raise AssertionError("A formula that reads cells must be scored with needs_cells.")

    def margins(self) -> np.ndarray:
        return self.by_class


@dataclass(slots=True)
class Flattened:
    """Any store, seen with exactly one batch axis."""

    inner: Store

    @property
    def batch(self) -> Shape:
        return (prod(self.inner.batch),)

    @property
    def size(self) -> int:
        return self.inner.size

    @property
    def dtype(self) -> np.dtype:
        return self.inner.dtype

    def margins(self) -> Array:
        return self.inner.margins().reshape(3, self.size, *self.batch)

    def total_cost(self, cost: Cost) -> Array:
        return self.inner.total_cost(cost).reshape(self.batch)

    def dense(self) -> Array:
        return self.inner.dense().reshape(*self.batch, self.size, self.size)

    def cells(self) -> Cells:
        return self.inner.cells()


def store_cells(batch: Shape, size: int, cells: Cells) -> Dense | Sparse:
    """Total cells that may repeat, in whichever store suits their number."""
    positions = prod(batch) * size * size
    if positions >= 2**63:
        check_margins_size(prod(batch), size)
    index = (cells.table * size + cells.true) * size + cells.predicted
    if positions <= min(max(1 << 12, 4 * index.size), MAX_DENSE_CELLS):
        return Dense(sum_by(index, cells.value, positions).reshape(*batch, size, size))
    index, value = merge_equal(
        index, cells.value, in_runs=int(np.count_nonzero(index[1:] < index[:-1])) < 64
    )
    return Sparse(batch, size, index[value != 0], value[value != 0])
