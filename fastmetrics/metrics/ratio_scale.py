"""Krippendorff's distance between two amounts: ((a - b) / (a + b))^2."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from fastmetrics.labels.classes import Classes
from fastmetrics.metrics.scales import unit_scaled
from fastmetrics.runtime.arrays import Array, divided, namespace

# The nodes of the integral, in log t. These leave a relative error near 1e-15.
_STEP, _BELOW_LARGEST, _ABOVE_SMALLEST = 0.25, 19.0, 4.0
_TERMS_AT_ONCE = 1 << 19


@dataclass(frozen=True)
class RatioDistance:
    amounts: np.ndarray  # of each class; none is negative, and the largest is near 1

    def __call__(self, true: Array, predicted: Array) -> Array:
        amounts = namespace(true).asarray(self.amounts)
        first, second = amounts[true], amounts[predicted]
        return divided(first - second, first + second) ** 2

    @cached_property
    def matrix(self) -> np.ndarray:
        places = np.arange(self.amounts.size)
        return self(places[:, None], places)

    def total(self, first: Array, second: Array) -> Array:
        """Sum the distance over all pairs of two raters' rows, in time that is linear in K.

        The distance is the integral, over log t, of (ta - tb)^2 exp(-ta) exp(-tb). At each t the
        sum over pairs needs only three moments of either rater's amounts.
        """
        amounts, constant = self.amounts, namespace(first).asarray
        reach = _ABOVE_SMALLEST - np.log(amounts[amounts > 0].min())
        nodes = np.exp(np.arange(-_BELOW_LARGEST, reach, _STEP))
        batch, step = first.shape[1:], max(_TERMS_AT_ONCE // amounts.size, 1)
        sides = [sizes.reshape(amounts.size, prod(batch)) for sizes in (first, second)]
        total = 0.0 * sides[0].sum(0)
        for start in range(0, nodes.size, step):
            scaled = nodes[start : start + step, None] * amounts
            decay = np.exp(-scaled)
            offsets = scaled - ((decay * scaled).sum(1) / decay.sum(1))[:, None]
            powers = list(map(constant, (decay, decay * offsets, decay * offsets * offsets)))
            own, other = ([power @ sizes for power in powers] for sizes in sides)
            total = total + (own[2] * other[0] + own[0] * other[2] - 2 * own[1] * other[1]).sum(0)
        return _STEP * total.reshape(*batch) if batch else _STEP * total[0]


def ratio_distance(classes: Classes) -> RatioDistance:
    labels = classes.labels
    if labels.dtype == object and not all(isinstance(label, int | float) for label in labels):
        raise ValueError(
            f'level="ratio" needs amounts, not labels such as {labels.item(0)!r}; for ordered '
            'grades, choose level="ordinal".'
        )
    amounts = labels.astype(np.float64)
    if not np.isfinite(amounts).all() or amounts.min(initial=0) < 0 < amounts.max(initial=0):
        raise ValueError(
            f'level="ratio" needs finite amounts on one side of a true zero, but the ratings run '
            f'from {amounts.min():g} to {amounts.max():g}. Choose level="interval".'
        )
    return RatioDistance(unit_scaled(abs(amounts)))
