"""Number the distinct strings or Python objects of a sequence, without sorting its rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import int32, int64, uint64

from fastmetrics.runtime.intrinsics import read
from fastmetrics.runtime.jit import kernel, reads, writes
from fastmetrics.runtime.limits import MAX_LABELS, too_many_labels

_FIXED_WIDTH = np.empty(0, np.int64)
_FEW = 1 << 11
_KERNEL_ROWS = 500  # below this a dict is as quick


@kernel(int64, int64, reads(int64), writes(int32), writes(int32), writes(int64))
def _number_records(
    address: int, width: int, ends: np.ndarray, codes: np.ndarray, table: np.ndarray,
    firsts: np.ndarray,
) -> int:  # fmt: skip
    """Code byte strings of one ``width``, or else with a separator at each of ``ends``.

    Notes the first row of each code. Returns their number, or -1 if ``firsts`` runs out.
    Eight bytes can be read from the start of every string.
    """

    def locate(row: int) -> tuple[int, int]:
        if width:
            return row * width, width
        begin = ends[row - 1] + 1 if row else 0
        return begin, ends[row] - begin

    def tail(begin: int, size: int) -> Any:
        word = read(address, begin + max(size - 8, 0), uint64)
        return word & ((uint64(1) << uint64(8 * size)) - uint64(1) if size < 8 else ~uint64(0))

    mask, multiplier = uint64(table.size - 1), uint64(0x9E3779B97F4A7C15)
    found = 0
    for row in range(codes.size):
        start, length = locate(row)
        last = tail(start, length)
        mixed = last * multiplier
        for offset in range(0, length - 8, 8):
            mixed ^= (mixed >> uint64(29)) ^ read(address, start + offset, uint64)
            mixed *= multiplier
        slot = (((mixed ^ (mixed >> uint64(32))) * multiplier) >> uint64(36)) & mask
        while table[slot]:
            other, other_length = locate(firsts[table[slot] - 1])
            if other_length == length:
                differ = last ^ tail(other, length)
                for offset in range(0, length - 8, 8):
                    here = read(address, start + offset, uint64)
                    differ |= here ^ read(address, other + offset, uint64)
                if not differ:
                    break
            slot = (slot + uint64(1)) & mask
        if not table[slot]:
            if found == firsts.size:
                return -1
            firsts[found] = row
            found += 1
            table[slot] = found
        codes[row] = table[slot] - 1
    return found


def _records(
    buffer: np.ndarray, ends: np.ndarray, rooms: Sequence[int]
) -> tuple[np.ndarray, np.ndarray] | None:
    width = 0 if ends.size else buffer.itemsize
    codes = np.empty(ends.size or buffer.size, np.int32)
    for room in rooms:
        table, firsts = np.zeros(4 * room, np.int32), np.empty(room, np.int64)
        found = _number_records(buffer.ctypes.data, width, ends, codes, table, firsts)
        if found >= 0:
            return codes, firsts[:found]
    return None


def _all_records(
    buffer: np.ndarray, ends: np.ndarray, argument: str
) -> tuple[np.ndarray, np.ndarray]:
    numbered = _records(buffer, ends, (_FEW, _FEW << 5, MAX_LABELS))
    if numbered is None:
        raise too_many_labels(argument)
    return numbered


def number_fixed_width(values: np.ndarray, argument: str) -> tuple[np.ndarray, list[Any]]:
    """Code a flat array of NumPy strings, bytes or times."""
    if values.itemsize < 8:
        values = values.astype("U2" if values.dtype.kind == "U" else "S8")
    values = np.ascontiguousarray(values)
    codes, firsts = _all_records(values, _FIXED_WIDTH, argument)
    distinct = values[firsts]
    return codes, list(distinct) if values.dtype.kind in "mM" else distinct.tolist()


def number_shared_objects(values: np.ndarray) -> tuple[np.ndarray, list[Any]] | None:
    """Code a flat object array by identity, if it repeats a few objects."""
    if values.size < _KERNEL_ROWS:
        return None
    values = np.ascontiguousarray(values)
    numbered = _records(values, _FIXED_WIDTH, (min(_FEW, 1 << values.size.bit_length() - 3),))
    return None if numbered is None else (numbered[0], values[numbered[1]].tolist())


def number_objects(values: Sequence[Any], argument: str) -> tuple[np.ndarray, list[Any]]:
    if len(values) >= _KERNEL_ROWS and isinstance(values[0], str):
        try:
            joined = "\0".join(values).encode(errors="surrogatepass") + bytes(8)
        except TypeError:  # not all are strings
            pass
        else:
            buffer = np.frombuffer(joined, np.uint8)
            ends = np.flatnonzero(buffer[:-7] == 0)
            if ends.size == len(values):  # or else some string holds the separator
                codes, firsts = _all_records(buffer, ends, argument)
                return codes, [values[row] for row in firsts.tolist()]
    try:
        index = {value: code for code, value in enumerate(dict.fromkeys(values))}
    except TypeError as error:
        raise TypeError(f"{argument} must hold one label per row; found an {error}.") from None
    return np.fromiter(map(index.__getitem__, values), np.int32, len(values)), list(index)
