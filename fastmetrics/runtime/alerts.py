"""Warnings that point at the user's line."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import FrameType

import numpy as np

_NAN_IS_EXPECTED = ContextVar("nan_is_expected", default=False)
# NumPy's decorators put frames of their own between ours.
_NOT_THE_USERS = str(Path(__file__).parents[1]), str(Path(np.__file__).parent)


class UndefinedMetricWarning(UserWarning):
    """The test set cannot answer the question, so the result is NaN."""


@contextmanager
def expecting_nan() -> Iterator[None]:
    """Give no warning of undefined scores in this thread. Python's own filters are global."""
    token = _NAN_IS_EXPECTED.set(True)
    try:
        yield
    finally:
        _NAN_IS_EXPECTED.reset(token)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    if category is UndefinedMetricWarning and _NAN_IS_EXPECTED.get():
        return
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_NOT_THE_USERS):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
