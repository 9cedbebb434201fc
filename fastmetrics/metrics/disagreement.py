"""Observed disagreement, and that expected by chance, under a choice of costs."""

from typing import Any

import numpy as np

from fastmetrics.confusion import ConfusionMatrix
from fastmetrics.metrics.scales import grades_of, unit_scaled
from fastmetrics.runtime.arrays import Array
from fastmetrics.tables.tally import Tally


def check_weights(weights: Any, y_true: Any, labels: Any) -> None:
    if isinstance(weights, str):
        if weights not in ("linear", "quadratic"):
            raise ValueError(
                f'weights must be None, "linear", "quadratic" or a matrix, not {weights!r}.'
            )
    elif weights is not None and np.ndim(weights) != 2:
        raise ValueError("weights must be a K x K matrix; weigh rows with sample_weight=.")
    elif weights is not None and labels is None and not isinstance(y_true, ConfusionMatrix):
        raise ValueError("A matrix of weights needs labels=, to say which class each row is for.")


def disagreement_ratio(tally: Tally, weights: Any, first: Array, second: Array) -> Array:
    """Return observed over chance cost, for raters with class sizes ``first`` and ``second``."""
    n = first.sum(0)
    if not isinstance(weights, str):
        costs = tally.constant(cost_matrix(weights, tally.classes.labels))
        chance = (first * np.tensordot(costs, second, 1)).sum(0) / n
        return tally.total_cost(lambda true, predicted: costs[true, predicted]) / chance
    host_grades = grades_of(tally)
    grades = tally.constant(host_grades)
    if weights == "linear":
        observed = tally.total_cost(lambda true, predicted: abs(grades[true] - grades[predicted]))
        return observed / _chance_distance(tally, host_grades, first, second) * n
    observed = tally.total_cost(lambda true, predicted: (grades[true] - grades[predicted]) ** 2)
    # About the first rater's mean, the cross term is zero. Centring twice removes rounding.
    column = tally.per_class(host_grades)
    column = column - (first * column).sum(0) / n
    offsets = column - (first * column).sum(0) / n
    return observed / ((first + second) * offsets * offsets).sum(0)


def _chance_distance(tally: Tally, grades: np.ndarray, first: Array, second: Array) -> Array:
    """Sum |a - b| over all pairs of rows: each gap counts once for every pair that straddles it."""
    order = np.argsort(grades)
    gaps, order = tally.per_class(np.diff(grades[order])), tally.constant(order)

    def below_and_above(sizes: Array) -> tuple[Array, Array]:
        ordered = sizes[order]
        return ordered.cumsum(0)[:-1], ordered[::-1].cumsum(0)[::-1][1:]

    first_below, first_above = below_and_above(first)
    second_below, second_above = below_and_above(second)
    return (gaps * (first_below * second_above + first_above * second_below)).sum(0)


def cost_matrix(weights: Any, labels: np.ndarray) -> np.ndarray:
    if hasattr(weights, "loc") and set(labels.tolist()) <= set(weights.index) & set(
        weights.columns
    ):
        weights = weights.loc[labels, labels]
    costs = np.array(weights.tolist() if hasattr(weights, "tolist") else weights, np.float64)
    if costs.shape != (labels.size, labels.size):
        raise ValueError(
            f"weights has shape {costs.shape}, but there are {labels.size} classes, "
            f"{labels[:12].tolist()}; give one row and one column for each."
        )
    if not (np.isfinite(costs).all() and (costs >= 0).all()) or costs.diagonal().any():
        raise ValueError(
            "weights must be disagreement costs: finite, not negative, and 0 on the diagonal. "
            "For agreement weights, pass 1 - weights."
        )
    return unit_scaled(costs)
