"""The host's kernels that find which codes occur in raw counts, and move counts to their places."""

from functools import cache

import numba
import numpy as np
from numba import int64, uint8, uint64
from numba.extending import register_jitable

from fastmetrics.runtime.jit import Kernel, compile_kernel, kernel, reads, unchecked, writes
from fastmetrics.runtime.limits import MIN_WEIGHT


@register_jitable(forceinline=True)
def _first_class(codes: np.ndarray) -> int:
    """Return where the classes start among the flags, or among the places."""
    start = 0
    for grouping in range(codes.size - 1):
        start += codes[grouping]
    return start


@register_jitable(forceinline=True)
def _flag_groups(table: int, codes: np.ndarray, flags: bytearray) -> None:
    """Flag the groups of one square table, which are the last digits of its number."""
    end = _first_class(codes)
    for grouping in range(codes.size - 2, -1, -1):
        end -= codes[grouping]
        flags[end + table % codes[grouping]] = 1
        table //= codes[grouping]


@register_jitable(forceinline=True)
def _moved_table(table: int, codes: np.ndarray, places: np.ndarray, sizes: np.ndarray) -> int:
    """Return the new number of one square table, or -1 if one of its groups does not occur."""
    end, moved, scale = _first_class(codes), 0, 1
    for grouping in range(codes.size - 2, -1, -1):
        end -= codes[grouping]
        place = places[end + table % codes[grouping]]
        if place < 0:
            return -1
        moved += place * scale
        scale *= sizes[grouping]
        table //= codes[grouping]
    return moved + table * scale


_FLAGS = numba.types.ByteArray(uint8, 1, "C")


@cache
def flag_binned_kernel(layout: str, dtype: np.dtype) -> Kernel:
    margins = layout == "margins"

    def flag_binned(values: np.ndarray, codes: np.ndarray, flags: bytearray) -> None:
        size = codes[-1]
        width, classes = 3 if margins else size, _first_class(codes)
        for table in range(values.size // (size * width)):
            table_is_used = False
            for cell in range(size * width):
                table_is_used |= values[uint64(table * size * width + cell)] != 0
            for true in range(size if table_is_used else 0):
                row, row_is_used = (table * size + true) * width, False
                for column in range(width):
                    row_is_used |= values[uint64(row + column)] != 0
                if row_is_used:
                    flags[classes + true] = 1
                    for predicted in range(0 if margins else size):
                        flags[uint64(classes + predicted)] |= values[uint64(row + predicted)] != 0
            if table_is_used:
                _flag_groups(table, codes, flags)

    signature = reads(numba.from_dtype(dtype)), reads(int64), _FLAGS
    return unchecked(compile_kernel(flag_binned, signature, f"{layout}_{dtype}"))


@kernel(reads(int64), reads(int64), _FLAGS)
def flag_sparse(index: np.ndarray, codes: np.ndarray, flags: bytearray) -> None:
    size, classes = uint64(codes[-1]), uint64(_first_class(codes))
    for cell in range(index.size):
        row = uint64(index[cell]) // size
        flags[classes + row % size] = flags[classes + uint64(index[cell]) % size] = 1
        _flag_groups(int64(row // size), codes, flags)


@cache
def move_binned_kernel(layout: str, dtype: np.dtype) -> Kernel:
    margins, least = layout == "margins", MIN_WEIGHT if dtype.kind == "f" else 1

    def move_binned(
        values: np.ndarray, codes: np.ndarray, places: np.ndarray, sizes: np.ndarray,
        out: np.ndarray,
    ) -> None:  # fmt: skip
        """What only rows of weight zero have added to stays zero."""
        width, size = 3 if margins else codes[-1], sizes[-1]
        tables, classes = values.size // (codes[-1] * width), _first_class(codes)
        for table in range(tables):
            new_table = _moved_table(table, codes, places, sizes)
            for true in range(codes[-1] if new_table >= 0 else 0):
                new_true, row = places[classes + true], (table * codes[-1] + true) * width
                for column in range(width if new_true >= 0 else 0):
                    value = values[uint64(row + column)]
                    if margins:
                        target = (column * size + new_true) * tables + table
                    else:
                        target = (new_table * size + new_true) * size + places[classes + column]
                    if value >= least:
                        out[uint64(target)] += value  # the ignored label can have two codes

    item = numba.from_dtype(dtype)
    signature = reads(item), reads(int64), reads(int64), reads(int64), writes(item)
    return unchecked(compile_kernel(move_binned, signature, f"{layout}_{dtype}"))


@kernel(reads(int64), reads(int64), reads(int64), reads(int64), writes(int64))
def move_sparse(
    index: np.ndarray, codes: np.ndarray, places: np.ndarray, sizes: np.ndarray, out: np.ndarray
) -> None:
    width, classes = uint64(codes[-1]), uint64(_first_class(codes))
    for cell in range(index.size):
        row = uint64(index[cell]) // width
        table = _moved_table(int64(row // width), codes, places, sizes)
        true, predicted = (
            places[classes + row % width],
            places[classes + uint64(index[cell]) % width],
        )
        out[cell] = (table * sizes[-1] + true) * sizes[-1] + predicted
