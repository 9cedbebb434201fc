"""The arguments of one call, checked and lined up as columns of rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from math import prod
from types import EllipsisType
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends import backend_on
from fastmetrics.backends.protocol import ADDRESS, FIELDS, MISSING, Decoder
from fastmetrics.inputs.column import Column
from fastmetrics.inputs.containers import (
    frame_columns,
    holds_named_columns,
    is_lazy,
    read_block,
    read_column,
    reader_for,
)
from fastmetrics.inputs.decisions import decided, move_column
from fastmetrics.inputs.groupings import read_groups
from fastmetrics.inputs.keys import as_numbers
from fastmetrics.inputs.one_hot import check_not_one_hot
from fastmetrics.inputs.origin import Origin, working_on
from fastmetrics.inputs.plans import Declaration, Plan, plan_for
from fastmetrics.inputs.row_order import check_row_order
from fastmetrics.inputs.sequences import is_nested
from fastmetrics.inputs.shapes import align, every_axis
from fastmetrics.inputs.views import ScoreView
from fastmetrics.labels.values import canonical, label_array
from fastmetrics.runtime.arrays import (
    Array,
    Shape,
    address,
    namespace,
    on_gpu,
    wait_for_gpu,
    widen_bfloat,
)
from fastmetrics.runtime.hints import ArrayLike, Axis, Label, NanPolicy

type Reader = Callable[[object, str], Column]
_INT64 = np.dtype(np.int64)


class Partition(NamedTuple):
    """Which piece of a Dask collection some rows are."""

    number: int = 0
    # If it holds only some of the tables: where they start, in a batch of this shape.
    corner: Shape = ()
    batch: Shape = ()


@dataclass(slots=True)
class Rows:
    """Columns that broadcast as (*batch, *sample_shape), all in the back end's memory.

    Models given one by one stay apart, as columns that make up the first batch axis.
    """

    plan: Plan
    columns: list[Column]
    batch: Shape
    sample_shape: Shape
    # The axes along which one prediction's runs lie: all but the last, without that of the models.
    run_shape: Shape
    models: np.ndarray | None
    partition: Partition = Partition()  # noqa: RUF009
    left_out: int = 0  # the samples that `take` has dropped

    @property
    def samples(self) -> int:
        return prod(self.sample_shape)

    @property
    def groupings(self) -> list[Column]:
        return self.columns[: self.plan.truth]

    @property
    def truth(self) -> Column:
        return self.columns[self.plan.truth]

    def column(self, argument: str) -> Column | None:
        return next((column for column in self.columns if column.argument == argument), None)

    def is_shared(self, column: Column) -> bool:
        """Whether every table has the same values of this column."""
        return prod(column.values.shape[: -len(self.sample_shape)]) == 1

    def flat(self, column: Column) -> Array:
        """Return a column's values with a single sample axis, in a dtype that has arithmetic."""
        batch = column.values.shape[: -len(self.sample_shape)]
        return widen_bfloat(decided(column).values).reshape(*batch, self.samples)

    def decoder(self, position: int) -> Decoder:
        return self.plan.decoders[dict(self.plan.run_columns)[position]]

    def runs(self) -> np.ndarray:
        """Describe the rows to a back end by address, so that no shape or stride needs a copy."""
        plan, fields = self.plan, []
        for position, decoder in plan.run_columns:
            column = self.columns[position]
            values = column.values
            fields += [address(values), values.strides[-1], decoder, column.class_stride]
        runs = np.ndarray(plan.first_runs_shape, _INT64, plan.pack_fields(*fields))
        return self._spread(runs) if self.run_shape else runs

    def _spread(self, first_runs: np.ndarray) -> np.ndarray:
        """Repeat each prediction's first run at every place in `run_shape`."""
        predictions, width, _ = first_runs.shape
        runs = first_runs.repeat(prod(self.run_shape), axis=0)
        addresses = runs.reshape(predictions, *self.run_shape, width, FIELDS)[..., ADDRESS]
        for entry, (position, _) in enumerate(self.plan.run_columns):
            values, (prediction, column) = self.columns[position].values, divmod(entry, width)
            for depth in range(2, values.ndim + 1):
                if values.shape[-depth] > 1:
                    steps = np.arange(values.shape[-depth]) * values.strides[-depth]
                    addresses[prediction, ..., column] += steps.reshape(-1, *[1] * (depth - 2))
        return runs

    def with_columns(self, columns: list[Column]) -> "Rows":
        """Return the same rows with other columns, which are lined up and in place already."""
        plan = plan_for(columns, self.plan.declaration, self.plan.ignored, self.plan.omit)
        return replace(self, plan=plan, columns=columns)

    def lacking_predictions(self) -> Array | None:
        """Flag the samples that some model is to omit; None if there are none."""
        if not (self.plan.omit and self.samples):
            return None
        lacking, decoders = None, dict(self.plan.run_columns)
        for position in self.plan.predictions:
            decoder = self.plan.decoders[decoders[position]]
            if decoder.can_be_missing:
                gaps = _missing(self.flat(self.columns[position]), decoder)
                gaps = gaps.reshape(-1, self.samples).sum(0) > 0
                lacking = gaps if lacking is None else lacking | gaps
        return lacking if lacking is not None and lacking.any() else None

    def take(self, kept: Array) -> "Rows":
        """Copy the samples at these flat positions."""
        columns = [
            replace(column, values=self.flat(column).take(kept, axis=-1))
            for column in map(decided, self.columns)
        ]
        batch_axes = len(self.run_shape) - len(self.sample_shape) + 1
        taken = replace(self, sample_shape=(kept.size,), run_shape=self.run_shape[:batch_axes])
        taken.left_out += self.samples - kept.size
        return taken.with_columns(columns)


