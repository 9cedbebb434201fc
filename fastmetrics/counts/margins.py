"""From cells to margins, and from margins to the counts of each class against the rest.

The host has kernels for both, since NumPy is slow along axes as short as these.
"""

from functools import cache
from math import prod

import numba
import numpy as np
from numba import uint64
from numba.extending import register_jitable

from fastmetrics.runtime.arrays import Array, namespace, on_gpu
from fastmetrics.runtime.jit import Kernel, compile_kernel, reads, unchecked, writes

# Margins are (3, K, *batch): true positives, false negatives and false positives.
TP, FN, FP = range(3)
# `against_the_rest` adds these two for each class, and gives the other three for each table.
TN, SUPPORT = 3, 4
SCALE, TRUE_CLASSES, PREDICTED_CLASSES = range(3)
_TOTAL, _MINOR_SUPPORT, _MINOR_PREDICTED, _TABLE_ROWS = range(3, 7)  # the kernel's scratch space
# The rest of a class with more than this share is added up, since total - class would be noise.
_DOMINANT = 0.75


def dense_margins(cells: Array) -> Array:
    """Return the margins of contiguous tables, (*batch, K, K)."""
    size, batch = cells.shape[-1], cells.shape[:-2]
    if on_gpu(cells):
        classes = namespace(cells).arange(size)
        errors = cells * (classes[:, None] != classes)
        margins = np.stack([cells[..., classes, classes], errors.sum(-1), errors.sum(-2)])
        return np.moveaxis(margins, -1, 1)
    margins = np.zeros((3, size, *batch), cells.dtype)
    _margins_kernel(cells.dtype)(cells.ravel(), margins.ravel(), size, prod(batch))
    return margins


@cache
def _margins_kernel(dtype: np.dtype) -> Kernel:
    def add_margins(cells: np.ndarray, margins: np.ndarray, size: int, tables: int) -> None:
        for table in range(tables):
            for true in range(size):
                row = cells[(table * size + true) * size :]
                misses = 0
                for predicted in range(size):
                    error = row[predicted] if predicted != true else 0
                    misses += error
                    margins[uint64((FP * size + predicted) * tables + table)] += error
                margins[(TP * size + true) * tables + table] = row[true]
                margins[(FN * size + true) * tables + table] = misses

    item = numba.from_dtype(dtype)
    signature = reads(item), writes(item), numba.int64, numba.int64
    return unchecked(compile_kernel(add_margins, signature, dtype.name))


def against_the_rest(margins: Array, weighted: bool) -> tuple[Array, Array]:
    """Return five float64 counts per class, (5, K, *batch), and three figures per table.

    Sums of weights are divided by their total, the scale, so that products of them stay in range.
    """
    if on_gpu(margins):
        total = margins[:FP].sum((0, 1))
        scale = np.where((total > 0) & weighted, total, 1.0)
        tp, fn, fp = margins / scale
        per_class = np.stack([tp, fn, fp, true_negatives(tp, fn, fp), tp + fn])
        return per_class, np.stack([scale, (tp + fn > 0).sum(0), (tp + fp > 0).sum(0)])
    shape = margins.shape
    per_class, per_table = np.empty((5, *shape[1:])), np.zeros((_TABLE_ROWS, *shape[2:]))
    kernel = _against_the_rest_kernel(margins.dtype, weighted)
    kernel(margins.ravel(), per_class.ravel(), per_table.ravel())
    return per_class, per_table


def true_negatives(tp: Array, fn: Array, fp: Array) -> Array:
    """Take each class's true negatives from the smaller of its two complements."""
    negatives, predicted_negatives = rest_of(tp + fn), rest_of(tp + fp)
    smaller = np.where(predicted_negatives < negatives, predicted_negatives - fn, negatives - fp)
    return np.maximum(smaller, 0)


def rest_of(sizes: Array) -> Array:
    """For each class, return the total size of the others."""
    total = sizes.sum(0)
    dominant = sizes > _DOMINANT * total
    return np.where(dominant, np.where(dominant, 0, sizes).sum(0), total - sizes)


@cache
def _against_the_rest_kernel(dtype: np.dtype, weighted: bool) -> Kernel:
    def against_the_rest(margins: np.ndarray, per_class: np.ndarray, per_table: np.ndarray) -> None:
        tables, plane = per_table.size // _TABLE_ROWS, margins.size // 3
        step = tables if tables else 1
        for start in range(0, plane, step):
            for table in range(tables):
                tp, fn, fp = _counts_at(margins, start + table)
                per_table[uint64(_TOTAL * tables + table)] += tp + fn
                per_table[uint64(TRUE_CLASSES * tables + table)] += tp + fn > 0
                per_table[uint64(PREDICTED_CLASSES * tables + table)] += tp + fp > 0
        if weighted:
            for start in range(0, plane, step):
                for table in range(tables):
                    tp, fn, fp = _counts_at(margins, start + table)
                    most = _DOMINANT * per_table[uint64(_TOTAL * tables + table)]
                    support, predicted = (
                        (tp + fn) * (tp + fn <= most),
                        (tp + fp) * (tp + fp <= most),
                    )
                    per_table[uint64(_MINOR_SUPPORT * tables + table)] += support
                    per_table[uint64(_MINOR_PREDICTED * tables + table)] += predicted
        for table in range(tables):
            total = per_table[uint64(_TOTAL * tables + table)]
            per_table[uint64(SCALE * tables + table)] = total if weighted and total > 0 else 1.0
        for start in range(0, plane, step):
            for table in range(tables):
                tp, fn, fp = _counts_at(margins, start + table)
                total = per_table[uint64(_TOTAL * tables + table)]
                negatives, predicted_negatives = total - (tp + fn), total - (tp + fp)
                if weighted:
                    if tp + fn > _DOMINANT * total:
                        negatives = per_table[uint64(_MINOR_SUPPORT * tables + table)]
                    if tp + fp > _DOMINANT * total:
                        predicted_negatives = per_table[uint64(_MINOR_PREDICTED * tables + table)]
                tn = predicted_negatives - fn if predicted_negatives < negatives else negatives - fp
                if weighted:
                    scale = per_table[uint64(SCALE * tables + table)]
                    tp, fn, fp, tn = tp / scale, fn / scale, fp / scale, tn / scale
                place = start + table
                per_class[uint64(TP * plane + place)] = tp
                per_class[uint64(FN * plane + place)] = fn
                per_class[uint64(FP * plane + place)] = fp
                per_class[uint64(TN * plane + place)] = 0.0 if tn < 0 else tn
                per_class[uint64(SUPPORT * plane + place)] = tp + fn

    floats = writes(numba.float64)
    signature = reads(numba.from_dtype(dtype)), floats, floats
    return unchecked(compile_kernel(against_the_rest, signature, f"{dtype.name}_{weighted:d}"))


@register_jitable(forceinline=True)
def _counts_at(margins: np.ndarray, place: int) -> tuple[float, float, float]:
    plane = margins.size // 3
    tp, fn = margins[uint64(place)], margins[uint64(FN * plane + place)]
    return float(tp), float(fn), float(margins[uint64(FP * plane + place)])
