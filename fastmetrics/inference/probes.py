"""Score a table after adding a few rows: as hits, as misses or as false alarms, class by class."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastmetrics.counts.layouts import Cells
from fastmetrics.inference.masses import float_margins
from fastmetrics.inference.nearby import score_nearby
from fastmetrics.inference.sample import Sample
from fastmetrics.metrics.definition import Metric
from fastmetrics.runtime.arrays import divided

_PROBED = 16  # classes probed one by one: the smallest, since they move a score most
_SPREAD_OVER = 64
_PARTNERS = 8  # other classes over which a probe's errors are spread


class FarMisses(NamedTuple):
    """For each table, which grades are further apart than any that were mixed up, and their due."""

    steps: np.ndarray  # between two grades that occur; more than so many is far
    weight: np.ndarray  # by which each further step lowers a miss's share of the added rows


def probe(
    metric: Metric, sample: Sample, estimate: np.ndarray, mass: np.ndarray,
    far: FarMisses | None = None, always_spreads: bool = False,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    """Return the lowest and highest score after adding ``mass`` (K, tables) of rows.

    They are also spread over all classes at once, if those are more than two, or always.
    """
    lowest = highest = estimate
    margins, per_class = float_margins(sample), estimate.ndim > 1
    chosen = True if metric.chosen is None else metric.chosen.flags(sample.table.classes)
    for changes, variant in _probes(margins, mass, chosen, per_class, far, always_spreads):
        for _, scores in score_nearby(metric, sample.table, changes, variant):
            lowest = np.fmin(lowest, np.fmin.reduce(scores, axis=1))
            highest = np.fmax(highest, np.fmax.reduce(scores, axis=1))
    return lowest, highest


def _probes(
    margins: np.ndarray,
    mass: np.ndarray,
    chosen: np.ndarray | bool,
    per_class: bool,
    far: FarMisses | None,
    always_spreads: bool,
) -> Iterator[tuple[Cells, np.ndarray]]:
    tp, fn, fp = margins.transpose(0, 2, 1)
    occurs, in_truth = tp + fn + fp > 0, tp + fn > 0
    # Classes are taken by rank among those that occur, so that unused labels change nothing.
    table, label = np.nonzero(occurs)
    count = occurs.sum(1)
    first = (count.cumsum() - count)[table]
    rank = np.arange(table.size) - first
    # A new row belongs to a class of the truth, unless that leaves it no choice.
    possible = np.where(in_truth.sum(1, keepdims=True) > 1, in_truth, occurs)[table, label]
    weight = mass[label, table] * possible

    def changes(
        focus: np.ndarray, variant: np.ndarray, share: np.ndarray | float, partners: int
    ) -> tuple[Cells, np.ndarray]:
        """Add hits, misses and false alarms for each class in focus, in three variants."""
        others = count[table[focus], None] - 1
        used = np.minimum(others, partners)
        step = np.arange(used.max(initial=0))
        offset = 1 + (2 * step + 1) * others // np.maximum(2 * used, 1)
        partner = first[focus, None] + (rank[focus, None] + offset) % (others + 1)
        own = np.broadcast_to(focus[:, None], partner.shape)
        due = (step < used) * 1.0
        if far is not None:
            steps_beyond = abs(partner - own) - far.steps[table[focus], None]
            due *= far.weight[table[focus], None] ** steps_beyond.clip(0)
        misses, alarms = (
            weight[own] * _shares(due),
            weight[partner] * _shares(due * possible[partner]),
        )
        true = np.concatenate([focus[:, None], own, partner], axis=1)
        predicted = np.concatenate([focus[:, None], partner, own], axis=1)
        value = np.concatenate([weight[focus, None], misses, alarms], axis=1) * share
        variants = 3 * variant[:, None] + np.repeat([0, 1, 2], [1, step.size, step.size])
        true, predicted = true.ravel(), predicted.ravel()
        return Cells(table[true], label[true], label[predicted], value.ravel()), variants.ravel()

    if per_class:
        partners = _PARTNERS if table.size < 1 << 16 else 1
        yield changes(np.arange(table.size), rank % _PROBED, 1.0, partners)
        return
    smallness = np.where(in_truth & chosen, np.minimum(tp + fn, tp + fp), np.inf)[table, label]
    by_size = np.lexsort((smallness, table))
    yield changes(by_size[rank < _PROBED], rank[rank < _PROBED], 1.0, _PARTNERS)
    if always_spreads or count.max(initial=0) > 2:
        # Rows in one small class soon saturate it, so spread them over classes of every size too.
        step = 1 + count // _SPREAD_OVER
        focus = by_size[rank % step[table] == 0]
        share = 1 / -(-count // step)[table[focus], None]
        yield changes(focus, np.zeros_like(focus), share, _PARTNERS)


def _shares(parts: np.ndarray) -> np.ndarray:
    return divided(parts, parts.sum(1, keepdims=True))
