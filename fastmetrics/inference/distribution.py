"""Figures of resampled scores, worked out where the scores are."""

from typing import NamedTuple

import numpy as np

from fastmetrics.runtime.arrays import Array, namespace, to_host

_TIE = 1e-13  # a resample that equals the estimate may differ from it by this share, in rounding


class Moments(NamedTuple):
    mean: np.ndarray
    deviation: np.ndarray


class Distribution:
    """Rows of resampled scores, each beside its estimate. Undefined scores are left out."""

    def __init__(self, scores: Array, estimate: np.ndarray) -> None:
        self.estimate = estimate
        self._ordered = np.sort(scores, axis=1)  # NaN sorts last
        self._centre = namespace(scores).asarray(estimate)[:, None]
        self._is_defined = self._ordered == self._ordered
        self.defined: np.ndarray = to_host(self._is_defined.sum(1))

    def moments(self) -> Moments:
        offsets = np.where(self._is_defined, self._ordered - self._centre, 0.0)
        shift = to_host(offsets.sum(1)) / self.defined
        squares = to_host((offsets * offsets).sum(1)) - self.defined * shift**2
        return Moments(self.estimate + shift, np.sqrt(np.maximum(squares, 0) / (self.defined - 1)))

    def quantiles(self, shares: np.ndarray) -> np.ndarray:
        """Interpolate at (quantiles,) or (rows, quantiles) shares; return (quantiles, rows)."""
        position = shares * (self.defined[:, None] - 1).clip(0)
        neighbours = np.hstack([np.floor(position), np.ceil(position)]).astype(np.int64)
        found = np.take_along_axis(self._ordered, namespace(self._ordered).asarray(neighbours), 1)
        before, after = np.hsplit(to_host(found), 2)
        return np.where(before == after, before, before + (after - before) * (position % 1)).T

    def share_below_estimate(self) -> np.ndarray:
        """Count ties as half, and stay half a resample away from 0 and from 1."""
        tie = np.where(np.isinf(self._centre), 0.0, _TIE * abs(self._centre))
        halves = (self._ordered < self._centre - tie).sum(1)
        halves += (self._ordered <= self._centre + tie).sum(1)
        defined = self.defined.clip(1)
        return np.clip(to_host(halves), 1, 2 * defined - 1) / (2 * defined)
