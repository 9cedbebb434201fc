"""Dicts of results, which print, plot and make frames as one."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import numpy as np

from fastmetrics.display import plots
from fastmetrics.display.names import label_text
from fastmetrics.display.sheets import Columns, Displayed, Sheet, column_sheet, percent, stacked
from fastmetrics.inference.absent import absent_notes
from fastmetrics.inference.interval import Interval
from fastmetrics.inference.leaderboard import Leaderboard
from fastmetrics.labels.values import label_array
from fastmetrics.metrics.register import MetricLike, SeveralMetrics, are_several
from fastmetrics.runtime.hints import Label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BOARDS = 8  # that are printed


class Intervals(Displayed, dict[str, Interval]):
    """A dict from each metric's name to its `Interval`, which prints as one table."""

    def to_dict(self) -> dict[str, object]:
        """Return each interval's own JSON-ready dict, under its metric's name."""
        return {name: interval.to_dict() for name, interval in self.items()}

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw all the intervals as a forest plot, and return the axes."""
        titles = [
            f"{label_text(name)} / {title}".removesuffix(" / ")
            for name, interval in self.items()
            for title in interval._titles() or [""]
        ]
        columns, level = self._columns(), percent(next(iter(self.values())).confidence_level)
        figures = columns["estimate"], columns["low"], columns["high"]
        return plots.forest(ax, titles, *figures, f"score, with {level} intervals")

    def _columns(self) -> Columns:
        return stacked([interval._columns() for interval in self.values()])

    def _sheets(self) -> list[Sheet]:
        if not self:
            return []
        intervals, first = list(self.values()), next(iter(self.values()))
        columns = self._columns()
        figures = {name: columns.pop(name) for name in ("estimate", "low", "high")}
        for name in ("standard_error", "n_undefined"):
            figures[name] = np.concatenate([interval._host[name].ravel() for interval in intervals])
        if not figures["n_undefined"].any():
            del figures["n_undefined"]
        notes = {note: None for own in intervals for note in absent_notes(own.absent_classes)}
        title = f"{percent(first.confidence_level)} intervals ({first.method})"
        return [column_sheet(title, columns, figures, list(notes), most=40)]


class Leaderboards(Displayed, dict[Label, Leaderboard]):
    """A dict of `Leaderboard`, by metric, by group, or by the pair of both.

    Each board allows for its own number of models, and not for the number of boards.
    """

    def to_dict(self) -> dict[str, object]:
        """Return the boards' own JSON-ready dicts, as a list under ``"boards"``."""
        return {"boards": [board.to_dict() for board in self.values()]}

    def _columns(self) -> Columns:
        def named(board: Leaderboard) -> Columns:
            names = {"metric": board.metric} | (
                {} if board.group is None else {"group": board.group}
            )
            repeated = {key: label_array([name]).repeat(len(board)) for key, name in names.items()}
            return repeated | board._columns()

        return stacked(list(map(named, self.values())))

    def _sheets(self) -> list[Sheet]:
        sheets = [board._sheets()[0] for board in list(self.values())[:_MOST_BOARDS]]
        if len(self) > _MOST_BOARDS:
            note = f"{len(self):,} boards in all; .to_frame() has every one."
            sheets.append(Sheet("", (), (), notes=[note]))
        return sheets


def as_asked[Result: (Interval, Leaderboard), Results](
    metric: MetricLike | SeveralMetrics, results: list[Result],
    collect: Callable[[Iterable[tuple[str, Result]]], Results],
) -> Result | Results:  # fmt: skip
    """Return the one result for one metric, and a dict of them for a list of metrics."""
    return collect((own.metric, own) for own in results) if are_several(metric) else results[0]
