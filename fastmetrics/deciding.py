"""Use a model's scores where its labels are wanted."""

from functools import lru_cache
from math import isnan
from operator import index
from typing import SupportsFloat, cast

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from fastmetrics.inputs.column import Column
from fastmetrics.inputs.containers import is_lazy
from fastmetrics.inputs.score_frames import is_tabular, read_score_frame
from fastmetrics.inputs.views import LazyScores, Rule, ScoreView, read_scores, shape_of
from fastmetrics.labels.values import as_typed, read_labels
from fastmetrics.runtime.arrays import Shape, rounded_to
from fastmetrics.runtime.hints import ArrayLike, Label
from fastmetrics.runtime.limits import MAX_LABELS
from fastmetrics.thresholds.cuts import Thresholds


def from_scores(
    scores: ArrayLike,
    *,
    class_axis: int | None = None,
    threshold: float | Thresholds | None = None,
    labels: ArrayLike | None = None,
) -> ScoreView:
    """Stand scores in for labels. Each label is decided as it is counted, and none is stored.

    With ``class_axis``, a row's label is ``labels[argmax(scores)]``, and the first of tied scores
    wins. With ``threshold``, it is ``labels[scores >= threshold]``. A row with a NaN has a missing
    label, and infinities are ordinary scores.

    Parameters
    ----------
    scores : array-like or data frame
        Logits, probabilities or one-hot flags, of any real dtype, on the host, a GPU or Dask.
    class_axis : int, optional
        The axis that holds one score for each class.
    threshold : float or Thresholds, optional
        Where to cut one score a row. Give either this or `class_axis`.
    labels : sequence, optional
        The class of each column, such as ``model.classes_``, or the two sides of the threshold.
        By default a data frame's columns, or else 0 to K - 1. Any other true label is an error.

    Returns
    -------
    ScoreView
        Pass it as ``y_pred`` or as ``y_true``. ``np.asarray`` of it gives the labels.

    Examples
    --------
    >>> logits = np.array([[2.0, -1.0], [0.5, 0.7], [0.1, 3.0]])
    >>> fm.accuracy([0, 1, 1], fm.from_scores(logits, class_axis=1))
    1.0
    >>> np.asarray(fm.from_scores([0.1, 0.3], threshold=0.3, labels=["well", "ill"])).tolist()
    ['well', 'ill']
    """
    if (class_axis is None) == (threshold is None):
        raise TypeError(
            "Give from_scores exactly one of class_axis=, for scores with an entry for each class, "
            "and threshold=, for one score a row."
        )
    held: Column | LazyScores
    kind: type = type(scores)
    if is_tabular(kind):
        held, names = read_score_frame(scores, class_axis)
        labels = names if labels is None else labels
    else:
        held = cast(LazyScores, scores) if is_lazy(scores) else read_scores(scores)
    if class_axis is not None:
        rule, classes = _by_highest(shape_of(held), index(class_axis))
        return ScoreView(
            held, rule if labels is None else rule._replace(labels=_names(labels, classes))
        )
    if isinstance(threshold, Thresholds):
        if threshold.cuts.ndim > 1:
            raise TypeError(
                "threshold is a batch of Thresholds. Pick one, as in threshold[0], or pass "
                "threshold.predict(scores) as the predictions."
            )
        cuts = tuple(threshold.cuts.tolist())
        labels = threshold.labels if labels is None else labels
    else:
        dtype_name = held.dtype_name if isinstance(held, Column) else held.dtype.name
        cuts = (_as_held(_one_number(threshold), dtype_name),)
    return ScoreView(held, Rule(None, cuts, _names(labels, len(cuts) + 1)))


@lru_cache(256)
def _by_highest(shape: Shape, class_axis: int) -> tuple[Rule, int]:
    """Also return the number of classes."""
    axis = normalize_axis_index(class_axis, len(shape), "class_axis")
    if not 2 <= shape[axis] <= MAX_LABELS:
        raise ValueError(
            f"scores has shape {shape}, but class_axis={class_axis} must hold from 2 to "
            f"{MAX_LABELS:,} classes. One score a row needs threshold= instead."
        )
    return Rule(axis, None, None), shape[axis]


def _names(labels: ArrayLike | None, classes: int) -> list[Label] | None:
    if labels is None:
        return None
    names = read_labels(labels)
    if names.size != classes:
        raise ValueError(f"The scores choose among {classes} classes, but labels has {names.size}.")
    count_from_zero = names.dtype.kind == "i" and (names == np.arange(classes)).all()
    return None if count_from_zero else names.tolist()


def _one_number(threshold: object) -> float:
    if getattr(threshold, "ndim", 0) or not isinstance(threshold, SupportsFloat):
        raise TypeError(
            f"threshold must be one number, not {threshold!r}. For several cuts, pass "
            "fm.Thresholds(cuts, labels)."
        )
    if isnan(number := float(threshold)):
        raise ValueError("threshold is NaN, which no score can reach.")
    return number


@lru_cache(256)
def _as_held(threshold: float, dtype_name: str) -> float:
    """A float32 that prints as 0.7 is a little less than 0.7, but counts as equal to it."""
    nearest = rounded_to(np.array([threshold]), dtype_name).item()
    return min(nearest, threshold) if as_typed(nearest, dtype_name) == threshold else threshold
