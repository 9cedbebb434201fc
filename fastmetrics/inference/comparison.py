"""Rank models, and say which differences are real."""

from typing import Any

import numpy as np

from fastmetrics.confusion import ConfusionMatrix
from fastmetrics.inference.contrasts import contrast
from fastmetrics.inference.drawing import Method, Settings, draw_scores
from fastmetrics.inference.leaderboard import Leaderboard
from fastmetrics.inference.methods import summarise, unseen_deviation
from fastmetrics.inference.sources import read_sample
from fastmetrics.inputs.origin import deliver
from fastmetrics.inputs.rows import Axis, NanPolicy
from fastmetrics.labels.values import canonical
from fastmetrics.metrics.register import resolve_metric
from fastmetrics.runtime.arrays import to_host
from fastmetrics.runtime.docstrings import documented
from fastmetrics.runtime.hints import ArrayLike, Label, Seed
from fastmetrics.runtime.limits import MAX_COMPARED_MODELS
from fastmetrics.tables.table import Table


@documented
def compare(
    y_true: Any,
    y_pred: ArrayLike | None = None,
    *,
    metric: Any,
    baseline: Label = None,
    n_resamples: int = 9999,
    confidence_level: float = 0.95,
    method: Method = "smoothed",
    clusters: ArrayLike | None = None,
    stratify: bool = False,
    rng: Seed | None = None,
    progress: bool = True,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> Leaderboard:
    """Score every model on the same resamples, and rank them.

    A difference is real if ``|difference| / standard_error`` passes what the largest such ratio
    reaches by chance: over the baseline's pairs or, with no baseline given, over all pairs.

    Parameters
    ----------
    y_true : array-like of shape (N,)
        The true labels.
    y_pred : array-like of shape (M, N), dict or data frame
        The predictions of each model.
    {metric}
    baseline : name or index, optional
        The model that the others are measured from. By default, the top one.
    {resampling}
    {row_options}

    Returns
    -------
    Leaderboard

    Examples
    --------
    >>> truth = np.arange(200) % 2
    >>> models = {"lazy": np.zeros(200), "good": np.where(np.arange(200) < 20, 1 - truth, truth)}
    >>> board = fm.compare(truth, models, metric="cohen_kappa", rng=0)
    >>> board.model.tolist(), board.could_be_best.tolist()
    (['good', 'lazy'], [True, False])
    """
    if isinstance(y_true, ConfusionMatrix):
        raise TypeError(
            "compare needs the rows: tables do not say where two models erred together."
        )
    chosen = resolve_metric(metric)
    settings = Settings.checked(n_resamples, confidence_level, method, stratify, rng, progress)
    sample = read_sample(
        y_true, y_pred, stratify=stratify, complete=True, clusters=clusters, labels=labels,
        sample_weight=sample_weight, ignore=ignore, nan_policy=nan_policy, axis=axis,
    )  # fmt: skip
    names = _model_names(sample.table)
    reference = None if baseline is None else _find_baseline(baseline, names)
    (estimate,), (scores,) = draw_scores(sample, [chosen], settings)
    if estimate.ndim > 1:
        raise ValueError(
            f"metric {chosen.name!r} gives several values for each model; ranking needs one."
        )
    summary = summarise(chosen, sample, estimate, scores, settings)

    order = np.argsort(-estimate, kind="stable")
    defined = order[~np.isnan(estimate[order])]
    if reference is not None and reference not in defined:
        raise ValueError(f"baseline={baseline!r} has an undefined score; choose another model.")
    origin = int(order[0]) if reference is None else reference
    reach, p_value = np.full((2, names.size), np.nan)
    could_be_best = np.zeros(names.size, bool)
    scores = to_host(scores)[defined]
    if summary.undefined[defined].any():
        scores = scores[:, ~np.isnan(scores).any(0)]
    if defined.size and scores.shape[1] < 2:
        raise ValueError("Hardly any resample defines every model's score; try stratify=True.")
    if defined.size:
        stretch, unseen = 1.0, np.zeros(defined.size)
        if summary.allowance is not None:
            stretch = summary.allowance.stretch.max()
            unseen = unseen_deviation(summary.allowance, settings.level)[defined]
        place = defined.tolist().index(origin)
        reach[defined], p_value[defined], could_be_best[defined] = contrast(
            estimate[defined], scores, place, reference is None, settings.level, stretch, unseen
        )
        reach[origin] = 0
    difference = estimate - estimate[origin]
    columns = {
        "estimate": estimate,
        "low": summary.low,
        "high": summary.high,
        "difference": difference,
        "difference_low": difference - reach,
        "difference_high": difference + reach,
        "p_value": p_value,
        "could_be_best": could_be_best,
    }
    host = {name: column[order] for name, column in columns.items()}
    return Leaderboard(
        names[order],
        **{name: deliver(column, sample.origin) for name, column in host.items()},
        baseline=names.item(origin),
        metric=chosen.name,
        confidence_level=settings.level,
        _host=host,
    )


def _model_names(table: Table) -> np.ndarray:
    batch = table.counts.batch or (1,)
    if len(batch) > 1:
        raise ValueError(f"y_pred gives a batch of shape {batch}; reshape it to one row per model.")
    if batch[0] > MAX_COMPARED_MODELS:
        raise ValueError(
            f"y_pred holds {batch[0]:,} models, and the limit is {MAX_COMPARED_MODELS:,}; "
            "score them all, and compare the best."
        )
    return np.arange(batch[0]) if table.models is None else table.models


def _find_baseline(baseline: Any, names: np.ndarray) -> int:
    listed, wanted = names.tolist(), canonical(baseline)
    if np.ndim(wanted) and not isinstance(wanted, tuple):
        raise TypeError("baseline is a model's name or index; put its predictions in y_pred.")
    if wanted in listed:
        return listed.index(wanted)
    if (
        isinstance(wanted, int)
        and 0 <= wanted < len(listed)
        and all(isinstance(n, str) for n in listed)
    ):
        return wanted
    raise ValueError(f"baseline={baseline!r} is not among the models, {listed[:20]}.")
