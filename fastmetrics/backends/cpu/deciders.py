"""Decide a tile of labels from their scores. Kernels call these by address, as they do loaders."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numba
import numpy as np
from numba import int32, int64
from numba.core.ccallback import CFunc

from fastmetrics.backends.cpu.loaders import TILE
from fastmetrics.backends.protocol import MISSING, Decision
from fastmetrics.runtime.heights import height_of, highest_adjacent
from fastmetrics.runtime.intrinsics import array_at, prefetch, read, stack_words, swap_bytes
from fastmetrics.runtime.jit import compile_callback

_INFINITIES = {"f2": 0x7C00, "V2": 0x7F80, "f4": 0xFF << 23, "f8": 0x7FF << 52}
_FEW_CLASSES = 7  # up to here a vector holds several rows, and beyond it a part of one row
_VECTOR_BYTES = _LINE_BYTES = 64
_PLANES_AHEAD = 4
# The first score, the stride, the rows, the keys to write, the class stride or the cuts' address,
# and how many classes or cuts there are.
_SIGNATURE = numba.void(*[int64] * 6)


class _Format(NamedTuple):
    bits: type[np.integer]  # holds a score
    height: type[np.integer]
    infinity: int
    nan: int  # the height from which a score is missing; 0 if none can be
    swapped: bool


def _format_of(dtype: np.dtype) -> _Format:
    infinity = _INFINITIES.get(f"{dtype.kind}{dtype.itemsize}", 0)
    height = np.dtype(f"i{dtype.itemsize}").type
    bits = np.dtype(f"u{dtype.itemsize}").type if dtype.kind in "bu" else height
    return _Format(
        bits, height, infinity, np.iinfo(height).max if infinity else 0, not dtype.isnative
    )


def decider_address(decision: Decision) -> int:
    if decision.cuts is not None:
        return _cutter(decision.dtype).address
    lanes = min(1 << decision.classes.bit_length() - 1, _VECTOR_BYTES // decision.dtype.itemsize)
    few = decision.classes <= _FEW_CLASSES
    return _chooser(decision.dtype, decision.classes if few else 0, 2 if few else lanes).address


def _compiled(function: Callable[..., None], dtype: np.dtype, variant: str = "") -> CFunc:
    name = f"{dtype.kind}{dtype.itemsize}_{dtype.isnative:d}{variant}"
    return compile_callback(function, _SIGNATURE, name)


@cache
def _cutter(dtype: np.dtype) -> CFunc:
    bits, height, infinity, nan, swapped = _format_of(dtype)
    width = dtype.itemsize

    def cut(source: int, stride: int, count: int, target: int, cuts_at: int, cuts: int) -> None:
        heights, keys = array_at(stack_words(TILE), count, height), array_at(target, count, int64)

        def load(step: int) -> None:
            for row in range(count):
                raw = read(source, row * step, bits)
                heights[row] = height_of(swap_bytes(raw) if swapped else raw, infinity)
                keys[row] = 0

        if stride == width:  # a constant stride lets the loop use vector loads
            load(width)
        else:
            load(stride)
        for number in range(cuts):
            least = height_of(read(cuts_at, number * width, bits), infinity)
            for row in range(count):
                is_missing = infinity != 0 and heights[row] == nan
                keys[row] = MISSING if is_missing else keys[row] + (heights[row] >= least)

    return _compiled(cut, dtype)


@cache
def _chooser(dtype: np.dtype, few_classes: int, lanes: int) -> CFunc:
    bits, height, infinity, nan, swapped = _format_of(dtype)
    width = dtype.itemsize

    def choose(
        source: int, stride: int, count: int, target: int, class_stride: int, classes: int
    ) -> None:
        keys = array_at(target, count, int64)

        def height_at(offset: int) -> int:
            raw = read(source, offset, bits)
            return height_of(swap_bytes(raw) if swapped else raw, infinity)

        def key_of(winner: int, highest: int) -> int:
            return MISSING if infinity != 0 and highest == nan else winner

        if few_classes and class_stride == width and stride == few_classes * width:
            for row in range(count):
                winner, highest = 0, height_at(row * few_classes * width)
                for position in range(1, few_classes):
                    own = height_at((row * few_classes + position) * width)
                    winner, highest = position if own > highest else winner, max(own, highest)
                keys[row] = key_of(winner, highest)
            return

        if not (few_classes or swapped) and class_stride == width:
            for row in range(count):
                start = source + row * stride
                winner, highest = highest_adjacent(start, classes, bits, infinity, lanes)
                keys[row] = key_of(winner, highest)
            return

        # Otherwise each class has a plane of scores, and those are compared one after another.
        best = array_at(stack_words(TILE), count, height)
        winners = array_at(stack_words(TILE), count, int32)

        def compare(position: int, step: int) -> None:
            for row in range(count):
                own = height_at(position * class_stride + row * step)
                winners[row] = position if own > best[row] else winners[row]
                best[row] = max(own, best[row])

        for row in range(count):
            best[row], winners[row] = np.iinfo(height).min, 0
        for position in range(classes):
            if stride == width:
                tiles, plane = divmod(position + _PLANES_AHEAD, classes)
                ahead = source + plane * class_stride + tiles * count * width
                for line in range(0, count * width, _LINE_BYTES):
                    prefetch(ahead + line)
                compare(position, width)
            else:
                compare(position, stride)
        for row in range(count):
            keys[row] = key_of(winners[row], best[row])

    return _compiled(choose, dtype, f"_{few_classes}_{lanes}")
