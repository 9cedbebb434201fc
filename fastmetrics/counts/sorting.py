"""Stable sorts of numeric keys: by radix on the host, and by CuPy on a GPU.

NumPy's comparison sorts take several times as long on keys with few significant bits.
"""

import numpy as np
from numba import int64, uint64

from fastmetrics.runtime.arrays import Array, on_gpu
from fastmetrics.runtime.jit import kernel, reads, writes

_DIGIT_BITS = 11
_FEW = 1 << 10
_NO_ORDER = np.empty(0, np.int64)


@kernel(reads(int64), reads(int64), int64, int64, writes(int64), writes(int64), writes(int64))
def _distribute(
    keys: np.ndarray, order: np.ndarray, shift: int, mask: int, places: np.ndarray,
    keys_out: np.ndarray, order_out: np.ndarray,
) -> None:  # fmt: skip
    """Sort by one digit. An empty ``order`` is the identity; an empty ``order_out`` is unwanted."""
    for row in range(keys.size):
        places[uint64(keys[row] >> shift & mask)] += 1
    total = 0
    for digit in range(places.size):
        places[digit], total = total, total + places[digit]
    for row in range(keys.size):
        digit = uint64(keys[row] >> shift & mask)
        place = uint64(places[digit])
        places[digit] += 1
        keys_out[place] = keys[row]
        if order_out.size:
            order_out[place] = order[row] if order.size else row


def _by_radix(
    keys: np.ndarray, ordered: bool, low: int, high: int
) -> tuple[np.ndarray, np.ndarray]:
    passes = max(1, -(-(high - low) // _DIGIT_BITS))
    width = max(1, -(-(high - low) // passes))
    buffers = np.empty((min(passes, 2), 1 + ordered, keys.size), np.int64)
    order = _NO_ORDER
    for step in range(passes):
        shift = low + step * width
        mask, out = (1 << min(width, 64 - shift)) - 1, buffers[step % 2]
        order_out = out[1] if ordered else _NO_ORDER
        _distribute(keys, order, shift, mask, np.zeros(mask + 1, np.int64), out[0], order_out)
        keys, order = out[0], order_out
    return keys, order


def sort_keys(keys: Array, ordered: bool = True, low_bit: int = 0) -> tuple[Array, Array]:
    """Sort int64 keys that are not negative; return them and, if ``ordered``, their positions.

    Keys that differ only below ``low_bit`` may stay in any order.
    """
    if on_gpu(keys) or keys.size < _FEW:
        if not ordered:
            return np.sort(keys), _NO_ORDER
        order = np.argsort(keys, kind="stable")
        return keys.take(order), order
    return _by_radix(np.ascontiguousarray(keys), ordered, low_bit, int(keys.max()).bit_length())


def sort_floats(values: Array) -> tuple[Array, Array]:
    """Return float64 values in ascending order, and their positions. NaN goes last."""
    if on_gpu(values) or values.size < _FEW or np.isnan(values.max()):
        order = np.argsort(values)
        return values.take(order), order
    # Flipping these bits makes the order of the bit patterns that of the numbers.
    bits = np.ascontiguousarray(values).view(np.int64)
    keys = bits ^ (bits >> 63 | -(2**63))
    varying = int(np.bitwise_or.reduce(keys ^ keys[0])) % 2**64
    low, high = max((varying & -varying).bit_length() - 1, 0), varying.bit_length()
    # The leading bits nearly always settle the order, and a merge sort quickly does the rest.
    _, order = _by_radix(keys, True, max(low, high - 4 * _DIGIT_BITS), high)
    values = values.take(order)
    if (values[1:] < values[:-1]).any():
        finer = np.argsort(values, kind="stable")
        return values.take(finer), order.take(finer)
    return values, order
