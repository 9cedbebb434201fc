"""The per-class counts that every formula reads."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmetrics.labels.classes import Classes
from fastmetrics.runtime.arrays import Array, namespace
from fastmetrics.tables.stores import Cost


@dataclass(slots=True)
class Tally:
    """One-against-the-rest counts as float64 (K, *batch), in NumPy or CuPy.

    Weighted counts are scaled to total 1, so that their products cannot overflow.
    """

    tp: Array
    fn: Array
    fp: Array
    tn: Array
    classes: Classes
    total_cost: Callable[[Cost], Array]  # the sum over rows of a cost of their two classes
    derived: bool = False  # from a table that has passed the metric's checks already

    @property
    def actual(self) -> Array:
        return self.tp + self.fn

    @property
    def others(self) -> Array:
        return self.fp + self.tn

    @property
    def called(self) -> Array:
        return self.tp + self.fp

    @property
    def uncalled(self) -> Array:
        return self.fn + self.tn

    @property
    def occurs(self) -> Array:
        return self.tp + self.fn + self.fp > 0

    def constant(self, values: np.ndarray) -> Array:
        """Bring a host array to where the counts are."""
        return namespace(self.tp).asarray(values)

    def per_class(self, values: np.ndarray) -> Array:
        """Shape one constant per class so that it broadcasts against the counts."""
        return self.constant(values).reshape(-1, *[1] * (self.tp.ndim - 1))


def tally_of(store: Any, classes: Classes, derived: bool = False) -> Tally:
    margins = store.margins()
    if store.dtype.kind == "i":
        margins = margins.astype(np.float64, copy=False)
        tp, fn, fp = margins[0], margins[1], margins[2]
        actual = tp + fn
        return Tally(tp, fn, fp, actual.sum(0) - actual - fp, classes, store.total_cost, derived)
    total = margins[:2].sum((0, 1))
    total = np.where(total > 0, total, 1.0)
    tp, fn, fp = margins / total
    tn = true_negatives(tp, fn, fp)
    return Tally(tp, fn, fp, tn, classes, lambda cost: store.total_cost(cost) / total, derived)


def true_negatives(tp: Array, fn: Array, fp: Array) -> Array:
    """Return what is left of the total, so that sums of weights do not cancel to noise."""
    others, uncalled = _rest(tp + fn), _rest(tp + fp)
    return np.maximum(np.where(uncalled < others, uncalled - fn, others - fp), 0)


def _rest(sizes: Array) -> Array:
    total = sizes.sum(0)
    dominant = sizes > 0.75 * total
    return np.where(dominant, np.where(dominant, 0, sizes).sum(0), total - sizes)
