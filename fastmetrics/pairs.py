"""How well each pair of raters agrees."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Unpack

import numpy as np
from numpy.typing import NDArray

from fastmetrics.display import plots
from fastmetrics.display.sheets import Columns, Displayed, Sheet, grid_sheet
from fastmetrics.inputs.origin import deliver, working_on
from fastmetrics.metrics.calls import warn_if_undefined
from fastmetrics.metrics.definition import Metric
from fastmetrics.metrics.disagreement import check_matrix_is_labelled
from fastmetrics.metrics.register import MetricLike, resolve_metric
from fastmetrics.metrics.terms import check_no_fractions, no_pairs
from fastmetrics.raters.items import read_ratings
from fastmetrics.raters.pair_tables import pair_tables
from fastmetrics.raters.rated import Rated
from fastmetrics.raters.ratings import Ratings
from fastmetrics.runtime.docstrings import documented
from fastmetrics.runtime.hints import ArrayLike, Label, MetricOptions
from fastmetrics.runtime.limits import MAX_PAIRED_RATERS
from fastmetrics.stored import describe_labels, encode_numbers
from fastmetrics.tables.table import Table
from fastmetrics.tables.tally import tally_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Pairwise(Displayed):
    """What `pairwise` returns. The rater of the row stands as the truth.

    Attributes
    ----------
    raters : array of shape (R,)
    estimate : array of shape (R, R)
        NaN for two raters who share no item.
    n : array of shape (R, R)
        The items that both rated.
    metric : str
    """

    raters: np.ndarray
    estimate: NDArray[np.float64]
    n: NDArray[np.int64]
    metric: str
    _host: Columns = field(kw_only=True)

    def to_dict(self) -> dict[str, object]:
        """Return the figures and their names, JSON-ready, with None for NaN."""
        figures = {name: encode_numbers(values) for name, values in self._host.items()}
        return {"metric": self.metric, "raters": describe_labels(self.raters)} | figures

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the scores as a heat map, and return its Matplotlib axes."""
        return plots.pair_map(ax, self.raters, self._host["estimate"], self.metric)

    def _columns(self) -> Columns:
        """A line for each ordered pair of two raters who share an item."""
        first, second = np.nonzero(self._host["n"])
        first, second = first[first != second], second[first != second]
        names = {"rater": self.raters[first], "other": self.raters[second]}
        return names | {name: values[first, second] for name, values in self._host.items()}

    def _sheets(self) -> list[Sheet]:
        titles = {"estimate": f"{self.metric} of each pair of raters", "n": "Items that both rated"}
        return [
            grid_sheet(title, self.raters, self._host[name].item, corner="")
            for name, title in titles.items()
        ]


@documented
def pairwise(
    ratings: ArrayLike | Ratings,
    *,
    metric: MetricLike,
    labels: ArrayLike | None = None,
    ignore: Label = None,
    **metric_options: Unpack[MetricOptions],
) -> Pairwise:
    """Score each pair of raters: ``metric(ratings[:, i], ratings[:, j])`` where both are there.

    Parameters
    ----------
    ratings : Ratings, array-like of shape (items, raters), data frame or dict of columns
        Missing ratings are None or NaN.
    {metric}
    labels : sequence, optional
        The classes, in order. By default, those that any rater chose.
    ignore : label, optional
        Take this rating for a missing one.
    {metric_options}

    Returns
    -------
    Pairwise

    Examples
    --------
    >>> ratings = {"ann": [1, 2, 2, 1], "bo": [1, 2, 1, None]}
    >>> fm.pairwise(ratings, metric="cohen_kappa").estimate.round(2).tolist()
    [[1.0, 0.4], [0.4, 1.0]]
    """
    chosen = resolve_metric(metric, metric_options)
    check_matrix_is_labelled(chosen.options.get("weights"), ratings, labels)
    rated = read_ratings(ratings, labels, ignore)
    raters = _raters_of(rated, chosen)
    with working_on(rated.origin):
        pairs, counts = pair_tables(rated)
        are_two = pairs % (raters.size + 1) > 0
        if not are_two.any():
            raise no_pairs()
        tally = tally_of(Table(counts, rated.classes, groups=pairs))
        scores = chosen.evaluate(tally)
        if scores.ndim > 1:
            raise ValueError(f"metric {chosen.name!r} gives several values a pair; one is needed.")
        warn_if_undefined(tally, np.where(are_two, scores, 0))
        shape = raters.size, raters.size
        host: Columns = {"estimate": np.full(shape, np.nan), "n": np.zeros(shape, np.int64)}
        host["estimate"].flat[pairs], host["n"].flat[pairs] = scores, tally.support.sum(0)
        estimate, n = (deliver(values, rated.origin) for values in host.values())
    return Pairwise(raters, estimate, n, chosen.name, _host=host)


def _raters_of(rated: Rated, metric: Metric) -> np.ndarray:
    if rated.raters is None:
        raise ValueError("pairwise needs to know who gave each rating, and counts do not say.")
    if rated.raters.size > MAX_PAIRED_RATERS:
        raise ValueError(
            f"There are {rated.raters.size:,} raters, and the limit for pairwise is "
            f"{MAX_PAIRED_RATERS:,}; keep those who rated most."
        )
    if not rated.classes.labels.size:
        raise no_pairs()
    if not (metric.coefficient and metric.coefficient.takes_fractions):
        check_no_fractions(rated.classes)
    return rated.raters.copy()
