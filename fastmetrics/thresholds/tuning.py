"""Find the thresholds that maximise a metric."""

from collections.abc import Mapping
from itertools import product
from math import isnan
from numbers import Integral, Real

import numpy as np

from fastmetrics.curves.of_classes import read_scored
from fastmetrics.curves.of_tags import read_scored_tags
from fastmetrics.curves.scored import Scored
from fastmetrics.display.sheets import batch_columns
from fastmetrics.inputs.origin import working_on
from fastmetrics.labels.values import label_array
from fastmetrics.metrics.disagreement import check_matrix_is_labelled
from fastmetrics.metrics.register import MetricLike, resolve_metric
from fastmetrics.runtime.alerts import UndefinedMetricWarning, warn
from fastmetrics.runtime.cores import threads_for
from fastmetrics.runtime.docstrings import documented
from fastmetrics.runtime.hints import ArrayLike, Average, Axis, KappaWeights, Label, NanPolicy, Seed
from fastmetrics.runtime.seeds import read_seed
from fastmetrics.runtime.threads import map_tasks
from fastmetrics.thresholds.cuts import Thresholds
from fastmetrics.thresholds.out_of_bag import expected_score
from fastmetrics.thresholds.ranking import classes_cut, places_of, rank_rows
from fastmetrics.thresholds.sweep import true_labels
from fastmetrics.thresholds.tuners import Best, Floor, GradeTuner, Tuner, only_class, tuner_for

_ROWS_PER_THREAD = 1 << 15


@documented
def tune_thresholds(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    metric: MetricLike,
    pos_label: Label = None,
    at_least: Mapping[MetricLike, float] | None = None,
    n_resamples: int | None = None,
    rng: Seed | None = None,
    clusters: ArrayLike | None = None,
    by: ArrayLike | None = None,
    multilabel: bool = False,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
    **metric_options: Average | KappaWeights,
) -> Thresholds:
    """Find the cuts that give ``max metric(y_true, Thresholds(cuts).predict(y_score))``, exactly.

    Any metric can be tuned for two classes, and Cohen's kappa, with any weights, for K ordered
    ones. The optimum is in-sample, and flatters; `n_resamples` estimates by how much.

    Parameters
    ----------
    y_true : array-like of shape (N,)
        The true labels.
    y_score : array-like of shape (N,) or (..., N), dict or data frame
        Finite numbers, higher for the positive class or for higher grades. Each of several models
        gets cuts of its own.
    {metric}
    {pos_label}
    at_least : dict, optional
        For two classes, allow only cuts at which each of these metrics is at least this good, as
        in ``{"recall": 0.9}``.
    n_resamples : int, optional
        Estimate the score on fresh rows, as ``.expected_score``. 40 is enough.
    rng : int or numpy.random.Generator, optional
        The source of those resamples.
    clusters : array-like of shape (N,), optional
        Draw whole clusters for them.
    {by}
    multilabel : bool
        Take (N, L) zeros and ones and (N, L) scores, and tune each label on its own.
    {row_options}
    {metric_options}

    Returns
    -------
    Thresholds
        A batch of them for several models, groups or labels.

    Examples
    --------
    >>> found = fm.tune_thresholds([0, 0, 1, 2], [1, 2, 4, 8], metric="quadratic_weighted_kappa")
    >>> found.cuts.tolist(), found.score
    ([3.0, 6.0], 1.0)
    """
    chosen, floors = resolve_metric(metric, metric_options), _read_floors(at_least)
    if n_resamples is None and not (rng is clusters is None):
        raise TypeError("rng and clusters apply to resamples; ask for some, as in n_resamples=40.")
    if not (n_resamples is None or (isinstance(n_resamples, Integral) and n_resamples > 0)):
        raise ValueError(f"n_resamples must be a positive integer, not {n_resamples!r}.")
    if multilabel and (
        pos_label is not None or metric_options.get("average", "binary") != "binary"
    ):
        raise ValueError("multilabel=True tunes each label alone, so drop average and pos_label.")
    read = read_scored_tags if multilabel else read_scored
    scored = read(y_true, y_score, labels, sample_weight, ignore, nan_policy, axis, by, clusters)
    with working_on(scored.origin):
        if true_labels(scored).size < 2:
            raise _one_class()
        tuner = tuner_for(scored, chosen, pos_label, floors)
        if isinstance(tuner, GradeTuner):
            check_matrix_is_labelled(chosen.options.get("weights"), None, labels)
        return _tune(scored, tuner, floors, n_resamples, read_seed(rng) if n_resamples else 0)


