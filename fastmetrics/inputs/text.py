"""Number the distinct strings or Python objects of a sequence, without sorting its rows."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numba import int32, int64, uint64

from fastmetrics.labels.classes import FLATTEN_ADVICE
from fastmetrics.labels.times import in_repeated_hour
from fastmetrics.labels.values import canonical
from fastmetrics.runtime.cores import threads_for
from fastmetrics.runtime.intrinsics import count_bits, read
from fastmetrics.runtime.jit import kernel, reads, writes
from fastmetrics.runtime.limits import MAX_LABELS, too_many_labels
from fastmetrics.runtime.threads import map_tasks

_FEW = 1 << 11
_ROOMS = (_FEW, _FEW << 5, MAX_LABELS)
_KERNEL_ROWS = 500  # below this a dict is as quick
_NO_EDGES = np.empty(0, np.int64)
_ROWS_PER_THREAD = 1 << 16
_SAMPLED_ROWS = 1 << 11

type Numbered = tuple[np.ndarray, list[Any]]  # codes, and the label of each


@kernel(int64, int64, reads(int64), writes(int32), writes(int32), writes(int64, 2))
def _number_records(
    address: int,
    width: int,
    edges: np.ndarray,
    codes: np.ndarray,
    table: np.ndarray,
    firsts: np.ndarray,
) -> tuple[int, int]:
    """Code byte strings of one ``width``; or between ``edges``; or else each ending at a zero byte.

    Notes the row, start, length and tail of the first of each. Returns their number (-1 if
    ``firsts`` runs out) and the bytes read. Eight bytes from each start must be readable.
    """
    mask, multiplier = uint64(table.size - 1), uint64(0x9E3779B97F4A7C15)
    ones = uint64(0x0101010101010101)
    found, start = 0, 0
    for row in range(codes.size):
        length = width
        if edges.size:
            start, length = edges[row], edges[row + 1] - edges[row]
        while not (width or edges.size):
            word = read(address, start + length, uint64)
            zeros = int64((word - ones) & ~word & (ones << uint64(7)))
            length += count_bits((zeros & -zeros) - 1) >> 3
            if zeros:
                break
        tail = read(address, start + max(length - 8, 0), uint64)
        tail &= (uint64(1) << uint64(8 * length)) - uint64(1) if length < 8 else ~uint64(0)
        mixed = tail * multiplier
        for offset in range(0, length - 8, 8):
            mixed ^= (mixed >> uint64(29)) ^ read(address, start + offset, uint64)
            mixed *= multiplier
        slot = (((mixed ^ (mixed >> uint64(32))) * multiplier) >> uint64(36)) & mask
        while table[slot]:
            code = uint64(table[slot] - 1)
            if firsts[code, 2] == length:
                differ = tail ^ uint64(firsts[code, 3])
                for offset in range(0, length - 8, 8):
                    here = read(address, start + offset, uint64)
                    differ |= here ^ read(address, firsts[code, 1] + offset, uint64)
                if not differ:
                    break
            slot = (slot + uint64(1)) & mask
        if not table[slot]:
            if found == len(firsts):
                return -1, start
            firsts[found, 0], firsts[found, 1] = row, start
            firsts[found, 2], firsts[found, 3] = length, int64(tail)
            found += 1
            table[slot] = found
        codes[row] = table[slot] - 1
        start += length + (width == 0)
    return found, start


def _records(
    buffer: np.ndarray, width: int, count: int, rooms: Sequence[int], edges: np.ndarray = _NO_EDGES
) -> tuple[np.ndarray, np.ndarray, int] | None:
    """Return the codes, the first row of each and the bytes read; None if there is no room."""
    codes = np.empty(count, np.int32)
    for room in rooms:
        table, firsts = np.zeros(4 * room, np.int32), np.empty((room, 4), np.int64)
        found, size = _number_records(buffer.ctypes.data, width, edges, codes, table, firsts)
        if found >= 0:
            return codes, firsts[:found, 0], size
    return None


def number_fixed_width(values: np.ndarray, argument: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the codes of a flat array of strings, bytes or times, and the first row of each."""
    if values.itemsize < 8:
        values = values.astype("U2" if values.dtype.kind == "U" else "S8")
    values = np.ascontiguousarray(values)
    numbered = _records(values, values.itemsize, values.size, _ROOMS)
    if numbered is None:
        raise too_many_labels(argument)
    return numbered[:2]


