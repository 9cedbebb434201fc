"""A batch of K x K tables, held densely, as its occupied cells, or as its margins alone."""

from dataclasses import dataclass
from math import prod
from typing import NamedTuple, Protocol

import numpy as np

from fastmetrics.counts.margins import FP, dense_margins
from fastmetrics.counts.sums import merge_equal, sum_by
from fastmetrics.runtime.arrays import Array, Shape, namespace, on_gpu, to_host, wait_for_gpu
from fastmetrics.runtime.limits import MAX_DENSE_CELLS, MAX_TABLES_BY_CLASSES

HOST_WORDS = 1 << 16  # so few numbers are sooner fetched from a GPU than worked on there
_ALWAYS_DENSE = 1 << 12  # cells
_FEW_RUNS = 64  # a merge sort joins this many ascending runs sooner than a radix sort


class Cost(Protocol):
    """What it costs to predict one class for another. Classes are given by position."""

    def __call__(self, true: Array, predicted: Array) -> Array: ...

    @property
    def matrix(self) -> np.ndarray:
        """The cost of every cell, as (K, K)."""


class Cells(NamedTuple):
    """Occupied cells: the flat position in the batch, the two classes, and the count."""

    table: Array
    true: Array
    predicted: Array
    value: Array

    def take(self, which: Array | slice) -> "Cells":
        return Cells(*(column[which] for column in self))

    def flat_index(self, size: int) -> Array:
        return cell_index(self.table, self.true, self.predicted, size)


def cell_index(table: Array, true: Array, predicted: Array, size: int) -> Array:
    """Return the position of cells in the flattened (*batch, K, K) array."""
    return (table * size + true) * size + predicted


def split_index(index: Array, size: int) -> tuple[Array, Array, Array]:
    """Undo `cell_index`."""
    size = max(size, 1)
    row = index // size
    table = row // size
    return table, row - table * size, index - row * size


class Counts(Protocol):
    """What can be asked of any layout. Arrays come back where the counts are."""

    @property
    def values(self) -> Array:
        """The numbers that are held, whose place is that of the counts."""

    @property
    def batch(self) -> Shape: ...

    @property
    def size(self) -> int:
        """The number of classes."""

    @property
    def dtype(self) -> np.dtype:
        """int64 for counts of rows, and float64 for sums of weights."""

    def margins(self) -> Array:
        """Return the true positives, false negatives and false positives, as (3, K, *batch)."""

    def total_cost(self, cost: Cost) -> Array:
        """Return the sum of each table's counts times their costs, as (*batch)."""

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
    values: Array  # (*batch, K, K)

    @property
    def batch(self) -> Shape:
        return self.values.shape[:-2]

    @property
    def size(self) -> int:
        return self.values.shape[-1]

    @property
    def dtype(self) -> np.dtype:
        return self.values.dtype

    def margins(self) -> Array:
        return dense_margins(self.values)

    def total_cost(self, cost: Cost) -> Array:
        costs = namespace(self.values).asarray(cost.matrix).ravel()
        return self.values.reshape(*self.batch, costs.size) @ costs

    def dense(self) -> Array:
        return self.values

    def cells(self) -> Cells:
        flat = self.values.ravel()
        occupied = np.flatnonzero(flat != 0)
        return Cells(*split_index(occupied, self.size), flat[occupied])


@dataclass(slots=True)
class Sparse:
    batch: Shape
    size: int
    index: Array  # ascending, as from `cell_index`
    values: Array

    @property
    def dtype(self) -> np.dtype:
        return self.values.dtype

    def margins(self) -> Array:
        tables = prod(self.batch)
        check_margins_size(tables, self.size)
        table, true, predicted, value = self.cells()
        wrong = true != predicted
        plane = self.size * tables
        out = sum_by(wrong * plane + true * tables + table, value, 3 * plane)
        out[FP * plane :] = sum_by(predicted * tables + table, value * wrong, plane)
        return out.reshape(3, self.size, *self.batch)

    def total_cost(self, cost: Cost) -> Array:
        table, true, predicted, value = self.cells()
        return sum_by(table, value * cost(true, predicted), prod(self.batch)).reshape(self.batch)

    def dense(self) -> Array:
        check_dense_size(self.batch, self.size)
        counts = namespace(self.values).zeros((*self.batch, self.size, self.size), self.dtype)
        counts.reshape(-1)[self.index] = self.values
        return counts

    def cells(self) -> Cells:
        return Cells(*split_index(self.index, self.size), self.values)


@dataclass(slots=True)
class Margins:
    """All that most metrics need. It lives only inside a call, and never reaches a user."""

    values: Array  # (3, K, *batch)

    @property
    def batch(self) -> Shape:
        return self.values.shape[2:]

    @property
    def size(self) -> int:
        return self.values.shape[1]

    @property
    def dtype(self) -> np.dtype:
        return self.values.dtype

    def margins(self) -> Array:
        return self.values

    def total_cost(self, cost: Cost) -> Array:
        raise _no_cells()

    def dense(self) -> Array:
        raise _no_cells()

    def cells(self) -> Cells:
        raise _no_cells()


def _no_cells() -> RuntimeError:
    return RuntimeError("Only margins were counted, because the metric declared no need of cells.")


@dataclass(slots=True)
class Flattened:
    """Any counts, seen with exactly one batch axis."""

    inner: Counts

    @property
    def values(self) -> Array:
        return self.inner.values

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


def suits_dense(positions: int, occupied: int) -> bool:
    return positions <= _ALWAYS_DENSE or positions <= min(4 * occupied, MAX_DENSE_CELLS)


def total_cells(batch: Shape, size: int, cells: Cells) -> Dense | Sparse:
    """Total cells that may repeat, in whichever layout suits their number."""
    positions = prod(batch) * size * size
    if positions >= 2**63:
        check_margins_size(prod(batch), size)
    index = cells.flat_index(size)
    if suits_dense(positions, index.size):
        return Dense(sum_by(index, cells.value, positions).reshape(*batch, size, size))
    descents = int(np.count_nonzero(index[1:] < index[:-1]))
    index, value = merge_equal(index, cells.value, in_runs=descents < _FEW_RUNS)
    return Sparse(batch, size, index[value != 0], value[value != 0])


def counts_on_host(counts: Counts) -> Dense | Sparse:
    if isinstance(counts, Sparse):
        return Sparse(counts.batch, counts.size, to_host(counts.index), to_host(counts.values))
    return Dense(to_host(counts.dense()))


def settled(counts: Counts) -> Counts:
    """Fetch small counts from a GPU. Large ones stay, and are finished for any stream to read."""
    if not on_gpu(counts.values):
        return counts
    if counts.values.size <= HOST_WORDS:
        return counts_on_host(counts)
    wait_for_gpu()
    return counts
