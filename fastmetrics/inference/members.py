"""Resample rows or items, on the host's lists, where each adds fixed amounts to some sums."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fastmetrics.backends.blocks import moved
from fastmetrics.backends.cpu.segments import make_piece
from fastmetrics.counts.layouts import Cells
from fastmetrics.counts.numbering import number_values
from fastmetrics.counts.sums import merge_equal
from fastmetrics.inference.drawing import Drawing, ScoredPart, draw_scores
from fastmetrics.inference.masses import masses_from
from fastmetrics.inference.sample import Clusters, cluster_strata, single_cluster
from fastmetrics.inference.settings import Settings
from fastmetrics.inference.statistic import Masses
from fastmetrics.inference.units import (
    Units,
    arrange_pools,
    arrange_rows,
    backend_for,
    join_pieces,
)
from fastmetrics.inputs.origin import Origin
from fastmetrics.runtime.arrays import Array, to_host
from fastmetrics.tables.per_row import PerRow

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_ARRAYS_PER_SUM = 8  # alive at once while a formula runs


def as_matrix(entries: Sequence[tuple[Array, Array, Array]], shape: tuple[int, int]) -> "csr_array":
    """Add up lists of rows, columns and amounts."""
    from scipy.sparse import csr_array

    row, column, amount = (
        np.concatenate([*map(to_host, own)]) for own in zip(*entries, strict=True)
    )
    return csr_array((amount, (row, column)), shape)


def numbered_clusters(cluster: np.ndarray) -> np.ndarray:
    """Number the clusters that are left, from 0."""
    numbers, distinct = number_values(cluster)
    if distinct.size < 2:
        raise single_cluster()
    return numbers.astype(np.int64)


@dataclass(frozen=True)
class Members:
    """A member is one row, or a pool of rows that are alike."""

    groups: int
    group: np.ndarray
    sizes: np.ndarray  # the rows of each member
    weight: np.ndarray  # of each of those
    cluster: np.ndarray | None = None

    @staticmethod
    def of_rows(about: PerRow, rows: np.ndarray) -> "Members":
        sizes = np.ones(rows.size, np.int64)
        return Members(
            about.tables,
            0 * sizes if about.group is None else about.group[rows],
            sizes,
            1.0 * sizes if about.weight is None else about.weight[rows],
            None if about.cluster is None else numbered_clusters(about.cluster[rows]),
        )

    def by_group(self, values: np.ndarray | float) -> np.ndarray:
        """Total a value for each row of each member."""
        return np.bincount(self.group, self.sizes * values, self.groups)

    def by_unit(
        self, table: np.ndarray, member: np.ndarray | slice, values: np.ndarray, tables: int
    ) -> "csr_array":
        """Total values as (tables, units), where the units are the clusters or else the members."""
        unit = np.arange(self.sizes.size) if self.cluster is None else self.cluster
        return as_matrix([(table, unit[member], values)], (tables, int(unit.max()) + 1))

    @cached_property
    def units(self) -> Units:
        """A unit's source is a member, or a cluster."""
        if self.cluster is None:
            return arrange_pools(self.group, self.sizes)
        strata = cluster_strata(self.cluster, self.cluster.max() + 1, self.group, stratify=False)
        return arrange_rows(strata, np.zeros_like(strata))

    def masses(
        self, true: np.ndarray, classes: int, wrong: np.ndarray, counts: np.ndarray | bool = True
    ) -> Masses:
        """Return those of a table in which each member that counts is wrong by a share."""
        weight, place = self.weight * counts, true * self.groups + self.group
        support, squares = (
            np.bincount(place, self.sizes * own, classes * self.groups).reshape(classes, -1)
            for own in (weight, weight**2)
        )
        clusters = None
        if self.cluster is not None:
            shape = self.groups, self.cluster.max() + 1, classes, 2
            keys = 2 * np.ravel_multi_index((self.group, self.cluster, true), shape[:-1])
            keys, value = merge_equal(
                np.r_[keys, keys + 1], np.r_[1 - wrong, wrong] * np.tile(weight, 2)
            )
            table, cluster, true, is_wrong = np.unravel_index(keys[value > 0], shape)
            cells = Cells(table, true, true + is_wrong, value[value > 0])
            clusters = Clusters(cells, cluster, np.zeros(shape[1], np.int64))
        return masses_from(support, squares, clusters, scale=1, stratify=False)

    def draw(
        self, amounts: "csr_array", score: Callable[[Array], list[Array]],
        estimates: Sequence[np.ndarray], origin: Origin | None, settings: Settings,
    ) -> list[Array]:  # fmt: skip
        """``amounts`` is what a row of weight 1 adds, as (members, sums).

        ``score`` takes (sums, groups, resamples) to each metric's (tables, resamples, ...).
        """
        units, listed, sums = self.units, amounts.tocoo(), amounts.shape[1] * self.groups
        feature = listed.col.astype(np.int64) * self.groups + self.group[listed.row]
        weighted = self.by_unit(feature, listed.row, listed.data * self.weight[listed.row], sums)
        listed = weighted.T.tocsr()[units.source].tocoo()
        listed.eliminate_zeros()
        weights = None if (listed.data == 1).all() else listed.data
        piece = make_piece(
            units.blocks, listed.col.astype(np.int64), units.slot[listed.row], weights
        )
        segments = join_pieces(units, [piece])._replace(features=sums)
        segments.fields[:, 1] = piece.features[segments.fields[:, 1]]
        backend = backend_for(units.source.size, origin)
        lists = moved(units.blocks, backend), moved(segments, backend)
        draws = backend.asarray(units.stratum_sizes[:, None])

        def score_chunk(first: int, count: int) -> Iterator[ScoredPart]:
            drawn = backend.resample(*lists, draws, settings.seed, first, count)
            yield ScoredPart(0, first, score(drawn.reshape(-1, self.groups, count)))

        sizes = units.source.size, len(units.blocks.bits), 8 * _ARRAYS_PER_SUM * sums
        drawing = Drawing(backend, *sizes, score_chunk)
        return draw_scores(drawing, estimates, settings)
