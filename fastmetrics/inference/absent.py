"""The classes that a macro average leaves out, because the sample's truth lacks them."""

from typing import NamedTuple

import numpy as np

from fastmetrics.display.names import distinct_texts
from fastmetrics.labels.classes import Classes
from fastmetrics.labels.values import positions
from fastmetrics.metrics.definition import Metric

_MOST_NAMED = 8


class Absent(NamedTuple):
    labels: np.ndarray  # those that some table lacks
    flags: np.ndarray  # (labels, tables)

    def labels_in(self, tables: slice | np.ndarray) -> np.ndarray:
        return self.labels[self.flags[:, tables].any(1)]


def none_absent(tables: int) -> Absent:
    return Absent(np.empty(0, np.int64), np.zeros((0, tables), bool))


def absent_from(support: np.ndarray, classes: Classes, metric: Metric) -> Absent:
    """Take each class's support, as (K, tables)."""
    if not metric.macro:
        return none_absent(support.shape[1])
    labels = metric.labels_scored(classes.labels)
    places = positions(labels, classes.labels)
    flags = np.append(support == 0, np.ones((1, support.shape[1]), bool), axis=0)[places]
    lacking = flags.any(1) & (labels != classes.ignored)
    return Absent(labels[lacking], flags[lacking])


def absent_notes(labels: np.ndarray) -> list[str]:
    if not labels.size:
        return []
    named = ", ".join(distinct_texts(labels[:_MOST_NAMED].tolist()))
    more = f" and {labels.size - _MOST_NAMED:,} more" if labels.size > _MOST_NAMED else ""
    return [f"The average leaves out classes where they have no true rows: {named}{more}."]
