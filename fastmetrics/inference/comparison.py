"""Rank models, or one model's groups, and say which differences are real."""

from math import prod
from typing import Unpack, overload

import numpy as np

from fastmetrics.confusion import ConfusionMatrix
from fastmetrics.inference.boards import leaderboards
from fastmetrics.inference.contest import several_values
from fastmetrics.inference.leaderboard import Caption, Leaderboard
from fastmetrics.inference.runs import read_methods
from fastmetrics.inference.settings import ComparisonMethod, Settings
from fastmetrics.inference.several import Leaderboards, as_asked
from fastmetrics.inference.statistic import Batch
from fastmetrics.inference.studies import Arguments, Design, studying
from fastmetrics.metrics.definition import Metric
from fastmetrics.metrics.rater_calls import are_ratings
from fastmetrics.metrics.register import (
    MetricLike,
    Options,
    SeveralMetrics,
    are_several,
    resolve_metrics,
)
from fastmetrics.raters.ratings import Ratings
from fastmetrics.runtime.arrays import Shape
from fastmetrics.runtime.docstrings import documented
from fastmetrics.runtime.hints import (
    ArrayLike,
    Axis,
    Label,
    MetricOptions,
    NanPolicy,
    ResamplingOptions,
    Seed,
)
from fastmetrics.runtime.limits import MAX_COMPARED_MODELS


class _ComparisonOptions(ResamplingOptions, total=False):
    baseline: Label
    method: ComparisonMethod


@overload
def compare(  # type: ignore[overload-overlap]  # a name is a sequence too
    y_true: ArrayLike, y_pred: ArrayLike | None = ..., *, metric: MetricLike, by: None = ...,
    runs_of: ArrayLike | None = ..., **options: Unpack[_ComparisonOptions],
) -> Leaderboard: ...  # fmt: skip


@overload
def compare(
    y_true: ArrayLike, y_pred: ArrayLike | None = ..., *, metric: MetricLike | SeveralMetrics,
    by: ArrayLike | None = ..., runs_of: ArrayLike | None = ...,
    **options: Unpack[_ComparisonOptions],
) -> Leaderboards: ...  # fmt: skip


