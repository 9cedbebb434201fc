"""Draw how a model does at every threshold."""

from math import prod
from typing import TYPE_CHECKING

import numpy as np

from fastmetrics.counts.curve import NEGATIVES, POSITIVES, Curve, area_of, running
from fastmetrics.curves.of_classes import read_scored
from fastmetrics.curves.of_tags import read_scored_tags
from fastmetrics.curves.scored import Scored
from fastmetrics.display import line_plots
from fastmetrics.display.names import distinct_texts, label_text
from fastmetrics.display.sheets import batch_columns
from fastmetrics.inputs.origin import working_on
from fastmetrics.metrics.area_averages import AreaAverage, area_average, for_each_curve
from fastmetrics.metrics.areas import roc_auc
from fastmetrics.metrics.register import MetricLike, SeveralMetrics, of_tables, resolve_metrics
from fastmetrics.runtime.arrays import namespace, run_starts, to_host
from fastmetrics.runtime.docstrings import documented
from fastmetrics.runtime.hints import ArrayLike, Average, Axis, KappaWeights, Label, NanPolicy
from fastmetrics.tables.table import Table
from fastmetrics.tables.tally import tally_of
from fastmetrics.thresholds.ranking import places_of, rank_rows
from fastmetrics.thresholds.sweep import for_two_classes, two_classes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 2000  # of a line, which is more than a figure has pixels


@documented
def plot_thresholds(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    metric: MetricLike | SeveralMetrics,
    ax: "Axes | None" = None,
    pos_label: Label = None,
    by: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
    **metric_options: Average | KappaWeights,
) -> "Axes":
    """Draw ``metric(y_true, y_score >= threshold)`` against the threshold, and mark its best.

    Parameters
    ----------
    y_true : array-like of shape (N,)
        The true labels, of two classes.
    y_score : array-like of shape (N,) or (..., N), dict or data frame
        Finite numbers, higher for the positive class, of one model or of several.
    {metric}
        A list or a dict of metrics gives a line for each.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    {pos_label}
    {by}
    {row_options}
    {metric_options}

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> ax = fm.plot_thresholds([0, 1, 0, 1], [0.1, 0.3, 0.4, 0.8], metric=["precision", "recall"])
    >>> ax.get_xlabel()
    'threshold'
    """
    metrics = of_tables(resolve_metrics(metric, metric_options))
    scored = read_scored(y_true, y_score, labels, sample_weight, ignore, nan_policy, axis, by)
    lines = []
    with working_on(scored.origin):
        two = two_classes(scored, pos_label)
        metrics = [for_two_classes(own, two) for own in metrics]
        for place, title in zip(places_of(scored), _titles(scored), strict=True):
            ranked = rank_rows(scored, place)
            cuts, sweep = to_host(ranked.scores[ranked.starts]), two.sweep(ranked).part(slice(-1))
            tally = tally_of(Table(sweep, two.classes, derived=True))
            for own in metrics if cuts.size else ():
                scores = to_host(own.evaluate(tally))
                merit = np.where(np.isfinite(scores), own.sign * scores, -np.inf)
                best = cuts.size - 1 - int(merit[::-1].argmax())
                shown = np.union1d(_thinned(cuts.size), best)
                name = " / ".join([*title, label_text(own.name)])
                lines.append(
                    line_plots.Line(name, cuts[shown], scores[shown], (cuts[best], scores[best]))
                )
    return line_plots.threshold_lines(ax, lines)


@documented
def plot_roc(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    ax: "Axes | None" = None,
    pos_label: Label = None,
    classes: ArrayLike | None = None,
    multilabel: bool = False,
    by: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore: Label = None,
    nan_policy: NanPolicy = "raise",
    axis: Axis = None,
) -> "Axes":
    """Draw ``recall`` against ``1 - specificity`` over all thresholds, with each curve's area.

    Parameters
    ----------
    y_true, y_score : array-like
        As for `roc_auc`. Each model gets a curve and so, among more than two, does each class.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    {pos_label}
    classes : sequence, optional
        Draw only these.
    {multilabel}
    {by}
    {row_options}

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> ax = fm.plot_roc([0, 0, 1, 1], {"forest": [0.1, 0.4, 0.35, 0.8]})
    >>> ax.get_legend().get_texts()[0].get_text()
    'forest / AUC 0.750'
    """
    (metric,) = resolve_metrics(roc_auc, {"pos_label": pos_label, "classes": classes})
    read = read_scored_tags if multilabel else read_scored
    scored = read(y_true, y_score, labels, sample_weight, ignore, nan_policy, axis, by)
    with working_on(scored.origin):
        averaging = area_average(metric, scored)
        contrasts = [own for own in averaging.contrasts if own.places[0] >= 0]
        found = for_each_curve(
            scored, contrasts, False, lambda curve: _roc_points(averaging, curve)
        )
    texts = distinct_texts(scored.classes.labels.item(own.places[0]) for own in contrasts)
    names = [
        [*title, *[text] * (len(averaging.contrasts) > 1)]
        for text in texts
        for title in _titles(scored)
    ]
    lines = [
        line_plots.Line(" / ".join([*name, f"AUC {area:.3f}"]), *points)
        for name, (area, points) in zip(names, found, strict=True)
    ]
    return line_plots.roc_lines(ax, lines)


@np.errstate(invalid="ignore")
def _roc_points(
    averaging: AreaAverage, curve: Curve
) -> tuple[float, tuple[np.ndarray, np.ndarray]]:
    """Each distinct score of a positive gives two corners, between which ties make a slope."""
    sums = to_host(averaging.sums_of(curve))
    firsts = run_starts(curve.found)
    firsts = firsts[namespace(firsts).asarray(_thinned(firsts.size))]
    true = running(curve.positives.weights, firsts, curve.found[firsts])
    false = running(curve.negatives.weights, curve.above[firsts], curve.reached[firsts])
    x, y = (
        np.r_[0, np.column_stack([*map(to_host, corners)]).ravel(), total] / total
        for corners, total in ((false, sums[NEGATIVES]), (true, sums[POSITIVES]))
    )
    return float(area_of(sums, "roc")), (x, y)


def _thinned(count: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, _MOST_POINTS)).round().astype(np.int64)


def _titles(scored: Scored) -> list[list[str]]:
    """Name each table by its model and its group, where it has those."""
    tables = np.arange(prod(scored.shape))
    names = batch_columns(scored.shape, scored.models, scored.groups, tables)
    texts = [distinct_texts(column.tolist()) for column in names.values()]
    return [[own[table] for own in texts] for table in tables]
