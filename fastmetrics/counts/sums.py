"""Sums by key on the host, with rounding errors that do not grow with the number of terms."""

import numpy as np
from numba import float64, int64, uint64

from fastmetrics.counts.sorting import sort_keys
from fastmetrics.runtime.arrays import run_starts
from fastmetrics.runtime.jit import kernel, reads, writes


def merge_equal(
    keys: np.ndarray, values: np.ndarray | None, *, in_runs: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct keys, ascending, and the total value (or count) of each.

    ``in_runs`` says that the keys are a few ascending runs, which a merge sort joins quickly.
    """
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


def sum_by(index: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """Total the values at each position of ``range(size)``, in the values' dtype."""
    if values.dtype.kind == "i":
        totals = np.zeros(size, np.int64)
        np.add.at(totals, index, values)
        return totals
    pairs = np.zeros((size, 2))
    _add_compensated(np.ascontiguousarray(index), np.ascontiguousarray(values), pairs)
    return pairs[:, 0] + pairs[:, 1]
