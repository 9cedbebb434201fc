"""The counts of each class against the rest, which every formula reads."""

from dataclasses import dataclass

import numpy as np

from fastmetrics.counts.margins import (
    FN,
    FP,
    PREDICTED_CLASSES,
    SCALE,
    SUPPORT,
    TN,
    TP,
    TRUE_CLASSES,
    against_the_rest,
)
from fastmetrics.runtime.arrays import Array, namespace
from fastmetrics.tables.table import Table


@dataclass(slots=True)
class Tally:
    """Float64 arrays, in NumPy or CuPy. Classes come first, so ``.sum(0)`` adds over them."""

    # (K, *batch)
    tp: Array
    fn: Array
    fp: Array
    tn: Array
    support: Array  # tp + fn
    # (*batch)
    true_classes: Array  # how many have any support
    predicted_classes: Array
    scale: Array  # what sums of weights were divided by, so that they total 1
    table: Table
    total_cost: Array = None  # type: ignore[assignment]  # only for a metric that declares a cost

    @property
    def negatives(self) -> Array:
        return self.fp + self.tn

    @property
    def predicted(self) -> Array:
        return self.tp + self.fp

    @property
    def predicted_negatives(self) -> Array:
        return self.fn + self.tn

    @property
    def occurs(self) -> Array:
        return self.support + self.fp > 0

    def with_counts(self, tp: Array, fn: Array, fp: Array, tn: Array) -> "Tally":
        per_table = self.true_classes, self.predicted_classes, self.scale
        return Tally(tp, fn, fp, tn, tp + fn, *per_table, self.table, self.total_cost)

    def with_total_cost(self, total_cost: Array) -> "Tally":
        per_class = self.tp, self.fn, self.fp, self.tn, self.support
        per_table = self.true_classes, self.predicted_classes, self.scale
        return Tally(*per_class, *per_table, self.table, total_cost)

    def constant(self, values: np.ndarray) -> Array:
        """Bring a host array to where the counts are."""
        return namespace(self.scale).asarray(values)


def tally_of(table: Table) -> Tally:
    counts = table.counts
    per_class, per_table = against_the_rest(counts.margins(), counts.dtype.kind == "f")
    return Tally(
        per_class[TP],
        per_class[FN],
        per_class[FP],
        per_class[TN],
        per_class[SUPPORT],
        per_table[TRUE_CLASSES],
        per_table[PREDICTED_CLASSES],
        per_table[SCALE],
        table,
    )
