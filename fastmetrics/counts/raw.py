"""Counts as a back end leaves them, by code, and their move to the positions of their labels."""

from dataclasses import dataclass
from functools import cache
from math import prod
from typing import Literal

import numba
import numpy as np
from numba import int64, uint8, uint64
from numba.extending import register_jitable

from fastmetrics.counts.layouts import (
    Cells,
    Counts,
    Dense,
    Margins,
    Sparse,
    check_margins_size,
    split_index,
    suits_dense,
    total_cells,
)
from fastmetrics.runtime.arrays import Array, Shape
from fastmetrics.runtime.jit import Kernel, compile_kernel, kernel, reads, unchecked, writes
from fastmetrics.runtime.limits import MAX_TABLES_BY_CLASSES, MIN_WEIGHT

Layout = Literal["dense", "margins", "sparse"]


@dataclass(slots=True)
class RawCounts:
    """Flat int64 counts, or float64 sums of weights.

    Dense values run over (tables, *groups, true, predicted), and margins over (tables, class, 3).
    Sparse values go with their ascending positions in the dense order.
    """

    layout: Layout
    codes: np.ndarray  # how many there are for each grouping, and then for the classes
    values: Array
    index: Array | None = None


@dataclass(slots=True)
class Placing:
    """Where the codes belong: those of each grouping one after another, and then the classes'."""

    places: np.ndarray  # -1 for a code that does not occur
    shape: Shape  # how many labels each grouping has, and how many classes there are
    sizes: np.ndarray  # the same, for kernels
    keeps_order: bool


def occurring(raw: RawCounts, assumed: bytes) -> bytes:
    """Return a flag for each code, laid out like the places: whether it is assumed or met."""
    flags = bytearray(assumed)
    if raw.index is None:
        _flag_binned(raw.layout, raw.values.dtype)(raw.values, raw.codes, flags)
    else:
        _flag_sparse(raw.index, raw.codes, flags)
    return bytes(flags)


def placed(raw: RawCounts, placing: Placing, batch: Shape) -> Counts:
    """Arrange counts by label. Each grouping adds an axis to the batch."""
    batch, size, values = batch + placing.shape[:-1], placing.shape[-1], raw.values
    counts: Dense | Margins
    if raw.layout == "margins":
        if prod(batch) * size > MAX_TABLES_BY_CLASSES:
            check_margins_size(prod(batch), size)
        counts = Margins(np.zeros((3, size, *batch), values.dtype))
    elif raw.index is None and suits_dense(prod(batch) * size * size, values.size):
        counts = Dense(np.zeros((*batch, size, size), values.dtype))
    else:
        return _placed_cells(raw, placing, batch)
    move = _move_binned(raw.layout, values.dtype)
    move(values, raw.codes, placing.places, placing.sizes, counts.values.ravel())
    return counts


def _placed_cells(raw: RawCounts, placing: Placing, batch: Shape) -> Counts:
    size, values, index = placing.shape[-1], raw.values, raw.index
    if prod(batch) * size * size >= 2**63:
        check_margins_size(prod(batch), size)
    if index is None:
        index = np.flatnonzero(values)
        values = values[index]
    if values.dtype.kind == "f":
        has_weight = values >= MIN_WEIGHT
        index, values = index[has_weight], values[has_weight]
    moved = np.empty_like(index)
    _move_sparse(index, raw.codes, placing.places, placing.sizes, moved)
    if placing.keeps_order and not suits_dense(prod(batch) * size * size, moved.size):
        return Sparse(batch, size, moved, values)
    return total_cells(batch, size, Cells(*split_index(moved, size), values))


@register_jitable(forceinline=True)
def _flag_groups(table: int, codes: np.ndarray, flags: bytearray) -> None:
    """Flag the groups of one square table, which are the last digits of its number."""
    end = len(flags) - codes[-1]
    for grouping in range(codes.size - 2, -1, -1):
        end -= codes[grouping]
        flags[end + table % codes[grouping]] = 1
        table //= codes[grouping]


@register_jitable(forceinline=True)
def _moved_table(table: int, codes: np.ndarray, places: np.ndarray, sizes: np.ndarray) -> int:
    """Return the new number of one square table, or -1 if one of its groups does not occur."""
    end, moved, scale = places.size - codes[-1], 0, 1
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
def _flag_binned(layout: Layout, dtype: np.dtype) -> Kernel:
    margins = layout == "margins"

    def flag_binned(values: np.ndarray, codes: np.ndarray, flags: bytearray) -> None:
        size = codes[-1]
        width, classes = 3 if margins else size, len(flags) - size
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
def _flag_sparse(index: np.ndarray, codes: np.ndarray, flags: bytearray) -> None:
    size, classes = uint64(codes[-1]), uint64(len(flags) - codes[-1])
    for cell in range(index.size):
        row = uint64(index[cell]) // size
        flags[classes + row % size] = flags[classes + uint64(index[cell]) % size] = 1
        _flag_groups(int64(row // size), codes, flags)


@cache
def _move_binned(layout: Layout, dtype: np.dtype) -> Kernel:
    margins, least = layout == "margins", MIN_WEIGHT if dtype.kind == "f" else 1

    def move_binned(
        values: np.ndarray, codes: np.ndarray, places: np.ndarray, sizes: np.ndarray,
        out: np.ndarray,
    ) -> None:  # fmt: skip
        """What only rows of weight zero have added to stays zero."""
        width, size = 3 if margins else codes[-1], sizes[-1]
        tables, classes = values.size // (codes[-1] * width), places.size - codes[-1]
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
                        out[uint64(target)] = value

    item = numba.from_dtype(dtype)
    signature = reads(item), reads(int64), reads(int64), reads(int64), writes(item)
    return unchecked(compile_kernel(move_binned, signature, f"{layout}_{dtype}"))


@kernel(reads(int64), reads(int64), reads(int64), reads(int64), writes(int64))
def _move_sparse(
    index: np.ndarray, codes: np.ndarray, places: np.ndarray, sizes: np.ndarray, out: np.ndarray
) -> None:
    width, classes = uint64(codes[-1]), uint64(places.size - codes[-1])
    for cell in range(index.size):
        row = uint64(index[cell]) // width
        table = _moved_table(int64(row // width), codes, places, sizes)
        true, predicted = (
            places[classes + row % width],
            places[classes + uint64(index[cell]) % width],
        )
        out[cell] = (table * sizes[-1] + true) * sizes[-1] + predicted
