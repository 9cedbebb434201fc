"""Search sorted rows for the best cuts: between two classes, or between many grades."""

from typing import NamedTuple, Protocol

import numpy as np

from fastmetrics.curves.scored import Scored
from fastmetrics.labels.classes import Classes
from fastmetrics.labels.values import positions
from fastmetrics.metrics.agreement import cohen_kappa, quadratic_weighted_kappa
from fastmetrics.metrics.definition import Metric
from fastmetrics.metrics.scales import scale_of
from fastmetrics.runtime.arrays import namespace, on_gpu, rounded_to, to_host
from fastmetrics.runtime.hints import Label
from fastmetrics.runtime.threads import map_tasks
from fastmetrics.tables.table import Table
from fastmetrics.tables.tally import tally_of
from fastmetrics.thresholds.ordinal import best_cuts
from fastmetrics.thresholds.ranking import Ranked, classes_cut
from fastmetrics.thresholds.sweep import Sweep, for_two_classes, true_labels, two_classes

# The significant bits and the least normal number of each float.
_PRECISION = {
    "float64": (53, 2.0**-1022),
    "float32": (24, 2.0**-126),
    "float16": (11, 2.0**-14),
    "bfloat16": (8, 2.0**-126),
}
_TABLES_AT_ONCE = {False: 1 << 14, True: 1 << 22}  # on the host, and on a GPU
_ROUNDING = 1e-12  # by which a value may fall short of one that it must reach


class Floor(NamedTuple):
    """A metric, and the worst value that it may have."""

    metric: Metric
    value: float


class Best(NamedTuple):
    cuts: np.ndarray
    score: float  # NaN if no cut that is allowed has one


class Tuner(Protocol):
    metric: Metric
    classes: Classes  # of the tables that the metric scores
    labels: np.ndarray  # from that of the lowest scores to that of the highest

    def best(self, ranked: Ranked, threads: int) -> Best: ...


def tuner_for(scored: Scored, metric: Metric, pos_label: Label, floors: list[Floor]) -> Tuner:
    classes = classes_cut(scored)
    is_kappa = metric.function in (cohen_kappa, quadratic_weighted_kappa) and metric.sign > 0
    is_scale = np.count_nonzero(classes.labels != classes.ignored) > 2
    if is_kappa and is_scale and pos_label is None and not floors:
        return GradeTuner(scored, metric)
    two = true_labels(scored)
    if two.size > 2:
        raise ValueError(
            f"y_true holds {two.size} classes. For more than two, the metric must be cohen_kappa "
            "or quadratic_weighted_kappa, and neither pos_label nor at_least applies."
        )
    if pos_label is None:
        pos_label = metric.options.get("pos_label")
    if (
        pos_label is None
        and two.size == 2
        and (classes.ordinal or (metric.graded and two.dtype != object))
    ):
        pos_label = two.item(1) if classes.ordinal else two.max().item()
    return TwoClassTuner(scored, metric, pos_label, floors)


class TwoClassTuner:
    def __init__(
        self, scored: Scored, metric: Metric, pos_label: Label, floors: list[Floor]
    ) -> None:
        self._two = two = two_classes(scored, pos_label)
        self.metric, self.classes = for_two_classes(metric, two), two.classes
        self.labels = two.classes.labels[[1 - two.positive, two.positive]]
        self._floors = [Floor(for_two_classes(own, two), value) for own, value in floors]

    def best(self, ranked: Ranked, threads: int) -> Best:
        """Of equal tables, take that of the highest threshold."""
        sweep = self._two.sweep(ranked)
        step = _TABLES_AT_ONCE[on_gpu(sweep.values)]

        def best_from(first: int) -> tuple[float, int]:
            scores = self._allowed_scores(sweep.part(slice(first, first + step)))
            position = scores.size - 1 - int(scores[::-1].argmax())
            return float(scores[position]), first + position

        firsts = range(0, sweep.batch[0], step)
        score, position = max(map_tasks(best_from, firsts, min(threads, len(firsts))))
        return Best(
            cuts_below(ranked, np.array([position])),
            np.nan if score == -np.inf else self.metric.sign * score,
        )

    def _allowed_scores(self, sweep: Sweep) -> np.ndarray:
        """Return scores that are higher if better, and minus infinity where there are none."""
        tally, move = (
            tally_of(Table(sweep, self.classes, derived=True)),
            namespace(sweep.values).asarray,
        )
        scores = self.metric.sign * move(self.metric.evaluate(tally))
        is_allowed = scores == scores
        for metric, value in self._floors:
            least = metric.sign * value - _ROUNDING * min(abs(value), 1)
            is_allowed &= metric.sign * move(metric.evaluate(tally)) >= least
        # The worst of all ratios is still a score.
        return np.where(is_allowed, np.maximum(scores, np.finfo(np.float64).min), -np.inf)


class GradeTuner:
    def __init__(self, scored: Scored, kappa: Metric) -> None:
        self.metric, self.classes = kappa, scored.classes
        labels = self.classes.labels
        on_scale = np.flatnonzero(labels != self.classes.ignored)
        self.labels = labels[on_scale]
        # Cuts need an order, under any costs.
        scale_of(self.classes).check(self.classes, lambda: scored.support()[:, None] > 0)
        costs = 1 - np.eye(labels.size) if kappa.cost is None else kappa.cost(self.classes).matrix
        self._costs = np.ascontiguousarray(costs[:, on_scale], np.float64)

    def best(self, ranked: Ranked, threads: int) -> Best:
        classes, starts = to_host(ranked.classes).astype(np.int16), to_host(ranked.starts)
        weights = None if ranked.weights is None else to_host(ranked.weights)
        sizes = np.bincount(classes, weights, len(self._costs)).astype(np.float64)
        places, score = best_cuts(classes, weights, starts, self._costs, sizes)
        return Best(cuts_below(ranked, places), score)


def only_class(ranked: Ranked, tuner: Tuner, known: Classes) -> Best | None:
    """If the rows with weight have just one class, or none, return cuts that predict it."""
    classes = ranked.classes if ranked.weights is None else ranked.classes[ranked.weights > 0]
    if not classes.size:
        return Best(np.zeros(tuner.labels.size - 1), np.nan)
    if (classes != classes[0]).any():
        return None
    (step,) = positions(known.labels[[int(classes[0])]], tuner.labels)
    places = np.where(np.arange(tuner.labels.size - 1) < step, 0, ranked.starts.size)
    return Best(cuts_below(ranked, places), np.nan)


def cuts_below(ranked: Ranked, places: np.ndarray) -> np.ndarray:
    """Place a cut just below each of these distinct scores; past the end, just above the last.

    The scores' own dtype holds each cut, since most libraries round to it before they compare.
    """
    starts, dtype = ranked.starts, ranked.score_dtype
    neighbours = np.stack([places - 1, places]).clip(0, starts.size - 1)
    below, above = to_host(ranked.scores[starts[namespace(starts).asarray(neighbours)]])
    midway = rounded_to(below / 2 + above / 2, dtype)
    cuts = np.where((below < midway) & (midway <= above), midway, above)
    return np.where(places == starts.size, _next_up(above, dtype), cuts)


def _next_up(values: np.ndarray, dtype: str) -> np.ndarray:
    """Return the next number that the dtype holds, but none so small that it may be read as 0."""
    bits, least_normal = _PRECISION.get(dtype, _PRECISION["float64"])
    step = np.ldexp(1.0, np.frexp(values)[1] - bits) * (values != 0)
    return values + np.maximum(step, least_normal)
