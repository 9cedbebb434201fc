"""Work out a leaderboard's columns from its contest."""

import numpy as np

from fastmetrics.display.sheets import Columns
from fastmetrics.inference.contest import Contest
from fastmetrics.inference.contrasts import contrast
from fastmetrics.inference.methods import furthest_end
from fastmetrics.inference.selection import selection_bias
from fastmetrics.inference.settings import Settings
from fastmetrics.inference.squashing import needs_squashing, squash, unsquash
from fastmetrics.inference.student import exceeded_with


def standings(
    contest: Contest, reference: int, chosen_by_data: bool, settings: Settings
) -> Columns:
    """Return every column but the names, in the order of the contest."""
    estimate, evidence, level = contest.estimate, contest.evidence, settings.level
    half_width, p_value = np.full((2, estimate.size), np.nan)
    bias, by_luck = np.zeros((2, estimate.size))
    could_be_best, defined = np.zeros(estimate.size, bool), np.flatnonzero(~np.isnan(estimate))
    if evidence is not None:
        bias[defined] = contest.metric.sign * selection_bias(evidence, settings.seed)
        if (luck := evidence.luck) is not None:
            by_luck[defined] = exceeded_with((1 - level) / 2, luck.freedom) * np.sqrt(luck.variance)
        place = int(np.searchsorted(defined, reference))
        found = contrast(evidence, place, chosen_by_data, level)
        half_width[defined], p_value[defined], could_be_best[defined] = found
        half_width[reference] = 0
    corrected, low, high = _own_figures(contest, bias, by_luck, level)
    difference = _minus(estimate, estimate[reference])
    if needs_squashing(contest.metric):
        least, most = _unsquashed_differences(estimate, reference, half_width)
    else:
        least, most = difference - half_width, difference + half_width
    scores = {
        "estimate": estimate,
        "corrected": corrected,
        "low": low,
        "high": high,
        "difference": difference,
        "difference_low": least,
        "difference_high": most,
    }
    scores = {name: contest.metric.unit * column for name, column in scores.items()}
    return scores | {"p_value": p_value, "could_be_best": could_be_best}


@np.errstate(invalid="ignore")
def _own_figures(
    contest: Contest, bias: np.ndarray, by_luck: np.ndarray, level: float
) -> list[np.ndarray]:
    """Take the bias off the score, and stretch its interval by that much, on that side only."""
    plain = contest.estimate, contest.low, contest.high, np.array(contest.bounds)
    is_ratio = needs_squashing(contest.metric)
    estimate, low, high, (bottom, top) = map(squash, plain) if is_ratio else plain
    corrected = (estimate - bias).clip(bottom, top)
    further_down = np.hypot(estimate - low, by_luck) + bias.clip(0)
    further_up = np.hypot(high - estimate, by_luck) - bias.clip(max=0)
    lowest = furthest_end(np.minimum(estimate, corrected), bottom, level)
    highest = furthest_end(np.maximum(estimate, corrected), top, level)
    low = np.minimum(low, np.maximum(estimate - further_down, lowest))
    high = np.maximum(high, np.minimum(estimate + further_up, highest))
    moved = map(unsquash, (corrected, low, high)) if is_ratio else (corrected, low, high)
    has_moved = (bias != 0) | (by_luck != 0)
    return [np.where(has_moved, new, old) for new, old in zip(moved, plain, strict=False)]


@np.errstate(invalid="ignore")
def _minus(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Subtract, and take two infinite scores for equal."""
    return np.where(first == second, 0.0, first - second)


def _unsquashed_differences(
    estimate: np.ndarray, reference: int, half_width: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Let either model of a pair move by the whole half-width, and keep the wider end."""
    own, other = squash(estimate), squash(estimate[reference : reference + 1])

    def ends(shift: np.ndarray) -> list[np.ndarray]:
        moving_own = _minus(unsquash(own + shift), unsquash(other))
        return [moving_own, _minus(unsquash(own), unsquash(other - shift))]

    return np.minimum(*ends(-half_width)), np.maximum(*ends(half_width))
