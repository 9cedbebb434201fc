"""Rows with scores in place of predictions, whatever form they came in."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import prod
from typing import NamedTuple

import numpy as np

from fastmetrics.counts.sorting import sort_keys
from fastmetrics.inputs.origin import Origin
from fastmetrics.labels.classes import Classes
from fastmetrics.runtime.arrays import Array, Shape, namespace, to_host
from fastmetrics.runtime.cores import threads_for

DROPPED = -1  # as the truth of a row that a model leaves out
_ROWS_FOR_THREADS = 1 << 14  # in a table, for each thread, or Python would be the bottleneck
_ROWS_AT_ONCE = 1 << 24


class Judged(NamedTuple):
    """One score for each row, and what it should have said."""

    scores: Array
    truth: Array  # places among the classes, or DROPPED; for a label, 1 where the row has it
    weights: Array | None  # float64, and at most 1
    dtype_name: str  # in which the user holds the scores


@dataclass(frozen=True)
class Scored:
    classes: Classes
    batch: Shape  # of the models alone
    models: np.ndarray | None
    # Takes a model and a class. A model with one score a row gives that for any class.
    judged: Callable[[int, int], Judged]
    rows: int
    origin: Origin | None
    per_class: bool  # each class, or each label, has a score of its own
    sides: np.ndarray | None = None  # the labels that a threshold puts from low to high
    groups: np.ndarray | None = None
    group: Array | None = None
    cluster: Array | None = None
    weight_unit: float = 1.0  # the user's weights are those here times this
    kept: Array | None = None  # the given rows that these are, if some lacked scores
    left_out: int = 0
    shares_rows: bool = True  # all models have one truth and one set of weights
    is_flat: bool = True  # the rows were given along one axis

    @property
    def shape(self) -> Shape:
        """That of the batch of tables, with any groups."""
        return self.batch + (() if self.groups is None else self.groups.shape)

    @property
    def tables(self) -> list[tuple[int, Array | None]]:
        """Each table's model, and its group's rows."""
        return [(model, rows) for model in range(prod(self.batch)) for rows in self._by_group]

    def support(self) -> np.ndarray:
        """Return each class's rows, or their weight, over all models and groups."""
        totals = np.zeros(self.classes.labels.size + 1)
        for model in range(prod(self.batch)):
            _, truth, weights, _ = self.judged(model, 0)
            totals += to_host(np.bincount(truth.astype(np.int64) - DROPPED, weights, totals.size))
        return totals[1:]

    @property
    def on_gpu(self) -> bool:
        return self.origin is not None and self.origin.gpu is not None

    def threads_for(self, jobs: int) -> int:
        """Return how many threads should share jobs that each sort a table's rows."""
        rows = self.rows // max(len(self._by_group), 1)
        most = 1 if self.on_gpu else 1 + rows // _ROWS_FOR_THREADS
        return min(
            most,
            jobs,
            max(_ROWS_AT_ONCE // self.rows, 2),
            threads_for(rows * jobs, _ROWS_FOR_THREADS),
        )

    @cached_property
    def _by_group(self) -> list[Array | None]:
        if self.group is None or self.groups is None:
            return [None]
        ordered, rows = sort_keys(self.group.astype(np.int64) - DROPPED)
        firsts = namespace(rows).arange(self.groups.size + 1) - DROPPED
        edges = to_host(np.searchsorted(ordered, firsts)).tolist()
        return [rows[start:stop] for start, stop in pairwise(edges)]


def lacking_scores(scores: Array, argument: str, omit: bool) -> Array | None:
    """Flag the NaN scores; None if there are none."""
    if scores.dtype.kind != "f" or not (lacking := np.isnan(scores)).any():
        return None
    if not omit:
        raise ValueError(
            f'{argument} has a missing value. Pass nan_policy="omit" to drop such rows.'
        )
    return lacking


def needed_whole() -> TypeError:
    return TypeError(
        "Exact thresholds and areas sort all the rows in one place; .compute() Dask input first."
    )
