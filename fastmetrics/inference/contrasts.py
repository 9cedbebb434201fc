"""Differences between models, judged against the largest that chance gives in any resample."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from fastmetrics.backends import backend_of
from fastmetrics.inference.smoothing import normal_quantile
from fastmetrics.runtime.arrays import Array, namespace, to_host


class Contrasts(NamedTuple):
    half_width: np.ndarray  # of each difference's simultaneous interval
    p_value: np.ndarray
    could_be_best: np.ndarray


def contrast(
    estimate: np.ndarray, scores: Array, reference: int, chosen_by_data: bool, level: float,
    stretch: float, allowance: np.ndarray,
) -> Contrasts:  # fmt: skip
    """Compare each model with the reference. ``scores`` is (models, resamples), and is consumed.

    ``allowance`` is each model's allowance for rows that the data lack, as a standard deviation.
    All that is worked out for pairs of models or for resamples stays where the scores are.
    """
    estimate, allowance = map(namespace(scores).asarray, (estimate, allowance))
    scores -= scores.mean(1, keepdims=True)
    products = scores @ scores.T / (scores.shape[1] - 1)
    own = products.diagonal()
    variance = own[:, None] + own - 2 * products
    varies = variance > 1e-12 * (own[:, None] + own)
    inverse = varies / np.sqrt(np.where(varies, variance, 1))
    error = np.sqrt(varies * variance * stretch**2 + (allowance[:, None] ** 2 + allowance**2) / 2)

    # Dividing by this brings any metric into float32's range.
    scale = float(np.maximum(scores.max(), -scores.min())) or 1.0
    leads = backend_of(scores).largest_leads(scores, scale, (inverse * scale).astype(np.float32))
    if chosen_by_data:  # any model might have come out on top, so every pair counts
        largest = to_host(leads.max(0))
    else:
        scores -= scores[reference].copy()
        scores *= inverse[reference, :, None]
        largest = to_host(np.maximum(scores.max(0), -scores.min(0)))
    lead = estimate - estimate[:, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = np.where(abs(lead) > 1e-12 * abs(estimate), lead / error, 0)
    # Scores that take few values can understate the extremes; one normal difference is the floor.
    observed = abs(to_host(statistic[reference]))
    beyond = largest.size - np.searchsorted(np.sort(largest), observed)
    alone = np.array([2 * NormalDist().cdf(-value) for value in observed])
    p_value = np.maximum((beyond + 1) / (largest.size + 1), alone)
    critical = max(np.quantile(largest, level), normal_quantile(level))
    allowed = np.maximum(
        np.quantile(leads, level, axis=1, overwrite_input=True), NormalDist().inv_cdf(level)
    )
    could_be_best = to_host(statistic.max(1) <= allowed)
    return Contrasts(critical * to_host(error[reference]), p_value, could_be_best)
