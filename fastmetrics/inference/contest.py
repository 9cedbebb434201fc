"""From a sample to the evidence for each leaderboard, by resampling or by the delta method."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fastmetrics.inference.covariance import normal_deviations
from fastmetrics.inference.evidence import Evidence, Luck
from fastmetrics.inference.methods import Summariser, each_apart, symmetric_ends
from fastmetrics.inference.runs import Methods, luck_of_runs
from fastmetrics.inference.settings import Settings, check_scores_fit
from fastmetrics.inference.squashing import needs_squashing, squash
from fastmetrics.inference.statistic import Statistic, Study
from fastmetrics.inference.student import exceeded_with
from fastmetrics.metrics.definition import Metric
from fastmetrics.runtime.arrays import Array, namespace

_NORMAL_DRAWS = 1999


@dataclass(slots=True)
class Contest:
    """The models, methods or groups on one board, with their own scores and intervals."""

    metric: Metric
    tables: np.ndarray  # from which they were scored
    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray
    bounds: tuple[float, float]
    evidence: Evidence | None  # of those whose score is defined, if any is


def several_values(metric: Metric) -> ValueError:
    return ValueError(
        f"metric {metric.name!r} gives several values for each model; ranking needs one."
    )


def contests(
    study: Study, settings: Settings, boards: np.ndarray, methods: Methods | None
) -> Iterator[Contest]:
    """Yield one for each metric, and within it for each row of ``boards``, which lists tables."""
    for statistic in study.statistics:
        if statistic.estimate.ndim > 1:
            raise several_values(statistic.metric)
    is_normal = settings.method == "asymptotic"
    draws = max(_NORMAL_DRAWS, 2 * boards.shape[1]) if is_normal else settings.resamples
    check_scores_fit(draws, boards.size * (1 if is_normal else len(study.statistics)))
    judges = [_Judge(statistic, settings, boards, methods) for statistic in study.statistics]
    if is_normal:
        for judge in judges:
            yield from judge.by_delta_method(draws)
    else:
        resampled = study.draw(settings)
        for judge in judges:
            yield from judge.by_resamples(resampled.pop(0))


class _Judge:
    """One metric's part. An entry is a table or, with ``methods``, the mean of several."""

    def __init__(
        self, statistic: Statistic, settings: Settings, boards: np.ndarray, methods: Methods | None
    ) -> None:
        self._statistic, self._metric, self._settings = statistic, statistic.metric, settings
        self._of_tables, self._boards, self._methods = statistic.estimate, boards, methods
        self._pool = each_apart if methods is None else methods.mean
        self._estimate = self._pool(statistic.estimate)
        self._entries = boards if methods is None else boards[:, : methods.names.size]
        self._summariser = Summariser(statistic, settings, self._pool)
        self._is_blank = bool(np.isnan(self._estimate).all())

    def by_resamples(self, scores: Array) -> Iterator[Contest]:
        means = self._pool(scores)
        low, high, *_ = self._summariser.summarise(means)
        allowance = self._summariser.allowance_in_differences()
        move = namespace(scores).asarray
        for tables, entries in zip(self._boards, self._entries, strict=True):
            # A single board may consume the scores, and so needs no copy of them.
            drawn = means if len(self._boards) == 1 else means[move(entries)]
            of_runs = None if self._methods is None else self._tested(scores[move(tables)])
            about = allowance[entries], False
            evidence = self._evidence(tables, entries, self._tested(drawn), of_runs, *about)
            yield self._contest(tables, entries, low[entries], high[entries], evidence)

    def by_delta_method(self, draws: int) -> Iterator[Contest]:
        metric, level, is_ratio = self._metric, self._settings.level, needs_squashing(self._metric)
        matrices = np.zeros((*self._boards.shape, self._boards.shape[1]))
        if not self._is_blank:
            matrices = self._statistic.covariances(self._boards)
        for tables, entries, matrix in zip(self._boards, self._entries, matrices, strict=True):
            of_runs = normal_deviations(matrix, draws, self._settings.seed)
            drawn, estimate = self._pool(of_runs), self._estimate[entries]
            freedom, inflation = self._few_units(tables)
            error = np.sqrt(np.einsum("ij,ij->i", drawn, drawn) / (draws - 1)) * inflation
            half_width = exceeded_with((1 - level) / 2, freedom) * error
            with np.errstate(invalid="ignore"):
                half_width = half_width * (1 + estimate) ** 2 if is_ratio else half_width
            low, high = symmetric_ends(metric, estimate, half_width, *np.array(self._bounds()))
            about = np.zeros(entries.size), True
            scores = self._tested(estimate)[:, None] + drawn
            evidence = self._evidence(tables, entries, scores, of_runs, *about)
            yield self._contest(tables, entries, low, high, evidence)

    def _tested(self, scores: Array) -> Array:
        """Move scores to the scale on which differences are tested."""
        scores = squash(scores) if needs_squashing(self._metric) else scores
        return scores if self._metric.greater_is_better else -scores

    def _few_units(self, tables: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each entry's freedom and inflation. Textbook methods take rows to be many."""
        if not self._statistic.is_clustered and self._settings.method != "smoothed":
            return self._pool(np.full(tables.size, np.inf)), self._pool(np.ones(tables.size))
        masses = self._statistic.masses
        return self._pool(masses.freedom[tables]), self._pool(masses.inflation[tables])

    def _evidence(
        self, tables: np.ndarray, entries: np.ndarray, drawn: Array, of_runs: Array | None,
        allowance: np.ndarray, is_normal: bool,
    ) -> Evidence | None:  # fmt: skip
        estimate, xp = self._tested(self._estimate[entries]), namespace(drawn)
        defined = np.flatnonzero(~np.isnan(estimate))
        if not defined.size:
            return None
        if defined.size < estimate.size:
            drawn = drawn[xp.asarray(defined)]
        if (undefined := np.isnan(drawn).any(0)).any():
            kept = np.flatnonzero(~undefined)
            drawn = drawn.take(kept, axis=1)
            of_runs = None if of_runs is None else of_runs.take(kept, axis=1)
        if drawn.shape[1] < 2:
            raise ValueError("Hardly any resample defines every model's score; try stratify=True.")
        freedom, inflation = self._few_units(tables)
        luck = None
        if self._methods is not None and of_runs is not None:
            of_runs = (of_runs - of_runs.mean(1, keepdims=True)) * inflation[defined].mean()
            luck = luck_of_runs(self._methods, self._tested(self._of_tables[tables]), of_runs)
            luck = Luck(*(figure[defined] for figure in luck))
        figures = inflation[defined], allowance[defined], freedom[defined]
        return Evidence(estimate[defined], drawn, *figures, is_normal, luck)

    def _bounds(self) -> tuple[float, float]:
        if self._is_blank:
            return -np.inf, np.inf
        lowest, highest = self._statistic.range
        return float(np.nanmin(lowest)), float(np.nanmax(highest))

    def _contest(
        self, tables: np.ndarray, entries: np.ndarray, low: np.ndarray, high: np.ndarray,
        evidence: Evidence | None,
    ) -> Contest:  # fmt: skip
        estimate = self._estimate[entries]
        return Contest(self._metric, tables, estimate, low, high, self._bounds(), evidence)
