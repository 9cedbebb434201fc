"""What the JSON forms share: a format version, and labels that survive the trip."""

import datetime
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from fastmetrics.labels import canonical, label_array

VERSION = 1
_TIMES: dict[str, Any] = {
    "datetime": datetime.datetime,
    "date": datetime.date,
    "time": datetime.time,
}


def header(kind: str) -> dict[str, Any]:
    return {"format": f"fastmetrics.{kind}", "version": VERSION}


@contextmanager
def opening(stored: Any, kind: str) -> Iterator[None]:
    """Check a stored dict's header, and report a missing or damaged field plainly."""
    if not isinstance(stored, Mapping) or stored.get("format") != header(kind)["format"]:
        raise ValueError(f"This is not a dict made by {kind}.to_dict().")
    if stored.get("version") != VERSION:
        raise ValueError(
            f"This {kind} is stored in format version {stored.get('version')!r}, but this release "
            f"reads version {VERSION}; upgrade fastmetrics."
        )
    try:
        yield
    except (KeyError, TypeError, IndexError) as error:
        raise ValueError(f"The stored {kind} is damaged: {error!r}.") from error


def encode_label(label: Any) -> Any:
    if isinstance(label, str | int | None):
        return label
    if isinstance(label, float):
        return canonical(label) if math.isfinite(label) else {"float": str(label)}
    if isinstance(label, tuple):
        return [encode_label(canonical(part)) for part in label]
    for name, kind in _TIMES.items():
        if isinstance(label, kind):
            return {name: label.isoformat()}
    return str(label)


def decode_label(stored: Any) -> Any:
    if isinstance(stored, list):
        return tuple(map(decode_label, stored))
    if isinstance(stored, dict):
        ((name, text),) = stored.items()
        return float(text) if name == "float" else _TIMES[name].fromisoformat(text)
    return stored


def encode_labels(labels: np.ndarray | None) -> list[Any] | None:
    if labels is None:
        return None
    return (
        labels.tolist() if labels.dtype.kind in "bi" else list(map(encode_label, labels.tolist()))
    )


def decode_labels(stored: list[Any]) -> np.ndarray:
    return label_array(list(map(decode_label, stored)))


def encode_numbers(numbers: Any) -> Any:
    """Return numbers as nested lists, with None for NaN, which JSON cannot hold."""
    array = np.asarray(numbers)
    return np.where(np.isnan(array), None, array).tolist()  # type: ignore[call-overload]
