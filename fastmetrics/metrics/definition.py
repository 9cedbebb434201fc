"""A metric as a value: its formula, the counts that it needs, its bounds and its checks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, wraps
from typing import Literal

import numpy as np

from fastmetrics.counts.curve import Area
from fastmetrics.counts.layouts import Cost
from fastmetrics.labels.chosen import ChosenClasses
from fastmetrics.labels.classes import Classes
from fastmetrics.runtime.arrays import Array
from fastmetrics.runtime.hints import Average, Label
from fastmetrics.tables.tally import Tally

Formula = Callable[[Tally], Array]
RATIO = (0.0, np.inf)  # the bounds of a metric whose infinite scores count


@dataclass(frozen=True, slots=True)
class Coefficient:
    """How a metric of two raters extends to many, who need not rate every item."""

    # The mean cost of a pair of ratings by chance, from the cost and the sizes.
    expected: Callable[[Cost | None, Array], Array]
    # What the sizes, (K, *batch), add up: each item's shares of the classes; the ratings of the
    # items that have several; or each rater's ratings, as (K, raters, *batch).
    sizes: Literal["shares", "pairable", "by_rater"] = "shares"
    by_rank: bool = False  # the cost is the squared distance between the classes' mid-ranks
    takes_fractions: bool = False


@dataclass(frozen=True, slots=True)
class Ranking:
    """A metric of the scores' order, and not of a table."""

    area: Area
    average: Average | Literal["auto"]
    pos_label: Label


@dataclass(frozen=True, slots=True)
class Metric:
    """All that scoring, intervals, comparisons and thresholds know of a metric."""

    # Gives (*batch) scores, or (K, *batch) if ``per_class``. 0 / 0 is a quiet NaN.
    formula: Formula
    bounds: tuple[float, float] | None  # None if they are unknown
    greater_is_better: bool = True
    per_class: bool = False
    macro: bool = False  # a plain mean over the classes that the truth holds
    chosen: ChosenClasses | None = None  # the only classes that it scores
    suits_multilabel: bool = False
    # Margins are enough, unless the formula reads ``tally.total_cost``, which totals this cost.
    cost: Callable[[Classes], Cost] | None = None
    graded: bool = False  # that cost grows with the distance between two classes, in their order
    # Raises if the metric makes no sense for the data. Resamples are not checked again.
    check: Callable[[Tally], None] | None = None
    # A function of whole tables, as a user's is. It is not differentiated, or run in threads.
    opaque: bool = False
    unit: float = 1.0  # the formula and the bounds give the user's score in multiples of this
    coefficient: Coefficient | None = None  # if it also scores the ratings of many raters
    ranking: Ranking | None = None  # if so, the formula is of no use
    # What a ``metric=`` argument said: the name, the public function and the options.
    name: str = ""
    function: Callable[..., object] | None = None
    options: Mapping[str, object] = field(default_factory=dict)

    @property
    def needs_cells(self) -> bool:
        return self.opaque or self.cost is not None

    @property
    def sign(self) -> int:
        """A score times this is higher for a better model."""
        return 1 if self.greater_is_better else -1

    def labels_scored(self, labels: np.ndarray) -> np.ndarray:
        """Return those that a value for each class stands for, among a table's."""
        return labels if self.chosen is None else self.chosen.labels

    @np.errstate(divide="ignore", invalid="ignore")
    def evaluate(self, tally: Tally) -> Array:
        """Return the scores, shaped as the batch and then any axes that the metric adds."""
        table = tally.table
        if self.check is not None and not table.derived:
            self.check(tally)
        if self.cost is not None:
            total_cost = table.counts.total_cost(self.cost(table.classes))
            tally = tally.with_total_cost(total_cost / tally.scale)
        scores = self.formula(tally)
        return scores.transpose(*range(1, scores.ndim), 0) if self.per_class else scores


def definition[**Options](define: Callable[Options, Metric]) -> Callable[Options, Metric]:
    """Decorate a function from options to a metric, so that it runs once for each choice."""
    remembered: Callable[..., Metric] = lru_cache(256, typed=True)(define)

    @wraps(define)
    def metric_for(*options: Options.args, **named: Options.kwargs) -> Metric:
        try:
            return remembered(*options, **named)
        except TypeError:  # an option, such as a matrix, cannot be hashed
            return define(*options, **named)

    return metric_for


def needs_scores() -> TypeError:
    return TypeError(
        "roc_auc and average_precision need every row's score, and there is only a table of counts "
        "here. Call them directly, or in fm.bootstrap, fm.asymptotic_interval or fm.compare."
    )
