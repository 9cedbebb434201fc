"""Sums by key, with rounding errors that do not grow with the number of terms."""

import numpy as np
from numba import float64, int64, uint64

from fastmetrics.counts.sorting import sort_keys
from fastmetrics.runtime.arrays import Array, cupy, on_gpu, run_starts
from fastmetrics.runtime.jit import kernel, reads, writes

_LEADING_BITS = -1 << 27  # of a double: half its fraction, which leaves room for exact sums


def merge_equal(keys: Array, values: Array | None, *, in_runs: bool = False) -> tuple[Array, Array]:
    """Return the distinct keys, ascending, and the total value (or count) of each.

    ``in_runs`` says that the keys are a few ascending runs, which a merge sort joins quickly.
    """
    if on_gpu(keys):
        return _merge_on_gpu(keys, values)
    if values is None:
        keys, _ = sort_keys(keys, ordered=False)
        counts = np.empty_like(keys)
        distinct = _count_runs(keys, counts)
        return keys[:distinct].copy(), counts[:distinct].copy()
    if (keys[1:] > keys[:-1]).all():
        return keys, values
    if in_runs:
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
    else:
        keys, order = sort_keys(keys)
    starts = run_starts(keys)
    return keys[starts], np.add.reduceat(values[order], starts)


def _merge_on_gpu(keys: Array, values: Array | None) -> tuple[Array, Array]:
    keys, order = sort_keys(keys, ordered=values is not None)
    starts = run_starts(keys)
    distinct = keys[starts]
    if values is None:
        return distinct, np.searchsorted(keys, distinct, side="right") - starts
    return distinct, sum_by(np.searchsorted(distinct, keys), values[order], distinct.size)


@kernel(writes(int64), writes(int64))
def _count_runs(keys: np.ndarray, counts: np.ndarray) -> int:
    """Move one key of each run of equal keys to the front, with its length; return how many."""
    distinct, length = 0, 0
    for position in range(keys.size):
        key, length = keys[position], length + 1
        ends = position + 1 == keys.size or keys[position + 1] != key
        keys[uint64(distinct)], counts[uint64(distinct)] = key, length
        distinct, length = distinct + ends, 0 if ends else length
    return distinct


@kernel(reads(int64), reads(float64), writes(float64, 2))
def _add_compensated(index: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    for i in range(index.size):
        before = out[index[i], 0]
        total = before + values[i]
        out[index[i], 1] += values[i] - (total - before)
        out[index[i], 0] = total


def sum_by(index: Array, values: Array, size: int) -> Array:
    """Total the values at each position of ``range(size)``, in the values' dtype."""
    if on_gpu(values):
        return _sum_on_gpu(index, values, size)
    if values.dtype.kind == "i":
        totals = np.zeros(size, np.int64)
        np.add.at(totals, index, values)
        return totals
    pairs = np.zeros((size, 2))
    _add_compensated(np.ascontiguousarray(index), np.ascontiguousarray(values), pairs)
    return pairs[:, 0] + pairs[:, 1]


def _sum_on_gpu(index: Array, values: Array, size: int) -> Array:
    def totals_of(terms: Array) -> Array:
        totals = cupy().zeros(size, terms.dtype)
        cupy().add.at(totals, index, terms)
        return totals

    if values.dtype.kind == "i":  # CuPy can add only unsigned words in place
        return totals_of(values.view(np.uint64)).view(np.int64)
    leading = (values.view(np.int64) & _LEADING_BITS).view(np.float64)
    return totals_of(leading) + totals_of(values - leading)


def without_dropped(cells: Array, weights: Array | None) -> tuple[Array, Array | None]:
    """Leave out the rows whose cell is -1."""
    kept = np.flatnonzero(cells >= 0)
    if kept.size == cells.size:
        return cells, weights
    return cells[kept], None if weights is None else weights[kept]