def number_between(
    buffer: np.ndarray, edges: np.ndarray, argument: str
) -> tuple[np.ndarray, np.ndarray]:
    """Likewise for the strings between neighbouring edges in a buffer of bytes, as in Arrow."""
    if buffer.size < edges[-1] + 8:  # the kernel reads whole words
        buffer, edges = np.pad(buffer[edges[0] : edges[-1]], (0, 8)), edges - edges[0]
    numbered = _records(buffer, 0, edges.size - 1, _ROOMS, edges)
    if numbered is None:
        raise too_many_labels(argument)
    return numbered[:2]


def number_few_hashes(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Likewise for 64-bit hashes, if they are so few that the chance of a clash is below 1e-12."""
    numbered = _records(np.ascontiguousarray(hashes), 8, hashes.size, (_FEW,))
    return None if numbered is None else numbered[:2]


def in_parts(number: Callable[[slice], Numbered], rows: int) -> Numbered:
    """Number the labels of a long column in threads. Each part lists its own labels again."""
    threads = threads_for(rows, _ROWS_PER_THREAD)
    # With many labels, most of the time would go on those lists.
    if threads < 2 or len(number(slice(_SAMPLED_ROWS))[1]) > _SAMPLED_ROWS // 8:
        return number(slice(rows))
    parts = [slice(rows * part // threads, rows * (part + 1) // threads) for part in range(threads)]
    found = map_tasks(number, parts, threads)
    labels = [label for _, own in found for label in own]
    codes, first = np.empty(rows, np.min_scalar_type(len(labels))), 0
    for part, (own_codes, own_labels) in zip(parts, found, strict=True):
        codes[part] = own_codes
        codes[part] += first
        first += len(own_labels)
    return codes, labels


def number_shared_objects(values: np.ndarray) -> tuple[np.ndarray, list[Any]] | None:
    """Code a flat object array by identity, if it repeats a few objects."""
    if values.size < _KERNEL_ROWS:
        return None
    values, room = np.ascontiguousarray(values), min(_FEW, 1 << values.size.bit_length() - 3)
    numbered = _records(values, values.itemsize, values.size, (room,))
    return None if numbered is None else (numbered[0], values[numbered[1]].tolist())


def number_objects(values: Sequence[Any], argument: str) -> tuple[np.ndarray, list[Any]]:
    if len(values) >= _KERNEL_ROWS and (strings := _number_strings(values, argument)):
        return strings
    with suppress(TypeError):  # arrays of no dimensions cannot be hashed
        index = {value: code for code, value in enumerate(dict.fromkeys(values))}
        if set(map(type, index)) == {str} or not any(map(_equals_too_much, index)):
            return _coded_by(index, values)
    values = list(map(canonical, values))
    try:
        return _coded_by({value: code for code, value in enumerate(dict.fromkeys(values))}, values)
    except TypeError:
        raise several_labels_a_row(argument) from None


def several_labels_a_row(argument: str) -> ValueError:
    return ValueError(
        f"The rows of {argument} are sequences, but must be single labels. {FLATTEN_ADVICE}"
    )


def _equals_too_much(value: Any) -> bool:
    """Whether Python may take this value for another that is a different label."""
    return any(map(_equals_too_much, value)) if type(value) is tuple else in_repeated_hour(value)


def _coded_by(index: dict[Any, int], values: Sequence[Any]) -> tuple[np.ndarray, list[Any]]:
    return np.fromiter(map(index.__getitem__, values), np.int32, len(values)), list(index)


def _number_strings(values: Sequence[Any], argument: str) -> tuple[np.ndarray, list[Any]] | None:
    """Code strings as one buffer, which is quicker than hashing each object."""
    count = len(values)
    try:
        joined = "\0".join(values).encode(errors="surrogatepass") + bytes(9)
    except TypeError:  # not all are strings
        return None
    numbered = _records(np.frombuffer(joined, np.uint8), 0, count, _ROOMS)
    if numbered is None:
        raise too_many_labels(argument)
    codes, firsts, size = numbered
    # A string that holds a zero byte makes the kernel stop short.
    return (codes, [values[row] for row in firsts.tolist()]) if size == len(joined) - 8 else None
