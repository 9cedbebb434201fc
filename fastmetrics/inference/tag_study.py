"""Averaged metrics of multi-label data, whose rows are resampled whole."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, cast

import numpy as np

from fastmetrics.counts.margins import FN, FP, TP
from fastmetrics.inference.absent import Absent, absent_from
from fastmetrics.inference.autodiff import Traced
from fastmetrics.inference.covariance import products_over_units
from fastmetrics.inference.influence import acceleration_from
from fastmetrics.inference.members import Members, as_matrix
from fastmetrics.inference.ranges import scores_by_table
from fastmetrics.inference.settings import Settings
from fastmetrics.inference.squashing import squashed_if_needed
from fastmetrics.inference.statistic import Allowance, Batch, Masses, Study, needs_a_table
from fastmetrics.inference.student import normal_quantile
from fastmetrics.inference.units import Arranged
from fastmetrics.labels.values import positions
from fastmetrics.metrics.calls import warn_if_undefined
from fastmetrics.metrics.definition import Metric
from fastmetrics.runtime.arrays import Array, divided, to_host
from fastmetrics.tables.tally import Tally
from fastmetrics.tags.counting import OUTCOMES, SKIPPED, count_tags, outcomes, tag_tally
from fastmetrics.tags.indicators import marked
from fastmetrics.tags.tagged import Subject, Tagged

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_PROBED = 16  # labels probed one by one: the smallest, since they move an average most


@dataclass(frozen=True)
class TagSample:
    """A mark is an entry that is not a true negative."""

    subject: Subject
    tally: Tally
    members: Members
    rows: np.ndarray  # of each member
    marks: list[tuple[np.ndarray, np.ndarray]]  # of each model: a member, and outcome * L + label

    @staticmethod
    def of(tagged: Tagged) -> "TagSample":
        subject, weight = tagged.subject, tagged.subject.per_row.weight
        subject.per_row.check_not_counts()
        is_kept = np.ones(subject.rows, bool) if weight is None else weight > 0
        if not is_kept.any():
            raise ValueError("No rows with weight are left, so there is nothing to resample.")
        member, labels, marks = is_kept.cumsum() - 1, subject.classes.labels.size, []
        for predicted in tagged.predictions:
            found = [[*map(to_host, marked(own))] for own in outcomes(subject.truth, predicted)]
            row = np.concatenate([row for row, _ in found])
            kind = np.concatenate([n * labels + label for n, (_, label) in enumerate(found)])
            marks.append((member[row[is_kept[row]]], kind[is_kept[row]]))
        rows = np.flatnonzero(is_kept)
        return TagSample(
            subject, count_tags(tagged), Members.of_rows(subject.per_row, rows), rows, marks
        )

    def arranged(self) -> Arranged:
        units = self.members.units
        source = self.rows[units.source] if self.members.cluster is None else units.source
        return Arranged(units.blocks, units.stratum_sizes, source)

    @cached_property
    def counts(self) -> np.ndarray:
        """The true and false positives and negatives, as (4, L, tables)."""
        tally = self.tally
        return np.stack([tally.tp, tally.fn, tally.fp, tally.tn]).reshape(4, len(tally.tp), -1)

    def tally_with(self, counts: Array) -> Tally:
        """Take four such counts."""
        tp, fn, fp, tn = counts
        return tag_tally(self.subject, np.stack([tp, fn, fp, 0 * tn]), counts.sum(0), derived=True)

    @cached_property
    def masses(self) -> Masses:
        """Those of a table in which a row is as wrong as its marks are."""
        size, labels, found = self.members.sizes.size, self.subject.classes.labels.size, []
        for member, kind in self.marks:
            outcome = kind // labels
            wrong, seen = (
                np.bincount(member, own, size)
                for own in ((outcome == FN) | (outcome == FP), outcome != SKIPPED)
            )
            found.append(self.members.masses(np.zeros(size, np.int64), 1, divided(wrong, seen)))
        return Masses.joined(found)


@dataclass(frozen=True)
class TagStatistic:
    metric: Metric
    sample: TagSample
    estimate: np.ndarray

    @property
    def batch(self) -> Batch:
        subject = self.sample.subject
        names = subject.models, subject.per_row.groups, subject.classes.labels
        return Batch(subject.shape, *names, subject.origin)

    @property
    def is_clustered(self) -> bool:
        return self.sample.members.cluster is not None

    @property
    def masses(self) -> Masses:
        return self.sample.masses

    @property
    def range(self) -> tuple[np.ndarray, np.ndarray]:
        least, greatest = map(np.asarray, self.metric.bounds or (-np.inf, np.inf))
        return least, greatest

    @cached_property
    def absent(self) -> Absent:
        return absent_from(self.sample.counts[:FP].sum(0), self.sample.subject.classes, self.metric)

    def allowance(self, level: float, trusts_near_misses: bool) -> Allowance:
        """Add z^2 rows with each outcome: to single labels, and spread over all of them."""
        counts, mass = self.sample.counts, normal_quantile(level) ** 2 * self.masses.row[0]
        tested, estimate = squashed_if_needed(self.metric, self.estimate)
        lowest = highest = estimate
        for shares in self._probed_labels():
            added = np.eye(4)[:, None, None] * (shares * mass)[..., None]
            scores = tested.evaluate(self.sample.tally_with(counts[..., None] + added))
            lowest = np.fmin(lowest, np.fmin.reduce(scores, axis=1))
            highest = np.fmax(highest, np.fmax.reduce(scores, axis=1))
        return Allowance(estimate - lowest, highest - estimate)

    def _probed_labels(self) -> list[np.ndarray]:
        """Return, for each probe, the share of the added rows that each label gets."""
        counts, chosen = self.sample.counts, self.metric.chosen
        support = counts[TP] + counts[FN]
        if self.metric.per_class:
            return [np.ones(support.shape)]
        counted = support > 0
        if chosen is not None:
            counted &= chosen.flags(self.sample.subject.classes)[:, None]
        smallness = np.where(counted, np.minimum(support, counts[TP] + counts[FP]), np.inf)
        smallest = np.argsort(smallness, axis=0, kind="stable")[:_PROBED]
        labels = np.arange(len(support))[:, None]
        labels_per_row = divided((support * counted).sum(0), counts.sum(0).max(0))
        spread = counted * divided(np.maximum(labels_per_row, 1), counted.sum(0))
        return [spread, *(counted * (labels == own) for own in smallest)]

    def _pulls(self, metric: Metric) -> tuple["csr_array", "csr_array", np.ndarray]:
        """Return the parts of each unit's pull on each value: ``marks + slope * weights[group]``.

        A value is a table's score or, for each label in turn, that label's. The slope is the pull
        of a row of true negatives.
        """
        sample, members = self.sample, self.sample.members
        leaves = [Traced(own) for own in sample.counts]
        tally = sample.tally_with(sample.counts).with_counts(*cast(list[Array], leaves))
        with np.errstate(all="ignore"):
            cast(Traced, metric.formula(tally)).differentiate()
        gradient = np.stack([np.broadcast_to(own.gradient, own.shape) for own in leaves])
        gradient = np.nan_to_num(gradient, posinf=0, neginf=0)
        slope, (_, labels, tables) = gradient[SKIPPED].copy(), gradient.shape
        gradient[SKIPPED] = 0
        by_kind, parts = (gradient - slope).reshape(-1, tables), []
        for model, (member, kind) in enumerate(sample.marks):
            table = model * members.groups + members.group[member]
            value = table + kind % labels * tables * metric.per_class
            parts.append((value, member, by_kind[kind, table] * members.weight[member]))
        slope = slope.ravel() if metric.per_class else slope.sum(0)
        value, member, pull = map(np.concatenate, zip(*parts, strict=True))
        marks = members.by_unit(value, member, pull, slope.size)
        return (
            marks,
            members.by_unit(members.group, slice(None), members.weight, members.groups),
            slope,
        )

    def _moments(self, *powers: int) -> list[np.ndarray]:
        """Total the pulls' powers, without listing the units that have no mark."""
        marks, weights, slope = self._pulls(self.metric)
        listed, group = marks.tocoo(), np.arange(slope.size) % weights.shape[0]
        plain = slope[listed.row] * weights[group[listed.row], listed.col] if listed.nnz else 0.0
        totals = [
            slope**power * (weights**power).sum(1)[group]
            + np.bincount(listed.row, (listed.data + plain) ** power - plain**power, slope.size)
            for power in powers
        ]
        if not self.metric.per_class:
            return totals
        labels = self.batch.labels
        scored = positions(self.metric.labels_scored(labels), labels)
        return [own.reshape(labels.size, -1)[scored].T for own in totals]

    def acceleration(self) -> np.ndarray:
        return acceleration_from(self.variance(), *self._moments(3))

    def variance(self) -> np.ndarray:
        return self._moments(2)[0].clip(0)

    def covariances(self, boards: np.ndarray) -> np.ndarray:
        tested, _ = squashed_if_needed(self.metric, self.estimate)
        marks, weights, slope = self._pulls(tested)
        plain = weights[np.arange(slope.size) % weights.shape[0]] * slope[:, None]
        return products_over_units(marks + plain, boards)

    def score_ends(self, z: float) -> tuple[np.ndarray, np.ndarray]:
        raise needs_a_table("rows with many labels")


