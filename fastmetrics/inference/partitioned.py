"""Resample a Dask collection where its blocks live, without collecting its rows."""

from dataclasses import dataclass, replace
from functools import partial
from math import prod
from operator import add as add_arrays
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends import CPU
from fastmetrics.backends.cpu.resampling import binomials
from fastmetrics.backends.protocol import Backend
from fastmetrics.counts.layouts import Cells, Sparse
from fastmetrics.inference.frequencies import (
    Combinations,
    check_not_counts,
    could_be_counts,
    count_combinations,
)
from fastmetrics.inference.resampled import Frame, Resampled
from fastmetrics.inference.sample import (
    Sample,
    clustered_sample,
    complete_rows,
    table_sample,
    with_weights_raised,
)
from fastmetrics.inference.shared_rows import row_panels
from fastmetrics.inputs.partitions import Partitions
from fastmetrics.inputs.rows import Rows, read_rows
from fastmetrics.runtime.arrays import to_host
from fastmetrics.tables.counting import count_table, label_joint
from fastmetrics.tables.joint import count_joint
from fastmetrics.tables.sources import check_not_empty
from fastmetrics.tables.table import Table, add, cells_in


class _Survey(NamedTuple):
    tables: list[Table]  # under the weights, then their squares and cubes
    samples: int


@dataclass(frozen=True)
class _Reader:
    stratify: bool
    complete: bool

    def rows(self, y_true: Any, y_pred: Any, options: dict[str, Any]) -> Rows:
        rows = read_rows(y_true, y_pred, **options)
        return complete_rows(rows) if self.complete else rows

    def panels(self, rows: Rows) -> tuple[Table, list[Any], list[tuple[Any, Any]]]:
        """Return a block's table, its panels and the names of its strata."""
        joint = count_joint(rows)
        table, places = label_joint(joint)
        if not any((place >= 0).any() for place in places):
            return table, [], []
        with rows.backend.activate():
            panels = row_panels(
                joint, places, table.counts, self.stratify, rows.backend, needs_hits=True
            )
        group, label = np.divmod(panels[0].strata, table.counts.size)
        groups = [None] * group.size if table.groups is None else table.groups[group].tolist()
        labels = table.classes.labels[label].tolist() if self.stratify else [None] * label.size
        return table, panels, list(zip(groups, labels, strict=True))

    def survey(self, y_true: Any, y_pred: Any, **options: Any) -> _Survey:
        rows = self.rows(y_true, y_pred, options)
        tables = [count_table(rows)]
        if rows.weights is not None:
            tables += [count_table(with_weights_raised(rows, 1.0, power)) for power in (2, 3)]
        return _Survey(tables, rows.samples)

    def combinations(self, y_true: Any, y_pred: Any, **options: Any) -> Combinations:
        return count_combinations(self.rows(y_true, y_pred, options))

    def strata(self, y_true: Any, y_pred: Any, **options: Any) -> list[dict[tuple[Any, Any], int]]:
        """Return the rows of each (group, class) stratum, in a list that blocks append to."""
        rows = self.rows(y_true, y_pred, options)
        _, panels, names = self.panels(rows) if rows.samples else (None, [], [])
        return [
            dict(zip(names, to_host(panels[0].draws).ravel().tolist(), strict=True))
            if panels
            else {}
        ]


def _merge(first: _Survey, second: _Survey) -> _Survey:
    return _Survey(list(map(add, first.tables, second.tables)), first.samples + second.samples)


def partitioned_sample(
    y_true: Any, y_pred: Any, stratify: bool, complete: bool, options: dict[str, Any]
) -> Sample:
    clustered = options.get("clusters") is not None
    if clustered and options.get("by") is not None:
        raise ValueError("clusters= cannot go with by= on Dask input; take one group at a time.")
    parts, reader = Partitions(y_true, y_pred, options), _Reader(stratify, complete)
    (table, *powered), samples = parts.reduce(reader.survey, _merge)
    check_not_empty(samples)
    if powered and not clustered and could_be_counts(table):
        check_not_counts(parts.reduce(reader.combinations, Combinations.merged))
    if clustered:
        sample = clustered_sample(table, False, None, stratify)
    elif not powered and prod(table.counts.batch[: -1 if table.groups is not None else None]) == 1:
        return table_sample(table, None, stratify)
    else:
        sample = Sample(table, None, stratify, lambda _: [_Remote.over(parts, reader, table)])
    return replace(sample, powered=lambda power: powered[power - 2].counts) if powered else sample


