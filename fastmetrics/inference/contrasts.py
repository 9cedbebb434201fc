"""Differences between models, judged against the largest that chance gives in any resample."""

from math import ceil
from typing import NamedTuple

import numpy as np

from fastmetrics.backends import backend_of
from fastmetrics.inference.evidence import Evidence
from fastmetrics.inference.student import exceeded_with, upper_tail
from fastmetrics.runtime.arrays import Array, namespace, to_host

_ROUNDING = 1e-12  # a relative difference this small is none
_ENOUGH_FREEDOM = 10.5  # which twelve equal clusters have


class Contrasts(NamedTuple):
    half_width: np.ndarray  # of each difference's simultaneous interval
    p_value: np.ndarray
    could_be_best: np.ndarray


class _Extremes(NamedTuple):
    """In each resample, the largest of the differences over their deviations."""

    largest: np.ndarray  # in size, among the pairs that the board stands for; ascending
    lead: np.ndarray  # for each model, the lead of any other that only chance would allow


def contrast(evidence: Evidence, reference: int, chosen_by_data: bool, level: float) -> Contrasts:
    """Compare each model with the reference. The scores are consumed.

    All that is worked out for pairs of models or for resamples stays where the scores are.
    Each difference is judged by its own tail chance, under its own degrees of freedom.
    """
    deviations, models = evidence.scores, np.arange(evidence.estimate.size)
    xp, alpha, rivals = namespace(deviations), 1 - level, max(models.size - 1, 1)
    deviations -= deviations.mean(1, keepdims=True)
    deviations *= xp.asarray(evidence.inflation[:, None])
    products = deviations @ deviations.T / (deviations.shape[1] - 1)
    own = products.diagonal()
    variance = own[:, None] + own - 2 * products
    variance = np.where(variance > _ROUNDING * (own[:, None] + own), variance, 0.0)
    added = evidence.allowance**2 / 2 + (0 if evidence.luck is None else evidence.luck.variance)
    estimate, added = xp.asarray(np.stack([evidence.estimate, added]))
    error, lead = np.sqrt(variance + added[:, None] + added), estimate - estimate[:, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = np.where(abs(lead) > _ROUNDING * abs(estimate), lead / error, 0)

    def judged(others: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each model's lag behind another, its standard error, and their freedom."""
        pairs = tuple(xp.asarray(np.stack([models, others])))
        lags, errors = to_host(np.stack([statistic[pairs], error[pairs]]))
        return lags, errors, _freedom(evidence, others, errors)

    lags, errors, freedom = judged(np.full(models.size, reference))
    worst_lags, _, worst_freedom = judged(to_host(statistic.argmax(1)))
    alone, chance_of_lag = 2 * upper_tail(abs(lags), freedom), upper_tail(worst_lags, worst_freedom)

    # Any model might have come out on top, so then every pair counts.
    pairs = max(models.size * rivals // 2, 1) if chosen_by_data else rivals
    p_value, critical_chance = np.minimum(alone * pairs, 1), alpha / pairs
    least_chance: np.ndarray | float = alpha / rivals
    # Resamples know nothing of the luck of runs. And a few units make all models seem to vary in
    # the same few ways, which understates the extremes. In both cases Bonferroni's bounds stand.
    if evidence.luck is None and evidence.freedom.max() >= min(_ENOUGH_FREEDOM, rivals):
        extremes = _extremes(deviations, variance, None if chosen_by_data else reference, level)
        simulated = _by_resamples(extremes, alone, alpha)
        # Scores that take few values can understate the extremes, so one pair alone is the limit.
        found = (
            np.maximum(simulated[0], alone),
            min(simulated[1], alpha),
            simulated[2].clip(max=alpha),
        )
        if evidence.is_normal:
            p_value, critical_chance = np.minimum(found[0], p_value), max(found[1], critical_chance)
            least_chance = np.maximum(found[2], least_chance)
        else:
            p_value, critical_chance, least_chance = found
    with np.errstate(invalid="ignore"):
        half_width = np.where(errors == 0, 0, exceeded_with(critical_chance / 2, freedom) * errors)
    return Contrasts(half_width, p_value, chance_of_lag >= least_chance)


def _freedom(evidence: Evidence, others: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Return the degrees of freedom of each model's difference from another."""
    of_rows, luck = np.minimum(evidence.freedom, evidence.freedom[others]), evidence.luck
    if luck is None:
        return of_rows
    by_rows = np.maximum(errors**2 - luck.variance - luck.variance[others], 0)
    doubt = by_rows**2 / of_rows + luck.doubt + luck.doubt[others]
    fewest = np.minimum(of_rows, np.minimum(luck.freedom, luck.freedom[others]))
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(doubt > 0, np.maximum(errors**4 / doubt, fewest), np.inf)


def _extremes(deviations: Array, variance: Array, reference: int | None, level: float) -> _Extremes:
    inverse = (variance > 0) / np.sqrt(np.where(variance > 0, variance, 1))
    # Dividing by this brings any metric into float32's range.
    scale = float(np.maximum(deviations.max(), -deviations.min())) or 1.0
    scaled_inverse = (inverse * scale).astype(np.float32)
    leads = backend_of(deviations).largest_leads(deviations, scale, scaled_inverse)
    if reference is None:
        largest = leads.max(0)
    else:
        deviations -= deviations[reference].copy()
        deviations *= inverse[reference, :, None]
        largest = np.maximum(deviations.max(0), -deviations.min(0))
    lead = np.quantile(leads, level, axis=1, overwrite_input=True)
    return _Extremes(np.sort(to_host(largest)).astype(np.float64), to_host(lead).astype(np.float64))


def _by_resamples(
    extremes: _Extremes, alone: np.ndarray, alpha: float
) -> tuple[np.ndarray, float, np.ndarray]:
    """Return p-values, and the tail chances at which a difference is real and a model is out.

    The first chance is an order statistic, so an interval excludes 0 just if its p is below alpha.
    """
    chances = 2 * upper_tail(extremes.largest[::-1])  # ascending
    p_value = (np.searchsorted(chances, alone, "right") + 1) / (chances.size + 1)
    allowed = ceil(round(alpha * (chances.size + 1), 9)) - 1  # resamples that may be as extreme
    return p_value, chances[allowed - 1] if allowed else 0.0, upper_tail(extremes.lead)
