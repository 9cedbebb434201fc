"""Observed disagreement, and that expected by chance, under a choice of costs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from fastmetrics.confusion import ConfusionMatrix
from fastmetrics.counts.layouts import Cost
from fastmetrics.labels.classes import Classes
from fastmetrics.metrics.definition import Metric
from fastmetrics.metrics.scales import Distance, check_scale, scale_of, unit_scaled
from fastmetrics.runtime.arrays import Array, namespace
from fastmetrics.runtime.hints import ArrayLike, KappaWeights
from fastmetrics.tables.tally import Tally

# Up to here a product with the K x K matrix is quicker than the sums that are linear in K.
_SMALL_MATRIX = 24


@dataclass(frozen=True)
class CostMatrix:
    matrix: np.ndarray

    def __call__(self, true: Array, predicted: Array) -> Array:
        return namespace(true).asarray(self.matrix)[true, predicted]


def weighted_agreement(formula: Callable[[Cost, Tally], Array], weights: KappaWeights) -> Metric:
    """Make a metric of a formula that reads the cost that ``weights`` names, and its total."""
    if isinstance(weights, str):
        if weights not in ("linear", "quadratic"):
            raise ValueError(
                f'weights must be None, "linear", "quadratic" or a matrix, not {weights!r}.'
            )
    elif np.ndim(weights) != 2:  # type: ignore[arg-type]
        raise ValueError("weights must be a K x K matrix; weigh rows with sample_weight=.")
    cost = partial(_cost_of, weights)

    def under_cost(tally: Tally) -> Array:
        return formula(cost(tally.table.classes), tally)

    if isinstance(weights, str):
        return Metric(under_cost, (-1, 1), cost=cost, graded=True, check=check_scale)
    return Metric(under_cost, (-np.inf, 1), cost=cost)


def check_matrix_is_labelled(weights: object, y_true: object, labels: ArrayLike | None) -> None:
    is_matrix = weights is not None and not isinstance(weights, str)
    if is_matrix and labels is None and not isinstance(y_true, ConfusionMatrix):
        raise ValueError("A matrix of weights needs labels=, to say which class each row is for.")


def _cost_of(weights: KappaWeights, classes: Classes) -> Cost:
    if not isinstance(weights, str):
        return CostMatrix(_read_matrix(weights, classes.labels))
    scale = scale_of(classes)
    return scale.linear if weights == "linear" else scale.quadratic


def disagreement_ratio(cost: Cost, tally: Tally, first: Array, second: Array) -> Array:
    """Return observed over chance cost, for raters with class sizes ``first`` and ``second``."""
    n = first.sum(0)
    if not isinstance(cost, Distance) or len(first) <= _SMALL_MATRIX:
        by_class = tally.constant(cost.matrix) @ second.reshape(len(second), tally.scale.size)
        chance = (first * by_class.reshape(second.shape)).sum(0) / n
    elif cost.squared:
        # About the first rater's mean, the cross term is zero. Centring twice removes rounding.
        grades = tally.per_class(cost.grades)
        grades = grades - (first * grades).sum(0) / n
        offsets = grades - (first * grades).sum(0) / n
        chance = ((first + second) * offsets * offsets).sum(0)
    else:
        chance = _total_distance(tally, cost.grades, first, second) / n
    return tally.total_cost / chance


def _total_distance(tally: Tally, grades: np.ndarray, first: Array, second: Array) -> Array:
    """Sum |a - b| over all pairs of rows: each gap counts once for every pair that straddles it."""
    order = np.argsort(grades)
    gaps, order = tally.per_class(np.diff(grades[order])), tally.constant(order)

    def below_and_above(sizes: Array) -> tuple[Array, Array]:
        ordered = sizes[order]
        return ordered.cumsum(0)[:-1], ordered[::-1].cumsum(0)[::-1][1:]

    first_below, first_above = below_and_above(first)
    second_below, second_above = below_and_above(second)
    return (gaps * (first_below * second_above + first_above * second_below)).sum(0)


def _read_matrix(weights: object, labels: np.ndarray) -> np.ndarray:
    if hasattr(weights, "loc") and hasattr(weights, "index") and hasattr(weights, "columns"):
        is_labelled = set(labels.tolist()) <= set(weights.index) & set(weights.columns)
        weights = weights.loc[labels, labels] if is_labelled else weights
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
