"""Observed disagreement, and that expected by chance, under a choice of costs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import prod

import numpy as np

from fastmetrics.confusion import ConfusionMatrix
from fastmetrics.counts.layouts import Cost
from fastmetrics.counts.margins import rest_of
from fastmetrics.labels.classes import Classes
from fastmetrics.metrics.definition import Metric
from fastmetrics.metrics.ratio_scale import RatioDistance
from fastmetrics.metrics.scales import Distance, check_scale, scale_of, unit_scaled
from fastmetrics.raters.ratings import Ratings
from fastmetrics.runtime.arrays import Array, namespace
from fastmetrics.runtime.hints import ArrayLike, KappaWeights
from fastmetrics.tables.tally import Tally

# Up to here a product with the K x K matrix is quicker than the sums that are linear in K.
_SMALL_MATRIX = 24
_LARGE_MATRIX = 512  # likewise, for the integral that stands in for ratio distances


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
    if is_matrix and labels is None and not isinstance(y_true, ConfusionMatrix | Ratings):
        raise ValueError("A matrix of weights needs labels=, to say which class each row is for.")


def _cost_of(weights: KappaWeights, classes: Classes) -> Cost:
    if not isinstance(weights, str):
        return CostMatrix(_read_matrix(weights, classes.labels))
    scale = scale_of(classes)
    return scale.linear if weights == "linear" else scale.quadratic


def beyond_chance(observed: Array, expected: Array) -> Array:
    """The form of every kappa, pi and alpha, from the disagreement seen and that of chance."""
    return 1 - observed / expected


def chance_cost(cost: Cost | None, first: Array, second: Array) -> Array:
    """Return the total cost of pairing at random the rows of two raters with these class sizes.

    Sizes are (K, *batch), and both have one total. With no ``cost``, every disagreement costs 1.
    """
    n, constant = first.sum(0), namespace(first).asarray
    if cost is None:
        return (first * rest_of(second)).sum(0) / n
    if isinstance(cost, RatioDistance) and len(first) > _LARGE_MATRIX:
        return cost.total(first, second) / n
    if not isinstance(cost, Distance) or len(first) <= _SMALL_MATRIX:
        by_class = constant(cost.matrix) @ second.reshape(len(second), prod(second.shape[1:]))
        return (first * by_class.reshape(second.shape)).sum(0) / n
    if cost.squared:
        return chance_squares(_per_class(cost.grades, first), first, second)
    return _total_distance(cost.grades, first, second) / n


def chance_squares(grades: Array, first: Array, second: Array) -> Array:
    """Like `chance_cost`, for squared distances between grades that may differ across the batch."""
    # About the first rater's mean, the cross term is zero. Centring twice removes rounding.
    n = first.sum(0)
    grades = grades - (first * grades).sum(0) / n
    offsets = grades - (first * grades).sum(0) / n
    return ((first + second) * offsets * offsets).sum(0)


def _per_class(values: np.ndarray, sizes: Array) -> Array:
    return namespace(sizes).asarray(values).reshape(-1, *[1] * (sizes.ndim - 1))


def _total_distance(grades: np.ndarray, first: Array, second: Array) -> Array:
    """Sum |a - b| over all pairs of rows: each gap counts once for every pair that straddles it."""
    order = np.argsort(grades)
    gaps, order = _per_class(np.diff(grades[order]), first), namespace(first).asarray(order)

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
