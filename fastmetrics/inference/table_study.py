"""Metrics of confusion matrices, on a sample of rows or on a ready table."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from threading import Lock

import numpy as np

from fastmetrics.backends.cpu import WORKING_BYTES
from fastmetrics.inference import covariance, influence, score_method, smoothing
from fastmetrics.inference.absent import Absent, absent_from
from fastmetrics.inference.drawing import Drawing, ScoredPart, draw_scores
from fastmetrics.inference.masses import float_margins, masses_of
from fastmetrics.inference.panels import ARRAYS_PER_SCORE
from fastmetrics.inference.population import Population
from fastmetrics.inference.ranges import metric_range, recognised, scores_by_table
from fastmetrics.inference.resampled import Resampled
from fastmetrics.inference.sample import Sample
from fastmetrics.inference.settings import Settings
from fastmetrics.inference.squashing import squashed_if_needed
from fastmetrics.inference.statistic import Allowance, Batch, Masses, Statistic, Study
from fastmetrics.metrics.calls import warn_if_undefined
from fastmetrics.metrics.definition import Metric
from fastmetrics.runtime.arrays import Array
from fastmetrics.tables.table import Table
from fastmetrics.tables.tally import tally_of


@dataclass(frozen=True)
class TableStatistic:
    metric: Metric
    sample: Sample
    estimate: np.ndarray

    @property
    def batch(self) -> Batch:
        table = self.sample.table
        names = table.models, table.groups, table.classes.labels
        return Batch(table.counts.batch, *names, table.origin)

    @property
    def is_clustered(self) -> bool:
        return self.sample.clusters is not None

    @cached_property
    def masses(self) -> Masses:
        return masses_of(self.sample)

    @cached_property
    def range(self) -> tuple[np.ndarray, np.ndarray]:
        return metric_range(self.metric, self.sample, self.estimate)

    @cached_property
    def absent(self) -> Absent:
        return absent_from(
            float_margins(self.sample)[:2].sum(0), self.sample.table.classes, self.metric
        )

    def allowance(self, level: float, trusts_near_misses: bool) -> Allowance:
        about = self.metric, self.sample, self.estimate, self.masses
        return smoothing.allowance(*about, level, trusts_near_misses)

    def acceleration(self) -> np.ndarray:
        return influence.acceleration(self.metric, self.sample, self.estimate)

    def variance(self) -> np.ndarray:
        return influence.variance(self.metric, self.sample, self.estimate)

    def covariances(self, boards: np.ndarray) -> np.ndarray:
        tested, _ = squashed_if_needed(self.metric, self.estimate)
        return covariance.covariances(tested, self.sample, self.estimate, boards)

    def score_ends(self, z: float) -> tuple[np.ndarray, np.ndarray]:
        return score_method.score_ends(self.metric, self.sample.table, self.estimate, z)


def table_study(sample: Sample, metrics: Sequence[Metric]) -> Study:
    metrics = [recognised(metric, sample) for metric in metrics]
    tally, batch = tally_of(sample.table), sample.table.counts.batch
    estimates = [scores_by_table(metric, tally) for metric in metrics]
    for estimate in estimates:
        if estimate.ndim == 1 and warn_if_undefined(tally, estimate.reshape(batch)):
            break
    statistics: list[Statistic] = [
        TableStatistic(metric, sample, estimate)
        for metric, estimate in zip(metrics, estimates, strict=True)
    ]
    draw = partial(_draw, sample, metrics, estimates)
    return Study(statistics, draw, sample.rows_used, sample.given_rows)


def _draw(
    sample: Sample, metrics: Sequence[Metric], estimates: Sequence[np.ndarray], settings: Settings
) -> list[Array]:
    classes, counts = sample.table.classes, sample.table.counts
    occupied = int(np.count_nonzero(counts.values))
    if not occupied:
        return [np.full((*estimate.shape, settings.resamples), np.nan) for estimate in estimates]
    population = Population(sample.panels(any(metric.needs_cells for metric in metrics)))
    opaque = any(metric.opaque for metric in metrics)
    turn = Lock() if opaque else nullcontext()  # users' metrics need not be thread-safe
    outlines = population.outlines

    def score(first: int, count: int) -> Iterator[ScoredPart]:
        for outline, drawn in zip(
            outlines, population.draw(settings.seed, first, count), strict=True
        ):
            step = count if population.in_memory and not opaque else _scored_at_once(drawn, opaque)
            for start in range(0, count, step):
                part = drawn
                if step < count:
                    part = Resampled(drawn.features, drawn.values[:, start : start + step].copy())
                tally = tally_of(Table(part, classes, derived=True))
                with turn:
                    scores = [metric.evaluate(tally) for metric in metrics]
                yield ScoredPart(outline.tables.start, first + start, scores)

    needed = max(
        _bytes_per_resample(own.features, len(own.tables), counts.size) for own in outlines
    )
    _, features, units, blocks = outlines[0]
    sent = None if population.in_memory else min(features, occupied)
    drawing = Drawing(population.backend, units, blocks, needed, score, sent)
    return draw_scores(drawing, estimates, settings)


def _bytes_per_resample(features: int, tables: int, size: int) -> int:
    return 8 * (features + ARRAYS_PER_SCORE * tables * size)


def _scored_at_once(drawn: Resampled, opaque: bool) -> int:
    """How many resamples can be scored at once. A user's metric may make them dense."""
    tables, size = drawn.features.tables, drawn.size
    needed = _bytes_per_resample(len(drawn.values), tables, size) + opaque * 32 * tables * size**2
    return max(1, WORKING_BYTES // 4 // needed)
