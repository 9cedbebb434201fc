"""Areas under curves, on a sample of scored rows."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import product
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from fastmetrics.backends import CPU, backend_of
from fastmetrics.counts.curve import NEGATIVES, POSITIVES, Curve, Side, area_of
from fastmetrics.curves.scored import Scored
from fastmetrics.dispatch import no_rows
from fastmetrics.inference.absent import Absent, absent_from, none_absent
from fastmetrics.inference.covariance import products_over_units
from fastmetrics.inference.curve_pulls import pulls_of
from fastmetrics.inference.curve_sample import CurveSample
from fastmetrics.inference.drawing import Drawing, ScoredPart, draw_scores
from fastmetrics.inference.influence import acceleration_from
from fastmetrics.inference.masses import masses_from
from fastmetrics.inference.members import Members
from fastmetrics.inference.settings import Settings
from fastmetrics.inference.statistic import Allowance, Batch, Masses, Study, needs_a_table
from fastmetrics.inference.student import normal_quantile
from fastmetrics.inference.units import Arranged
from fastmetrics.metrics.area_averages import area_average
from fastmetrics.metrics.definition import Metric
from fastmetrics.runtime.arrays import Array, to_host

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_GPU_BYTES_PER_ENTRY = 48  # of the largest curve, in the arrays that one resample takes


class CurveStatistic:
    def __init__(self, metric: Metric, sample: CurveSample) -> None:
        self.metric, self._sample, scored = metric, sample, sample.scored
        self.averaging = area_average(metric, scored)
        self.curves = sample.curves(self.averaging.contrasts)
        found = np.stack([self.averaging.sums_of(curve) for curve in self.curves], axis=1)
        self.sums = to_host(found).reshape(3, -1, prod(scored.shape))
        self.estimate = self.averaging.score(self.sums)
        self.is_clustered = scored.cluster is not None
        self.range = np.asarray(0.0), np.asarray(1.0)
        labels = scored.classes.labels
        labels = labels[labels != scored.classes.ignored]
        self.batch = Batch(scored.shape, scored.models, scored.groups, labels, scored.origin)

    @cached_property
    def absent(self) -> Absent:
        contrasts, classes = self.averaging.contrasts, self._sample.scored.classes
        if len(contrasts) < 2:
            return none_absent(len(self.estimate))
        support = np.ones((classes.labels.size + 1, len(self.estimate)))
        support[[contrast.places[0] for contrast in contrasts]] = self.sums[POSITIVES]
        return absent_from(support[:-1], classes, self.metric)

    @cached_property
    def _curve_masses(self) -> Masses:
        """Each curve stands as a table of its positives and its negatives."""
        sample, support = self._sample, self.sums[POSITIVES:].reshape(2, -1)
        if (cluster := sample.members.cluster if self.is_clustered else None) is None:
            squares = [[_squared_weights(side) for side in curve[:2]] for curve in self.curves]
            return masses_from(support, np.transpose(squares), None, 1, sample.stratify)
        found = []
        for curve, sums in zip(self.curves, self.sums.reshape(3, -1).T, strict=True):
            rows, weights, is_positive, misplaced, _ = pulls_of(curve, "roc", sums)
            if not weights.any():
                found.append(Masses(np.ones((2, 1)), np.ones(1), np.ones(1)))
                continue
            members = Members(1, 0 * rows, np.ones(rows.size), weights, cluster[rows])
            found.append(members.masses(1 - is_positive, 2, misplaced))
        return Masses.joined(found)

    @cached_property
    def masses(self) -> Masses:
        row, freedom, inflation = (x.reshape(-1, len(self.estimate)) for x in self._curve_masses)
        return Masses(row, freedom.max(0), inflation.min(0))

    @np.errstate(invalid="ignore", divide="ignore")
    def allowance(self, level: float, trusts_near_misses: bool) -> Allowance:
        """Let z^2 more rows of the smaller side be ranked perfectly, or at random."""
        sums, area = self.sums, self.averaging.ranking.area
        sizes = sums[POSITIVES:] / self._curve_masses.row.reshape(2, *sums.shape[1:])
        smaller = np.where(sums[NEGATIVES] > 0, sizes.min(0), sizes[0])
        areas = area_of(sums, area)
        worst, best = np.zeros(areas.shape), np.ones(areas.shape)
        if area == "roc":
            worst, best = np.where(areas < 0.5, 0, 0.5), np.where(areas < 0.5, 0.5, 1)

        def moves(rows: np.ndarray | float) -> np.ndarray:
            return rows / (smaller + rows) * np.stack([areas - worst, best - areas])

        rows = normal_quantile(level) ** 2
        if self.averaging.average is None:
            return Allowance(*moves(rows).transpose(0, 2, 1))
        shares = self.averaging.shares(sums)
        in_one = np.nan_to_num(shares * moves(rows)).max(1)
        spread = np.nan_to_num(shares * moves(rows / (shares > 0).sum(0))).sum(1)
        return Allowance(*np.maximum(in_one, spread))

    def _pulls(self) -> Iterator["csr_array"]:
        """Yield, as (groups, units), the pulls on each model's score, or on each of its values."""
        members, area, average = (
            self._sample.members,
            self.averaging.ranking.area,
            self.averaging.average,
        )
        _, contrasts, tables = self.sums.shape
        with np.errstate(invalid="ignore"):
            shares, areas = (
                np.nan_to_num(self.averaging.shares(self.sums)),
                area_of(self.sums, area),
            )
        values = [[own] for own in range(contrasts)] if average is None else [[*range(contrasts)]]
        for first, value in product(range(0, tables, members.groups), values):
            by_row = np.zeros(members.sizes.size)
            for table, contrast in product(range(first, first + members.groups), value):
                sums = self.sums[:, contrast, table]
                rows, weights, is_positive, _, pulls = pulls_of(
                    self.curves[contrast * tables + table], area, sums
                )
                if average is not None:
                    pulls *= shares[contrast, table]
                if (
                    average == "weighted" and sums[POSITIVES]
                ):  # a row also adds to its class's share
                    lead = areas[contrast, table] - self.estimate[table]
                    pulls += (
                        is_positive * weights * lead * shares[contrast, table] / sums[POSITIVES]
                    )
                np.add.at(by_row, rows, pulls)
            yield members.by_unit(members.group, slice(None), by_row, members.groups)

    def _moments(self, *powers: int) -> np.ndarray:
        totals = np.array([[(own**power).sum(1) for power in powers] for own in self._pulls()])
        by_model = totals.reshape(prod(self._sample.scored.batch), -1, *totals.shape[1:])
        return by_model.transpose(2, 0, 3, 1).reshape(len(powers), *self.estimate.shape)

    def acceleration(self) -> np.ndarray:
        return acceleration_from(*self._moments(2, 3))

    def variance(self) -> np.ndarray:
        return self._moments(2)[0]

    def covariances(self, boards: np.ndarray) -> np.ndarray:
        from scipy import sparse

        return products_over_units(sparse.vstack([*self._pulls()], format="csr"), boards)

    def score_ends(self, z: float) -> tuple[np.ndarray, np.ndarray]:
        raise needs_a_table("scores")


