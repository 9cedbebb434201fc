"""Ranks flatter: a model comes out on top partly through luck, which fresh rows will not repeat.

Each resample is ranked, and the model at each rank is scored on the rows that the resample left
out. That score follows from the resample's own: what a model gains there, it loses on the rest.
"""

import numpy as np

from fastmetrics.inference.evidence import Evidence
from fastmetrics.runtime.arrays import Array, namespace, to_host
from fastmetrics.runtime.limits import MAX_COMPARED_MODELS

_MOST_RESAMPLES = 1024  # a mean of so many is good to a thirtieth of a standard error
_MODEL_BITS = MAX_COMPARED_MODELS.bit_length()
_STEPS_PER_UNIT = 2.0**20  # scores that differ only in their rounding tie, on every back end
_MOST_UNITS = 2.0**28  # between two scores, so that their steps fit beside the models' bits


def selection_bias(evidence: Evidence, seed: int) -> np.ndarray:
    """Return how much higher each model scored than one at its rank should expect to."""
    estimate, scores = evidence.estimate, evidence.scores[:, :_MOST_RESAMPLES]
    xp = namespace(scores)
    if evidence.luck is not None:
        of_runs = np.random.default_rng(seed).standard_normal(scores.shape)
        scores = scores + xp.asarray(of_runs * np.sqrt(evidence.luck.variance)[:, None])
    gains = scores - scores.mean(1, keepdims=True)
    unit = max(float(gains.max()), np.ptp(estimate) / _MOST_UNITS)
    if estimate.size < 2 or not unit:
        return np.zeros(estimate.size)
    gains /= unit
    ranked = _ranked((estimate.max() - scores) * (_STEPS_PER_UNIT / unit))
    standing = (estimate - estimate.max()) / unit
    left_out = _left_out(gains)
    left_out += xp.asarray(standing)[:, None]
    places = ranked * gains.shape[1] + xp.arange(gains.shape[1])[:, None]
    expected = to_host(left_out.take(places).mean(0))
    bias, order = np.empty(estimate.size), np.argsort(-estimate, kind="stable")
    bias[order] = standing[order] - expected
    return np.where(abs(bias) > 1e-9, bias * unit, 0.0)


def _ranked(lags: Array) -> Array:
    """Return each resample's models, best first. Sorting packed keys is quicker than an argsort."""
    keys = np.rint(lags).T.astype(np.int64, order="C") << _MODEL_BITS
    keys |= namespace(lags).arange(len(lags))
    keys.sort(axis=1)
    return keys & (1 << _MODEL_BITS) - 1


def _left_out(gains: Array) -> Array:
    """Expand the gain on the rows left out to second order, which counts where errors are few."""
    squares = gains * gains
    variance, third = squares.mean(1, keepdims=True), (squares * gains).mean(1, keepdims=True)
    divisor = np.where(variance > 1e-24, variance, np.inf)
    step = third / divisor  # what one error is worth, if the errors are Poisson's
    bend = step / (2 * divisor)
    return bend * (squares - variance) - (1 + bend * step) * gains
