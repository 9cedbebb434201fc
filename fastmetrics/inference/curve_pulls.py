"""How far each row moves the area under a curve."""

from typing import NamedTuple

import numpy as np

from fastmetrics.counts.curve import NEGATIVES, POSITIVES, Area, Curve, Side, area_of, running
from fastmetrics.runtime.arrays import divided, to_host


class Pulls(NamedTuple):
    """One entry for each positive, and then for each negative."""

    rows: np.ndarray
    weights: np.ndarray
    is_positive: np.ndarray
    misplaced: np.ndarray  # the share of the other side that it is in the wrong order with
    pulls: np.ndarray


def on_host(curve: Curve) -> Curve:
    positives, negatives = (
        Side(side.size, *(None if x is None else to_host(x) for x in side[1:]))
        for side in curve[:2]
    )
    return Curve(positives, negatives, *map(to_host, curve[2:]))


@np.errstate(divide="ignore", invalid="ignore")
def pulls_of(curve: Curve, area: Area, sums: np.ndarray) -> Pulls:
    positives, negatives, above, reached, found = on_host(curve)
    positive, negative = (
        np.ones(s.size) if s.weights is None else s.weights for s in (positives, negatives)
    )
    false_above, false = running(negative, above, reached)

    def over_positives_below(values: np.ndarray, passed: np.ndarray) -> np.ndarray:
        """For each negative, total the values of the positives that have ``passed`` it."""
        return np.bincount(passed, values, negatives.size + 1)[:0:-1].cumsum()[::-1]

    beaten = over_positives_below(positive, above) + over_positives_below(positive, reached)
    misplaced = (false_above + false) / (2 * sums[NEGATIVES]), beaten / (2 * sums[POSITIVES])
    value = area_of(sums, area)
    if area == "roc":  # DeLong's variances divide by one less than each side's size
        slopes = [
            (1 - own - value) / total * (side.size / max(side.size - 1, 1)) ** 0.5
            for own, total, side in zip(
                misplaced, sums[POSITIVES:], (positives, negatives), strict=True
            )
        ]
    else:
        (true,) = running(positive, found)
        per_call = divided(positive, (true + false) ** 2)
        from_last = (per_call * false)[::-1].cumsum()[::-1]
        helps = from_last[np.searchsorted(found, found)]
        hurts = over_positives_below(per_call * true, reached)
        slopes = [
            (divided(true, true + false) - value + helps) / sums[POSITIVES],
            -hurts / sums[POSITIVES],
        ]
    weights = np.r_[positive, negative]
    return Pulls(
        np.r_[positives.rows, negatives.rows], weights, np.arange(weights.size) < positives.size,
        np.nan_to_num(np.concatenate(misplaced)).clip(0, 1),
        np.nan_to_num(weights * np.concatenate(slopes)),
    )  # fmt: skip
