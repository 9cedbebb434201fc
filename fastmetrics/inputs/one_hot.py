"""Notice one model's one-hot predictions, which would be scored as one model for each class."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from fastmetrics.inputs.column import Column
from fastmetrics.labels.values import canonical
from fastmetrics.runtime.arrays import widen_bfloat
from fastmetrics.runtime.hints import Axis, Label

_SAMPLED_ROWS = 64
_MOST_CLASSES = 1 << 16  # no one holds more as dense columns


def check_not_one_hot(
    truth: Column, predictions: Sequence[Column], names: np.ndarray | None, axis: Axis
) -> None:
    """Refuse several "models" of zeros and ones, no two of which mark the same row."""
    models = _host_models(truth, predictions, axis)
    if not 2 <= len(models) <= _MOST_CLASSES:
        return
    sampled = slice(None, None, truth.values.size // _SAMPLED_ROWS + 1)
    marks = _marks_per_row(model[sampled] for model in models)
    # Real models of a rare positive class also leave most rows unmarked.
    if marks is None or (not marks.all() and _classes(truth, sampled) <= {0, 1}):
        return
    if (marks := _marks_per_row(models)) is None:
        return
    classes = _classes(truth, slice(None))
    named_as_classes = 0 if names is None else _count_named_as(names.tolist(), classes)
    if marks.all():
        varying = sum(0 < np.count_nonzero(model) < model.size for model in models)
        one_hot = named_as_classes >= 2 or (3 <= len(classes) <= len(models) and varying >= 2)
    else:  # the first class's column was dropped
        one_hot = len(classes) >= 3 and named_as_classes == len(models)
    if one_hot:
        raise ValueError(
            "y_pred looks one-hot: its columns are the classes, and not models. Pass "
            "fm.from_scores(y_pred, class_axis=1). If they are models, score each in a call of "
            "its own."
        )


def _host_models(
    truth: Column, predictions: Sequence[Column], axis: Axis
) -> Sequence[np.ndarray] | np.ndarray:
    """Return each model's numbers, or nothing if the input is of another shape or kind."""
    first, rows = predictions[0].values, truth.values.shape
    if len(predictions) == 1 and first.ndim != 2:
        return ()
    for column in (truth, *predictions):
        if type(column.values) is not np.ndarray or column.decision:
            return ()
    if any(column.dictionary is not None for column in predictions) or len(rows) != 1:
        return ()
    if len(predictions) == 1:
        models = first.T if axis in (0, -2) else first
        return models if models.shape[1:] == rows != (0,) else ()
    alike = all(column.values.shape == rows != (0,) for column in predictions)
    return [column.values for column in predictions] if alike else ()


def _marks_per_row(models: Iterable[np.ndarray]) -> np.ndarray | None:
    """Return which rows have a one; None if any has two, or any value is neither 0 nor 1."""
    marked = None
    for model in map(widen_bfloat, models):
        ones = model == 1
        if np.count_nonzero(model) != np.count_nonzero(ones):
            return None
        if marked is not None and np.count_nonzero(marked & ones):
            return None
        marked = ones if marked is None else marked | ones
    return marked


def _classes(truth: Column, rows: slice) -> set[Label]:
    values = np.unique(widen_bfloat(truth.values[rows])).tolist()
    if truth.dictionary is not None:
        values = [truth.dictionary[code] for code in values if code >= 0]
    return set(map(canonical, values)) - {None}


def _count_named_as(names: list[Label], classes: set[Label]) -> int:
    """Count the names that are a class, alone or after a prefix as in "grade_2"."""
    spellings = {str(label).lower() for label in classes}

    def endings(name: str) -> set[str]:
        name = name.lower().removesuffix(".0")
        return {name, *(name[gap.end() :] for gap in re.finditer(r"[_=: .]", name))}

    return sum(name in classes or bool(endings(str(name)) & spellings) for name in names)
