"""Agreement beyond chance: the kappas."""

from typing import Any

import numpy as np

from fastmetrics.inputs.rows import Axis, NanPolicy
from fastmetrics.metrics.correlation import covariance
from fastmetrics.metrics.disagreement import check_weights, disagreement_ratio
from fastmetrics.metrics.register import metric
from fastmetrics.metrics.scoring import score
from fastmetrics.runtime.arrays import Array
from fastmetrics.tables.tally import Tally


@metric(lowest=-1)
def cohen_kappa(
    y_true: Any,
    y_pred: Any = None,
    *,
    weights: Any = None,
    labels: Any = None,
    sample_weight: Any = None,
    ignore: Any = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Any:
    """Cohen's kappa: ``1 - observed / expected disagreement``, from -1 to 1.

    The expected disagreement is that of a model that predicts each class as often, but at
    random. Under a matrix of costs, kappa can fall below -1.

    Parameters
    ----------
    {inputs}
    weights : {None, "linear", "quadratic"} or array-like of shape (K, K)
        The cost of each disagreement: 1; the distance between the grades; its square; or a
        matrix with true classes in its rows, which needs `labels` or a table.
    {row_options}

    {score}

    Examples
    --------
    >>> fm.cohen_kappa(fm.ConfusionMatrix([[85, 5], [5, 5]]))
    0.4444
    """
    check_weights(weights, y_true, labels)

    def formula(t: Tally) -> Array:
        if weights is None:
            return covariance(t) / (t.actual * t.uncalled).sum(0)
        actual, called = t.actual, t.called
        kappa = 1 - disagreement_ratio(t, weights, actual, called)
        constant = ((actual > 0).sum(0) == 1) | ((called > 0).sum(0) == 1)
        return np.where(constant & (kappa == kappa), 0.0, kappa)

    return score(
        formula, y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis,
        needs_cells=weights is not None,
    )  # fmt: skip


@metric(lowest=-1)
def quadratic_weighted_kappa(
    y_true: Any,
    y_pred: Any = None,
    *,
    labels: Any = None,
    sample_weight: Any = None,
    ignore: Any = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Any:
    """Kappa for ordered grades: ``1 - sum((t - p)^2) / its value by chance``, from -1 to 1.

    Numbers are their own scale. Other labels are evenly spaced in their declared order.

    Parameters
    ----------
    {inputs}
    {row_options}

    {score}

    Examples
    --------
    >>> fm.quadratic_weighted_kappa([0, 1, 2, 3, 0, 1, 2, 3], [0, 2, 1, 3, 0, 1, 1, 2])
    0.7778
    """
    return cohen_kappa(
        y_true, y_pred, weights="quadratic", labels=labels, sample_weight=sample_weight,
        ignore=ignore, nan_policy=nan_policy, axis=axis,
    )  # fmt: skip


@metric(lowest=-1)
def scott_pi(
    y_true: Any,
    y_pred: Any = None,
    *,
    weights: Any = None,
    labels: Any = None,
    sample_weight: Any = None,
    ignore: Any = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Any:
    """Scott's pi: ``1 - observed / expected disagreement``, from -1 to 1.

    Unlike kappa, chance draws both raters from their pooled class sizes. It equals Fleiss'
    kappa for two raters.

    Parameters
    ----------
    {inputs}
    weights : {None, "linear", "quadratic"} or array-like of shape (K, K)
        The cost of each disagreement: 1; the distance between the grades; its square; or a
        matrix with true classes in its rows, which needs `labels` or a table.
    {row_options}

    {score}

    Examples
    --------
    >>> fm.scott_pi(fm.ConfusionMatrix([[20, 20], [10, 50]]))
    0.3407
    """
    check_weights(weights, y_true, labels)

    def formula(t: Tally) -> Array:
        pooled = (t.actual + t.called) / 2
        if weights is None:
            # Each class's rest is not taken from the total, where a heavy class would drown it.
            chance = (pooled * (t.others + t.uncalled) / 2).sum(0)
            return 1 - pooled.sum(0) * t.fn.sum(0) / chance
        return 1 - disagreement_ratio(t, weights, pooled, pooled)

    return score(
        formula, y_true, y_pred, labels, sample_weight, ignore, nan_policy, axis,
        needs_cells=weights is not None,
    )  # fmt: skip
