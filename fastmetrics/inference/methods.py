"""From resampled scores to the two ends of an interval, by each method."""

from collections.abc import Callable
from functools import cached_property, partial
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from fastmetrics.backends import backend_of
from fastmetrics.inference.distribution import Distribution
from fastmetrics.inference.influence import acceleration
from fastmetrics.inference.sample import Sample
from fastmetrics.inference.settings import Settings
from fastmetrics.inference.smoothing import Allowance, allowance, metric_range, normal_quantile
from fastmetrics.inference.squashing import needs_squashing, squash, squashed, unsquash
from fastmetrics.metrics.definition import Metric
from fastmetrics.runtime.arrays import Array

_BYTES_PER_SORTED = 320  # so that a sort and its temporaries take little of the working memory
_normal_cdf = np.vectorize(NormalDist().cdf, [float])
_normal_inverse = np.vectorize(NormalDist().inv_cdf, [float])

# The low end, the high end and the standard error.
Ends = tuple[np.ndarray, np.ndarray, np.ndarray]


class Summary(NamedTuple):
    """Host arrays, each shaped like the estimate."""

    low: np.ndarray
    high: np.ndarray
    standard_error: np.ndarray
    undefined: np.ndarray


class Summariser:
    """Makes one metric's intervals. BCa's jackknife comes before any draw, as it may refuse."""

    def __init__(
        self, metric: Metric, sample: Sample, estimate: np.ndarray, settings: Settings
    ) -> None:
        self._is_blank = np.isnan(estimate).all() or not sample.table.counts.size
        self._squashes = settings.method == "smoothed" and needs_squashing(metric)
        if self._squashes:
            metric, estimate = squashed(metric), squash(estimate)
        self._metric, self._sample, self._estimate = metric, sample, estimate
        self._settings = settings
        self._method: Callable[..., Ends] = partial(_METHODS[settings.method], settings.level)
        self._inputs: tuple[np.ndarray, ...] = ()  # further arguments of the method
        if settings.method == "bca" and not self._is_blank:
            self._inputs = (acceleration(metric, sample, estimate),)

    @cached_property
    def allowance(self) -> Allowance | None:
        """On the squashed scale, if there is one. The host works it out while a GPU draws."""
        if self._settings.method != "smoothed" or self._is_blank:
            return None
        return allowance(self._metric, self._sample, self._estimate, self._settings.level)

    def summarise(self, scores: Array) -> Summary:
        estimate, resamples, given = self._estimate, self._settings.resamples, self._inputs
        if self.allowance is not None:
            given = (*self.allowance, *metric_range(self._metric, self._sample, estimate))
        figures, undefined = np.full((3, estimate.size), np.nan), np.full(estimate.size, resamples)
        inputs = [np.broadcast_to(x, estimate.shape).ravel() for x in given]
        step = max(1, backend_of(scores).working_bytes() // _BYTES_PER_SORTED // resamples)
        with np.errstate(divide="ignore", invalid="ignore"):
            flat = scores.reshape(-1, resamples)
            for start in range(0, 0 if self._is_blank else estimate.size, step):
                part = slice(start, start + step)
                own = squash(flat[part]) if self._squashes else flat[part]
                distribution = Distribution(own, estimate.ravel()[part])
                figures[:, part] = self._method(distribution, *(x[part] for x in inputs))
                undefined[part] -= distribution.defined
            low, high, error = np.where(
                np.isnan(estimate), np.nan, figures.reshape(3, *estimate.shape)
            )
            if self._squashes:
                low, high, error = unsquash(low), unsquash(high), error / (1 - estimate) ** 2
        return Summary(low, high, error, undefined.reshape(estimate.shape))


def _tails(level: float) -> np.ndarray:
    return np.array([1 - level, 1 + level]) / 2


def _percentile(level: float, scores: Distribution) -> Ends:
    low, high = scores.quantiles(_tails(level))
    return low, high, scores.moments().deviation


def _basic(level: float, scores: Distribution) -> Ends:
    """The percentile interval, reflected about the estimate."""
    low, high, deviation = _percentile(level, scores)
    return 2 * scores.estimate - high, 2 * scores.estimate - low, deviation


def _bca(level: float, scores: Distribution, acceleration: np.ndarray) -> Ends:
    """Efron's corrected percentiles, at Phi(z0 + (z0 + z) / (1 - a (z0 + z)))."""
    z0 = _normal_inverse(scores.share_below_estimate())[:, None]
    shifted = z0 + np.array([-1, 1]) * normal_quantile(level)
    # Past its pole the formula would swap the ends, so there it gives the most extreme score.
    denominator = np.maximum(1 - np.nan_to_num(acceleration)[:, None] * shifted, 1e-9)
    low, high = scores.quantiles(_normal_cdf(z0 + shifted / denominator))
    return low, high, scores.moments().deviation


def _smoothed(
    level: float, scores: Distribution, down: np.ndarray, up: np.ndarray, stretch: np.ndarray,
    lowest: np.ndarray, highest: np.ndarray,
) -> Ends:  # fmt: skip
    """Combine the bootstrap's own spread with the allowance for rows that the data lack."""
    estimate, (mean, deviation) = scores.estimate, scores.moments()
    low_tail, high_tail, least, most = scores.quantiles(np.append(_tails(level), [0, 1]))
    below, above = np.nan_to_num([mean - low_tail, high_tail - mean]) * stretch
    # Resamples drift from the estimate the way it drifts from the truth, but less far.
    drift = np.nan_to_num(mean - estimate)
    low = estimate - np.maximum(2 * drift, -drift) - np.hypot(below, down)
    high = estimate + np.maximum(-2 * drift, drift) + np.hypot(above, up)
    low = np.maximum(low, np.fmin(np.fmin(lowest, least), estimate))
    high = np.minimum(high, np.fmax(np.fmax(highest, most), estimate))
    return low, high, np.hypot(deviation * stretch, allowance_deviation(down, up, level))


def allowance_deviation(down: np.ndarray, up: np.ndarray, level: float) -> np.ndarray:
    """Express an allowance as a standard deviation."""
    return np.hypot(down, up) / (2**0.5 * normal_quantile(level))


_METHODS: dict[str, Callable[..., Ends]] = {
    "percentile": _percentile,
    "basic": _basic,
    "bca": _bca,
    "smoothed": _smoothed,
}
