"""Read scores from a data frame with a column for each class, or from a column of lists."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from fastmetrics.inputs.column import Column
from fastmetrics.inputs.containers import frame_columns, holds_named_columns, is_frame, is_lazy
from fastmetrics.inputs.sequences import is_nested
from fastmetrics.inputs.views import LazyScores, read_scores
from fastmetrics.runtime.hints import Label


@cache
def is_tabular(kind: type) -> bool:
    """Whether this is a data frame or a column, of pandas, Polars, Arrow or Dask; or a dict."""
    return holds_named_columns(kind) or hasattr(kind, "loc") or hasattr(kind, "null_count")


def read_score_frame(
    frame: Any, class_axis: int | None
) -> tuple[Column | LazyScores, list[Label] | None]:
    """Return the scores and, if the columns are the classes, their names."""
    if isinstance(frame, Mapping):
        raise TypeError("scores is a dict; for several models, make a dict of from_scores views.")
    if is_lazy(frame) and frame.ndim == 1:
        return frame, None
    if not (is_lazy(frame) or is_frame(frame)):
        return _read_one_column(frame), None
    names = list(frame.column_names if hasattr(type(frame), "num_rows") else frame.columns)
    if class_axis is None:
        if len(names) != 1:
            raise ValueError(
                f"scores is a data frame of {len(names)} columns, but a threshold cuts one. Pick "
                "the positive class's column; for several models, make a dict of from_scores views."
            )
        return frame[names[0]] if is_lazy(frame) else read_scores(frame), None
    if class_axis not in (1, -1):
        raise ValueError("The classes of a data frame are its columns, so pass class_axis=1.")
    return frame.to_dask_array() if is_lazy(frame) else _as_one_array(frame), names


def _read_one_column(column: Any) -> Column:
    if not is_nested(np.asarray(column[:1])):  # type: ignore[arg-type]
        return read_scores(column)
    rows = np.asarray(column)
    scores = read_scores(list(rows) if rows.dtype == object else rows)
    return replace(scores, index=column.index if hasattr(column, "iloc") else None)


def _as_one_array(frame: Any) -> Column:
    dtypes = set(frame.dtypes.tolist()) if hasattr(frame, "iloc") else set()
    if len(dtypes) == 1 and isinstance(dtypes.pop(), np.dtype):  # pandas may hold it so already
        return replace(read_scores(frame.to_numpy()), index=frame.index)
    columns = [read_scores(data, f"scores[{name!r}]") for name, data in frame_columns(frame)]
    scores = np.array([column.values for column in columns]).T
    return Column(scores, "scores", index=columns[0].index if columns else None)