def tag_study(tagged: Tagged, metrics: Sequence[Metric]) -> tuple[Study, Callable[[], Arranged]]:
    """Also return what gives the study's units."""
    sample, subject = TagSample.of(tagged), tagged.subject
    statistics = [TagStatistic(own, sample, scores_by_table(own, sample.tally)) for own in metrics]
    scores = (own.estimate.reshape(subject.shape) for own in statistics if own.estimate.ndim == 1)
    any(warn_if_undefined(sample.tally, own) for own in scores)
    used = np.tile(sample.members.by_group(1).astype(np.int64), len(sample.marks))
    study = Study([*statistics], partial(_draw, sample, statistics), lambda: used, subject.rows)
    return study, sample.arranged


def _draw(sample: TagSample, statistics: Sequence[TagStatistic], settings: Settings) -> list[Array]:
    """The first sum is the rows' weight, and the others are (outcomes, labels, models)."""
    subject, models, rows = sample.subject, len(sample.marks), np.arange(sample.members.sizes.size)
    labels = subject.classes.labels.size
    entries = [
        (member, 1 + kind * models + model, np.ones(member.size))
        for model, (member, kind) in enumerate(sample.marks)
    ]
    shape = rows.size, 1 + OUTCOMES * labels * models
    amounts = as_matrix([(rows, 0 * rows, np.ones(rows.size)), *entries], shape)

    def score(sums: Array) -> list[Array]:
        counts = sums[1:].reshape(OUTCOMES, labels, -1, sums.shape[-1])
        tally = tag_tally(subject, counts, np.tile(sums[0], (models, 1)), derived=True)
        return [own.metric.evaluate(tally) for own in statistics]

    estimates = [own.estimate for own in statistics]
    return sample.members.draw(amounts, score, estimates, subject.origin, settings)
