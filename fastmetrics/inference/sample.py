"""Everything that intervals need to know of the data, whatever form it came in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from math import prod
from typing import NamedTuple, Protocol

import numpy as np

from fastmetrics.backends import CPU, backend_on
from fastmetrics.backends.protocol import Backend
from fastmetrics.counts.layouts import Cells, Counts, total_cells
from fastmetrics.inference.frequencies import check_not_counts, could_be_counts, count_combinations
from fastmetrics.inference.panels import cell_panels, cluster_panels
from fastmetrics.inference.resampled import Frame, Resampled
from fastmetrics.inference.shared_rows import row_panels
from fastmetrics.inputs.keys import KeySpace
from fastmetrics.inputs.origin import Origin
from fastmetrics.inputs.rows import Grouping, Rows
from fastmetrics.runtime.arrays import widen_bfloat
from fastmetrics.tables.counting import count_table, label_joint
from fastmetrics.tables.joint import count_joint
from fastmetrics.tables.table import Table

QUICK_JACKKNIFE = 1 << 18  # tables x classes
_SMALL_TABLE = 1 << 9  # occupied cells; fewer are drawn sooner on the host than launched


class Drawable(Protocol):
    """Some tables of the batch, ready to be resampled."""

    @property
    def tables(self) -> range: ...

    @property
    def frame(self) -> Frame: ...

    @property
    def backend(self) -> Backend: ...

    def draw(self, seed: int, first: int, lanes: int) -> Resampled: ...


class Clusters(NamedTuple):
    cells: Cells  # of each cluster, ordered by table and then by cluster
    cluster: np.ndarray
    stratum: np.ndarray  # of each cluster


@dataclass(frozen=True)
class Sample:
    table: Table
    origin: Origin | None
    stratify: bool
    panels: Callable[[bool], Sequence[Drawable]]  # told whether a metric reads single cells
    # The table under the weights, over ``weight_scale``, raised to a power:
    powered: Callable[[int], Counts] | None = None
    weight_scale: float = 1.0
    clusters: Clusters | None = None
    single_rows: Callable[[], Clusters | None] | None = None  # weighted rows, if they are few


def _backend_for(cells: int, origin: Origin | None) -> Backend:
    return CPU if origin is None or cells <= _SMALL_TABLE else backend_on(origin.gpu)


def table_sample(table: Table, origin: Origin | None, stratify: bool) -> Sample:
    if table.counts.dtype.kind == "f":
        raise ValueError(
            "This table holds sums of weights, which do not say how many rows made them. Pass the "
            "rows with sample_weight=; or, if the sums are counts, fm.ConfusionMatrix(cm.counts)."
        )

    def panels(needs_cells: bool) -> Sequence[Drawable]:
        backend = _backend_for(table.counts.cells().value.size, origin)
        with backend.activate():
            return cell_panels(table.counts, stratify, backend)

    return Sample(table, origin, stratify, panels)


def rows_sample(rows: Rows, stratify: bool) -> Sample:
    """Count the rows. Their groupings are ``by`` and ``clusters``, where given, in that order."""
    if not prod(rows.batch):
        raise ValueError("y_pred holds no models; give it at least one.")
    joint = count_joint(rows)
    table, places = label_joint(joint)
    rows, clustered = joint.rows, [g.argument for g in rows.groupings][-1:] == ["clusters"]
    if clustered:
        sample = clustered_sample(table, len(rows.groupings) == 2, rows.origin, stratify)
    elif rows.weights is None and prod(rows.batch) == 1:
        return table_sample(table, rows.origin, stratify)
    else:

        def panels(needs_cells: bool) -> Sequence[Drawable]:
            with rows.backend.activate():
                return row_panels(
                    joint, places, table.counts, stratify, rows.backend, needs_cells=needs_cells
                )

        sample = Sample(table, rows.origin, stratify, panels)
    if rows.weights is None:
        return sample
    if not clustered and could_be_counts(table):
        check_not_counts(count_combinations(rows))
    scale = float(table.counts.cells().value.max(initial=0)) or 1.0

    @cache
    def powered(power: int) -> Counts:
        return count_table(with_weights_raised(rows, scale, power)).counts

    few = rows.samples * prod(table.counts.batch) * table.counts.size <= QUICK_JACKKNIFE
    single_rows = partial(_as_clusters, rows, stratify) if few and rows.samples > 1 else None
    return replace(sample, powered=powered, weight_scale=scale, single_rows=single_rows)


def _as_clusters(rows: Rows, stratify: bool) -> Clusters | None:
    numbers = np.arange(rows.samples).reshape(rows.truth.shape[-rows.sample_axes :])
    with rows.backend.activate():
        each = Grouping("clusters", rows.backend.asarray(numbers), KeySpace())
    table = count_table(replace(rows, groupings=[*rows.groupings, each]))
    if table.counts.batch[-1] < 2:
        return None
    return clustered_sample(table, bool(rows.groupings), None, stratify).clusters


def with_weights_raised(rows: Rows, scale: float, power: int) -> Rows:
    with rows.backend.activate():
        weights = (widen_bfloat(rows.weights).astype(np.float64) / scale) ** power
    groupings = [grouping for grouping in rows.groupings if grouping.argument != "clusters"]
    return replace(rows, weights=weights, groupings=groupings)


def clustered_sample(
    by_cluster: Table, grouped: bool, origin: Origin | None, stratify: bool
) -> Sample:
    """Make a sample of a table whose last batch axis is the clusters."""
    *batch, count = by_cluster.counts.batch
    size, cells = by_cluster.counts.size, by_cluster.counts.cells()
    number, cluster = np.divmod(cells.table, max(count, 1))
    cells = cells._replace(table=number)
    groups = by_cluster.groups if grouped else None
    table = replace(by_cluster, counts=total_cells(tuple(batch), size, cells), groups=groups)
    if count < 2 and number.size:
        raise ValueError("clusters holds a single cluster; resampling needs at least two.")

    wanted = (number % batch[-1] if grouped else 0) * size + cells.true * stratify
    stratum = np.zeros(count, np.int64)
    stratum[cluster] = wanted
    if (stratum[cluster] != wanted).any():
        if stratify:
            raise ValueError(
                "stratify=True needs each cluster to lie within one true class and one group, "
                "but some span several; drop stratify."
            )
        stratum[:] = 0  # clusters that span groups are drawn for all groups at once

    def panels(needs_cells: bool) -> Sequence[Drawable]:
        backend = _backend_for(cluster.size, origin)
        with backend.activate():
            return cluster_panels(table.counts, cells, cluster, stratum, backend)

    return Sample(table, origin, stratify, panels, clusters=Clusters(cells, cluster, stratum))


def complete_rows(rows: Rows) -> Rows:
    """Drop, for every model, the rows that any model lacks."""
    lacking = rows.lacking_predictions()
    if lacking is None:
        return rows
    with rows.backend.activate():
        return rows.take(np.flatnonzero(~lacking))
