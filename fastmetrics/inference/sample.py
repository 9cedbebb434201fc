"""Everything that intervals need to know of the data, whatever form it came in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from math import prod
from typing import NamedTuple

import numpy as np

from fastmetrics.backends import as_doubles
from fastmetrics.counts.layouts import Cells, Counts, total_cells
from fastmetrics.dispatch import no_complete_rows, no_rows
from fastmetrics.inference.frequencies import (
    add_combinations,
    check_not_counts,
    could_be_counts,
    count_combinations,
)
from fastmetrics.inference.panels import Panel, cell_panels, cluster_panels
from fastmetrics.inference.shared_rows import Whole, row_panels
from fastmetrics.inference.units import backend_for
from fastmetrics.inputs.column import Column
from fastmetrics.inputs.rows import Rows
from fastmetrics.inputs.sources import Source, mapped, reduced
from fastmetrics.tables.adding import add_all
from fastmetrics.tables.from_rows import Counted, count_for_reuse, count_partition
from fastmetrics.tables.overlap import check_labels_overlap
from fastmetrics.tables.table import Table

QUICK_JACKKNIFE = 1 << 18  # tables x classes


class Clusters(NamedTuple):
    cells: Cells  # of each cluster, ordered by table and then by cluster
    cluster: np.ndarray
    stratum: np.ndarray  # of each cluster


@dataclass(frozen=True)
class Sample:
    table: Table  # on the host
    stratify: bool
    panels: Callable[[bool], Source[list[Panel]]]  # told whether a metric reads single cells
    # The table under the weights, over ``weight_scale``, raised to a power:
    powered: Callable[[int], Counts] | None = None
    weight_scale: float = 1.0
    clusters: Clusters | None = None
    single_rows: Callable[[], Clusters | None] | None = None  # weighted rows, if they are few
    given_rows: int = 0  # before any were dropped
    counted: Source[Counted] | None = None  # the rows, if several models share them one by one

    def rows_used(self) -> np.ndarray:
        """Return how many rows each table was counted from. Under weights that takes a pass."""
        counts = self.table.counts if self.powered is None else self.powered(0)
        return counts.margins()[:2].sum((0, 1)).astype(np.int64).ravel()


class _Survey(NamedTuple):
    """What the first pass finds."""

    table: Table
    arguments: list[str]  # the names of the columns
    models: int
    alike: bool  # all models keep the same rows, and have the same truth
    left_out: int


def sample_of(given: Table | Source[Rows], stratify: bool, pools: bool = True) -> Sample:
    """Unless it ``pools`` rows that are alike, each unit is one row or one cluster."""
    if isinstance(given, Table):
        return _table_sample(given.on_host(), stratify)
    in_memory = isinstance(given, Rows)
    counted = mapped(given, count_for_reuse)
    table, arguments, models, alike, left_out = reduced(counted, _survey, _add_surveys)
    table = table if in_memory else replace(table, origin=None)
    weighted, clustered = "sample_weight" in arguments, "clusters" in arguments
    if left_out and not table.rows:
        raise no_complete_rows()
    if not table.rows:
        raise no_rows()
    if clustered:
        sample = _clustered_sample(table, "by" in arguments, stratify)
    elif models == 1 and pools and not weighted:
        sample = _table_sample(table, stratify)
    else:
        errors_only = alike and models > 1 and not weighted
        whole = Whole(table.classes.labels, table.groups, stratify, errors_only, in_memory, pools)
        sample = Sample(
            table,
            stratify,
            lambda needs_cells: mapped(counted, partial(row_panels, whole, needs_cells)),
            counted=counted if models > 1 else None,
        )
    sample = replace(sample, given_rows=table.rows + left_out)
    if not (isinstance(given, Rows) and given.plan.declaration):
        check_labels_overlap(sample.table)
    if not weighted:
        return sample
    if not clustered and could_be_counts(table):
        check_not_counts(reduced(given, count_combinations, add_combinations))
    return _with_weights(sample, given)


def _survey(counted: Counted) -> _Survey:
    rows = counted.rows
    models = prod(rows.batch)
    alike = models == 1 or (rows.is_shared(rows.truth) and rows.lacking_predictions() is None)
    return _Survey(counted.table.on_host(), rows.plan.arguments, models, alike, rows.left_out)


def _add_surveys(surveys: Sequence[_Survey]) -> _Survey:
    table = add_all([survey.table for survey in surveys])
    alike, left_out = all(own.alike for own in surveys), sum(own.left_out for own in surveys)
    return surveys[0]._replace(table=table, alike=alike, left_out=left_out)


def _table_sample(table: Table, stratify: bool) -> Sample:
    if table.counts.dtype.kind == "f":
        raise ValueError(
            "This table holds sums of weights, which do not say how many rows made them. Pass the "
            "rows with sample_weight=; or, if the sums are counts, fm.ConfusionMatrix(cm.counts)."
        )

    def panels(needs_cells: bool) -> list[Panel]:
        backend = backend_for(int(np.count_nonzero(table.counts.values)), table.origin)
        return cell_panels(table.counts, stratify, backend)

    return Sample(table, stratify, panels)


def _clustered_sample(by_cluster: Table, grouped: bool, stratify: bool) -> Sample:
    """Make a sample of a table whose last batch axis is the clusters."""
    *batch, count = by_cluster.counts.batch
    size, cells = by_cluster.counts.size, by_cluster.counts.cells()
    number, cluster = np.divmod(cells.table, max(count, 1))
    cells = cells._replace(table=number)
    groups = by_cluster.groups if grouped else None
    table = replace(by_cluster, counts=total_cells(tuple(batch), size, cells), groups=groups)
    if count < 2 and number.size:
        raise single_cluster()
    wanted = (number % batch[-1] if grouped else 0) * size + cells.true * stratify
    stratum = cluster_strata(cluster, count, wanted, stratify)

    def panels(needs_cells: bool) -> list[Panel]:
        backend = backend_for(cluster.size, table.origin)
        return cluster_panels(table.counts, cells, cluster, stratum, backend)

    return Sample(table, stratify, panels, clusters=Clusters(cells, cluster, stratum))


def single_cluster() -> ValueError:
    return ValueError("clusters holds a single cluster; resampling needs at least two.")


def cluster_strata(
    cluster: np.ndarray, count: int, wanted: np.ndarray, stratify: bool
) -> np.ndarray:
    """Return each cluster's stratum, from the one that each of its parts would have alone."""
    stratum = np.zeros(count, np.int64)
    stratum[cluster] = wanted
    if (stratum[cluster] != wanted).any():
        if stratify:
            raise ValueError(
                "stratify=True needs each cluster to lie within one true class and one group, "
                "but some span several; drop stratify."
            )
        stratum[:] = 0  # clusters that span groups are drawn for all groups at once
    return stratum


