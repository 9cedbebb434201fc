"""Read ``y_score``: one model or many, each with one score a row or one for each class."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastmetrics.inputs.column import Column
from fastmetrics.inputs.containers import frame_columns, holds_named_columns, is_frame, read_column
from fastmetrics.inputs.origin import working_on
from fastmetrics.inputs.rows import lists_models
from fastmetrics.inputs.scores import as_scores
from fastmetrics.inputs.views import ScoreView
from fastmetrics.labels.values import read_labels, same_labels
from fastmetrics.runtime.arrays import to_host, widen_bfloat

_TELLING_ROWS = 64


class Model(NamedTuple):
    """Scores whose columns may have batch axes."""

    columns: list[Column]  # one for each of the view's labels, or a single one
    view: ScoreView | None

    @property
    def per_class(self) -> bool:
        return self.view is not None and self.view._rule.class_axis is not None


def read_models(y_score: object) -> tuple[list[Model], np.ndarray | None, bool]:
    """Return the models, their names, and whether they form a batch axis."""
    kind: type = type(y_score)
    if y_score is None:
        raise TypeError("y_score is missing: pass the truth, and one number per row.")
    if holds_named_columns(kind) and not (is_frame(y_score) and len(frame_columns(y_score)) == 1):
        named = frame_columns(y_score)
        names: np.ndarray | None = read_labels([name for name, _ in named], "y_score")
    elif isinstance(y_score, list | tuple) and lists_models(y_score):
        named, names = list(enumerate(y_score)), None
    else:
        return [_read_model(y_score, "y_score")], None, False
    if not named:
        raise ValueError("y_score holds no models; give it at least one.")
    models = [_read_model(data, f"y_score[{name!r}]") for name, data in named]
    if len({model.per_class for model in models}) > 1:
        raise ValueError("Either every model needs a score for each class, or each a single score.")
    if is_frame(y_score):
        _check_not_classes([model.columns[0] for model in models])
    return models, names, True


def _read_model(data: object, argument: str) -> Model:
    if not isinstance(data, ScoreView):
        column = read_column(data, argument)
        was_bfloat = column.dtype_name == "bfloat16"
        with working_on(column.origin):
            scores = widen_bfloat(as_scores(column))
        return Model([replace(column, values=scores, dictionary=None, was_bfloat=was_bfloat)], None)
    column, axis = data._widened(argument), data._rule.class_axis
    if axis is None:
        return Model([column], data)
    with working_on(column.origin):
        by_class = np.moveaxis(column.values, axis, 0).copy()
    return Model([replace(column, values=by_class[place]) for place in range(len(by_class))], data)


def _check_not_classes(columns: list[Column]) -> None:
    if len({column.values.shape for column in columns}) > 1 or columns[0].values.ndim != 1:
        return
    first = np.array([to_host(column.values[:_TELLING_ROWS]) for column in columns], np.float64)
    if first.size and np.allclose(first.sum(0), 1, atol=1e-3):
        raise ValueError(
            "The columns of y_score add up to 1, as the probabilities of classes do. Pass the "
            "positive class's column or, for an area, fm.from_scores(y_score, class_axis=1). If "
            "they are models, pass a dict of them."
        )


def sides_of(models: list[Model]) -> np.ndarray | None:
    """Return the labels that the models' thresholds put from low to high, if they have any."""
    sides = [
        model.view.labels for model in models if model.view is not None and not model.per_class
    ]
    if not all(same_labels(own, sides[0]) for own in sides):
        raise ValueError("The models' thresholds must name the same labels, in the same order.")
    return sides[0] if sides else None
