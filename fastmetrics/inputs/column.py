"""The one form that every container is read into."""

from dataclasses import dataclass, replace
from functools import lru_cache
from operator import attrgetter
from typing import Any

import numpy as np

from fastmetrics.backends.protocol import Decision
from fastmetrics.inputs.origin import Origin
from fastmetrics.runtime.arrays import Array

# NumPy works a name out anew each time, which takes as long as counting thousands of rows.
_name_of = lru_cache(64)(attrgetter("name"))


@dataclass(slots=True)
class Column:
    """Numbers, in which NaN is missing; or codes into a dictionary, in which -1 is missing."""

    values: Array
    argument: str
    dictionary: list[Any] | None = None
    has_null_codes: bool = False
    orders: tuple[list[Any], ...] = ()  # the categories, if ordered: of each chunk that differs
    boolean: bool = False
    origin: Origin | None = None
    index: Any = None  # that of a pandas Series
    was_bfloat: bool = False
    # If given, the values are each row's first score, and the codes are decided as they are read.
    # The other scores lie beyond those values, so only a view of them may take their place.
    decision: Decision | None = None
    class_stride: int = 0

    @property
    def dtype_name(self) -> str:
        """The dtype in which the user holds these numbers."""
        is_bfloat = self.was_bfloat or self.values.dtype.kind == "V"
        return "bfloat16" if is_bfloat else _name_of(self.values.dtype)

    def reshaped(self, shape: tuple[int, ...]) -> "Column":
        return replace(self, values=self.values.reshape(shape))


def with_missing(column: Column, missing: np.ndarray) -> Column:
    """Mark the entries under a mask as missing."""
    values = column.values
    if not missing.any():
        return column
    if column.dictionary is None:
        narrow = values.itemsize <= 2
        if narrow or values.dtype.kind == "f" or -(2**53) <= values.min() <= values.max() <= 2**53:
            blank = np.float32("nan") if narrow or values.dtype == "f4" else np.float64("nan")
            return replace(column, values=np.where(missing, blank, values))
        distinct, values = np.unique(values, return_inverse=True)
        column = replace(column, dictionary=distinct.tolist())
    codes = np.where(missing, np.int32(-1), values.reshape(missing.shape))
    return replace(column, values=codes, has_null_codes=True)
