"""Scores with no upper bound, such as ratios, mapped onto 0 to 1, where infinity is a number."""

from dataclasses import replace

import numpy as np

from fastmetrics.metrics.definition import RATIO, Metric
from fastmetrics.runtime.arrays import Array


def needs_squashing(metric: Metric) -> bool:
    return metric.bounds == RATIO


@np.errstate(invalid="ignore")
def squash(scores: Array) -> Array:
    return np.where(scores == np.inf, 1.0, scores / (1 + scores))


@np.errstate(divide="ignore")
def unsquash(shares: np.ndarray) -> np.ndarray:
    shares = shares.clip(0, 1)
    return shares / (1 - shares)


def squashed(metric: Metric) -> Metric:
    return replace(metric, formula=lambda tally: squash(metric.formula(tally)), bounds=(0, 1))


def squashed_if_needed(metric: Metric, estimate: np.ndarray) -> tuple[Metric, np.ndarray]:
    """Return a metric and its estimate on the scale that inference works on."""
    return (squashed(metric), squash(estimate)) if needs_squashing(metric) else (metric, estimate)
