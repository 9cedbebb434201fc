"""The items of many raters, on the host, as the units that intervals draw."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fastmetrics.counts.layouts import Cells
from fastmetrics.counts.sums import merge_equal
from fastmetrics.inference.masses import masses_from
from fastmetrics.inference.sample import Clusters, cluster_strata, single_cluster
from fastmetrics.inference.statistic import Masses
from fastmetrics.inference.units import Units, arrange_pools, arrange_rows
from fastmetrics.metrics.terms import Entries, Terms
from fastmetrics.raters.items import Items
from fastmetrics.raters.profiles import Profiles
from fastmetrics.runtime.arrays import divided, to_host

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_FEW_CLASSES = 32  # each of so few has clumps of its own, within clusters


def as_matrix(entries: list[Entries], shape: tuple[int, int]) -> "csr_array":
    from scipy.sparse import csr_array

    owner, term, amount = (
        np.concatenate([*map(to_host, field)]) for field in zip(*entries, strict=True)
    )
    return csr_array((amount, (owner, term)), shape)


@dataclass(frozen=True)
class RaterSample:
    """A member is an item that has a rating or, where those are all alike, all of a profile's."""

    items: Items
    profiles: Profiles
    item: np.ndarray | None  # of each member, unless they are profiles
    profile: np.ndarray
    sizes: np.ndarray  # the items of each member
    weight: np.ndarray  # of each of those
    ratings: np.ndarray  # that each of those has

    @staticmethod
    def of(items: Items, tells_raters_apart: bool) -> "RaterSample":
        about, profiles = items.per_item, items.profiles.on_host()
        ratings = profiles.ratings()
        if about.cluster is None and about.weight is None and not tells_raters_apart:
            profile = np.flatnonzero(ratings)
            sizes = to_host(items.sizes)[profile].astype(np.int64)
            return RaterSample(
                items, profiles, None, profile, sizes, np.ones(sizes.size), ratings[profile]
            )
        profile = to_host(items.profile)
        weight = np.ones(profile.size) if about.weight is None else about.weight
        item = np.flatnonzero((ratings[profile] > 0) & (weight > 0))
        profile, sizes = profile[item], np.ones(item.size, np.int64)
        return RaterSample(items, profiles, item, profile, sizes, weight[item], ratings[profile])

    @property
    def tables(self) -> int:
        return self.items.per_item.tables

    @cached_property
    def group(self) -> np.ndarray:
        return self.profiles.group[self.profile]

    @cached_property
    def cluster(self) -> np.ndarray | None:
        """Each member's, among those that hold any."""
        if (of_item := self.items.per_item.cluster) is None:
            return None
        distinct, cluster = np.unique(of_item[self.item], return_inverse=True)
        if distinct.size < 2:
            raise single_cluster()
        return cluster

    def by_group(self, values: np.ndarray) -> np.ndarray:
        """Total a value for each item of each member."""
        return np.bincount(self.group, self.sizes * values, self.tables)

    def amounts(self, terms: Terms) -> "csr_array":
        """Return what one item of each member adds to each term, if its weight is 1."""
        shape = self.profiles.group.size, terms.width
        amounts = as_matrix([*terms.of_profiles(self.profiles)], shape)[self.profile]
        if by_item := [*terms.of_items(self.items.rated)]:
            amounts += as_matrix(by_item, (self.items.rated.items.size, terms.width))[self.item]
        return amounts

    @cached_property
    def units(self) -> Units:
        """A unit's source is a member, or a cluster."""
        if self.cluster is None:
            return arrange_pools(self.group, self.sizes)
        strata = cluster_strata(self.cluster, self.cluster.max() + 1, self.group, stratify=False)
        return arrange_rows(strata, np.zeros_like(strata))

    def of_units(self, amounts: "csr_array") -> "csr_array":
        """Return what each arranged unit adds to each group's terms, which follow one another."""
        listed, width = amounts.tocoo(), amounts.shape[1]
        member = listed.row
        owner = member if self.cluster is None else self.cluster[member]
        entries = Entries(
            owner, self.group[member] * width + listed.col, listed.data * self.weight[member]
        )
        return as_matrix([entries], (self.sizes.size, self.tables * width))[self.units.source]

    @cached_property
    def commonest(self) -> tuple[np.ndarray, np.ndarray]:
        """Each member's commonest class, and how far it is from unanimous, from 0 to 1."""
        index, count, classes, group = self.profiles
        highest = np.zeros(group.size, np.int64)
        np.maximum.at(highest, index // classes, count * classes + index % classes)
        votes, commonest = np.divmod(highest[self.profile], classes)
        return commonest, np.minimum(divided(self.ratings - votes, self.ratings // 2), 1)

    @cached_property
    def masses(self) -> Masses:
        """Those of a table in which an item is wrong as far as its raters disagree."""
        classes, (true, dissent) = self.profiles.classes, self.commonest
        true, size = (true, classes) if classes <= _FEW_CLASSES else (0 * true, 1)
        weight = self.weight * (self.ratings > 1)
        support, squares = (
            np.bincount(true * self.tables + self.group, self.sizes * own, size * self.tables)
            for own in (weight, weight**2)
        )
        clusters = None
        if self.cluster is not None:
            count = self.cluster.max() + 1
            keys = 2 * ((self.group * count + self.cluster) * size + true)
            keys, value = merge_equal(
                np.r_[keys, keys + 1], np.r_[1 - dissent, dissent] * np.tile(weight, 2)
            )
            table, cluster, true, wrong = np.unravel_index(
                keys[value > 0], (self.tables, count, size, 2)
            )
            cells = Cells(table, true, true + wrong, value[value > 0])
            clusters = Clusters(cells, cluster, np.zeros(count, np.int64))
        masses = masses_from(
            support.reshape(size, -1), squares.reshape(size, -1), clusters, 1, False
        )
        return masses._replace(row=np.broadcast_to(masses.row, (classes, self.tables)))
