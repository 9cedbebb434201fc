"""From resampled scores to the two ends of an interval, by each method."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastmetrics.backends import backend_of
from fastmetrics.inference.distribution import Distribution
from fastmetrics.inference.settings import Settings
from fastmetrics.inference.squashing import needs_squashing, squash, unsquash
from fastmetrics.inference.statistic import Allowance, Statistic
from fastmetrics.inference.student import exceeded_with, normal_quantile, upper_tail
from fastmetrics.metrics.definition import Metric
from fastmetrics.runtime.arrays import Array

_BYTES_PER_SORTED = 320  # so that a sort and its temporaries take little of the working memory

# The low end, the high end and the standard error.
Ends = tuple[np.ndarray, np.ndarray, np.ndarray]


class Summary(NamedTuple):
    """Host arrays, each shaped like the estimate."""

    low: np.ndarray
    high: np.ndarray
    standard_error: np.ndarray
    undefined: np.ndarray


def is_blank(statistic: Statistic) -> bool:
    return bool(np.isnan(statistic.estimate).all()) or not statistic.batch.labels.size


def each_apart(values: np.ndarray) -> np.ndarray:
    return values


class Summariser:
    """Makes one metric's intervals. BCa's jackknife comes before any draw, as it may refuse.

    With ``pool``, they are for the means that it takes of several tables' figures.
    """

    def __init__(
        self, statistic: Statistic, settings: Settings,
        pool: Callable[[np.ndarray], np.ndarray] = each_apart,
    ) -> None:  # fmt: skip
        self._statistic, self._settings, self._pool = statistic, settings, pool
        self._metric, self._estimate = statistic.metric, statistic.estimate
        self._is_blank = is_blank(statistic)
        self._smooths = settings.method == "smoothed" and not self._is_blank
        self._inputs: tuple[np.ndarray, ...] = ()  # further arguments of the method
        if settings.method == "bca" and not self._is_blank:
            self._inputs = (statistic.acceleration(),)

    @cached_property
    def _allowance(self) -> Allowance:
        """The host works it out while a GPU draws."""
        return self._statistic.allowance(self._settings.level, trusts_near_misses=True)

    def allowance_in_differences(self) -> np.ndarray:
        """As a deviation. Models may differ only in rare wild misses, so those get their due."""
        if not self._smooths:
            return self._pool(np.zeros(self._estimate.shape))
        allowed, level = self._allowance, self._settings.level
        if self._metric.graded:
            allowed = self._statistic.allowance(level, trusts_near_misses=False)
        return self._pool(allowed.as_deviation(level))

    def summarise(self, scores: Array) -> Summary:
        estimate, resamples, given = self._pool(self._estimate), scores.shape[-1], self._inputs
        level, squashes = self._settings.level, self._smooths and needs_squashing(self._metric)
        if self._smooths:
            _, freedom, inflation = self._statistic.masses
            stretch = inflation * exceeded_with((1 - level) / 2, freedom) / normal_quantile(level)
            stretch = stretch.reshape(-1, *[1] * (estimate.ndim - 1))
            bounds = np.array([0.0, 1.0]) if squashes else self._statistic.range
            given = *self._allowance, stretch, *bounds
            estimate = squash(estimate) if squashes else estimate
        figures, undefined = np.full((3, estimate.size), np.nan), np.full(estimate.size, resamples)
        inputs = [self._pool(np.broadcast_to(x, self._estimate.shape)).ravel() for x in given]
        step = max(1, backend_of(scores).working_bytes() // _BYTES_PER_SORTED // resamples)
        method = _METHODS[self._settings.method]
        with np.errstate(divide="ignore", invalid="ignore"):
            flat = scores.reshape(-1, resamples)
            for start in range(0, 0 if self._is_blank else estimate.size, step):
                part = slice(start, start + step)
                own = squash(flat[part]) if squashes else flat[part]
                distribution = Distribution(own, estimate.ravel()[part])
                figures[:, part] = method(level, distribution, *(x[part] for x in inputs))
                undefined[part] -= distribution.defined
            low, high, error = np.where(
                np.isnan(estimate), np.nan, figures.reshape(3, *estimate.shape)
            )
            if squashes:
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
    z0 = -exceeded_with(scores.share_below_estimate())[:, None]
    shifted = z0 + np.array([-1, 1]) * normal_quantile(level)
    # Past its pole the formula would swap the ends, so there it gives the most extreme score.
    denominator = np.maximum(1 - np.nan_to_num(acceleration)[:, None] * shifted, 1e-9)
    low, high = scores.quantiles(upper_tail(-z0 - shifted / denominator))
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
    bottom = np.fmin(np.fmin(lowest, least), estimate)
    top = np.fmax(np.fmax(highest, most), estimate)
    low = np.maximum(low, furthest_end(estimate, bottom, level))
    high = np.minimum(high, furthest_end(estimate, top, level))
    return low, high, np.hypot(deviation * stretch, Allowance(down, up).as_deviation(level))


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def symmetric_ends(
    metric: Metric, estimate: np.ndarray, half_width: np.ndarray, lowest: np.ndarray,
    highest: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    """Go as far either way, within the metric's range; for a ratio, on the scale of its log."""
    if needs_squashing(metric):
        factor = np.exp(half_width / estimate)
        return estimate / factor, estimate * factor
    return np.maximum(estimate - half_width, lowest), np.minimum(estimate + half_width, highest)


@np.errstate(invalid="ignore")
def furthest_end(estimate: np.ndarray, bound: np.ndarray, level: float) -> np.ndarray:
    """By Markov's inequality, a true score nearer its bound would seldom give this estimate."""
    return np.where(np.isinf(bound), bound, bound + (1 - level) / 2 * (estimate - bound))


_METHODS: dict[str, Callable[..., Ends]] = {
    "percentile": _percentile,
    "basic": _basic,
    "bca": _bca,
    "smoothed": _smoothed,
}