def _read_floors(at_least: Mapping[MetricLike, float] | None) -> list[Floor]:
    if at_least is None:
        return []
    if not isinstance(at_least, Mapping) or not all(
        isinstance(x, Real) and x == x for x in at_least.values()
    ):
        raise TypeError(
            f'at_least maps metrics to numbers, as {{"recall": 0.9}}, not {at_least!r}.'
        )
    return [Floor(resolve_metric(metric), float(value)) for metric, value in at_least.items()]


def _tune(
    scored: Scored, tuner: Tuner, floors: list[Floor], resamples: int | None, seed: int
) -> Thresholds:
    places, known = places_of(scored), classes_cut(scored)
    groups = _last_axis(scored)
    batch = scored.batch + (() if groups is None else groups.shape)
    # Users' metrics need not be thread-safe.
    is_alone = any(own.opaque for own in (tuner.metric, *(floor.metric for floor in floors)))
    across = 1 if is_alone else scored.threads_for(len(places))
    within = (
        1 if is_alone or across > 1 or scored.on_gpu else threads_for(scored.rows, _ROWS_PER_THREAD)
    )

    def tune(number: int) -> tuple[Best, float]:
        ranked = rank_rows(scored, places[number])
        if (constant := only_class(ranked, tuner, known)) is not None:
            return constant, np.nan
        best = tuner.best(ranked, within)
        if isnan(best.score):
            names = batch_columns(batch, scored.models, groups, np.array([number]))
            where = "".join(f" for the {axis} {name.item(0)!r}" for axis, name in names.items())
            raise _no_cut(tuner, floors, where)
        return best, expected_score(
            scored, ranked, tuner, resamples, seed, within
        ) if resamples else np.nan

    found = map_tasks(tune, range(len(places)), across)
    cuts = np.array([best.cuts for best, _ in found]).reshape(*batch, tuner.labels.size - 1)
    scores, expected = np.array([(best.score, own) for best, own in found]).T.reshape(2, *batch)
    if (undefined := np.count_nonzero(np.isnan(scores))) and not batch:
        raise _one_class()
    if undefined:
        warn(
            f"For {undefined:,} of {scores.size:,} sets of thresholds y_true holds only one class. "
            "Their score is NaN, and they predict that class for the scores that were seen.",
            UndefinedMetricWarning,
        )
    return Thresholds(
        cuts, tuner.labels, scores, expected_score=expected if resamples else None,
        models=scored.models, groups=groups, multilabel=scored.classes.multilabel,
    )  # fmt: skip


def _last_axis(scored: Scored) -> np.ndarray | None:
    """Name the groups, the labels of multi-label data, or each pair of the two."""
    labels = scored.classes.labels if scored.classes.multilabel else None
    if labels is None or scored.groups is None:
        return scored.groups if labels is None else labels
    return label_array(list(product(scored.groups.tolist(), labels.tolist())))


def _one_class() -> ValueError:
    return ValueError("The rows hold only one class, or none, so there is nothing to separate.")


def _no_cut(tuner: Tuner, floors: list[Floor], where: str) -> ValueError:
    if not floors:
        return ValueError(f"metric {tuner.metric.name!r} is undefined at every threshold{where}.")
    wanted = " and ".join(f"{metric.name} {value:g}" for metric, value in floors)
    return ValueError(
        f"No threshold{where} reaches {wanted} with {tuner.metric.name} defined. Ask for less in "
        "at_least; fm.plot_thresholds shows what can be had."
    )
