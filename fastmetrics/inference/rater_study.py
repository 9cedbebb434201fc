"""Coefficients of many raters, on a sample of items."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, cast

import numpy as np

from fastmetrics.inference.absent import Absent, none_absent
from fastmetrics.inference.autodiff import Traced
from fastmetrics.inference.covariance import products_over_units
from fastmetrics.inference.influence import acceleration_from
from fastmetrics.inference.members import as_matrix
from fastmetrics.inference.rater_probes import rater_probes
from fastmetrics.inference.rater_sample import RaterSample
from fastmetrics.inference.settings import Settings
from fastmetrics.inference.statistic import Allowance, Batch, Masses, Study, needs_a_table
from fastmetrics.inference.student import normal_quantile
from fastmetrics.metrics.definition import Metric
from fastmetrics.metrics.terms import Entries, Terms, summed, warn_if_no_agreement
from fastmetrics.raters.items import Items
from fastmetrics.runtime.arrays import Array, divided, to_host

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_WORDS = 1 << 20  # of probed sums at once


class RaterStatistic:
    def __init__(self, metric: Metric, sample: RaterSample) -> None:
        self.metric, self._sample, items = metric, sample, sample.items
        self._probes = rater_probes(sample.profiles, to_host(items.sizes), metric.graded)
        self._terms, self.totals = summed(metric, items, self._probes.profiles)
        self.estimate = self._terms.score(self.totals)
        self._members = sample.members
        self.is_clustered = sample.members.cluster is not None
        rated, groups = items.rated, items.per_item.groups
        shape = () if groups is None else groups.shape
        self.batch = Batch(shape, None, groups, rated.classes.labels, rated.origin)

    @property
    def masses(self) -> Masses:
        return self._sample.masses

    @property
    def range(self) -> tuple[np.ndarray, np.ndarray]:
        """With gaps, a coefficient can fall below the least that a table gives."""
        least, greatest = self.metric.bounds or (-np.inf, np.inf)
        return np.where(self.estimate < least, -np.inf, least), np.asarray(greatest)

    @property
    def absent(self) -> Absent:
        return none_absent(self._members.groups)

    @cached_property
    def _amounts(self) -> "csr_array":
        return self._sample.amounts(self._terms)

    def for_drawing(self) -> tuple[Terms, "csr_array"]:
        """Return the fewest terms that give the score, and what each member adds to them."""
        terms, amounts = self._terms, self._amounts
        if condensed := terms.condensed(self.totals.sum(1)):
            terms, entries = condensed
            amounts = amounts @ as_matrix([entries], (self._terms.width, terms.width))
        return terms, amounts

    @cached_property
    def _pulls(self) -> np.ndarray:
        """How far one item of each member moves its group's score."""
        members, sums, listed = self._members, Traced(self.totals), self._amounts.tocoo()
        with np.errstate(all="ignore"):
            cast(Traced, self._terms.score(cast(Array, sums))).differentiate()
        gradient = np.nan_to_num(sums.gradient)[listed.col, members.group[listed.row]]
        return members.weight * np.bincount(listed.row, gradient * listed.data, members.sizes.size)

    def acceleration(self) -> np.ndarray:
        by_unit = self._pulls_by_unit(self._pulls)
        sizes = 1 if self.is_clustered else self._members.sizes
        return acceleration_from(*((by_unit**power * sizes).sum(1) for power in (2, 3)))

    def _pulls_by_unit(self, pulls: np.ndarray) -> "csr_array":
        members = self._members
        return members.by_unit(members.group, slice(None), pulls, members.groups)

    def variance(self) -> np.ndarray:
        """Gwet's (2014). Unlike the delta method, he fixes the number of items rated twice."""
        sample, members, pulls = self._sample, self._members, self._pulls
        is_paired = sample.ratings > 1
        counts = is_paired if self._terms.coefficient.sizes == "pairable" else sample.ratings > 0
        in_pairs, in_all = (
            divided(own, members.by_group(own)[members.group])
            for own in (members.weight * is_paired, members.weight * counts)
        )
        pulls = pulls + self.estimate[members.group] * (in_pairs - in_all)
        n = members.by_group(counts)
        squares = members.by_group(pulls**2) - divided(members.by_group(pulls) ** 2, n)
        return divided(n * squares.clip(0), n - 1, np.nan)

    def covariances(self, boards: np.ndarray) -> np.ndarray:
        return products_over_units(
            self._pulls_by_unit(self._pulls * self._members.sizes**0.5), boards
        )

    def score_ends(self, z: float) -> tuple[np.ndarray, np.ndarray]:
        raise needs_a_table("the ratings of many raters")

    def allowance(self, level: float, trusts_near_misses: bool) -> Allowance:
        """Add z^2 items of each kind. On a scale, most that disagree copy the worst real one."""
        sample, probes, squared_z = self._sample, self._probes, normal_quantile(level) ** 2
        mass = squared_z * self.masses.row[probes.focus].T  # (groups, variants)
        copied = np.zeros(mass.shape)
        if self.metric.graded and trusts_near_misses:
            errors = self._members.by_group(sample.commonest[1] > 0)
            copied = mass * probes.disagrees * (errors / (squared_z + errors))[:, None]
        worst = self._worst_items() if copied.any() else 0.0
        lowest = highest = self.estimate
        step = max(_WORDS // self.totals.size, 1)
        for variants, added in self._added(step):
            sums = self.totals[..., None] + (mass - copied)[:, variants] * added
            scores = self._terms.score(sums + copied[:, variants] * worst)
            lowest = np.fmin(lowest, np.fmin.reduce(scores, axis=1))
            highest = np.fmax(highest, np.fmax.reduce(scores, axis=1))
        return Allowance(self.estimate - lowest, highest - self.estimate)

    def _worst_items(self) -> np.ndarray:
        """Return, as (terms, groups, 1), the disagreeing item that lowers each score most."""
        sample, members = self._sample, self._members
        pulls = np.where(sample.commonest[1] > 0, self._pulls / members.weight, np.inf)
        order = np.lexsort((pulls, members.group))
        firsts = np.searchsorted(members.group[order], np.arange(self._members.groups))
        return self._amounts[order[firsts.clip(max=order.size - 1)]].toarray().T[..., None]

    def _added(self, step: int) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield some variants, and what an item of each adds, as (terms, groups, variants)."""
        terms, (profiles, share, focus, _) = self._terms, self._probes
        entries = [
            Entries(profiles.group[profile], term, amount * share[profile])
            for profile, term, amount in terms.of_profiles(profiles)
        ]
        by_variant = as_matrix(entries, (focus.size, terms.width))
        profile, code = np.divmod(profiles.cell, profiles.classes)
        votes = Entries(profiles.group[profile], code, profiles.votes * share[profile])
        votes_by_variant = as_matrix([votes], (focus.size, profiles.classes))
        for first in range(0, focus.size, step):
            variants = slice(first, first + step)
            added = by_variant[variants].toarray().T[:, None].repeat(self._members.groups, axis=1)
            if terms.coefficient.sizes == "by_rater":  # each gives their usual share of them
                activity = terms.sizes_in(self.totals).sum(0)
                by_class = votes_by_variant[variants].toarray().T[:, None, None]
                terms.sizes_in(added)[...] = (
                    by_class * divided(activity, activity.sum(0))[..., None]
                )
            yield variants, added


def rater_study(items: Items, metrics: Sequence[Metric], stratify: bool) -> Study:
    if stratify:
        raise ValueError("stratify=True needs true classes, and ratings have none; drop it.")
    by_rater = any(own.coefficient and own.coefficient.sizes == "by_rater" for own in metrics)
    sample = RaterSample.of(items, by_rater)
    statistics = [RaterStatistic(metric, sample) for metric in metrics]
    items.per_item.check_not_counts()
    any(warn_if_no_agreement(own.estimate, own.totals) for own in statistics)
    used = sample.members.by_group(1).astype(np.int64)
    return Study(
        [*statistics], partial(_draw, sample, statistics), lambda: used, items.rated.items.size
    )


def _draw(
    sample: RaterSample, statistics: Sequence[RaterStatistic], settings: Settings
) -> list[Array]:
    from scipy import sparse

    all_terms, amounts = zip(*(own.for_drawing() for own in statistics), strict=True)
    ends = np.cumsum([terms.width for terms in all_terms]).tolist()

    def score(sums: Array) -> list[Array]:
        return [
            terms.score(sums[end - terms.width : end])
            for terms, end in zip(all_terms, ends, strict=True)
        ]

    estimates, origin = [own.estimate for own in statistics], sample.items.rated.origin
    return sample.members.draw(sparse.hstack(amounts), score, estimates, origin, settings)
