"""Agreement beyond chance: the kappas."""

import numpy as np

from fastmetrics.confusion import ConfusionMatrix
from fastmetrics.counts.layouts import Cost
from fastmetrics.metrics.calls import score
from fastmetrics.metrics.correlation import covariance
from fastmetrics.metrics.definition import Metric, definition
from fastmetrics.metrics.disagreement import (
    beyond_chance,
    chance_cost,
    check_matrix_is_labelled,
    weighted_agreement,
)
from fastmetrics.metrics.register import public
from fastmetrics.runtime.arrays import Array
from fastmetrics.runtime.hints import (
    ArrayLike,
    Axis,
    KappaWeights,
    Label,
    NanPolicy,
    Scores,
)
from fastmetrics.tables.tally import Tally


@definition
def _cohen_kappa(weights: KappaWeights) -> Metric:
    def unweighted(t: Tally) -> Array:
        return covariance(t) / (t.support * t.predicted_negatives).sum(0)

    def weighted(cost: Cost, t: Tally) -> Array:
        kappa = beyond_chance(t.total_cost, chance_cost(cost, t.support, t.predicted))
        constant = (t.true_classes == 1) | (t.predicted_classes == 1)
        return np.where(constant & (kappa == kappa), 0.0, kappa)

    return Metric(unweighted, (-1, 1)) if weights is None else weighted_agreement(weighted, weights)


@public(_cohen_kappa)
def cohen_kappa(
    y_true: ArrayLike | ConfusionMatrix,
    y_pred: ArrayLike | None = None,
    *,
    weights: KappaWeights = None,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Scores:
    """Cohen's kappa: ``1 - observed / expected disagreement``, from -1 to 1.

    The expected disagreement is that of a model that predicts each class as often, but at
    random. Under a matrix of costs, kappa can fall below -1. Also called the Heidke skill
    score.

    Parameters
    ----------
    {inputs}
    weights : {None, "linear", "quadratic"} or array-like of shape (K, K)
        The cost of each disagreement: 1; the distance between the grades; its square; or a
        matrix with true classes in its rows, which needs `labels` or a table.
    {row_options}

    {score}

    See Also
    --------
    scott_pi : Pools the two sides' class sizes.
    conger_kappa : The same, for many raters.

    References
    ----------
    Cohen (1960), Educational and Psychological Measurement 20, 37-46. With weights, Cohen (1968),
    Psychological Bulletin 70, 213-220.

    Examples
    --------
    >>> fm.cohen_kappa(fm.ConfusionMatrix([[85, 5], [5, 5]]))
    0.4444
    """
    metric = _cohen_kappa(weights)
    check_matrix_is_labelled(weights, y_true, labels)
    return score(metric, y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis)


@definition
def _quadratic_weighted_kappa() -> Metric:
    return _cohen_kappa("quadratic")


@public(_quadratic_weighted_kappa)
def quadratic_weighted_kappa(
    y_true: ArrayLike | ConfusionMatrix,
    y_pred: ArrayLike | None = None,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Scores:
    """Kappa for ordered grades: ``1 - sum((t - p)^2) / its value by chance``, from -1 to 1.

    Also called QWK. Numbers are their own scale. Other labels are evenly spaced in their declared
    order.

    Parameters
    ----------
    {inputs}
    {row_options}

    {score}

    See Also
    --------
    cohen_kappa : Takes other weights.
    tune_thresholds : Finds the cuts of a regression that maximise it.

    References
    ----------
    Cohen (1968), Psychological Bulletin 70, 213-220.

    Examples
    --------
    >>> fm.quadratic_weighted_kappa([0, 1, 2, 3, 0, 1, 2, 3], [0, 2, 1, 3, 0, 1, 1, 2])
    0.7778
    """
    metric = _quadratic_weighted_kappa()
    return score(metric, y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis)


@definition
def _scott_pi(weights: KappaWeights) -> Metric:
    def unweighted(t: Tally) -> Array:
        pooled = t.support + t.predicted
        # Each class's rest is not taken from the total, where a heavy class would drown it.
        chance = (pooled * (t.negatives + t.predicted_negatives)).sum(0)
        return beyond_chance(2 * pooled.sum(0) * t.fn.sum(0), chance)

    def weighted(cost: Cost, t: Tally) -> Array:
        pooled = (t.support + t.predicted) / 2.0
        return beyond_chance(t.total_cost, chance_cost(cost, pooled, pooled))

    return Metric(unweighted, (-1, 1)) if weights is None else weighted_agreement(weighted, weights)


@public(_scott_pi)
def scott_pi(
    y_true: ArrayLike | ConfusionMatrix,
    y_pred: ArrayLike | None = None,
    *,
    weights: KappaWeights = None,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Scores:
    """Scott's pi: ``1 - observed / expected disagreement``, from -1 to 1.

    Unlike kappa, chance draws both raters from their pooled class sizes. It is also called
    Fleiss' kappa for two raters.

    Parameters
    ----------
    {inputs}
    weights : {None, "linear", "quadratic"} or array-like of shape (K, K)
        The cost of each disagreement: 1; the distance between the grades; its square; or a
        matrix with true classes in its rows, which needs `labels` or a table.
    {row_options}

    {score}

    See Also
    --------
    cohen_kappa : Keeps the two sides' class sizes apart.
    fleiss_kappa : The same, for many raters.

    References
    ----------
    Scott (1955), Public Opinion Quarterly 19, 321-325.

    Examples
    --------
    >>> fm.scott_pi(fm.ConfusionMatrix([[20, 20], [10, 50]]))
    0.3407
    """
    metric = _scott_pi(weights)
    check_matrix_is_labelled(weights, y_true, labels)
    return score(metric, y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis)
