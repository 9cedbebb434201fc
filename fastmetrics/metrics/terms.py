"""A coefficient of many raters, as a formula of a few sums over the items.

The sums are, in order: the weight of the pairs of ratings, the coefficient's sizes, and the cost of
the pairs. Where that cost follows ranks, which resamples change, each pair of classes has a sum.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from math import prod
from typing import NamedTuple, cast

import numpy as np

from fastmetrics.counts.layouts import check_margins_size
from fastmetrics.counts.sums import sum_by
from fastmetrics.labels.classes import Classes
from fastmetrics.metrics.chance import mid_ranks
from fastmetrics.metrics.definition import Metric
from fastmetrics.metrics.disagreement import beyond_chance
from fastmetrics.metrics.scales import Distance, scale_of
from fastmetrics.raters.items import Items
from fastmetrics.raters.profiles import Profiles, Slab, pairs_within
from fastmetrics.raters.rated import Rated
from fastmetrics.runtime.alerts import UndefinedMetricWarning, warn
from fastmetrics.runtime.arrays import Array, divided, namespace, to_host

PAIR_WEIGHT, FIRST_SIZE = 0, 1
_FEW_CLASSES = 32  # so few get a sum for every pair, whether or not it occurs


class Entries(NamedTuple):
    """What each of some profiles, or of some items, adds to which sum."""

    owner: Array
    term: Array
    amount: Array


class Terms:
    """One coefficient's sums, with room for all that some sets of profiles add."""

    def __init__(self, metric: Metric, rated: Rated, profiles: Sequence[Profiles]) -> None:
        _check_suits(metric, rated)
        assert metric.coefficient is not None
        self.coefficient, classes = metric.coefficient, rated.classes.labels.size
        self._cost = None if metric.cost is None else metric.cost(rated.classes)
        self.sizes_shape: tuple[int, ...] = (classes,)
        if self.coefficient.sizes == "by_rater" and rated.raters is not None:
            self.sizes_shape = classes, rated.raters.size
        self._classes, self._first_cost = classes, FIRST_SIZE + prod(self.sizes_shape)
        self._pairs = _pairs_of_classes(profiles, classes) if self.coefficient.by_rank else None
        self.width = self._first_cost + (1 if self._pairs is None else self._pairs.size)

    def of_profiles(self, profiles: Profiles) -> Iterator[Entries]:
        for slab in profiles.slabs():
            for owner, term, amount in self._of_slab(slab):
                yield Entries(owner + slab.first, term, amount)

    def _of_slab(self, slab: Slab) -> Iterator[Entries]:
        _, size, profile, code, count = slab
        xp, ratings = namespace(profile), sum_by(profile, count, size)
        each, is_pairable = xp.arange(size), self.coefficient.sizes == "pairable"
        # Krippendorff counts every rating once, and the others every item.
        weight = np.where(ratings > 1, ratings if is_pairable else 1.0, 0.0)
        per_pair = divided(weight, ratings * (ratings - 1))
        yield Entries(each, xp.zeros(size, np.int64) + PAIR_WEIGHT, weight)
        if self.coefficient.sizes != "by_rater":
            per_rating = (ratings > 1) * 1.0 if is_pairable else divided(1.0, ratings)
            yield Entries(profile, FIRST_SIZE + code, count * per_rating[profile])
        if self._pairs is None:
            term = xp.zeros(size, np.int64) + self._first_cost
            yield Entries(each, term, per_pair * self._cost_of_pairs(slab, ratings))
            return
        pairs = xp.asarray(self._pairs)
        for first, second in pairs_within(profile):
            term = np.searchsorted(pairs, code[first] * self._classes + code[second])
            amount = 2 * count[first] * count[second] * per_pair[profile[first]]
            yield Entries(profile[first], self._first_cost + term, amount)

    def _cost_of_pairs(self, slab: Slab, ratings: Array) -> Array:
        """Total, for each profile, the cost of all its ordered pairs of ratings."""
        (_, size, profile, code, count), cost = slab, self._cost
        if cost is None:
            return sum_by(profile, count * (ratings[profile] - count), size)
        if isinstance(cost, Distance) and cost.squared:
            offsets = namespace(code).asarray(cost.grades)[code]
            for _ in range(2):  # centring twice removes rounding
                offsets = (
                    offsets - divided(sum_by(profile, count * offsets, size), ratings)[profile]
                )
            return 2 * ratings * sum_by(profile, count * offsets * offsets, size)
        total = namespace(code).zeros(size)
        for first, second in pairs_within(profile):
            costs = count[first] * count[second] * cost(code[first], code[second])
            total += 2 * sum_by(profile[first], costs, size)
        return total

    def of_items(self, rated: Rated) -> Iterator[Entries]:
        """Yield what no profile tells: who gave each rating."""
        if self.coefficient.sizes == "by_rater" and rated.rater is not None:
            item, rater, code = rated.listed(rated.item, rated.rater, rated.code)
            term = FIRST_SIZE + code.astype(np.int64) * self.sizes_shape[1] + rater
            yield Entries(item, term, namespace(item).ones(item.size))

    def totals(self, items: Items) -> np.ndarray:
        """Return the sums of each group, as (terms, groups), on the host."""
        about, xp = items.per_item, namespace(items.sizes)
        check_margins_size(about.tables, self.width)
        totals = xp.zeros(self.width * about.tables)
        for profile, term, amount in self.of_profiles(items.profiles):
            place = term * about.tables + items.profiles.group[profile]
            totals += sum_by(place, amount * items.sizes[profile], totals.size)
        for item, term, amount in self.of_items(items.rated):
            if about.group is not None:
                term = term * about.tables + xp.asarray(about.group)[item]
            weighted = amount if about.weight is None else xp.asarray(about.weight)[item]
            totals += sum_by(term, weighted, totals.size)
        return to_host(totals).reshape(self.width, about.tables)

    def condensed(self, sums: np.ndarray) -> tuple["Terms", Entries] | None:
        """Trade many sizes for three, if that changes no score; say what each old term adds.

        Chance under squared distances needs only the grades' first moments. Three grades, with
        the weights of Lagrange's quadratics through them, have those of any class.
        """
        cost, sizes = self._cost, self.sizes_in(sums)
        is_interval = self.coefficient.takes_fractions and isinstance(cost, Distance)
        if not is_interval or self._classes <= _FEW_CLASSES:
            return None
        grades = cast(Distance, cost).grades
        mean = np.average(grades, weights=sizes)
        spread = np.average((grades - mean) ** 2, weights=sizes) ** 0.5 or 1.0
        x, old = (grades - mean) / spread, FIRST_SIZE + np.arange(self._classes)
        few = copy(self)
        few._cost = Distance(spread * np.array([-1.0, 0.0, 1.0]), squared=True)
        few.sizes_shape, few._first_cost, few.width = (3,), FIRST_SIZE + 3, FIRST_SIZE + 4
        return few, Entries(
            np.r_[PAIR_WEIGHT, old, old, old, self._first_cost],
            np.r_[PAIR_WEIGHT, FIRST_SIZE + np.arange(3).repeat(old.size), few._first_cost],
            np.r_[1, x * (x - 1) / 2, 1 - x * x, x * (x + 1) / 2, 1],
        )

    def sizes_in(self, sums: Array) -> Array:
        return sums[FIRST_SIZE : self._first_cost].reshape(*self.sizes_shape, *sums.shape[1:])

    @np.errstate(divide="ignore", invalid="ignore")
    def score(self, sums: Array) -> Array:
        """Take (terms, *batch) to (*batch)."""
        sizes, costs = self.sizes_in(sums), sums[self._first_cost :]
        if self._pairs is not None:
            ranks = mid_ranks(sizes)
            lower, upper = map(namespace(sums).asarray, np.divmod(self._pairs, self._classes))
            costs = costs * np.square(ranks[upper] - ranks[lower])
        observed = costs.sum(0) / sums[PAIR_WEIGHT]
        return beyond_chance(observed, self.coefficient.expected(self._cost, sizes))