def _missing(values: Array, decoder: Decoder) -> Array:
    if decoder.lookup is None:
        return values < 0 if decoder.decision else np.isnan(values)
    return namespace(values).asarray(decoder.lookup == MISSING)[values]


def read_rows(
    y_true: ArrayLike,
    y_pred: ArrayLike | None,
    labels: ArrayLike | Declaration | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis | EllipsisType = None,
    by: ArrayLike | None = None,
    clusters: ArrayLike | None = None,
) -> Rows:
    """Read a call's arguments. An ``axis`` of ``...`` is every axis of the truth."""
    if y_pred is None:
        raise TypeError(
            "y_pred is missing: pass y_true and y_pred, or one ConfusionMatrix. For many raters, "
            "pass fm.Ratings to fm.report, fm.pairwise or a coefficient such as fm.fleiss_kappa."
        )
    omit = omits(nan_policy)
    truth = _class_reader(type(y_true))(y_true, "y_true")
    # An accumulator must not wait for a GPU.
    if type(y_true) is ScoreView and not (axis is ... and on_gpu(truth.values)):
        y_true._check_every_row_is_marked()
    if axis is ...:
        axis = None if truth.values.ndim == 1 else every_axis(truth.values.shape)
    predictions, models, one_by_one = _read_models(y_pred, truth, axis)
    columns = [truth, *predictions]
    if not (sample_weight is by is clusters is None):
        columns = with_row_arguments(columns, sample_weight, by, clusters)
    check_row_order(columns)
    if one_by_one or predictions[0].values.ndim > 1:
        check_not_one_hot(truth, predictions, models, axis)

    plan = plan_for(columns, labels, ignore, omit)
    if plan.origin is not None and plan.gpu is not None:
        gather_on_gpu(columns, plan.origin)
    batch, sample_shape = align(columns, plan.predictions, axis)
    run_shape = batch + sample_shape[:-1]
    if one_by_one:
        batch = (len(predictions), *batch)
    return Rows(plan, columns, batch, sample_shape, run_shape, models)


def omits(nan_policy: NanPolicy) -> bool:
    if nan_policy not in ("raise", "omit"):
        raise ValueError(f'nan_policy must be "raise" or "omit", not {nan_policy!r}.')
    return nan_policy == "omit"


def read_truth(y_true: ArrayLike) -> Column:
    if type(y_true) is ScoreView:
        y_true._check_every_row_is_marked()
    return _class_reader(type(y_true))(y_true, "y_true")


def with_row_arguments(
    columns: list[Column], sample_weight: ArrayLike | None, by: ArrayLike | None,
    clusters: ArrayLike | None,
) -> list[Column]:  # fmt: skip
    """Put any groupings before the columns of classes, and any weights after them."""
    if clusters is not None:
        columns = [read_column(clusters, "clusters"), *columns]
    if by is not None:
        columns = [read_groups(by), *columns]
    if sample_weight is None:
        return columns
    if type(sample_weight) is ScoreView:
        raise TypeError("sample_weight takes numbers, but fm.from_scores makes labels of them.")
    weights = read_column(sample_weight, "sample_weight")
    weights.values, weights.dictionary = as_numbers(weights), None
    return [*columns, weights]


def gather_on_gpu(columns: list[Column], origin: Origin) -> None:
    """Move host columns to a GPU, and let other libraries' streams finish with theirs."""
    for column in columns:
        if column.origin == origin:
            continue
        if on_gpu(column.values):
            with working_on(column.origin):
                wait_for_gpu()
        with working_on(origin):
            move_column(column, backend_on(origin.gpu))
        column.origin = origin


def _find_class_reader(kind: type) -> Reader:
    """Only the truth and the predictions are decided as they are counted."""
    return ScoreView._column if kind is ScoreView else reader_for(kind)  # type: ignore[return-value]


_class_reader: Callable[[type], Reader] = cache(_find_class_reader)


def _read_models(
    y_pred: Any, truth: Column, axis: Axis
) -> tuple[list[Column], np.ndarray | None, bool]:
    """Return the columns of predictions, their names, and whether they form a batch axis."""
    if holds_named_columns(type(y_pred)):
        if axis is None and truth.values.ndim == 1 and (block := read_block(y_pred, "y_pred")):
            return [block[0]], _model_names(block[1]), False
        named = frame_columns(y_pred)
        names = _model_names([name for name, _ in named])
        return (
            [_class_reader(type(data))(data, f"y_pred[{name!r}]") for name, data in named],
            names,
            True,
        )
    if isinstance(y_pred, (list, tuple)) and (
        lists_models(y_pred) or _is_list_of_columns(y_pred, truth.values.shape)
    ):
        return (
            [_class_reader(type(data))(data, f"y_pred[{m}]") for m, data in enumerate(y_pred)],
            None,
            True,
        )
    return [_class_reader(type(y_pred))(y_pred, "y_pred")], None, False


def _model_names(given: list[object]) -> np.ndarray:
    if not given:
        raise ValueError("y_pred holds no models; give it at least one.")
    names = given if set(map(type, given)) <= {int, str} else list(map(canonical, given))
    if len(set(names)) < len(names):
        raise ValueError(f"y_pred's models need distinct names, not {names}.")
    return label_array(names)


def lists_models(y_pred: Sequence[object]) -> bool:
    """Whether a list holds inputs that cannot be stacked, and so must each be a model."""
    return bool(y_pred) and (is_lazy(y_pred[0]) or type(y_pred[0]) is ScoreView)


def _is_list_of_columns(y_pred: Any, shape: Shape) -> bool:
    is_table = len(shape) == 1 and is_nested(y_pred)
    return is_table and len(y_pred[0]) == shape[0] > 1 and len(y_pred) != shape[0]
