"""Describe arrays to a back end by address, so that no shape or stride needs a copy."""

from collections.abc import Sequence
from math import prod

import numpy as np

from fastmetrics.backends.protocol import ADDRESS, DTYPE_CODES
from fastmetrics.runtime.arrays import Array, address


def make_plan(blocks: Sequence[Sequence[Array]], outer: tuple[int, ...]) -> np.ndarray:
    """Lay out runs along the last axis of each block's columns, broadcast over ``outer``."""
    starts = {id(array): array for block in blocks for array in block}
    fields = {key: (address(a), a.strides[-1], DTYPE_CODES[a.dtype]) for key, a in starts.items()}
    plan = np.array([[fields[id(array)] for array in block] for block in blocks], np.int64)
    if prod(outer) == 1:
        return plan
    plan = plan.repeat(prod(outer), axis=0)
    spread = plan.reshape(len(blocks), *outer, *plan.shape[1:])
    for number, block in enumerate(blocks):
        for column, array in enumerate(block):
            for depth in range(2, array.ndim + 1):
                if array.shape[-depth] > 1:
                    steps = np.arange(array.shape[-depth]) * array.strides[-depth]
                    spread[number, ..., column, ADDRESS] += steps.reshape(-1, *[1] * (depth - 2))
    return plan
