"""The arguments of one call, checked and turned into arrays of keys."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any, Literal

import numpy as np

from fastmetrics.backends import backend_on
from fastmetrics.backends.protocol import Backend
from fastmetrics.inputs.column import Column
from fastmetrics.inputs.containers import frame_columns, is_frame, read_column
from fastmetrics.inputs.keys import KeySpace, as_numbers, unify
from fastmetrics.inputs.one_hot import check_not_one_hot
from fastmetrics.inputs.origin import Origin, common_origin
from fastmetrics.inputs.row_order import check_row_order
from fastmetrics.inputs.scores import as_scores
from fastmetrics.inputs.sequences import is_nested
from fastmetrics.inputs.shapes import Shape, align
from fastmetrics.labels.values import canonical, label_array, read_labels
from fastmetrics.runtime.arrays import Array, widen_bfloat
from fastmetrics.runtime.hints import ArrayLike, Label

NanPolicy = Literal["raise", "omit"]
NAN_POLICIES = ("raise", "omit")
Axis = int | tuple[int, ...] | None
_READERS = {"sample_weight": as_numbers, "y_score": as_scores}


@dataclass(slots=True)
class Grouping:
    argument: str
    keys: Array
    space: KeySpace


@dataclass(slots=True)
class Rows:
    """Arrays that broadcast as (*batch, *samples), all in the back end's memory.

    Models given one by one stay apart, as blocks of predictions along the first batch axis.
    """

    truth: Array
    predictions: list[Array]
    weights: Array | None
    scores: Array | None
    groupings: list[Grouping]
    arguments: list[str]  # what to call each block in an error
    batch: Shape
    sample_axes: int
    space: KeySpace
    declared: np.ndarray | None
    orders: tuple[np.ndarray, ...]
    ordinal: bool
    ignored: Any
    omit: bool
    models: np.ndarray | None
    origin: Origin | None
    backend: Backend
    by_vocabulary: Callable[[str], "Rows"]  # the same, for values that are not whole int64s
    score_dtype: str = ""

    @property
    def samples(self) -> int:
        return prod(self.truth.shape[-self.sample_axes :])

    def flat(self, array: Array) -> Array:
        """Return one of the arrays with a single sample axis, in a dtype that has arithmetic."""
        samples = prod(array.shape[-self.sample_axes :])
        return widen_bfloat(array).reshape(*array.shape[: -self.sample_axes], samples)

    def lacking_predictions(self) -> Array | None:
        """Flag the samples that some model is to omit; None if there are none."""
        lacking = None
        with self.backend.activate():
            for block in self.predictions if self.omit and self.samples else ():
                if block.dtype.kind in "fV":
                    gaps = np.isnan(self.flat(block)).reshape(-1, self.samples).any(0)
                    lacking = gaps if lacking is None else lacking | gaps
            return lacking if lacking is not None and lacking.any() else None

    def take(self, kept: Array) -> "Rows":
        """Copy the samples at these flat positions."""

        def taken(array: Array | None) -> Array:
            return None if array is None else self.flat(array).take(kept, axis=-1)

        with self.backend.activate():
            return replace(
                self,
                truth=taken(self.truth),
                predictions=list(map(taken, self.predictions)),
                weights=taken(self.weights),
                scores=taken(self.scores),
                groupings=[replace(group, keys=taken(group.keys)) for group in self.groupings],
                sample_axes=1,
                by_vocabulary=lambda argument: self.by_vocabulary(argument).take(kept),
            )


def read_rows(
    y_true: Any,
    y_pred: Any,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
    y_score: Any = None,
    **groupings: Any,
) -> Rows:
    """Read a call's arguments. ``groupings`` are columns such as ``by``, named as the user did.

    With ``y_score`` in place of ``y_pred``, the truth also stands as the prediction.
    """
    if y_pred is None and y_score is None:
        raise TypeError("y_pred is missing: pass y_true and y_pred, or one ConfusionMatrix.")
    if nan_policy not in NAN_POLICIES:
        raise ValueError(f'nan_policy must be "raise" or "omit", not {nan_policy!r}.')
    ignored = None if ignore is None else _read_ignore(ignore)
    declared = None if labels is None else read_labels(labels)
    truth = read_column(y_true, "y_true")
    predictions, models, stacked = (
        ([truth], None, False) if y_pred is None else _read_models(y_pred, truth)
    )
    groups = [read_column(data, name) for name, data in groupings.items() if data is not None]
    given = {"sample_weight": sample_weight, "y_score": y_score}
    numbers = [read_column(data, name) for name, data in given.items() if data is not None]
    origin = common_origin([c.origin for c in (truth, *predictions, *groups, *numbers)])
    backend = backend_on(None if origin is None else origin.gpu)
    check_row_order([truth, *predictions, *groups, *numbers])
    if y_pred is not None:
        check_not_one_hot(truth, predictions, models, axis)
    ordered = [column for column in (truth, *predictions) if column.orders]
    orders = [_read_order(o, c.argument) for c in ordered for o in c.orders if labels is None]

    def build(irregular: tuple[str, ...], argument: str = "") -> Rows:
        irregular += (argument,)
        with backend.activate():
            keys, space = unify(
                [truth, *predictions],
                declared,
                ignored,
                by_vocabulary="labels" in irregular,
                are_classes=True,
            )
            grouped = [unify([g], by_vocabulary=g.argument in irregular) for g in groups]
            extras = [(g.argument, k[0]) for g, (k, _) in zip(groups, grouped, strict=True)]
            extras += [(column.argument, _READERS[column.argument](column)) for column in numbers]
            arguments = [column.argument for column in predictions]
            move = backend.asarray
            arrays, batch, sample_axes = align(
                move(keys[0]),
                list(zip(arguments, map(move, keys[1:]), strict=True)),
                [(name, move(array)) for name, array in extras],
                axis,
            )
        blocks, rest = arrays[1 : len(keys)], arrays[len(keys) :]
        return Rows(
            arrays[0],
            blocks,
            None if sample_weight is None else rest[len(groups)],
            None if y_score is None else rest[-1],
            [
                Grouping(g.argument, a, s)
                for g, a, (_, s) in zip(groups, rest, grouped, strict=False)
            ],
            arguments,
            (len(blocks), *batch) if stacked else batch,
            sample_axes,
            space,
            declared,
            tuple(orders) if declared is None else (declared,),
            bool(ordered),
            ignored,
            nan_policy == "omit",
            models,
            origin,
            backend,
            partial(build, irregular),
            "" if y_score is None else numbers[-1].dtype_name,
        )

    return build(())


def _read_order(categories: list[Any], argument: str) -> np.ndarray:
    return read_labels([label for label in categories if canonical(label) is not None], argument)


def _read_ignore(ignore: Any) -> Any:
    label = canonical(ignore)
    if label is None:
        raise ValueError(f'ignore={ignore!r} is a missing value; use nan_policy="omit" for those.')
    if hasattr(label, "__len__") and not isinstance(label, str):
        raise TypeError(f"ignore takes one label, not {ignore!r}.")
    return label


def _read_models(y_pred: Any, truth: Column) -> tuple[list[Column], np.ndarray | None, bool]:
    """Return the columns of predictions, their names, and whether they form a batch axis."""
    if isinstance(y_pred, Mapping) or is_frame(y_pred):
        named = frame_columns(y_pred)
        if not named:
            raise ValueError("y_pred holds no models; give it at least one.")
        names = label_array([canonical(name) for name, _ in named])
        if len(set(names.tolist())) < len(named):
            raise ValueError(f"y_pred's models need distinct names, not {names.tolist()}.")
        return [read_column(data, f"y_pred[{name!r}]") for name, data in named], names, True
    shape = truth.values.shape
    listed = isinstance(y_pred, list | tuple) and len(shape) == 1 and is_nested(y_pred)
    if listed and len(y_pred[0]) == shape[0] > 1 and len(y_pred) != shape[0]:
        return [read_column(data, f"y_pred[{m}]") for m, data in enumerate(y_pred)], None, True
    return [read_column(y_pred, "y_pred")], None, False
