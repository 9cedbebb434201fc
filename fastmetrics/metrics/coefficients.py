"""Agreement among any number of raters. For two with no gaps, each is a metric of their table."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import prod

import numpy as np

from fastmetrics.confusion import ConfusionMatrix
from fastmetrics.counts.layouts import Cost
from fastmetrics.counts.sums import sum_by
from fastmetrics.labels.classes import Classes
from fastmetrics.metrics import chance
from fastmetrics.metrics.agreement import cohen_kappa, scott_pi
from fastmetrics.metrics.definition import Coefficient, Metric, definition
from fastmetrics.metrics.disagreement import (
    beyond_chance,
    check_matrix_is_labelled,
    weighted_agreement,
)
from fastmetrics.metrics.rater_calls import score_agreement
from fastmetrics.metrics.ratio_scale import ratio_distance
from fastmetrics.metrics.register import public, resolve_metric
from fastmetrics.metrics.scales import check_scale, scale_of
from fastmetrics.metrics.terms import alpha_needs_counts
from fastmetrics.raters.ratings import Ratings
from fastmetrics.runtime.arrays import Array, to_host
from fastmetrics.runtime.hints import (
    ArrayLike,
    Axis,
    KappaWeights,
    Label,
    Level,
    NanPolicy,
    Scores,
)
from fastmetrics.tables.tally import Tally


def _extended(metric: Metric, coefficient: Coefficient) -> Metric:
    """Raters have no order, so a cost cannot depend on which of two said what."""
    if metric.cost is None or metric.graded:
        return replace(metric, coefficient=coefficient)
    return replace(metric, coefficient=coefficient, cost=partial(_symmetric, metric.cost))


def _symmetric(cost_of: Callable[[Classes], Cost], classes: Classes) -> Cost:
    cost = cost_of(classes)
    if not np.allclose(cost.matrix, cost.matrix.T, rtol=1e-12, atol=0):
        raise ValueError("weights must be symmetric, since no rater's word is the truth.")
    return cost


def _of_table(coefficient: Coefficient, cost: Cost | None, t: Tally) -> Array:
    sizes = (t.support + t.predicted) * (t.scale if coefficient.sizes == "pairable" else 1.0)
    if coefficient.by_rank:
        total_cost = _squared_rank_distances(chance.mid_ranks(sizes), t)
    else:
        total_cost = t.fn.sum(0) if cost is None else t.total_cost
    return beyond_chance(total_cost / t.support.sum(0), coefficient.expected(cost, sizes))


def _squared_rank_distances(ranks: Array, t: Tally) -> Array:
    counts = t.table.counts
    table, true, predicted, count = map(t.constant, counts.cells())
    ranks = ranks.reshape(counts.size, prod(counts.batch))
    costs = count * (ranks[true, table] - ranks[predicted, table]) ** 2
    return sum_by(table, costs, prod(counts.batch)).reshape(counts.batch) / t.scale


def _counting_classes(coefficient: Coefficient, weights: KappaWeights) -> Metric:
    """Define a coefficient that depends on how many classes there are to choose from."""
    formula = partial(_of_table, coefficient)
    if weights is None:
        metric = Metric(partial(formula, None), (-1, 1))
    else:
        metric = replace(weighted_agreement(formula, weights), bounds=(-np.inf, 1))

    def check(tally: Tally) -> None:
        if metric.check is not None:
            metric.check(tally)
        _check_models_share_classes(tally)

    return _extended(replace(metric, check=check), coefficient)


def _check_models_share_classes(tally: Tally) -> None:
    """Otherwise one model's stray class would change the score of every other."""
    table = tally.table
    groups = 1 if table.groups is None else max(table.groups.size, 1)
    models = prod(table.counts.batch) // groups
    if models < 2:
        return
    occurs = to_host(tally.occurs).reshape(table.counts.size, models, groups).any(2)
    declared = {label for order in table.classes.orders for label in order.tolist()}
    for label in table.classes.labels[occurs.any(1) & ~occurs.all(1)].tolist():
        if label not in declared:
            raise ValueError(
                f"The class {label!r} occurs for some models only, and this coefficient depends "
                "on the number of classes. List them all in labels=."
            )


