"""The result of comparing models."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.display import plots
from fastmetrics.display.sheets import Columns, Displayed, Sheet, column_sheet, label_text, percent
from fastmetrics.runtime.hints import Label
from fastmetrics.stored import describe_label, describe_labels, encode_numbers

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Leaderboard(Displayed):
    """Models from best to worst. Each column is an array.

    Attributes
    ----------
    model : array
        Each model's name, or its index.
    estimate, low, high : array
        Its own score and interval.
    difference, difference_low, difference_high : array
        Its score minus the baseline's, with intervals that hold for all models at once.
    p_value : array
        Two-sided, for that difference, adjusted for the number of models.
    could_be_best : array of bool
        Whether the data leave it in the running.
    baseline : name or index
        The one that was asked for, or else the top model.
    metric : str
    confidence_level : float
    """

    model: np.ndarray
    estimate: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]
    difference: NDArray[np.float64]
    difference_low: NDArray[np.float64]
    difference_high: NDArray[np.float64]
    p_value: NDArray[np.float64]
    could_be_best: NDArray[np.bool_]
    baseline: Label
    metric: str
    confidence_level: float
    _host: Columns = field(kw_only=True)

    def __len__(self) -> int:
        return len(self.model)

    def to_dict(self) -> dict[str, Any]:
        """Return the columns as lists, JSON-ready, with None for NaN."""
        about = {
            "metric": self.metric,
            "confidence_level": self.confidence_level,
            "baseline": describe_label(self.baseline),
            "model": describe_labels(self.model),
        }
        return about | {name: encode_numbers(column) for name, column in self._host.items()}

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each model's score and interval as a forest plot, and return the axes."""
        estimate, low, high = (self._host[name] for name in ("estimate", "low", "high"))
        title = f"{self.metric}, with {percent(self.confidence_level)} intervals"
        names = list(map(label_text, self.model.tolist()))
        return plots.forest(ax, names, estimate, low, high, title, self._host["could_be_best"])

    def _columns(self) -> Columns:
        return {"model": self.model} | self._host

    def _sheets(self) -> list[Sheet]:
        short = {"difference_low": "diff_low", "difference_high": "diff_high"}
        columns = {short.get(name, name): column for name, column in self._host.items()}
        note = (
            f"Differences are from {label_text(self.baseline)}, and hold for all models at once. "
            f"{self._host['could_be_best'].sum():,} of {len(self):,} could be best."
        )
        title = f"Leaderboard by {self.metric}, with {percent(self.confidence_level)} intervals"
        return [column_sheet(title, {"model": self.model}, columns, [note], most=32)]
