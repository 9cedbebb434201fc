"""The one Python value that stands for each label, and arrays of such values."""

from collections import Counter
from collections.abc import Iterable, Sequence, Sized
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import repeat
from typing import Any

import numpy as np

from fastmetrics.labels.times import canonical_time, in_time_order
from fastmetrics.runtime.arrays import rounded_to, run_starts
from fastmetrics.runtime.hints import Label
from fastmetrics.runtime.limits import MAX_LABELS, too_many_labels

FEW_LABELS = 64  # a dict finds a label among this many sooner than NumPy does


def canonical(value: Any) -> Any:
    """Return the one Python value that stands for a label; None if it is missing."""
    kind = type(value)
    if kind is str or kind is int or kind is bool or value is None:
        return value
    if kind.__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return None
    if isinstance(value, float | np.floating | Decimal):
        if value != value:
            return None
        if abs(value) != float("inf") and value == int(value):
            return int(value)
        return float(str(value))  # through text, so that a float32 0.1 is the 0.1 users type
    if isinstance(value, datetime | timedelta | np.datetime64 | np.timedelta64):
        return canonical_time(value)
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, tuple):
        return tuple(map(canonical, value))
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return canonical(value[()])
    if hasattr(value, "as_py"):  # an Arrow scalar
        dtype_name = {"float": "float32", "halffloat": "float16"}.get(str(value.type), "")
        return as_typed(canonical(value.as_py()), dtype_name)
    if getattr(value, "ndim", None) == 0:
        return as_typed(canonical(value.item()), _dtype_name(value))
    if isinstance(value, str):
        return str.__str__(value)
    return int(value) if isinstance(value, int) else value


def _dtype_name(scalar: Any) -> str:
    return str(getattr(scalar, "dtype", "")).removeprefix("torch.")


def as_typed(label: Any, dtype_name: str) -> Any:
    """Return the shortest decimal that a float of this dtype would hold as ``label``."""
    if not isinstance(label, float):
        return label
    if dtype_name in ("float32", "float16"):
        return float(str(np.dtype(dtype_name).type(label)))
    if dtype_name != "bfloat16":
        return label
    decimals = np.array([float(f"{label:.{digits}g}") for digits in range(1, 18)])
    return decimals[np.argmax(rounded_to(decimals, dtype_name) == label)].item()


def kind_of(label: Any) -> str:
    """Name a label's kind. Labels of two kinds can never be equal."""
    if isinstance(label, int | float):
        return "numbers"
    if isinstance(label, datetime | np.datetime64):
        return "times with a zone" if getattr(label, "tzinfo", None) else "times with no zone"
    if isinstance(label, timedelta | np.timedelta64):
        return "durations"
    return "text" if isinstance(label, str) else f"{type(label).__name__} objects"


def python_values(values: Any) -> list[Any]:
    """List the items of a short sequence, without widening its floats."""
    if hasattr(values, "to_numpy") and (array := np.asarray(values)).dtype.kind == "f":
        return list(array)
    return values.to_pylist() if hasattr(values, "to_pylist") else list(values)


def label_array(labels: Sequence[Any]) -> np.ndarray:
    """Hold canonical labels in the plainest dtype that loses nothing."""
    kinds = set(map(type, labels))
    if kinds == {bool}:
        return np.array(labels, bool)
    if kinds <= {int, bool}:
        with suppress(OverflowError):
            return np.array(labels, np.int64)
    elif kinds <= {int, bool, float} and all(abs(label) < 2**53 for label in labels):
        return np.array(labels, np.float64)
    return np.fromiter(labels, object, len(labels))


def is_single_label(value: Any) -> bool:
    """Whether a canonical value is neither missing nor a container of labels."""
    return value is not None and (isinstance(value, str | tuple) or not isinstance(value, Sized))


def read_labels(labels: Any, argument: str = "labels") -> np.ndarray:
    """Check a user's list of labels, and keep its order."""
    if isinstance(labels, str | bytes | set | frozenset) or not isinstance(labels, Iterable):
        raise TypeError(f"{argument} must be a sequence in the order you want, not {labels!r}.")
    if isinstance(labels, Sized) and len(labels) > MAX_LABELS:
        raise too_many_labels(argument)
    if isinstance(labels, range):
        return np.arange(labels.start, labels.stop, labels.step)
    if isinstance(labels, np.ndarray) and labels.dtype.kind == "i" and labels.ndim == 1:
        array = labels.astype(np.int64)
        ordered = np.sort(array)
        repeated = ordered[1:][ordered[1:] == ordered[:-1]].tolist()
    else:
        values = python_values(labels)
        if not set(map(type, values)) <= {int, str}:
            values = list(map(canonical, values))
            if not all(map(is_single_label, values)):
                raise ValueError(f"{argument} must be a flat sequence with no missing values.")
        array = label_array(values)
        repeated = [Counter(values).most_common(1)[0][0]] if len(set(values)) < len(values) else []
    if repeated:
        raise ValueError(f"{argument} lists {repeated[0]!r} twice; list each value once.")
    return array


def positions(wanted: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Return where each wanted label stands among others, or -1."""
    if wanted.dtype.kind in "bi" and among.dtype.kind in "bi" and among.size > FEW_LABELS:
        order = np.argsort(among, kind="stable")
        found = order[np.searchsorted(among[order], wanted).clip(max=among.size - 1)]
        return np.where(among[found] == wanted, found, -1)
    index = positions_by_label(among)
    return np.array(list(map(index.get, wanted.tolist(), repeat(-1))), np.int64)


def positions_by_label(labels: np.ndarray) -> dict[Label, int]:
    return dict(zip(labels.tolist(), range(labels.size), strict=True))


def same_labels(first: np.ndarray, second: np.ndarray) -> bool:
    return first is second or (first.shape == second.shape and bool((first == second).all()))


def join(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Concatenate arrays of labels without NumPy's lossy promotions."""
    filled = [array for array in arrays if array.size] or [arrays[0]]
    kinds = {array.dtype.kind for array in filled}
    if kinds <= {"b", "i"} or kinds == {"O"}:
        return np.concatenate(filled)
    return label_array([canonical(label) for array in filled for label in array.tolist()])


def sorted_distinct(labels: np.ndarray, argument: str, last: Any = None) -> np.ndarray:
    """Sort labels of one kind. ``last``, the ignored label, may be of another."""
    if labels.dtype != object:
        if not np.count_nonzero(labels[1:] <= labels[:-1]):
            return labels
        ordered = np.sort(labels)
        return ordered[run_starts(ordered)]
    distinct = dict.fromkeys(labels.tolist())
    if set(map(type, distinct)) == {str}:
        return label_array(sorted(distinct))
    examples = {kind_of(label): label for label in distinct if label != last}
    if len(examples) > 1:
        found = " and ".join(f"{kind} ({label!r})" for kind, label in examples.items())
        raise TypeError(f"{argument} mixes {found}; convert all labels to one type.")
    try:
        in_order = sorted(distinct, key=lambda x: (kind_of(x) not in examples, in_time_order(x)))
    except TypeError:
        in_order = sorted(distinct, key=repr)
    return label_array(in_order)
