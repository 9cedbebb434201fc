"""The exact cut points that maximise a kappa over K ordered classes.

With the truth fixed, kappa is 1 - A / B, and both A and B sum a cost of each row's predicted class.
Dynamic programming minimises A - ratio x B over all monotone predictions; setting the ratio to
the new A / B and repeating (Dinkelbach's method) reaches the optimum in a few rounds.
"""

import numpy as np
from numba import float64, int16, int64, uint8

from fastmetrics.runtime.jit import kernel, reads, writes


@kernel(
    *(reads(int16), reads(float64), reads(int64), reads(float64, 2)),
    *(writes(uint8, 2), writes(int64), writes(float64, 2)),
    allocates=True,
)
def _cheapest_cuts(
    classes: np.ndarray, weights: np.ndarray, starts: np.ndarray, costs: np.ndarray,
    stepped: np.ndarray, cuts: np.ndarray, table: np.ndarray,
) -> None:  # fmt: skip
    """Write the first tie group above each cut, and the table that those cuts give."""
    size, groups = costs.shape[1], starts.size
    cheapest = np.zeros(size)  # of the rows so far, ending in each class
    for group in range(groups):
        lowest, bits = cheapest[0], 0
        for grade in range(size):
            bits |= int64(lowest < cheapest[grade]) << (grade & 7)
            lowest = min(lowest, cheapest[grade])
            cheapest[grade] = lowest
            if grade & 7 == 7 or grade == size - 1:
                stepped[group, grade >> 3], bits = bits, 0
        for row in range(starts[group], starts[group + 1] if group + 1 < groups else classes.size):
            weight, cost = weights[row] if weights.size else 1.0, costs[classes[row]]
            for grade in range(size):
                cheapest[grade] += weight * cost[grade]
    grade, end = int(np.argmin(cheapest)), classes.size
    for cut in range(size - 1):
        cuts[cut] = groups if cut >= grade else 0
    for group in range(groups - 1, -1, -1):
        for row in range(starts[group], end):
            table[classes[row], grade] += weights[row] if weights.size else 1.0
        end = starts[group]
        while stepped[group, grade >> 3] >> (grade & 7) & 1:
            grade -= 1
            cuts[grade] = group


def best_cuts(
    classes: np.ndarray, weights: np.ndarray | None, starts: np.ndarray, costs: np.ndarray,
    true_sizes: np.ndarray,
) -> tuple[np.ndarray, float]:  # fmt: skip
    """Return the first tie group above each cut, and the kappa. ``costs`` is (true, predicted)."""
    size = costs.shape[1]
    chance = true_sizes @ costs / true_sizes.sum()
    weights = np.empty(0) if weights is None else weights / true_sizes.sum()
    stepped = np.empty((starts.size, -(-size // 8)), np.uint8)
    # One class for all scores gives a kappa of 0.
    best, ratio = np.where(np.arange(size - 1) < np.argmax(chance), 0, starts.size), 1.0
    while True:
        cuts, table = np.empty(size - 1, np.int64), np.zeros(costs.shape)
        _cheapest_cuts(classes, weights, starts, costs - ratio * chance, stepped, cuts, table)
        observed, expected = (table * costs).sum(), table.sum(0) @ chance
        if not observed < ratio * expected * (1 - 1e-14):
            return best, float(1 - ratio)
        best, ratio = cuts, observed / expected
