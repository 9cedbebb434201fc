"""Counts as a back end leaves them, by code, and their move to the positions of their labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import Literal

import numpy as np

from fastmetrics.counts.code_kernels import (
    flag_binned_kernel,
    flag_sparse,
    move_binned_kernel,
    move_sparse,
)
from fastmetrics.counts.layouts import (
    Cells,
    Counts,
    Dense,
    Margins,
    Sparse,
    check_margins_size,
    settled,
    split_index,
    suits_dense,
    total_cells,
)
from fastmetrics.runtime.arrays import Array, Shape, cupy, on_gpu, to_host
from fastmetrics.runtime.limits import MAX_TABLES_BY_CLASSES, MIN_WEIGHT

Layout = Literal["dense", "margins", "sparse"]


@dataclass(slots=True)
class RawCounts:
    """Flat int64 counts, or float64 sums of weights.

    Dense values run over (tables, *groups, true, predicted), and margins over (tables, class, 3).
    Sparse values go with their ascending positions in the dense order. The class codes may stop
    short of the job's, after the last that occurs.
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
    if type(raw.values) is not np.ndarray:
        met = _occurring_on_gpu(raw)
        np.frombuffer(flags, bool, met.size)[met] = True
    elif raw.index is None:
        flag_binned_kernel(raw.layout, raw.values.dtype)(raw.values, raw.codes, flags)
    else:
        flag_sparse(raw.index, raw.codes, flags)
    return bytes(flags)


def placed(raw: RawCounts, placing: Placing, batch: Shape) -> Counts:
    """Arrange counts by label. Each grouping adds an axis to the batch."""
    batch, size, values = batch + placing.shape[:-1], placing.shape[-1], raw.values
    counts: Dense | Margins
    if raw.layout == "margins" and prod(batch) * size > MAX_TABLES_BY_CLASSES:
        check_margins_size(prod(batch), size)
    if type(values) is not np.ndarray:
        return _placed_on_gpu(raw, placing, batch)
    if raw.layout == "margins":
        counts = Margins(np.zeros((3, size, *batch), values.dtype))
    elif raw.index is None and suits_dense(prod(batch) * size * size, values.size):
        counts = Dense(np.zeros((*batch, size, size), values.dtype))
    else:
        return _placed_cells(raw, placing, batch)
    move = move_binned_kernel(raw.layout, values.dtype)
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
    if on_gpu(index):
        moved = _moved_on_gpu(raw, index, placing)
    else:
        moved = np.empty_like(index)
        move_sparse(index, raw.codes, placing.places, placing.sizes, moved)
    if placing.keeps_order and not suits_dense(prod(batch) * size * size, moved.size):
        return Sparse(batch, size, moved, values)
    return total_cells(batch, size, Cells(*split_index(moved, size), values))


def _digits(raw: RawCounts, index: Array) -> Iterator[tuple[int, Array]]:
    """Yield the encoding of each digit of some positions, last first, and its codes among all."""
    starts, last = [0, *raw.codes.cumsum().tolist()], raw.codes.size - 1
    if raw.layout == "margins":
        index, encodings = index // 3, [last]
    else:
        encodings = [last, *range(last, -1, -1)]
    for number in encodings:
        index, code = np.divmod(index, int(raw.codes[number]))
        yield number, code + starts[number] if number else code


def _occurring_on_gpu(raw: RawCounts) -> np.ndarray:
    flags = cupy().zeros(int(raw.codes.sum()), bool)
    for _, code in _digits(raw, np.flatnonzero(raw.values) if raw.index is None else raw.index):
        flags[code] = True
    return to_host(flags)


def _moved_on_gpu(raw: RawCounts, index: Array, placing: Placing) -> Array:
    places, moved, scale = cupy().asarray(placing.places), 0, 1
    for number, code in _digits(raw, index):
        moved, scale = moved + places[code] * scale, scale * placing.shape[number]
    return moved + index // (prod(raw.codes.tolist()) * int(raw.codes[-1])) * scale


def _placed_on_gpu(raw: RawCounts, placing: Placing, batch: Shape) -> Counts:
    size, codes, values = placing.shape[-1], raw.codes.tolist(), raw.values
    if values.dtype.kind == "f":
        values = np.where(values >= MIN_WEIGHT, values, 0.0)
    if raw.layout == "margins":
        (used,) = np.nonzero(placing.places[: codes[0]] >= 0)
        source, target = cupy().asarray(np.stack([used, placing.places[used]]))
        margins = cupy().zeros((3, size, prod(batch)), values.dtype)
        margins[:, target] = values.reshape(-1, codes[0], 3).T[:, source]
        return Margins(margins.reshape(3, size, *batch))
    in_place = placing.keeps_order and list(placing.shape) == codes
    if raw.index is None and in_place and (placing.places[: sum(codes)] >= 0).all():
        return settled(Dense(values.reshape(*batch, size, size)))
    return settled(_placed_cells(raw, placing, batch))