def _with_weights(sample: Sample, source: Source[Rows]) -> Sample:
    counts = sample.table.counts
    scale = float(counts.values.max(initial=0)) or 1.0  # keeps powers of any weights in range

    @cache
    def powered(power: int) -> Counts:
        raised = mapped(source, partial(_with_weights_raised, scale, power))
        return reduced(raised, count_partition, add_all).counts

    single_rows = None
    if (
        isinstance(source, Rows)
        and 1 < source.samples * prod(counts.batch) * counts.size <= QUICK_JACKKNIFE
    ):
        single_rows = partial(_as_clusters, source, sample.stratify)
    return replace(sample, powered=powered, weight_scale=scale, single_rows=single_rows)


def _with_weights_raised(scale: float, power: int, rows: Rows) -> Rows:
    *others, weights = [column for column in rows.columns if column.argument != "clusters"]
    if not power:
        return rows.with_columns(others)
    with np.errstate(over="ignore"):  # in rows that are dropped
        raised = as_doubles(weights.values) / scale
        raised *= raised if power == 2 else raised ** (power - 1)
    return rows.with_columns([*others, replace(weights, values=raised)])


def _as_clusters(rows: Rows, stratify: bool) -> Clusters | None:
    numbers = rows.plan.backend.asarray(np.arange(rows.samples).reshape(rows.sample_shape))
    columns = list(rows.columns)
    columns.insert(rows.plan.truth, Column(numbers, "clusters"))
    table = count_partition(rows.with_columns(columns))
    if table.counts.batch[-1] < 2:
        return None
    return _clustered_sample(table, bool(rows.groupings), stratify).clusters


def complete_rows(rows: Rows) -> Rows:
    """Drop, for every model, the rows that any model lacks."""
    if (by := rows.column("by")) and not rows.is_shared(by):
        raise ValueError("To compare models within groups, all must share by.")
    lacking = rows.lacking_predictions()
    if lacking is None:
        return rows
    return rows.take(np.flatnonzero(~lacking))
