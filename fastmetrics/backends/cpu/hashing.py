"""An open-addressed table from int64 keys to int64 values, as pairs in one flat array.

Keys are stored with the sign bit flipped, so that zeroed memory reads as empty.
"""

import numpy as np
from numba import int64, uint64
from numba.extending import register_jitable

from fastmetrics.backends.protocol import MISSING
from fastmetrics.runtime.jit import kernel, reads, writes


def empty_table(keys: int) -> np.ndarray:
    # Collisions cost a mispredicted branch each, so small tables are kept very sparse.
    slots = max(2 * keys, min(16 * keys, 1 << 15), 256)
    return np.zeros(2 << (slots - 1).bit_length(), np.int64)


@register_jitable(forceinline=True)
def find_slot(table: np.ndarray, key: int) -> int:
    """Return the position of the key's pair, or of the empty pair where it belongs."""
    mask = uint64(table.size - 2)
    mixed = (uint64(key) ^ (uint64(key) >> uint64(32))) * uint64(0x9E3779B97F4A7C15)
    slot = (mixed >> uint64(36)) & mask
    while table[slot] != key ^ MISSING and table[slot] != 0:
        slot = (slot + uint64(2)) & mask
    return int64(slot)


@kernel(reads(int64), writes(int64))
def _number(keys: np.ndarray, table: np.ndarray) -> None:
    for code in range(keys.size):
        slot = find_slot(table, keys[code])
        table[slot] = keys[code] ^ MISSING
        table[slot + 1] = code + 1


def code_table(keys: np.ndarray) -> np.ndarray:
    """Map each key to its position plus one."""
    table = empty_table(keys.size)
    _number(keys, table)
    return table


def keys_in(table: np.ndarray) -> np.ndarray:
    stored = table[::2]
    return stored[stored != 0] ^ MISSING