def _pairs_of_classes(sets: Sequence[Profiles], classes: int) -> np.ndarray:
    """List, in order, lower * classes + upper for the pairs that meet in some profile."""
    if classes <= _FEW_CLASSES:
        return np.flatnonzero(np.triu(np.ones((classes, classes)), 1))
    found = [np.empty(0, np.int64)]
    for slab in (slab for profiles in sets for slab in profiles.slabs()):
        for first, second in pairs_within(slab.profile):
            found.append(to_host(np.unique(slab.code[first] * classes + slab.code[second])))
    return np.unique(np.concatenate(found))


def _check_suits(metric: Metric, rated: Rated) -> None:
    coefficient, classes, labels = metric.coefficient, rated.classes, rated.classes.labels
    if coefficient is None:
        raise TypeError(
            f"metric {metric.name!r} compares two columns, and cannot score many raters. Choose "
            "krippendorff_alpha, fleiss_kappa, conger_kappa, gwet_ac or brennan_prediger, or "
            "score each pair of raters with fm.pairwise."
        )
    if not labels.size:
        raise no_pairs()
    if coefficient.sizes == "by_rater" and rated.raters is None:
        raise ValueError(
            "Conger's kappa needs to know who gave each rating, and counts do not say. Pass the "
            "ratings themselves, or use fleiss_kappa."
        )
    if not coefficient.takes_fractions:
        check_no_fractions(classes)
    if metric.graded:
        scale_of(classes).check(
            classes, lambda: np.ones((labels.size, 1), bool), coefficient.takes_fractions
        )


