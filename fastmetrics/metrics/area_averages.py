"""Which curves an area's options ask for, and how their areas make a score."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod

import numpy as np

from fastmetrics.counts.curve import POSITIVES, Curve, area_of, area_sums
from fastmetrics.curves.ordering import Contrast, curve_of
from fastmetrics.curves.scored import Scored
from fastmetrics.metrics.averaging import check_positive, find_positive, names_positive
from fastmetrics.metrics.definition import Metric, Ranking
from fastmetrics.runtime.alerts import UndefinedMetricWarning, warn
from fastmetrics.runtime.arrays import Array, to_host
from fastmetrics.runtime.hints import Label
from fastmetrics.runtime.threads import map_tasks


@dataclass(frozen=True)
class AreaAverage:
    ranking: Ranking
    contrasts: list[Contrast]
    average: str | None  # "macro" or "weighted", even of one curve; or None for each apart

    def shares(self, sums: Array) -> Array:
        """Take (3, contrasts, ...) to each curve's part in its average."""
        parts = sums[POSITIVES] if self.average == "weighted" else (sums[POSITIVES] > 0) * 1.0
        return parts / parts.sum(0)

    @np.errstate(divide="ignore", invalid="ignore")
    def score(self, sums: Array) -> Array:
        """Take (3, contrasts, ...) to (...), or to (..., contrasts)."""
        areas = area_of(sums, self.ranking.area)
        if self.average is None:
            return np.moveaxis(areas, 0, -1)
        return (np.where(sums[POSITIVES] > 0, areas, 0.0) * self.shares(sums)).sum(0)

    def sums_of(self, curve: Curve) -> Array:
        return area_sums(curve, self.ranking.area, curve.positives.weights, curve.negatives.weights)

    def warn_if_undefined(self, scores: np.ndarray, sums: np.ndarray) -> bool:
        if self.average is None or not (undefined := np.isnan(scores)).any():
            return False
        side = "negative" if sums[POSITIVES, :, undefined.argmax()].any() else "positive"
        where = f" for {undefined.sum():,} of {undefined.size:,} tables" * (undefined.size > 1)
        warn(
            f"The score is undefined (NaN){where}: y_true has no {side} row.",
            UndefinedMetricWarning,
        )
        return True


def area_average(metric: Metric, scored: Scored) -> AreaAverage:
    ranking, classes = metric.ranking, scored.classes
    assert ranking is not None
    average, places = ranking.average, np.flatnonzero(classes.labels != classes.ignored)
    if metric.chosen is not None:
        metric.chosen.check(classes)
        places = metric.chosen.places(classes)
    if classes.multilabel and average == "binary":
        raise ValueError('With multilabel=True, choose "macro", "weighted", "micro" or None.')
    if average == "auto":
        has_positive = not classes.multilabel and metric.chosen is None and places.size == 2
        average = "binary" if has_positive else "macro"
    if average == "binary" or not scored.per_class:
        positive, high = _positive_and_high(scored, ranking)
        if average is not None and metric.chosen is None:
            return AreaAverage(ranking, [Contrast((positive,), positive != high)], "macro")
    contrasts = [
        Contrast((place,), not scored.per_class and place != high) for place in places.tolist()
    ]
    if average != "micro":
        return AreaAverage(ranking, contrasts, average)
    if not scored.per_class:
        raise ValueError('average="micro" over classes= needs a score for each class.')
    return AreaAverage(ranking, [Contrast(tuple(places[places >= 0].tolist()))], "macro")


def _positive_and_high(scored: Scored, ranking: Ranking) -> tuple[int, int]:
    """Return the places of the positive class, and of the class that high scores speak for."""
    classes, pos_label = scored.classes, ranking.pos_label
    labels = classes.labels[classes.labels != classes.ignored]
    if labels.size > 2:
        mend = 'Choose "macro", "weighted", "micro" or None, as in average="macro".'
        if not scored.per_class:
            mend = "Pass a score for each class, as fm.from_scores(scores, class_axis=1)."
        raise ValueError(f"There are {labels.size} classes, but one curve separates two. {mend}")
    named: Label = None if scored.sides is None else scored.sides.item(-1)
    if scored.per_class and ranking.area == "roc" and not names_positive(labels.tolist(), None):
        named = labels.item(-1)  # as in scikit-learn; for probabilities, either gives one area
    pos_label = named if pos_label is None else pos_label
    check_positive(labels, pos_label)
    positive = find_positive(classes, pos_label)
    return positive, positive if scored.sides is None else classes.find(named)


def for_each_curve[Result](
    scored: Scored, contrasts: list[Contrast], keeps_rows: bool, reduce: Callable[[Curve], Result]
) -> list[Result]:
    """Sort every contrast of every table, in that order, and keep what ``reduce`` makes of each."""
    jobs = [(*table, contrast) for contrast in contrasts for table in scored.tables]
    return map_tasks(
        lambda job: reduce(curve_of(scored, *job, keeps_rows)), jobs, scored.threads_for(len(jobs))
    )


def area_scores(metric: Metric, scored: Scored) -> np.ndarray:
    averaging = area_average(metric, scored)
    found = for_each_curve(scored, averaging.contrasts, False, averaging.sums_of)
    shape = 3, len(averaging.contrasts), prod(scored.shape)
    sums = to_host(np.stack(found, axis=1)).reshape(shape) if found else np.empty(shape)
    scores = averaging.score(sums)
    averaging.warn_if_undefined(scores, sums)
    return scores.reshape((*scored.shape, *scores.shape[1:]))
