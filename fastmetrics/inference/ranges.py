"""The range of a metric that does not declare one, from what it reaches on extreme tables."""

from dataclasses import replace
from math import prod

import numpy as np

from fastmetrics.inference.masses import float_margins
from fastmetrics.inference.probes import probe
from fastmetrics.inference.sample import Sample
from fastmetrics.metrics.custom import CustomMetric, opaque_metric
from fastmetrics.metrics.definition import RATIO, Metric
from fastmetrics.tables.table import Table
from fastmetrics.tables.tally import tally_of

# The rows that are added for each one that there is.
_EXTREME, _LESS_EXTREME = 1e9, 1e4
_LEAST_GROWTH = 100  # from the one to the other, of a score that has no upper bound
_LARGEST_RATIO = 1e9  # squashing would lose a larger one's digits


def metric_range(
    metric: Metric, sample: Sample, estimate: np.ndarray, extreme: float = _EXTREME
) -> tuple[np.ndarray, np.ndarray]:
    if metric.bounds is not None:
        return np.asarray(metric.bounds[0]), np.asarray(metric.bounds[1])
    support = float_margins(sample)[:2].sum(0)
    mass = np.broadcast_to(extreme * support.sum(0), support.shape)
    return probe(metric, sample, estimate, mass, always_spreads=True)


def recognised(metric: Metric, sample: Sample) -> Metric:
    """Treat a user's function as a ratio if it is one: of shares, from 0, with no upper bound."""
    table = sample.table
    if metric.bounds is not None or not isinstance(metric.function, CustomMetric):
        return metric
    if not np.count_nonzero(table.counts.values):
        return metric
    ratio = replace(opaque_metric(replace(metric.function, bounds=RATIO)), name=metric.name)
    doubled = replace(table, counts=replace(table.counts, values=2 * table.counts.values))  # type: ignore[type-var]
    estimate = _scores(ratio, table)
    if not np.allclose(estimate, _scores(ratio, doubled), rtol=1e-9, atol=0, equal_nan=True):
        return metric
    unbounded = replace(ratio, bounds=None)
    lowest, highest = metric_range(unbounded, sample, estimate)
    if (lowest < 0).any() or (estimate[np.isfinite(estimate)] > _LARGEST_RATIO).any():
        return metric
    _, lower = metric_range(unbounded, sample, estimate, _LESS_EXTREME)
    return ratio if (np.isinf(highest) | (highest / _LEAST_GROWTH > lower)).any() else metric


def _scores(metric: Metric, table: Table) -> np.ndarray:
    scores, batch = metric.evaluate(tally_of(table)), table.counts.batch
    return scores.reshape(prod(batch), *scores.shape[len(batch) :])
