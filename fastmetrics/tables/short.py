"""The shortest way from two small integer arrays to a table, for streams of small batches."""

from functools import cache, lru_cache
from typing import Any

import numpy as np

from fastmetrics.backends.cpu.short import SHORT_LABELS, SHORT_ROWS, count_short
from fastmetrics.inputs.containers import instance_of
from fastmetrics.inputs.origin import Origin
from fastmetrics.labels import Classes
from fastmetrics.tables.stores import Dense
from fastmetrics.tables.table import Table

_INT64 = np.dtype(np.int64)
_TORCH = Origin("torch", None, "cpu")
# Narrow labels have kernels of their own, which win as soon as widening costs a few microseconds.
_WIDENED_ROWS = 30_000


def count_if_short(y_true: Any, y_pred: Any) -> tuple[Table, Origin | None] | None:
    """Count as the general path would with default options, or return None to defer to it."""
    kind: type = type(y_true)
    other: type = type(y_pred)
    origin = None
    if kind is not np.ndarray or other is not np.ndarray:
        if not (_is_tensor(kind) and _is_tensor(other)):
            return None
        try:
            y_true, y_pred, origin = y_true.numpy(), y_pred.numpy(), _TORCH
        except (TypeError, RuntimeError):  # on a GPU, in bfloat16, or with a gradient
            return None
    if y_true.ndim != 1 or y_true.shape != y_pred.shape or y_true.size > SHORT_ROWS:
        return None
    booleans = 0
    if y_true.dtype is not _INT64 or y_pred.dtype is not _INT64:
        kinds = y_true.dtype.kind + y_pred.dtype.kind
        if y_true.size > _WIDENED_ROWS or kinds.strip("biu"):
            return None
        y_true, y_pred, booleans = y_true.astype(_INT64), y_pred.astype(_INT64), kinds.count("b")
    if y_true.strides != (8,) or y_pred.strides != (8,):
        return None
    buffer = np.empty(SHORT_LABELS**2, _INT64)
    used = count_short(y_true, y_pred, 3 if booleans else 0, buffer)
    if not used:
        return None
    size = used.bit_count()
    counts = np.ndarray((size, size), _INT64, buffer).copy()
    return Table(Dense(counts), _classes(used, booleans == 2)), origin


@cache
def _is_tensor(kind: type) -> bool:
    return instance_of(kind, "torch", "Tensor")


@lru_cache(1024)
def _classes(used: int, boolean: bool) -> Classes:
    labels = [label for label in range(SHORT_LABELS) if used >> label & 1]
    return Classes(np.array(labels, bool if boolean else _INT64))
