"""Ranks flatter: a model comes out on top partly through luck, which fresh rows will not repeat.

Each resample is ranked, and the model at each rank is scored on the rows that the resample left
out. That score follows from the resample's own: what a model gains there, it loses on the rest.
"""

import numpy as np

from fastmetrics.inference.evidence import Evidence
from fastmetrics.runtime.arrays import Array, namespace, to_host

_MOST_RESAMPLES = 2048  # a mean of so many is good to a fortieth of a standard error


def selection_bias(evidence: Evidence, seed: int) -> np.ndarray:
    """Return how much higher each model scored than one at its rank should expect to."""
    estimate, gains = evidence.estimate, evidence.deviations[:, :_MOST_RESAMPLES]
    xp = namespace(gains)
    if evidence.luck is not None:
        of_runs = np.random.default_rng(seed).standard_normal(gains.shape)
        gains = gains + xp.asarray(of_runs * np.sqrt(evidence.luck.variance)[:, None])
    unit = float(abs(gains).max())
    if estimate.size < 2 or not unit:
        return np.zeros(estimate.size)
    # What all models gain alike changes no rank.
    gains = gains / unit
    gains -= gains.mean(1, keepdims=True)
    gains -= gains.mean(0)
    standing = (estimate - estimate.max()) / unit
    centre = xp.asarray(standing)[:, None]
    # Single precision lets scores that differ only in their rounding tie on every back end.
    ranked = np.argsort((-centre - gains).T.astype(np.float32, order="C"), axis=1, kind="stable")
    expected = to_host(np.take_along_axis((centre + _left_out(gains)).T, ranked, 1).mean(0))
    bias, order = np.empty(estimate.size), np.argsort(-estimate, kind="stable")
    bias[order] = standing[order] - expected
    return np.where(abs(bias) > 1e-9, bias * unit, 0.0)


def _left_out(gains: Array) -> Array:
    """Expand the gain on the rows left out to second order, which counts where errors are few."""
    squares = gains * gains
    variance, third = squares.mean(1, keepdims=True), (squares * gains).mean(1, keepdims=True)
    bend = third / np.where(variance > 1e-24, 2 * variance**2, np.inf)
    return bend * (squares - variance) - gains
