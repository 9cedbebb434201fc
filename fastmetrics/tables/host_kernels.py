"""Loops over counted tables whose axes are too short for NumPy to reduce quickly."""

from functools import cache
from math import prod

import numba
import numpy as np

from fastmetrics.runtime.jit import Kernel, compile_kernel, reads, writes


@cache
def _margins_kernel(dtype: np.dtype) -> Kernel:
    def margins(counts: np.ndarray, out: np.ndarray) -> None:
        for table in range(counts.shape[0]):
            for true in range(counts.shape[1]):
                for predicted in range(counts.shape[2]):
                    count = counts[table, true, predicted]
                    if true == predicted:
                        out[0, true, table] = count
                    else:
                        out[1, true, table] += count
                        out[2, predicted, table] += count

    kind = numba.from_dtype(dtype)
    return compile_kernel(margins, (reads(kind, 3), writes(kind, 3)), dtype.name)


def dense_margins(counts: np.ndarray) -> np.ndarray:
    *batch, size, _ = counts.shape
    tables = prod(batch)
    out = np.zeros((3, size, tables), counts.dtype)
    _margins_kernel(counts.dtype)(np.ascontiguousarray(counts).reshape(tables, size, size), out)
    return out.reshape(3, size, *batch)
