"""One call that counts a short input whole, where planning would cost more than counting."""

import numpy as np
from numba import int64, uint64

from fastmetrics.runtime.intrinsics import array_at, stack_words
from fastmetrics.runtime.jit import kernel, reads, writes

SHORT_ROWS = 150_000
SHORT_LABELS = 32


@kernel(reads(int64), reads(int64), int64, writes(int64))
def count_short(truth: np.ndarray, guess: np.ndarray, always: int, out: np.ndarray) -> int:
    """Write the K x K table of the labels that occur, and return a bit for each of them.

    ``always`` has bits for 0 and 1 if they get a place regardless. Labels past 31 return 0.
    """
    bits = 0
    for i in range(truth.size):
        bits |= truth[i] | guess[i]
    if not 0 <= bits < SHORT_LABELS:
        return 0
    shift = 1
    while bits >> shift:
        shift += 1
    size = 1 << shift
    # Masking keeps the writes inside the table even if another thread changes the labels.
    mask = uint64(size * size - 1)
    copies = 4 if truth.size > 8 * size * size else 1
    table = array_at(stack_words(4096), copies * size * size, int64)
    for cell in range(table.size):
        table[cell] = 0
    for i in range(truth.size):
        cell_number = uint64((truth[i] << shift) + guess[i]) & mask
        table[cell_number * uint64(copies) + uint64(i & (copies - 1))] += 1
    used = always
    for cell in range(size * size):
        total = 0
        for copy in range(copies):
            total += table[cell * copies + copy]
        table[cell] = total
        if total:
            used |= (1 << (cell >> shift)) | (1 << (cell & (size - 1)))
    written = 0
    for true in range(size):
        for predicted in range(size if (used >> true) & 1 else 0):
            if (used >> predicted) & 1:
                out[written] = table[(true << shift) + predicted]
                written += 1
    return used
