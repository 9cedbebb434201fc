"""What the JSON forms share: a format version, and labels that survive the trip."""

import datetime
import math
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from fastmetrics.labels.values import canonical, label_array

NEWEST_VERSION = 2
_MICROSECOND = datetime.timedelta(microseconds=1)


def _zoned_time(text: str, zone: str | None, nanosecond: int) -> datetime.datetime:
    time = datetime.datetime.fromisoformat(text)
    time = time if zone is None else time.astimezone(ZoneInfo(zone))
    if not nanosecond:
        return time
    pandas = import_module("pandas")
    return pandas.Timestamp(time) + pandas.Timedelta(nanoseconds=nanosecond)


# A label that JSON lacks is stored as {tag: content}. These rebuild it from the content.
_VERSION_1_TAGS: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "datetime": datetime.datetime.fromisoformat,
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
}
_TAGS = _VERSION_1_TAGS | {
    "zoned": lambda parts: _zoned_time(*parts),
    "microseconds": lambda count: count * _MICROSECOND,
    "datetime64": lambda parts: np.datetime64(*parts),
    "timedelta64": lambda parts: np.timedelta64(*parts),
    "period": lambda parts: import_module("pandas").Period(ordinal=parts[0], freq=parts[1]),
    "interval": lambda parts: _interval(*map(decode_label, parts)),
    "uuid": uuid.UUID,
}


def _interval(left: Any, right: Any, closed: str) -> Any:
    pandas = import_module("pandas")
    if not isinstance(left, int | float):
        left, right = pandas.Index([left])[0], pandas.Index([right])[0]
    return pandas.Interval(left, right, closed)


class LabelWriter:
    """Encodes the labels of one stored form, and notes the oldest version that can hold them."""

    def __init__(self, least_version: int = 1) -> None:
        self._version = least_version

    def header(self, kind: str) -> dict[str, Any]:
        return {"format": f"fastmetrics.{kind}", "version": self._version}

    def labels(self, labels: np.ndarray | None) -> list[Any] | None:
        return _each(self.label, labels)

    def label(self, label: Any) -> Any:
        if isinstance(label, str | int | None):
            return label
        if isinstance(label, float) and math.isfinite(label):
            return canonical(label)
        if isinstance(label, tuple):
            return list(map(self.label, label))
        tag, content = self._tagged(label)
        if tag not in _VERSION_1_TAGS:
            self._version = 2
        return {tag: content}

    def _tagged(self, label: Any) -> tuple[str, Any]:
        if isinstance(label, float):
            return "float", str(label)
        if isinstance(label, datetime.datetime):
            zone = getattr(label.tzinfo, "key", None) or getattr(label.tzinfo, "zone", None)
            nanosecond = getattr(label, "nanosecond", 0)
            if zone or nanosecond:
                return "zoned", [label.isoformat(timespec="microseconds"), zone, nanosecond]
            return "datetime", label.isoformat()
        if isinstance(label, datetime.date | datetime.time):
            return "date" if isinstance(label, datetime.date) else "time", label.isoformat()
        if isinstance(label, datetime.timedelta):
            return "microseconds", label // _MICROSECOND
        if isinstance(label, np.datetime64 | np.timedelta64):
            unit = np.datetime_data(label.dtype)[0]
            return type(label).__name__, [int(label.astype(np.int64)), unit]
        if isinstance(label, uuid.UUID):
            return "uuid", str(label)
        if type(label).__module__.startswith("pandas"):
            if hasattr(label, "ordinal"):
                return "period", [label.ordinal, label.freqstr]
            if hasattr(label, "closed"):
                ends = (label.left, label.right)
                # A bin keeps a whole end as a float, so that it prints as it did.
                ends_stored = [
                    {"float": str(end)} if isinstance(end, float) else self.label(canonical(end))
                    for end in ends
                ]
                return "interval", [*ends_stored, label.closed]
        raise ValueError(
            f"{label!r} cannot be stored: it would not come back as the same "
            f"{type(label).__name__}. Name the classes, models and groups by text or numbers."
        )


def _each(encode: Callable[[Any], Any], labels: np.ndarray | None) -> list[Any] | None:
    if labels is None:
        return None
    return labels.tolist() if labels.dtype.kind in "bi" else list(map(encode, labels.tolist()))


@contextmanager
def opening(stored: Any, kind: str) -> Iterator[None]:
    """Check a stored dict's header, and report a missing or damaged field plainly."""
    if not isinstance(stored, Mapping) or stored.get("format") != f"fastmetrics.{kind}":
        raise ValueError(f"This is not a dict made by {kind}.to_dict().")
    if stored.get("version") not in range(1, NEWEST_VERSION + 1):
        raise ValueError(
            f"This {kind} is stored in format version {stored.get('version')!r}, but this release "
            f"reads up to version {NEWEST_VERSION}; upgrade fastmetrics."
        )
    try:
        yield
    except (KeyError, TypeError, IndexError) as error:
        raise ValueError(f"The stored {kind} is damaged: {error!r}.") from error


def decode_label(stored: Any) -> Any:
    if isinstance(stored, list):
        return tuple(map(decode_label, stored))
    if isinstance(stored, dict):
        ((tag, content),) = stored.items()
        return _TAGS[tag](content)
    return stored


def decode_labels(stored: list[Any]) -> np.ndarray:
    return label_array(list(map(decode_label, stored)))


def describe_label(label: Any) -> Any:
    """Return a label for a JSON report, which is read and never rebuilt, so text will do."""
    if isinstance(label, tuple):
        return list(map(describe_label, label))
    if isinstance(label, datetime.datetime):
        return {"datetime": label.isoformat()}
    is_plain = isinstance(label, str | int | float | datetime.date | datetime.time | None)
    return LabelWriter().label(label) if is_plain else str(label)


def describe_labels(labels: np.ndarray | None) -> list[Any] | None:
    return _each(describe_label, labels)


def encode_numbers(numbers: Any) -> Any:
    """Return numbers as nested lists. JSON holds neither NaN, which is None, nor infinities."""
    array = np.asarray(numbers)
    held = array.astype(object)
    held[np.isnan(array)] = None
    held[array == np.inf], held[array == -np.inf] = "Infinity", "-Infinity"
    return held.tolist()
