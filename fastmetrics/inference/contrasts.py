"""Differences between models, judged against the largest that chance gives in any resample."""

from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numba import float32

from fastmetrics.inference.smoothing import normal_quantile
from fastmetrics.runtime.cores import thread_count
from fastmetrics.runtime.jit import kernel, reads, writes
from fastmetrics.runtime.threads import run_tasks

_RESAMPLES_AT_ONCE = 256


class Contrasts(NamedTuple):
    half_width: np.ndarray  # of each difference's simultaneous interval
    p_value: np.ndarray
    could_be_best: np.ndarray


@kernel(reads(float32, 2), reads(float32, 2), writes(float32, 2))
def _largest_leads(centred: np.ndarray, inverse: np.ndarray, out: np.ndarray) -> None:
    """For each model and resample, the largest standardised lead of any other model over it."""
    for model in range(centred.shape[0]):
        own, best = centred[model], out[model]
        for rival in range(centred.shape[0]):
            other, scale = centred[rival], inverse[model, rival]
            for resample in range(own.size):
                lead = (other[resample] - own[resample]) * scale
                best[resample] = lead if lead > best[resample] else best[resample]


def contrast(
    estimate: np.ndarray, scores: np.ndarray, reference: int, chosen_by_data: bool, level: float,
    stretch: float, allowance: np.ndarray,
) -> Contrasts:  # fmt: skip
    """Compare each model with the reference. ``scores`` is (models, resamples), and is consumed.

    ``allowance`` is each model's allowance for rows that the data lack, as a standard deviation.
    """
    scores -= scores.mean(1, keepdims=True)
    products = scores @ scores.T / (scores.shape[1] - 1)
    own = products.diagonal()
    variance = own[:, None] + own - 2 * products
    varies = variance > 1e-12 * (own[:, None] + own)
    inverse = varies / np.sqrt(np.where(varies, variance, 1))
    error = np.sqrt(varies * variance * stretch**2 + (allowance[:, None] ** 2 + allowance**2) / 2)

    leads = _all_leads(scores, inverse)
    if chosen_by_data:  # any model might have come out on top, so every pair counts
        largest = leads.max(0)
    else:
        scores -= scores[reference].copy()
        scores *= inverse[reference, :, None]
        largest = np.maximum(scores.max(0), -scores.min(0))
    lead = estimate - estimate[:, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = np.where(abs(lead) > 1e-12 * abs(estimate), lead / error, 0)
    # Scores that take few values can understate the extremes; one normal difference is the floor.
    observed = abs(statistic[reference])
    beyond = largest.size - np.searchsorted(np.sort(largest), observed)
    alone = np.array([2 * NormalDist().cdf(-value) for value in observed])
    p_value = np.maximum((beyond + 1) / (largest.size + 1), alone)
    critical = max(np.quantile(largest, level), normal_quantile(level))
    allowed = np.maximum(
        np.quantile(leads, level, axis=1, overwrite_input=True), NormalDist().inv_cdf(level)
    )
    return Contrasts(critical * error[reference], p_value, statistic.max(1) <= allowed)


def _all_leads(centred: np.ndarray, inverse: np.ndarray) -> np.ndarray:
    scale = max(centred.max(), -centred.min()) or 1.0  # brings any metric into float32's range
    inverse = (inverse * scale).astype(np.float32)
    leads = np.empty(centred.shape, np.float32)

    def work(first: int, worker: int) -> Iterator[None]:
        part = slice(first, first + _RESAMPLES_AT_ONCE)
        chunk = (centred[:, part] / scale).astype(np.float32, order="C")
        out = np.zeros_like(chunk)
        _largest_leads(chunk, inverse, out)
        leads[:, part] = out
        yield

    threads = thread_count() if len(centred) > 30 else 1
    run_tasks(work, range(0, centred.shape[1], _RESAMPLES_AT_ONCE), threads)
    return leads
