"""Turn a booster's outputs into the labels that its ``predict`` would give."""

import numpy as np

from fastmetrics.deciding import from_scores
from fastmetrics.inputs.views import ScoreView
from fastmetrics.thresholds.cuts import Thresholds

_ABOVE_HALF = np.nextafter(0.5, 1)  # boosters give a probability of 0.5 to the first class


def predicted_labels(
    outputs: np.ndarray, seen: np.ndarray, labels: np.ndarray | None, encoded: bool
) -> np.ndarray | ScoreView:
    """``seen`` are the true labels. If ``encoded``, the booster numbers its classes from 0."""
    if outputs.ndim == 2 and outputs.shape[1] > 1:
        classes = _classes(outputs.shape[1], seen, labels, encoded)
        return from_scores(outputs, class_axis=1, labels=classes)
    outputs = outputs.reshape(-1)
    grades = seen if labels is None else labels
    are_whole = bool((outputs == np.rint(outputs)).all())
    are_probabilities = grades.size <= 2 and outputs.min() >= 0 and outputs.max() <= 1
    if are_whole and (encoded or not are_probabilities):
        return outputs
    if are_probabilities and not (encoded and seen.size == 1 and seen[0] > 1):
        classes = _classes(2, seen, labels, encoded)
        return from_scores(outputs, threshold=_ABOVE_HALF, labels=classes)
    if labels is not None:
        grades = np.sort(labels)
        return from_scores(outputs, threshold=Thresholds((grades[1:] + grades[:-1]) / 2, grades))
    # Clipping to a single grade would make every output right.
    return np.rint(outputs.clip(seen[0], seen[-1]) if seen.size > 1 else outputs)


def _classes(count: int, seen: np.ndarray, labels: np.ndarray | None, encoded: bool) -> np.ndarray:
    """Return the class that each of a classifier's outputs stands for, in the truth's terms."""
    numbers = np.arange(count)
    if seen.size == count:  # classifiers sort their classes
        return seen
    could_be_numbers = set(seen.tolist()) <= set(numbers.tolist())
    if labels is not None and labels.size == count and not (encoded and could_be_numbers):
        could_be_labels = set(seen.tolist()) <= set(labels.tolist())
        if could_be_labels and (not could_be_numbers or (np.sort(labels) == numbers).all()):
            return np.sort(labels)
        if could_be_numbers and not could_be_labels:
            return numbers
    elif could_be_numbers and (encoded or (seen[0] == 0 and (count == 2 or seen[-1] == count - 1))):
        return numbers
    raise ValueError(
        f"The model has {count} classes, but the evaluation set holds {seen[:12].tolist()}, so "
        "its outputs cannot be matched to them. Give the evaluation set a row of every class; or "
        f"number the classes from 0 before fitting, and give this metric labels=range({count})."
    )
