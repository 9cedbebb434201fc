"""Count each label's true and false positives and negatives."""

from collections.abc import Iterator

import numpy as np
from numba import int64, uint8, uint64

from fastmetrics.counts.layouts import Margins, check_margins_size
from fastmetrics.counts.margins import FN, FP, TN, TP
from fastmetrics.counts.sums import sum_by
from fastmetrics.runtime.arrays import Array, namespace, to_host
from fastmetrics.runtime.jit import kernel, reads, writes
from fastmetrics.tables.per_row import PerRow
from fastmetrics.tables.table import Table
from fastmetrics.tables.tally import Tally
from fastmetrics.tags.indicators import Flags, marked
from fastmetrics.tags.tagged import Predicted, Subject, Tagged

# True negatives are most entries, so the skipped ones are counted in their place.
SKIPPED, OUTCOMES = TN, 4
_LEAST_WIDTH = 256  # bytes that are added side by side
_MOST_IN_A_BYTE = 255
_ROUNDING = 1e-13  # of a total of weights


def outcomes(truth: Flags, predicted: Predicted) -> Iterator[Flags]:
    """Yield where the TP, the FN and the FP are, and then any skipped entries."""
    ones, skipped = predicted
    for flags in (truth * ones, truth > ones, ones > truth):
        yield flags if skipped is None else flags > skipped
    if skipped is not None:
        yield skipped


def count_tags(tagged: Tagged) -> Tally:
    subject, predictions = tagged
    about, labels = subject.per_row, subject.classes.labels.size
    check_margins_size(len(predictions) * about.tables, labels)
    counts = np.zeros((OUTCOMES, labels, len(predictions), about.tables))
    for model, predicted in enumerate(predictions):
        counts[:, :, model] = _count_model(subject.truth, predicted, about)
    if about.group is None:
        totals = np.array([subject.rows if about.weight is None else about.weight.sum()])
    else:
        totals = sum_by(
            about.group,
            np.ones(subject.rows) if about.weight is None else about.weight,
            about.tables,
        )
    totals = np.broadcast_to(totals, counts.shape[2:]).reshape(subject.shape)
    return tag_tally(subject, counts.reshape(OUTCOMES, labels, *subject.shape), totals)


def tag_tally(subject: Subject, counts: Array, totals: Array, derived: bool = False) -> Tally:
    """Take each outcome's count, as (4, L, *batch), and the weight of each table's rows."""
    tp, fn, fp, rest = counts[TP], counts[FN], counts[FP], totals - counts.sum(0)
    tn = np.where(rest > _ROUNDING * totals, rest, 0.0)
    table = Table(Margins(counts[:TN]), subject.classes, origin=subject.origin, derived=derived)
    labels_used = (tp + fn > 0).sum(0), (tp + fp > 0).sum(0)
    return Tally(tp, fn, fp, tn, tp + fn, *labels_used, namespace(tp).ones(tp.shape[1:]), table)


def _count_model(truth: Flags, predicted: Predicted, about: PerRow) -> np.ndarray:
    """Return (4, L, groups)."""
    labels, is_plain = truth.shape[1], about.group is None and about.weight is None
    counts = np.zeros((OUTCOMES, labels, about.tables))
    if is_plain and predicted.skipped is None and isinstance(truth, np.ndarray):
        counts[:TN, :, 0] = _count_bytes(truth, predicted.ones)
        return counts
    for total, flags in zip(counts, outcomes(truth, predicted), strict=False):
        if is_plain:
            total[:, 0] = to_host(flags.sum(0))
            continue
        row, label = marked(flags)
        move = namespace(row).asarray
        place = label if about.group is None else label * about.tables + move(about.group)[row]
        weight = namespace(row).ones(row.size) if about.weight is None else move(about.weight)[row]
        total[...] = to_host(sum_by(place, weight, total.size)).reshape(total.shape)
    return counts


def _count_bytes(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Go through both arrays in the order of their memory."""
    rows, labels = truth.shape
    by_label = truth.flags.f_contiguous and predicted.flags.f_contiguous
    lines, period = (labels, 1) if by_label else (1, labels)
    width = period * min(-(-_LEAST_WIDTH // period), rows)
    sides = [
        own.ravel("F" if by_label else "C").view(np.uint8).reshape(lines, -1)
        for own in (truth, predicted)
    ]
    sums = np.zeros((lines, 3, period), np.int64)
    _add_flags(*sides, np.zeros((3, width), np.uint8), sums)
    both, true, called = sums.transpose(1, 0, 2).reshape(3, labels)
    return np.stack([both, true - both, called - both])


@kernel(reads(uint8, 2), reads(uint8, 2), writes(uint8, 2), writes(int64, 3))
def _add_flags(
    truth: np.ndarray, predicted: np.ndarray, partial: np.ndarray, sums: np.ndarray
) -> None:
    """Add stretches of flags on top of one another, in bytes that are emptied before they wrap."""
    width, length, period = partial.shape[1], truth.shape[1], sums.shape[2]
    both, true, called = partial[0], partial[1], partial[2]
    for line in range(len(truth)):
        for first in range(0, length, _MOST_IN_A_BYTE * width):
            for start in range(first, min(first + _MOST_IN_A_BYTE * width, length), width):
                own_truth, own_calls = truth[line, start:], predicted[line, start:]
                for place in range(uint64(min(width, length - start))):
                    is_true, is_called = uint8(own_truth[place] != 0), uint8(own_calls[place] != 0)
                    both[place] += is_true & is_called
                    true[place] += is_true
                    called[place] += is_called
            for kind in range(3):
                for start in range(0, width, period):
                    for label in range(period):
                        sums[line, kind, label] += partial[kind, start + label]
                        partial[kind, start + label] = 0
