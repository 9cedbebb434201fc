"""An item's profile is how many raters gave it each class. Most coefficients need no more."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numba import int32, int64, uint64

from fastmetrics.counts.numbering import number_values
from fastmetrics.counts.sums import merge_equal, sum_by
from fastmetrics.raters.rated import Rated
from fastmetrics.runtime.arrays import Array, namespace, on_gpu, to_host
from fastmetrics.runtime.jit import kernel, reads, writes

_CELLS_AT_ONCE = {False: 1 << 18, True: 1 << 24}  # on the host, and on a GPU


class Slab(NamedTuple):
    """The occupied cells of some consecutive profiles, which are numbered from the first."""

    first: int
    size: int
    profile: Array  # ascending
    code: Array
    votes: Array  # float64


class Profiles(NamedTuple):
    cell: Array  # those that are occupied, ascending: profile * classes + class
    votes: Array  # the ratings in each
    classes: int
    group: Array  # of each profile

    def slabs(self) -> Iterator[Slab]:
        """Go through the profiles a few at a time, which bounds the memory of what follows."""
        classes, xp = max(self.classes, 1), namespace(self.cell)
        firsts = to_host(self.cell[:: _CELLS_AT_ONCE[on_gpu(self.cell)]]) // classes
        edges = np.unique(np.append(firsts, self.group.size))
        starts = to_host(np.searchsorted(self.cell, xp.asarray(edges * classes)))
        for (first, last), cells in zip(pairwise(edges.tolist()), pairwise(starts), strict=True):
            index, count = self.cell[slice(*cells)], self.votes[slice(*cells)]
            profile = index // classes
            code = index - profile * classes
            yield Slab(first, last - first, profile - first, code, count.astype(np.float64))

    def ratings(self) -> Array:
        """Return how many ratings an item of each profile has."""
        return sum_by(self.cell // max(self.classes, 1), self.votes, self.group.size)

    def on_host(self) -> "Profiles":
        return Profiles(to_host(self.cell), to_host(self.votes), self.classes, to_host(self.group))


def profiles_of(rated: Rated, group: np.ndarray | None, groups: int) -> tuple[Profiles, Array]:
    """Return the profiles, and each item's. Items of one group share one, if classes are few."""
    xp, classes, base = namespace(rated.code), rated.classes.labels.size, rated.most + 1
    if classes < 63 and groups * base**classes < 2**62:
        # A profile is then a number, whose digits are its counts and its group.
        digits = base ** np.arange(classes + 1)
        keys = _sum_digits(rated, np.append(0, digits[:-1]))
        of_item, distinct = number_values(
            keys if group is None else keys + xp.asarray(group * digits[-1])
        )
        counts = (distinct[:, None] // digits[:-1] % base).ravel()
        index = np.flatnonzero(counts)
        index, count, group = map(xp.asarray, (index, counts[index], distinct // digits[-1]))
        return Profiles(index, count, classes, group), of_item
    item, code, *counts = rated.listed(rated.item, rated.code, *_counts_of(rated))
    cells = item.astype(np.int64) * classes
    cells += code
    index, count = merge_equal(cells, counts[0] if counts else None)
    group = xp.zeros(rated.items.size, np.int64) if group is None else xp.asarray(group)
    return Profiles(index, count, classes, group), xp.arange(rated.items.size, dtype=np.int32)


def _counts_of(rated: Rated) -> list[Array]:
    return [] if rated.count is None else [rated.count]


def _sum_digits(rated: Rated, digits: np.ndarray) -> Array:
    """Add up each item's ratings, each worth its class's digit. The first digit is for gaps."""
    fields = [np.broadcast_to(x, rated.shape) for x in (rated.item, rated.code, *_counts_of(rated))]
    item, code, *counts = fields
    if on_gpu(code):
        worth = namespace(code).asarray(digits)[code + 1] * (counts[0] if counts else 1)
        return sum_by(item.ravel(), worth.ravel(), rated.items.size)
    keys = np.zeros(rated.items.size, np.int64)
    _add_digits(item, code, counts[0] if counts else np.empty((0, 0), np.int64), digits, keys)
    return keys


@kernel(
    reads(int32, 2, "A"), reads(int32, 2, "A"), reads(int64, 2, "A"), reads(int64), writes(int64)
)
def _add_digits(
    item: np.ndarray, code: np.ndarray, count: np.ndarray, digits: np.ndarray, keys: np.ndarray
) -> None:
    for row in range(code.shape[0]):
        for column in range(code.shape[1]):
            worth = digits[uint64(code[row, column] + 1)]
            keys[uint64(item[row, column])] += worth * count[row, column] if count.size else worth


def pairs_within(owner: Array) -> Iterator[tuple[Array, Array]]:
    """Yield the positions of all pairs of equal values in a sorted array, nearest first."""
    first, distance = np.flatnonzero(owner[1:] == owner[:-1]), 1
    continues = namespace(owner).zeros(owner.size, bool)
    continues[first] = True
    while first.size:
        second = first + distance
        yield first, second
        first, distance = first[continues[second]], distance + 1
