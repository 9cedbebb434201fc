"""Matplotlib figures of scores over all thresholds."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastmetrics.display.plots import LITERAL, MUTED, axes_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

_MOST_IN_A_LEGEND = 20
_STYLES = ("-", "--", ":", "-.")  # each for one round of Matplotlib's ten colours


class Line(NamedTuple):
    name: str
    x: np.ndarray
    y: np.ndarray
    best: tuple[float, float] | None = None


def threshold_lines(ax: "Axes | None", lines: Sequence[Line]) -> "Axes":
    ax = axes_of(ax, (6.4, 4))
    _draw(ax, lines, "steps-pre", "best")
    ax.set(xlabel="threshold", ylabel="score")
    return ax


def roc_lines(ax: "Axes | None", lines: Sequence[Line]) -> "Axes":
    ax = axes_of(ax, (5, 4.8))
    _draw(ax, lines, "default", "lower right")
    ax.plot([0, 1], [0, 1], color=MUTED, lw=0.8, ls="--", zorder=1)
    ax.set(xlabel="false positive rate", ylabel="true positive rate", aspect="equal")
    return ax


def _draw(ax: "Axes", lines: Sequence[Line], drawstyle: str, corner: str) -> None:
    drawn: list[Line2D] = []
    for number, (_, x, y, best) in enumerate(lines):
        drawn += ax.plot(x, y, drawstyle=drawstyle, ls=_STYLES[number // 10 % len(_STYLES)])
        if best is not None:
            ax.scatter(*best, s=24, color=drawn[-1].get_color(), zorder=3)
    if 0 < len(lines) <= _MOST_IN_A_LEGEND:
        legend = ax.legend(drawn, [line.name for line in lines], frameon=False, loc=corner)
        for text in legend.get_texts():
            text.set(**LITERAL)
    ax.grid(alpha=0.3)
    ax.spines[["top", "right"]].set_visible(False)
