"""Where each class stands on an ordinal scale."""

from itertools import pairwise

import numpy as np

from fastmetrics.labels.classes import Classes
from fastmetrics.runtime.alerts import warn
from fastmetrics.tables.tally import Tally


def grades_of(tally: Tally) -> np.ndarray:
    """Return each class's position: a number's own value, or else its step in the order."""
    classes = tally.classes
    on_scale = np.ones(classes.labels.size, bool)
    ignored = classes.find(classes.ignored)
    if ignored >= 0:
        on_scale[ignored] = False
        if not tally.derived and tally.occurs[ignored].any():
            raise ValueError(
                f"y_pred holds the ignored label {classes.ignored!r} in a kept row, and it has no "
                "place on an ordinal scale. Predict a grade there, or use unweighted kappa."
            )
    labels = classes.labels[on_scale]
    grades = np.zeros(on_scale.size)
    if labels.dtype != object or all(isinstance(label, int | float) for label in labels):
        if labels.size:
            # Centring before the cast keeps the steps between very large integers.
            huge = labels.dtype.kind == "i" and not -(2**62) < labels.min() <= labels.max() < 2**62
            numbers = labels.astype(object) if huge else labels + 0
            grades[on_scale] = numbers - numbers[labels.size // 2]
        if not tally.derived:
            _check_numbers(classes, labels, grades[on_scale])
        if labels.dtype.kind != "i":
            grades = unit_scaled(grades)
    else:
        grades[on_scale] = np.arange(labels.size)
        if not tally.derived:
            _check_declared(tally, labels)
    return grades


def unit_scaled(values: np.ndarray) -> np.ndarray:
    """Bring the largest value near 1, exactly: kappa stays as it is, and products in range."""
    return np.ldexp(values, -np.frexp(abs(values).max(initial=0))[1])


def _check_numbers(classes: Classes, labels: np.ndarray, grades: np.ndarray) -> None:
    if not np.isfinite(grades).all():
        raise ValueError("An infinite label has no place on an ordinal scale.")
    for order in classes.orders:
        numbers = order if classes.ignored is None else order[order != classes.ignored]
        rising = numbers[1:] > numbers[:-1]
        if rising.any() and not rising.all():
            raise ValueError(
                f"labels={numbers[:12].tolist()} are out of order, but numbers are their own "
                "ordinal scale; sort them, or map them to ranks."
            )
    if classes.orders or labels.size < 3 or grades[-1] - grades[0] <= 10:
        return
    gaps = np.diff(grades)
    wide = np.flatnonzero(gaps > 10 * np.sort(gaps)[(gaps.size - 1) // 2])
    edges = np.r_[0, wide + 1, grades.size]
    core = np.argmax(np.diff(edges))
    low, high = grades[edges[core]], grades[edges[core + 1] - 1]
    far = labels[np.maximum(low - grades, grades - high) > 2 * (high - low)]
    if far.size:
        warn(
            f"The grade {', '.join(map(str, far[:5].tolist()))} lies far outside the rest, and "
            "dominates weighted kappa. If it marks a missing rating, use ignore= or NaN; if it is "
            "real, declare the scale in labels=."
        )


def _check_declared(tally: Tally, labels: np.ndarray) -> None:
    ignored = tally.classes.ignored
    steps = {
        step
        for order in tally.classes.orders
        for step in pairwise(label for label in order.tolist() if label != ignored)
    }
    known = [step in steps for step in pairwise(labels.tolist())]
    if all(known):
        return
    # Labels outside the order matter only if they occur; and any two labels make a scale.
    occurs = tally.occurs[tally.classes.labels != ignored]
    declared = known.index(False) + 1
    if (occurs[declared:].any(0) & (occurs.sum(0) > 2)).any():
        unplaced = labels[declared if declared > 1 else 0 :][:12].tolist()
        raise ValueError(
            f"The labels {unplaced} have no declared order, and the alphabet is not a scale. "
            "List all grades from lowest to highest in labels=, or use an ordered categorical."
        )
