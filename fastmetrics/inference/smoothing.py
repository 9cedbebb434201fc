"""What resampling cannot see: how far a few more rows, of kinds the data lack, would move a score.

Ten positives that were all found resample to ten that are all found. So we add z^2 rows to the
table as hits, as misses or as false alarms, class by class, and keep the largest move each way.
For a proportion with no errors, that is exactly Wilson's bound.
"""

import numpy as np

from fastmetrics.counts.sums import sum_by
from fastmetrics.inference.masses import float_margins
from fastmetrics.inference.probes import FarMisses, probe
from fastmetrics.inference.sample import Sample
from fastmetrics.inference.squashing import needs_squashing, squashed_if_needed
from fastmetrics.inference.statistic import Allowance, Masses
from fastmetrics.inference.student import normal_quantile
from fastmetrics.metrics.definition import Metric


def allowance(
    metric: Metric, sample: Sample, estimate: np.ndarray, masses: Masses, level: float,
    trusts_near_misses: bool,
) -> Allowance:  # fmt: skip
    z, is_ratio = normal_quantile(level), needs_squashing(metric)
    metric, estimate = squashed_if_needed(metric, estimate)
    far = _far_misses(sample, masses, z) if metric.graded and trusts_near_misses else None
    lowest, highest = probe(metric, sample, estimate, z**2 * masses.row, far, is_ratio)
    return Allowance(estimate - lowest, highest - estimate)


def _far_misses(sample: Sample, masses: Masses, z: float) -> FarMisses:
    """The more errors there are with no far one among them, the less likely the next is far."""
    table, true, predicted, value = sample.table.counts.cells()
    rank = float_margins(sample).any(0).cumsum(0)
    steps = abs(rank[true, table] - rank[predicted, table])
    largest = np.zeros(rank.shape[1], np.int64)
    np.maximum.at(largest, table, steps)
    errors = sum_by(table, value * (steps > 0) / masses.row[true, table], largest.size)
    return FarMisses(largest + 1, z**2 / (z**2 + errors))
