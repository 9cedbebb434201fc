"""Scored rows, as the units that intervals draw."""

from collections.abc import Sequence
from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np

from fastmetrics.backends import backend_of
from fastmetrics.backends.blocks import make_blocks, moved
from fastmetrics.backends.protocol import Blocks
from fastmetrics.counts.curve import Curve
from fastmetrics.counts.numbering import number_values
from fastmetrics.counts.sorting import sort_keys
from fastmetrics.curves.ordering import Contrast
from fastmetrics.curves.scored import DROPPED, Scored
from fastmetrics.inference.members import Members, numbered_clusters
from fastmetrics.inference.sample import cluster_strata
from fastmetrics.inference.units import Arranged
from fastmetrics.metrics.area_averages import for_each_curve
from fastmetrics.runtime.arrays import Array, namespace, to_host
from fastmetrics.runtime.limits import MAX_CURVE_ENTRIES
from fastmetrics.tables.per_row import weights_look_counted


class RowUnits(NamedTuple):
    blocks: Blocks
    draws: Array  # (strata, 1)
    of_row: Array | None  # int32; None if each row is the unit of its own number


class CurveSample:
    def __init__(self, scored: Scored, stratify: bool) -> None:
        if stratify and not scored.shares_rows:
            raise ValueError("To resample within classes, all models must share y_true.")
        self.scored, self.stratify = scored, stratify
        self._curves: dict[Contrast, list[Curve]] = {}

    def curves(self, contrasts: Sequence[Contrast]) -> list[Curve]:
        """Return every table's curve for each contrast in turn. Metrics share them."""
        scored, tables = self.scored, prod(self.scored.shape)
        entries = scored.rows * prod(scored.batch) * sum(len(own.places) for own in contrasts)
        if entries > MAX_CURVE_ENTRIES:
            raise ValueError(
                f"An interval on this area would hold {entries:,} sorted scores, and the limit is "
                f"{MAX_CURVE_ENTRIES:,}. Take fewer models or classes at a time."
            )
        new = [contrast for contrast in contrasts if contrast not in self._curves]
        found = for_each_curve(scored, new, True, lambda curve: curve)
        for number, contrast in enumerate(new):
            self._curves[contrast] = found[number * tables : (number + 1) * tables]
        if found and scored.cluster is None:
            _check_not_counts(found[0], scored.weight_unit)
        return [curve for contrast in contrasts for curve in self._curves[contrast]]

    @cached_property
    def _truth(self) -> Array:
        """Each row's class, or DROPPED if no model keeps it."""
        scored = self.scored
        if scored.classes.multilabel:
            _, truth, weights, _ = scored.judged(0, 0)
            return 0 * truth if weights is None else np.where(weights > 0, 0, DROPPED)
        truth = scored.judged(0, 0).truth
        for model in range(1, prod(scored.batch)):
            truth = np.maximum(truth, scored.judged(model, 0).truth)
        return truth

    @cached_property
    def members(self) -> Members:
        """All the rows, on the host. Dropped ones stand in the first group and cluster."""
        scored, is_kept = self.scored, to_host(self._truth != DROPPED)
        sizes, cluster = np.ones(scored.rows, np.int64), None
        group = 0 * sizes if scored.group is None else to_host(scored.group) * sizes * is_kept
        if scored.cluster is not None:
            cluster = 0 * sizes
            cluster[is_kept] = numbered_clusters(to_host(scored.cluster)[is_kept])
        return Members(
            1 if scored.groups is None else scored.groups.size, group, sizes, 1.0 * sizes, cluster
        )

    def units(self, shared: Arranged | None) -> RowUnits:
        """Arrange the rows, or their clusters; or else take the units of some label metrics."""
        truth, scored = self._truth, self.scored
        backend, xp = backend_of(truth), namespace(truth)
        cluster = None if scored.cluster is None else self.members.cluster
        source: Array | None
        if shared is not None:
            blocks, draws, source = *shared[:2], backend.asarray(shared.source)
        else:
            sizes, source = self._arranged(cluster)
            blocks, draws = make_blocks(sizes)
        of_row = None
        if source is not None:
            of_row = xp.zeros(scored.rows, np.int32)
            of_row[source] = xp.arange(source.size, dtype=np.int32)
            of_row = of_row if cluster is None else of_row[xp.asarray(cluster)]
        return RowUnits(moved(blocks, backend), backend.asarray(draws[:, None]), of_row)

    def _arranged(self, cluster: np.ndarray | None) -> tuple[np.ndarray, Array | None]:
        """Return the size of each stratum, and each unit's row or cluster."""
        truth, scored = self._truth, self.scored
        is_kept = truth != DROPPED
        if cluster is scored.group is None and not self.stratify and is_kept.all():
            return np.array([scored.rows]), None
        source = np.flatnonzero(is_kept)
        stratum = truth[source].astype(np.int64) * self.stratify
        if scored.group is not None:
            stratum += scored.group[source].astype(np.int64) * scored.classes.labels.size
        if cluster is not None:
            count, xp = cluster.max() + 1, namespace(truth)
            strata = cluster_strata(
                cluster[to_host(source)], count, to_host(stratum), self.stratify
            )
            stratum, source = xp.asarray(strata), xp.arange(int(count))
        numbers, _ = number_values(stratum)
        return to_host(np.bincount(numbers)), source[sort_keys(stratum)[1]]


def _check_not_counts(curve: Curve, unit: float) -> None:
    """A table of counts lists each class once at each grade, and most grades have both classes."""
    positives, negatives, above, reached, found = curve
    if positives.weights is None or negatives.weights is None or not positives.size:
        return
    tied = reached - above
    is_listed_once = (found[1:] > found[:-1]).all() and tied.max() == 1
    if is_listed_once and 2 * int(tied.sum()) >= positives.size:
        weights = np.concatenate([positives.weights, negatives.weights]) * unit
        if (weights % 1 == 0).all() and weights.max() > 1:
            raise weights_look_counted()
