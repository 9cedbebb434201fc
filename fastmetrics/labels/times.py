"""One Python value for each instant or duration, whichever library it came from.

Python's own types serve down to the microsecond. Finer values are NumPy's, or pandas' if zoned.
"""

from datetime import datetime, timedelta, timezone

import numpy as np

Time = datetime | timedelta | np.datetime64 | np.timedelta64


def canonical_time(value: Time) -> Time | None:
    if isinstance(value, np.datetime64 | np.timedelta64):
        coarse = value.astype(f"{value.dtype.kind}8[us]")
        return coarse.item() if coarse == value or np.isnat(value) else value
    if isinstance(value, timedelta):
        return canonical_time(value.to_numpy()) if hasattr(value, "to_numpy") else value
    if value.tzinfo is None:
        return canonical_time(value.to_numpy()) if hasattr(value, "to_numpy") else value
    if hasattr(value, "to_pydatetime") and not getattr(value, "nanosecond", 0):
        value = value.to_pydatetime()
    if isinstance(value, datetime) and in_repeated_hour(value):
        # Python takes both passes through that hour for one, unless their offsets are fixed.
        return value.astimezone(timezone(value.utcoffset() or timedelta(0)))
    return value


def in_repeated_hour(value: object) -> bool:
    """Whether the clocks of this time's zone showed it twice, as summer time ended."""
    if not isinstance(value, datetime) or value.tzinfo is None:
        return False
    wall_clock = datetime.combine(value.date(), value.timetz())
    return wall_clock.replace(fold=0).utcoffset() != wall_clock.replace(fold=1).utcoffset()


def in_time_order(label: object) -> tuple[object, int]:
    """Return a sort key under which NumPy's times fall into place among Python's."""
    if not isinstance(label, np.datetime64 | np.timedelta64):
        return label, 0
    coarse = label.astype(f"{label.dtype.kind}8[us]")
    return coarse.item(), int((label - coarse) / np.timedelta64(1, "ps"))