@dataclass(frozen=True)
class _Remote:
    """All the tables as one panel. Each chunk of resamples takes one pass over the blocks."""

    parts: Partitions
    drawer: "_BlockDrawer"
    tables: range
    frame: Frame
    backend: Backend = CPU

    @staticmethod
    def over(parts: Partitions, reader: _Reader, table: Table) -> "_Remote":
        by_block = parts.reduce(reader.strata, add_arrays)
        names = {name: None for block in by_block for name in block}
        sizes = np.array([[block.get(name, 0) for name in names] for block in by_block])
        before = np.concatenate([np.zeros_like(sizes[:1]), sizes.cumsum(0)])
        store = table.counts
        number, true, predicted, _ = store.cells()
        index = (number * store.size + true) * store.size + predicted
        outline = replace(table, counts=Sparse(store.batch, store.size, index, index[:0]))
        drawer = _BlockDrawer(
            reader, outline, index, {name: i for i, name in enumerate(names)}, before
        )
        tables = prod(store.batch)
        frame = Frame(tables, store.size, store.dtype, number, true, predicted)
        return _Remote(parts, drawer, range(tables), frame)

    def draw(self, seed: int, first: int, lanes: int) -> Resampled:
        draw = partial(self.drawer.draw, seed, first, lanes)
        return Resampled(self.frame, self.parts.reduce(draw, add_arrays, numbered=True, fan_in=2))


@dataclass(frozen=True)
class _BlockDrawer:
    reader: _Reader
    whole: Table  # for its axes only
    index: np.ndarray  # the occupied cells of the whole table
    strata: dict[tuple[Any, Any], int]
    before: np.ndarray  # (blocks + 1, strata): the rows in all earlier blocks

    def draw(
        self,
        seed: int,
        first: int,
        lanes: int,
        block: int,
        y_true: Any,
        y_pred: Any,
        **options: Any,
    ) -> np.ndarray:
        out = np.zeros((self.index.size, lanes))
        if (self.before[block] == self.before[block + 1]).all():
            return out
        rows = self.reader.rows(y_true, y_pred, options)
        table, panels, names = self.reader.panels(rows)
        draws = np.array(
            [self._share(seed, first, lanes, block, self.strata[name]) for name in names]
        )
        own_seed = int(np.random.default_rng([seed, block]).integers(2**63))
        whole, size = self.whole, self.whole.counts.size
        for panel in panels:
            with rows.backend.activate():
                drawn = replace(panel, draws=rows.backend.asarray(draws)).draw(
                    own_seed, first, lanes
                )
                number, true, predicted, values = map(to_host, (*panel.frame[3:6], drawn.values))
            cells = Cells(number + panel.tables.start, true, predicted, values)
            cells = cells_in(
                table, whole.classes, whole.models, whole.groups, whole.counts.batch, cells
            )
            index = (cells.table * size + cells.true) * size + cells.predicted
            # A cell that only rows of weight zero fall in is not among the occupied ones.
            place = np.searchsorted(self.index, index).clip(max=self.index.size - 1)
            place = np.where(self.index[place] == index, place, -1)
            CPU.add_rows(out, place, values, np.ones(place.size))
        return out

    def _share(self, seed: int, first: int, lanes: int, block: int, stratum: int) -> np.ndarray:
        """Halve a stratum's draws down to this block, by seeds that all blocks agree on."""
        before = self.before[:, stratum]
        low, high, draws = 0, before.size - 1, np.full(lanes, before[-1])
        while high - low > 1:
            middle = (low + high) // 2
            chance = (before[middle] - before[low]) / (before[high] - before[low])
            left = binomials(draws, chance, seed, first, stratum * before.size + middle)
            low, high, draws = (
                (low, middle, left) if block < middle else (middle, high, draws - left)
            )
        return draws
