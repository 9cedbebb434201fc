"""Line scores up with a truth that has one class a row."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from math import frexp, ldexp, prod
from operator import and_, or_

import numpy as np

from fastmetrics.backends import as_doubles
from fastmetrics.confusion import ConfusionMatrix
from fastmetrics.curves.score_columns import Model, read_models, sides_of
from fastmetrics.curves.scored import DROPPED, Judged, Scored, lacking_scores, needed_whole
from fastmetrics.dispatch import no_complete_rows, no_rows
from fastmetrics.inputs.containers import LazyInput
from fastmetrics.inputs.origin import common_origin, working_on
from fastmetrics.inputs.plans import declaration_of, plan_for
from fastmetrics.inputs.row_order import check_row_order
from fastmetrics.inputs.rows import Rows, gather_on_gpu, omits, read_truth, with_row_arguments
from fastmetrics.inputs.shapes import align
from fastmetrics.labels.values import positions
from fastmetrics.runtime.arrays import Array, Shape, namespace
from fastmetrics.runtime.hints import ArrayLike, Axis, Label, NanPolicy
from fastmetrics.runtime.limits import MAX_SORTED_ROWS
from fastmetrics.tables.from_rows import Counted, count_for_reuse


def read_scored(
    y_true: ArrayLike, y_score: ArrayLike | None, labels: ArrayLike | None,
    sample_weight: ArrayLike | None, ignore: Label, nan_policy: NanPolicy, axis: Axis,
    by: ArrayLike | None = None, clusters: ArrayLike | None = None, complete: bool = False,
) -> Scored:  # fmt: skip
    """If ``complete``, a row that any model lacks is dropped for all."""
    if isinstance(y_true, ConfusionMatrix):
        raise TypeError("A ConfusionMatrix holds no scores; pass the truth and the scores.")
    try:
        truth, (models, names, one_by_one) = read_truth(y_true), read_models(y_score)
        # Counting the truth against itself checks and codes all but the scores.
        columns = with_row_arguments([truth, replace(truth)], sample_weight, by, clusters)
    except LazyInput:
        raise needed_whole() from None
    views = [model.view._column("y_score") for model in models if model.view is not None]
    plan = plan_for(columns, declaration_of(labels, [truth, *views]), ignore, omits(nan_policy))
    scores = [column for model in models for column in model.columns]
    every = [*columns[: plan.truth + 1], *scores, *columns[plan.predictions.stop :]]
    check_row_order(every)
    origin = common_origin(column.origin for column in every)
    if origin is not None and origin.gpu is not None:
        gather_on_gpu(every, origin)
    batch, sample_shape = align(every, range(plan.truth + 1, plan.truth + 1 + len(scores)), axis)
    if prod(sample_shape) > MAX_SORTED_ROWS:
        raise ValueError(f"The limit for sorting scores is {MAX_SORTED_ROWS:,} rows.")
    columns[plan.truth + 1] = replace(columns[plan.truth], origin=origin)
    own_batch = np.broadcast_shapes(*(c.values.shape[: -len(sample_shape)] for c in columns))
    rows = Rows(plan, columns, own_batch, sample_shape, own_batch + sample_shape[:-1], None)
    with working_on(origin):
        scored = _scored(
            rows if origin is None else rows.with_columns(columns), models, batch, complete
        )
    batch = (len(models), *batch) if one_by_one else batch
    return replace(scored, batch=batch, models=names, is_flat=np.size(axis) == 1)  # type: ignore[arg-type]


def _scored(rows: Rows, models: list[Model], batch: Shape, complete: bool) -> Scored:
    if not all(map(rows.is_shared, rows.groupings)):
        raise ValueError("by and clusters must be the same for every model that has scores.")
    flat = [[rows.flat(column) for column in model.columns] for model in models]
    lacking = [
        _lacking(own, model, rows.plan.omit) for own, model in zip(flat, models, strict=True)
    ]
    if not rows.samples:
        raise no_rows()
    kept = _rows_with_scores(lacking, complete)
    if kept is not None:
        rows, flat = rows.take(kept), [[x.take(kept, axis=-1) for x in own] for own in flat]
        lacking = [None if own is None else own.take(kept, axis=-1) for own in lacking]
    counted = count_for_reuse(rows)
    classes = counted.table.classes
    *groupings, truth = _places(counted)
    weights, unit = _weights(counted.rows, truth)
    column_of = [
        None
        if model.view is None or not model.per_class
        else positions(classes.labels, model.view.labels)
        for model in models
    ]

    def judged(number: int, place: int) -> Judged:
        model, entry = divmod(number, prod(batch))
        pick, columns = _picker(batch, entry), column_of[model]
        column = 0 if columns is None else columns[place]
        # A class that a model has no score for is as unlikely in one row as in another.
        scores = (
            pick(flat[model][column])
            if column >= 0
            else namespace(truth).zeros(rows.samples, flat[model][0].dtype)
        )
        gaps = lacking[model]
        own_truth = pick(truth) if gaps is None else np.where(pick(gaps), DROPPED, pick(truth))
        own_weights = None if weights is None else pick(weights)
        return Judged(scores, own_truth, own_weights, models[model].columns[0].dtype_name)

    named = {
        column.argument: places.reshape(-1, rows.samples).max(0)
        for column, places in zip(rows.groupings, groupings, strict=True)
    }
    return Scored(
        classes, batch, None, judged, rows.samples, rows.plan.origin, models[0].per_class,
        sides_of(models), counted.table.groups if "by" in named else None, named.get("by"),
        named.get("clusters"), unit, kept, rows.left_out, shares_rows=prod(rows.batch) == 1,
    )  # fmt: skip


def _picker(batch: Shape, entry: int) -> Callable[[Array], Array]:
    """Return what picks one model's rows from an array that broadcasts against the batch."""
    index = tuple(map(int, np.unravel_index(entry, batch))) if batch else ()
    return lambda values: (
        values if values.ndim == 1 else np.broadcast_to(values, (*batch, values.shape[-1]))[index]
    )