def check_no_fractions(classes: Classes) -> None:
    if (fraction := undeclared_fraction(classes)) is not None:
        raise ValueError(
            f"The ratings hold {fraction!r}, which is not a whole number. For measurements, use "
            'krippendorff_alpha with level="interval"; if they are classes, list them in labels=.'
        )


def undeclared_fraction(classes: Classes) -> float | None:
    if classes.labels.dtype.kind in "bi":
        return None
    declared = {label for order in classes.orders for label in order.tolist()}
    undeclared = (label for label in classes.labels.tolist() if label not in declared)
    return next((x for x in undeclared if isinstance(x, float) and not x.is_integer()), None)


def no_pairs() -> ValueError:
    return ValueError(
        "No item was rated twice, so there is no agreement to measure. In a long table, check "
        "that the raters use the same ids for the same items."
    )


def summed(metric: Metric, items: Items, *others: Profiles) -> tuple[Terms, np.ndarray]:
    """Check that a coefficient suits the items, and return its terms and each group's sums."""
    terms = Terms(metric, items.rated, [items.profiles, *others])
    if terms.coefficient.sizes == "pairable" and items.per_item.unit is not None:
        raise alpha_needs_counts()
    totals = terms.totals(items)
    if not totals[PAIR_WEIGHT].any():
        raise no_pairs()
    return terms, totals


def alpha_needs_counts() -> ValueError:
    return ValueError(
        "Krippendorff's alpha depends on the number of ratings, so it takes no sample weights. "
        "Repeat the items if the weights are counts, or else use fleiss_kappa."
    )


def warn_if_no_agreement(scores: np.ndarray, totals: np.ndarray) -> bool:
    """Say why the first group with a NaN has no score, and return whether there is one."""
    if not (undefined := np.isnan(scores)).any():
        return False
    has_pairs = totals[PAIR_WEIGHT, undefined.argmax()]
    reason = "all the ratings are of one class" if has_pairs else "no item was rated twice"
    where = f" for {undefined.sum():,} of {undefined.size:,} groups" * (undefined.size > 1)
    warn(f"The score is undefined (NaN){where}: {reason}.", UndefinedMetricWarning)
    return True
