"""One call that counts a short input whole, where planning would cost more than counting."""

import numpy as np
from numba import int64, uint32

from fastmetrics.runtime.intrinsics import array_at, stack_words
from fastmetrics.runtime.jit import kernel, reads, writes

SHORT_ROWS = 150_000
SHORT_LABELS = 32
_TILE = 512


@kernel(reads(int64), reads(int64), int64, int64, writes(int64))
def count_short(
    truth: np.ndarray, guess: np.ndarray, always: int, ignored: int, out: np.ndarray
) -> int:
    """Write the K x K table of the labels that occur, and return a bit for each of them.

    Labels with a bit in ``always`` get a place regardless. Returns 0 if any lies outside 0 to 31.
    ``ignored`` is such a true label, whose rows are dropped; or 0 for none.
    """
    bits = 0
    while always >> bits > 1:
        bits += 1
    for i in range(truth.size):
        bits |= 0 if (truth[i] == ignored) & (ignored != 0) else truth[i] | guess[i]
    if not 0 <= bits < SHORT_LABELS:
        return 0
    shift = 1
    while bits >> shift:
        shift += 1
    size = 1 << shift
    # Masking keeps the writes inside the table even if another thread changes the labels.
    mask = size * size - 1
    copies = 4 if truth.size > 8 * size * size else 1
    table = array_at(stack_words(4097), copies * size * size + 1, int64)
    for cell in range(table.size):
        table[cell] = 0
    places = array_at(stack_words(_TILE), _TILE, uint32)
    for start in range(0, truth.size, _TILE):
        actual, called = truth[start : start + _TILE], guess[start : start + _TILE]
        for i in range(actual.size):
            place = ((actual[i] << shift) + called[i] & mask) * copies + (i & copies - 1)
            places[i] = table.size - 1 if (actual[i] == ignored) & (ignored != 0) else place
        for i in range(actual.size):
            table[places[i]] += 1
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
