"""From cells to margins, and from margins to the counts of each class against the rest.

The host has kernels for both, since NumPy is slow along axes as short as these.
"""

from functools import cache
from math import prod

import numba
import numpy as np

from fastmetrics.runtime.arrays import Array, namespace, on_gpu
from fastmetrics.runtime.jit import Kernel, compile_kernel, reads, unchecked, writes

# Margins are (3, K, *batch): true positives, false negatives and false positives.
TP, FN, FP = range(3)
# `against_the_rest` adds these two for each class, and gives the other three for each table.
TN, SUPPORT = 3, 4
SCALE, TRUE_CLASSES, PREDICTED_CLASSES = range(3)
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
                    margins[numba.uint64((FP * size + predicted) * tables + table)] += error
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
    per_class, per_table = np.empty((5, *shape[1:])), np.zeros((6, *shape[2:]))
    kernel = _against_the_rest_kernel(margins.dtype)
    kernel(margins.ravel(), per_class.ravel(), per_table.ravel(), weighted)
    return per_class, per_table


def true_negatives(tp: Array, fn: Array, fp: Array) -> Array:
    """Take each class's true negatives from the smaller of its two complements."""
    negatives, predicted_negatives = _complement(tp + fn), _complement(tp + fp)
    smaller = np.where(predicted_negatives < negatives, predicted_negatives - fn, negatives - fp)
    return np.maximum(smaller, 0)


def _complement(sizes: Array) -> Array:
    total = sizes.sum(0)
    dominant = sizes > _DOMINANT * total
    return np.where(dominant, np.where(dominant, 0, sizes).sum(0), total - sizes)


@cache
def _against_the_rest_kernel(dtype: np.dtype) -> Kernel:
    def against_the_rest(
        margins: np.ndarray, per_class: np.ndarray, per_table: np.ndarray, weighted: bool
    ) -> None:
        """The last three rows of ``per_table`` are scratch space."""
        tables, plane = per_table.size // 6, margins.size // 3
        scale, totals = per_table[SCALE * tables :], per_table[3 * tables :]
        true_classes = per_table[TRUE_CLASSES * tables :]
        predicted_classes = per_table[PREDICTED_CLASSES * tables :]
        minor_support, minor_predicted = per_table[4 * tables :], per_table[5 * tables :]

        def counts_at(place: int) -> tuple[float, float, float]:
            tp, fn = margins[numba.uint64(place)], margins[numba.uint64(FN * plane + place)]
            return float(tp), float(fn), float(margins[numba.uint64(FP * plane + place)])

        for start in range(0, plane, max(tables, 1)):
            for table in range(tables):
                tp, fn, fp = counts_at(start + table)
                totals[table] += tp + fn
                true_classes[table] += tp + fn > 0
                predicted_classes[table] += tp + fp > 0
        for start in range(0, plane if weighted else 0, max(tables, 1)):
            for table in range(tables):
                tp, fn, fp = counts_at(start + table)
                minor_support[table] += tp + fn if tp + fn <= _DOMINANT * totals[table] else 0
                minor_predicted[table] += tp + fp if tp + fp <= _DOMINANT * totals[table] else 0
        for table in range(tables):
            scale[table] = totals[table] if weighted and totals[table] > 0 else 1
        for start in range(0, plane, max(tables, 1)):
            for table in range(tables):
                tp, fn, fp = counts_at(start + table)
                total = totals[table]
                negatives, predicted_negatives = total - (tp + fn), total - (tp + fp)
                if weighted and tp + fn > _DOMINANT * total:
                    negatives = minor_support[table]
                if weighted and tp + fp > _DOMINANT * total:
                    predicted_negatives = minor_predicted[table]
                tn = predicted_negatives - fn if predicted_negatives < negatives else negatives - fp
                if weighted:
                    unit = scale[table]
                    tp, fn, fp, tn = tp / unit, fn / unit, fp / unit, tn / unit
                place = start + table
                per_class[numba.uint64(TP * plane + place)] = tp
                per_class[numba.uint64(FN * plane + place)] = fn
                per_class[numba.uint64(FP * plane + place)] = fp
                per_class[numba.uint64(TN * plane + place)] = max(tn, 0.0)
                per_class[numba.uint64(SUPPORT * plane + place)] = tp + fn

    floats = writes(numba.float64)
    signature = reads(numba.from_dtype(dtype)), floats, floats, numba.boolean
    return unchecked(compile_kernel(against_the_rest, signature, dtype.name))
