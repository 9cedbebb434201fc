"""The shortest way from two small integer arrays to a table, for streams of small batches."""

from functools import cache, lru_cache
from typing import Any

import numpy as np

from fastmetrics.backends.cpu.short import SHORT_LABELS, SHORT_ROWS, count_short
from fastmetrics.inputs.containers import instance_of
from fastmetrics.inputs.origin import Origin
from fastmetrics.labels.classes import Classes
from fastmetrics.tables.stores import Dense
from fastmetrics.tables.table import Table

_INT64 = np.dtype(np.int64)
_TORCH = Origin("torch", None, "cpu")
# Past these sizes, widening a copy to int64 costs more than planning does.
_WIDENED_ROWS = {"b": 30_000, "i": 100_000, "u": 100_000, "f": 30_000}


def count_if_short(
    y_true: Any, y_pred: Any, labels: Any, ignore: Any
) -> tuple[Table, Origin | None] | None:
    """Count as the general path would, or return None to leave anything unusual to it."""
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
    if ignore is not None and (type(ignore) is not int or not SHORT_LABELS <= abs(ignore) < 2**62):
        return None
    booleans = 0
    if not (y_true.dtype is y_pred.dtype is _INT64 and y_true.strides == y_pred.strides == (8,)):
        booleans = (y_true.dtype.kind + y_pred.dtype.kind).count("b")
        if (y_true := _widened(y_true)) is None or (y_pred := _widened(y_pred)) is None:
            return None
    declared = 0 if labels is None else _declared_bits(labels)
    if declared is None or not y_true.size:
        return None
    buffer = np.empty(SHORT_LABELS**2, _INT64)
    used = count_short(y_true, y_pred, declared or 3 * (booleans > 0), ignore or 0, buffer)
    if not used or (declared and used != declared):
        return None
    size = used.bit_count()
    counts = np.ndarray((size, size), _INT64, buffer).copy()
    classes = _classes(used, booleans == 2, declared > 0, ignore)
    return Table(Dense(counts), classes, None, None, y_true.size), origin


def _widened(values: np.ndarray) -> np.ndarray | None:
    kind = values.dtype.kind
    if values.size > _WIDENED_ROWS.get(kind, -1) or (kind == "u" and values.itemsize == 8):
        return None
    if kind != "f":
        return np.ascontiguousarray(values, _INT64)
    with np.errstate(invalid="ignore"):
        whole = values.astype(_INT64)
    return whole if (whole == values).all() else None


def _declared_bits(labels: Any) -> int | None:
    """Return a bit for each label, if they are small integers in ascending order."""
    if type(labels) not in (list, tuple, range) or not 0 < len(labels) <= SHORT_LABELS:
        return None
    bits = 0
    for label in labels:
        if type(label) is not int or not bits.bit_length() <= label < SHORT_LABELS:
            return None
        bits |= 1 << label
    return bits


@cache
def _is_tensor(kind: type) -> bool:
    return instance_of(kind, "torch", "Tensor")


@lru_cache(1024)
def _classes(used: int, boolean: bool, declared: bool, ignored: int | None) -> Classes:
    occurring = [label for label in range(SHORT_LABELS) if used >> label & 1]
    labels = np.array(occurring, bool if boolean and not declared else _INT64)
    return Classes(labels, (labels,) * declared, ignored=ignored)
