"""The mean cost of two ratings of one item, under each coefficient's idea of chance."""

import numpy as np

from fastmetrics.counts.layouts import Cost
from fastmetrics.metrics.disagreement import chance_cost, chance_squares
from fastmetrics.metrics.scales import Distance
from fastmetrics.runtime.arrays import Array, namespace


def from_pooled_shares(cost: Cost | None, sizes: Array) -> Array:
    """Fleiss: both are drawn from the shares of all raters together."""
    return chance_cost(cost, sizes, sizes) / sizes.sum(0)


def without_replacement(cost: Cost | None, sizes: Array) -> Array:
    """Krippendorff: they are two different ratings, from all that have a partner."""
    return chance_cost(cost, sizes, sizes) / (sizes.sum(0) - 1)


def by_mid_ranks(cost: Cost | None, sizes: Array) -> Array:
    """The same, for the ordinal level."""
    return chance_squares(mid_ranks(sizes), sizes, sizes) / (sizes.sum(0) - 1)


def mid_ranks(sizes: Array) -> Array:
    return sizes.cumsum(0) - sizes / 2


def from_own_shares(cost: Cost | None, sizes: Array) -> Array:
    """Conger: two different raters each draw from their own shares."""
    totals = sizes.sum(0)
    takes_part = totals > 0
    raters, shares = takes_part.sum(0), np.where(takes_part, sizes / totals, 0.0)
    pooled = shares.sum(1)
    with_self = np.where(takes_part, chance_cost(cost, shares, shares), 0.0).sum(0)
    return (raters * chance_cost(cost, pooled, pooled) - with_self) / (raters * (raters - 1))


def from_even_shares(cost: Cost | None, sizes: Array) -> Array:
    """Brennan and Prediger: every class is as likely."""
    even = namespace(sizes).ones((len(sizes), 1))
    return from_pooled_shares(cost, even)[0]


def from_hard_items(cost: Cost | None, sizes: Array) -> Array:
    """Gwet: raters guess, evenly, on a share of items that grows with the classes' spread."""
    worst = _largest_cost(cost)
    guessed = from_pooled_shares(None, sizes) / from_even_shares(None, sizes)
    return worst - guessed * (worst - from_even_shares(cost, sizes))


def _largest_cost(cost: Cost | None) -> float:
    if isinstance(cost, Distance):
        return float(cost(cost.grades.argmin(keepdims=True), cost.grades.argmax(keepdims=True))[0])
    return 1.0 if cost is None else float(cost.matrix.max())


def none_expected(cost: Cost | None, sizes: Array) -> Array:
    """With no correction for chance, a coefficient is the observed agreement."""
    return namespace(sizes).ones(())
