"""The items of many raters, on the host, as the members that intervals draw."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fastmetrics.inference.members import Members, as_matrix
from fastmetrics.inference.statistic import Masses
from fastmetrics.metrics.terms import Terms
from fastmetrics.raters.items import Items
from fastmetrics.raters.profiles import Profiles
from fastmetrics.runtime.arrays import divided, to_host

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_FEW_CLASSES = 32  # each of so few has clumps of its own, within clusters


@dataclass(frozen=True)
class RaterSample:
    """A member is an item that has a rating or, where those are all alike, all of a profile's."""

    items: Items
    profiles: Profiles
    members: Members
    item: np.ndarray | None  # of each member, unless they are profiles
    profile: np.ndarray
    ratings: np.ndarray  # that an item of each member has

    @staticmethod
    def of(items: Items, tells_raters_apart: bool) -> "RaterSample":
        about, profiles = items.per_item, items.profiles.on_host()
        ratings, item = profiles.ratings(), None
        if about.cluster is None and about.weight is None and not tells_raters_apart:
            profile = np.flatnonzero(ratings)
            sizes = to_host(items.sizes)[profile].astype(np.int64)
            members = Members(about.tables, profiles.group[profile], sizes, np.ones(sizes.size))
        else:
            profile = to_host(items.profile)
            item = np.flatnonzero(ratings[profile] * (1 if about.weight is None else about.weight))
            members, profile = Members.of_rows(about, item), profile[item]
        return RaterSample(items, profiles, members, item, profile, ratings[profile])

    def amounts(self, terms: Terms) -> "csr_array":
        """Return what one item of each member adds to each term, if its weight is 1."""
        shape = self.profiles.group.size, terms.width
        amounts = as_matrix([*terms.of_profiles(self.profiles)], shape)[self.profile]
        if by_item := [*terms.of_items(self.items.rated)]:
            amounts += as_matrix(by_item, (self.items.rated.items.size, terms.width))[self.item]
        return amounts

    @cached_property
    def commonest(self) -> tuple[np.ndarray, np.ndarray]:
        """Each member's commonest class, and how far it is from unanimous, from 0 to 1."""
        cell, votes, classes, group = self.profiles
        highest = np.zeros(group.size, np.int64)
        np.maximum.at(highest, cell // classes, votes * classes + cell % classes)
        votes, commonest = np.divmod(highest[self.profile], classes)
        return commonest, np.minimum(divided(self.ratings - votes, self.ratings // 2), 1)

    @cached_property
    def masses(self) -> Masses:
        classes, (true, dissent) = self.profiles.classes, self.commonest
        true, size = (true, classes) if classes <= _FEW_CLASSES else (0 * true, 1)
        masses = self.members.masses(true, size, dissent, self.ratings > 1)
        return masses._replace(row=np.broadcast_to(masses.row, (classes, self.members.groups)))