@documented
def compare(
    y_true: ArrayLike,
    y_pred: ArrayLike | None = None,
    *,
    metric: MetricLike | SeveralMetrics,
    baseline: Label = None,
    runs_of: ArrayLike | None = None,
    n_resamples: int = 9999,
    confidence_level: float = 0.95,
    method: ComparisonMethod = "smoothed",
    clusters: ArrayLike | None = None,
    stratify: bool = False,
    rng: Seed | None = None,
    progress: bool = True,
    by: ArrayLike | None = None,
    multilabel: bool = False,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
    **metric_options: Unpack[MetricOptions],
) -> Leaderboard | Leaderboards:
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
        A list or a dict of metrics gives a board for each, from the same resamples.
    baseline : name or index, optional
        The model that the others are measured from. By default, the top one.
    runs_of : sequence or dict, optional
        For each model, in order or by name, the method that it is a run (a seed) of. The board
        then ranks methods by their mean score, and allows for both the rows and the runs.
    {resampling}
    by : array-like of shape (N,), or a data frame or dict of such, optional
        Gives a board for each group.
    {multilabel}
    {row_options}
    {metric_options}

    Returns
    -------
    Leaderboard or Leaderboards

    Notes
    -----
    ``method="asymptotic"`` takes the delta method's covariance in place of resamples.

    Examples
    --------
    >>> truth = np.arange(200) % 2
    >>> models = {"lazy": np.zeros(200), "good": np.where(np.arange(200) < 20, 1 - truth, truth)}
    >>> board = fm.compare(truth, models, metric="cohen_kappa", rng=0)
    >>> board.best, board.could_be_best.tolist()
    ('good', [True, False])
    """
    metrics = _ranking_metrics(metric, metric_options)
    about = n_resamples, confidence_level, method, stratify, rng, progress
    settings = Settings.checked(*about, ComparisonMethod)
    options = labels, sample_weight, ignore, nan_policy, axis, by, clusters
    _check_not_counted(y_true)
    if isinstance(y_true, Ratings) or are_ratings(metrics, y_true, y_pred):
        raise TypeError(
            "compare ranks models against one truth, which ratings do not have. Use fm.pairwise "
            "for the raters, or fm.compare_groups for groups of items."
        )
    design = Design(multilabel, stratify, _check_comparable, complete=True)
    with studying(Arguments(y_true, y_pred, *options), metrics, design) as study:
        batch, used = study.batch, study.rows_used()
        groups = [None] if batch.groups is None else _groups_of(batch).tolist()
        boards = np.arange(used.size).reshape(-1, len(groups)).T
        names = np.arange(boards.shape[1]) if batch.models is None else batch.models
        methods = None if runs_of is None else read_methods(runs_of, names)
        rows_by_board = used[boards].max(1, initial=0).tolist()
        left_out = study.given_rows - sum(rows_by_board)
        kind, names = ("model", names) if methods is None else ("method", methods.names)
        captions = [
            Caption(kind, group, rows, left_out)
            for group, rows in zip(groups, rows_by_board, strict=True)
        ]
        found = leaderboards(study, settings, boards, methods, names, baseline, captions)
    if by is None:
        return as_asked(metric, found, Leaderboards)
    if are_several(metric):
        return Leaderboards({(board.metric, board.group): board for board in found})
    return Leaderboards({board.group: board for board in found})


@overload
def compare_groups(  # type: ignore[overload-overlap]  # a name is a sequence too
    y_true: ArrayLike | Ratings, y_pred: ArrayLike | None = ..., *, by: ArrayLike,
    metric: MetricLike,
    **options: Unpack[_ComparisonOptions],
) -> Leaderboard: ...  # fmt: skip


@overload
def compare_groups(
    y_true: ArrayLike | Ratings, y_pred: ArrayLike | None = ..., *, by: ArrayLike,
    metric: SeveralMetrics,
    **options: Unpack[_ComparisonOptions],
) -> Leaderboards: ...  # fmt: skip


@documented
def compare_groups(
    y_true: ArrayLike | Ratings,
    y_pred: ArrayLike | None = None,
    *,
    by: ArrayLike,
    metric: MetricLike | SeveralMetrics,
    baseline: Label = None,
    n_resamples: int = 9999,
    confidence_level: float = 0.95,
    method: ComparisonMethod = "smoothed",
    clusters: ArrayLike | None = None,
    stratify: bool = False,
    rng: Seed | None = None,
    progress: bool = True,
    multilabel: bool = False,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
    **metric_options: Unpack[MetricOptions],
) -> Leaderboard | Leaderboards:
    """Rank one model's groups, such as sites or sexes, as `compare` ranks models.

    Each group is resampled within itself, unless clusters span groups. A difference is real if
    ``|difference| / standard_error`` passes what the largest such ratio reaches by chance.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (N,)
        The true labels, and one model's predictions; or `Ratings` alone.
    by : array-like of shape (N,), or a data frame or dict of such
        Each row's group.
    {metric}
        A list or a dict of metrics gives a board for each, from the same resamples.
    baseline : group, optional
        The group that the others are measured from. By default, the top one.
    {resampling}
    {multilabel}
    {row_options}
    {metric_options}

    Returns
    -------
    Leaderboard or Leaderboards

    Examples
    --------
    >>> truth, site = np.arange(400) % 2, np.repeat(["north", "south"], 200)
    >>> guess = np.where(np.arange(400) < 340, truth, 1 - truth)
    >>> board = fm.compare_groups(truth, guess, by=site, metric="accuracy", rng=0)
    >>> board.best, board["south"].difference
    ('north', -0.3)
    """
    if by is None:
        raise TypeError("compare_groups needs by=, with each row's group.")
    metrics = _ranking_metrics(metric, metric_options)
    about = n_resamples, confidence_level, method, stratify, rng, progress
    settings = Settings.checked(*about, ComparisonMethod)
    options = labels, sample_weight, ignore, nan_policy, axis, by, clusters
    _check_not_counted(y_true)
    design = Design(multilabel, stratify, _check_one_model)
    with studying(Arguments(y_true, y_pred, *options), metrics, design) as study:
        names, used = _groups_of(study.batch), int(study.rows_used().sum())
        _check_count(names.size, "by holds {:,} groups")
        caption = Caption("group", None, used, study.given_rows - used)
        boards = np.arange(names.size)[None]
        found = leaderboards(study, settings, boards, None, names, baseline, [caption])
    return as_asked(metric, found, Leaderboards)


def _ranking_metrics(given: MetricLike | SeveralMetrics, options: Options) -> list[Metric]:
    metrics = resolve_metrics(given, options)
    for metric in metrics:
        if metric.per_class:
            raise several_values(metric)
    return metrics


def _check_not_counted(y_true: object) -> None:
    if isinstance(y_true, ConfusionMatrix):
        raise TypeError(
            "compare needs the rows: tables do not say where two models erred together."
        )


def _check_comparable(batch: Shape) -> None:
    if len(batch) > 1:
        raise ValueError(f"y_pred gives a batch of shape {batch}; reshape it to one row per model.")
    _check_count(prod(batch), "y_pred holds {:,} models")


def _check_one_model(batch: Shape) -> None:
    if prod(batch) != 1:
        raise ValueError(
            "compare_groups takes one model's predictions. To rank models within each group, call "
            "fm.compare with by=."
        )


def _groups_of(batch: Batch) -> np.ndarray:
    if batch.groups is None or not batch.groups.size:
        raise ValueError("No rows are left in any group, so there is nothing to compare.")
    return batch.groups


def _check_count(count: int, holding: str) -> None:
    if count > MAX_COMPARED_MODELS:
        raise ValueError(
            f"{holding.format(count)}, and the limit is {MAX_COMPARED_MODELS:,}; score them all, "
            "and compare the best."
        )
