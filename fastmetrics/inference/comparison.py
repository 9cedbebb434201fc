"""Rank models, and say which differences are real."""

from math import prod

import numpy as np

from fastmetrics.confusion import ConfusionMatrix, read_input, working_where
from fastmetrics.inference.contrasts import contrast
from fastmetrics.inference.drawing import draw_scores, estimate_scores
from fastmetrics.inference.leaderboard import Leaderboard
from fastmetrics.inference.methods import Summariser, allowance_deviation
from fastmetrics.inference.sample import complete_rows, sample_of
from fastmetrics.inference.settings import Method, Settings, check_scores_fit
from fastmetrics.inference.smoothing import Allowance
from fastmetrics.inference.squashing import needs_squashing, squash, unsquash
from fastmetrics.inputs.origin import deliver
from fastmetrics.inputs.rows import Rows
from fastmetrics.inputs.sources import Source, mapped
from fastmetrics.labels.values import canonical
from fastmetrics.metrics.definition import Metric
from fastmetrics.metrics.register import MetricLike, resolve_metric
from fastmetrics.runtime.arrays import Array, namespace
from fastmetrics.runtime.docstrings import documented
from fastmetrics.runtime.hints import ArrayLike, Axis, Label, NanPolicy, Seed
from fastmetrics.runtime.limits import MAX_COMPARED_MODELS
from fastmetrics.tables.table import Table


@documented
def compare(
    y_true: ArrayLike,
    y_pred: ArrayLike | None = None,
    *,
    metric: MetricLike,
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
    if chosen.per_class:
        raise _several_values(chosen)
    settings = Settings.checked(n_resamples, confidence_level, method, stratify, rng, progress)
    options = labels, sample_weight, ignore, nan_policy, axis
    given = read_input(y_true, y_pred, *options, clusters=clusters, for_resampling=True)
    assert not isinstance(given, Table)
    with working_where(given):
        return _leaderboard(given, chosen, baseline, stratify, settings)


def _leaderboard(
    given: Source[Rows], chosen: Metric, baseline: Label, stratify: bool, settings: Settings
) -> Leaderboard:
    comparable = mapped(given, _comparable_rows)
    if isinstance(comparable, Rows) and comparable is not given and not comparable.samples:
        raise ValueError("No row has a prediction from every model, so they cannot be compared.")
    sample = sample_of(comparable, stratify)
    (estimate,) = estimate_scores(sample.table, [chosen])
    if estimate.ndim > 1:
        raise _several_values(chosen)
    check_scores_fit(settings.resamples, estimate.size)
    names = np.arange(estimate.size) if sample.table.models is None else sample.table.models
    order = np.argsort(-chosen.sign * estimate, kind="stable")
    reference = int(order[0]) if baseline is None else _find_baseline(baseline, names)
    if baseline is not None and np.isnan(estimate[reference]):
        raise ValueError(f"baseline={baseline!r} has an undefined score; choose another model.")

    summariser = Summariser(chosen, sample, estimate, settings)
    (scores,) = draw_scores(sample, [chosen], [estimate], settings)
    summary = summariser.summarise(scores)
    columns = {"estimate": estimate, "low": summary.low, "high": summary.high}
    columns |= _differences(
        chosen, estimate, scores, summariser.allowance, reference, baseline is None, settings.level
    )
    host = {name: column[order] for name, column in columns.items()}
    return Leaderboard(
        names[order],
        **{name: deliver(column, sample.table.origin) for name, column in host.items()},
        baseline=names.item(reference),
        metric=chosen.name,
        confidence_level=settings.level,
        _host=host,
    )


def _several_values(metric: Metric) -> ValueError:
    return ValueError(
        f"metric {metric.name!r} gives several values for each model; ranking needs one."
    )


def _comparable_rows(rows: Rows) -> Rows:
    if len(rows.batch) > 1:
        raise ValueError(
            f"y_pred gives a batch of shape {rows.batch}; reshape it to one row per model."
        )
    if prod(rows.batch) > MAX_COMPARED_MODELS:
        raise ValueError(
            f"y_pred holds {prod(rows.batch):,} models, and the limit is {MAX_COMPARED_MODELS:,}; "
            "score them all, and compare the best."
        )
    return complete_rows(rows)


def _differences(
    metric: Metric, estimate: np.ndarray, scores: Array, allowance: Allowance | None,
    reference: int, chosen_by_data: bool, level: float,
) -> dict[str, np.ndarray]:  # fmt: skip
    """Return the leaderboard's columns that set each model against the reference."""
    half_width, p_value = np.full((2, estimate.size), np.nan)
    could_be_best = np.zeros(estimate.size, bool)
    defined = np.flatnonzero(~np.isnan(estimate))
    if defined.size:
        tested, scores = estimate[defined], scores[namespace(scores).asarray(defined)]
        if (undefined := np.isnan(scores).any(0)).any():
            scores = scores.take(np.flatnonzero(~undefined), axis=1)
        if scores.shape[1] < 2:
            raise ValueError("Hardly any resample defines every model's score; try stratify=True.")
        if needs_squashing(metric):
            tested, scores = squash(tested), squash(scores)
        if not metric.greater_is_better:
            tested, scores = -tested, -scores
        stretch, allowed = 1.0, np.zeros(defined.size)
        if allowance is not None:
            stretch = allowance.stretch.max()
            allowed = allowance_deviation(allowance.down, allowance.up, level)[defined]
        place = int(np.searchsorted(defined, reference))
        half_width[defined], p_value[defined], could_be_best[defined] = contrast(
            tested, scores, place, chosen_by_data, level, stretch, allowed
        )
        half_width[reference] = 0
    difference = _minus(estimate, estimate[reference])
    if needs_squashing(metric):
        low, high = _unsquashed_differences(estimate, reference, half_width)
    else:
        low, high = difference - half_width, difference + half_width
    return {
        "difference": difference,
        "difference_low": low,
        "difference_high": high,
        "p_value": p_value,
        "could_be_best": could_be_best,
    }


@np.errstate(invalid="ignore")
def _minus(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Subtract, and take two infinite scores for equal."""
    return np.where(first == second, 0.0, first - second)


def _unsquashed_differences(
    estimate: np.ndarray, reference: int, half_width: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Let either model of a pair move by the whole half-width, and keep the wider end."""
    own, other = squash(estimate), squash(estimate[reference : reference + 1])

    def ends(shift: np.ndarray) -> list[np.ndarray]:
        moving_own = _minus(unsquash(own + shift), unsquash(other))
        return [moving_own, _minus(unsquash(own), unsquash(other - shift))]

    return np.minimum(*ends(-half_width)), np.maximum(*ends(half_width))


def _find_baseline(baseline: Label, names: np.ndarray) -> int:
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
