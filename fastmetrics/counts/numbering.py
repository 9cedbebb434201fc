"""Number the distinct values of a numeric array, in ascending order."""

from functools import cache

import numba
import numpy as np
from numba import int32, int64, uint64

from fastmetrics.runtime.arrays import Array, namespace, on_gpu, to_host
from fastmetrics.runtime.jit import Kernel, compile_kernel, reads, writes

GAP = -1  # the number of a missing value
_ALWAYS_A_WINDOW = 1 << 12
_WINDOW_PER_VALUE = 4


def number_values(values: Array) -> tuple[Array, np.ndarray]:
    """Return each value's int32 position among the distinct ones, and those, on the host."""
    flat = values.ravel()
    numbers, distinct = (None if on_gpu(flat) else _in_a_window(flat)) or _by_sorting(flat)
    return numbers.reshape(values.shape), distinct


def renumbered(numbers: Array, lookup: np.ndarray) -> Array:
    """Replace each number by its entry in ``lookup``. Gaps stay."""
    if np.array_equal(lookup, np.arange(lookup.size)):
        return numbers
    return namespace(numbers).asarray(np.append(lookup, GAP).astype(np.int32))[numbers]


def _in_a_window(values: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Whole numbers that lie close together need no sort."""
    dtype = values.dtype
    if not values.size:
        return None
    if dtype.kind == "b" or dtype.char == "e" or not dtype.isnative:
        values = values.astype({"b": np.uint8, "f": np.float64}.get(dtype.kind, dtype.type))
    low, high = np.fmin.reduce(values).item(), np.fmax.reduce(values).item()
    widest = min(max(_ALWAYS_A_WINDOW, _WINDOW_PER_VALUE * values.size), 2**30)
    if not (high - low < widest and -(2**62) < low < 2**62):
        return None
    numbers, seen = np.empty(values.size, np.int32), np.zeros(int(high) - int(low) + 2, bool)
    if not _offsets_kernel(values.dtype)(values, int(low), numbers, seen):
        return None
    distinct = (np.flatnonzero(seen[1:]) + int(low)).astype(dtype)
    if distinct.size < seen.size - 1:
        numbers = renumbered(numbers, seen[1:].cumsum() - 1)
    return numbers, distinct


@cache
def _offsets_kernel(dtype: np.dtype) -> Kernel:
    def offsets(values: np.ndarray, low: int, numbers: np.ndarray, seen: np.ndarray) -> bool:
        """Return whether all are whole. ``seen`` starts with an entry for the gaps."""
        are_whole, last = True, uint64(seen.size - 1)
        for row in range(values.size):
            value = values[row]
            is_there = value == value
            whole = int64(value)
            are_whole &= (whole == value) | (not is_there)
            numbers[row] = whole - low if is_there else GAP
        for row in range(values.size):
            seen[min(uint64(numbers[row] - GAP), last)] = True
        return are_whole

    signature = reads(numba.from_dtype(dtype)), int64, writes(int32), writes(numba.bool_)
    return compile_kernel(offsets, signature, dtype.name)


def _by_sorting(values: Array) -> tuple[Array, np.ndarray]:
    xp = namespace(values)
    numbers = xp.empty(values.size, np.int32)
    if values.dtype.kind == "f":
        numbers[...] = GAP
        present = np.flatnonzero(values == values)
        order = present[np.argsort(values[present])]
    else:
        order = np.argsort(values)
    ordered, is_new = values[order], xp.ones(order.size, bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    numbers[order] = is_new.cumsum(dtype=np.int32) - 1
    return numbers, to_host(ordered[is_new])