def _lacking(scores: list[Array], model: Model, omit: bool) -> Array | None:
    gaps = [lacking_scores(own, model.columns[0].argument, omit) for own in scores]
    found = [own for own in gaps if own is not None]
    return reduce(or_, found) if found else None


def _rows_with_scores(lacking: list[Array | None], complete: bool) -> Array | None:
    """List the rows that some model has or, if ``complete``, that all have; None for every row."""
    gaps = [own.reshape(-1, own.shape[-1]) for own in lacking if own is not None]
    if not gaps or (len(gaps) < len(lacking) and not complete):
        return None
    dropped = (
        reduce(or_, (x.any(0) for x in gaps))
        if complete
        else reduce(and_, (x.all(0) for x in gaps))
    )
    if not dropped.all():
        return np.flatnonzero(~dropped)
    if complete:
        raise no_complete_rows()
    return None  # each model then drops them all, and scores NaN


def _places(counted: Counted) -> list[Array]:
    """Return each row's place in each grouping and then among the classes, or DROPPED."""
    rows = counted.rows
    cells = counted.counter.encode(rows.runs(), rows.sample_shape[-1]).astype(np.int64, copy=False)
    cells, xp, found = cells.reshape(*rows.batch, rows.samples), namespace(cells), []
    cells //= counted.places[-1].size
    for number, places in reversed(list(enumerate(counted.places))):
        lookup = np.append(places, DROPPED).astype(np.min_scalar_type(-places.size - 1))
        found.append(
            xp.asarray(lookup)[
                np.where(cells < 0, DROPPED, cells % places.size) if number else cells
            ]
        )
        if number:
            cells //= places.size
    return found[::-1]


def _weights(rows: Rows, truth: Array) -> tuple[Array | None, float]:
    """Bring the largest near 1, exactly, so that products of their sums stay in range."""
    if (column := rows.column("sample_weight")) is None:
        return None, 1.0
    weights = np.where(truth == DROPPED, 0.0, as_doubles(rows.flat(column)))
    unit = ldexp(1.0, frexp(float(weights.max()))[1])
    return weights / unit, unit