def _squared_weights(side: Side) -> float:
    return side.size if side.weights is None else float((side.weights * side.weights).sum())


def curve_study(
    scored: Scored, metrics: Sequence[Metric], stratify: bool,
    shared: Callable[[], Arranged] | None = None,
) -> Study:  # fmt: skip
    """``shared`` gives the units of the label metrics whose resamples these are to share."""
    if not scored.classes.labels.size:
        raise no_rows()
    sample = CurveSample(scored, stratify)
    statistics = [CurveStatistic(metric, sample) for metric in metrics]
    any(own.averaging.warn_if_undefined(own.estimate, own.sums) for own in statistics)
    first = statistics[0]
    entries = np.array([curve.positives.size + curve.negatives.size for curve in first.curves])
    used = entries.reshape(-1, len(first.estimate)).max(0) // len(
        first.averaging.contrasts[0].places
    )
    draw = partial(_draw, sample, statistics, shared)
    return Study([*statistics], draw, lambda: used, scored.rows + scored.left_out)


def _draw(
    sample: CurveSample, statistics: Sequence[CurveStatistic],
    shared: Callable[[], Arranged] | None, settings: Settings,
) -> list[Array]:  # fmt: skip
    estimates = [own.estimate for own in statistics]
    if all(np.isnan(estimate).all() for estimate in estimates):
        return [np.full((*estimate.shape, settings.resamples), np.nan) for estimate in estimates]
    blocks, draws, of_row = sample.units(shared and shared())
    backend, tables = backend_of(draws), len(estimates[0])

    def of_units(curve: Curve) -> Curve:
        if of_row is None:
            return curve
        positives, negatives = (side._replace(rows=of_row[side.rows]) for side in curve[:2])
        return curve._replace(positives=positives, negatives=negatives)

    curves = [
        (of_units(curve), own.averaging.ranking.area) for own in statistics for curve in own.curves
    ]
    ends = np.cumsum([len(own.curves) for own in statistics]).tolist()

    def score(first: int, count: int) -> Iterator[ScoredPart]:
        sums = backend.resample_curves(blocks, curves, draws, settings.seed, first, count)
        scores = [
            own.averaging.score(sums[:, end - len(own.curves) : end].reshape(3, -1, tables, count))
            for own, end in zip(statistics, ends, strict=True)
        ]
        yield ScoredPart(0, first, scores)

    largest = max(curve.positives.size + curve.negatives.size for curve, _ in curves)
    needed = blocks.units if backend is CPU else 12 * blocks.units + _GPU_BYTES_PER_ENTRY * largest
    drawing = Drawing(backend, blocks.units, len(blocks.bits), needed + 64 * len(curves), score)
    return draw_scores(drawing, estimates, settings)
