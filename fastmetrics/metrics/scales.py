"""Where each class stands on an ordinal scale."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from weakref import WeakKeyDictionary

import numpy as np

from fastmetrics.labels.classes import Classes
from fastmetrics.runtime.arrays import Array, namespace, to_host
from fastmetrics.tables.tally import Tally

# A grade is far from the rest if it lies beyond a gap of this many usual steps.
_WIDE_GAP = 10
_USUAL_MARKS = frozenset({-9999, -999, -100, -99, 99, 255, 999, 9999})


@dataclass(frozen=True)
class Distance:
    """The distance between two classes' grades, or its square, as a cost."""

    grades: np.ndarray
    squared: bool

    def __call__(self, true: Array, predicted: Array) -> Array:
        grades = namespace(true).asarray(self.grades)
        return self._of(grades[true] - grades[predicted])

    @cached_property
    def matrix(self) -> np.ndarray:
        return self._of(self.grades[:, None] - self.grades)

    def _of(self, difference: Array) -> Array:
        return difference * difference if self.squared else abs(difference)


class Scale:
    """Each class's grade: a number's own value, or else the label's step in the order.

    What would make the scale unfit is worked out once too, and `check` acts on it.
    """

    def __init__(self, classes: Classes) -> None:
        self._ignored = classes.find(classes.ignored)
        self._on_scale = np.arange(classes.labels.size) != self._ignored
        self._fault = ""
        self._far: list[object] = []
        self._first_unplaced = 0  # the position of the first label past the declared order
        labels = classes.labels[self._on_scale]
        grades = np.zeros(classes.labels.size)
        if labels.dtype != object or all(isinstance(label, int | float) for label in labels):
            grades[self._on_scale] = numbers = _centred(labels)
            self._fault = _fault_in_numbers(classes, numbers)
            if not (self._fault or classes.orders or labels.dtype.kind == "f"):  # measurements
                self._far = labels[_far_from_the_rest(numbers)].tolist()
            if labels.dtype.kind != "i":
                grades = unit_scaled(grades)
        else:
            grades[self._on_scale] = np.arange(labels.size)
            self._first_unplaced = _first_unplaced(classes, labels)
        self.linear, self.quadratic = Distance(grades, False), Distance(grades, True)

    def check(
        self, classes: Classes, occurring: Callable[[], Array], are_measured: bool = False
    ) -> None:
        """``occurring`` flags the classes that each table holds, as (K, *batch).

        Values that ``are_measured`` may have outliers, so only the usual marks of a gap count.
        """
        if self._ignored >= 0 and occurring()[self._ignored].any():
            raise ValueError(
                f"y_pred holds the ignored label {classes.ignored!r} in a kept row, and it has no "
                "place on an ordinal scale. Predict a grade there, or use unweighted kappa."
            )
        if self._fault:
            raise ValueError(self._fault)
        if far := [label for label in self._far if not are_measured or label in _USUAL_MARKS]:
            raise ValueError(
                f"The grade {', '.join(map(str, far[:5]))} lies far outside the rest, and would "
                "dominate the score. If it marks a missing rating, use ignore= or NaN; if it is "
                "real, declare the scale in labels=."
            )
        if first := self._first_unplaced:
            # Labels outside the order matter only if they occur; and any two labels make a scale.
            occurs = to_host(occurring())[self._on_scale]
            if (occurs[first:].any(0) & (occurs.sum(0) > 2)).any():
                unplaced = classes.labels[self._on_scale][first if first > 1 else 0 :][:12].tolist()
                raise ValueError(
                    f"The labels {unplaced} have no declared order, and the alphabet is not a "
                    "scale. List all grades from lowest to highest in labels=, or use an ordered "
                    "categorical."
                )


_SCALES: WeakKeyDictionary[Classes, Scale] = WeakKeyDictionary()


def scale_of(classes: Classes) -> Scale:
    scale = _SCALES.get(classes)
    if scale is None:
        scale = _SCALES[classes] = Scale(classes)
    return scale


def check_scale(tally: Tally, are_measured: bool = False) -> None:
    classes = tally.table.classes
    scale_of(classes).check(classes, lambda: tally.occurs, are_measured)


def unit_scaled(values: np.ndarray) -> np.ndarray:
    """Bring the largest value near 1, exactly: kappa stays as it is, and products in range."""
    return np.ldexp(values, -np.frexp(abs(values).max(initial=0))[1])


def _centred(labels: np.ndarray) -> np.ndarray:
    """Centring before the cast to floats keeps the steps between very large integers."""
    if not labels.size:
        return np.empty(0)
    huge = labels.dtype.kind == "i" and not -(2**62) < labels.min() <= labels.max() < 2**62
    numbers = labels.astype(object) if huge else labels + 0
    return (numbers - numbers[labels.size // 2]).astype(np.float64)


def _fault_in_numbers(classes: Classes, grades: np.ndarray) -> str:
    if not np.isfinite(grades).all():
        return "An infinite label has no place on an ordinal scale."
    for order in classes.orders:
        numbers = order if classes.ignored is None else order[order != classes.ignored]
        rising = numbers[1:] > numbers[:-1]
        if rising.any() and not rising.all():
            return (
                f"labels={numbers[:12].tolist()} are out of order, but numbers are their own "
                "ordinal scale; sort them, or map them to ranks."
            )
    return ""


def _far_from_the_rest(grades: np.ndarray) -> np.ndarray:
    """Flag the ascending grades that lie twice its width beyond the largest unbroken stretch."""
    if grades.size < 3 or grades[-1] - grades[0] <= _WIDE_GAP:
        return np.zeros(grades.size, bool)
    gaps = grades[1:] - grades[:-1]
    if gaps.max() <= _WIDE_GAP * gaps.min():
        return np.zeros(grades.size, bool)
    usual_gap = np.sort(gaps)[(gaps.size - 1) // 2]
    edges = np.concatenate([[0], np.flatnonzero(gaps > _WIDE_GAP * usual_gap) + 1, [grades.size]])
    core = np.argmax(np.diff(edges))
    low, high = grades[edges[core]], grades[edges[core + 1] - 1]
    return np.maximum(low - grades, grades - high) > 2 * (high - low)


def _first_unplaced(classes: Classes, labels: np.ndarray) -> int:
    """Return the position of the first label that no order puts after its neighbour, or 0."""
    steps = {
        step
        for order in classes.orders
        for step in pairwise(label for label in order.tolist() if label != classes.ignored)
    }
    known = [step in steps for step in pairwise(labels.tolist())]
    return 0 if all(known) else known.index(False) + 1
