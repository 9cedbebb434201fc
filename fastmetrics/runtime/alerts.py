"""Warnings that point at the user's line."""

import sys
import warnings
from pathlib import Path
from types import FrameType

_PACKAGE = str(Path(__file__).parents[1])


class UndefinedMetricWarning(UserWarning):
    """The test set cannot answer the question, so the result is NaN."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