@definition
def _fleiss_kappa(weights: KappaWeights) -> Metric:
    of_two = resolve_metric(scott_pi, {"weights": weights})
    return _extended(of_two, Coefficient(chance.from_pooled_shares))


@public(_fleiss_kappa)
def fleiss_kappa(
    ratings: ArrayLike | Ratings | ConfusionMatrix,
    y_pred: ArrayLike | None = None,
    *,
    weights: KappaWeights = None,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Scores:
    """Fleiss' kappa: ``1 - observed / expected disagreement``, where 1 is perfect and 0 is chance.

    The observed disagreement is the share of an item's pairs of ratings that differ, averaged over
    the items. Chance draws every rating from the classes' overall shares. It is also called
    multi-pi, and Siegel and Castellan's K.

    Parameters
    ----------
    {ratings}
    {rater_weights}
    {rating_options}

    {score}

    See Also
    --------
    scott_pi : The same, for two raters.
    conger_kappa : Lets each rater have shares of their own.

    References
    ----------
    Fleiss (1971), Psychological Bulletin 76, 378-382. Gaps are treated as in Gwet (2014),
    Handbook of Inter-Rater Reliability.

    Examples
    --------
    >>> fm.fleiss_kappa([[1, 1, 1], [1, 2, None], [2, 2, 2], [3, 3, 2]])
    0.3296
    """
    metric = _fleiss_kappa(weights)
    check_matrix_is_labelled(weights, ratings, labels)
    return score_agreement(metric, ratings, y_pred, labels, sample_weight, ignore, nan_policy, axis)


@definition
def _conger_kappa(weights: KappaWeights) -> Metric:
    of_two = resolve_metric(cohen_kappa, {"weights": weights})
    return _extended(of_two, Coefficient(chance.from_own_shares, "by_rater"))


@public(_conger_kappa)
def conger_kappa(
    ratings: ArrayLike | Ratings | ConfusionMatrix,
    y_pred: ArrayLike | None = None,
    *,
    weights: KappaWeights = None,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Scores:
    """Conger's kappa: ``1 - observed / expected disagreement``, where 1 is perfect and 0 is chance.

    Chance lets each rater draw from their own shares of the classes, so it must be known who gave
    each rating. It is also called multi-kappa, and Hubert's or Davies and Fleiss' kappa.

    Parameters
    ----------
    {ratings}
    {rater_weights}
    {rating_options}

    {score}

    See Also
    --------
    cohen_kappa : The same, for two raters.
    fleiss_kappa : Pools the raters' shares.

    References
    ----------
    Conger (1980), Psychological Bulletin 88, 322-328.

    Examples
    --------
    >>> fm.conger_kappa([[1, 1, 1], [1, 2, None], [2, 2, 2], [3, 3, 2]])
    0.3548
    """
    metric = _conger_kappa(weights)
    check_matrix_is_labelled(weights, ratings, labels)
    return score_agreement(metric, ratings, y_pred, labels, sample_weight, ignore, nan_policy, axis)


@definition
def _gwet_ac(weights: KappaWeights) -> Metric:
    return _counting_classes(Coefficient(chance.from_hard_items), weights)


@public(_gwet_ac)
def gwet_ac(
    ratings: ArrayLike | Ratings | ConfusionMatrix,
    y_pred: ArrayLike | None = None,
    *,
    weights: KappaWeights = None,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Scores:
    """Gwet's AC1, or AC2 with weights: ``(agreement - chance) / (1 - chance)``, at most 1.

    For K classes with shares p, chance is ``sum(p * (1 - p)) / (K - 1)``. It is small when one
    class is nearly everything, so AC1 stays close to the observed agreement there. The largest
    of the `weights` counts as complete disagreement. Also called Gwet's gamma.

    Parameters
    ----------
    {ratings}
    {rater_weights}
    {rating_options}

    {score}

    See Also
    --------
    brennan_prediger : Takes every class to be as likely.

    References
    ----------
    Gwet (2008), British Journal of Mathematical and Statistical Psychology 61, 29-48.

    Examples
    --------
    >>> fm.gwet_ac([[1, 1, 1], [1, 2, None], [2, 2, 2], [3, 3, 2]])
    0.3955
    """
    metric = _gwet_ac(weights)
    check_matrix_is_labelled(weights, ratings, labels)
    return score_agreement(metric, ratings, y_pred, labels, sample_weight, ignore, nan_policy, axis)


@definition
def _brennan_prediger(weights: KappaWeights) -> Metric:
    return _counting_classes(Coefficient(chance.from_even_shares), weights)


@public(_brennan_prediger)
def brennan_prediger(
    ratings: ArrayLike | Ratings | ConfusionMatrix,
    y_pred: ArrayLike | None = None,
    *,
    weights: KappaWeights = None,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Scores:
    """The Brennan-Prediger coefficient: ``(agreement - 1 / K) / (1 - 1 / K)``, at most 1.

    Chance picks evenly among the K classes, used or not. It is also called Randolph's
    free-marginal kappa, Bennett's S and, for two classes, PABAK.

    Parameters
    ----------
    {ratings}
    {rater_weights}
    {rating_options}

    {score}

    See Also
    --------
    gwet_ac : Lets chance depend on the classes' shares.

    References
    ----------
    Brennan and Prediger (1981), Educational and Psychological Measurement 41, 687-699.

    Examples
    --------
    >>> fm.brennan_prediger([[1, 1, 1], [1, 2, None], [2, 2, 2], [3, 3, 2]])
    0.375
    """
    metric = _brennan_prediger(weights)
    check_matrix_is_labelled(weights, ratings, labels)
    return score_agreement(metric, ratings, y_pred, labels, sample_weight, ignore, nan_policy, axis)


@definition
def _krippendorff_alpha(level: Level) -> Metric:
    if not isinstance(level, str) or level not in ("nominal", "ordinal", "interval", "ratio"):
        raise ValueError(
            f'level must be "nominal", "ordinal", "interval" or "ratio", not {level!r}.'
        )
    by_rank, graded = level == "ordinal", level != "nominal"
    expected = chance.by_mid_ranks if by_rank else chance.without_replacement
    coefficient = Coefficient(expected, "pairable", by_rank, takes_fractions=graded)
    cost_of = {"interval": _interval_distance, "ratio": ratio_distance}.get(level)

    def formula(t: Tally) -> Array:
        return _of_table(coefficient, cost_of and cost_of(t.table.classes), t)

    def check(t: Tally) -> None:
        if t.table.counts.dtype.kind == "f":
            raise alpha_needs_counts()
        if graded:
            check_scale(t, are_measured=True)

    return Metric(
        formula, (-1, 1), cost=cost_of, graded=graded, check=check, opaque=by_rank,
        coefficient=coefficient,
    )  # fmt: skip


def _interval_distance(classes: Classes) -> Cost:
    return scale_of(classes).quadratic


@public(_krippendorff_alpha)
def krippendorff_alpha(
    ratings: ArrayLike | Ratings | ConfusionMatrix,
    y_pred: ArrayLike | None = None,
    *,
    level: Level = "nominal",
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Scores:
    """Krippendorff's alpha: ``1 - observed / expected disagreement``, from -1 to 1.

    The observed disagreement is the mean distance from a rating to the others of its item. The
    expected one is that to all other ratings. Items with a single rating are left out. Also
    called K-alpha.

    Parameters
    ----------
    {ratings}
    level : {"nominal", "ordinal", "interval", "ratio"}
        The distance between two ratings a and b: 1 if they differ; the squared difference of their
        ranks; ``(a - b)^2``; or ``((a - b) / (a + b))^2``. All but the first take fractions.
    {rating_options}

    {score}

    See Also
    --------
    fleiss_kappa : Nearly the same for nominal ratings with no gaps.

    References
    ----------
    Krippendorff (2004), Content Analysis: An Introduction to Its Methodology, chapter 11.

    Examples
    --------
    >>> fm.krippendorff_alpha([[1, 1, 1], [1, 2, None], [2, 2, 2], [3, 3, 2]], level="ordinal")
    0.6
    """
    metric = _krippendorff_alpha(level)
    return score_agreement(metric, ratings, y_pred, labels, sample_weight, ignore, nan_policy, axis)
