"""From a call's input to the study that suits it and the metrics."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from fastmetrics.confusion import read_input, working_where
from fastmetrics.inference.rater_study import rater_study
from fastmetrics.inference.sample import sample_of
from fastmetrics.inference.statistic import Study
from fastmetrics.inference.table_study import table_study
from fastmetrics.inputs.origin import working_on
from fastmetrics.inputs.rows import Rows
from fastmetrics.inputs.sources import mapped
from fastmetrics.metrics.definition import Metric
from fastmetrics.metrics.rater_calls import are_ratings, can_be_ratings
from fastmetrics.raters.items import read_items
from fastmetrics.raters.ratings import Ratings
from fastmetrics.runtime.hints import ArrayLike, Axis, Label, NanPolicy
from fastmetrics.tables.search import HasNoCell
from fastmetrics.tables.table import Table


class Arguments(NamedTuple):
    """What a call says of its data, in the order that the readers take it."""

    y_true: ArrayLike | Ratings
    y_pred: ArrayLike | None
    labels: ArrayLike | None
    sample_weight: ArrayLike | None
    ignore: Label
    nan_policy: NanPolicy
    axis: Axis
    by: ArrayLike | None
    clusters: ArrayLike | None = None


@contextmanager
def studying(
    arguments: Arguments, metrics: Sequence[Metric], stratify: bool = False,
    prepare: Callable[[Rows], Rows] = lambda rows: rows,
) -> Iterator[Study]:  # fmt: skip
    """Make the study, and put the work within where the input is. Rows go through ``prepare``."""
    y_true, y_pred = arguments.y_true, arguments.y_pred
    if not (isinstance(y_true, Ratings) or are_ratings(metrics, y_true, y_pred)):
        given = read_input(y_true, *arguments[1:], for_resampling=True)
        with working_where(given):
            try:
                prepared = given if isinstance(given, Table) else mapped(given, prepare)
                study = table_study(sample_of(prepared, stratify), metrics)
            except HasNoCell:
                if not can_be_ratings(metrics, y_true, y_pred, arguments.ignore):
                    raise
            else:
                yield study
                return
    items = read_items(*arguments)
    with working_on(items.rated.origin):
        yield rater_study(items, metrics, stratify)
