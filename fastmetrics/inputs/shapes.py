"""Line up the shapes of truth, predictions and weights, as views with the sample axes last."""

from collections.abc import Sequence
from operator import index
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from fastmetrics.runtime.arrays import Array

Shape = tuple[int, ...]
Named = tuple[str, Array]
_SHORTEST_RUN = 64  # shorter runs cost more to describe than to copy


def align(
    truth: Array, predictions: Sequence[Named], extras: Sequence[Named], axis: Any
) -> tuple[list[Array], Shape, int]:
    """Return truth, predictions and extras in that order, the batch shape and the sample axes.

    The arrays broadcast against each other as (*batch, *samples), and the samples take as few
    axes as their strides allow.
    """
    if truth.ndim == 0:
        raise ValueError("y_true is a single value; pass one label per row.")
    if axis is None and truth.ndim == 2 and truth.shape[1] == 1:
        truth = truth[:, 0]
    if truth.ndim == 1:
        arrays = [truth, *(_along_rows(*named, truth.size, axis) for named in predictions)]
        for argument, extra in extras:
            arrays.append(_along_rows(argument, extra, truth.size, None))
            if arrays[-1].ndim > 1:
                raise _mismatch(argument, extra.shape, truth.shape, "Give one value per row.")
        _check_alike(predictions, arrays[1 : 1 + len(predictions)])
        return arrays, arrays[1].shape[:-1], 1
    if axis is None:
        raise axis_needed(truth.shape)
    axes = sample_axes_of(axis, truth.ndim)
    samples = tuple(truth.shape[a] for a in axes)
    arrays = [truth]
    for argument, array in predictions:
        if array.ndim != truth.ndim or tuple(array.shape[a] for a in axes) != samples:
            mend = f"They need as many dimensions, and equal sizes along axis={axis}."
            raise _mismatch(argument, array.shape, truth.shape, mend)
        arrays.append(array)
    _check_alike(predictions, arrays[1:])
    full = _broadcast(predictions[0][0], arrays[1].shape, truth.shape)
    for argument, extra in extras:
        if extra.ndim < truth.ndim and extra.shape == samples:
            extra = extra.reshape([n if a in axes else 1 for a, n in enumerate(truth.shape)])
        if extra.ndim != truth.ndim or _broadcast(argument, extra.shape, full) != full:
            mend = "Give it y_true's dimensions, with 1 where a value is shared."
            raise _mismatch(argument, extra.shape, truth.shape, mend)
        wanted = [truth.shape[a] if a in axes else n for a, n in enumerate(extra.shape)]
        arrays.append(np.broadcast_to(extra, tuple(wanted)))
    others = [a for a in range(truth.ndim) if a not in axes]
    by_stride = sorted(axes, key=lambda a: -abs(truth.strides[a]))
    arrays = [array.transpose(*others, *by_stride) for array in arrays]
    arrays, sample_axes = _fold_samples(arrays, len(axes))
    return arrays, tuple(full[a] for a in others), sample_axes


def axis_needed(shape: Shape) -> ValueError:
    every_axis = tuple(range(len(shape)))
    message = f"y_true has shape {shape}: say which axes hold the samples with axis=."
    if len(shape) == 2:
        message += (
            ' Multi-label zeros and ones need average="binary": with axis=(0, 1) that is their '
            "micro average, and with axis=0 it scores each label. One-hot labels need "
            ".argmax(-1) first."
        )
    return ValueError(
        f"{message} Where each entry is a class, as in a mask, axis={every_axis} gives one score."
    )


def sample_axes_of(axis: Any, ndim: int) -> list[int]:
    try:
        axes = normalize_axis_tuple(axis if isinstance(axis, tuple | list) else index(axis), ndim)
    except (TypeError, ValueError):
        axes = ()
    if not axes:
        raise ValueError(f"axis={axis!r} must name distinct axes of a {ndim}-dimensional array.")
    return sorted(axes)


def _along_rows(argument: str, array: Array, rows: int, axis: Any) -> Array:
    if axis is not None and array.ndim:
        axes = sample_axes_of(axis, array.ndim)
        if len(axes) > 1:
            raise ValueError(f"axis={axis!r} names several axes, but y_true has only one.")
        array = np.moveaxis(array, axes[0], -1)
    elif array.shape == (rows, 1):
        array = array[:, 0]
    if array.ndim and array.shape[-1] == rows:
        return array
    mend = "Rows pair by position, so both need as many."
    if array.ndim == 2 and array.shape[0] == rows:
        mend = "Transpose it if each column is a model, or take .argmax(1) if each is a class."
        if argument == "y_score":
            mend = (
                "Pass the positive class's column, as in y_score[:, 1]."
                if array.shape[1] == 2
                else "Pass one score per row, such as the expected grade, y_score @ grades."
            )
        elif not argument.startswith("y_pred"):
            mend = "Give one value per row."
    raise _mismatch(argument, array.shape, (rows,), mend)


def _check_alike(predictions: Sequence[Named], arrays: Sequence[Array]) -> None:
    for (argument, _), array in zip(predictions, arrays, strict=True):
        if array.shape != arrays[0].shape:
            raise ValueError(
                f"{argument} has shape {array.shape} but {predictions[0][0]} has "
                f"{arrays[0].shape}; all models need the same."
            )


def _broadcast(argument: str, shape: Shape, other: Shape) -> Shape:
    try:
        return np.broadcast_shapes(shape, other)
    except ValueError:
        raise _mismatch(argument, shape, other, "Their other axes must broadcast.") from None


def _mismatch(argument: str, shape: Shape, truth: Shape, mend: str) -> ValueError:
    return ValueError(f"{argument} has shape {shape}, which does not fit y_true's {truth}. {mend}")


def _fold_samples(arrays: list[Array], sample_axes: int) -> tuple[list[Array], int]:
    while sample_axes > 1:
        outer, inner = arrays[0].shape[-2:]
        seamless = all(a.strides[-2] == a.strides[-1] * inner for a in arrays)
        if not (seamless or outer == 1 or inner < _SHORTEST_RUN):
            break
        arrays = [array.reshape(*array.shape[:-2], outer * inner) for array in arrays]
        sample_axes -= 1
    return arrays, sample_axes
