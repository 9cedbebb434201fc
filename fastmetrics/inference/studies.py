"""From a call's input to the study that suits it and the metrics."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, partial
from math import prod
from typing import NamedTuple, cast

from fastmetrics.curves.of_classes import read_scored
from fastmetrics.curves.of_tags import read_scored_tags
from fastmetrics.dispatch import read_input, working_where
from fastmetrics.inference.curve_study import curve_study
from fastmetrics.inference.panels import Panel
from fastmetrics.inference.rater_study import rater_study
from fastmetrics.inference.sample import complete_rows, sample_of
from fastmetrics.inference.settings import Settings
from fastmetrics.inference.statistic import Study
from fastmetrics.inference.table_study import table_study
from fastmetrics.inference.tag_study import tag_study
from fastmetrics.inference.units import Arranged
from fastmetrics.inputs.origin import working_on
from fastmetrics.inputs.rows import Rows, read_rows
from fastmetrics.inputs.sources import mapped
from fastmetrics.metrics.calls import check_suits_multilabel
from fastmetrics.metrics.definition import Metric
from fastmetrics.metrics.rater_calls import are_ratings, can_be_ratings
from fastmetrics.raters.items import read_items
from fastmetrics.raters.ratings import Ratings
from fastmetrics.runtime.arrays import Array, Shape
from fastmetrics.runtime.hints import ArrayLike, Axis, Label, NanPolicy
from fastmetrics.tables.search import HasNoCell
from fastmetrics.tables.table import Table
from fastmetrics.tags.tagged import read_tagged


class Arguments(NamedTuple):
    """What a call says of its data, in the order that the readers take it."""

    y_true: ArrayLike
    y_pred: ArrayLike | None
    labels: ArrayLike | None
    sample_weight: ArrayLike | None
    ignore: Label
    nan_policy: NanPolicy
    axis: Axis
    by: ArrayLike | None
    clusters: ArrayLike | None = None


class Design(NamedTuple):
    """How a call treats its data."""

    multilabel: bool
    stratify: bool = False
    # Raises if the batch of models does not suit the call, before any is counted.
    check_models: Callable[[Shape], None] | None = None
    complete: bool = False  # drop, for every model, what any model lacks


@contextmanager
def studying(arguments: Arguments, metrics: Sequence[Metric], design: Design) -> Iterator[Study]:
    """Make the study, and put the work within where the input is."""
    y_true = arguments.y_true
    with ExitStack() as place:
        if design.multilabel:
            yield _of_tags(arguments, metrics, design, place)
        elif isinstance(y_true, Ratings) or are_ratings(metrics, y_true, arguments.y_pred):
            yield _of_ratings(arguments, metrics, design, place)
        elif any(metric.ranking for metric in metrics):
            yield _of_scores(arguments, metrics, design, place)
        else:
            yield _of_labels(arguments, metrics, design, place)


def _of_labels(
    arguments: Arguments, metrics: Sequence[Metric], design: Design, place: ExitStack
) -> Study:
    given = read_input(*arguments, for_resampling=True)
    place.enter_context(working_where(given))
    try:
        given = given if isinstance(given, Table) else mapped(given, partial(_prepared, design))
        return table_study(sample_of(given, design.stratify), metrics)
    except HasNoCell:
        if not can_be_ratings(metrics, arguments.y_true, arguments.y_pred, arguments.ignore):
            raise
    return _of_ratings(arguments, metrics, design, place)


def _prepared(design: Design, rows: Rows) -> Rows:
    _check_models(design, rows.batch)
    return complete_rows(rows) if design.complete else rows


def _check_models(design: Design, batch: Shape) -> None:
    if design.check_models is not None:
        design.check_models(batch)
    if not prod(batch):
        raise ValueError("y_pred holds no models; give it at least one.")


def _of_ratings(
    arguments: Arguments, metrics: Sequence[Metric], design: Design, place: ExitStack
) -> Study:
    items = read_items(*arguments)
    place.enter_context(working_on(items.rated.origin))
    return rater_study(items, metrics, design.stratify)


def _of_scores(
    arguments: Arguments, metrics: Sequence[Metric], design: Design, place: ExitStack
) -> Study:
    scored = read_scored(*arguments, complete=design.complete)
    place.enter_context(working_on(scored.origin))
    _check_models(design, scored.batch)
    areas, of_labels = _split(metrics)
    if not of_labels:
        return curve_study(scored, areas, design.stratify)
    rows = read_rows(*arguments)
    if not scored.is_flat:
        raise ValueError(
            "Areas share resamples with other metrics only along one axis of rows. Flatten the "
            "rows, or ask for the areas in a call of their own."
        )
    sample = sample_of(
        rows if scored.kept is None else rows.take(scored.kept), design.stratify, False
    )
    sample = replace(sample, panels=cache(sample.panels))
    needs_cells = any(metric.needs_cells for metric in of_labels)

    def shared() -> Arranged:
        panel = cast(list[Panel], sample.panels(needs_cells))[0]
        return Arranged(panel.blocks, panel.stratum_sizes, panel.source)

    studies = table_study(sample, of_labels), curve_study(scored, areas, design.stratify, shared)
    return _joined(studies, metrics)


def _of_tags(
    arguments: Arguments, metrics: Sequence[Metric], design: Design, place: ExitStack
) -> Study:
    for metric in metrics:
        check_suits_multilabel(metric)
    if design.stratify:
        raise ValueError("stratify=True needs one true class a row; drop it for multilabel=True.")
    (areas, of_labels), studies = _split(metrics), []
    if of_labels:
        tagged = read_tagged(*arguments)
        place.enter_context(working_on(tagged.origin))
        _check_models(design, tagged.subject.batch)
        study, shared = tag_study(tagged.complete() if design.complete else tagged, of_labels)
        studies.append(study)
    if areas:
        scored = read_scored_tags(*arguments, complete=design.complete)
        place.enter_context(working_on(scored.origin))
        _check_models(design, scored.batch)
        studies.append(curve_study(scored, areas, False, shared if of_labels else None))
    return _joined(studies, metrics)


def _split(metrics: Sequence[Metric]) -> tuple[list[Metric], list[Metric]]:
    return [own for own in metrics if own.ranking], [own for own in metrics if not own.ranking]


def _joined(studies: Sequence[Study], metrics: Sequence[Metric]) -> Study:
    """Make one of several studies of the same rows, with its metrics in the order asked for."""
    statistics = [statistic for study in studies for statistic in study.statistics]
    names = [statistic.metric.name for statistic in statistics]
    order = [names.index(metric.name) for metric in metrics]

    def draw(settings: Settings) -> list[Array]:
        scores = [own for study in studies for own in study.draw(settings)]
        return [scores[number] for number in order]

    return replace(studies[0], statistics=[statistics[number] for number in order], draw=draw)
