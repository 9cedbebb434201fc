"""The classes that a macro average leaves out, because the sample's truth lacks them."""

from math import prod
from typing import NamedTuple

import numpy as np

from fastmetrics.display.names import distinct_texts
from fastmetrics.metrics.definition import Metric
from fastmetrics.tables.table import Table

_MOST_NAMED = 8


class Absent(NamedTuple):
    labels: np.ndarray  # those that some table lacks
    flags: np.ndarray  # (labels, tables)

    def labels_in(self, tables: slice | np.ndarray) -> np.ndarray:
        return self.labels[self.flags[:, tables].any(1)]


def none_absent(tables: int) -> Absent:
    return Absent(np.empty(0, np.int64), np.zeros((0, tables), bool))


def absent_from(table: Table, metric: Metric) -> Absent:
    classes, counts = table.classes, table.counts
    if not metric.macro:
        return none_absent(prod(counts.batch))
    flags = counts.margins()[:2].sum(0).reshape(counts.size, prod(counts.batch)) == 0
    lacking = flags.any(1) & (np.arange(counts.size) != classes.find(classes.ignored))
    return Absent(classes.labels[lacking], flags[lacking])


def absent_notes(labels: np.ndarray) -> list[str]:
    if not labels.size:
        return []
    named = ", ".join(distinct_texts(labels[:_MOST_NAMED].tolist()))
    more = f" and {labels.size - _MOST_NAMED:,} more" if labels.size > _MOST_NAMED else ""
    return [f"The average leaves out classes where they have no true rows: {named}{more}."]
