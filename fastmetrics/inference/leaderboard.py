"""The result of comparing models."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from operator import index
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.display import plots
from fastmetrics.display.names import distinct_texts, label_text
from fastmetrics.display.sheets import Columns, Displayed, Sheet, column_sheet, percent
from fastmetrics.inference.absent import absent_notes
from fastmetrics.inputs.origin import Origin, deliver
from fastmetrics.labels.values import canonical
from fastmetrics.runtime.hints import Label
from fastmetrics.stored import describe_label, describe_labels, encode_numbers

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_SHOWN = 32
_SHORT = {"difference_low": "diff_low", "difference_high": "diff_high"}


class Caption(NamedTuple):
    """What a board ranks, and on which rows."""

    kind: str  # "model", "method" or "group"
    group: Label
    rows: int
    left_out: int  # rows, of all boards together
    absent: np.ndarray = np.empty(0)  # the classes that a macro average leaves out


class Standing(NamedTuple):
    """One row of a `Leaderboard`, in Python's numbers. The top one's rank is 1."""

    model: Label
    rank: int
    estimate: float
    corrected: float
    low: float
    high: float
    difference: float
    difference_low: float
    difference_high: float
    p_value: float
    could_be_best: bool


class _Whole(NamedTuple):
    """What a shortened board still says of all models."""

    names: np.ndarray
    in_running: int


@dataclass(frozen=True, repr=False, eq=False)
class Leaderboard(Displayed):
    """Models from best to worst. Each column is an array, and ``board["forest"]`` is a row.

    Attributes
    ----------
    model : array
        Each model's name, or its index. On a board of methods or of groups, it names those.
    estimate : array
        Its score on these rows, which flatters the top ranks.
    corrected : array
        The score to expect on fresh rows, from the model that came out at this rank. It is right
        on average, but too noisy to rank by.
    low, high : array
        An interval that holds for that model, although the data picked it.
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
    corrected: NDArray[np.float64]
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
    _caption: Caption = field(kw_only=True)
    _whole: _Whole = field(kw_only=True)

    @property
    def best(self) -> Label:
        """The top model's name."""
        return self._whole.names.item(0)

    @property
    def n(self) -> int:
        """The number of rows that were used."""
        return self._caption.rows

    @property
    def group(self) -> Label:
        """The group of ``by=`` within which the models were ranked, or None."""
        return self._caption.group

    def __len__(self) -> int:
        return len(self.model)

    def __iter__(self) -> Iterator[Standing]:
        return map(self._standing, range(len(self)))

    def __contains__(self, name: object) -> bool:
        return canonical(name) in self.model.tolist()

    def __getitem__(self, name: Label) -> Standing:
        """Return a model's row. If the names are text, a number is a position from the top."""
        listed, wanted = self.model.tolist(), canonical(name)
        if wanted in listed:
            return self._standing(listed.index(wanted))
        if isinstance(wanted, int) and all(isinstance(own, str) for own in listed):
            return self._standing(range(len(self))[wanted])
        raise KeyError(f"No {self._caption.kind} on this board is named {name!r}.")

    def _standing(self, row: int) -> Standing:
        figures = (column.item(row) for column in self._host.values())
        return Standing(self.model.item(row), row + 1, *figures)

    def head(self, n: int = 10) -> "Leaderboard":
        """Return the top ``n`` rows. Their figures still allow for all the models."""
        top = slice(index(n))
        columns = {name: getattr(self, name)[top] for name in ("model", *self._host)}
        return replace(self, **columns, _host={k: column[top] for k, column in self._host.items()})

    def to_dict(self) -> dict[str, Any]:
        """Return the columns as lists, JSON-ready, with None for NaN."""
        about = {
            "metric": self.metric,
            "confidence_level": self.confidence_level,
            "n": self.n,
            "group": None if self.group is None else describe_label(self.group),
            "baseline": describe_label(self.baseline),
            "model": describe_labels(self.model),
        }
        return about | {name: encode_numbers(column) for name, column in self._host.items()}

    def plot(
        self, ax: "Axes | None" = None, *, top: int | None = 30, differences: bool = False
    ) -> "Axes":
        """Draw a forest plot, and return the axes.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.
        top : int or None
            How many models to draw, from the best down. None draws all.
        differences : bool
            Draw each model's difference from the baseline, in place of its own score.
        """
        if top is not None and index(top) < 1:
            raise ValueError(f"top must be 1 or more, or None for all, not {top!r}.")
        shown = {name: column[:top] for name, column in self._host.items()}
        names, count = self._texts(), len(shown["estimate"])
        title = f"{self.metric}, with {percent(self.confidence_level)} intervals"
        figures, corrected = (shown["estimate"], shown["low"], shown["high"]), shown["corrected"]
        if differences:
            title = f"{self.metric} minus that of {self._baseline_text()}\nwith "
            title += f"{percent(self.confidence_level)} intervals that hold together"
            figures = shown["difference"], shown["difference_low"], shown["difference_high"]
        if count < len(names):
            title += f"\ntop {count:,} of {len(names):,}; {self._whole.in_running:,} could be best"
        marked = None if differences or np.array_equal(corrected, figures[0], True) else corrected
        ax = plots.forest(ax, names[:count], *figures, title, shown["could_be_best"], marked)
        if differences:
            ax.axvline(0, color="black", lw=0.8)
        return ax

    def _texts(self) -> list[str]:
        return distinct_texts(self._whole.names.tolist())

    def _baseline_text(self) -> str:
        return self._texts()[self._whole.names.tolist().index(self.baseline)]

    def _columns(self) -> Columns:
        return {"group" if self._caption.kind == "group" else "model": self.model} | self._host

    def _sheets(self) -> list[Sheet]:
        caption, names = self._caption, np.array(self._texts()[: len(self)], object)
        notes = [
            f"Differences are from {self._baseline_text()}, and hold for all {caption.kind}s at "
            f"once. {self._whole.in_running:,} of {self._whole.names.size:,} could be best.",
            *absent_notes(caption.absent),
        ]
        if not np.array_equal(self._host["corrected"], self._host["estimate"], equal_nan=True):
            notes.append("Choose by the estimate, and expect the corrected score on fresh rows.")
        if caption.left_out:
            where = "" if caption.group is None else " from all groups together"
            notes.append(
                f"{caption.rows:,} rows were used; {caption.left_out:,} were dropped{where}."
            )
        within = "" if caption.group is None else f" in {label_text(caption.group)}"
        level = percent(self.confidence_level)
        title = f"Leaderboard by {self.metric}{within}, with {level} intervals"
        columns = {_SHORT.get(name, name): column for name, column in self._host.items()}
        return [
            column_sheet(title, {caption.kind: names}, columns, notes, _MOST_SHOWN, shortens=False)
        ]


def make_leaderboard(
    names: np.ndarray, columns: Columns, baseline: Label, metric: str, level: float,
    caption: Caption, origin: Origin | None,
) -> Leaderboard:  # fmt: skip
    return Leaderboard(
        names,
        **{name: deliver(column, origin) for name, column in columns.items()},
        baseline=baseline,
        metric=metric,
        confidence_level=level,
        _host=columns,
        _caption=caption,
        _whole=_Whole(names, int(columns["could_be_best"].sum())),
    )
