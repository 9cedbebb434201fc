"""Coefficients of many raters, on a sample of items."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, cast

import numpy as np

from fastmetrics.backends.cpu.segments import make_piece
from fastmetrics.inference.absent import Absent, none_absent
from fastmetrics.inference.autodiff import Traced
from fastmetrics.inference.covariance import products_over_units
from fastmetrics.inference.drawing import Drawing, draw_scores
from fastmetrics.inference.influence import acceleration_from
from fastmetrics.inference.population import Outline
from fastmetrics.inference.rater_probes import rater_probes
from fastmetrics.inference.rater_sample import RaterSample, as_matrix
from fastmetrics.inference.settings import Settings
from fastmetrics.inference.statistic import Allowance, Batch, Masses, Study
from fastmetrics.inference.student import normal_quantile
from fastmetrics.inference.units import backend_for, join_pieces, moved
from fastmetrics.metrics.definition import Metric
from fastmetrics.metrics.terms import Entries, Terms, summed, warn_if_no_agreement
from fastmetrics.raters.items import Items
from fastmetrics.runtime.arrays import Array, divided, to_host

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_ARRAYS_PER_TERM = 8  # alive at once while a formula runs
_WORDS = 1 << 20  # of probed sums at once


class RaterStatistic:
    def __init__(self, metric: Metric, sample: RaterSample) -> None:
        self.metric, self._sample, items = metric, sample, sample.items
        self._probes = rater_probes(sample.profiles, to_host(items.sizes), metric.graded)
        self._terms, self.totals = summed(metric, items, self._probes.profiles)
        self.estimate = self._terms.score(self.totals)
        self.is_clustered = sample.cluster is not None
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
        return none_absent(self._sample.tables)

    @cached_property
    def _amounts(self) -> "csr_array":
        return self._sample.amounts(self._terms)

    def for_drawing(self) -> tuple[Terms, "csr_array"]:
        """Return the fewest terms that give the score, and what each unit adds to them."""
        terms, amounts = self._terms, self._amounts
        if condensed := terms.condensed(self.totals.sum(1)):
            terms, entries = condensed
            amounts = amounts @ as_matrix([entries], (self._terms.width, terms.width))
        return terms, self._sample.of_units(amounts)

    @cached_property
    def _pulls(self) -> np.ndarray:
        """How far one item of each member moves its group's score."""
        sample, sums, listed = self._sample, Traced(self.totals), self._amounts.tocoo()
        with np.errstate(all="ignore"):
            cast(Traced, self._terms.score(cast(Array, sums))).differentiate()
        gradient = np.nan_to_num(sums.gradient)[listed.col, sample.group[listed.row]]
        return sample.weight * np.bincount(listed.row, gradient * listed.data, sample.sizes.size)

    def acceleration(self) -> np.ndarray:
        by_unit = self._pulls_by_unit(self._pulls)
        sizes = 1 if self.is_clustered else self._sample.sizes
        return acceleration_from(*((by_unit**power * sizes).sum(1) for power in (2, 3)))

    def _pulls_by_unit(self, pulls: np.ndarray) -> "csr_array":
        sample = self._sample
        unit = np.arange(pulls.size) if sample.cluster is None else sample.cluster
        return as_matrix([Entries(sample.group, unit, pulls)], (sample.tables, int(unit.max()) + 1))

    def variance(self) -> np.ndarray:
        """Gwet's (2014). Unlike the delta method, he fixes the number of items rated twice."""
        sample, pulls = self._sample, self._pulls
        is_paired = sample.ratings > 1
        counts = is_paired if self._terms.coefficient.sizes == "pairable" else sample.ratings > 0
        in_pairs, in_all = (
            divided(own, sample.by_group(own)[sample.group])
            for own in (sample.weight * is_paired, sample.weight * counts)
        )
        pulls = pulls + self.estimate[sample.group] * (in_pairs - in_all)
        n = sample.by_group(counts)
        squares = sample.by_group(pulls**2) - divided(sample.by_group(pulls) ** 2, n)
        return divided(n * squares.clip(0), n - 1, np.nan)

    def covariances(self, boards: np.ndarray) -> np.ndarray:
        return products_over_units(
            self._pulls_by_unit(self._pulls * self._sample.sizes**0.5), boards
        )

    def score_ends(self, z: float) -> tuple[np.ndarray, np.ndarray]:
        raise ValueError(
            'method="score" needs a confusion matrix, which the ratings of many raters do not '
            "make. For few items, use fm.bootstrap."
        )

    def allowance(self, level: float, trusts_near_misses: bool) -> Allowance:
        """Add z^2 items of each kind. On a scale, most that disagree copy the worst real one."""
        sample, probes, squared_z = self._sample, self._probes, normal_quantile(level) ** 2
        mass = squared_z * self.masses.row[probes.focus].T  # (groups, variants)
        copied = np.zeros(mass.shape)
        if self.metric.graded and trusts_near_misses:
            errors = sample.by_group(sample.commonest[1] > 0)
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
        sample = self._sample
        pulls = np.where(sample.commonest[1] > 0, self._pulls / sample.weight, np.inf)
        order = np.lexsort((pulls, sample.group))
        firsts = np.searchsorted(sample.group[order], np.arange(sample.tables))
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
            added = by_variant[variants].toarray().T[:, None].repeat(self._sample.tables, axis=1)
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
    if items.per_item.looks_counted:
        raise ValueError(
            "sample_weight looks like counts, but an interval would draw each item once. If they "
            "are counts, repeat the items; if they weigh single items, divide them by their sum."
        )
    any(warn_if_no_agreement(own.estimate, own.totals) for own in statistics)
    used = sample.by_group(np.ones(1)).astype(np.int64)
    return Study(
        [*statistics], partial(_draw, sample, statistics), lambda: used, items.rated.items.size
    )


def _draw(
    sample: RaterSample, statistics: Sequence[RaterStatistic], settings: Settings
) -> list[Array]:
    from scipy import sparse

    all_terms, amounts = zip(*(own.for_drawing() for own in statistics), strict=True)
    units, listed = sample.units, sparse.hstack(amounts, format="coo")
    listed.eliminate_zeros()
    piece = make_piece(
        units.blocks, listed.col.astype(np.int64), units.slot[listed.row], listed.data
    )
    segments = join_pieces(units, [piece])._replace(features=listed.shape[1])
    segments.fields[:, 1] = piece.features[segments.fields[:, 1]]
    backend = backend_for(units.source.size, sample.items.rated.origin)
    lists = moved(units.blocks, backend), moved(segments, backend)
    draws = backend.asarray(units.stratum_sizes[:, None])
    edges = np.cumsum([0, *(own.shape[1] for own in amounts)]).tolist()

    def score(panel: int, first: int, count: int) -> Iterator[list[Array]]:
        sums = backend.resample(*lists, draws, settings.seed, first, count)
        yield [
            terms.score(
                sums[start:stop].reshape(sample.tables, terms.width, count).transpose(1, 0, 2)
            )
            for terms, start, stop in zip(all_terms, edges, edges[1:], strict=False)
        ]

    outline = Outline(range(sample.tables), edges[-1], units.source.size, len(units.blocks.bits))
    drawing = Drawing(backend, [outline], [8 * _ARRAYS_PER_TERM * edges[-1]], score)
    return draw_scores(drawing, [own.estimate for own in statistics], settings)
