"""Line up the shapes of truth, predictions and weights, as views with the sample axes last.

The steps are worked out from shapes and strides alone, and kept as a recipe for the next call.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from math import prod
from operator import index, itemgetter, methodcaller
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from fastmetrics.inputs.column import Column
from fastmetrics.inputs.origin import working_on
from fastmetrics.runtime.arrays import Array, Shape, address
from fastmetrics.runtime.hints import Axis

SCORES_ADVICE = "If it holds a score for each class, pass fm.from_scores(y_pred, class_axis=...)."
Step = Callable[[Array], Array]
Outline = tuple[str, Shape, Shape, bool]  # a column's argument, shape and strides; and `copyable`
_SHORTEST_RUN = 64  # shorter runs cost more to describe than to copy
_SHORTEST_RUN_OF_SCORES = 16  # which are never copied; shorter runs are read along another axis


class _Recipe(NamedTuple):
    steps: list[tuple[int, Step]]  # each for the column at that position
    batch: Shape
    sample_shape: Shape


def align(columns: Sequence[Column], predictions: range, axis: Axis) -> tuple[Shape, Shape]:
    """Make the columns broadcast as (*batch, *samples), in place, and return those two shapes.

    The truth comes just before the predictions. The samples take as few axes as strides allow.
    """
    shape = columns[0].values.shape
    for column in columns:
        if column.values.shape != shape:
            break
    else:
        if len(shape) == 1 and axis is None:  # nothing is out of line, at any length
            return (), shape
    outlines = tuple(
        [(c.argument, c.values.shape, c.values.strides, not c.decision) for c in columns]
    )
    find_recipe = _recipe if isinstance(axis, Hashable) else _recipe.__wrapped__
    recipe = find_recipe(outlines, predictions, axis)
    if recipe.steps:
        with working_on(columns[0].origin):  # a step may copy
            for position, step in recipe.steps:
                column, before = columns[position], columns[position].values
                column.values = step(before)
                if column.decision and before.size and address(column.values) != address(before):
                    raise RuntimeError("The scores could not be viewed in place; pass a copy.")
    return recipe.batch, recipe.sample_shape


@dataclass
class _View:
    """The shape and strides that an array will have after some steps."""

    argument: str
    shape: Shape
    strides: Shape
    copyable: bool
    steps: list[Step] = field(default_factory=list)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def take_only_column(self) -> None:
        self.shape, self.strides = self.shape[:1], self.strides[:1]
        self.steps.append(itemgetter((slice(None), 0)))

    def transpose(self, order: Sequence[int]) -> None:
        if list(order) != sorted(order):
            self.shape = tuple(self.shape[axis] for axis in order)
            self.strides = tuple(self.strides[axis] for axis in order)
            self.steps.append(methodcaller("transpose", order))

    def move_to_axes(self, axes: Sequence[int], ndim: int) -> None:
        """Insert axes of length 1 around those that the array has."""
        lengths, strides = (dict(zip(axes, x, strict=True)) for x in (self.shape, self.strides))
        self.shape = tuple(lengths.get(axis, 1) for axis in range(ndim))
        self.strides = tuple(strides.get(axis, 0) for axis in range(ndim))
        self.steps.append(methodcaller("reshape", self.shape))

    def broadcast(self, shape: Shape) -> None:
        if shape != self.shape:
            pairs = zip(self.strides, self.shape, shape, strict=True)
            self.strides = tuple(stride if own == wanted else 0 for stride, own, wanted in pairs)
            self.shape = shape
            self.steps.append(partial(np.broadcast_to, shape=shape))

    def fold(self, axes: int) -> None:
        """Make one axis of so many last ones."""
        if axes > 1:
            self.shape = (*self.shape[:-axes], prod(self.shape[-axes:]))
            self.steps.append(methodcaller("reshape", self.shape))


@lru_cache(256, typed=True)
def _recipe(outlines: tuple[Outline, ...], predictions: range, axis: Axis) -> _Recipe:
    views = [_View(*outline) for outline in outlines]
    truth, models = views[predictions.start - 1], views[predictions.start : predictions.stop]
    extras = views[: predictions.start - 1] + views[predictions.stop :]
    if truth.ndim == 0:
        raise ValueError("y_true is a single value; pass one label per row.")
    if axis is None and truth.ndim == 2 and truth.shape[1] == 1:
        truth.take_only_column()
    line_up = _along_one_axis if truth.ndim == 1 else _along_named_axes
    batch = line_up(truth, models, extras, axis)
    steps = [(position, step) for position, view in enumerate(views) for step in view.steps]
    return _Recipe(steps, batch, truth.shape[len(batch) :] if truth.ndim > 1 else truth.shape)


def _along_one_axis(truth: _View, models: list[_View], extras: list[_View], axis: Axis) -> Shape:
    (rows,) = truth.shape
    for model in models:
        _put_rows_last(model, rows, axis)
    for extra in extras:
        given = extra.shape
        _put_rows_last(extra, rows, None)
        if extra.ndim > 1:
            raise _mismatch(extra.argument, given, truth.shape, "Give one value per row.")
    _check_alike(models)
    return models[0].shape[:-1]


def _along_named_axes(truth: _View, models: list[_View], extras: list[_View], axis: Axis) -> Shape:
    if axis is None:
        raise axis_needed(truth.shape)
    axes = sample_axes_of(axis, truth.ndim)
    samples = tuple(truth.shape[a] for a in axes)
    for model in models:
        if model.ndim != truth.ndim or tuple(model.shape[a] for a in axes) != samples:
            mend = f"They need as many dimensions, and equal sizes along axis={axis}."
            if model.ndim == truth.ndim + 1:
                mend += f" {SCORES_ADVICE}"
            raise _mismatch(model.argument, model.shape, truth.shape, mend)
    _check_alike(models)
    full = _broadcast(models[0].argument, models[0].shape, truth.shape)
    for extra in extras:
        if extra.ndim < truth.ndim and extra.shape == samples:
            extra.move_to_axes(axes, truth.ndim)
        if extra.ndim != truth.ndim or _broadcast(extra.argument, extra.shape, full) != full:
            mend = "Give it y_true's dimensions, with 1 where a value is shared."
            raise _mismatch(extra.argument, extra.shape, truth.shape, mend)
        extra.broadcast(tuple(full[a] if a in axes else n for a, n in enumerate(extra.shape)))
    batch_axes = [a for a in range(truth.ndim) if a not in axes]
    views = [truth, *models, *extras]
    by_stride = sorted(axes, key=lambda a: -abs(truth.strides[a]))
    for view in views:
        view.transpose((*batch_axes, *by_stride))
    folded = _foldable_axes(views, len(axes))
    if folded < len(axes) and prod(truth.shape[-folded:]) < _SHORTEST_RUN_OF_SCORES:
        by_length = sorted(range(len(batch_axes), truth.ndim), key=truth.shape.__getitem__)
        for view in views:
            view.transpose((*range(len(batch_axes)), *by_length))
        folded = 1
    for view in views:
        view.fold(folded)
    return tuple(full[a] for a in batch_axes)


def every_axis(shape: Shape) -> Axis:
    is_flat = len(shape) < 2 or shape[1:] == (1,)
    return None if is_flat else tuple(range(len(shape)))


def axis_needed(shape: Shape) -> ValueError:
    message = f"y_true has shape {shape}: say which axes hold the samples with axis=."
    if len(shape) == 2:
        message += (
            " Multi-label zeros and ones need multilabel=True. One-hot labels need "
            "fm.from_scores(y_true, class_axis=-1)."
        )
    return ValueError(
        f"{message} Where each entry is a class, as in a mask, axis={every_axis(shape)} gives one "
        "score."
    )


def sample_axes_of(axis: Any, ndim: int) -> list[int]:
    try:
        axes = normalize_axis_tuple(axis if isinstance(axis, tuple | list) else index(axis), ndim)
    except (TypeError, ValueError):
        axes = ()
    if not axes:
        raise ValueError(f"axis={axis!r} must name distinct axes of a {ndim}-dimensional array.")
    return sorted(axes)


def _put_rows_last(array: _View, rows: int, axis: Axis) -> None:
    argument = array.argument
    if axis is not None and array.ndim:
        axes = sample_axes_of(axis, array.ndim)
        if len(axes) > 1:
            raise ValueError(f"axis={axis!r} names several axes, but y_true has only one.")
        array.transpose([*(a for a in range(array.ndim) if a not in axes), *axes])
    elif array.shape == (rows, 1):
        array.take_only_column()
    if array.shape[-1:] == (rows,):
        return
    mend = "Rows pair by position, so both need as many."
    if array.ndim == 2 and array.shape[0] == rows:
        mend = (
            "Transpose it if each column is a model, or pass fm.from_scores(y_pred, class_axis=1) "
            "if each is a class."
        )
        if argument.startswith("y_score"):
            mend = (
                "Pass the positive class's column, as in y_score[:, 1]."
                if array.shape[1] == 2
                else "For an area, pass fm.from_scores(y_score, class_axis=1). Cuts need one score "
                "per row, such as the expected grade, y_score @ grades."
            )
            mend += " If each column is a model, transpose it."
        elif not argument.startswith("y_pred"):
            mend = "Give one value per row."
    raise _mismatch(argument, array.shape, (rows,), mend)


def _check_alike(models: Sequence[_View]) -> None:
    for model in models:
        if model.shape != models[0].shape:
            raise ValueError(
                f"{model.argument} has shape {model.shape} but {models[0].argument} has "
                f"{models[0].shape}; all models need the same."
            )


def _broadcast(argument: str, shape: Shape, other: Shape) -> Shape:
    try:
        return np.broadcast_shapes(shape, other)
    except ValueError:
        raise _mismatch(argument, shape, other, "Their other axes must broadcast.") from None


def _mismatch(argument: str, shape: Shape, truth: Shape, mend: str) -> ValueError:
    return ValueError(f"{argument} has shape {shape}, which does not fit y_true's {truth}. {mend}")


def _foldable_axes(views: Sequence[_View], sample_axes: int) -> int:
    """Count the last axes that can become one without a copy, or are too short to leave apart."""
    shape = views[0].shape
    shortest = _SHORTEST_RUN if all(view.copyable for view in views) else 0
    for folded in range(1, sample_axes):
        inner = prod(shape[-folded:])
        seamless = all(view.strides[-folded - 1] == view.strides[-1] * inner for view in views)
        if not (seamless or shape[-folded - 1] == 1 or inner < shortest):
            return folded
    return sample_axes
