"""From resampled scores to the two ends of an interval."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from fastmetrics.backends import backend_of
from fastmetrics.inference.drawing import Settings
from fastmetrics.inference.influence import acceleration
from fastmetrics.inference.sample import Sample
from fastmetrics.inference.smoothing import Allowance, allowance, metric_range, normal_quantile
from fastmetrics.metrics.definition import Metric
from fastmetrics.runtime.arrays import Array, namespace, to_host

_SORTED_AT_ONCE = 1 << 19
_normal_cdf = np.vectorize(NormalDist().cdf, [float])
_normal_inverse = np.vectorize(NormalDist().inv_cdf, [float])


class Summary(NamedTuple):
    """Host arrays, each shaped like the estimate."""

    low: np.ndarray
    high: np.ndarray
    standard_error: np.ndarray
    undefined: np.ndarray
    allowance: Allowance | None = None


def summarise(
    metric: Metric, sample: Sample, estimate: np.ndarray, scores: Array, settings: Settings
) -> Summary:
    level, method = settings.level, settings.method
    if np.isnan(estimate).all() or not sample.table.counts.size:
        blank = np.full(estimate.shape, np.nan)
        return Summary(blank, blank, blank, np.full(estimate.shape, settings.resamples))
    skew = acceleration(metric, sample, estimate).ravel() if method == "bca" else None
    step = max(1, _SORTED_AT_ONCE // settings.resamples)
    with backend_of(scores).activate(), np.errstate(divide="ignore", invalid="ignore"):
        flat = scores.reshape(-1, settings.resamples)
        parts = [
            _describe(
                flat[part], estimate.ravel()[part], level, None if skew is None else skew[part]
            )
            for part in (slice(start, start + step) for start in range(0, len(flat), step))
        ]
    described = np.concatenate(parts, axis=1).reshape(-1, *estimate.shape)
    low, high, least, most, mean, spread, defined = described
    margin = None
    if method == "basic":
        low, high = 2 * estimate - high, 2 * estimate - low
    elif method == "smoothed":
        margin = allowance(metric, sample, estimate, level)
        below, above = np.nan_to_num([mean - low, high - mean]) * margin.stretch
        # Resamples drift from the estimate the way it drifts from the truth, but less far.
        drift = np.nan_to_num(mean - estimate)
        low = estimate - np.maximum(2 * drift, -drift) - np.hypot(below, margin.down)
        high = estimate + np.maximum(-2 * drift, drift) + np.hypot(above, margin.up)
        lowest, highest = metric_range(metric, sample, estimate)
        low = np.maximum(low, np.fmin(np.fmin(lowest, least), estimate))
        high = np.minimum(high, np.fmax(np.fmax(highest, most), estimate))
        spread = np.hypot(spread * margin.stretch, unseen_deviation(margin, level))
    low, high, spread = (np.where(np.isnan(estimate), np.nan, x) for x in (low, high, spread))
    return Summary(low, high, spread, settings.resamples - defined.astype(np.int64), margin)


def unseen_deviation(margin: Allowance, level: float) -> np.ndarray:
    """The allowance, as a standard deviation."""
    return np.hypot(margin.down, margin.up) / (2**0.5 * normal_quantile(level))


def _describe(
    scores: Array, estimate: np.ndarray, level: float, skew: np.ndarray | None
) -> np.ndarray:
    """Return two percentiles, the extremes, mean, deviation and number of the defined scores."""
    xp = namespace(scores)
    ordered, centre = np.sort(scores, axis=1), xp.asarray(estimate)[:, None]  # NaN sorts last
    is_defined = ordered == ordered
    defined = to_host(is_defined.sum(1))
    offsets = np.where(is_defined, ordered - centre, 0.0)
    shift = to_host(offsets.sum(1)) / defined
    spread = np.sqrt(
        np.maximum(to_host((offsets * offsets).sum(1)) - defined * shift**2, 0) / (defined - 1)
    )
    shares = np.tile([(1 - level) / 2, (1 + level) / 2, 0, 1], (len(estimate), 1))
    if skew is not None:
        # A resample that equals the estimate may differ from it by rounding.
        tie = 1e-13 * abs(centre)
        below = to_host((ordered < centre - tie).sum(1) + (ordered <= centre + tie).sum(1))
        bias = _normal_inverse(np.clip(below, 1, 2 * defined.clip(1) - 1) / (2 * defined.clip(1)))[
            :, None
        ]
        ends = bias + np.array([-1, 1]) * normal_quantile(level)
        shares[:, :2] = _normal_cdf(
            bias + ends / np.maximum(1 - np.nan_to_num(skew)[:, None] * ends, 1e-9)
        )
    position = shares * (defined[:, None] - 1).clip(0)
    before, after = (
        to_host(np.take_along_axis(ordered, xp.asarray(nearest(position).astype(np.int64)), 1))
        for nearest in (np.floor, np.ceil)
    )
    percentiles = before + (after - before) * (position % 1)
    return np.vstack([percentiles.T, estimate + shift, spread, defined])
