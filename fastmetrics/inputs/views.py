"""Scores that stand for labels."""

from dataclasses import replace
from math import prod
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike

from fastmetrics.inputs.column import Column
from fastmetrics.inputs.containers import LazyInput, read_unwidened
from fastmetrics.inputs.decisions import cut_at, decided, highest_along
from fastmetrics.inputs.origin import working_on
from fastmetrics.inputs.scores import as_scores
from fastmetrics.labels.values import label_array
from fastmetrics.runtime.arrays import Shape, from_bfloat_bits, to_host
from fastmetrics.runtime.hints import Label

_BFLOAT = np.dtype("V2")


class LazyScores(Protocol):
    """A Dask array or series."""

    @property
    def shape(self) -> Shape: ...

    @property
    def dtype(self) -> np.dtype: ...

    def compute(self) -> object: ...


class Rule(NamedTuple):
    """Either the axis of the classes, counted from the first, or the cuts between them."""

    class_axis: int | None
    cuts: tuple[float, ...] | None
    labels: list[Label] | None  # None if they count from 0


def read_scores(data: object, argument: str = "scores") -> Column:
    column = read_unwidened(data, argument)
    if column.dictionary is not None:
        column.values, column.dictionary = as_scores(column), None
    return column


def shape_of(scores: Column | LazyScores) -> Shape:
    return (scores.values if isinstance(scores, Column) else scores).shape


def scores_on_host(scores: Column) -> np.ndarray:
    with working_on(scores.origin):
        values = to_host(scores.values)
    return from_bfloat_bits(values) if scores.dtype_name == "bfloat16" else values


class ScoreView:
    """The labels that some scores choose. `from_scores` makes one, and it goes wherever labels do.

    It holds the scores themselves, and no copy. ``np.asarray(view)`` writes out the labels, with
    NaN or None for a row that has a missing score.
    """

    __slots__ = ("_rule", "_scores")

    def __init__(self, scores: Column | LazyScores, rule: Rule) -> None:
        self._scores, self._rule = scores, rule

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the labels: that of the scores, without any class axis."""
        shape = shape_of(self._scores)
        return tuple(length for axis, length in enumerate(shape) if axis != self._rule.class_axis)

    @property
    def ndim(self) -> int:
        """The number of the labels' axes."""
        return len(self.shape)

    @property
    def labels(self) -> np.ndarray:
        """The classes that the scores choose among, in the order of their columns or cuts."""
        axis, cuts, labels = self._rule
        if labels is not None:
            return label_array(labels)
        return np.arange(len(cuts or ()) + 1 if axis is None else shape_of(self._scores)[axis])

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        axis, cuts, _ = self._rule
        how = f"the highest score along axis {axis}" if cuts is None else f"cuts at {list(cuts)}"
        return f"ScoreView of shape {self.shape}, by {how}"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("A ScoreView holds no labels, so it cannot give them without a copy.")
        if not isinstance(self._scores, Column):
            return np.asarray(ScoreView(read_scores(self._scores.compute()), self._rule), dtype)
        with working_on(self._scores.origin):
            codes, labels = to_host(decided(self._column("scores")).values), self.labels
        if (codes < 0).any():
            fits_floats = labels.dtype != object and abs(labels.astype(float)).max() < 2**53
            labels = np.append(labels, np.array([np.nan if fits_floats else None]))
        return np.asarray(labels.take(codes), dtype)

    def _check_every_row_is_marked(self) -> None:
        """In a one-hot truth, a row of zeros has no class. It must not pass for the first."""
        scores = self._scores
        if isinstance(scores, Column) and self._rule.class_axis is not None:
            with working_on(scores.origin):
                values = scores.values
                marks = int(
                    np.count_nonzero(values.view(np.uint16) if values.dtype.kind == "V" else values)
                )
            if marks < prod(self.shape):
                raise ValueError(
                    "y_true has a one-hot row of all zeros. If the first class's column was "
                    "dropped, add it; if the class is unknown, fill the row with NaN and pass "
                    'nan_policy="omit".'
                )

    def _widened(self, argument: str) -> Column:
        """Return the scores themselves, in a dtype that has arithmetic."""
        if not isinstance(self._scores, Column):
            raise _not_whole(argument)
        scores = replace(self._scores, argument=argument)
        if scores.dtype_name == "bfloat16":
            with working_on(scores.origin):
                scores.values, scores.was_bfloat = from_bfloat_bits(scores.values), True
        return scores

    def _column(self, argument: str) -> Column:
        scores, (axis, cuts, labels) = self._scores, self._rule
        if not isinstance(scores, Column):
            raise _not_whole(argument)
        values, class_stride = scores.values, 0
        dtype = _BFLOAT if scores.was_bfloat else values.dtype
        if axis is None:
            decision = cut_at(dtype, cuts)
        else:
            decision, first_class = highest_along(dtype, values.shape[axis], axis)
            values, class_stride = values[first_class], values.strides[axis]
        column = Column(values, argument, labels)
        column.origin, column.index = scores.origin, scores.index
        column.decision, column.class_stride = decision, class_stride
        return column


def _not_whole(argument: str) -> LazyInput:
    return LazyInput(f"{argument} holds Dask scores, but is needed whole; compute them first.")
