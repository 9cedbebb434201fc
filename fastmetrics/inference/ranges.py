"""The range and the size of a metric's scores, from what it reaches on extreme tables."""

from dataclasses import replace
from math import frexp, ldexp, prod

import numpy as np

from fastmetrics.inference.masses import float_margins
from fastmetrics.inference.probes import probe
from fastmetrics.inference.sample import Sample
from fastmetrics.metrics.custom import CustomMetric, opaque_metric
from fastmetrics.metrics.definition import RATIO, Metric
from fastmetrics.tables.tally import Tally, tally_of

# The rows that are added for each one that there is.
_EXTREME, _LESS_EXTREME = 1e9, 1e4
_LEAST_GROWTH = 100  # from the one to the other, of a score that has no upper bound
_LARGEST_RATIO = 1e9  # squashing would lose a larger one's digits
_HANDY_EXPONENT = 64  # of two


def metric_range(
    metric: Metric, sample: Sample, estimate: np.ndarray, extreme: float = _EXTREME
) -> tuple[np.ndarray, np.ndarray]:
    if metric.bounds is not None:
        return np.asarray(metric.bounds[0]), np.asarray(metric.bounds[1])
    support = float_margins(sample)[:2].sum(0)
    mass = np.broadcast_to(extreme * support.sum(0), support.shape)
    return probe(metric, sample, estimate, mass, always_spreads=True)


def recognised(metric: Metric, sample: Sample) -> Metric:
    """Learn of a user's function what it did not declare."""
    table = sample.table
    if not isinstance(metric.function, CustomMetric) or not np.count_nonzero(table.counts.values):
        return metric
    if metric.bounds is None:
        metric = _as_ratio(metric, metric.function, sample) or metric
    return _in_handy_units(metric, sample)


def _as_ratio(metric: Metric, custom: CustomMetric, sample: Sample) -> Metric | None:
    """A ratio is a function of shares, from 0, with no upper bound."""
    ratio = replace(opaque_metric(replace(custom, bounds=RATIO)), name=metric.name)
    table = sample.table
    doubled = replace(table, counts=replace(table.counts, values=2 * table.counts.values))  # type: ignore[type-var]
    estimate, of_doubled = (scores_by_table(ratio, tally_of(own)) for own in (table, doubled))
    if not np.allclose(estimate, of_doubled, rtol=1e-9, atol=0, equal_nan=True):
        return None
    unbounded = replace(ratio, bounds=None)
    lowest, highest = metric_range(unbounded, sample, estimate)
    if (lowest < 0).any() or (estimate[np.isfinite(estimate)] > _LARGEST_RATIO).any():
        return None
    _, lower = metric_range(unbounded, sample, estimate, _LESS_EXTREME)
    return ratio if (np.isinf(highest) | (highest / _LEAST_GROWTH > lower)).any() else None


def _in_handy_units(metric: Metric, sample: Sample) -> Metric:
    """Bring tiny or huge scores near 1, exactly, since inference takes their fourth powers."""
    scores = scores_by_table(metric, tally_of(sample.table))
    if not np.nan_to_num(scores, posinf=0).any():
        scores = np.stack(metric_range(replace(metric, bounds=None), sample, scores, extreme=1))
    _, exponent = frexp(abs(scores[np.isfinite(scores)]).max(initial=0))
    if abs(exponent) < _HANDY_EXPONENT:
        return metric
    unit, formula = ldexp(0.5, exponent), metric.formula
    bounds = metric.bounds and (metric.bounds[0] / unit, metric.bounds[1] / unit)
    return replace(metric, formula=lambda tally: formula(tally) / unit, bounds=bounds, unit=unit)


def scores_by_table(metric: Metric, tally: Tally) -> np.ndarray:
    """Score the data itself, as (tables, ...)."""
    scores, batch = np.asarray(metric.evaluate(tally)), tally.table.counts.batch
    return scores.reshape(prod(batch), *scores.shape[len(batch) :])
